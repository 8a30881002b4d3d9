/*
 * Keeps overwritten records and arrays for the refs that were made before the assignment. A "place" is one record of a
 * buffer, or one array field, of one entity.
 *
 * Refs are too many to track, and C does not know of LuaJIT's cdata refs at all. So each ref carries a stamp, which
 * counts the assignments made before the ref, and the latest overwritten values wait in a queue of limited size. A hash
 * table holds the last assignment to every place. It tells a place that is unchanged since a ref was made from one
 * whose old value has been dropped from the queue.
 */
#include "lua/overwritten.h"

#include <stdlib.h>
#include <string.h>

#include "lua/class.h"
#include "lua/errors.h"
#include "lua/handles.h"
#include "lua/objects.h"
#include "lua/push.h"
#include "lua/refs.h"
#include "lua/scratch.h"
#include "lua/vault.h"
#include "lua/world_box.h"
#include "lua/world_object.h"

enum {
    FIRST_PLACE_COUNT = 16,
    MIN_KEPT_BYTES = 1 << 19,
    MIN_KEPT_COUNT = 64
};

/*
 * The integer keys of the metatable that kin_lua_push_record_metatable pushes. KEPT_WORLD keeps the world alive, and
 * KEPT_OBJECTS is a table of the values that overwritten records had in their `any` fields. KIN_VAULT_OVERWRITTEN holds
 * the metatable weakly, at key 1.
 */
enum {
    KEPT_WORLD = 1,
    KEPT_OBJECTS
};

/* Identifies an assignment. `value` has been freed if `stamp` is below that of the oldest value in the queue. */
typedef struct assignment {
    uint64_t stamp; /* 0 for none */
    struct old_value *value;
} assignment;

typedef struct old_value {
    struct old_value *next; /* in the queue */
    assignment earlier;     /* the previous assignment to the same place */
    uint64_t stamp;
    uint32_t revision; /* of the type's store, when the value was overwritten */
    bool has_objects;  /* its objects are in KEPT_OBJECTS, under its stamp and then by field */
    size_t size;       /* of `bytes` */
    uint64_t bytes[];  /* the value, and then the text of its strings */
} old_value;

typedef struct place {
    kin_entity entity; /* 0 in an empty entry */
    uint32_t position;
    uint32_t key; /* 2 * field for an array, or 2 * type + 1 for a record */
    assignment last;
} place;

