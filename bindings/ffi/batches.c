/* Feeds a walk's rows to the generated loops, a batch at a time. */
#include "ffi/ffi.h"
#include "lua/handles.h"
#include "lua/refs.h"
#include "lua/world_box.h"
#include "lua/world_object.h"
#include "queries/query_object.h"
#include "time/time_methods.h"

void kin_ffi_feed_open(kin_ffi_feed *feed, const kin_lua_query *query, kin_rows *rows, int capacity) {
    feed->batch.epoch = &kin_ffi_world_of(query->world)->anchor->epoch.stamp;
    feed->batch.stamp = 0;
    feed->batch.next = feed->batch.count = 0;
    for (uint32_t i = 0; i < query->argument_count; i++)
        feed->batch.tags[i] = kin_ffi_argument_tag(&query->arguments[i]);
    feed->batch.current = (uint16_t *)&rows->slot;
    feed->query = query;
    feed->rows = rows;
    feed->walk = NULL;
    feed->awaited = 0;
    feed->limit = feed->capacity = capacity;
}

void kin_ffi_feed_await(kin_ffi_feed *feed) {
    kin_query_await(&feed->query->query);
    feed->awaited = *feed->batch.epoch;
}

bool kin_ffi_tags_match(const kin_lua_query *query, const double *tags) {
    for (uint32_t i = 0; i < query->argument_count; i++)
        if (tags[i] != kin_ffi_argument_tag(&query->arguments[i])) return false;
    return true;
}

/*
 * Advances the cursor past the visited rows, and sets the size limit of the next batch. If the batch was cut short or
 * the world changed during it, the limit becomes the number of rows visited. Otherwise it grows fourfold, up to the
 * capacity.
 */
static void take_visited(kin_ffi_feed *feed, int visited) {
    kin_ffi_batch *batch = &feed->batch;
    if (batch->count == 0) return;
    kin_rows_take_list(feed->rows, batch->entities, feed->indexes, (uint32_t)visited);
    int limit = *batch->epoch != batch->stamp || visited < batch->count ? visited : feed->limit * 4;
    feed->limit = limit < 1 ? 1 : limit > feed->capacity ? feed->capacity : limit;
    batch->next = batch->count = 0;
}

/* Returns the term that the query's loops test themselves, or NULL. The loops of a job test none. */
static const kin_term *byte_test_of(const kin_lua_query *query) {
    return query->query.traits && !query->world->guest ? kin_query_byte_test(&query->query) : NULL;
}

static uint32_t peek(kin_ffi_feed *feed) {
    static const uint8_t zeroes[KIN_CHUNK_SLOTS];
    kin_ffi_batch *batch = &feed->batch;
    const kin_term *test = byte_test_of(feed->query);
    if (!test) return kin_rows_peek_list(feed->rows, (size_t)feed->limit, batch->entities, feed->indexes);
    const uint8_t *cells;
    const uint32_t count = kin_rows_peek_untested(feed->rows, test, (size_t)feed->limit, batch->entities, &cells);
    batch->tested_cells = cells ? cells : zeroes;
    batch->tested_value = cells ? (uint8_t)test->value : 0;
    return count;
}

int kin_ffi_refill(kin_ffi_batch *batch, int visited) {
    kin_ffi_feed *feed = kin_ffi_feed_of(batch);
    const kin_lua_query *query = feed->query;
    kin_rows *rows = feed->rows;
    take_visited(feed, visited);
    if (!query->world->core) return KIN_FFI_GIVEN_UP;
    const kin_layout *layout = kin_layout_of(query->world->core);
    const uint32_t guard = kin_ffi_guard_of(query->world);
    if (layout->era != rows->cursor.era || guard & KIN_GUARD_SEALED || !kin_ffi_tags_match(query, batch->tags))
        return KIN_FFI_GIVEN_UP;
    batch->stamp = kin_ffi_stamp(query->world);
    if (guard && feed->awaited != batch->stamp) return KIN_FFI_PAUSED;

    batch->count = (int32_t)peek(feed);
    if (batch->count == 0) return KIN_FFI_END;
    if (feed->walk && kin_lua_box_of(query->world)->traced.walk == feed->walk) kin_lua_expose_batch(feed->walk);
    for (uint32_t i = 0; i < query->argument_count; i++)
        batch->blocks[i] = (intptr_t)(rows->blocks[i] ? rows->blocks[i] : &kin_ffi_empty_block);
    return batch->count;
}

