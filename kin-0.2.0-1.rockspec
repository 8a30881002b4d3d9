rockspec_format = "3.0"
package = "kin"
version = "0.2.0-1"

-- `luarocks make` builds the checkout. For a source rock, docs/install.md makes this archive and its path absolute.
source = { url = "file://kin-0.2.0.tar.gz" }

description = {
  summary = "An entity component system with links between entities, on a C core",
  detailed = "For Lua 5.4, 5.5 and LuaJIT: components, links with hooks, queries, systems, jobs, saves and reloads.",
  license = "MIT",
  labels = { "ecs", "game" },
}

-- LuaJIT counts as 5.1. The build refuses the other versions in this range.
dependencies = { "lua >= 5.1, < 5.6" }

external_dependencies = {
  XXHASH = { header = "xxhash.h" },
  CGLM = { header = "cglm/cglm.h" },
}

build = {
  type = "cmake",
  variables = {
    CMAKE_BUILD_TYPE = "Release",
    CMAKE_INSTALL_PREFIX = "$(PREFIX)",
    KIN_SHARED_LIBS = "OFF",
    KIN_XXHASH_INCLUDE_DIR = "$(XXHASH_INCDIR)",
    KIN_CGLM_INCLUDE_DIR = "$(CGLM_INCDIR)",
    KIN_ROCK_LUA_INCDIR = "$(LUA_INCDIR)",
    KIN_ROCK_LIBDIR = "$(LIBDIR)",
    KIN_ROCK_LUADIR = "$(LUADIR)",
  },
  platforms = {
    windows = { variables = { KIN_ROCK_LUA_LIBRARY = "$(LUA_LIBDIR)/$(LUALIB)" } },
  },
}
