/*
 * Stores tables, objects and strings from inside a trace.
 *
 * The FFI cannot pass a table, so Lua stages the value: it puts it in native.ffi.staged[1]. C reads it on the stage, a
 * thread that never runs. Lua must not allocate, raise or call a Lua function during a trace, so this file uses only
 * API calls that do none of these. Anything unusual is declined, and the binding then parses the value again.
 */
#include "ffi/ffi.h"
#include "kin/buffer.h"
#include "kin/link_fields.h"
#include "kin/unstable/text.h"
#include "kin/unstable/unhooked.h"
#include "lua/access.h"
#include "lua/cached_access.h"
#include "lua/gateway.h"
#include "lua/handles.h"
#include "lua/objects.h"
#include "lua/parse.h"
#include "lua/values.h"
#include "lua/vault.h"
#include "lua/world_box.h"
#include "lua/world_object.h"

#include <string.h>

/* Parsed objects are kept on the stage's stack, which must fit in the 35 slots of a new thread. */
enum {
    MAX_VALUES = 48,
    MAX_OBJECTS = 12,
    MAX_RECORD_WORDS = 64
};

/* Indices in the stage's stack. */
enum {
    TABLE = 1,
    FIRST_OBJECT,
    STAGED = FIRST_OBJECT + MAX_OBJECTS
};

typedef union cell {
    kin_lua_plain plain;
    kin_text text;
    kin_object object;
} cell;

typedef struct parser {
    lua_State *L;
    kin_lua_world *world;
    int object_count;
    size_t count;
    kin_value values[MAX_VALUES];
    cell cells[MAX_VALUES];
} parser;

static const char stage_key = 0;

void kin_ffi_open_stage(lua_State *L) {
    lua_State *stage = lua_newthread(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &stage_key);
    lua_createtable(L, 1, 0);
    lua_pushboolean(L, false);
    lua_rawseti(L, -2, 1);
    lua_pushvalue(L, -1);
    lua_xmove(L, stage, 1);
}

lua_State *kin_ffi_stage_of(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &stage_key);
    lua_State *stage = lua_tothread(L, -1);
    lua_pop(L, 1);
    return stage;
}

static void open_parser(parser *self, kin_lua_world *world) {
    self->L = kin_ffi_world_of(world)->anchor->stage;
    self->world = world;
    self->object_count = 0;
    self->count = 0;
    lua_settop(self->L, STAGED - 1);
    (lua_rawgeti)(self->L, TABLE, 1);
}

static void close_parser(const parser *self) {
    lua_settop(self->L, TABLE);
}

/* Tests whether the world's table of objects has `count` free entries, so that storing that many allocates nothing. */
static bool has_room_for_objects(const kin_lua_world *world, int count) {
    int next = kin_lua_box_of(world)->free_object;
    for (; count > 1 && next; count--) {
        (lua_rawgeti)(world->vault, KIN_VAULT_OBJECTS, next);
        next = (int)lua_tointeger(world->vault, -1);
        lua_pop(world->vault, 1);
    }
    return count == 0 || next;
}

/*
 * Converts the value on top of the stage, which is not nil, to `scalar`, or to `enumeration` unless that is NULL, and
 * writes it to `to`. Returns false to decline.
 */
static bool to_cell(parser *self, kin_scalar scalar, const kin_enum *enumeration, void *to) {
    lua_State *L = self->L;
    if (enumeration) return kin_lua_to_enum(L, -1, enumeration, to);
    if (scalar == KIN_STRING) {
        if (lua_type(L, -1) != LUA_TSTRING) return false;
        kin_text *text = to;
        text->bytes = lua_tolstring(L, -1, &text->length);
        return true;
    }
    if (scalar != KIN_ANY) return kin_lua_to_plain(L, -1, scalar, to);
    if (self->object_count == MAX_OBJECTS) return false;
    int slot = FIRST_OBJECT + self->object_count++;
    lua_copy(L, -1, slot);
    *(kin_object *)to = kin_lua_lend_argument(slot);
    return true;
}

static bool append_type(parser *self, kin_type type) {
    if (self->count == MAX_VALUES) return false;
    self->values[self->count++] = (kin_value){.type = type};
    return true;
}

/* Appends the value on top, as that of a field or, if `field` is 0, of an object or a single link. */
static bool append_cell(parser *self, kin_type type, kin_field field, kin_scalar scalar) {
    if (self->count == MAX_VALUES) return false;
    cell *data = &self->cells[self->count];
    self->values[self->count++] =
        (kin_value){.type = type, .field = field, .data = data, .size = kin_lua_scalar_size(scalar)};
    return to_cell(self, scalar, kin_layout_of(self->world->core)->columns[field].enumeration, data);
}

