/* Reads a function's inputs, and checks that they still match what a variant was translated for. */
#include "lua/ref_methods.h"
#include "lua/refs.h"
#include "lua/values.h"
#include "lua/world_object.h"
#include "vector/cache.h"

#include <math.h>

enum {
    MAX_INDEX_CHAIN = 8,
    LUAJIT_CDATA = 10,
    COMPUTED = -2, /* used in place of a Lua type, for a value that an __index function supplies */
    WORKING_SLOTS = 16
};

static int input_slot(int kept, uint32_t index) {
    return kept + 1 + (int)index;
}

static void push_key(lua_State *L, int kept, const kin_vt_input *inputs, uint32_t index) {
    if (inputs[index].source == KIN_VT_SOURCE_FIELD)
        (lua_rawgeti)(L, kept, (int)KIN_VT_KEPT_KEY(index));
    else
        lua_pushinteger(L, inputs[index].index);
}

/*
 * Replaces the nil on top with the value that the input `index` inherits through the __index tables of its parent.
 * Returns false if the chain has an __index that is not a table, or is too long.
 */
static bool push_inherited(lua_State *L, int kept, const kin_vt_input *inputs, uint32_t index) {
    int result = lua_gettop(L);
    bool is_known = false;
    lua_pushvalue(L, input_slot(kept, inputs[index].parent));
    for (int depth = 0; depth < MAX_INDEX_CHAIN && !is_known; depth++) {
        int top = lua_gettop(L);
        (void)luaL_getmetafield(L, top, "__index");
        is_known = lua_gettop(L) == top;
        if (is_known || !lua_istable(L, -1)) break;
        lua_replace(L, top);
        push_key(L, kept, inputs, index);
        is_known = lua_rawget(L, top) != LUA_TNIL;
        lua_replace(L, result);
    }
    lua_settop(L, result);
    return is_known;
}

static int64_t count_keys(lua_State *L, int table) {
    int64_t count = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        if (++count <= KIN_VT_MAX_TABLE_KEYS) continue;
        lua_pop(L, 2);
        break;
    }
    return count;
}

static inline kin_vt_class classify_number(lua_State *L, kin_lane_value *value) {
#if !KIN_LUAJIT
    if (lua_isinteger(L, -1)) {
        value->integer = lua_tointeger(L, -1);
        bool is_exact = value->integer >= -KIN_LUA_MAX_I64 && value->integer <= KIN_LUA_MAX_I64;
        return is_exact ? KIN_VT_CLASS_INTEGER : KIN_VT_CLASS_BIG_INTEGER;
    }
#endif
    value->real = lua_tonumber(L, -1);
    return KIN_VT_CLASS_REAL;
}

/* Returns the class of the value on top, whose Lua type is `type`, and sets `*value` for a number or boolean. */
static inline kin_vt_class classify(lua_State *L, int type, kin_lane_value *value) {
    if (type == LUA_TNUMBER) return classify_number(L, value);
    switch (type) {
    case LUA_TNIL: return KIN_VT_CLASS_NIL;
    case LUA_TBOOLEAN: value->integer = lua_toboolean(L, -1); return KIN_VT_CLASS_BOOLEAN;
    case LUA_TSTRING: return KIN_VT_CLASS_STRING;
    case LUA_TFUNCTION: return lua_iscfunction(L, -1) ? KIN_VT_CLASS_C_FUNCTION : KIN_VT_CLASS_FUNCTION;
    case LUA_TUSERDATA: return KIN_VT_CLASS_USERDATA;
    case LUAJIT_CDATA: return KIN_VT_CLASS_CDATA;
    case LUA_TTABLE:
        if (!lua_getmetatable(L, -1)) return KIN_VT_CLASS_TABLE;
        lua_pop(L, 1);
        return KIN_VT_CLASS_INSTANCE;
    case COMPUTED: return KIN_VT_CLASS_COMPUTED;
    default: return KIN_VT_CLASS_OTHER;
    }
}

static int push_metatable(lua_State *L, int index) {
    if (lua_getmetatable(L, index)) return LUA_TTABLE;
    lua_pushnil(L);
    return LUA_TNIL;
}

static int push_type_metatable(lua_State *L, int type) {
    if (type == LUA_TNUMBER)
        lua_pushnumber(L, 0);
    else if (type == LUA_TBOOLEAN)
        lua_pushboolean(L, false);
    else
        lua_pushnil(L);
    const int result = push_metatable(L, -1);
    lua_replace(L, -2);
    return result;
}

