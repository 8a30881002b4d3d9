/* Raises errors that give the location, the call, and a suggestion for a misspelt name. */
#include "lua/errors.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lua/class.h"
#include "lua/handles.h"
#include "lua/labelled_errors.h"
#include "lua/refs.h"
#include "lua/values.h"
#include "lua/world_object.h"

enum {
    MESSAGE_SIZE = 2048,
    DESCRIPTION_SIZE = KIN_LUA_SUBJECT_SIZE,
    MAX_QUOTED = 40,
    MAX_LEVELS = 32
};

/*
 * The registry key of a table with weak keys. It maps each function named by kin_lua_name_function to its name, and the
 * source of each Lua chunk passed to kin_lua_hide_frames to true.
 */
static const char notes_key = 0;

static void push_notes(lua_State *L) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &notes_key) == LUA_TTABLE) return;
    lua_pop(L, 1);
    kin_lua_push_weak_table(L, "k");
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &notes_key);
}

void kin_lua_name_function(lua_State *L, const char *name) {
    push_notes(L);
    lua_pushvalue(L, -2);
    lua_pushstring(L, name);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

const char *kin_lua_push_function_name(lua_State *L, int index) {
    index = lua_absindex(L, index);
    push_notes(L);
    lua_pushvalue(L, index);
    (void)lua_rawget(L, -2);
    lua_remove(L, -2);
    return lua_tostring(L, -1);
}

int kin_lua_hide_frames(lua_State *L) {
    if (!lua_isfunction(L, 1)) kin_lua_expected(L, 1, "a function");
    lua_settop(L, 1);
    push_notes(L);
    lua_Debug info;
    lua_pushvalue(L, 1);
    lua_getinfo(L, ">S", &info);
    lua_pushboolean(L, true);
    lua_setfield(L, -2, info.source);
    return 0;
}

bool kin_lua_is_hidden(lua_State *L, const char *source) {
    push_notes(L);
    bool hidden = lua_getfield(L, -1, source) != LUA_TNIL;
    lua_pop(L, 2);
    return hidden;
}

/* Pushes "file:line: call: ", from the innermost frame of the user's code and the innermost named function. */
static void push_prefix(lua_State *L) {
    push_notes(L);
    int notes = lua_gettop(L);
    const char *call = NULL;
    bool located = false;
    lua_Debug frame;
    for (int level = 0; !located && level < MAX_LEVELS && lua_getstack(L, level, &frame); level++) {
        lua_getinfo(L, "Slf", &frame);
        if (lua_rawget(L, notes) == LUA_TSTRING && !call) call = lua_tostring(L, -1);
        located = frame.currentline > 0 && lua_getfield(L, notes, frame.source) == LUA_TNIL;
        lua_settop(L, notes);
    }
    lua_pushfstring(L, located ? "%s:%d: " : "", frame.short_src, located ? frame.currentline : 0);
    lua_pushfstring(L, call ? "%s: " : "", call);
    lua_concat(L, 2);
}

void kin_lua_error(lua_State *L, const char *format, ...) {
    /* The message is formatted before Lua allocates, since a finalizer could free the strings among the arguments. */
    char message[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    luaL_checkstack(L, 8, message);
    kin_lua_label_message(L, message, sizeof message);
    push_prefix(L);
    lua_pushstring(L, message);
    lua_concat(L, 2);
    lua_error(L);
    abort();
}

static void describe_number(lua_State *L, int index, char *text) {
    int64_t integer;
    double number = lua_tonumber(L, index);
    if (kin_lua_to_integer(L, index, &integer))
        (void)snprintf(text, DESCRIPTION_SIZE, "%" PRId64, integer);
    else if (number != number)
        (void)snprintf(text, DESCRIPTION_SIZE, "nan");
    else
        (void)snprintf(text, DESCRIPTION_SIZE, "%.14g", number);
}

static void describe_object(lua_State *L, int index, char *text) {
    kin_lua_cdata_to_userdata(L, index);
    const kin_lua_handle *handle = kin_lua_test_handle(L, index);
    const char *name = kin_lua_class_name(L, index);
    kin_lua_ref ref;
    if (handle && handle->field) {
        (void)snprintf(text, DESCRIPTION_SIZE, "the field %s.%s", handle->owner->name, handle->name);
    } else if (handle) {
        (void)snprintf(text, DESCRIPTION_SIZE, "the type %s", handle->name);
    } else if (kin_lua_to_ref(L, index, &ref)) {
        (void)snprintf(text, DESCRIPTION_SIZE, "a ref to %s", ref.type->name);
    } else {
        if (!name) name = luaL_typename(L, index);
        (void)snprintf(text, DESCRIPTION_SIZE, "%s %s", strchr("aeio", name[0]) ? "an" : "a", name);
    }
}

const char *kin_lua_describe(lua_State *L, int index) {
    char text[DESCRIPTION_SIZE];
    index = lua_absindex(L, index);
    luaL_checkstack(L, 8, NULL);
    switch (lua_type(L, index)) {
    case LUA_TNONE:
    case LUA_TNIL: (void)snprintf(text, sizeof text, "nil"); break;
    case LUA_TBOOLEAN: (void)snprintf(text, sizeof text, lua_toboolean(L, index) ? "true" : "false"); break;
    case LUA_TNUMBER: describe_number(L, index, text); break;
    case LUA_TSTRING:
        (void)snprintf(text, sizeof text, "\"%.*s%s\"", MAX_QUOTED, lua_tostring(L, index),
                       lua_rawlen(L, index) > MAX_QUOTED ? "..." : "");
        break;
    default: describe_object(L, index, text); break;
    }
    lua_pushstring(L, text);
    return lua_tostring(L, -1);
}

void kin_lua_expected(lua_State *L, int index, const char *what) {
    kin_lua_error(L, "expected %s, got %s", what, kin_lua_describe(L, index));
}

void kin_lua_name_subject(char *subject, const char *owner, const char *field, kin_entity entity) {
    int length = snprintf(subject, KIN_LUA_SUBJECT_SIZE, "%.*s%s%.*s", KIN_MAX_NAME_LENGTH, owner, field ? "." : "",
                          KIN_MAX_NAME_LENGTH, field ? field : "");
    if (entity)
        (void)snprintf(subject + length, KIN_LUA_SUBJECT_SIZE - (size_t)length, " of entity " KIN_LUA_ID, entity);
}

void kin_lua_raise_takes(lua_State *L, int index, const char *owner, const char *field, kin_entity entity,
                         const char *what) {
    char subject[KIN_LUA_SUBJECT_SIZE];
    kin_lua_name_subject(subject, owner, field, entity);
    kin_lua_error(L, "%s takes %s, got %s", subject, what, kin_lua_describe(L, index));
}

void kin_lua_bad_value(lua_State *L, int index, const char *owner, const char *field, kin_scalar scalar,
                       kin_entity entity) {
    static const char *const takes[] = {
        [KIN_F32] = "a number (f32)",
        [KIN_F64] = "a number (f64)",
        [KIN_I8] = "an integer from -128 to 127 (i8)",
        [KIN_I16] = "an integer from -32768 to 32767 (i16)",
        [KIN_I32] = "an integer from -2147483648 to 2147483647 (i32)",
        [KIN_I64] = KIN_LUAJIT ? "an integer from -2^53 to 2^53 (i64)" : "an integer (i64)",
        [KIN_U8] = "an integer from 0 to 255 (u8)",
        [KIN_U16] = "an integer from 0 to 65535 (u16)",
        [KIN_U32] = "an integer from 0 to 4294967295 (u32)",
        [KIN_BOOL] = "a boolean",
        [KIN_ENTITY] = "an entity",
        [KIN_STRING] = "a string",
        [KIN_ANY] = "any value",
    };
    kin_lua_raise_takes(L, index, owner, field, entity, takes[scalar]);
}

void kin_lua_refuse_i64(lua_State *L, int64_t value) {
    kin_lua_error(L, "an i64 holds %" PRId64 ", but LuaJIT reads exactly only those from -2^53 to 2^53", value);
}

void kin_lua_raise(lua_State *L, kin_lua_world *world, kin_status status, kin_type type, kin_entity entity) {
    kin_world *core = kin_lua_core(L, world);
    const char *text = world->guest ? kin_status_text(status) : kin_world_error(core, status);
    char subject[32], plain[64];
    (void)snprintf(subject, sizeof subject, "entity " KIN_LUA_ID, entity);
    if (status == KIN_ERR_SEALED && kin_layout_of(core)->guard & KIN_GUARD_ASKING) {
        text = "can_add may read the world, but not change it";
    } else if (status == KIN_ERR_SEALED && kin_layout_of(core)->hook_depth > 0) {
        text = "not allowed inside migrate, encode or decode, or during a save or load";
    } else if (status == KIN_ERR_SEALED) {
        text = "a script's body only declares; change entities in world:once(key, fn)";
    } else if (status == KIN_ERR_FROZEN) {
        text = "structural changes are not allowed inside each_chunk";
    } else if ((status == KIN_ERR_DEAD || status == KIN_ERR_NOT_LOADED) && entity && !kin_alive(core, entity)) {
        (void)snprintf(plain, sizeof plain, "%s is not %s", subject, status == KIN_ERR_DEAD ? "alive" : "loaded");
        text = plain;
    }

    const kin_type_info *info = type ? kin_type_describe(core, type) : NULL;
    bool add_type = info && !strstr(text, info->name);
    bool add_entity = entity && !strstr(text, subject + strlen("entity "));
    if (add_type && add_entity) kin_lua_error(L, "%s (%s of %s)", text, info->name, subject);
    if (add_type || add_entity) kin_lua_error(L, "%s (%s)", text, add_type ? info->name : subject);
    kin_lua_error(L, "%s", text);
}

static int lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Counts the edits that turn one name into the other. Swapping neighbours costs 1, and changing case costs 0. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t rows[3][KIN_MAX_NAME_LENGTH + 1];
    for (size_t i = 0; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *last = rows[(i + 2) % 3], *before_last = rows[(i + 1) % 3];
        for (size_t j = 0; j <= b_length; j++) {
            row[j] = i + j;
            if (i == 0 || j == 0) continue;
            row[j] = smaller(smaller(last[j], row[j - 1]) + 1, last[j - 1] + (lower(a[i - 1]) != lower(b[j - 1])));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = smaller(row[j], before_last[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void kin_lua_guess_offer(kin_lua_guess *guess, const char *candidate) {
    size_t length = strlen(guess->name), candidate_length = strlen(candidate);
    if (length > KIN_MAX_NAME_LENGTH || candidate_length > KIN_MAX_NAME_LENGTH) return;
    size_t distance = edit_distance(guess->name, length, candidate, candidate_length);
    size_t longer = length > candidate_length ? length : candidate_length;
    if (distance > longer / 2 || (guess->hint[0] && distance >= guess->distance)) return;
    guess->distance = distance;
    (void)snprintf(guess->hint, sizeof guess->hint, " (did you mean '%s'?)", candidate);
}
