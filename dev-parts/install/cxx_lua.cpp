// Hosts kin on a Lua that was compiled as C++, whose errors are exceptions that pass through kin's frames.
#include <kin/host.h>
#include <lua.hpp>

#include <cstdio>
#include <stdexcept>

static int destroyed;

struct guard {
    ~guard() {
        destroyed++;
    }
};

static const char script[] = R"(
    local Health = world:component("Health", { hp = "f32" })
    local e = world:spawn { Health = {} }
    for _, fail in ipairs { raise, throw } do
      for _ = 1, 100 do
        assert(not pcall(function() world:query(Health):each(function(_, h) h.hp = h.hp + 1; fail() end) end))
      end
      local Cursed = world:tag("Cursed", { on_add = fail })
      assert(not pcall(world.add, world, world:spawn(), Cursed))
    end
    assert(world:get(e, Health).hp == 200 and world:validate())
    world:system("broken", { update = throw })
)";

int main() {
    kin_host *host;
    if (kin_host_new(nullptr, &host) != KIN_OK) return 1;
    lua_register(kin_host_lua(host), "raise", [](lua_State *L) {
        guard held;
        return luaL_error(L, "raised");
    });
    lua_register(kin_host_lua(host), "throw", [](lua_State *) -> int {
        guard held;
        throw std::runtime_error("thrown");
    });
    const bool works = kin_host_eval(host, script) == KIN_OK && kin_host_update(host, 1) == KIN_ERR_SCRIPT;
    if (!works || destroyed != 203) std::fprintf(stderr, "%d destructors ran: %s\n", destroyed, kin_host_error(host));
    return kin_host_free(host) != KIN_OK || !works || destroyed != 203;
}
