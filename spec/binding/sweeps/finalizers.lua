-- Any allocation inside a call may run a finalizer that changes or closes the world. Each call is run with the harm
-- done at its first allocation, then at its second, and so on. The sanitizers see what these assertions cannot.
local scenes = require "spec.binding.sweeps.scene"

local HARMS = {
  closes = function(s)
    s.world:close()
  end,
  destroys = function(s)
    s.world:query():destroy()
  end,
  redeclares = function(s)
    s.world:component("Item", { aaa = "f64[40]", count = "i64", extra = "any" })
    s.world:buffer("Bag", { aaa = "string", count = "f64" })
  end,
}

local function on_collect(fn)
  if newproxy then
    getmetatable(newproxy(true)).__gc = fn
  else
    setmetatable({}, { __gc = fn })
  end
end

-- Makes each allocation run a whole collection, and returns a function that undoes that.
local function hurry_collector()
  local pause, speed = collectgarbage("setpause", 0), collectgarbage("setstepmul", jit and 0 or 1000)
  if not jit then
    collectgarbage("incremental", 0, 0, 40)
  end
  collectgarbage()
  return function()
    collectgarbage("setpause", pause)
    collectgarbage("setstepmul", speed)
    if not jit then
      collectgarbage("incremental", 0, 0, 13)
    end
  end
end

-- Returns whether the call lasted long enough to be harmed.
local function harm_at(turn, call, harm)
  local scene, armed, harmed = scenes.new(), true, false
  local function finalizer()
    turn = turn - 1
    if armed and turn > 0 then
      on_collect(finalizer)
    elseif armed then
      harmed = true
      pcall(harm, scene)
    end
  end
  local relax = hurry_collector()
  on_collect(finalizer)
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
    turn = turn + 1
  end
  assert(turn > 1, name .. " ran no finalizer")
end
