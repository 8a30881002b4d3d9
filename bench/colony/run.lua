-- lua run.lua [UNITS] [FRAMES]: plays this colony and that of the examples on one thread, and prints each system's
-- share of a frame. Then come the mean frame in ms, the Lua garbage of a frame in KB, and the number of entities.
local kin = require "kin"
if jit and jit.opt then
  jit.opt.start("maxtrace=16000", "maxmcode=32768")
end
local units, frames = tonumber(arg[1]) or 5000, tonumber(arg[2]) or 120

local here = arg[0]:match("^(.*[/\\])") or "./"

---@param script string
---@return number seconds of a frame
local function measure(script)
  local world = kin.world { threads = 1 }
  world:set_resource("units", units)
  assert(world:script(here .. script))
  local function play(count)
    local show = print
    rawset(_G, "print", function() end) -- silences the game's own output
    for _ = 1, count do
      world:update(1 / 60)
    end
    rawset(_G, "print", show)
  end

  play(60)
  local before, began = world:stats().systems, os.clock()
  play(frames)
  local frame = (os.clock() - began) / frames

  local rows = {}
  for name, system in pairs(world:stats().systems) do
    rows[#rows + 1] = { name = name, path = system.path, ms = (system.seconds - before[name].seconds) / frames * 1e3 }
  end
  table.sort(rows, function(a, b)
    return a.ms > b.ms
  end)
  for _, row in ipairs(rows) do
    print(("%-14s %8.3f ms  %s"):format(row.name, row.ms, row.path or ""))
  end

  collectgarbage()
  collectgarbage("stop")
  local held = collectgarbage("count")
  play(30)
  print(("%.2f ms, %.0f KB, %d entities"):format(frame * 1e3, (collectgarbage("count") - held) / 30, world:count()))
  assert(world:validate())
  world:close()
  collectgarbage("restart")
  return frame
end

print("-- bench/colony, with machinery of its own")
local own = measure("game.lua")
print("\n-- examples/colony, with kin's")
local example = measure("../../examples/colony/colony.lua")
print(("\nThe example is %.1f times as fast."):format(own / example))
