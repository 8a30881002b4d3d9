/* From cells and records to Lua values. Each source is copied before anything is allocated, or finalizers are kept out.
 */
#include "lua/internals.h"

enum {
    STAGE_SIZE = 2048,
    MAX_STAGED_OBJECTS = 16
};

static void push_text_directly(lua_State *L, void *context) {
    const kin_text *text = context;
    lua_pushlstring(L, text->length ? text->bytes : "", text->length);
}

void kin_lua_push_text(lua_State *L, kin_text text) {
    /* LuaJIT collects first and copies afterwards. */
#if KIN_LUAJIT
    char stage[STAGE_SIZE];
    if (text.length > sizeof stage) {
        kin_lua_without_finalizers(L, push_text_directly, &text);
        return;
    }
    if (text.length) text.bytes = memcpy(stage, text.bytes, text.length);
#endif
    push_text_directly(L, &text);
}

/* A cell that stays put. */
typedef struct cell_source {
    kin_lua_world *world;
    kin_field_info field;
    const char *cell;
} cell_source;

static void push_steady_cell(lua_State *L, void *context) {
    const cell_source *source = context;
    kin_scalar scalar = source->field.scalar;
    if (source->field.length) {
        lua_createtable(L, (int)source->field.length, 0);
        for (uint32_t i = 0; i < source->field.length; i++) {
            kin_lua_push_plain(L, scalar, source->cell + i * kin_lua_scalar_size(scalar));
            lua_rawseti(L, -2, (int)i + 1);
        }
    } else if (scalar == KIN_STRING) {
        push_text_directly(L, (void *)source->cell);
    } else if (scalar == KIN_ANY) {
        kin_lua_push_object(L, source->world, *(const kin_object *)(const void *)source->cell);
    } else {
        kin_lua_push_plain(L, scalar, source->cell);
    }
}

void kin_lua_push_cell(lua_State *L, kin_lua_world *world, const kin_field_info *field, const void *cell) {
    uint64_t stage[STAGE_SIZE / sizeof(uint64_t)];
    cell_source source = {world, *field, cell};
    if (field->scalar == KIN_STRING) {
        kin_lua_push_text(L, *(const kin_text *)cell);
    } else if (field->size > sizeof stage) {
        kin_lua_without_finalizers(L, push_steady_cell, &source);
    } else {
        source.cell = memcpy(stage, cell, field->size);
        push_steady_cell(L, &source);
    }
}

typedef struct record_source {
    kin_lua_world *world;
    const kin_record_info *info;
    const char *record;
    int objects; /* the stack index of the first `any` field's value, or 0 if they are still in the record */
} record_source;

static void push_steady_record(lua_State *L, void *context) {
    const record_source *source = context;
    kin_lua_world *world = source->world;
    uint32_t revision = world->revision, count = source->info->field_count;
    int object = source->objects;
    lua_createtable(L, 0, (int)count);
    for (uint32_t i = 0; i < count; i++) {
        kin_lua_check_revision(L, world, revision);
        const kin_field_info *field = &source->info->fields[i];
        if (field->scalar == KIN_ANY && object)
            lua_pushvalue(L, object++);
        else
            push_steady_cell(L, &(cell_source){world, *field, source->record + field->offset});
        kin_lua_check_revision(L, world, revision);
        lua_setfield(L, -2, field->name);
    }
}

/* Copies the record and its text to `stage`, and its objects to the stack. False if they do not fit. */
static bool stage_record(lua_State *L, const record_source *source, char *stage) {
    size_t used = source->info->size;
    int object_count = 0;
    if (used > STAGE_SIZE) return false;
    if (used) memcpy(stage, source->record, used);
    for (uint32_t i = 0; i < source->info->field_count; i++) {
        const kin_field_info *field = &source->info->fields[i];
        void *cell = stage + field->offset;
        if (field->scalar == KIN_ANY) {
            if (++object_count > MAX_STAGED_OBJECTS) return false;
            kin_lua_push_object(L, source->world, *(const kin_object *)cell);
        } else if (field->scalar == KIN_STRING) {
            kin_text *text = cell;
            if (text->length > STAGE_SIZE - used) return false;
            if (text->length) text->bytes = memcpy(stage + used, text->bytes, text->length);
            used += text->length;
        }
    }
    return true;
}

void kin_lua_push_record(lua_State *L, kin_lua_world *world, const kin_record_info *info, const void *record) {
    uint64_t stage[STAGE_SIZE / sizeof(uint64_t)];
    int result = lua_gettop(L) + 1;
    luaL_checkstack(L, MAX_STAGED_OBJECTS + 8, NULL);
    record_source source = {world, info, record, 0};
    if (stage_record(L, &source, (char *)stage))
        push_steady_record(L, &(record_source){world, info, (const char *)stage, result});
    else
        kin_lua_without_finalizers(L, push_steady_record, &source);
    lua_insert(L, result);
    lua_settop(L, result);
}

void kin_lua_fill_entities(lua_State *L, const kin_entity *ids, size_t count) {
    int table = lua_gettop(L);
    for (size_t i = 0; i < count; i++) {
        kin_lua_push_integer(L, (int64_t)ids[i]);
        lua_rawseti(L, table, (int)i + 1);
    }
}

void kin_lua_push_entities(lua_State *L, const kin_entity *ids, size_t count) {
    lua_createtable(L, (int)count, 0);
    kin_lua_fill_entities(L, ids, count);
}