/* Pushes an input and returns its type, or COMPUTED. */
static inline int push_value(const kin_vt_call *call, int kept, const kin_vt_input *inputs, uint32_t index) {
    lua_State *L = call->L;
    const kin_vt_input *input = &inputs[index];
    int parent = input_slot(kept, input->parent), type;
    switch (input->source) {
    case KIN_VT_SOURCE_FUNCTION: lua_pushvalue(L, call->function); return LUA_TFUNCTION;
    case KIN_VT_SOURCE_ARGUMENT: lua_pushvalue(L, call->first_extra + input->index); return lua_type(L, -1);
    case KIN_VT_SOURCE_UPVALUE:
        if (!lua_getupvalue(L, parent, input->index + 1)) lua_pushnil(L);
        return lua_type(L, -1);
#if KIN_LUAJIT
    case KIN_VT_SOURCE_GLOBALS: lua_getfenv(L, parent); return LUA_TTABLE;
#endif
    case KIN_VT_SOURCE_RAW_EQUAL:
        lua_pushboolean(L, lua_rawequal(L, parent, input_slot(kept, (uint32_t)input->index)));
        return LUA_TBOOLEAN;
    case KIN_VT_SOURCE_LENGTH: kin_lua_push_integer(L, (int64_t)lua_rawlen(L, parent)); return LUA_TNUMBER;
    case KIN_VT_SOURCE_KEY_COUNT: kin_lua_push_integer(L, count_keys(L, parent)); return LUA_TNUMBER;
    case KIN_VT_SOURCE_TIME:
        lua_pushnumber(L, kin_layout_of(kin_lua_core(L, call->query->world))->time);
        return LUA_TNUMBER;
    case KIN_VT_SOURCE_METATABLE: return push_metatable(L, parent);
    case KIN_VT_SOURCE_TYPE_METATABLE: return push_type_metatable(L, input->index);
    case KIN_VT_SOURCE_METHODS:
        kin_lua_push_methods(L, call->query->world, (kin_type)input->index);
        return lua_type(L, -1);
    case KIN_VT_SOURCE_ELEMENT: type = lua_rawgeti(L, parent, input->index); break;
    default: (lua_rawgeti)(L, kept, (int)KIN_VT_KEPT_KEY(index)); type = lua_rawget(L, parent);
    }
    if (type != LUA_TNIL || input->is_raw || inputs[input->parent].class != KIN_VT_CLASS_INSTANCE) return type;
    /* A total is written back with a raw set, so it must not be inherited. */
    return input->total || !push_inherited(L, kept, inputs, index) ? COMPUTED : lua_type(L, -1);
}

kin_vt_class kin_vt_push_input(const kin_vt_call *call, int kept, const kin_vt_input *inputs, uint32_t index,
                               kin_lane_value *value) {
    return classify(call->L, push_value(call, kept, inputs, index), value);
}

static bool are_same_keys(lua_State *L, int kept, const kin_vt_input *inputs, uint32_t a, uint32_t b) {
    push_key(L, kept, inputs, a);
    push_key(L, kept, inputs, b);
    bool same = lua_rawequal(L, -1, -2);
    lua_pop(L, 2);
    return same;
}

bool kin_vt_input_has_alias(lua_State *L, int kept, const kin_vt_input *inputs, uint32_t count, uint32_t index) {
    const kin_vt_input *input = &inputs[index];
    int parent = input_slot(kept, input->parent);
    for (uint32_t i = 0; i < count; i++) {
        const kin_vt_input *other = &inputs[i];
        int other_parent = input_slot(kept, other->parent);
        if (i == index || other->source != input->source) continue;
        if (input->source == KIN_VT_SOURCE_UPVALUE) {
            if (other->parent == input->parent) continue;
            if (lua_upvalueid(L, parent, input->index + 1) == lua_upvalueid(L, other_parent, other->index + 1))
                return true;
        } else if (inputs[other->parent].class == KIN_VT_CLASS_INSTANCE || lua_rawequal(L, parent, other_parent)) {
            if (are_same_keys(L, kept, inputs, index, i)) return true;
        }
    }
    return false;
}

bool kin_vt_to_component_ref(const kin_vt_call *call, int index, kin_lua_ref *ref) {
    kin_lua_world *world = call->query->world;
    return kin_lua_to_ref(call->L, index, ref) && ref->type->world == world && ref->type->kind == KIN_COMPONENT &&
           ref->era == kin_layout_of(kin_lua_core(call->L, world))->era;
}

static bool has_pinned_value(const kin_vt_call *call, int kept, const kin_vt_input *input, uint32_t index,
                             kin_lane_value value) {
    lua_State *L = call->L;
    int slot = input_slot(kept, index);
    bool same;
    switch (input->class) {
    case KIN_VT_CLASS_C_FUNCTION:
        return (int64_t)kin_dialect_identity(call->compiler->dialect, L, slot) == input->value.integer;
    case KIN_VT_CLASS_FUNCTION: same = kin_prototype_push(L, call->query->world, slot) == input->pinned; break;
    case KIN_VT_CLASS_STRING:
        (lua_rawgeti)(L, kept, (int)KIN_VT_KEPT_PIN(index));
        same = lua_rawequal(L, -1, slot);
        break;
    default: return value.integer == input->value.integer;
    }
    lua_pop(L, 1);
    return same;
}

