-- How the overlay reads and writes each scalar that the FFI can handle. Strings and objects stay with the C API.
local ffi = require "ffi"

---@class kin.ffi.Scalar
---@field pointer ffi.ctype*
---@field low number the least number that it takes
---@field high number
---@field whole boolean whether it takes only integers
---@field read string statements that return the value of the cell `%s`
---@field accepts string a test of `value`; what fails it goes to the binding, which stores it or raises
---@field stored string what is assigned to the cell

---A NaN is left to the binding. It stores a canonical one, so that snapshots are the same on every runtime.
---@param ctype string
---@return kin.ffi.Scalar
local function float(ctype)
  return {
    pointer = ffi.typeof(ctype .. " *"),
    low = -math.huge,
    high = math.huge,
    whole = false,
    read = "return (tonumber(%s))",
    accepts = 'type(value) == "number" and value == value',
    stored = "value",
  }
end

---@param ctype string
---@param low number
---@param high number
---@return kin.ffi.Scalar
local function integer(ctype, low, high)
  local scalar = float(ctype)
  scalar.low, scalar.high, scalar.whole = low, high, true
  scalar.accepts = ('type(value) == "number" and value >= %.0f and value <= %.0f and floor(value) == value'):format(
    low,
    high
  )
  return scalar
end

local bool = integer("uint8_t", 0, 1)
bool.read, bool.accepts, bool.stored = "return %s ~= 0", 'type(value) == "boolean"', "value and 1 or 0"

local entity = integer("int64_t", 1, 2 ^ 46 - 1)
entity.read = "local id = tonumber(%s); return id ~= 0 and id or nil"
entity.accepts, entity.stored = ('(type(value) == "nil" or %s)'):format(entity.accepts), "value or 0"

local scalars = {}

---@type table<string?, kin.ffi.Scalar>
scalars.by_name = {
  f32 = float("float"),
  f64 = float("double"),
  i8 = integer("int8_t", -2 ^ 7, 2 ^ 7 - 1),
  i16 = integer("int16_t", -2 ^ 15, 2 ^ 15 - 1),
  i32 = integer("int32_t", -2 ^ 31, 2 ^ 31 - 1),
  i64 = integer("int64_t", -2 ^ 53, 2 ^ 53),
  u8 = integer("uint8_t", 0, 2 ^ 8 - 1),
  u16 = integer("uint16_t", 0, 2 ^ 16 - 1),
  u32 = integer("uint32_t", 0, 2 ^ 32 - 1),
  bool = bool,
  entity = entity,
}

---Adds to `values` what the snippets above name, and each pointer type under its scalar's name.
---@param values table<string, any>
---@return table<string, any>
function scalars.with_helpers(values)
  values.type, values.tonumber, values.floor, values.cast = type, tonumber, math.floor, ffi.cast
  for name, scalar in pairs(scalars.by_name) do
    values[name] = scalar.pointer
  end
  return values
end

-- Older LuaJITs can miscompile `pairs`.
jit.off(scalars.with_helpers)

return scalars
