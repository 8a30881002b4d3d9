/*
 * kin.array. The numbers live outside Lua's heap, so that a pending job can keep them after the userdata is collected.
 */
#include "jobs/array.h"

#include <stdlib.h>
#include <string.h>

#include "collector/collector.h"
#include "lua/arguments.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/raw_pointer.h"
#include "lua/table_library.h"
#include "lua/values.h"

enum {
    MAX_LENGTH = INT32_MAX
};

size_t kin_lua_check_index(lua_State *L, int index, size_t count, const char *of) {
    int64_t position;
    if (kin_lua_to_integer(L, index, &position) && (uint64_t)position - 1 < count) return (size_t)position - 1;
    kin_lua_error(L, "the index %s is out of range: %s has %" PRIu64, kin_lua_describe(L, index), of, (uint64_t)count);
}

static kin_scalar check_scalar(lua_State *L, int index) {
    const char *name = lua_type(L, index) == LUA_TSTRING ? lua_tostring(L, index) : "";
    for (kin_scalar scalar = KIN_F32; scalar < KIN_BOOL; scalar++)
        if (strcmp(name, kin_scalar_name(scalar)) == 0) return scalar;
    kin_lua_expected(L, index, "one of f32, f64, i8, i16, i32, i64, u8, u16 and u32");
}

int kin_lua_new_shared_array(lua_State *L) {
    kin_scalar scalar = check_scalar(L, 1);
    size_t length = (size_t)kin_lua_check_integer(L, 2, "the length", 0, MAX_LENGTH);
    size_t size = kin_lua_scalar_size(scalar);
    kin_lua_shared_array *array = kin_lua_new(L, &kin_lua_shared_array_class, sizeof *array, NULL);
    if (length < SIZE_MAX / 2 / size) array->numbers = calloc(1, sizeof *array->numbers + length * size);
    if (!array->numbers) kin_lua_error(L, "%s", kin_status_text(KIN_ERR_NOMEM));
    array->numbers->owners = 1;
    array->numbers->length = length;
    array->numbers->scalar = scalar;
    kin_collector_add(L, length * size);
    return 1;
}

void kin_lua_numbers_release(kin_lua_numbers *numbers) {
    if (--numbers->owners == 0) free(numbers);
}

kin_lua_numbers *kin_lua_array_numbers(lua_State *L, const kin_lua_shared_array *array, kin_access access) {
    if (!array->numbers || (array->clock && *array->clock != array->stamp)) kin_lua_error(L, "the array is gone");
    if (access == KIN_WRITE && array->read_only) {
        kin_lua_error(L, "the kin.array is read-only in this job: add it to `writes`, or to `unsafe_writes` if the job "
                         "is parallel");
    }
    if (!array->clock && array->numbers->jobs) kin_await_shared(array->numbers->world, array->numbers, access);
    return array->numbers;
}

static kin_lua_numbers *check_numbers(lua_State *L, kin_access access) {
    return kin_lua_array_numbers(L, lua_touserdata(L, 1), access);
}

static void *check_cell(lua_State *L, kin_lua_numbers *numbers) {
    size_t index = kin_lua_check_index(L, 2, numbers->length, "the array");
    return (char *)numbers->cells + index * kin_lua_scalar_size(numbers->scalar);
}

static int array_index(lua_State *L) {
    if (lua_type(L, 2) == LUA_TSTRING) return kin_lua_index_method(L, &kin_lua_shared_array_class);
    kin_lua_numbers *numbers = check_numbers(L, KIN_READ);
    int64_t index;
    /* The index after the last gives nil, so that ipairs stops there. */
    if (kin_lua_to_integer(L, 2, &index) && index == (int64_t)numbers->length + 1)
        lua_pushnil(L);
    else
        kin_lua_push_plain(L, numbers->scalar, check_cell(L, numbers));
    return 1;
}

static int array_new_index(lua_State *L) {
    kin_lua_numbers *numbers = check_numbers(L, KIN_WRITE);
    if (!kin_lua_to_plain(L, 3, numbers->scalar, check_cell(L, numbers))) {
        kin_lua_bad_value(L, 3, "the array", NULL, numbers->scalar, 0);
    }
    return 0;
}

static int array_length(lua_State *L) {
    kin_lua_refuse_resizing(L, "a kin.array, whose length is fixed");
    kin_lua_push_integer(L, (int64_t)check_numbers(L, KIN_NO_ACCESS)->length);
    return 1;
}

static int array_pointer(lua_State *L) {
    if (!KIN_LUAJIT) kin_lua_error(L, "raw pointers need LuaJIT");
    const kin_lua_shared_array *array = kin_lua_check(L, 1, &kin_lua_shared_array_class);
    kin_lua_numbers *numbers = check_numbers(L, array->read_only ? KIN_READ : KIN_WRITE);
    kin_lua_push_raw_pointer(L, numbers->scalar, numbers->cells, array->read_only);
    return 1;
}

static int array_gc(lua_State *L) {
    kin_lua_shared_array *array = lua_touserdata(L, 1);
    if (array->numbers && !array->clock) {
        kin_collector_subtract(L, array->numbers->length * kin_lua_scalar_size(array->numbers->scalar));
        kin_lua_numbers_release(array->numbers);
    }
    array->numbers = NULL;
    return 0;
}

static const luaL_Reg metamethods[] = {{"__index", array_index},
                                       {"__newindex", array_new_index},
                                       {"__len", array_length},
                                       {"__gc", array_gc},
                                       {NULL, NULL}};

static const luaL_Reg methods[] = {{"pointer", array_pointer}, {NULL, NULL}};

const kin_lua_class kin_lua_shared_array_class = {
    .name = "shared array", .prefix = "array:", .methods = methods, .metamethods = metamethods};
