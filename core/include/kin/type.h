/* Declaring types, with their fields, link rules and hooks. */
#ifndef KIN_TYPE_H
#define KIN_TYPE_H

#include "kin/world.h"

#define KIN_MAX_TYPES 65535
#define KIN_MAX_FIELDS 1024
#define KIN_MAX_NAME_LENGTH 255
#define KIN_MAX_ARRAY_LENGTH 4096
#define KIN_MAX_ENUM_NAMES 256
#define KIN_MAX_RECORD_SIZE 65536
#define KIN_MAX_HOOK_DEPTH 64
#define KIN_MAX_HIDING_LINKS 64

typedef enum kin_kind {
    KIN_COMPONENT, /* one record */
    KIN_TAG,       /* no data */
    KIN_OBJECT,    /* a record of one KIN_ANY field, "value" */
    KIN_BUFFER,    /* a list of records */
    KIN_LINK,      /* one target */
    KIN_LINKS      /* a list of distinct targets */
} kin_kind;

/* The type of a field. The numeric types come first, and only they can form arrays. */
typedef enum kin_scalar {
    KIN_F32,
    KIN_F64,
    KIN_I8,
    KIN_I16,
    KIN_I32,
    KIN_I64,
    KIN_U8,
    KIN_U16,
    KIN_U32,
    KIN_BOOL,   /* bool */
    KIN_ENTITY, /* kin_entity */
    KIN_STRING, /* kin_text */
    KIN_ANY     /* kin_object */
} kin_scalar;

/*
 * The names of an enum. An enum is a KIN_U8 field whose value is the position of one of its names, from 0. Saves and
 * redeclarations match such values by name.
 */
typedef struct kin_enum {
    const char *const *names;
    uint32_t count;
    uint8_t sorted[KIN_MAX_ENUM_NAMES]; /* the positions, in the order of their names' bytes */
} kin_enum;

/* Returns the position of the name that consists of these `length` bytes, or -1 if the enum has no such name. */
KIN_API int kin_enum_position(const kin_enum *enumeration, const char *name, size_t length);

/* Returns the name at this position, or NULL if the position is out of range. */
static inline const char *kin_enum_name(const kin_enum *enumeration, uint32_t position) {
    return position < enumeration->count ? enumeration->names[position] : NULL;
}

typedef struct kin_field_desc {
    const char *name;
    kin_scalar scalar;
    uint32_t length;           /* of a fixed array; 0 for a single value */
    const void *default_value; /* default: zeroes */
    const char *const *names;  /* makes a single KIN_U8 an enum with these distinct names */
    uint32_t name_count;
} kin_field_desc;

typedef struct kin_field_info {
    const char *name;
    kin_scalar scalar;
    uint32_t length;
    uint32_t offset; /* within a record */
    uint32_t size;   /* of the whole array, if it is one */
    kin_field handle;
    const kin_enum *enumeration; /* NULL unless the field is an enum */
} kin_field_info;

/* A record is laid out as a C struct of its fields, in order. */
typedef struct kin_record_info {
    const kin_field_info *fields;
    uint32_t field_count;
    uint32_t size;
    const void *defaults;
} kin_record_info;

typedef enum kin_target_rule {
    KIN_TARGET_DEFAULT, /* acts as KIN_TARGET_UNLINK if the type has an inverse, and otherwise as KIN_TARGET_KEEP */
    KIN_TARGET_KEEP,
    KIN_TARGET_UNLINK,
    KIN_TARGET_DESTROY /* single links only */
} kin_target_rule;

typedef enum kin_clone_rule {
    /*
     * Acts as KIN_CLONE_SHARE, except where giving the targets to the clone might take them away from the original. So
     * it acts as KIN_CLONE_DROP if the inverse is a single link, or if the type has an on_add hook and no inverse.
     */
    KIN_CLONE_DEFAULT,
    KIN_CLONE_SHARE,
    KIN_CLONE_DROP,
    KIN_CLONE_DEEP
} kin_clone_rule;