static void fetch_edge(kin_ffi_found *found, const kin_rows *rows, const kin_lua_argument *edge, uint32_t index) {
    const uint32_t record = (uint32_t)kin_rows_edge_records(rows, edge->index)[index];
    found->source = (double)(int64_t)kin_rows_edge_sources(rows, edge->index)[index];
    found->record = (int32_t)record;
    found->block = (intptr_t)kin_link_block_of(edge->type->store->pool, record);
}

int kin_ffi_fetch(kin_ffi_batch *batch, int argument, int position) {
    const kin_ffi_feed *feed = kin_ffi_feed_of(batch);
    const kin_rows *rows = feed->rows;
    /* If a finalizer has changed the world, the loop begins the row again. */
    if (!feed->query->world->core || *rows->epoch != rows->stamp) return false;
    const kin_lua_handle *type = feed->query->arguments[argument].type;
    const uint32_t index = kin_rows_index_at(rows, batch->entities, feed->indexes, (uint32_t)position);
    const kin_entity holder =
        kin_rows_holder(rows, (uint32_t)argument, index, (kin_entity)(int64_t)batch->entities[position]);
    batch->found.number = (double)(int64_t)holder;
    if (!holder || !type) return holder != 0;
    if (feed->query->arguments[argument].form == KIN_LUA_PASSES_EDGE) {
        fetch_edge(&batch->found, rows, &feed->query->arguments[argument], index);
        return true;
    }
    const kin_block *block = type->store->blocks[kin_slot_chunk(kin_slot(holder))];
    batch->found.block = (intptr_t)block;
    bool is_in_cell = type->kind == KIN_LINK || type->kind == KIN_OBJECT;
    uint64_t found = is_in_cell ? *kin_block_target(block, kin_slot(holder)) : holder;
    batch->found.number = (double)(int64_t)(type->kind == KIN_OBJECT ? (uint32_t)found : found);
    return true;
}

void kin_ffi_push_arguments(lua_State *L, const kin_lua_query *query, uint64_t reusable) {
    lua_createtable(L, (int)query->argument_count, 1);
    kin_lua_core(L, query->world);
    lua_pushboolean(L, byte_test_of(query) != NULL);
    lua_setfield(L, -2, "tests_byte");
    for (uint32_t i = 0; i < query->argument_count; i++) {
        const kin_lua_argument *argument = &query->arguments[i];
        const bool is_edge = argument->form == KIN_LUA_PASSES_EDGE;
        lua_createtable(L, 0, 6);
        kin_lua_core(L, query->world);
        lua_pushnumber(L, kin_ffi_argument_tag(argument));
        lua_setfield(L, -2, "tag");
        lua_pushstring(L, is_edge ? "edge" : argument->type ? kin_kind_name(argument->type->kind) : "entity");
        lua_setfield(L, -2, "kind");
        lua_pushstring(L, is_edge                                  ? "listed"
                          : argument->has_holder                   ? "via"
                          : query->query.traits & KIN_QUERY_LISTED ? "listed"
                          : argument->optional                     ? "optional"
                                                                   : "own");
        lua_setfield(L, -2, "source");
        lua_pushboolean(L, argument->read_only);
        lua_setfield(L, -2, "read_only");
        lua_pushboolean(L, reusable >> i & 1);
        lua_setfield(L, -2, "reusable");
        if (is_edge || (argument->type && kin_ffi_has_refs(argument->type->kind))) {
            kin_ffi_push_layout(L, argument->type, is_edge);
            lua_setfield(L, -2, "layout");
        }
        lua_rawseti(L, -2, (int)i + 1);
    }
}

/* value(batch, argument, holder, source): returns the binding's Lua value for an argument that has no cdata form. */
static int batch_value(lua_State *L) {
    const kin_lua_query *query = kin_ffi_feed_of(lua_touserdata(L, 1))->query;
    const kin_lua_argument *argument = &query->arguments[lua_tointeger(L, 2)];
    kin_lua_push_argument(L, argument, (kin_lua_place){(kin_entity)lua_tonumber(L, 3), (kin_entity)lua_tonumber(L, 4)});
    return 1;
}

static int batch_await(lua_State *L) {
    kin_ffi_feed *feed = kin_ffi_feed_of(lua_touserdata(L, 1));
    if (feed->query->world->core) kin_ffi_feed_await(feed);
    return 0;
}

const luaL_Reg kin_ffi_batch_functions[] = {{"value", batch_value}, {"await", batch_await}, {NULL, NULL}};
