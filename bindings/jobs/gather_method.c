/* Implements q:gather(array, Field, ...). */
#include "jobs/gather_method.h"

#include "jobs/array.h"
#include "kin/gather.h"
#include "queries/query_object.h"

enum {
    ARRAY = 2,
    FIRST_FIELD
};

int kin_lua_gather(lua_State *L) {
    const kin_lua_query *query = kin_lua_check_query(L, 1);
    const kin_lua_shared_array *array = kin_lua_check(L, ARRAY, &kin_lua_shared_array_class);
    const int count = lua_gettop(L) - ARRAY;
    if (count < 1 || count > KIN_MAX_GATHER_FIELDS)
        kin_lua_error(L, "expected 1 to %d fields after the array, got %d", KIN_MAX_GATHER_FIELDS, count);
    kin_field fields[KIN_MAX_GATHER_FIELDS];
    for (int i = 0; i < count; i++) {
        const kin_lua_handle *handle = kin_lua_test_handle(L, FIRST_FIELD + i);
        if (!handle || !handle->field) kin_lua_expected(L, FIRST_FIELD + i, "a field");
        fields[i] = kin_lua_check_handle(L, query->world, FIRST_FIELD + i)->field;
    }
    kin_lua_numbers *numbers = kin_lua_array_numbers(L, array, KIN_WRITE);
    const kin_gather_desc desc = {fields, (uint32_t)count, numbers->scalar, numbers->cells, numbers->length};
    size_t rows;
    kin_lua_core(L, query->world);
    const kin_status status = kin_query_gather(&query->query, &desc, &rows);
    if (status != KIN_OK) kin_lua_raise(L, query->world, status, 0, 0);
    kin_lua_push_integer(L, (int64_t)rows);
    return 1;
}
