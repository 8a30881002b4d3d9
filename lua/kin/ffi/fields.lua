-- Functions that read and write one value by entity id, for each `form` that a key can have (bindings/ffi/shared.h).
-- They return nil to leave an unusual case to the binding.
local new_table = require "table.new"
local core = require "kin.ffi.api"
local refs = require "kin.ffi.refs"
local scalars = require "kin.ffi.scalars"

core.register_module(...)

local C = core.C

-- The readers' indices have gaps, so the table's array part must be reserved in advance.
local FIRST_ROOM = 1024

local SOURCE = [[
return function(key, now, world_key, block, at)
  local cells, anchor = cast($scalar, block + key.offset), world_key.anchor
  $read
end, function(key, now, world_key, block, at, value)
  local cells, anchor = cast($scalar, block + key.offset), world_key.anchor
  if $takes then
    $write
  end
end]]

---Readers and writers take a key, the epoch, the world's key, a block and the entity's index in that block. The last
---argument is the entity for a reader, and the new value for a writer.
---@alias kin.ffi.Reader fun(key: kin.ffi.Key, now: number, world_key: kin.ffi.Key, ...: any): true?, any
---@alias kin.ffi.Writer fun(key: kin.ffi.Key, now: number, world_key: kin.ffi.Key, ...: any): true?

---@class kin.ffi.Fields
---@field readers table<integer, kin.ffi.Reader> by a key's `reader`; each returns true and the value, or nil
---@field writers table<integer, kin.ffi.Writer> by form; each returns whether it has stored the value
local fields = { readers = new_table(C.KIN_FFI_OTHER + FIRST_ROOM, 0), writers = new_table(C.KIN_FFI_OTHER, 0) }

---Maps the key of an enum to its `scalars.enum_table`.
---@type table<kin.ffi.Key, table>
local enums = setmetatable({}, { __mode = "k" })

---@param key kin.ffi.Key of an enum
---@param names string[]
function fields.set_names(key, names)
  enums[key] = scalars.enum_table(names)
end

---@param form integer
---@param scalar string
---@param takes string a test of `value`
---@param names string? as for `scalars.statements`
local function define(form, scalar, takes, names)
  local read, write = scalars.statements(scalar, "anchor.epoch == now", "return true", "return true,", names)
  local source = core.fill(SOURCE, { scalar = scalar, read = read, write = write, takes = takes })
  fields.readers[form], fields.writers[form] = core.generate("field", source, scalars.with_helpers { enums = enums })
end

for form = 0, #core.constants do
  define(form, core.constants[form], "true")
end
define(C.KIN_FFI_OBJECT, "any", 'type(value) ~= "nil"')
define(C.KIN_FFI_LINK, "entity", "false")
define(C.KIN_FFI_ENUM, "u8", "true", "enums[key]")

fields.readers[C.KIN_FFI_TAG] = function()
  return true, true
end

local REF_READER = [[
return function(key, now, world_key, block, _, e)
  return true, Ref(block, world_key.anchor_address, now, e, key.tag)
end]]

---Returns the index of the reader that makes a layout's refs or views, or nil if they have no ctype.
---@param layout kin.ffi.Layout
---@param asks boolean? whether the refs leave every write to the binding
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
