-- world:spawner for fields, links and tags whose arguments are all numbers.
local ffi = require "ffi"
local native = require "kin.native"
local core = require "kin.ffi.api"

core.register_module(...)

local glue, slow_spawner = core.glue, native.world.spawner

-- The template of a spawner. LuaJIT begins no trace in a vararg function, so the work is done in `try`.
local SOURCE = [[
local function try(%s plan)
  if %s true then
    %s
    return (spawn(plan, arguments))
  end
  return 0
end
return function(plan, fallback)
  return function(%s...)
    local e = select("#", ...) == 0 and try(%s plan) or 0
    if e ~= 0 then return e end
    return fallback(%s...)
  end
end]]

local values = {
  type = type,
  select = select,
  spawn = core.api.spawn,
  arguments = ffi.new("double[?]", core.C.KIN_FFI_MAX_ARGUMENTS),
}

---Caches the functions that make spawners, by the number of arguments that the spawner takes.
---@type table<integer, fun(plan: userdata, fallback: function): function>
local makers = {}

---@param count integer
local function new_maker(count)
  local parameters, tests, stores = "", "", ""
  for i, name in ipairs(core.names("a", count)) do
    parameters = parameters .. name .. ", "
    tests = tests .. ('type(%s) == "number" and '):format(name)
    stores = stores .. ("arguments[%d] = %s; "):format(i - 1, name)
  end
  local source = SOURCE:format(parameters, tests, stores, parameters, parameters, parameters)
  return core.warm_up_maker(core.generate("spawner", source, values))
end

---@param world kin.World
---@return function
local function spawner(world, ...)
  -- The plan does not keep the world alive, but the binding's spawner does, and the overlay's spawner holds on to it.
  local fallback = slow_spawner(world, ...)
  local plan, count = glue.new_plan(world, ...)
  if not plan then
    return fallback
  end
  makers[count] = makers[count] or new_maker(count)
  return makers[count](plan, fallback)
end

return spawner
