-- How the overlay reads and writes each scalar. Strings and objects are written through the C API.
local ffi = require "ffi"
local glue = require("kin.ffi.api").glue

---@class kin.ffi.Scalar
---@field pointer ffi.ctype*
---@field low number the least number that it takes
---@field high number
---@field whole boolean whether it takes only integers
---@field read string statements that return the value of `cells[at]`, or leave that to the binding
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
    read = "return (tonumber(cells[at]))",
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
bool.read, bool.accepts, bool.stored = "return cells[at] ~= 0", 'type(value) == "boolean"', "value and 1 or 0"

local entity = integer("int64_t", 1, 2 ^ 46 - 1)
entity.read = "local id = tonumber(cells[at]); return id ~= 0 and id or nil"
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

---These are read in 32-bit halves, since that allocates nothing and so runs no finalizer.
---@param read string
---@return kin.ffi.Scalar
local function owned(read)
  local scalar = float("uint32_t")
  scalar.read, scalar.accepts = read, "false"
  return scalar
end

scalars.by_name.any = owned [[
  local object = cells[2 * at]
  local objects = objects_of[tonumber(ref.kin_epoch)]
  if objects and epoch[0] == now and cells[2 * at] == object then return objects[object] end]]

-- Fetching the pointer may run a finalizer that replaces the text, so the cell is compared afterwards.
scalars.by_name.string = owned [[
  local low, high, size = cells[4 * at], cells[4 * at + 1], cells[4 * at + 2]
  if size == 0 then return "" end
  local pointers = cast(Pointers, cells)
  local bytes = epoch[0] == now and pointers[2 * at]
  if epoch[0] == now and cells[4 * at] == low and cells[4 * at + 1] == high and cells[4 * at + 2] == size then
    return (to_string(bytes, size))
  end]]

---Adds to `values` what the snippets above name, and each pointer type under its scalar's name.
---@param values table<string, any>
---@return table<string, any>
function scalars.with_helpers(values)
  values.type, values.tonumber, values.floor, values.cast = type, tonumber, math.floor, ffi.cast
  values.to_string, values.Pointers, values.objects_of = ffi.string, ffi.typeof("const char **"), glue.objects
  for name, scalar in pairs(scalars.by_name) do
    values[name] = scalar.pointer
  end
  return values
end

-- Older LuaJITs can miscompile `pairs`.
jit.off(scalars.with_helpers)

return scalars
