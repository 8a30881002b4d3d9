/* Loading Lua values. All tables are made first and filled afterwards, so shared and cyclic ones need no care. */
#include "lua/gateway.h"
#include "lua/objects.h"
#include "lua/parts.h"
#include "lua/scratch.h"
#include "lua/values.h"
#include "snapshot/transfer.h"
#include "systems/system_state.h"

void kin_lua_push_datum(lua_State *L, kin_datum datum) {
    switch (datum.instance ? KIN_DATUM_REFERENCE : datum.kind) {
    case KIN_DATUM_NIL: lua_pushnil(L); break;
    case KIN_DATUM_FALSE: lua_pushboolean(L, false); break;
    case KIN_DATUM_TRUE: lua_pushboolean(L, true); break;
    case KIN_DATUM_INTEGER: kin_lua_push_integer(L, datum.integer); break;
    case KIN_DATUM_FLOAT: kin_lua_push_float(L, datum.number); break;
    case KIN_DATUM_STRING: lua_pushlstring(L, datum.text.bytes, datum.text.length); break;
    case KIN_DATUM_TABLE: (void)lua_rawgeti(L, KIN_TRANSFER_TABLES, datum.table + 1); break;
    case KIN_DATUM_REFERENCE: (void)lua_rawgeti(L, KIN_TRANSFER_INSTANCES, datum.instance); break;
    }
}

static void make_tables(lua_State *L, void *context) {
    kin_lua_transfer *transfer = context;
    const kin_image *image = transfer->image;
    kin_lua_check_classes(L, transfer);
    for (uint32_t i = 0; i < image->table_count; i++) {
        lua_createtable(L, (int)image->tables[i].items, (int)image->tables[i].pairs);
        lua_rawseti(L, KIN_TRANSFER_TABLES, (int)i + 1);
    }
    for (uint32_t i = 0; i < image->table_count; i++, lua_pop(L, 1)) {
        const kin_image_table *table = &image->tables[i];
        const uint8_t *at = table->data;
        (void)lua_rawgeti(L, KIN_TRANSFER_TABLES, i + 1);
        for (uint32_t item = 0; item < table->items; item++) {
            kin_lua_push_datum(L, kin_datum_read(&at));
            lua_rawseti(L, -2, (int)item + 1);
        }
        for (uint32_t pair = 0; pair < table->pairs; pair++) {
            kin_lua_push_datum(L, kin_datum_read(&at));
            kin_lua_push_datum(L, kin_datum_read(&at));
            lua_rawset(L, -3);
        }
        if (!table->class_name) continue;
        kin_lua_push_class(L, transfer->world, table->class_name);
        lua_setmetatable(L, -2);
    }
    if (image->instance_count > 0) kin_lua_decode_instances(L, context);
}

/*
 * Runs `body` protected, at a stage when the load has not yet changed the world. A Lua error is returned as
 * KIN_ERR_MIGRATION, because KIN_ERR_HOOK would mean that the load has taken effect.
 */
static kin_status run_before_commit(kin_lua_transfer *transfer, kin_lua_body body) {
    return kin_lua_transfer_run(transfer, body) == KIN_OK ? KIN_OK : KIN_ERR_MIGRATION;
}

kin_status kin_lua_begin_load(void *context, const kin_image *image, const kin_instance_source *sources) {
    kin_lua_transfer *transfer = context;
    transfer->sources = sources;
    transfer->image = image;
    return run_before_commit(transfer, make_tables);
}

static void decode(lua_State *L, void *context) {
    kin_lua_transfer *transfer = context;
    kin_lua_check_classes_in(L, transfer, transfer->datum);
    kin_lua_push_datum(L, transfer->datum);
    if (!transfer->datum.instance) kin_lua_apply_codec(L, transfer, "decode");
    kin_lua_scratch scratch;
    kin_lua_scratch_open(L, transfer->world, &scratch);
    transfer->object = kin_lua_lend(&scratch, KIN_TRANSFER_SLOTS + 1);
    /*
     * The lent object refers to the Lua value that kin_lua_scratch_open pushed. The core copies the object only after
     * this function returns, so that value is stored to keep it from being collected.
     */
    lua_rawseti(L, KIN_TRANSFER_HELD, KIN_HELD_VALUE);
}

kin_status kin_lua_decode(void *context, const kin_object_site *site, const kin_datum *datum, kin_object *object) {
    kin_lua_transfer *transfer = context;
    transfer->site = site;
    transfer->datum = *datum;
    kin_status status = run_before_commit(transfer, decode);
    if (status == KIN_OK) *object = transfer->object;
    return status;
}

static void restore_state(lua_State *L, void *context) {
    const kin_lua_transfer *transfer = context;
    kin_lua_loaded(L, transfer->world);
    kin_lua_push_datum(L, transfer->datum);
    kin_lua_restore_saved_states(L, transfer->world, lua_gettop(L));
}

kin_status kin_lua_restore_after_load(void *context, const kin_datum *state) {
    kin_lua_transfer *transfer = context;
    transfer->datum = *state;
    return kin_lua_transfer_run(transfer, restore_state);
}