static double size_of(kin_vt_class class, kin_lane_value value) {
    return fabs(class == KIN_VT_CLASS_REAL ? value.real : (double)value.integer);
}

static bool is_as_pinned(const kin_vt_call *call, int kept, const kin_vt_input *input, uint32_t index,
                         kin_lane_value *value) {
    int slot = input_slot(kept, index);
    kin_lua_ref ref;
    switch (input->pin) {
    case KIN_VT_PIN_VALUE: return has_pinned_value(call, kept, input, index, *value);
    case KIN_VT_PIN_LARGE: return !(2 * size_of(input->class, *value) < size_of(input->class, input->value));
    case KIN_VT_PIN_WORLD: return kin_lua_test_world(call->L, slot) == call->query->world;
    case KIN_VT_PIN_HANDLE: return lua_touserdata(call->L, slot) == input->pinned;
    default:
        if (!kin_vt_to_component_ref(call, slot, &ref)) return false;
        value->integer = (int64_t)ref.entity;
        return ref.type == input->pinned;
    }
}

/* Pushes an input, and returns whether it is what the variant was made for. */
static inline bool check_input(const kin_vt_call *call, int kept, const kin_vt_input *inputs, uint32_t index) {
    const kin_vt_input *input = &inputs[index];
    kin_lane_value *value = &call->compiler->inputs[index];
    const int type = push_value(call, kept, inputs, index);
    if (input->pin == KIN_VT_PIN_SAME)
        return lua_rawequal(call->L, -1, input_slot(kept, (uint32_t)input->value.integer));
    /*
     * For a pinned library function, comparing identities is enough. No Lua function has such an identity, so the value
     * need not be classified.
     */
    if (input->class == KIN_VT_CLASS_C_FUNCTION && input->pin == KIN_VT_PIN_VALUE && input->value.integer)
        return type == LUA_TFUNCTION && has_pinned_value(call, kept, input, index, *value);
    const kin_vt_class class = classify(call->L, type, value);
    if (input->total && type == LUA_TNUMBER) {
        call->compiler->totals[input->total - 1] = (kin_vector_total){*value, class == KIN_VT_CLASS_REAL};
        return true;
    }
    return class == input->class && (input->pin == KIN_VT_PIN_NONE || is_as_pinned(call, kept, input, index, value));
}

bool kin_vt_check_guards(const kin_vt_call *call, int kept, const kin_vt_variant *variant, uint32_t count,
                         const kin_vt_input **failed) {
    lua_State *L = call->L;
    kin_vt_compiler *compiler = call->compiler;
    const uint32_t binding = ++compiler->bindings;
    if (variant->extra_count != call->extra_count || !lua_checkstack(L, (int)count + WORKING_SLOTS)) return false;

    lua_pushvalue(L, call->function);
    for (uint32_t i = 1; i < count; i++) {
        if (check_input(call, kept, variant->inputs, i)) continue;
        *failed = &variant->inputs[i];
        return false;
    }
    for (uint32_t i = 0; variant->total_count && i < variant->input_count; i++)
        if (variant->inputs[i].total && kin_vt_input_has_alias(L, kept, variant->inputs, variant->input_count, i))
            return false;

    /* The types are checked last, since looking up a prototype can run a finalizer that declares them again. */
    const kin_layout *layout = kin_layout_of(kin_lua_core(L, call->query->world));
    for (uint32_t i = 0; i < variant->type_count; i++)
        if (layout->stores[variant->types[i].type]->revision != variant->types[i].revision) return false;
    return compiler->bindings == binding;
}

void kin_vt_write_totals(const kin_vt_call *call, int kept, const kin_vt_variant *variant) {
    lua_State *L = call->L;
    for (uint32_t i = 0; i < variant->input_count; i++) {
        const kin_vt_input *input = &variant->inputs[i];
        if (!input->total) continue;
        kin_vector_total total = call->compiler->totals[input->total - 1];
        if (input->source != KIN_VT_SOURCE_UPVALUE) push_key(L, kept, variant->inputs, i);
        if (total.is_real)
            kin_lua_push_float(L, total.value.real);
        else
            kin_lua_push_integer(L, total.value.integer);
        if (input->source == KIN_VT_SOURCE_UPVALUE)
            lua_setupvalue(L, input_slot(kept, input->parent), input->index + 1);
        else
            lua_rawset(L, input_slot(kept, input->parent));
    }
}