typedef struct kin_link_rules {
    /* The name of the inverse type, which may be this type. Linking fails until the inverse has been declared. */
    const char *inverse;
    kin_target_rule on_target_destroyed;
    kin_clone_rule clone;
    bool owns;
    bool acyclic;
    bool ordered;    /* lists only */
    bool no_replace; /* single links only: while it has a live or unloaded target, it refuses any other */
    uint32_t max;    /* lists only: it refuses to hold more targets than this; default: no limit */
} kin_link_rules;

typedef enum kin_reason {
    KIN_REMOVED,
    KIN_REPLACED,
    KIN_DESTROYED,
    KIN_TARGET_DESTROYED,
    KIN_CLOSED
} kin_reason;

/*
 * The arguments of a hook. Unless `type` is a link type, `entity` has the type while the hook runs, so the hook can
 * read its value.
 */
typedef struct kin_hook_call {
    kin_world *world;
    kin_type type;
    kin_reason reason; /* on_delete: why the value is removed */
    kin_entity entity;
    kin_entity target;    /* link types: one call for each target */
    kin_entity other;     /* copy_to: the entity that receives the copy */
    kin_entity cause;     /* before_destroy: the entity whose death takes `entity` along, or 0 */
    kin_type link;        /* before_destroy: the link type whose rule destroys `entity`, or 0 */
    uint32_t link_record; /* for kin_hook_link_get */
} kin_hook_call;

/* A hook may change anything. If it does not return KIN_OK, the operation finishes and returns KIN_ERR_HOOK. */
typedef kin_status (*kin_hook)(void *context, const kin_hook_call *call);

/*
 * Records a message for a hook's failure, and returns KIN_ERR_HOOK for the hook to return. kin_world_error gives the
 * first such message of the operation.
 */
KIN_API kin_status kin_hook_error(kin_world *world, const char *message);

typedef struct kin_hooks {
    kin_hook on_add;
    kin_hook on_delete;
    kin_hook copy_to; /* runs instead of the normal copying */
    kin_hook on_load;
    kin_hook on_unload;
    void *context;

    /*
     * Runs once for a dying entity that has the type, before its on_delete hooks and before its dependants are chosen.
     * `target` is 0, also for a link type.
     */
    kin_hook before_destroy;

    /*
     * Link types only: is asked before `entity` gains a link to `target`, and may read the world but not change it. It
     * returns KIN_OK to allow the link, and KIN_ERR_REFUSED to refuse it. Any other status refuses it too, and is
     * reported: as KIN_ERR_HOOK by a call that goes on without the link, and otherwise as KIN_ERR_RULE.
     */
    kin_hook can_add;
} kin_hooks;

/*
 * The arguments of a kin_migrate callback. `record` starts with the defaults and the old fields that convert by name.
 * Text and objects that the callback puts in it are only borrowed.
 */
typedef struct kin_migration {
    kin_world *world;
    kin_type type;
    uint32_t old_version;
    kin_entity entity;
    const kin_record_info *old_info;
    const void *old_record;
    const kin_record_info *info;
    void *record;
} kin_migration;

/* Converts one record whose version differs from the declared one. It may read the world, but not change it. */
typedef kin_status (*kin_migrate)(void *context, const kin_migration *migration);

typedef struct kin_type_desc {
    const char *name;
    kin_kind kind;
    const kin_field_desc *fields; /* components, buffers and link types (see kin/link_fields.h) */
    uint32_t field_count;
    kin_object default_object; /* objects */
    kin_link_rules rules;      /* link types */
    kin_hooks hooks;
    const char *guid; /* names the type in snapshots, in place of `name` */
    uint32_t version;
    kin_migrate migrate; /* gets hooks.context */
    bool transient;      /* left out of snapshots */

    /*
     * For reloading a component whose version stays the same: kin keeps the values of the fields that this declaration
     * drops or rounds. A later declaration that can hold them restores them on the entities that have had the component
     * ever since.
     */
    bool keep_lost_values;

    const char *label; /* components: the string field that names the entity; see kin/label.h */

    /*
     * Tags: `hides` leaves the holders out of every query that does not name the tag. The live entities that they reach
     * by the link types named in `hides_through` are left out too. Those types may be declared later.
     */
    bool hides;
    const char *const *hides_through;
    uint32_t hides_through_count;

    const struct kin_prefab_desc *prefab; /* tags: makes the tag a prefab; see kin/prefab.h */
} kin_type_desc;

