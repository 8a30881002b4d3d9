/* The view of a fixed array field, which reads and writes its numbers in place and checks bounds. */
#include "lua/arguments.h"
#include "lua/class.h"
#include "lua/handles.h"
#include "lua/overwritten.h"
#include "lua/push.h"
#include "lua/refs.h"
#include "lua/scratch.h"
#include "lua/table_library.h"
#include "lua/values.h"

typedef struct array_view {
    kin_lua_ref ref;
    const kin_lua_handle *field;
} array_view;

void kin_lua_push_array_view(lua_State *L, const kin_lua_ref *ref, const kin_lua_handle *field) {
    array_view model = {*ref, field};
    *(array_view *)kin_lua_new(L, &kin_lua_array_class, sizeof model, field->world) = model;
}

int kin_lua_array_get(lua_State *L, const kin_lua_ref *ref, const kin_lua_handle *field) {
    const char *cells = kin_lua_ref_cell(L, ref, field->field, KIN_READ);
    const kin_column *column = kin_lua_column(field);
    int64_t index;
    /* The index just past the end gives nil, so that ipairs stops there. */
    if (kin_lua_to_integer(L, 2, &index) && index == (int64_t)column->length + 1) {
        lua_pushnil(L);
        return 1;
    }
    size_t position = kin_lua_check_position(L, 2, column->length, field, ref->entity);
    kin_lua_push_plain(L, column->scalar, cells + position * kin_lua_scalar_size(column->scalar));
    return 1;
}

int kin_lua_array_set(lua_State *L, const kin_lua_ref *ref, const kin_lua_handle *field) {
    char *cells = kin_lua_ref_cell(L, ref, field->field, KIN_WRITE);
    const kin_column *column = kin_lua_column(field);
    size_t position = kin_lua_check_position(L, 2, column->length, field, ref->entity);
    if (!kin_lua_to_plain(L, 3, column->scalar, cells + position * kin_lua_scalar_size(column->scalar)))
        kin_lua_bad_value(L, 3, ref->type->name, field->name, column->scalar, ref->entity);
    return 0;
}

static int array_index(lua_State *L) {
    const array_view *view = lua_touserdata(L, 1);
    return kin_lua_array_get(L, &view->ref, view->field);
}

static int array_new_index(lua_State *L) {
    const array_view *view = lua_touserdata(L, 1);
    return kin_lua_array_set(L, &view->ref, view->field);
}

static int array_length(lua_State *L) {
    const array_view *view = lua_touserdata(L, 1);
    kin_lua_refuse_resizing(L, "an array field, whose length is fixed");
    kin_lua_ref_cell(L, &view->ref, view->field->field, KIN_READ);
    kin_lua_push_integer(L, kin_lua_column(view->field)->length);
    return 1;
}

static int array_equal(lua_State *L) {
    const array_view *a = kin_lua_test(L, 1, &kin_lua_array_class), *b = kin_lua_test(L, 2, &kin_lua_array_class);
    lua_pushboolean(L, a && b && a->field == b->field && kin_lua_same_place(&a->ref, &b->ref));
    return 1;
}

void kin_lua_push_array_copy(lua_State *L, int index) {
    const array_view *view = lua_touserdata(L, index);
    const void *cells = kin_lua_ref_cell(L, &view->ref, view->field->field, KIN_READ);
    kin_lua_push_cell(L, view->field->world, kin_lua_field_info(L, view->field), cells);
}

void kin_lua_push_array_source(kin_lua_scratch *scratch, int index) {
    lua_State *L = scratch->L;
    const array_view *view = lua_touserdata(L, index);
    kin_lua_ref_cell(L, &view->ref, view->field->field, KIN_READ);
    const kin_field_info *info = kin_lua_field_info(L, view->field);
    bool is_recent = view->ref.stamp == scratch->world->access.assignments;
    void *old = is_recent ? NULL : kin_lua_scratch_take(scratch, 1, info->size);
    if (old && kin_lua_read_overwritten(scratch, &view->ref, view->field->field, old))
        kin_lua_push_cell(L, scratch->world, info, old);
    else
        kin_lua_push_array_copy(L, index);
}

static const luaL_Reg metamethods[] = {
    {"__index", array_index}, {"__newindex", array_new_index},       {"__len", array_length},
    {"__eq", array_equal},    {"__tostring", kin_lua_ref_to_string}, {NULL, NULL}};

const kin_lua_class kin_lua_array_class = {.name = "array field", .metamethods = metamethods};
