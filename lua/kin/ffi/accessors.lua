-- Generates the metamethods of cdata refs and array views. With a constant key a trace keeps one branch of them.
local bit = require "bit"
local core = require "kin.ffi.api"
local scalars = require "kin.ffi.scalars"

local glue = core.glue

---@class kin.ffi.Field
---@field name string
---@field scalar string
---@field offset integer of its column in a block
---@field length integer of a fixed array; otherwise 0
---@field handle integer the kin_field of a fixed array; otherwise 0

---@class kin.ffi.Layout
---@field name string of the type
---@field [integer] kin.ffi.Field

---@class kin.ffi.Traits
---@field read_only boolean
---@field name string of the type
---@field array integer the `handle` of an array view's field; 0 for a ref

-- A finalizer, which might free the block, can run at each allocation and where a failed check leaves a trace. So the
-- pointers are made first, and the epoch is read once more behind the check; a trace does that only once.
local ACCESS = [[
  if %s then
    local cells, epoch = cast(%s, ref.kin_block + %d), cast(f64, ref.kin_epoch)
    local now, at = epoch[0], %s
    if (now == ref.kin_stamp or still_valid(epoch, ref.kin_stamp, ref.kin_block, ref.kin_entity, ref.kin_tag) ~= 0)
      and epoch[0] == now then
      %s
    end
  end]]

local METAMETHODS = [[
return function(ref, key)
%s
  return index(ref, key, read_only, name, array)
end, function(ref, key, value)
%s
  return assign(ref, key, value, read_only, name, array)
end, function(ref)
%s
  return length(ref, read_only, name, array)
end]]

local SLOT = "band(ref.kin_entity, 1023)"
local NEW_VIEW = "return (views[%d](ref.kin_block, ref.kin_epoch, ref.kin_stamp, ref.kin_entity, ref.kin_tag))"

---@param condition string
---@param field kin.ffi.Field
---@param at string the index of the cell
---@param action string
---@return string
local function access(condition, field, at, action)
  return ACCESS:format(condition, field.scalar, field.offset, at, action)
end

---@param condition string
---@param field kin.ffi.Field
---@param at string
---@return string read
---@return string write
local function read_and_write(condition, field, at)
  local scalar = scalars.by_name[field.scalar]
  return access(condition, field, at, scalar.read),
    access(condition .. " and " .. scalar.accepts, field, at, ("cells[at] = %s; return"):format(scalar.stored))
end

---@param traits kin.ffi.Traits
---@param reads string
---@param writes string
---@param length string?
---@param views table<integer, ffi.ctype*>?
---@return table
local function generate(traits, reads, writes, length, views)
  local values = scalars.with_helpers {
    band = bit.band,
    still_valid = core.api.still_valid,
    index = glue.index,
    assign = glue.assign,
    length = glue.length,
    views = views,
    read_only = traits.read_only,
    name = traits.name,
    array = traits.array,
  }
  local source = METAMETHODS:format(reads, traits.read_only and "" or writes, length or "")
  local index, assign, measure = core.generate("ref", source, values)
  return { __index = index, __newindex = assign, __len = length and measure }
end

local accessors = {}

---@param traits kin.ffi.Traits
---@param layout kin.ffi.Layout
---@param views table<integer, ffi.ctype*> by the position of an array among the fields
---@return table metamethods
function accessors.of_ref(traits, layout, views)
  local reads, writes = {}, {}
  for i, field in ipairs(layout) do
    local condition = ("key == %q"):format(field.name)
    if views[i] then
      reads[#reads + 1] = access(condition, field, "0", NEW_VIEW:format(i))
    elseif field.length == 0 then
      reads[#reads + 1], writes[#writes + 1] = read_and_write(condition, field, SLOT)
    end
  end
  return generate(traits, table.concat(reads, "\n"), table.concat(writes, "\n"), nil, views)
end

---@param traits kin.ffi.Traits
---@param field kin.ffi.Field
---@return table metamethods
function accessors.of_array(traits, field)
  local condition = ('type(key) == "number" and key >= 1 and key <= %d and floor(key) == key'):format(field.length)
  local read, write = read_and_write(condition, field, ("%s * %d + (key - 1)"):format(SLOT, field.length))
  return generate(traits, read, write, access("true", field, "0", "return " .. field.length))
end

return accessors
