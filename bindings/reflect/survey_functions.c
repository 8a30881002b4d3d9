/*
 * Describing types, and going through a world's entities and links. A function that takes a `chunk` does a bounded
 * amount of work from there on, and its last result is the chunk to go on from, or nil at the end. Chunks count from 0.
 */
#include "kin/label.h"
#include "kin/unstable/entity_types.h"
#include "kin/unstable/reflect.h"
#include "lua/arguments.h"
#include "lua/push.h"
#include "lua/world_box.h"
#include "queries/query_object.h"
#include "reflect/reflect_functions.h"

#include <stdlib.h>
#include <string.h>

/* The work of one call, counted in entities or links. An empty chunk counts as CHUNK_WORK of them. */
enum {
    CALL_WORK = 2048,
    CHUNK_WORK = 4,
    MAX_TARGETS = 1024,
    MAX_WINDOW = 1024
};

static kin_type check_type(lua_State *L, kin_lua_world *world, int index) {
    return kin_lua_check_type(L, world, index, KIN_LUA_ANY_KIND)->type;
}

static uint32_t check_chunk(lua_State *L, int index) {
    return (uint32_t)kin_lua_check_integer(L, index, "a chunk", 0, KIN_MAX_CHUNKS);
}

static void push_next_chunk(lua_State *L, const kin_lua_world *world, uint32_t chunk) {
    if (chunk < kin_reflect_chunk_count(kin_lua_core(L, world)))
        lua_pushinteger(L, chunk);
    else
        lua_pushnil(L);
}

/* layout(world, type) returns the names of its fields in order, its population, and whether it is saved. */
static int layout(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    const kin_lua_handle *type = kin_lua_check_type(L, world, 2, KIN_LUA_ANY_KIND);
    lua_newtable(L);
    for (uint32_t i = 0; i < kin_reflect_record(kin_lua_core(L, world), type->type)->field_count; i++) {
        const char *name = kin_reflect_record(world->core, type->type)->fields[i].name;
        kin_lua_push_text(L, (kin_text){name, strlen(name)});
        lua_rawseti(L, -2, (int)i + 1);
    }
    kin_lua_push_integer(L, (int64_t)kin_type_population(world->core, type->type));
    lua_pushboolean(L, !kin_lua_type_info(L, type)->transient);
    return 3;
}

