-- A call may start anywhere in a Lua stack: where a callback has to grow it, which can run a finalizer, and where it
-- cannot grow any more. Calls are made at many distances from both places; the argument is the step between them.
local scenes = require "spec.binding.sweeps.scene"

local unpack = table.unpack or unpack

local function nothing() end

-- Calls `fn` with `room` more values on the stack.
local function above(room, fn)
  return (function(...) -- luacheck: no unused args
    return (fn())
  end)(unpack({}, 1, room))
end

-- The finalizer runs callbacks of its own, while the call's callback is about to start.
local function growing()
  local scene, heard = scenes.new(), 0
  local world, armed = scene.world, true
  world:tag("Inner", { on_add = nothing })
  world:tag("Outer", {
    on_add = function()
      heard = heard + 1
    end,
  })
  local function finalizer()
    if armed then
      world:destroy(world:spawn { Inner = true })
      scenes.on_collect(finalizer)
    end
  end
  local function call()
    world:set(scene.e, "Outer", true)
    world:remove(scene.e, "Outer")
  end
  local relax = scenes.hurry_collector()
  scenes.on_collect(finalizer)
  for room = 1, 100 do
    coroutine.wrap(above)(room, call)
    assert(heard == room, "a hook was lost")
  end
  armed = false
  relax()
  scenes.check(world)
  world:close()
end

-- LuaJIT's stack is short enough to fill. Some of its releases raise from lua_checkstack.
local function full()
  local function try(room, name)
    local scene = scenes.new()
    pcall(above, room, function()
      scenes.CALLS[name](scene)
    end)
    scenes.check(scene.world)
    local closed, message = pcall(scene.world.close, scene.world)
    assert(closed, name .. ": " .. tostring(message))
  end
  local function descend()
    if pcall(above, 1500, nothing) then
      return (above(1000, descend))
    end
    local edge = 0
    while pcall(above, edge, nothing) do
      edge = edge + 1
    end
    for name in pairs(scenes.CALLS) do
      for room = edge - 120, edge, tonumber(arg[1]) do
        try(room, name)
      end
    end
  end
  descend()
end

growing()
if jit then
  -- LuaJIT 2.1.0-beta3 itself can crash when the stack overflows just as a trace exits.
  jit.off()
  jit.flush()
  full()
end
