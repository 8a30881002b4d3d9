/*
 * Converts cells and records to Lua values. Allocating in Lua may run a finalizer that changes the source, so each
 * source is first copied to a staging buffer (`stage`), which is on the C stack if it is small and otherwise from
 * malloc.
 */
#include "lua/push.h"

#include <stdlib.h>
#include <string.h>

#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/objects.h"
#include "lua/values.h"
#include "lua/world_object.h"

enum {
    STAGE_SIZE = 2048
};

/*
 * Allocates a staging buffer, or raises. The caller must pass it to kin_lua_call_and_free, which frees it, before
 * anything else can raise.
 */
static char *new_large_stage(lua_State *L, size_t size) {
    luaL_checkstack(L, 2, NULL);
    char *stage = malloc(size);
    if (!stage) kin_lua_error(L, "%s", kin_status_text(KIN_ERR_NOMEM));
    return stage;
}

static void push_text_directly(lua_State *L, void *context) {
    const kin_text *text = context;
    lua_pushlstring(L, text->length ? text->bytes : "", text->length);
}

void kin_lua_push_text(lua_State *L, kin_text text) {
    /* LuaJIT's lua_pushlstring may run a finalizer before it copies the bytes. */
#if KIN_LUAJIT
    char stage[STAGE_SIZE];
    if (text.length > sizeof stage) {
        char *large = new_large_stage(L, text.length);
        text.bytes = memcpy(large, text.bytes, text.length);
        kin_lua_call_and_free(L, push_text_directly, &text, 0, large);
        return;
    }
    if (text.length) text.bytes = memcpy(stage, text.bytes, text.length);
#endif
    push_text_directly(L, &text);
}

/* A cell that no finalizer can change or move. */
typedef struct cell_source {
    kin_lua_world *world;
    kin_field_info field;
    const char *cell;
} cell_source;

static void push_staged_cell(lua_State *L, void *context) {
    const cell_source *source = context;
    kin_scalar scalar = source->field.scalar;
    if (source->field.length) {
        lua_createtable(L, (int)source->field.length, 0);
        for (uint32_t i = 0; i < source->field.length; i++) {
            kin_lua_push_plain(L, scalar, source->cell + i * kin_lua_scalar_size(scalar));
            lua_rawseti(L, -2, (int)i + 1);
        }
    } else if (source->field.enumeration) {
        kin_lua_push_enum(L, source->field.enumeration, source->cell);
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
        char *large = new_large_stage(L, field->size);
        source.cell = memcpy(large, cell, field->size);
        kin_lua_call_and_free(L, push_staged_cell, &source, 0, large);
    } else {
        source.cell = memcpy(stage, cell, field->size);
        push_staged_cell(L, &source);
    }
}

typedef struct record_source {
    kin_lua_world *world;
    const kin_record_info *info;
    const char *record;
    uint32_t revision; /* the world's revision when `info` was known to be valid */
    int object_count;  /* the values of the `any` fields are on top of the stack */
} record_source;

static void push_staged_record(lua_State *L, void *context) {
    const record_source *source = context;
    kin_lua_world *world = source->world;
    uint32_t revision = source->revision;
    kin_lua_check_revision(L, world, revision);
    uint32_t count = source->info->field_count;
    int object = lua_gettop(L) - source->object_count + 1;
    lua_createtable(L, 0, (int)count);
    for (uint32_t i = 0; i < count; i++) {
        kin_lua_check_revision(L, world, revision);
        const kin_field_info *field = &source->info->fields[i];
        if (field->scalar == KIN_ANY)
            lua_pushvalue(L, object++);
        else
            push_staged_cell(L, &(cell_source){world, *field, source->record + field->offset});
        kin_lua_check_revision(L, world, revision);
        lua_setfield(L, -2, field->name);
    }
}

/* Pushes the values of the record's `any` fields, and returns the bytes needed to copy the record and its strings. */
static size_t push_objects(lua_State *L, record_source *source) {
    size_t size = source->info->size;
    for (uint32_t i = 0; i < source->info->field_count; i++) {
        const kin_field_info *field = &source->info->fields[i];
        const void *cell = source->record + field->offset;
        if (field->scalar == KIN_STRING) size += ((const kin_text *)cell)->length;
        if (field->scalar != KIN_ANY) continue;
        kin_lua_push_object(L, source->world, *(const kin_object *)cell);
        source->object_count++;
    }
    return size;
}

static void stage_record(record_source *source, char *stage) {
    size_t used = source->info->size;
    if (used) memcpy(stage, source->record, used);
    source->record = stage;
    for (uint32_t i = 0; i < source->info->field_count; i++) {
        const kin_field_info *field = &source->info->fields[i];
        kin_text *text = field->scalar == KIN_STRING ? (void *)(stage + field->offset) : NULL;
        if (!text || !text->length) continue;
        text->bytes = memcpy(stage + used, text->bytes, text->length);
        used += text->length;
    }
}

void kin_lua_push_record(lua_State *L, kin_lua_world *world, const kin_record_info *info, const void *record) {
    uint64_t stage[STAGE_SIZE / sizeof(uint64_t)];
    int result = lua_gettop(L) + 1;
    luaL_checkstack(L, (int)info->field_count + 8, NULL);
    record_source source = {world, info, record, world->revision, 0};
    size_t size = push_objects(L, &source);
    if (size > sizeof stage) {
        char *large = new_large_stage(L, size);
        stage_record(&source, large);
        kin_lua_call_and_free(L, push_staged_record, &source, source.object_count, large);
        return;
    }
    stage_record(&source, (char *)stage);
    push_staged_record(L, &source);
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
