-- Any allocation inside a call may run a finalizer that changes or closes the world. Each call is run with the harm
-- done at its first allocation, then at its second, and so on. The sanitizers see what these assertions cannot.
local scenes = require "spec.binding.sweeps.scene"

-- A turn costs a full collection for each earlier allocation. So a long call is harmed at each of its first allocations,
-- and then at ever wider steps. LuaJIT's collections take longer. KIN_SWEEP=full leaves out no allocation.
local DENSE_TURNS = os.getenv("KIN_SWEEP") == "full" and math.huge or jit and 25 or 75

local HARMS = {
  closes = function(s)
    s.world:close()
  end,
  destroys = function(s)
    s.world:query():destroy()
  end,
  redeclares = function(s)
    pcall(s.world.remove_system, s.world, "s")
    s.world:links("New", { inverse = "New" })
    s.world:component("Item", { aaa = "f64[40]", count = "i64", extra = "any" })
    s.world:buffer("Bag", { aaa = "string", count = "f64" })
  end,
}

-- Returns whether the call lasted long enough to be harmed.
local function harm_at(turn, call, harm)
  local scene, armed, harmed = scenes.new(), true, false
  local function finalizer()
    turn = turn - 1
    if armed and turn > 0 then
      scenes.on_collect(finalizer)
    elseif armed then
      harmed = true
      pcall(harm, scene)
    end
  end
  local relax = scenes.hurry_collector()
  scenes.on_collect(finalizer)
  local ok, message = pcall(call, scene)
  armed = false
  relax()

  assert(ok or (harmed and type(message) == "string"), message)
  if pcall(scene.world.count, scene.world) then
    scenes.check(scene.world)
    scene.world:close()
  end
  return harmed
end

local harm = HARMS[arg[1]]
for name, call in pairs(scenes.CALLS) do
  local turn = 1
  while harm_at(turn, call, harm) do
    turn = turn + 1 + math.floor(math.max(turn - DENSE_TURNS, 0) / 3)
  end
  assert(turn > 1, name .. " ran no finalizer")
end
