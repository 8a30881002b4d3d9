/* Refs inside a job: to a component or to a buffer's record, and to a fixed array in either. */
#include "jobs/worker.h"

#include "lua/internals.h"

kin_lua_job_ref *kin_lua_push_job_ref(lua_State *L, const kin_lua_class *of, kin_lua_job_ref ref) {
    kin_lua_job_ref *pushed = kin_lua_new(L, of, sizeof ref, NULL);
    *pushed = ref;
    return pushed;
}

static bool is_following(const kin_lua_job_ref *ref, const kin_lua_worker *worker) {
    return ref->follows == worker->clock && (uint32_t)worker->index < worker->run.count;
}

kin_task *kin_lua_aim_job_ref(lua_State *L, kin_lua_job_ref *ref, kin_access access) {
    kin_lua_worker *worker = kin_lua_worker_of(ref->at.type->world);
    kin_task *task = kin_lua_worker_task(L, worker);
    if (ref->follows) {
        if (!is_following(ref, worker)) kin_lua_error(L, "the ref to %s has ended with its call", ref->at.type->name);
        ref->at.entity = kin_run_entity(&worker->run, (uint32_t)worker->index);
        ref->follows = 0;
    }
    if (access == KIN_WRITE && ref->at.read_only) {
        kin_lua_error(L, "%s is read-only in this job: query it without kin.read or kin.via, or use commands",
                      ref->at.type->name);
    }
    return task;
}

static void check_found(lua_State *L, const kin_task *task, const kin_lua_job_ref *ref, kin_status status) {
    if (kin_lua_check_task_status(L, task, status) == KIN_OK) return;
    kin_lua_error(L, "entity " KIN_LUA_ID " has no %s%s", ref->at.entity,
                  ref->at.type->kind == KIN_BUFFER ? "such record in " : "", ref->at.type->name);
}

static const void *read_cell(lua_State *L, kin_lua_job_ref *ref, kin_field field) {
    kin_task *task = kin_lua_aim_job_ref(L, ref, KIN_READ);
    const void *cell;
    check_found(L, task, ref, kin_task_read(task, ref->at.entity, field, ref->at.position, &cell));
    return cell;
}

/* Only for a field that has just been read or written. */
static const kin_field_info *info_of(const kin_lua_job_ref *ref, kin_field field) {
    return kin_field_describe(ref->at.type->world->core, field, NULL);
}

void kin_lua_get_job_field(lua_State *L, kin_lua_job_ref ref, kin_field field) {
    const void *cell = read_cell(L, &ref, field);
    const kin_field_info *info = info_of(&ref, field);
    ref.array = field;
    if (info->length) {
        kin_lua_push_job_ref(L, &kin_lua_job_array_class, ref);
    } else {
        kin_lua_push_cell(L, ref.at.type->world, info, cell);
    }
}

void kin_lua_set_job_field(lua_State *L, kin_lua_job_ref ref, kin_field field, int value) {
    kin_task *task = kin_lua_aim_job_ref(L, &ref, KIN_WRITE);
    kin_lua_check_task_status(L, task, kin_task_check(task, ref.at.entity, ref.at.type->type, KIN_WRITE));
    read_cell(L, &ref, field);
    const kin_field_info *info = info_of(&ref, field);
    kin_lua_scratch scratch;
    kin_lua_scratch_open(L, ref.at.type->world, &scratch);
    scratch.entity = ref.at.entity;
    void *data = kin_lua_scratch_take(&scratch, 1, info->size);
    kin_lua_to_cell(&scratch, value, ref.at.type->name, info, data);
    check_found(L, task, &ref, kin_task_set_field(task, ref.at.entity, field, ref.at.position, data, info->size));
}

kin_status kin_lua_write_record(kin_task *task, kin_entity entity, size_t position, const kin_record_info *info,
                                const char *record) {
    kin_status status = KIN_OK;
    for (uint32_t i = 0; status == KIN_OK && i < info->field_count; i++) {
        const kin_field_info *field = &info->fields[i];
        status = kin_task_set_field(task, entity, field->handle, position, record + field->offset, field->size);
    }
    return status;
}

