-- Metamethods that traces can inline for each_chunk's columns of numbers. The binding's own take everything else.
local ffi = require "ffi"
local core = require "kin.ffi.api"
local scalars = require "kin.ffi.scalars"

core.register_module(...)

local type, tonumber, floor, cast = type, tonumber, math.floor, ffi.cast
local glue, locate_column, column_id = core.glue, core.api.locate_column, core.api.column_id
local Location = ffi.typeof("kin_ffi_location")
local I64 = scalars.by_name.i64

---@class kin.ffi.View
---@field location table a kin_ffi_location
---@field scalar kin.ffi.Scalar
---@field high number the greatest number that it takes
---@field read_only boolean

---Maps a column, such as `pos.x`, to its view.
---@type table<userdata, kin.ffi.View>
local views = setmetatable({}, { __mode = "k" })

---Maps a type's columns, such as `pos`, to a table of its single columns by name. `pos` keeps those alive already, and
---holding them weakly here lets their world be collected.
---@type table<userdata, table<any, userdata>>
local columns_of = setmetatable({}, { __mode = "k" })
local WEAK_VALUES = { __mode = "v" }

---@param column userdata
---@param location table
---@return boolean
local function is_located(column, location)
  local run = location.run
  return run[0] == location.first_slot and run[1] == location.count and location.epoch[0] == location.stamp
    or locate_column(column, location) ~= 0
end

---Returns a pointer to the column's cells if `i` is a valid position in the current run, and otherwise false. No
---structural change is allowed during each_chunk, so the pointer stays valid even if a finalizer runs.
---@param column userdata
---@param view kin.ffi.View
---@param i any
---@return ffi.cdata*|false
local function cells_with(column, view, i)
  local location = view.location
  return type(i) == "number"
    and is_located(column, location)
    and i >= 1
    and i <= location.count
    and floor(i) == i
    and cast(view.scalar.pointer, location.cells)
end

---@param columns userdata
---@param name any
---@param column userdata
local function remember(columns, name, column)
  local scalar_name, read_only, last_position = glue.column_scalar(column)
  local location = scalar_name and Location()
  if location and locate_column(column, location) ~= 0 then
    local scalar = scalars.by_name[scalar_name]
    views[column] = { location = location, scalar = scalar, high = last_position or scalar.high, read_only = read_only }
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
      -- An i64 at or beyond these limits may have been rounded by `tonumber`, so the binding reads it instead.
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
      if value >= scalar.low and value <= view.high and (not scalar.whole or floor(value) == value) then
        cells[i - 1] = value
        return
      end
    end
    return slow_assign(column, i, value)
  end

  function columns_metatable.__index(columns, name)
    local known = columns_of[columns]
    local column = known and known[name]
    if column and is_located(column, views[column].location) then
      return column
    end
    column = slow_find(columns, name)
    remember(columns, name, column)
    return column
  end
end
