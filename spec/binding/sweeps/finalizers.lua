-- Any allocation inside a call may run a finalizer that changes or closes the world. Each call is run again and
-- again, with the harm done at a later allocation each time. The sanitizers see what these assertions cannot.
local scenes = require "spec.binding.sweeps.scene"

-- Each run of a call makes a full collection for each of its allocations. So a long call is harmed only at every few
-- of them, to stay within this many collections. LuaJIT's take longer. KIN_SWEEP=full leaves out no allocation.
local COLLECTIONS = os.getenv("KIN_SWEEP") == "full" and math.huge or jit and 150 or 900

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

-- Returns how many finalizers ran, up to the one that did the harm.
local function harm_at(turn, call, harm)
  local scene, armed, harmed, count = scenes.new(), true, false, 0
  local function finalizer()
    count = count + 1
    if armed and count < turn then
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
  return count
end

for name, call in pairs(scenes.CALLS) do
  -- A call's first run loads modules, so it is longer than those that follow.
  local scene = scenes.new()
  call(scene)
  scene.world:close()

  local length = harm_at(math.huge, call)
  assert(length > 0, name .. " ran no finalizer")
  local step = math.min(1 + math.floor(length * length / COLLECTIONS), length)
  for harm_name, harm in pairs(HARMS) do
    for turn = math.ceil(step / 2), length, step do
      local ok, failure = pcall(harm_at, turn, call, harm)
      assert(ok, ("%s, with a finalizer that %s at turn %d: %s"):format(name, harm_name, turn, tostring(failure)))
    end
  end
end
