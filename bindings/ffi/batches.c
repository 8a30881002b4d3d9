/* Feeds a cursor's matches to the generated loops, a batch at a time. */
#include "ffi/ffi.h"

void kin_ffi_feed_open(kin_ffi_feed *feed, const kin_lua_query *query, kin_cursor *cursor, int capacity) {
    feed->batch.epoch = &kin_ffi_world_of(query->world)->anchor->epoch.stamp;
    feed->batch.stamp = 0;
    feed->batch.next = feed->batch.count = 0;
    for (uint32_t i = 0; i < query->argument_count; i++)
        feed->batch.tags[i] = kin_ffi_tag(query->arguments[i].type);
    feed->query = query;
    feed->cursor = cursor;
    feed->budget = SIZE_MAX;
    feed->awaited = 0;
    feed->limit = feed->capacity = capacity;
}

void kin_ffi_feed_await(kin_ffi_feed *feed) {
    kin_query_await(&feed->query->query);
    feed->awaited = *feed->batch.epoch;
}

bool kin_ffi_tags_match(const kin_lua_query *query, const double *tags) {
    for (uint32_t i = 0; i < query->argument_count; i++)
        if (tags[i] != kin_ffi_tag(query->arguments[i].type)) return false;
    return true;
}

/* Puts the cursor behind the last entity visited. A batch that a change cut short makes the next one as short. */
static void take_back(kin_ffi_feed *feed, int visited) {
    kin_ffi_batch *batch = &feed->batch;
    if (batch->count == 0) return;
    bool has_changed = *batch->epoch != batch->stamp;
    if (visited < batch->count || has_changed) {
        /* Those that the batch left out may match again by their turn. */
        kin_entity last = (kin_entity)(int64_t)batch->entities[visited > 0 ? visited - 1 : 0];
        feed->cursor->span = feed->span;
        feed->cursor->index = kin_slot_index(kin_slot(last)) + (visited > 0);
    }
    int limit = has_changed ? visited : feed->limit * 4;
    feed->limit = limit < 1 ? 1 : limit > feed->capacity ? feed->capacity : limit;
    feed->budget -= (size_t)visited;
    batch->next = batch->count = 0;
}

/* In 32-bit pieces, which compilers turn into vector code. */
static void copy_whole_word(double *restrict entities, const uint32_t *restrict states, uint32_t first_slot) {
    for (int32_t i = 0; i < 64; i++)
        entities[i] = (double)(int32_t)(states[i] >> KIN_STATE_SHIFT) * KIN_MAX_SLOTS + ((int32_t)first_slot + i);
}

/* Takes up to `limit` matches from the span that the cursor is in, and moves the cursor behind them. */
static int take_from_span(kin_cursor *cursor, const kin_layout *layout, double *entities, int limit) {
    const kin_span *span = &cursor->spans[cursor->span];
    bool exact = cursor->epoch == *layout->epoch;
    int count = 0;
    for (uint32_t index = cursor->index; index < KIN_CHUNK_SLOTS; index = (index / 64 + 1) * 64) {
        uint32_t word = index / 64;
        uint64_t bits = span->mask[word] & UINT64_MAX << (index % 64);
        if (!bits) continue;
        if (!exact) bits &= kin_cursor_word(cursor, cursor->span, word);
        uint32_t first_slot = span->chunk * KIN_CHUNK_SLOTS + word * 64;
        if (bits == UINT64_MAX && limit - count >= 64) {
            copy_whole_word(entities + count, layout->states + first_slot, first_slot);
            count += 64;
            continue;
        }
        for (; bits; bits &= bits - 1) {
            if (count == limit) {
                cursor->index = word * 64 + kin_lowest_bit(bits);
                return count;
            }
            entities[count++] = (double)(int64_t)kin_layout_entity(layout, first_slot + kin_lowest_bit(bits));
        }
    }
    cursor->span++;
    cursor->index = 0;
    return count;
}

static int take(kin_ffi_feed *feed, const kin_layout *layout) {
    kin_cursor *cursor = feed->cursor;
    int limit = feed->budget < (size_t)feed->limit ? (int)feed->budget : feed->limit;
    if (limit == 1) {
        kin_entity entity = kin_cursor_next(cursor);
        feed->span = cursor->span;
        feed->batch.entities[0] = (double)(int64_t)entity;
        return entity != 0;
    }
    int count = 0;
    while (count == 0 && cursor->span < cursor->span_count) {
        feed->span = cursor->span;
        count = take_from_span(cursor, layout, feed->batch.entities, limit);
    }
    return count;
}