/* types_of(world, e) returns the handles of the entity's types. */
static int types_of(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    const kin_entity entity = kin_lua_check_entity(L, 2);
    lua_newtable(L);
    int count = 0;
    for (kin_type type = 0; (type = kin_entity_next_type(kin_lua_core(L, world), entity, type)) != 0;) {
        kin_lua_push_handle(L, kin_lua_type_handle(L, world, type));
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

/* rows(world, e, type) returns how many records or targets the entity has. */
static int rows(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    const kin_type type = check_type(L, world, 3);
    kin_lua_push_integer(L, (int64_t)kin_reflect_row_count(kin_lua_core(L, world), kin_lua_check_entity(L, 2), type));
    return 1;
}

/* target(world, e, type, row) returns one of the entity's targets, or nil. */
static int target(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    const kin_type type = check_type(L, world, 3);
    const size_t row = (size_t)kin_lua_check_integer(L, 4, "a row", 1, INT32_MAX) - 1;
    kin_lua_push_entity(L, kin_link_at(kin_lua_core(L, world), kin_lua_check_entity(L, 2), type, row));
    return 1;
}

/* row_of(world, e, type, target) returns the row of one of the entity's links, or nil. */
static int row_of(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    const kin_type type = check_type(L, world, 3);
    size_t row;
    if (kin_link_find(kin_lua_core(L, world), kin_lua_check_entity(L, 2), type, kin_lua_check_entity(L, 4), &row))
        kin_lua_push_integer(L, (int64_t)row + 1);
    else
        lua_pushnil(L);
    return 1;
}

/* bytes(world, type, chunk) returns the bytes that the type takes in the chunks. */
static int bytes(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    const kin_type type = check_type(L, world, 2);
    uint32_t chunk = check_chunk(L, 3);
    size_t total = 0;
    for (size_t work = 0; work < CALL_WORK && chunk < kin_reflect_chunk_count(kin_lua_core(L, world)); chunk++) {
        const size_t found = kin_reflect_bytes(world->core, chunk, type);
        total += found;
        work += found ? KIN_CHUNK_SLOTS : CHUNK_WORK;
    }
    kin_lua_push_integer(L, (int64_t)total);
    push_next_chunk(L, world, chunk);
    return 2;
}

/* cursor_count(cursor) returns the number of rows of the walk for which query:iter has returned that cursor. */
static int cursor_count(lua_State *L) {
    const kin_rows *walk = kin_lua_check(L, 1, &kin_lua_cursor_class);
    kin_lua_push_integer(L, (int64_t)walk->cursor.count);
    return 1;
}

/* ---- Searching ---- */

static char to_lower(char letter) {
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

/* Returns whether `part` occurs in `text`, whatever the case of their ASCII letters. */
static bool contains(kin_text text, kin_text part) {
    for (size_t start = 0; start + part.length <= text.length; start++) {
        size_t same = 0;
        while (same < part.length && to_lower(text.bytes[start + same]) == to_lower(part.bytes[same]))
            same++;
        if (same == part.length) return true;
    }
    return false;
}

/* A bit for each slot. */
typedef struct marks {
    uint32_t slot_count;
    const kin_world *core; /* only during a call */
    uint64_t words[];
} marks;

static const kin_lua_class marks_class = {.name = "set of entities"};

static bool is_marked(const marks *set, kin_entity entity) {
    return kin_slot(entity) < set->slot_count && kin_bit(set->words, kin_slot(entity));
}

static void mark_target(void *context, kin_entity holder, kin_entity linked) {
    marks *set = context;
    if (linked != holder && kin_slot(linked) < set->slot_count && kin_layout_alive(kin_layout_of(set->core), linked))
        set->words[kin_slot(linked) / 64] |= UINT64_C(1) << (kin_slot(linked) % 64);
}

/* mark_targets(world, type, set, chunk) adds the live targets of a link type to a set, or to a new one for nil. */
static int mark_targets(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    const kin_type type = check_type(L, world, 2);
    uint32_t chunk = check_chunk(L, 4);
    if (lua_isnil(L, 3)) {
        const uint32_t slot_count = kin_layout_of(kin_lua_core(L, world))->slot_count;
        ((marks *)kin_lua_new(L, &marks_class, sizeof(marks) + slot_count / 8, NULL))->slot_count = slot_count;
        lua_replace(L, 3);
    }
    marks *set = kin_lua_check(L, 3, &marks_class);
    set->core = kin_lua_core(L, world);
    for (size_t work = 0; work < CALL_WORK && chunk < kin_reflect_chunk_count(set->core); chunk++)
        work +=
            CHUNK_WORK + kin_reflect_links(set->core, chunk, type, (kin_link_visitor){mark_target, set, 1, UINT64_MAX});
    lua_pushvalue(L, 3);
    push_next_chunk(L, world, chunk);
    return 2;
}

typedef struct filter {
    kin_type has, lacks, linked;
    kin_text label;
    const marks *within, *outside;
    int64_t first_slot;
} filter;

static kin_type type_option(lua_State *L, kin_lua_world *world, int options, const char *key) {
    return lua_getfield(L, options, key) == LUA_TNIL ? 0 : check_type(L, world, lua_gettop(L));
}

static const marks *marks_option(lua_State *L, int options, const char *key) {
    return lua_getfield(L, options, key) == LUA_TNIL ? NULL : kin_lua_check(L, lua_gettop(L), &marks_class);
}

/* Reads a filter, whose values stay on the stack. */
static filter read_filter(lua_State *L, kin_lua_world *world, int options) {
    luaL_checktype(L, options, LUA_TTABLE);
    filter result = {.has = type_option(L, world, options, "has"),
                     .lacks = type_option(L, world, options, "lacks"),
                     .linked = type_option(L, world, options, "linked"),
                     .within = marks_option(L, options, "within"),
                     .outside = marks_option(L, options, "outside")};
    const int64_t after = kin_lua_integer_option(L, options, "after", 1, KIN_ENTITY_LIMIT - 1, 0);
    result.first_slot = after ? kin_slot((kin_entity)after) + 1 : 0;
    if (kin_lua_push_option(L, options, "label", LUA_TSTRING))
        result.label.bytes = lua_tolstring(L, -1, &result.label.length);
    return result;
}

static bool passes(kin_world *core, const filter *wanted, kin_entity entity) {
    if (kin_slot(entity) < wanted->first_slot || (wanted->within && !is_marked(wanted->within, entity))) return false;
    if (wanted->outside && is_marked(wanted->outside, entity)) return false;
    if (wanted->lacks && kin_has(core, entity, wanted->lacks)) return false;
    if (wanted->linked && kin_link_count(core, entity, wanted->linked) == 0) return false;
    return wanted->label.length == 0 || contains(kin_label(core, entity), wanted->label);
}

/*
 * search(world, filter, found, limit, chunk) appends entities to the array `found`, in slot order, until it has
 * `limit`. They have the type `filter.has`, lack `lacks`, have a target of `linked`, lie `within` a set and `outside`
 * another, come `after` an entity, and have the text `label` in their label. Each of those may be nil.
 */
static int search(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    luaL_checktype(L, 3, LUA_TTABLE);
    const int limit = (int)kin_lua_check_integer(L, 4, "a limit", 1, MAX_WINDOW);
    uint32_t chunk = check_chunk(L, 5);
    const filter wanted = read_filter(L, world, 2);
    if (chunk < wanted.first_slot / KIN_CHUNK_SLOTS) chunk = (uint32_t)(wanted.first_slot / KIN_CHUNK_SLOTS);
    int found = (int)lua_rawlen(L, 3);
    kin_world *core = kin_lua_core(L, world);
    kin_entity entities[KIN_CHUNK_SLOTS];
    for (size_t work = 0; work < CALL_WORK && chunk < kin_reflect_chunk_count(core); chunk++) {
        const uint32_t count = kin_reflect_entities(core, chunk, wanted.has ? wanted.has : wanted.linked, entities);
        for (uint32_t i = 0; i < count && found < limit; i++) {
            if (!passes(core, &wanted, entities[i])) continue;
            kin_lua_push_entity(L, entities[i]);
            lua_rawseti(L, 3, ++found);
        }
        if (found >= limit) return 0;
        work += CHUNK_WORK + count;
    }
    push_next_chunk(L, world, chunk);
    return 1;
}

/* ---- Finding who links to some entities, with no reverse index ---- */

/*
 * `ids` holds the `count` targets in ascending order, then the number of holders of each, and then for each the `limit`
 * holders that follow its first `offset`.
 */
typedef struct sources {
    size_t count, offset, limit;
    kin_entity ids[];
} sources;

static const kin_lua_class sources_class = {.name = "search for sources"};

/* Returns the position of `linked` among the targets, or their count if it is not one. */
static size_t find_target(const sources *self, kin_entity linked) {
    const kin_entity *found = bsearch(&linked, self->ids, self->count, sizeof linked, kin_compare_ids);
    return found ? (size_t)(found - self->ids) : self->count;
}

static kin_entity *window_of(sources *self, size_t position) {
    return self->ids + 2 * self->count + position * self->limit;
}

static void note_source(void *context, kin_entity holder, kin_entity linked) {
    sources *self = context;
    const size_t position = find_target(self, linked);
    if (position == self->count) return;
    const size_t seen = (size_t)self->ids[self->count + position]++;
    if (seen >= self->offset && seen - self->offset < self->limit)
        window_of(self, position)[seen - self->offset] = holder;
}

/* new_sources(targets, offset, limit) starts a search for the entities that link to any of an array of targets. */
static int new_sources(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    const size_t count = lua_rawlen(L, 1), offset = (size_t)kin_lua_check_integer(L, 2, "an offset", 0, INT32_MAX);
    const size_t limit = (size_t)kin_lua_check_integer(L, 3, "a limit", 0, MAX_WINDOW);
    luaL_argcheck(L, count <= MAX_TARGETS, 1, "too many targets");
    sources *self = kin_lua_new(L, &sources_class, sizeof *self + count * (2 + limit) * sizeof(kin_entity), NULL);
    *self = (sources){count, offset, limit};
    for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
        (void)lua_rawgeti(L, 1, (int)i + 1);
        self->ids[i] = kin_lua_check_entity(L, -1);
    }
    qsort(self->ids, count, sizeof(kin_entity), kin_compare_ids);
    return 1;
}

/* find_sources(world, type, search, chunk) goes on with such a search. */
static int find_sources(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    const kin_type type = check_type(L, world, 2);
    sources *self = kin_lua_check(L, 3, &sources_class);
    uint32_t chunk = check_chunk(L, 4);
    if (self->count == 0 || self->ids[0] == 0) return 0;
    const kin_link_visitor visitor = {note_source, self, self->ids[0], self->ids[self->count - 1]};
    const kin_world *core = kin_lua_core(L, world);
    for (size_t work = 0; work < CALL_WORK && chunk < kin_reflect_chunk_count(core); chunk++)
        work += CHUNK_WORK + kin_reflect_links(core, chunk, type, visitor);
    push_next_chunk(L, world, chunk);
    return 1;
}

/* found_sources(search, target) returns the holders that the search has kept, and how many it has found in all. */
static int found_sources(lua_State *L) {
    sources *self = kin_lua_check(L, 1, &sources_class);
    const size_t position = find_target(self, kin_lua_check_entity(L, 2));
    luaL_argcheck(L, position < self->count, 2, "not among the targets");
    const size_t total = (size_t)self->ids[self->count + position],
                 rest = total > self->offset ? total - self->offset : 0;
    kin_lua_push_entities(L, window_of(self, position), rest < self->limit ? rest : self->limit);
    kin_lua_push_integer(L, (int64_t)total);
    return 2;
}

const luaL_Reg kin_lua_reflect_survey_functions[] = {{"layout", layout},
                                                     {"types_of", types_of},
                                                     {"rows", rows},
                                                     {"target", target},
                                                     {"row_of", row_of},
                                                     {"bytes", bytes},
                                                     {"cursor_count", cursor_count},
                                                     {"mark_targets", mark_targets},
                                                     {"search", search},
                                                     {"new_sources", new_sources},
                                                     {"find_sources", find_sources},
                                                     {"found_sources", found_sources},
                                                     {NULL, NULL}};
