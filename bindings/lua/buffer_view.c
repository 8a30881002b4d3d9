/* The view of one entity's buffer. */
#include "kin/buffer.h"
#include "kin/unstable/merge_sort.h"
#include "lua/access.h"
#include "lua/arguments.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/handles.h"
#include "lua/overwritten.h"
#include "lua/parse.h"
#include "lua/refs.h"
#include "lua/scratch.h"
#include "lua/table_library.h"

static const kin_lua_ref *check_self(lua_State *L, kin_access access) {
    return kin_lua_check_view(L, &kin_lua_buffer_class, access);
}

static size_t length_of(lua_State *L, const kin_lua_ref *view) {
    const kin_block *block = kin_lua_find_block(view->type, view->entity, KIN_READ);
    if (!block || !kin_lua_ref_is_current(view)) {
        kin_lua_check_holder(L, view, KIN_READ);
        block = kin_lua_peek_block(view->type, view->entity);
    }
    return block ? (*kin_block_buffer(block, kin_slot(view->entity)))->count : 0;
}

static kin_lua_ref record_at(const kin_lua_ref *view, size_t position) {
    kin_lua_ref ref = *view;
    ref.position = (uint32_t)position;
    ref.stamp = view->type->world->access.assignments;
    return ref;
}

void kin_lua_push_buffer_copy(lua_State *L, const kin_lua_ref *view) {
    lua_createtable(L, (int)length_of(L, view), 0);
    for (size_t i = 0; i < length_of(L, view); i++) {
        kin_lua_ref ref = record_at(view, i);
        kin_lua_push_ref_copy(L, &ref);
        lua_rawseti(L, -2, (int)i + 1);
    }
}

typedef enum placement {
    APPEND,
    INSERT,
    REPLACE
} placement;

/* Appends, inserts or replaces a record. The record is the last argument, after the index if there is one. */
static int put_record(lua_State *L, placement where) {
    const kin_lua_ref *view = check_self(L, KIN_WRITE);
    const kin_lua_handle *type = view->type;
    int value = where == APPEND ? 2 : 3;
    lua_settop(L, value);
    /* Only in a job may push and insert be called without a record, which adds one with the default values. */
    if (lua_isnil(L, value) && (where == REPLACE || !type->world->guest))
        kin_lua_raise_takes(L, value, type->name, NULL, view->entity, "a table of its fields");
    kin_lua_scratch scratch;
    kin_lua_scratch_open(L, type->world, &scratch);
    scratch.entity = view->entity;
    const kin_record_info *info = &kin_lua_type_info(L, type)->record;
    void *record = kin_lua_scratch_take(&scratch, 1, info->size);
    kin_lua_to_record(&scratch, value, type->name, info, record);

    size_t position = length_of(L, view);
    if (where != APPEND) position = kin_lua_check_position(L, 2, position + (where == INSERT), type, view->entity);
    kin_lua_ref ref = record_at(view, position);
    if (where == REPLACE) {
        kin_lua_keep_overwritten(L, &ref, 0);
        kin_lua_write_field(L, &ref, 0, record, info->size);
    } else {
        kin_lua_insert_record(L, &ref, record, info->size);
    }
    return 0;
}

static int buffer_push(lua_State *L) {
    return put_record(L, APPEND);
}

static int buffer_insert(lua_State *L) {
    return put_record(L, INSERT);
}

static int buffer_new_index(lua_State *L) {
    kin_lua_refuse_table_functions(
        L, KIN_LUA_TABLE_INSERT | KIN_LUA_TABLE_REMOVE | KIN_LUA_TABLE_SORT,
        "a buffer; use its methods, or change kin.copy(buffer) and store that with world:set");
    return put_record(L, REPLACE);
}

static int remove_record(lua_State *L, bool swap) {
    const kin_lua_ref *view = check_self(L, KIN_WRITE);
    kin_lua_ref ref = record_at(view, kin_lua_check_position(L, 2, length_of(L, view), view->type, view->entity));
    kin_lua_push_ref_copy(L, &ref);
    kin_lua_remove_record(L, &ref, swap);
    return 1;
}

static int buffer_remove_at(lua_State *L) {
    return remove_record(L, false);
}

static int buffer_remove_at_swap(lua_State *L) {
    return remove_record(L, true);
}

static int buffer_swap(lua_State *L) {
    const kin_lua_ref *view = check_self(L, KIN_WRITE);
    size_t length = length_of(L, view), a = kin_lua_check_position(L, 2, length, view->type, view->entity);
    kin_lua_swap_records(L, view, a, kin_lua_check_position(L, 3, length, view->type, view->entity));
    return 0;
}

/* The stack layout of buffer_sort. RECORDS is an array of a read-only ref to each record. */
enum {
    LESS = 2,
    RECORDS
};