/* The description of a type, which is valid until the type is declared again. */
typedef struct kin_type_info {
    const char *name;
    kin_kind kind;
    kin_record_info record;
    kin_link_rules rules; /* as declared */
    kin_type inverse;     /* the inverse, whichever of the two types named the other; 0 for none */
    const char *guid;
    uint32_t version;
    bool transient;
    const char *label; /* the name of the label's field, or NULL */
    bool hides;
    const char *const *hides_through;
    uint32_t hides_through_count;
    bool is_prefab;
    kin_type extends; /* the prefab that this one extends, or 0 */
} kin_type_info;

/*
 * Declares a type, copying all that `desc` points to. Declaring a name again keeps its id and kind and replaces the
 * rest: data migrates by field name, and new link rules are applied to the existing links. Inside a hook, only new
 * types may be declared.
 *
 * Records have their fields in the order of `desc`, even if a script declared the type first, and from then on no
 * script can change the type. The exception to that order is a type that C has already declared with the same fields in
 * another order: its records keep their layout.
 */
KIN_API kin_status kin_declare(kin_world *world, const kin_type_desc *desc, kin_type *type);

/*
 * These begin, commit and abort a transaction, whose declarations all take effect or are all undone. While it is open,
 * the world can be read but its entities cannot change. The commit applies the link rules, and undoes everything if it
 * fails with any status but KIN_ERR_HOOK. The id of a type that was first declared in an undone transaction is safe to
 * pass: no entity has that type, and none can get it.
 */
KIN_API kin_status kin_declare_begin(kin_world *world);
KIN_API kin_status kin_declare_commit(kin_world *world);
KIN_API void kin_declare_abort(kin_world *world);

/* Returns the type with this name, or 0. */
KIN_API kin_type kin_type_find(const kin_world *world, const char *name);

/* Returns the type's field with this name, or 0. For a link type, use kin_link_field_find. */
KIN_API kin_field kin_field_find(const kin_world *world, kin_type type, const char *name);

/* Returns the highest type id. */
KIN_API uint32_t kin_type_count(const kin_world *world);

/* Returns the type's description, or NULL if there is no such type. */
KIN_API const kin_type_info *kin_type_describe(const kin_world *world, kin_type type);

/* Returns the field's description, or NULL if it is not declared. Sets `*type` to its type, unless `type` is NULL. */
KIN_API const kin_field_info *kin_field_describe(const kin_world *world, kin_field field, kin_type *type);

/* Returns how many entities have the type. */
KIN_API size_t kin_type_population(const kin_world *world, kin_type type);

/*
 * These return the name that scripts use, such as "f32", "component" or "target_destroyed", or NULL if the value is out
 * of range.
 */
KIN_API const char *kin_scalar_name(kin_scalar scalar);
KIN_API const char *kin_kind_name(kin_kind kind);
KIN_API const char *kin_reason_name(kin_reason reason);

typedef uint64_t kin_observer;

/*
 * Adds an observer, whose hooks run after the type's own and remain when the type is declared again. The hooks cannot
 * include copy_to or can_add.
 */
KIN_API kin_status kin_observe(kin_world *world, kin_type type, const kin_hooks *hooks, kin_observer *observer);

/* Removes the observer, so that its hooks are not called again. Returns false if it was removed already. */
KIN_API bool kin_unobserve(kin_world *world, kin_observer observer);

#endif