struct kin_lua_overwritten {
    old_value *oldest;
    old_value *newest;
    size_t bytes;
    size_t count;
    size_t min_count; /* the number of values that stay in the queue, whatever their size */
    uint64_t epoch;   /* the world's epoch at the last assignment that overwrote `any` fields */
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

/* Returns the entry for `wanted`, or the empty entry where it would be inserted. */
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

/* Tells whether a ref may still read this place. An unloaded entity counts, since loading it makes its refs valid. */
static bool may_be_read(const kin_world *core, const place *entry) {
    return entry->entity && kin_entity_status(core, entry->entity) != KIN_ERR_DEAD;
}

/* Rebuilds the table if it is full, without the places of dead entities. Returns false if memory runs out. */
static bool make_room_for_place(kin_lua_overwritten *self, const kin_world *core) {
    size_t old_size = self->places ? self->mask + 1 : 0, kept = 0, size = FIRST_PLACE_COUNT;
    if (self->place_count < old_size / 4 * 3) return true;
    for (size_t i = 0; i < old_size; i++)
        kept += may_be_read(core, &self->places[i]);
    while (size < 2 * kept)
        size *= 2;
    place *places = calloc(size, sizeof *places);
    if (!places) return false;
    for (size_t i = 0; i < old_size; i++)
        if (may_be_read(core, &self->places[i])) *find_place(places, size - 1, self->places[i]) = self->places[i];
    free(self->places);
    self->places = places;
    self->place_count = kept;
    self->mask = size - 1;
    return true;
}

/*
 * Pushes the metatable of refs to buffer records with `any` fields. Returns false and pushes nothing if that metatable
 * has not been made or has been collected.
 */
static bool push_live_metatable(lua_State *L, const kin_lua_world *world) {
    kin_lua_push_item(L, world, KIN_VAULT_OVERWRITTEN, 1);
    if (!lua_isnil(L, -1)) return true;
    lua_pop(L, 1);
    return false;
}

void kin_lua_push_record_metatable(lua_State *L, kin_lua_world *world) {
    if (push_live_metatable(L, world)) return;
    kin_lua_push_new_metatable(L, &kin_lua_ref_class);
    kin_lua_push_world(L, world);
    lua_rawseti(L, -2, KEPT_WORLD);
    lua_newtable(L);
    lua_rawseti(L, -2, KEPT_OBJECTS);
    /* A finalizer may have made the metatable during the allocations above. */
    if (push_live_metatable(L, world)) {
        lua_remove(L, -2);
        return;
    }
    lua_pushvalue(L, -1);
    kin_lua_pop_into_item(L, world, KIN_VAULT_OVERWRITTEN, 1);
}

static int release_metatable_if_safe(lua_State *L);

/* Creates an unreachable userdata, so that the next collection calls release_metatable_if_safe. */
static void schedule_release(lua_State *L, kin_lua_world *world) {
    static const luaL_Reg metamethods[] = {{"__gc", release_metatable_if_safe}, {NULL, NULL}};
    static const kin_lua_class trigger_class = {.name = "review", .metamethods = metamethods};
    *(kin_lua_world **)kin_lua_new(L, &trigger_class, sizeof(kin_lua_world *), world) = world;
    lua_pop(L, 1);
}

static int release_metatable_if_safe(lua_State *L) {
    kin_lua_world *world = *(kin_lua_world **)lua_touserdata(L, 1);
    const kin_lua_overwritten *self = kin_lua_box_of(world)->overwritten;
    if (self && self->epoch == *kin_layout_of(world->core)->epoch) {
        schedule_release(L, world);
        return 0;
    }
    kin_lua_push_slot(L, world, KIN_VAULT_OVERWRITTEN);
    if (!push_live_metatable(L, world)) return 0;
    lua_pushnil(L);
    lua_rawset(L, -3);
    return 0;
}

/*
 * Keeps the metatable that holds overwritten objects (kin_lua_push_record_metatable) alive for the tiers' own refs,
 * which do not refer to it. It is made a key of KIN_VAULT_OVERWRITTEN, in which only the values are weak. A later
 * collection removes that key, but only after a structural change, and so never between the two assignments of a swap
 * such as `a[i], a[j] = a[j], a[i]`.
 */
static void hold_metatable(lua_State *L, kin_lua_world *world) {
    int slot = lua_gettop(L) + 1, metatable = slot + 1;
    kin_lua_push_slot(L, world, KIN_VAULT_OVERWRITTEN);
    kin_lua_push_record_metatable(L, world);
    lua_pushvalue(L, metatable);
    if (lua_rawget(L, slot) == LUA_TNIL) {
        schedule_release(L, world);
        lua_pushvalue(L, metatable);
        lua_pushboolean(L, true);
        lua_rawset(L, slot);
    }
    lua_settop(L, slot - 1);
}

/* Pushes the KEPT_OBJECTS table and then `stamp`. Returns false and pushes nothing if that table does not exist. */
static bool push_objects_key(lua_State *L, const kin_lua_world *world, uint64_t stamp) {
    if (!push_live_metatable(L, world)) return false;
    (void)lua_rawgeti(L, -1, KEPT_OBJECTS);
    lua_remove(L, -2);
    kin_lua_push_integer(L, (int64_t)stamp);
    return true;
}

/* Pops a value, or nil, into the KEPT_OBJECTS table under `stamp`, if that table exists. It runs no finalizer. */
static void pop_into_objects(lua_State *L, const kin_lua_world *world, uint64_t stamp) {
    int value = lua_gettop(L);
    if (push_objects_key(L, world, stamp)) {
        lua_pushvalue(L, value);
        lua_rawset(L, -3);
    }
    lua_settop(L, value - 1);
}

static void drop_oldest(lua_State *L, const kin_lua_world *world, kin_lua_overwritten *self) {
    old_value *value = self->oldest;
    self->oldest = value->next;
    self->count--;
    self->bytes -= sizeof *value + value->size;
    uint64_t stamp = value->has_objects ? value->stamp : 0;
    free(value);
    if (!stamp) return;
    lua_pushnil(L);
    pop_into_objects(L, world, stamp);
}

/* Pushes a table of the record's objects, and returns true, if its type has an `any` field. */
static bool push_objects(lua_State *L, const kin_lua_ref *ref) {
    bool pushed = false;
    for (uint32_t i = 0; i < kin_lua_type_info(L, ref->type)->record.field_count; i++) {
        kin_field_info field = kin_lua_type_info(L, ref->type)->record.fields[i];
        if (field.scalar != KIN_ANY) continue;
        if (!pushed) lua_newtable(L);
        pushed = true;
        kin_lua_push_scalar(L, ref->type, KIN_ANY, kin_lua_ref_cell(L, ref, field.handle, KIN_READ));
        lua_rawseti(L, -2, (int)i + 1);
    }
    return pushed;
}

/* Returns a copy of the value and its strings, or NULL if memory runs out. `info` is NULL for an array. */
static old_value *copy_value(const char *bytes, size_t size, const kin_record_info *info) {
    const kin_field_info *first = info ? info->fields : NULL;
    uint32_t count = info ? info->field_count : 0;
    size_t total = size;
    for (uint32_t i = 0; i < count; i++)
        if (first[i].scalar == KIN_STRING) total += ((const kin_text *)(const void *)(bytes + first[i].offset))->length;
    old_value *value = malloc(sizeof *value + total);
    if (!value) return NULL;
    *value = (old_value){.size = total};
    char *copy = memcpy(value->bytes, bytes, size), *next = copy + size;
    for (uint32_t i = 0; i < count; i++) {
        kin_text *text = (kin_text *)(void *)(copy + first[i].offset);
        if (first[i].scalar != KIN_STRING || !text->length) continue;
        text->bytes = memcpy(next, text->bytes, text->length);
        next += text->length;
    }
    return value;
}

/*
 * Returns the bytes of the ref's array field, or of its buffer record if `field` is 0, and sets `*size` to their size.
 * Sets `*count` to the buffer's length, or to 1 for a component.
 */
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

/*
 * Appends `value` to the queue, and drops the oldest values if it is over its limits. The queue always has room to swap
 * all records of the longest buffer with those of another as long.
 */
static void append(lua_State *L, const kin_lua_world *world, old_value *value, size_t buffer_length) {
    kin_lua_overwritten *self = kin_lua_box_of(world)->overwritten;
    if (self->min_count < 2 * buffer_length + MIN_KEPT_COUNT) self->min_count = 2 * buffer_length + MIN_KEPT_COUNT;
    *(self->newest ? &self->newest->next : &self->oldest) = value;
    self->newest = value;
    self->bytes += sizeof *value + value->size;
    self->count++;
    while (self->oldest != value && self->bytes > MIN_KEPT_BYTES && self->count > self->min_count)
        drop_oldest(L, world, self);
}

void kin_lua_keep_overwritten(lua_State *L, const kin_lua_ref *ref, kin_field field) {
    kin_lua_world *world = ref->type->world;
    kin_lua_box *box = kin_lua_box_of(world);
    uint32_t revision = world->revision;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    bool has_objects = !field && push_objects(L, ref);
    if (has_objects && world->compile) hold_metatable(L, world);
    kin_lua_check_revision(L, world, revision);

    /* From here on no finalizer runs. */
    size_t size, buffer_length;
    const void *bytes = find_bytes(L, ref, field, &size, &buffer_length);
    uint64_t stamp = world->access.assignments + 1;
    if (has_objects) pop_into_objects(L, world, stamp);
    const kin_record_info *info = field ? NULL : &kin_lua_type_info(L, ref->type)->record;
    if (!box->overwritten) box->overwritten = calloc(1, sizeof *box->overwritten);
    kin_lua_overwritten *self = box->overwritten;
    old_value *value = self && make_room_for_place(self, world->core) ? copy_value(bytes, size, info) : NULL;
    if (!value) kin_lua_error(L, "%s", kin_status_text(KIN_ERR_NOMEM));

    place *entry = find_place(self->places, self->mask, place_of(ref, field));
    if (!entry->entity) {
        *entry = place_of(ref, field);
        self->place_count++;
    }
    if (has_objects) self->epoch = *kin_layout_of(world->core)->epoch;
    value->earlier = entry->last;
    value->stamp = stamp;
    value->revision = ref->type->store->revision;
    value->has_objects = has_objects;
    entry->last = (assignment){stamp, value};
    world->access.assignments = stamp;
    append(L, world, value, buffer_length);
}

static _Noreturn void raise_too_old(lua_State *L, const kin_lua_ref *ref, kin_field field) {
    kin_lua_error(L,
                  "this %s of %s of entity " KIN_LUA_ID " was assigned too long ago to give the value that it had: "
                  "index it again, or keep kin.copy of it",
                  field ? "array" : "record", ref->type->name, ref->entity);
}

/* Returns the value that the place had when the ref was made, or NULL if the place has not been assigned since. */
static const old_value *find_old_value(lua_State *L, const kin_lua_ref *ref, kin_field field) {
    const kin_lua_world *world = ref->type->world;
    const kin_lua_overwritten *self = kin_lua_box_of(world)->overwritten;
    if (!self || !self->oldest || !ref->stamp || ref->stamp == world->access.assignments) return NULL;
    assignment next = find_place(self->places, self->mask, place_of(ref, field))->last;
    const old_value *value = NULL;
    for (; next.stamp > ref->stamp && next.stamp >= self->oldest->stamp; next = value->earlier)
        value = next.value;
    if (next.stamp > ref->stamp || (value && value->revision != ref->type->store->revision))
        raise_too_old(L, ref, field);
    return value;
}

/* Sets the `any` fields of `record` to the values that the assignment numbered `stamp` overwrote, as lent objects. */
static void lend_objects(kin_lua_scratch *scratch, const kin_lua_ref *ref, uint64_t stamp, char *record) {
    lua_State *L = scratch->L;
    const kin_record_info *info = &kin_lua_type_info(L, ref->type)->record;
    int top = lua_gettop(L);
    if (!push_objects_key(L, scratch->world, stamp) || lua_rawget(L, -2) == LUA_TNIL) raise_too_old(L, ref, 0);
    int objects = lua_gettop(L);
    for (uint32_t i = 0; i < info->field_count; i++) {
        if (info->fields[i].scalar != KIN_ANY) continue;
        (void)lua_rawgeti(L, objects, i + 1);
        *(kin_object *)(void *)(record + info->fields[i].offset) = kin_lua_lend(scratch, objects + 1);
        lua_pop(L, 1);
    }
    lua_settop(L, top);
}

bool kin_lua_read_overwritten(kin_lua_scratch *scratch, const kin_lua_ref *ref, kin_field field, void *value) {
    lua_State *L = scratch->L;
    kin_lua_check_holder(L, ref, KIN_READ);
    const old_value *old = find_old_value(L, ref, field);
    if (!old) return false;
    if (field) {
        memcpy(value, old->bytes, old->size);
        return true;
    }
    /* Allocating may run a finalizer whose assignments drop the value from the queue, so it is looked up again. */
    char *copy = kin_lua_scratch_take(scratch, 1, old->size);
    old = find_old_value(L, ref, 0);
    const kin_record_info *info = &kin_lua_type_info(L, ref->type)->record;
    memcpy(copy, old->bytes, old->size);
    for (uint32_t i = 0; i < info->field_count; i++) {
        kin_text *text = (kin_text *)(void *)(copy + info->fields[i].offset);
        if (info->fields[i].scalar == KIN_STRING && text->length)
            text->bytes = copy + (text->bytes - (const char *)old->bytes);
    }
    memcpy(value, copy, info->size);
    if (old->has_objects) lend_objects(scratch, ref, old->stamp, value);
    return true;
}