int kin_ffi_refill(kin_ffi_batch *batch, int visited) {
    kin_ffi_feed *feed = kin_ffi_feed_of(batch);
    const kin_lua_query *query = feed->query;
    take_back(feed, visited);
    if (!query->world->core) return KIN_FFI_GIVEN_UP;
    const kin_layout *layout = kin_layout_of(query->world->core);
    if (layout->era != feed->cursor->era || layout->guard & KIN_GUARD_SEALED || !kin_ffi_tags_match(query, batch->tags))
        return KIN_FFI_GIVEN_UP;
    batch->stamp = kin_ffi_stamp(query->world);
    if (feed->budget == 0 || (layout->guard && feed->awaited != batch->stamp)) return KIN_FFI_PAUSED;

    batch->count = take(feed, layout);
    if (batch->count == 0) return KIN_FFI_END;
    uint32_t chunk = kin_slot_chunk(kin_slot((kin_entity)(int64_t)batch->entities[0]));
    for (uint32_t i = 0; i < query->argument_count; i++)
        batch->blocks[i] = (intptr_t)kin_store_block(query->arguments[i].type->store, chunk);
    return batch->count;
}

/* The block with the entity's value of the type, or NULL. */
static const kin_block *find(const kin_layout *layout, const kin_lua_handle *type, kin_entity entity) {
    return kin_layout_alive(layout, entity) ? kin_store_find(type->store, kin_slot(entity)) : NULL;
}

/* Says whether the argument is there, and leaves its block and its holder, target or object's key. */
int kin_ffi_fetch(kin_ffi_batch *batch, int argument, double entity) {
    const kin_lua_query *query = kin_ffi_feed_of(batch)->query;
    if (!query->world->core) return false;
    const kin_layout *layout = kin_layout_of(query->world->core);
    const kin_lua_argument *wanted = &query->arguments[argument];
    kin_entity holder = (kin_entity)(int64_t)entity;
    if (wanted->link) {
        const kin_block *links = find(layout, wanted->link, holder);
        if (!links) return false;
        holder = *kin_block_target(links, kin_slot(holder));
    }
    const kin_block *block = find(layout, wanted->type, holder);
    if (!block) return false;
    batch->found.block = (intptr_t)block;
    bool is_in_cell = wanted->type->kind == KIN_LINK || wanted->type->kind == KIN_OBJECT;
    batch->found.number = (double)(int64_t)(is_in_cell ? *kin_block_target(block, kin_slot(holder)) : holder);
    return true;
}

void kin_ffi_push_arguments(lua_State *L, const kin_lua_query *query) {
    lua_createtable(L, (int)query->argument_count, 0);
    for (uint32_t i = 0; i < query->argument_count; i++) {
        const kin_lua_argument *argument = &query->arguments[i];
        lua_createtable(L, 0, 5);
        kin_lua_core(L, query->world);
        lua_pushnumber(L, kin_ffi_tag(argument->type));
        lua_setfield(L, -2, "tag");
        lua_pushstring(L, kin_kind_name(argument->type->kind));
        lua_setfield(L, -2, "kind");
        lua_pushstring(L, argument->link ? "via" : argument->optional ? "optional" : "own");
        lua_setfield(L, -2, "source");
        lua_pushboolean(L, argument->read_only);
        lua_setfield(L, -2, "read_only");
        if (argument->type->kind == KIN_COMPONENT) {
            kin_ffi_push_layout(L, argument->type);
            lua_setfield(L, -2, "layout");
        }
        lua_rawseti(L, -2, (int)i + 1);
    }
}

/* value(batch, argument, holder): an argument that has no form in the FFI. */
static int batch_value(lua_State *L) {
    const kin_lua_query *query = kin_ffi_feed_of(lua_touserdata(L, 1))->query;
    const kin_lua_argument *argument = &query->arguments[lua_tointeger(L, 2)];
    kin_lua_push_value(L, argument->type, (kin_entity)lua_tonumber(L, 3), argument->read_only);
    return 1;
}

static int batch_await(lua_State *L) {
    kin_ffi_feed *feed = kin_ffi_feed_of(lua_touserdata(L, 1));
    if (feed->query->world->core) kin_ffi_feed_await(feed);
    return 0;
}

const luaL_Reg kin_ffi_batch_functions[] = {{"value", batch_value}, {"await", batch_await}, {NULL, NULL}};