/* Returns the field named by the table key at index -2, or NULL if there is no such field or it is an array. */
static const kin_field_info *field_at_key(lua_State *L, const kin_record_info *info) {
    if (lua_type(L, -2) != LUA_TSTRING) return NULL;
    size_t length;
    const char *name = lua_tolstring(L, -2, &length);
    const kin_field_info *field = kin_lua_find_field(info, name, length);
    return field && !field->length ? field : NULL;
}

/* Tests whether the value on top is a table without a metatable. */
static bool is_plain_table(lua_State *L) {
    return lua_istable(L, -1) && !lua_getmetatable(L, -1);
}

static bool append_fields(parser *self, kin_type type, const kin_record_info *info) {
    lua_State *L = self->L;
    if (!is_plain_table(L)) return false;
    size_t before = self->count;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        const kin_field_info *field = field_at_key(L, info);
        if (!field || !append_cell(self, type, field->handle, field->scalar)) return false;
    }
    return self->count > before || append_type(self, type);
}

/* Appends the value on top for a type or a field. `is_there` tells that the entity has the type already. */
static bool append(parser *self, kin_type type, kin_field field, bool is_there) {
    const kin_layout *layout = kin_layout_of(self->world->core);
    const kin_type_info *info = kin_type_describe(self->world->core, type);
    if (!info || lua_isnil(self->L, -1)) return false;
    uint32_t hooked = layout->stores[type]->hooked;
    if (info->kind == KIN_LINK)
        return !hooked && !kin_ffi_links_hold_objects(layout->stores[type]) && append_cell(self, type, 0, KIN_ENTITY);
    if (!is_there && (hooked & KIN_HOOKED_ADD || kin_lua_defaults_hold_objects(&info->record))) return false;
    if (field) {
        const kin_column *column = &layout->columns[field];
        return column->live == KIN_COLUMN_STORED && !column->length && append_cell(self, type, field, column->scalar);
    }
    switch (info->kind) {
    case KIN_COMPONENT: return append_fields(self, type, &info->record);
    case KIN_TAG: return lua_isboolean(self->L, -1) && lua_toboolean(self->L, -1) && append_type(self, type);
    case KIN_OBJECT: return append_cell(self, type, 0, KIN_ANY);
    default: return false;
    }
}

static bool has_type(const parser *self, kin_type type) {
    for (size_t i = 0; i < self->count; i++)
        if (self->values[i].type == type) return true;
    return false;
}

/* Appends the table on top, which maps types to values. Fails for a key that is not in the binding's handle cache. */
static bool append_all(parser *self) {
    lua_State *L = self->L;
    if (!is_plain_table(L)) return false;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        const kin_lua_handle *handle = kin_lua_cached_handle(L, self->world, -2, 0);
        if (!handle || has_type(self, handle->type) || !append(self, handle->type, handle->field, false)) return false;
    }
    return true;
}

/*
 * Opens a frame on the stage, from whose stack the core copies the parsed objects. Returns NULL, and opens no frame, if
 * storing them would grow the world's table of objects.
 */
static kin_world *enter(const parser *self, kin_lua_frame *frame) {
    return has_room_for_objects(self->world, self->object_count) ? kin_lua_enter(self->L, self->world, frame) : NULL;
}

static int leave(kin_lua_frame *frame, kin_status status) {
    kin_lua_leave_quietly(frame);
    return status == KIN_OK ? KIN_FFI_OK : KIN_FFI_DECLINED;
}

/* Spawns an entity from the staged table of values. Returns the entity, or 0 to decline. */
double kin_ffi_spawn_staged(kin_ffi_key *key) {
    if (!kin_ffi_core_for(key)) return 0;
    parser self;
    open_parser(&self, key->world);
    kin_entity entity = 0;
    kin_lua_frame frame;
    kin_world *core = lua_isnil(self.L, -1) || append_all(&self) ? enter(&self, &frame) : NULL;
    bool done = core && leave(&frame, kin_spawn_unless_hooked(core, self.values, self.count, &entity));
    close_parser(&self);
    return done ? (double)(int64_t)entity : 0;
}

