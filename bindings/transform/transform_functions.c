/* The C half of kin.transform: `install`, and the helpers that take an entity. */
#include "kin/unstable/scripted.h"
#include "lua/arguments.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/handles.h"
#include "lua/parts.h"
#include "lua/world_object.h"

/* Returns the world that `install` gave to the running helper, such as T.update, as its upvalue. */
static kin_lua_world *own_world(lua_State *L) {
    return kin_lua_check_world(L, lua_upvalueindex(1));
}

static void check_vector(lua_State *L, int first, float vector[3]) {
    for (int i = 0; i < 3; i++) {
        bool omitted_z = i == 2 && lua_isnoneornil(L, first + i);
        if (!omitted_z && lua_type(L, first + i) != LUA_TNUMBER) kin_lua_expected(L, first + i, "a coordinate");
        vector[i] = (float)lua_tonumber(L, first + i);
    }
}

static int push_floats(lua_State *L, const float *values, int count) {
    for (int i = 0; i < count; i++)
        lua_pushnumber(L, values[i]);
    return count;
}

/* Ends the frame, and returns whether the call succeeded. A dead or unloaded entity gives false; errors are raised. */
static bool succeeded(kin_lua_frame *frame, kin_status status, kin_entity entity) {
    bool gone = status == KIN_ERR_DEAD || status == KIN_ERR_NOT_LOADED || status == KIN_ERR_TARGET_DEAD ||
                status == KIN_ERR_TARGET_NOT_LOADED;
    return kin_lua_finish(frame, gone ? KIN_MISSING : status, 0, entity) == KIN_OK;
}

static int push_nil(lua_State *L) {
    lua_pushnil(L);
    return 1;
}

static int update(lua_State *L) {
    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, own_world(L), &frame);
    kin_lua_finish(&frame, kin_transform_update(core), 0, 0);
    return 0;
}

static bool find_matrix(lua_State *L, float matrix[16]) {
    kin_entity entity = kin_lua_check_entity(L, 1);
    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, own_world(L), &frame);
    return succeeded(&frame, kin_transform_matrix(core, entity, matrix), entity);
}

static int world_position(lua_State *L) {
    float matrix[16];
    return find_matrix(L, matrix) ? push_floats(L, matrix + 12, 3) : push_nil(L);
}

static int world_2d(lua_State *L) {
    float matrix[16];
    if (!find_matrix(L, matrix)) return push_nil(L);
    kin_pose_2d pose = kin_transform_pose_2d(matrix);
    return push_floats(L, (float[]){pose.x, pose.y, pose.angle, pose.scale_x, pose.scale_y}, 5);
}

static int map_point(lua_State *L, kin_status (*map)(kin_world *, kin_entity, const float *, float *)) {
    kin_entity entity = kin_lua_check_entity(L, 1);
    float point[3];
    check_vector(L, 2, point);
    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, own_world(L), &frame);
    return succeeded(&frame, map(core, entity, point, point), entity) ? push_floats(L, point, 3) : push_nil(L);
}

static int transform_point(lua_State *L) {
    return map_point(L, kin_transform_point);
}

static int inverse_transform_point(lua_State *L) {
    return map_point(L, kin_transform_inverse_point);
}

static int set_parent(lua_State *L) {
    lua_settop(L, 3);
    kin_entity entity = kin_lua_check_entity(L, 1);
    kin_entity parent = lua_isnil(L, 2) ? 0 : kin_lua_check_entity(L, 2);
    if (!lua_isnil(L, 3) && !lua_isboolean(L, 3)) kin_lua_expected(L, 3, "a boolean for keep_world");
    bool keep_world = lua_toboolean(L, 3);
    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, own_world(L), &frame);
    lua_pushboolean(L, succeeded(&frame, kin_transform_set_parent(core, entity, parent, keep_world), entity));
    return 1;
}

/*
 * T.look_at(x, y, z, target_x, target_y, target_z [, up_x, up_y, up_z]) returns the four components of the rotation
 * that faces the target from the position, or nil if kin_transform_look_at finds none.
 */
static int look_at(lua_State *L) {
    float position[3], target[3], up[3] = {0, 1, 0};
    check_vector(L, 1, position);
    check_vector(L, 4, target);
    if (!lua_isnoneornil(L, 7)) check_vector(L, 7, up);
    kin_local_transform local = {.x = position[0], .y = position[1], .z = position[2]};
    if (!kin_transform_look_at(&local, target, up)) return push_nil(L);
    return push_floats(L, (float[]){local.qx, local.qy, local.qz, local.qw}, 4);
}

static void set_type(lua_State *L, kin_lua_world *world, const char *name, kin_type type) {
    if (!type) return;
    kin_lua_push_handle(L, kin_lua_type_handle(L, world, type));
    lua_setfield(L, -2, name);
}

/* Returns a new table with the world's types and helpers. */
static int install(lua_State *L) {
    static const luaL_Reg helpers[] = {{"T.update", update},
                                       {"T.world_position", world_position},
                                       {"T.world_2d", world_2d},
                                       {"T.transform_point", transform_point},
                                       {"T.inverse_transform_point", inverse_transform_point},
                                       {"T.set_parent", set_parent}};
    if (!kin_lua_test_world(L, 1)) kin_lua_expected(L, 1, "a world");
    kin_lua_world *world = kin_lua_check_world(L, 1);
    kin_transform_types types;
    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, world, &frame);
    kin_lua_finish(&frame, kin_scripted_transform_install(core, &types), 0, 0);

    lua_newtable(L);
    set_type(L, world, "LocalTransform", types.local_transform);
    set_type(L, world, "PostTransformMatrix", types.post_transform_matrix);
    set_type(L, world, "LocalToWorld", types.local_to_world);
    set_type(L, world, "Parent", types.parent);
    set_type(L, world, "Children", types.children);
    for (size_t i = 0; i < sizeof helpers / sizeof *helpers; i++) {
        lua_pushvalue(L, 1);
        lua_pushcclosure(L, helpers[i].func, 1);
        kin_lua_name_function(L, helpers[i].name);
        lua_setfield(L, -2, helpers[i].name + sizeof "T." - 1);
    }
    return 1;
}

static void open_module(lua_State *L, int native) {
    lua_newtable(L);
    kin_lua_set_functions(L, "transform.", (const luaL_Reg[]){{"install", install}, {NULL, NULL}});
    kin_lua_set_functions(L, "T.", (const luaL_Reg[]){{"look_at", look_at}, {NULL, NULL}});
    lua_setfield(L, native, "transform");
}

const kin_lua_part kin_lua_part_transform = {.open_module = open_module};
