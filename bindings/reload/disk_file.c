/* Polls a file for changes. A poll of an unchanged file costs one `stat`. */
#include "kin/unstable/platform.h"
#include "lua/class.h"
#include "reload/support.h"

#include <string.h>

/*
 * A file's stamp (kin_file_stamp) includes its times of change, so two saves within one tick of the file system's clock
 * can leave the same stamp. An unchanged stamp therefore proves that the text is unchanged only if the text was read at
 * least a tick after the stamp was first seen. A tick is two seconds on FAT, and far less elsewhere.
 */
static const double FINE_TICK = 0.05;
static const double COARSE_TICK = 2.05;

typedef struct disk_file {
    kin_file_stamp stamp;
    double trusted_from;
    bool seen;
    bool trusted;
    kin_file_contents contents; /* kept here for __gc to free, because pushing the text may raise */
    char path[];
} disk_file;

static double tick_of(const kin_file_stamp *stamp) {
    const int64_t second = 1000000000;
    return stamp->modified_ns % second || stamp->changed_ns % second ? FINE_TICK : COARSE_TICK;
}

static int file_poll(lua_State *L);

static int file_gc(lua_State *L) {
    disk_file *file = lua_touserdata(L, 1);
    kin_file_contents_free(&file->contents);
    file->contents = (kin_file_contents){0};
    return 0;
}

static const luaL_Reg METAMETHODS[] = {{"__gc", file_gc}, {NULL, NULL}};
static const luaL_Reg METHODS[] = {{"poll", file_poll}, {NULL, NULL}};
static const kin_lua_class DISK_FILE = {"watched file", "file:", METAMETHODS, METHODS};

static int file_poll(lua_State *L) {
    disk_file *file = kin_lua_check(L, 1, &DISK_FILE);
    kin_file_stamp stamp;
    bool exists = kin_file_stamp_read(file->path, &stamp);
    bool same = file->seen && memcmp(&stamp, &file->stamp, sizeof stamp) == 0;
    if (same && file->trusted) return 0;

    double now = kin_clock_seconds();
    if (!same) file->trusted_from = now + tick_of(&stamp);
    file->stamp = stamp;
    file->seen = true;
    file->trusted = false;
    file_gc(L);
    kin_file_error error;
    if (!kin_file_read(file->path, &file->contents, &error)) {
        lua_pushboolean(L, false);
        lua_pushstring(L, error.message);
        file->trusted = !exists; /* an existing file may be locked only briefly, so it is read again */
        return 2;
    }
    lua_pushlstring(L, file->contents.bytes, file->contents.size);
    file_gc(L);
    file->trusted = exists && now >= file->trusted_from;
    return 1;
}

int kin_lua_disk_file(lua_State *L) {
    size_t length;
    const char *path = luaL_checklstring(L, 1, &length);
    disk_file *file = kin_lua_new(L, &DISK_FILE, sizeof *file + length + 1, NULL);
    memcpy(file->path, path, length + 1);
    return 1;
}

int kin_lua_same_file(lua_State *L) {
    kin_file_stamp first, second;
    bool exist =
        kin_file_stamp_read(luaL_checkstring(L, 1), &first) && kin_file_stamp_read(luaL_checkstring(L, 2), &second);
    lua_pushboolean(L, exist && memcmp(&first, &second, sizeof first) == 0);
    return 1;
}
