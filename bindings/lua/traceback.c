/*
 * Source locations and tracebacks that show only the user's stack frames. luaL_traceback would add kin's own frames,
 * and on Lua 5.4 it searches every loaded module for each function's name.
 */
#include "lua/traceback.h"

#include <string.h>

#include "lua/errors.h"

enum {
    MAX_LINES = 24,
    MAX_LEVELS = 200
};

static const char HEADING[] = "\nstack traceback:";

static bool read_frame(lua_State *L, int level, lua_Debug *frame) {
    return level <= MAX_LEVELS && lua_getstack(L, level, frame) && lua_getinfo(L, "Sln", frame);
}

static bool is_user_frame(lua_State *L, const lua_Debug *frame) {
    return frame->currentline > 0 && !kin_lua_is_hidden(L, frame->source);
}

/*
 * Pushes a traceback line. Lua takes a function's name from the code that calls it, so `named` is set only if the
 * caller is the user's code.
 */
static void push_line(lua_State *L, const lua_Debug *frame, bool named) {
    if (frame->currentline > 0)
        lua_pushfstring(L, "\n\t%s:%d: in ", frame->short_src, frame->currentline);
    else
        lua_pushfstring(L, "\n\t%s: in ", frame->short_src);
    if (named)
        lua_pushfstring(L, "function '%s'", frame->name);
    else if (frame->what[0] == 'm')
        lua_pushliteral(L, "main chunk");
    else
        lua_pushfstring(L, "function <%s:%d>", frame->short_src, frame->linedefined);
}

void kin_lua_add_traceback(lua_State *L) {
    if (strstr(lua_tostring(L, -1), HEADING)) return;
    luaL_checkstack(L, 2 * MAX_LINES + 8, NULL);
    int text = lua_gettop(L), lines = 0;
    lua_pushstring(L, HEADING);
    lua_Debug frame, caller;
    bool more = read_frame(L, 1, &caller);
    for (int level = 2; more && lines < MAX_LINES; level++) {
        frame = caller;
        more = read_frame(L, level, &caller);
        bool named = frame.name && more && is_user_frame(L, &caller);
        if (frame.what[0] == 'C' ? !named : !is_user_frame(L, &frame)) continue;
        push_line(L, &frame, named);
        lines++;
    }
    if (more) lua_pushliteral(L, "\n\t...");
    lua_concat(L, lua_gettop(L) - text + 1);
}

int kin_lua_with_traceback(lua_State *L) {
    luaL_checkstring(L, 1);
    lua_settop(L, 1);
    kin_lua_add_traceback(L);
    return 1;
}

int kin_lua_caller(lua_State *L) {
    lua_Debug frame;
    for (int level = 1; read_frame(L, level, &frame); level++) {
        if (!is_user_frame(L, &frame)) continue;
        lua_pushfstring(L, "%s:%d", frame.short_src, frame.currentline);
        return 1;
    }
    return 0;
}
