-- Reading and writing one value by id, for each form of key. What these do not take, they leave to their caller.
local core = require "kin.ffi.api"
local refs = require "kin.ffi.refs"
local scalars = require "kin.ffi.scalars"

local C = core.C

local SOURCE = [[
return function(key, now, block, at)
  local cells, anchor = cast($scalar, block + key.offset), key.anchor
  $read
end, function(key, now, block, at, value)
  local cells, anchor = cast($scalar, block + key.offset), key.anchor
  if $takes then
    $write
  end
end]]

---@alias kin.ffi.Reader fun(key: kin.ffi.Key, now: number, block: ffi.cdata*, at: integer, e: number): true?, any
---@alias kin.ffi.Writer fun(key: kin.ffi.Key, now: number, block: ffi.cdata*, at: integer, value: any): true?

---@class kin.ffi.Fields
---@field readers table<integer, kin.ffi.Reader> by form; each returns whether it could, and what world:get does
---@field writers table<integer, kin.ffi.Writer> by form; each returns whether it has stored the value
local fields = { readers = {}, writers = {} }

local ctypes = refs.ctypes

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

fields.readers[C.KIN_FFI_REF] = function(key, now, block, _, e)
  return true, (ctypes[key.ctype](block, key.anchor_address, now, e, key.tag))
end

return fields