int kin_lua_job_method(lua_State *L) {
    lua_pushvalue(L, 2);
    if (lua_rawget(L, lua_upvalueindex(1)) == LUA_TNIL) kin_lua_expected(L, 2, "an index or the name of a method");
    return 1;
}

/* An argument's number, boolean or entity needs no checks: the query has declared it. NULL for anything else. */
static void *direct_cell(const kin_lua_job_ref *ref, const kin_lua_handle *field, kin_scalar *scalar) {
    const kin_lua_worker *worker = kin_lua_worker_of(field->world);
    if (!is_following(ref, worker)) return NULL;
    const kin_column *column = &kin_layout_of(field->world->core)->columns[field->field];
    uint32_t slot = worker->run.first_slot + (uint32_t)worker->index;
    const kin_block *block = kin_store_find(column->store, slot);
    *scalar = column->scalar;
    return block && !column->length && column->scalar <= KIN_ENTITY ? kin_block_cell(block, column, slot) : NULL;
}

static int ref_index(lua_State *L) {
    const kin_lua_job_ref *ref = lua_touserdata(L, 1);
    const kin_lua_handle *field = kin_lua_check_field(L, ref->at.type, 2);
    kin_scalar scalar;
    const void *cell = direct_cell(ref, field, &scalar);
    if (cell) {
        kin_lua_push_plain(L, scalar, cell);
    } else {
        kin_lua_get_job_field(L, *ref, field->field);
    }
    return 1;
}

static int ref_new_index(lua_State *L) {
    const kin_lua_job_ref *ref = lua_touserdata(L, 1);
    const kin_lua_handle *field = kin_lua_check_field(L, ref->at.type, 2);
    kin_scalar scalar;
    void *cell = ref->at.read_only ? NULL : direct_cell(ref, field, &scalar);
    if (!cell || !kin_lua_to_plain(L, 3, scalar, cell)) kin_lua_set_job_field(L, *ref, field->field, 3);
    return 0;
}

static const kin_lua_job_ref *test_ref(lua_State *L, int index) {
    bool is_cdata = lua_type(L, index) > LUA_TTHREAD;
    return is_cdata ? kin_lua_unwrap_job_ref(L, index) : kin_lua_test(L, index, &kin_lua_job_ref_class);
}

bool kin_lua_job_to_ref(lua_State *L, int index, kin_lua_ref *ref) {
    const kin_lua_job_ref *found = test_ref(L, index);
    if (!found) return false;
    kin_lua_job_ref aimed = *found;
    kin_task *task = kin_lua_aim_job_ref(L, &aimed, KIN_READ);
    kin_lua_check_task_status(L, task, kin_task_check(task, aimed.at.entity, aimed.at.type->type, KIN_READ));
    *ref = aimed.at;
    ref->era = kin_layout_of(kin_task_world(task))->era;
    return true;
}

/* The ref or view at `index` with its entity filled in; false for any other value. */
static bool to_place(lua_State *L, int index, kin_lua_job_ref *place) {
    const kin_lua_job_ref *found = test_ref(L, index);
    if (!found) found = kin_lua_test(L, index, &kin_lua_job_array_class);
    if (!found) found = kin_lua_test(L, index, &kin_lua_job_buffer_class);
    if (!found) return false;
    *place = *found;
    kin_lua_aim_job_ref(L, place, KIN_READ);
    return true;
}

int kin_lua_job_refs_equal(lua_State *L) {
    kin_lua_job_ref a, b;
    bool same = to_place(L, 1, &a) && to_place(L, 2, &b) && kin_lua_class_name(L, 1) == kin_lua_class_name(L, 2);
    lua_pushboolean(L, same && a.at.type == b.at.type && a.at.entity == b.at.entity && a.at.position == b.at.position &&
                           a.array == b.array);
    return 1;
}

int kin_lua_job_ref_to_string(lua_State *L) {
    kin_lua_job_ref place;
    char text[KIN_LUA_SUBJECT_SIZE];
    if (!to_place(L, 1, &place)) kin_lua_expected(L, 1, "a ref or a view");
    kin_lua_name_subject(text, place.at.type->name, NULL, place.at.entity);
    lua_pushstring(L, text);
    return 1;
}

