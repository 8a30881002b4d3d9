/* Reads and pushes declarations of fields, such as { x = "f32", m = "f32[16]" }. */
#include "lua/arguments.h"
#include "lua/errors.h"
#include "lua/inherit.h"
#include "lua/parse.h"
#include "lua/push.h"
#include "lua/scratch.h"
#include "lua/values.h"
#include "lua/world_object.h"

#include <stdlib.h>
#include <string.h>

/* Parses an array length such as "[16]". Returns 0 if the text has another form or the length is too large. */
static uint32_t read_length(const char *text, const char *end) {
    uint32_t length = 0;
    for (text++; *text >= '0' && *text <= '9' && length <= KIN_MAX_ARRAY_LENGTH; text++)
        length = 10 * length + (uint32_t)(*text - '0');
    return *text == ']' && text + 1 == end && length <= KIN_MAX_ARRAY_LENGTH ? length : 0;
}

/* Parses the field type on top of the stack, such as "f32" or "f32[16]", into `field`. */
static void read_field_type(lua_State *L, const char *owner, kin_field_desc *field) {
    if (lua_type(L, -1) != LUA_TSTRING)
        kin_lua_error(L, "the type of %s.%s must be a string such as \"f32\", got %s", owner, field->name,
                      kin_lua_describe(L, -1));
    size_t size;
    const char *text = lua_tolstring(L, -1, &size), *bracket = strchr(text, '[');
    size_t name_length = bracket ? (size_t)(bracket - text) : size;
    kin_lua_guess guess = {.name = text};
    for (field->scalar = KIN_F32; field->scalar <= KIN_ANY; field->scalar++) {
        const char *name = kin_scalar_name(field->scalar);
        if (strlen(name) != name_length || memcmp(name, text, name_length) != 0) continue;
        if (!bracket) return;
        if (field->scalar >= KIN_BOOL)
            kin_lua_error(L, "%s.%s is \"%s\", but only numbers form arrays", owner, field->name, text);
        field->length = read_length(bracket, text + size);
        if (field->length) return;
        kin_lua_error(L, "%s.%s is \"%s\", but an array's length is from 1 to %d", owner, field->name, text,
                      KIN_MAX_ARRAY_LENGTH);
    }
    for (kin_scalar scalar = KIN_F32; scalar <= KIN_ANY; scalar++)
        kin_lua_guess_offer(&guess, kin_scalar_name(scalar));
    kin_lua_error(L, "%s.%s has the unknown type \"%s\"%s; the types are %s", owner, field->name, text, guess.hint,
                  "f32 f64 i8 i16 i32 i64 u8 u16 u32 bool entity string any, and arrays such as f32[16]");
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const kin_field_desc *)a)->name, ((const kin_field_desc *)b)->name);
}

static void read_defaults(kin_lua_scratch *scratch, int defaults, const char *owner, kin_field_desc *fields,
                          uint32_t count) {
    lua_State *L = scratch->L;
    kin_field_info *infos = kin_lua_scratch_take(scratch, count, sizeof *infos);
    for (uint32_t i = 0; i < count; i++) {
        size_t size = kin_lua_scalar_size(fields[i].scalar) * (fields[i].length ? fields[i].length : 1);
        infos[i] = (kin_field_info){fields[i].name, fields[i].scalar, fields[i].length, .size = (uint32_t)size};
    }
    kin_record_info record = {.fields = infos, .field_count = count};
    if (kin_lua_inherits(L, defaults)) defaults = kin_lua_flatten_record(scratch, defaults, &record);
    for (lua_pushnil(L); lua_next(L, defaults); lua_pop(L, 1)) {
        const kin_field_info *field = kin_lua_field_at(scratch, -2, owner, &record);
        void *cell = kin_lua_scratch_take(scratch, 1, field->size);
        kin_lua_to_cell(scratch, lua_gettop(L), owner, field, cell);
        fields[field - infos].default_value = cell;
    }
}

kin_field_desc *kin_lua_to_fields(kin_lua_scratch *scratch, int index, int defaults, const char *owner,
                                  uint32_t *count) {
    lua_State *L = scratch->L;
    index = lua_absindex(L, index);
    if (!lua_istable(L, index))
        kin_lua_raise_takes(L, index, owner, NULL, 0, "a table of fields, such as { x = \"f32\" }");
    int top = lua_gettop(L);
    if (defaults) defaults = lua_absindex(L, defaults);
    if (kin_lua_inherits(L, index)) index = kin_lua_flatten_declaration(L, index);
    uint32_t capacity = 0;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
        if (++capacity > KIN_MAX_FIELDS) kin_lua_error(L, "%s has more than %d fields", owner, KIN_MAX_FIELDS);

    kin_field_desc *fields = kin_lua_scratch_take(scratch, capacity, sizeof *fields);
    *count = 0;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        if (*count == capacity) kin_lua_error(L, "the fields of %s changed while they were read", owner);
        kin_lua_check_name(L, -2, "a field's name");
        kin_field_desc *field = &fields[(*count)++];
        *field = (kin_field_desc){.name = kin_lua_scratch_text(scratch, lua_gettop(L) - 1).bytes};
        read_field_type(L, owner, field);
    }
    qsort(fields, *count, sizeof *fields, by_name);
    if (defaults && lua_istable(L, defaults)) read_defaults(scratch, defaults, owner, fields, *count);
    lua_settop(L, top);
    return fields;
}

void kin_lua_push_fields(lua_State *L, kin_lua_world *world, const kin_record_info *info) {
    uint32_t revision = world->revision, count = info->field_count;
    lua_createtable(L, 0, (int)count);
    for (uint32_t i = 0; i < count; i++) {
        kin_lua_check_revision(L, world, revision);
        const kin_field_info *field = &info->fields[i];
        lua_pushfstring(L, field->length ? "%s[%d]" : "%s", kin_scalar_name(field->scalar), (int)field->length);
        kin_lua_check_revision(L, world, revision);
        lua_setfield(L, -2, field->name);
    }
}
