/*
 * The text of entities and cells. No Lua code may run while the core prints, so each Lua value is printed as a 0 byte
 * and set aside. lua/kin/reflect/values.lua then writes the values in those places.
 */
#include "kin/unstable/printer.h"
#include "kin/unstable/reflect.h"
#include "lua/arguments.h"
#include "lua/objects.h"
#include "lua/world_box.h"
#include "reflect/reflect_functions.h"

enum {
    OWN_TEXT_SIZE = 1024,
    BYTES_PER_ITEM = 64 /* with a limit on items, a string may have this many bytes for each */
};

typedef struct printing {
    kin_text_sink sink; /* first, so that kin_text_sink_write can take this struct */
    lua_State *L;
    kin_lua_world *world;
    int values; /* the stack index of the table for Lua values */
    size_t value_count, value_capacity;
    kin_entity entity;
    kin_type type; /* 0 for the whole entity */
    size_t row;
    uint32_t field;
} printing;

static void set_value_aside(kin_printer *printer, const void *cell) {
    printing *self = printer->context;
    kin_text_sink_write(self, "", 1);
    if (++self->value_count > self->value_capacity) return;
    kin_lua_push_object(self->L, self->world, *(const kin_object *)cell);
    lua_rawseti(self->L, self->values, (int)self->value_count);
}

static kin_printer printer_for(printing *self, size_t limit) {
    return (kin_printer){.syntax = KIN_SYNTAX_LUA,
                         .write = kin_text_sink_write,
                         .print_any = set_value_aside,
                         .context = self,
                         .max_items = limit,
                         .max_bytes = limit * BYTES_PER_ITEM};
}

static void print_once(printing *self, kin_printer *printer) {
    kin_world *core = kin_lua_core(self->L, self->world);
    self->sink.length = self->value_count = 0;
    if (!self->type) {
        kin_print_entity(printer, core, self->entity);
        return;
    }
    const void *cell = kin_reflect_cell(core, self->entity, self->type, self->row, self->field);
    if (cell) kin_print_field(printer, &kin_reflect_record(core, self->type)->fields[self->field], cell);
}

/* Pushes the text, and whether it is Lua source for exactly the value. */
static int push_printed(printing *self, size_t limit) {
    lua_State *L = self->L;
    char own[OWN_TEXT_SIZE];
    self->sink = (kin_text_sink){own, sizeof own, 0};
    self->values = lua_gettop(L) + 1;
    kin_printer printer = printer_for(self, limit);
    /* Making room may run a finalizer that changes the entity, so one more try need not be enough. */
    for (print_once(self, &printer);
         self->sink.length > self->sink.capacity || self->value_count > self->value_capacity;
         print_once(self, &printer)) {
        lua_settop(L, self->values - 1);
        self->value_capacity = self->value_count;
        self->sink.capacity = self->sink.length;
        lua_createtable(L, (int)self->value_capacity, 0);
        self->sink.bytes = lua_newuserdatauv(L, self->sink.capacity, 0);
    }
    if (self->value_count) {
        (void)kin_lua_push_native(L);
        (void)lua_getfield(L, -1, "reflect");
        (void)lua_getfield(L, -1, "fill");
    }
    lua_pushlstring(L, self->sink.bytes, self->sink.length);
    lua_pushboolean(L, !printer.abbreviated);
    if (self->value_count) {
        lua_pushvalue(L, self->values);
        lua_pushinteger(L, (lua_Integer)limit);
        lua_pushvalue(L, 1);
        lua_call(L, 5, 2);
    }
    return 2;
}

static size_t check_limit(lua_State *L, int index) {
    return lua_isnoneornil(L, index) ? 0 : (size_t)kin_lua_check_integer(L, index, "a limit", 1, INT32_MAX / 64);
}

static int world_inspect(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    printing self = {.L = L, .world = world, .entity = kin_lua_check_entity(L, 2)};
    push_printed(&self, check_limit(L, 3));
    lua_pop(L, 1);
    return 1;
}

/* cell(world, e, type, row, field, limit) returns a field's text, and whether that is source for exactly its value. */
static int cell(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    printing self = {.L = L,
                     .world = world,
                     .entity = kin_lua_check_entity(L, 2),
                     .type = kin_lua_check_type(L, world, 3, KIN_LUA_ANY_KIND)->type,
                     .row = (size_t)kin_lua_check_integer(L, 4, "a row", 1, INT32_MAX) - 1,
                     .field = (uint32_t)kin_lua_check_integer(L, 5, "a field", 1, KIN_MAX_FIELDS) - 1};
    return push_printed(&self, check_limit(L, 6));
}

static void add_to_buffer(void *buffer, const char *bytes, size_t length) {
    luaL_addlstring(buffer, bytes, length);
}

/* literal(value, limit, is_f32) returns the text of a string or a number, and whether that is all of it. */
static int literal(lua_State *L) {
    kin_printer printer = printer_for(NULL, check_limit(L, 2));
    const bool is_number = lua_type(L, 1) == LUA_TNUMBER;
    const bool single = lua_toboolean(L, 3);
    int64_t integer;
    const bool is_whole = kin_lua_to_integer(L, 1, &integer);
#if KIN_LUAJIT
    const bool needs_point = false;
#else
    const bool needs_point = is_whole && !single && !lua_isinteger(L, 1);
#endif
    kin_text text = {0};
    if (!is_number) text.bytes = luaL_checklstring(L, 1, &text.length);
    luaL_Buffer buffer;
    luaL_buffinit(L, &buffer);
    printer.write = add_to_buffer;
    printer.context = &buffer;
    if (is_whole && !single)
        kin_print_integer(&printer, integer);
    else if (is_number)
        kin_print_float(&printer, lua_tonumber(L, 1), single);
    else
        kin_print_string(&printer, text);
    if (needs_point) kin_print_raw(&printer, ".0");
    luaL_pushresult(&buffer);
    lua_pushboolean(L, !printer.abbreviated);
    return 2;
}

/* class_of(world, table) returns the name under which world:class has declared the table's metatable, or nil. */
static int class_of(lua_State *L) {
    const kin_lua_world *world = kin_lua_self(L);
    luaL_checktype(L, 2, LUA_TTABLE);
    lua_pushstring(L, kin_lua_class_of(L, world, 2));
    return 1;
}

const luaL_Reg kin_lua_reflect_methods[] = {{"inspect", world_inspect}, {NULL, NULL}};
const luaL_Reg kin_lua_reflect_text_functions[] = {
    {"cell", cell}, {"literal", literal}, {"class_of", class_of}, {NULL, NULL}};
