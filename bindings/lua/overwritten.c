/*
 * Refs are too many to track, and LuaJIT's are not known to C at all. So each carries the number of assignments that
 * came before it, and the latest overwritten values wait in a queue of limited size. A hash table has the last
 * assignment of every place, which tells a ref whose place is untouched from one whose value has been dropped.
 */
#include "lua/overwritten.h"

#include "lua/internals.h"

#include <stdlib.h>

enum {
    FIRST_PLACE_COUNT = 16,
    MIN_BUDGET = 1 << 19, /* bytes */
    MIN_KEPT = 64
};

/* Names an assignment. `value` has been freed if `stamp` is below that of the queue's oldest. */
typedef struct mention {
    uint64_t stamp; /* 0 for none */
    struct old_value *value;
} mention;

typedef struct old_value {
    struct old_value *next; /* in the queue */
    mention earlier;        /* of the same place */
    uint64_t stamp;
    uint32_t revision; /* of the type */
    uint32_t size;
    bool has_table; /* its strings and objects are in the vault, under its stamp and then by field */
    uint64_t bytes[];
} old_value;

typedef struct place {
    kin_entity entity; /* 0 where the table is empty */
    uint32_t position;
    uint32_t key; /* twice the array field, or else one more than twice the type */
    mention last;
} place;

struct kin_lua_overwritten {
    old_value *oldest;
    old_value *newest;
    size_t bytes;
    size_t budget;
    place *places;
    size_t place_count;
    size_t mask;
};

void kin_lua_free_overwritten(kin_lua_world *world) {
    kin_lua_overwritten *self = kin_lua_box_of(world)->overwritten;
    if (!self) return;
    for (old_value *value = self->oldest, *next; value; value = next) {
        next = value->next;
        free(value);
    }
    free(self->places);
    free(self);
    kin_lua_box_of(world)->overwritten = NULL;
}

static place place_of(const kin_lua_ref *ref, kin_field field) {
    return (place){ref->entity, ref->position, field ? 2 * field : 2 * ref->type->type + 1, {0, NULL}};
}

/* Returns its entry in the table, or the empty one where it belongs. */
static place *find_place(place *places, size_t mask, place wanted) {
    const uint64_t mixer = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = ((wanted.entity + ((uint64_t)wanted.key << 46)) * mixer + wanted.position) * mixer;
    for (size_t at = (size_t)(hash >> 32);; at++) {
        place *entry = &places[at & mask];
        if (!entry->entity ||
            (entry->entity == wanted.entity && entry->position == wanted.position && entry->key == wanted.key))
            return entry;
    }
}

/* An unloaded entity may come back, and its refs with it. */
static bool can_be_asked_for(const kin_world *core, const place *entry) {
    return entry->entity && kin_entity_status(core, entry->entity) != KIN_ERR_DEAD;
}

/* Rebuilds a full table without the places of dead entities. */
static bool make_room_for_place(kin_lua_overwritten *self, const kin_world *core) {
    size_t old_size = self->places ? self->mask + 1 : 0, kept = 0, size = FIRST_PLACE_COUNT;
    if (self->place_count < old_size / 4 * 3) return true;
    for (size_t i = 0; i < old_size; i++)
        kept += can_be_asked_for(core, &self->places[i]);
    while (size < 2 * kept)
        size *= 2;
    place *places = calloc(size, sizeof *places);
    if (!places) return false;
    for (size_t i = 0; i < old_size; i++)
        if (can_be_asked_for(core, &self->places[i])) *find_place(places, size - 1, self->places[i]) = self->places[i];
    free(self->places);
    self->places = places;
    self->place_count = kept;
    self->mask = size - 1;
    return true;
}

/* Pops a value, or nil, into the vault's table of strings and objects. */
static void pop_into_tables(lua_State *L, const kin_lua_world *world, uint64_t stamp) {
    kin_lua_push_slot(L, world, KIN_VAULT_OVERWRITTEN);
    kin_lua_push_integer(L, (int64_t)stamp);
    lua_pushvalue(L, -3);
    lua_rawset(L, -3);
    lua_pop(L, 2);
}

static void drop_oldest(lua_State *L, const kin_lua_world *world, kin_lua_overwritten *self) {
    old_value *value = self->oldest;
    if (value->has_table) {
        lua_pushnil(L);
        pop_into_tables(L, world, value->stamp);
    }
    self->oldest = value->next;
    self->bytes -= sizeof *value + value->size;
    free(value);
}

/* Pushes a table of the record's strings and objects, and returns true, if its type has any. */
static bool push_owned_values(lua_State *L, const kin_lua_ref *ref) {
    bool pushed = false;
    for (uint32_t i = 0; i < kin_lua_type_info(L, ref->type)->record.field_count; i++) {
        kin_field_info field = kin_lua_type_info(L, ref->type)->record.fields[i];
        if (field.scalar <= KIN_ENTITY) continue;
        if (!pushed) lua_newtable(L);
        pushed = true;
        kin_lua_push_scalar(L, ref->type->world, field.scalar, kin_lua_ref_cell(L, ref, field.handle, KIN_READ));
        lua_rawseti(L, -2, (int)i + 1);
    }
    return pushed;
}

