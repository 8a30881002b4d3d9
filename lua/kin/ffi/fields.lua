-- Reading and writing one value by id, for each form of key. What these do not take, they leave to their caller.
local new_table = require "table.new"
local core = require "kin.ffi.api"
local refs = require "kin.ffi.refs"
local scalars = require "kin.ffi.scalars"

core.enrol(...)

local C = core.C

-- There are gaps among the readers, so a table would not grow an array part for them by itself.
local FIRST_ROOM = 1024

local SOURCE = [[
return function(key, now, home, block, at)
  local cells, anchor = cast($scalar, block + key.offset), home.anchor
  $read
end, function(key, now, home, block, at, value)
  local cells, anchor = cast($scalar, block + key.offset), home.anchor
  if $takes then
    $write
  end
end]]

---Both take a key, the epoch, the world's own key, a block and an index there; then the entity, or the value.
---@alias kin.ffi.Reader fun(key: kin.ffi.Key, now: number, home: kin.ffi.Key, ...: any): true?, any
---@alias kin.ffi.Writer fun(key: kin.ffi.Key, now: number, home: kin.ffi.Key, ...: any): true?

---@class kin.ffi.Fields
---@field readers table<integer, kin.ffi.Reader> by a key's `reader`; each returns true and the value, or nil
---@field writers table<integer, kin.ffi.Writer> by form; each returns whether it has stored the value
local fields = { readers = new_table(C.KIN_FFI_OTHER + FIRST_ROOM, 0), writers = new_table(C.KIN_FFI_OTHER, 0) }

---@param form integer
---@param scalar string
---@param takes string a test of `value`
local function define(form, scalar, takes)
  local read, write = scalars.statements(scalar, "anchor.epoch == now", "return true", "return true,")
  local source = core.fill(SOURCE, { scalar = scalar, read = read, write = write, takes = takes })
  fields.readers[form], fields.writers[form] = core.generate("field", source, scalars.with_helpers {})
end

for form = 0, #core.constants do
  define(form, core.constants[form], "true")
end
define(C.KIN_FFI_OBJECT, "any", 'type(value) ~= "nil"')
define(C.KIN_FFI_LINK, "entity", "false")

fields.readers[C.KIN_FFI_TAG] = function()
  return true, true
end

local REF_READER = [[
return function(key, now, home, block, _, e)
  return true, Ref(block, home.anchor_address, now, e, key.tag)
end]]

---Returns the place of the reader that makes a layout's refs or views, or nil if they have no ctype.
---@param layout kin.ffi.Layout
---@param asks boolean? as for kin.ffi.refs.number_of
---@return integer?
function fields.reader_of_refs(layout, asks)
  local number = refs.number_of(layout, asks and "ask" or "write")
  local place = number and C.KIN_FFI_OTHER + number
  if place and not fields.readers[place] then
    fields.readers[place] = core.generate("field", REF_READER, { Ref = refs.ctypes[number] })
  end
  return place
end

return fields
