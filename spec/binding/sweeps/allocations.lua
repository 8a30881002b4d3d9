-- Runs each call again and again, with a later allocation of Lua's failing each time. LeakSanitizer finds leaks in C.
local faults = require "spec.support.faults"
local scenes = require "spec.binding.sweeps.scene"

-- Older LuaJITs crash when an allocation fails inside a trace. Unlike jit.off(), this keeps the FFI overlay at work.
if jit and jit.opt then
  jit.opt.start("maxrecord=0")
  jit.flush()
end

-- Past this many allocations, a call fails at ever wider steps. KIN_SWEEP=full leaves out none.
local DENSE_TURNS = os.getenv("KIN_SWEEP") == "full" and math.huge or 80

local COUNTS = { once = jit and 1 or 2, for_good = 1e9 }

-- Returns the world, emptied, and whether the call lasted long enough to fail.
local function fail_at(turn, name, call, kept)
  local scene = scenes.new()
  local world = scene.world
  local failed, ok, message = faults.call(turn, COUNTS[arg[1]], call, scene)
  -- Lua 5.4 does not say why a stack could not grow.
  local is_explained = tostring(message):find("memory") or tostring(message):find("stack overflow")
  assert(ok or (failed and is_explained), name .. ": " .. tostring(message))
  scenes.check(world)
  if world:alive(scene.e) then
    call(scene)
  end
  world:query():destroy()
  world:component("Item", {})
  kept[scene.token] = true
  return world, failed
end

for name, call in pairs(scenes.CALLS) do
  local turn = 0
  repeat
    turn = turn + 1 + math.floor(math.max(turn - DENSE_TURNS, 0) / 8)
    local kept = setmetatable({}, { __mode = "k" })
    local world, failed = fail_at(turn, name, call, kept)
    collectgarbage()
    collectgarbage()
    assert(next(kept) == nil, name .. " left a value in a world that has no entities")
    world:close()
  until not failed
  assert(turn > 1, name .. " allocated nothing")
end