typedef struct sorting {
    lua_State *L;
    const kin_lua_ref *view;
    size_t count;
} sorting;

static bool is_less(void *context, uint64_t a, uint64_t b) {
    const sorting *self = context;
    lua_State *L = self->L;
    lua_pushvalue(L, LESS);
    (void)lua_rawgeti(L, RECORDS, (int)a + 1);
    (void)lua_rawgeti(L, RECORDS, (int)b + 1);
    lua_call(L, 2, 1);
    bool answer = lua_toboolean(L, -1);
    lua_pop(L, 1);
    if (length_of(L, self->view) == self->count) return answer;
    kin_lua_error(L, "%s of entity " KIN_LUA_ID " changed while it was sorted", self->view->type->name,
                  self->view->entity);
}

static void swap_records(void *context, size_t a, size_t b) {
    const sorting *self = context;
    kin_lua_swap_records(self->L, self->view, a, b);
}

static int buffer_sort(lua_State *L) {
    sorting self = {L, check_self(L, KIN_WRITE), 0};
    lua_settop(L, LESS);
    kin_lua_check_function(L, LESS);
    self.count = length_of(L, self.view);
    if (self.count < 2) return 0;
    lua_createtable(L, (int)self.count, 0);
    for (size_t i = 0; i < self.count; i++) {
        kin_lua_ref record = record_at(self.view, i);
        record.read_only = true;
        kin_lua_push_shared_ref(L, &record, false);
        lua_rawseti(L, RECORDS, (int)i + 1);
    }
    kin_sort_by_swaps(lua_newuserdatauv(L, 2 * self.count * sizeof(uint64_t), 0), self.count, is_less, swap_records,
                      &self);
    return 0;
}

static int buffer_clear(lua_State *L) {
    kin_lua_clear_records(L, check_self(L, KIN_WRITE));
    return 0;
}

static int buffer_reserve(lua_State *L) {
    const kin_lua_ref *view = check_self(L, KIN_WRITE);
    size_t capacity = (size_t)kin_lua_check_integer(L, 2, "the capacity", 0, KIN_MAX_BUFFER_LENGTH);
    kin_lua_reserve_records(L, view, capacity);
    return 0;
}

/* Pushes the ref at a 1-based index, or nil. */
static bool push_item(lua_State *L, const kin_lua_ref *view, int64_t index) {
    if ((uint64_t)index - 1 >= length_of(L, view)) {
        lua_pushnil(L);
        return false;
    }
    kin_lua_ref ref = record_at(view, (size_t)index - 1);
    kin_lua_push_shared_ref(L, &ref, false);
    return true;
}

static int buffer_iter_next(lua_State *L) {
    int64_t index = lua_tointeger(L, lua_upvalueindex(2)) + 1;
    kin_lua_push_integer(L, index);
    if (!push_item(L, lua_touserdata(L, lua_upvalueindex(1)), index)) return 1;
    lua_copy(L, -2, lua_upvalueindex(2));
    return 2;
}

static int buffer_iter(lua_State *L) {
    check_self(L, KIN_READ);
    lua_settop(L, 1);
    lua_pushinteger(L, 0);
    lua_pushcclosure(L, buffer_iter_next, 2);
    return 1;
}

static int buffer_to_table(lua_State *L) {
    kin_lua_push_buffer_copy(L, check_self(L, KIN_READ));
    return 1;
}

static int buffer_index(lua_State *L) {
    int64_t index;
    if (!kin_lua_to_integer(L, 2, &index)) return kin_lua_index_method(L, &kin_lua_buffer_class);
    push_item(L, lua_touserdata(L, 1), index);
    return 1;
}

static int buffer_length(lua_State *L) {
    kin_lua_push_integer(L, (int64_t)length_of(L, lua_touserdata(L, 1)));
    return 1;
}

static int buffer_equal(lua_State *L) {
    return kin_lua_views_equal(L, &kin_lua_buffer_class);
}

static const luaL_Reg metamethods[] = {
    {"__index", buffer_index}, {"__newindex", buffer_new_index},      {"__len", buffer_length},
    {"__eq", buffer_equal},    {"__tostring", kin_lua_ref_to_string}, {NULL, NULL}};

static const luaL_Reg methods[] = {{"push", buffer_push},
                                   {"insert", buffer_insert},
                                   {"remove_at", buffer_remove_at},
                                   {"remove_at_swap", buffer_remove_at_swap},
                                   {"swap", buffer_swap},
                                   {"sort", buffer_sort},
                                   {"clear", buffer_clear},
                                   {"reserve", buffer_reserve},
                                   {"iter", buffer_iter},
                                   {"to_table", buffer_to_table},
                                   {NULL, NULL}};

const kin_lua_class kin_lua_buffer_class = {"buffer view", "buffer:", metamethods, methods};