int kin_ffi_set_staged(kin_ffi_key *key, double entity) {
    kin_entity id;
    const kin_layout *layout = kin_layout_of(kin_ffi_core_for(key));
    if (!layout || !kin_ffi_to_entity(entity, &id) || !kin_layout_alive(layout, id)) return KIN_FFI_DECLINED;
    if (kin_ffi_store_of(key)->hooked & KIN_HOOKED_PREFAB) return KIN_FFI_DECLINED;
    /*
     * Inside a hook, a store may first run the hooks of an earlier change to this value. So there the entity is treated
     * as lacking the type, which makes `append` decline if the type has an on_add hook.
     */
    bool is_there = !layout->hook_depth && kin_store_find(kin_ffi_store_of(key), kin_slot(id));
    parser self;
    open_parser(&self, key->world);
    kin_lua_frame frame;
    kin_world *core = append(&self, (kin_type)key->type, (kin_field)key->field, is_there) ? enter(&self, &frame) : NULL;
    int outcome = core ? leave(&frame, kin_set(core, id, self.values, self.count)) : KIN_FFI_DECLINED;
    close_parser(&self);
    return outcome;
}

int kin_ffi_relate_staged(kin_ffi_key *key, double entity, double target) {
    const kin_layout *layout = kin_layout_of(kin_ffi_core_for(key));
    kin_entity from, to;
    if (!layout || !key->pool || key->field || key->has_objects || kin_ffi_store_of(key)->hooked ||
        !kin_ffi_to_entity(entity, &from) || !kin_ffi_to_entity(target, &to) || !kin_layout_alive(layout, to))
        return KIN_FFI_DECLINED;
    const kin_type type = (kin_type)key->type;
    parser self;
    open_parser(&self, key->world);
    kin_lua_frame frame;
    bool is_new = false;
    kin_world *core = append_fields(&self, type, kin_ffi_store_of(key)->pool->record) ? enter(&self, &frame) : NULL;
    /* An empty table gives one value that has no field. */
    const size_t count = core && self.values[0].field ? self.count : 0;
    const bool done = core && leave(&frame, kin_link_relate(core, from, type, to, self.values, count, &is_new));
    close_parser(&self);
    return !done ? KIN_FFI_DECLINED : is_new ? KIN_FFI_OK : KIN_FFI_EXISTS;
}

static bool to_record(parser *self, const kin_record_info *info, char *record) {
    lua_State *L = self->L;
    if (info->size > MAX_RECORD_WORDS * sizeof(uint64_t) || kin_lua_defaults_hold_objects(info) || !is_plain_table(L))
        return false;
    if (info->size) memcpy(record, info->defaults, info->size);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        const kin_field_info *field = field_at_key(L, info);
        if (!field || !to_cell(self, field->scalar, field->enumeration, record + field->offset)) return false;
    }
    return true;
}

int kin_ffi_insert_staged(kin_lua_world *world, kin_entity entity, kin_type buffer, size_t index) {
    const kin_record_info *info = &kin_type_describe(world->core, buffer)->record;
    uint64_t record[MAX_RECORD_WORDS];
    parser self;
    open_parser(&self, world);
    kin_lua_frame frame;
    kin_world *core = to_record(&self, info, (char *)record) ? enter(&self, &frame) : NULL;
    int outcome =
        core ? leave(&frame, kin_buffer_insert(core, entity, buffer, index, record, info->size)) : KIN_FFI_DECLINED;
    close_parser(&self);
    return outcome;
}

bool kin_ffi_fill_staged(const kin_lua_world *world, const kin_entity *items, uint32_t end) {
    lua_State *L = kin_ffi_world_of(world)->anchor->stage;
    /* A finalizer may have staged a value of its own since Lua staged the table. It then leaves false in its place. */
    const bool is_staged = lua_rawgeti(L, TABLE, 1) == LUA_TTABLE;
    int position = 0;
    for (uint32_t i = 0; is_staged && i < end; i++) {
        if (!items[i]) continue;
        kin_lua_push_integer(L, (int64_t)items[i]);
        lua_rawseti(L, TABLE + 1, ++position);
    }
    lua_settop(L, TABLE);
    return is_staged;
}

int kin_ffi_assign_staged(const kin_ffi_head *anchor, void *cells, int at) {
    const kin_ffi_anchor *self = (const void *)anchor;
    (lua_rawgeti)(self->stage, TABLE, 1);
    bool stored = kin_lua_store_object(self->stage, self->world, (kin_object *)cells + at, TABLE + 1);
    lua_settop(self->stage, TABLE);
    return stored;
}

int kin_ffi_assign_text(const kin_ffi_head *anchor, void *cells, int at, const char *bytes, int length) {
    const kin_ffi_anchor *self = (const void *)anchor;
    return !self->world->guest && kin_text_assign(self->world->core, (kin_text *)cells + at, bytes, (size_t)length);
}
