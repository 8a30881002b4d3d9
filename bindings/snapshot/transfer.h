/* A transfer is the binding's state during one save or load, which converts between Lua values and plain data. */
#ifndef KIN_SNAPSHOT_TRANSFER_H
#define KIN_SNAPSHOT_TRANSFER_H

#include "kin/unstable/snapshot_host.h"
#include "lua/gateway.h"
#include "lua/world_object.h"

/* The tables that the save or load method keeps on its stack. Each callback's stack starts with them. */
enum {
    /* A table's number, plus one, to the table. When saving also the other way, and a class's name to its number. */
    KIN_TRANSFER_TABLES = 1,
    /*
     * Saving: an instance to its number, and the number to the type that encoded it last. Loading: a number to its
     * instance.
     */
    KIN_TRANSFER_INSTANCES,
    KIN_TRANSFER_HELD, /* values that must outlive a callback, under the KIN_HELD keys */
    KIN_TRANSFER_SLOTS = KIN_TRANSFER_HELD
};

enum {
    KIN_HELD_RESULT = 1,
    KIN_HELD_VALUE,
    KIN_HELD_CLASS_SEARCH,
    KIN_HELD_PAIRS,
    KIN_HELD_COUNT = KIN_HELD_PAIRS
};

typedef struct kin_lua_transfer {
    kin_lua_world *world;
    int first; /* the index of KIN_TRANSFER_TABLES on the method's stack */

    /* The arguments of the current callback. */
    kin_saver *saver;
    const kin_object_site *site;
    kin_object object;
    kin_datum datum;
    const kin_image *image;
    const kin_instance_source *sources;
    const kin_load_desc *desc;

    int table_count;
    int instance_count;
    bool type_has_codec;        /* the type last seen by kin_lua_survey_object has `encode` or `decode` */
    bool encodes_itself;        /* `encode` has returned the value that it was given */
    struct kin_lua_pair *pairs; /* a buffer for sorting one table's pairs */
    size_t pair_capacity;
    struct kin_lua_class_search *class_search; /* NULL unless a load may skip a class that the world lacks */
} kin_lua_transfer;

/* Runs `body` protected, with the transfer as its context and the transfer's tables on its stack. */
static inline kin_status kin_lua_transfer_run(kin_lua_transfer *transfer, kin_lua_body body) {
    return kin_lua_protect(transfer->world, body, transfer, transfer->first, KIN_TRANSFER_SLOTS);
}

enum {
    KIN_LUA_SITE_SIZE = 2 * KIN_MAX_NAME_LENGTH + 48
};
/* Writes the current site's name: "Sprite of entity 7", "Body.shape of entity 7" or "resource 'score'" (site.c). */
void kin_lua_name_site(const kin_lua_transfer *transfer, char name[KIN_LUA_SITE_SIZE]);

/* Replaces the value on top by the result of the type's `option`, "encode" or "decode", if the type has it. */
void kin_lua_apply_codec(lua_State *L, const kin_lua_transfer *transfer, const char *option);

/* Pushes the Lua value of a datum. If the datum is an instance, that must have been decoded already (decode.c). */
void kin_lua_push_datum(lua_State *L, kin_datum datum);

/* Pushes the metatable of the class with this name, or nil, and returns whether it is declared (decode_classes.c). */
bool kin_lua_push_class(lua_State *L, const kin_lua_world *world, const char *name);

/*
 * These raise for a class that the world has not declared. Call the first as a load begins, and the second for each
 * value that it loads.
 */
void kin_lua_check_classes(lua_State *L, kin_lua_transfer *transfer);
void kin_lua_check_classes_in(lua_State *L, const kin_lua_transfer *transfer, kin_datum datum);

/* Decodes all instances, and puts them into the tables that hold them (decode_instances.c). */
void kin_lua_decode_instances(lua_State *L, kin_lua_transfer *transfer);

/* The callbacks of a kin_snapshot_host whose context is a transfer (encode.c, decode.c). */
kin_status kin_lua_begin_save(void *context);
kin_status kin_lua_survey_object(void *context, const kin_object_site *site, kin_object object);
kin_status kin_lua_encode(void *context, kin_saver *saver, const kin_object_site *site, kin_object object,
                          kin_datum *datum);
kin_status kin_lua_begin_load(void *context, const kin_image *image, const kin_instance_source *sources);
kin_status kin_lua_decode(void *context, const kin_object_site *site, const kin_datum *datum, kin_object *object);
kin_status kin_lua_restore_after_load(void *context, const kin_datum *state);

#endif