/* Finds the place's bytes, and how many such places there are in its buffer. */
static const void *find_bytes(lua_State *L, const kin_lua_ref *ref, kin_field field, size_t *size, size_t *count) {
    const kin_block *block = kin_lua_check_record(L, ref, KIN_READ);
    const kin_buffer *buffer = ref->type->kind == KIN_BUFFER ? *kin_block_buffer(block, kin_slot(ref->entity)) : NULL;
    *count = buffer ? buffer->count : 1;
    if (buffer && !field) {
        *size = kin_lua_type_info(L, ref->type)->record.size;
        return (const char *)buffer->records + ref->position * *size;
    }
    const void *cell = kin_lua_ref_cell(L, ref, field, KIN_READ);
    *size = kin_layout_of(ref->type->world->core)->columns[field].size;
    return cell;
}

/* The queue has room to rearrange the whole of the longest buffer with another like it. */
static void append(lua_State *L, const kin_lua_world *world, old_value *value, size_t buffer_length) {
    kin_lua_overwritten *self = kin_lua_box_of(world)->overwritten;
    size_t cost = sizeof *value + value->size, wanted = cost * (2 * buffer_length + MIN_KEPT);
    if (self->budget < wanted) self->budget = wanted > MIN_BUDGET ? wanted : MIN_BUDGET;
    *(self->newest ? &self->newest->next : &self->oldest) = value;
    self->newest = value;
    self->bytes += cost;
    while (self->bytes > self->budget && self->oldest != value)
        drop_oldest(L, world, self);
}

void kin_lua_keep_overwritten(lua_State *L, const kin_lua_ref *ref, kin_field field) {
    kin_lua_world *world = ref->type->world;
    kin_lua_box *box = kin_lua_box_of(world);
    uint32_t revision = world->revision;
    luaL_checkstack(L, 8, NULL);
    bool has_table = !field && push_owned_values(L, ref);
    kin_lua_check_revision(L, world, revision);

    /* From here on no finalizer runs. */
    size_t size, buffer_length;
    const void *bytes = find_bytes(L, ref, field, &size, &buffer_length);
    uint64_t stamp = world->access.assignments + 1;
    if (has_table) pop_into_tables(L, world, stamp);
    if (!box->overwritten) box->overwritten = calloc(1, sizeof *box->overwritten);
    kin_lua_overwritten *self = box->overwritten;
    old_value *value = self && make_room_for_place(self, world->core) ? malloc(sizeof *value + size) : NULL;
    if (!value) kin_lua_error(L, "%s", kin_status_text(KIN_ERR_NOMEM));

    place *entry = find_place(self->places, self->mask, place_of(ref, field));
    if (!entry->entity) {
        *entry = place_of(ref, field);
        self->place_count++;
    }
    *value = (old_value){NULL, entry->last, stamp, ref->type->store->revision, (uint32_t)size, has_table};
    memcpy(value->bytes, bytes, size);
    entry->last = (mention){stamp, value};
    world->access.assignments = stamp;
    append(L, world, value, buffer_length);
}

/* The value that the first assignment since the ref was taken overwrote; NULL if there has been none. */
static const old_value *find_old_value(lua_State *L, const kin_lua_ref *ref, kin_field field) {
    const kin_lua_world *world = ref->type->world;
    const kin_lua_overwritten *self = kin_lua_box_of(world)->overwritten;
    if (!self || !self->oldest || !ref->stamp || ref->stamp == world->access.assignments) return NULL;
    mention next = find_place(self->places, self->mask, place_of(ref, field))->last;
    const old_value *value = NULL;
    for (; next.stamp > ref->stamp && next.stamp >= self->oldest->stamp; next = value->earlier)
        value = next.value;
    if (next.stamp > ref->stamp || (value && value->revision != ref->type->store->revision)) {
        kin_lua_error(L,
                      "this %s of %s of entity " KIN_LUA_ID " was assigned too long ago to give the value that it had: "
                      "index it again, or keep kin.copy of it",
                      field ? "array" : "record", ref->type->name, ref->entity);
    }
    return value;
}

bool kin_lua_read_overwritten(kin_lua_scratch *scratch, const kin_lua_ref *ref, kin_field field, void *value) {
    lua_State *L = scratch->L;
    kin_lua_check_holder(L, ref, KIN_READ);
    const old_value *old = find_old_value(L, ref, field);
    if (!old) return false;
    memcpy(value, old->bytes, old->size);
    if (!old->has_table) return true;

    const kin_record_info *info = &kin_lua_type_info(L, ref->type)->record;
    kin_lua_push_slot(L, scratch->world, KIN_VAULT_OVERWRITTEN);
    kin_lua_push_integer(L, (int64_t)old->stamp);
    (void)lua_rawget(L, -2);
    for (uint32_t i = 0; i < info->field_count; i++) {
        if (info->fields[i].scalar <= KIN_ENTITY) continue;
        (void)lua_rawgeti(L, -1, i + 1);
        kin_lua_to_cell(scratch, lua_gettop(L), ref->type->name, &info->fields[i],
                        (char *)value + info->fields[i].offset);
        lua_pop(L, 1);
    }
    lua_pop(L, 2);
    return true;
}
