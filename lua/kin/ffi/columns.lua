-- Metamethods that traces can inline for each_chunk's columns of numbers. The binding's own take everything else.
local ffi = require "ffi"
local core = require "kin.ffi.api"
local scalars = require "kin.ffi.scalars"

core.enrol(...)

local type, tonumber, floor, cast = type, tonumber, math.floor, ffi.cast
local glue, aim_column, column_id = core.glue, core.api.aim, core.api.column_id
local Aim = ffi.typeof("kin_ffi_aim")
local I64 = scalars.by_name.i64

---@class kin.ffi.View
---@field aim table a kin_ffi_aim
---@field scalar kin.ffi.Scalar
---@field read_only boolean

---By `pos.x`.
---@type table<userdata, kin.ffi.View>
local views = setmetatable({}, { __mode = "k" })

---By `pos`, and then by name. The columns belong to `pos` already, so holding them weakly keeps no world alive.
---@type table<userdata, table<any, userdata>>
local columns_of = setmetatable({}, { __mode = "k" })
local WEAK_VALUES = { __mode = "v" }

---@param column userdata
---@param aim table
---@return boolean
local function is_aimed(column, aim)
  local run = aim.run
  return run[0] == aim.first_slot and run[1] == aim.count and aim.epoch[0] == aim.stamp or aim_column(column, aim) ~= 0
end

---No structure can change during each_chunk, so the pointer stays good even if a finalizer runs.
---@param column userdata
---@param view kin.ffi.View
---@param i any
---@return ffi.cdata*|false
local function cells_with(column, view, i)
  local aim = view.aim
  return type(i) == "number"
    and is_aimed(column, aim)
    and i >= 1
    and i <= aim.count
    and floor(i) == i
    and cast(view.scalar.pointer, aim.cells)
end

---@param columns userdata
---@param name any
---@param column userdata
local function remember(columns, name, column)
  local scalar, read_only = glue.column_scalar(column)
  local aim = scalar and Aim()
  if aim and aim_column(column, aim) ~= 0 then
    views[column] = { aim = aim, scalar = scalars.by_name[scalar], read_only = read_only }
    columns_of[columns] = columns_of[columns] or setmetatable({}, WEAK_VALUES)
    columns_of[columns][name] = column
  end
end

---@param column_metatable table
---@param columns_metatable table
return function(column_metatable, columns_metatable)
  local slow_index, slow_assign, slow_find =
    column_metatable.__index, column_metatable.__newindex, columns_metatable.__index

  function column_metatable.__index(column, i)
    local view = views[column]
    local cells = view and cells_with(column, view, i)
    if cells then
      local number = tonumber(cells[i - 1])
      -- A larger i64 may have been rounded, so the binding decides about it.
      if view.scalar ~= I64 or (number > I64.low and number < I64.high) then
        return number
      end
    end
    local id = type(i) == "number" and column_id(column, i) or -1
    if id > 0 then
      return id
    end
    return slow_index(column, i)
  end

  function column_metatable.__newindex(column, i, value)
    local view = views[column]
    local cells = view and not view.read_only and type(value) == "number" and cells_with(column, view, i)
    if cells then
      local scalar = view.scalar
      if value >= scalar.low and value <= scalar.high and (not scalar.whole or floor(value) == value) then
        cells[i - 1] = value
        return
      end
    end
    return slow_assign(column, i, value)
  end

  function columns_metatable.__index(columns, name)
    local known = columns_of[columns]
    local column = known and known[name]
    if column and is_aimed(column, views[column].aim) then
      return column
    end
    column = slow_find(columns, name)
    remember(columns, name, column)
    return column
  end
end
