/* Reads and pushes declarations of fields, such as { x = "f32", m = "f32[16]" }. */
#include "kin/unstable/enum_init.h"
#include "lua/arguments.h"
#include "lua/errors.h"
#include "lua/inherit.h"
#include "lua/parse.h"
#include "lua/push.h"
#include "lua/scratch.h"
#include "lua/values.h"
#include "lua/world_object.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Parses an array length such as "[16]". Returns 0 if the text has another form or the length is too large. */
static uint32_t read_length(const char *text, const char *end) {
    uint32_t length = 0;
    for (text++; *text >= '0' && *text <= '9' && length <= KIN_MAX_ARRAY_LENGTH; text++)
        length = 10 * length + (uint32_t)(*text - '0');
    return *text == ']' && text + 1 == end && length <= KIN_MAX_ARRAY_LENGTH ? length : 0;
}

/* Reads the list on top of the stack as the names of an enum. The core checks that they are distinct. */
static void read_names(kin_lua_scratch *scratch, const char *owner, kin_field_desc *field) {
    lua_State *L = scratch->L;
    int list = lua_gettop(L);
    size_t count = kin_lua_array_length(L, list);
    if (count == 0 || count > KIN_MAX_ENUM_NAMES)
        kin_lua_error(
            L, "the type of %s.%s is a table, so it must be a list of 1 to %d names, such as { \"idle\", \"walk\" }",
            owner, field->name, KIN_MAX_ENUM_NAMES);
    char what[KIN_LUA_SUBJECT_SIZE];
    (void)snprintf(what, sizeof what, "a name of %s.%s", owner, field->name);
    const char **names = (const char **)kin_lua_scratch_take(scratch, count, sizeof *names);
    for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
        (void)lua_rawgeti(L, list, (int)i + 1);
        kin_lua_check_name(L, list + 1, what);
        names[i] = kin_lua_scratch_text(scratch, list + 1).bytes;
    }
    field->scalar = KIN_U8;
    field->names = names;
    field->name_count = (uint32_t)count;
}

/* Parses the string on top of the stack, such as "f32" or "f32[16]", into `field`. */
static void read_field_type(lua_State *L, const char *owner, kin_field_desc *field) {
    if (lua_type(L, -1) != LUA_TSTRING)
        kin_lua_error(L, "the type of %s.%s must be a string such as \"f32\", or a list of names, got %s", owner,
                      field->name, kin_lua_describe(L, -1));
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

/* Reads the field whose name and type are the two values on top of the stack. */
static void read_field(kin_lua_scratch *scratch, const char *owner, kin_field_desc *field) {
    lua_State *L = scratch->L;
    kin_lua_check_name(L, -2, "a field's name");
    *field = (kin_field_desc){.name = kin_lua_scratch_text(scratch, lua_gettop(L) - 1).bytes};
    if (lua_istable(L, -1))
        read_names(scratch, owner, field);
    else
        read_field_type(L, owner, field);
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
        if (!fields[i].names) continue;
        kin_enum *enumeration = kin_lua_scratch_take(scratch, 1, sizeof *enumeration);
        const char *repeated = kin_enum_init(enumeration, fields[i].names, fields[i].name_count);
        if (repeated) kin_lua_error(L, "%s.%s has the name '%s' twice", owner, fields[i].name, repeated);
        infos[i].enumeration = enumeration;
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

static void read_unordered(kin_lua_scratch *scratch, int table, const char *owner, kin_field_desc *fields,
                           uint32_t count) {
    lua_State *L = scratch->L;
    uint32_t read = 0;
    for (lua_pushnil(L); lua_next(L, table) && read++ < count; lua_pop(L, 1))
        read_field(scratch, owner, &fields[read - 1]);
    if (read != count) kin_lua_error(L, "the fields of %s changed while they were read", owner);
    qsort(fields, count, sizeof *fields, by_name);
}

static void read_ordered(kin_lua_scratch *scratch, int list, const char *owner, kin_field_desc *fields,
                         uint32_t count) {
    lua_State *L = scratch->L;
    if (kin_lua_array_length(L, list) != count)
        kin_lua_error(L, "%s must give all its fields in order, as in { { \"x\", \"f32\" } }, or all by name", owner);
    for (uint32_t i = 0; i < count; i++, lua_pop(L, 3)) {
        (void)lua_rawgeti(L, list, (int)i + 1);
        int pair = lua_gettop(L);
        if (kin_lua_array_length(L, pair) != 2)
            kin_lua_error(L, "field %" PRIu32 " of %s must be a name and a type, such as { \"x\", \"f32\" }", i + 1,
                          owner);
        (void)lua_rawgeti(L, pair, 1);
        (void)lua_rawgeti(L, pair, 2);
        read_field(scratch, owner, &fields[i]);
    }
}

bool kin_lua_fields_are_ordered(lua_State *L, int index) {
    if (!lua_istable(L, index)) return false;
    bool starts_with_pair = lua_rawgeti(L, index, 1) == LUA_TTABLE;
    lua_pop(L, 1);
    return starts_with_pair;
}

void kin_lua_check_field_order(lua_State *L, const char *owner, const kin_field_desc *fields, uint32_t count,
                               const kin_record_info *record) {
    for (uint32_t i = 0; i < count && i < record->field_count; i++)
        if (strcmp(fields[i].name, record->fields[i].name) != 0)
            kin_lua_error(L, "%s is declared in C, so a script cannot give its fields another order", owner);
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
    *count = 0;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
        if (++*count > KIN_MAX_FIELDS) kin_lua_error(L, "%s has more than %d fields", owner, KIN_MAX_FIELDS);

    kin_field_desc *fields = kin_lua_scratch_take(scratch, *count, sizeof *fields);
    (kin_lua_fields_are_ordered(L, index) ? read_ordered : read_unordered)(scratch, index, owner, fields, *count);
    if (defaults && lua_istable(L, defaults)) read_defaults(scratch, defaults, owner, fields, *count);
    lua_settop(L, top);
    return fields;
}

void kin_lua_push_enum_names(lua_State *L, kin_lua_world *world, const kin_enum *enumeration) {
    uint32_t count = enumeration->count;
    lua_createtable(L, (int)count, 0);
    for (uint32_t i = 0; i < count; i++) {
        kin_lua_core(L, world);
        kin_lua_push_enum(L, enumeration, &(uint8_t){(uint8_t)i});
        lua_rawseti(L, -2, (int)i + 1);
    }
}

void kin_lua_push_fields(lua_State *L, kin_lua_world *world, const kin_record_info *info) {
    uint32_t revision = world->revision, count = info->field_count;
    lua_createtable(L, 0, (int)count);
    for (uint32_t i = 0; i < count; i++) {
        kin_lua_check_revision(L, world, revision);
        const kin_field_info *field = &info->fields[i];
        if (field->enumeration)
            kin_lua_push_enum_names(L, world, field->enumeration);
        else
            lua_pushfstring(L, field->length ? "%s[%d]" : "%s", kin_scalar_name(field->scalar), (int)field->length);
        kin_lua_check_revision(L, world, revision);
        lua_setfield(L, -2, field->name);
    }
}
