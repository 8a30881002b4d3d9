/* Names the site (the place that holds a value being saved or loaded), and calls its type's `encode` or `decode`. */
#include "lua/errors.h"
#include "methods/declarations.h"
#include "snapshot/transfer.h"

#include <stdio.h>
#include <string.h>

void kin_lua_name_site(const kin_lua_transfer *transfer, char name[KIN_LUA_SITE_SIZE]) {
    const kin_object_site *site = transfer->site;
    const kin_type_info *type = kin_type_describe(transfer->world->core, site->type);
    if (type && site->topic) {
        (void)snprintf(name, KIN_LUA_SITE_SIZE, "%s in a delayed command", type->name);
    } else if (type) {
        bool whole = type->kind == KIN_OBJECT;
        (void)snprintf(name, KIN_LUA_SITE_SIZE, "%s%s%s of entity " KIN_LUA_ID, type->name, whole ? "" : ".",
                       whole ? "" : site->field, site->entity);
    } else if (strcmp(site->topic, KIN_TOPIC_STATE) == 0) {
        (void)snprintf(name, KIN_LUA_SITE_SIZE, "the systems' self.saved");
    } else {
        (void)snprintf(name, KIN_LUA_SITE_SIZE, "%s '%s'", site->topic, site->name);
    }
}

void kin_lua_apply_codec(lua_State *L, const kin_lua_transfer *transfer, const char *option) {
    const kin_object_site *site = transfer->site;
    if (!site->type) return;
    if (!kin_lua_push_type_option(L, transfer->world, site->type, option)) {
        lua_pop(L, 1);
        return;
    }
    lua_insert(L, -2);
    lua_pushstring(L, site->field);
    kin_lua_push_integer(L, site->version);
    bool raised = lua_pcall(L, 3, 1, 0) != LUA_OK;
    if (!raised && !lua_isnil(L, -1)) return;
    char name[KIN_LUA_SITE_SIZE];
    kin_lua_name_site(transfer, name);
    if (!raised) kin_lua_error(L, "%s returned nil for %s", option, name);
    if (lua_type(L, -1) == LUA_TSTRING) {
        lua_pushfstring(L, " (in %s of %s)", option, name);
        lua_concat(L, 2);
    }
    lua_error(L);
}
