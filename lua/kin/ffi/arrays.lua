-- The loops that copy spawn_many's long arrays, for bindings/ffi/arrays.c.
local ffi = require "ffi"
local core = require "kin.ffi.api"
local scalars = require "kin.ffi.scalars"

core.register_module(...)

local cast, tonumber = ffi.cast, tonumber
local Ids = scalars.by_name.entity.pointer

local READER = [[
return function(array, address, count)
  local cells = cast(%s, address)
  for i = 1, count do
    local value = rawget(array, i)
    if not (%s) then return false end
    cells[i - 1] = %s
  end
  return true
end]]

---The copying loops, by scalar name. Each scalar has its own generated loop, so that it also gets its own trace.
---@type table<string, function>
local readers = {}

local arrays = {}

---@param array table
---@param address lightuserdata
---@param count integer
---@param scalar_id integer
---@return boolean done false if some item is left to the binding
function arrays.read(array, address, count, scalar_id)
  local name = core.constants[scalar_id]
  if not readers[name] then
    local scalar = scalars.by_name[name]
    local source = READER:format(name, scalar.accepts, scalar.stored)
    readers[name] = core.generate("array", source, scalars.with_helpers { rawget = rawget })
  end
  return (readers[name](array, address, count))
end

---@param array table
---@param address lightuserdata
---@param count integer
---@return true
function arrays.fill_entities(array, address, count)
  local ids = cast(Ids, address)
  for i = 1, count do
    array[i] = tonumber(ids[i - 1])
  end
  return true
end

return arrays
