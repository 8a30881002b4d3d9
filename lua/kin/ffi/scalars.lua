-- The source text with which generated functions read and write each scalar.
--
-- The text accesses `cells[at]` in the world of `anchor`, and falls through to the code after it in any unusual case. A
-- finalizer, which might free the cells, can run at each allocation and wherever a failed test leaves a trace. So
-- `$intact`, a test that the cells still exist, comes directly before each use of them. A trace does that test only
-- once.
local ffi = require "ffi"
local bit = require "bit"
local core = require "kin.ffi.api"

core.register_module(...)

local constants = core.constants

---@class kin.ffi.Scalar
---@field pointer ffi.ctype*
---@field low number the least number that it takes
---@field high number
---@field whole boolean whether it takes only integers
---@field accepts string a test of `value`; what fails it goes to the binding, which stores it or raises
---@field stored string what is assigned to the cell
---@field read string statements that return the cell's value with `$give`
---@field write string statements that store `value` and then run `$done`

local WRITE = "if $accepts and $intact then cells[at] = $stored; $done end"

---A NaN is left to the binding. It stores a canonical one, so that snapshots are the same on every runtime.
---@param ctype string
---@return kin.ffi.Scalar
local function float(ctype)
  return {
    pointer = ffi.typeof(ctype .. " *"),
    low = -math.huge,
    high = math.huge,
    whole = false,
    accepts = 'type(value) == "number" and value == value',
    stored = "value",
    read = "if $intact then $give (tonumber(cells[at])) end",
    write = WRITE,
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
bool.read = "if $intact then $give cells[at] ~= 0 end"
bool.accepts, bool.stored = 'type(value) == "boolean"', "value and 1 or 0"
bool.write = "if $accepts then local byte = $stored; if $intact then cells[at] = byte; $done end end"

local entity = integer("int64_t", 1, constants.KIN_ENTITY_LIMIT - 1)
entity.read = "if $intact then local id = tonumber(cells[at]); $give id ~= 0 and id or nil end"
entity.accepts, entity.stored = ('(type(value) == "nil" or %s)'):format(entity.accepts), "value or 0"

-- A double may not hold an i64 at or beyond KIN_LUA_MAX_I64 exactly, so reading one is left to the binding.
local i64 = integer("int64_t", -constants.KIN_LUA_MAX_I64, constants.KIN_LUA_MAX_I64)
i64.read = [[
  if $intact then
    local number = tonumber(cells[at])
    if number > -$KIN_LUA_MAX_I64 and number < $KIN_LUA_MAX_I64 then $give number end
  end]]

-- The cells of objects and strings are read as 32-bit words, because reading 64 bits would allocate a cdata. A
-- finalizer can replace the value without changing the epoch, so the words are compared again before it is used.
local any = float("int32_t")
any.read = [[
  local objects = objects_of[anchor.number]
  if objects and $intact then
    local object = cells[2 * at]
    local found = objects[object]
    if $intact and cells[2 * at] == object then $give found end
  end]]
any.write = [[
  local objects, is_nil = objects_of[anchor.number], type(value) == "nil"
  if objects and $intact then
    local object = cells[2 * at]
    if object ~= 0 and not is_nil then
      if $intact and cells[2 * at] == object then objects[object] = value; $done end
    elseif object == 0 and is_nil then
      $done
    else
      staged[1] = value
      if $intact and assign_staged(anchor, cells, at) ~= 0 then staged[1] = false; $done end
      staged[1] = false
    end
  end]]

local text = float("int32_t")
text.read = [[
  local pointers = cast(Pointers, cells)
  if $intact then
    local low, high, size = cells[4 * at], cells[4 * at + 1], cells[4 * at + 2]
    if cells[4 * at + 3] == 0 and size >= 0 and $intact then
      local bytes = pointers[2 * at]
      if $intact and cells[4 * at] == low and cells[4 * at + 1] == high and cells[4 * at + 2] == size then
        $give (to_string(bytes, size))
      end
    end
  end]]
text.write = [[
  if type(value) == "string" and $intact and assign_text(anchor, cells, at, value, #value) ~= 0 then $done end]]

-- An enum's cell holds a position. `$names` maps each position to its name, and each name to its position.
local enum = integer("uint8_t", 0, 2 ^ 8 - 1)
enum.read = [[
  local names = $names
  if $intact then local found = names[cells[at] ]; if found then $give found end end]]
enum.write = [[
  local byte = type(value) == "string" and $names[value]
  if byte and $intact then cells[at] = byte; $done end]]

local scalars = {}

---Returns the table that an enum's statements look its names and positions up in.
---@param names string[]
---@return table<string|integer, string|integer>
function scalars.enum_table(names)
  local both = {}
  for i, name in ipairs(names) do
    both[i - 1], both[name] = name, i - 1
  end
  return both
end

---@type table<string?, kin.ffi.Scalar>
scalars.by_name = {
  f32 = float("float"),
  f64 = float("double"),
  i8 = integer("int8_t", -2 ^ 7, 2 ^ 7 - 1),
  i16 = integer("int16_t", -2 ^ 15, 2 ^ 15 - 1),
  i32 = integer("int32_t", -2 ^ 31, 2 ^ 31 - 1),
  i64 = i64,
  u8 = integer("uint8_t", 0, 2 ^ 8 - 1),
  u16 = integer("uint16_t", 0, 2 ^ 16 - 1),
  u32 = integer("uint32_t", 0, 2 ^ 32 - 1),
  bool = bool,
  entity = entity,
  string = text,
  any = any,
}

---Returns the statements that read a scalar, and those that write it.
---@param name string
---@param intact string
---@param done string the statement that returns after a write
---@param give string the start of a return statement, which the value follows
---@param names string? for an enum: an expression for its `enum_table`
---@return string read
---@return string write
function scalars.statements(name, intact, done, give, names)
  local scalar = names and enum or scalars.by_name[name]
  local pieces =
    { names = names, intact = intact, done = done, give = give, accepts = scalar.accepts, stored = scalar.stored }
  return core.fill(scalar.read, pieces), core.fill(scalar.write, pieces)
end

local HELPERS = {
  type = type,
  tonumber = tonumber,
  floor = math.floor,
  band = bit.band,
  rshift = bit.rshift,
  cast = ffi.cast,
  to_string = ffi.string,
  Anchor = ffi.typeof("const kin_ffi_head *"),
  Pointers = ffi.typeof("const char **"),
  objects_of = core.glue.objects,
  staged = core.glue.staged,
  assign_staged = core.api.assign_staged,
  assign_text = core.api.assign_text,
}

---Adds to `values` the HELPERS that the generated statements use, and each scalar's pointer type under its name.
---@param values table<string, any>
---@return table<string, any>
function scalars.with_helpers(values)
  for name, helper in pairs(HELPERS) do
    values[name] = helper
  end
  for name, scalar in pairs(scalars.by_name) do
    values[name] = scalar.pointer
  end
  return values
end

-- Older LuaJITs can miscompile `pairs`.
jit.off(scalars.with_helpers)

return scalars
