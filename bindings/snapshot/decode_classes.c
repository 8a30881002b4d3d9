/*
 * Finds the metatables of a snapshot's classes. One that the world has not declared fails the load. With skip_unknown
 * it does so only if a value that is loaded reaches one of its instances, since it may belong to a type that is
 * skipped.
 */
#include <stdio.h>
#include <string.h>

#include "lua/vault.h"
#include "snapshot/transfer.h"

/* A search of the image's tables, each of which is visited at most once in a load. */
struct kin_lua_class_search {
    uint32_t *pending;
    bool *is_seen;
    kin_datum encodings[]; /* by instance; the transfer's `sources` are freed before the values are decoded */
};

bool kin_lua_push_class(lua_State *L, const kin_lua_world *world, const char *name) {
    kin_lua_push_slot(L, world, KIN_VAULT_CLASSES);
    bool is_declared = lua_getfield(L, -1, name) == LUA_TTABLE;
    lua_remove(L, -2);
    return is_declared;
}

static bool is_declared(lua_State *L, const kin_lua_world *world, const char *name) {
    bool found = kin_lua_push_class(L, world, name);
    lua_pop(L, 1);
    return found;
}

static _Noreturn void raise_unknown(lua_State *L, const char *name) {
    char printable[KIN_MAX_NAME_LENGTH + 1];
    (void)snprintf(printable, sizeof printable, "%s", name);
    kin_make_printable(printable);
    kin_lua_error(L, "the snapshot has the unknown class '%s'; declare it first, with world:class", printable);
}

static void add_pending(const kin_lua_transfer *transfer, kin_datum datum, size_t *count) {
    if (datum.instance) datum = transfer->class_search->encodings[datum.instance - 1];
    if (datum.kind != KIN_DATUM_TABLE || transfer->class_search->is_seen[datum.table]) return;
    transfer->class_search->is_seen[datum.table] = true;
    transfer->class_search->pending[(*count)++] = datum.table;
}

void kin_lua_check_classes_in(lua_State *L, const kin_lua_transfer *transfer, kin_datum datum) {
    if (!transfer->class_search) return;
    size_t count = 0;
    for (add_pending(transfer, datum, &count); count > 0;) {
        const kin_image_table *table = &transfer->image->tables[transfer->class_search->pending[--count]];
        if (table->class_name && !is_declared(L, transfer->world, table->class_name))
            raise_unknown(L, table->class_name);
        const uint8_t *at = table->data;
        for (uint64_t left = table->items + 2 * (uint64_t)table->pairs; left > 0; left--)
            add_pending(transfer, kin_datum_read(&at), &count);
    }
}

/* Starts the search, with the values that are loaded without a call of kin_lua_decode before the load takes effect. */
static void start_search(lua_State *L, kin_lua_transfer *transfer) {
    const kin_image *image = transfer->image;
    size_t count = image->table_count;
    size_t size = image->instance_count * sizeof(kin_datum) + count * (sizeof(uint32_t) + sizeof(bool));
    struct kin_lua_class_search *search = lua_newuserdatauv(L, sizeof *search + size, 0);
    lua_rawseti(L, KIN_TRANSFER_HELD, KIN_HELD_CLASS_SEARCH);
    search->pending = (uint32_t *)(void *)(search->encodings + image->instance_count);
    search->is_seen = memset(search->pending + count, 0, count * sizeof(bool));
    for (uint32_t i = 0; i < image->instance_count; i++)
        search->encodings[i] = transfer->sources[i].encoding;
    transfer->class_search = search;
    for (uint32_t i = 0; i < image->instance_count; i++)
        if (transfer->sources[i].site.type) kin_lua_check_classes_in(L, transfer, transfer->sources[i].encoding);
    if (!transfer->desc->as_new) kin_lua_check_classes_in(L, transfer, kin_image_host_state(image));
}

void kin_lua_check_classes(lua_State *L, kin_lua_transfer *transfer) {
    const kin_image *image = transfer->image;
    for (uint32_t i = 0; i < image->class_count && !transfer->class_search; i++) {
        if (is_declared(L, transfer->world, image->class_names[i])) continue;
        if (!transfer->desc->skip_unknown) raise_unknown(L, image->class_names[i]);
        start_search(L, transfer);
    }
}