static const luaL_Reg ref_metamethods[] = {{"__index", ref_index},
                                           {"__newindex", ref_new_index},
                                           {"__eq", kin_lua_job_refs_equal},
                                           {"__tostring", kin_lua_job_ref_to_string},
                                           {NULL, NULL}};
const kin_lua_class kin_lua_job_ref_class = {.name = "ref", .metamethods = ref_metamethods};

/* Where the item named by the key at index 2 lies in the array. */
static size_t item_offset(lua_State *L, const kin_field_info *info) {
    return kin_lua_check_index(L, 2, info->length, info->name) * kin_lua_scalar_size(info->scalar);
}

static int array_index(lua_State *L) {
    kin_lua_job_ref ref = *(kin_lua_job_ref *)lua_touserdata(L, 1);
    const char *cell = read_cell(L, &ref, ref.array);
    const kin_field_info *info = info_of(&ref, ref.array);
    kin_lua_push_plain(L, info->scalar, cell + item_offset(L, info));
    return 1;
}

static int array_new_index(lua_State *L) {
    kin_lua_job_ref ref = *(kin_lua_job_ref *)lua_touserdata(L, 1);
    kin_task *task = kin_lua_aim_job_ref(L, &ref, KIN_WRITE);
    void *cell;
    check_found(L, task, &ref, kin_task_write(task, ref.at.entity, ref.array, ref.at.position, &cell));
    const kin_field_info *info = info_of(&ref, ref.array);
    if (!kin_lua_to_plain(L, 3, info->scalar, (char *)cell + item_offset(L, info))) {
        kin_lua_bad_value(L, 3, ref.at.type->name, info->name, info->scalar, ref.at.entity);
    }
    return 0;
}

static int array_length(lua_State *L) {
    const kin_lua_job_ref *ref = lua_touserdata(L, 1);
    lua_pushinteger(L, kin_layout_of(ref->at.type->world->core)->columns[ref->array].length);
    return 1;
}

static const luaL_Reg array_metamethods[] = {
    {"__index", array_index},         {"__newindex", array_new_index},           {"__len", array_length},
    {"__eq", kin_lua_job_refs_equal}, {"__tostring", kin_lua_job_ref_to_string}, {NULL, NULL}};
const kin_lua_class kin_lua_job_array_class = {.name = "array view", .metamethods = array_metamethods};

static void push_array_copy(lua_State *L, kin_lua_job_ref ref) {
    const void *cell = read_cell(L, &ref, ref.array);
    kin_lua_push_cell(L, ref.at.type->world, info_of(&ref, ref.array), cell);
}

void kin_lua_push_job_record_copy(lua_State *L, kin_lua_job_ref ref) {
    const kin_type_info *type = kin_type_describe(ref.at.type->world->core, ref.at.type->type);
    lua_newtable(L);
    for (uint32_t i = 0; type && i < type->record.field_count; i++) {
        const kin_field_info *field = &type->record.fields[i];
        kin_lua_push_cell(L, ref.at.type->world, field, read_cell(L, &ref, field->handle));
        lua_setfield(L, -2, field->name);
    }
}

bool kin_lua_push_job_view_copy(lua_State *L, int index) {
    const kin_lua_job_ref *array = kin_lua_test(L, index, &kin_lua_job_array_class);
    const kin_lua_job_ref *buffer = kin_lua_test(L, index, &kin_lua_job_buffer_class);
    if (array) push_array_copy(L, *array);
    if (buffer) kin_lua_push_job_buffer_copy(L, *buffer);
    return array || buffer;
}

int kin_lua_job_copy(lua_State *L) {
    const kin_lua_job_ref *record = test_ref(L, 1);
    if (record) {
        kin_lua_push_job_record_copy(L, *record);
    } else if (!kin_lua_push_job_view_copy(L, 1) && !kin_lua_push_copy(L, 1)) {
        kin_lua_expected(L, 1, "a ref or a view");
    }
    return 1;
}
