-- Refs and array views as cdata, which a trace takes apart into loads and stores. Each layout has its own ctypes.
local ffi = require "ffi"
local native = require "kin.native"
local accessors = require "kin.ffi.accessors"
local glue = require("kin.ffi.api").glue
local with_operators = require "kin.ffi.operators"

local type, rawequal, tonumber = type, rawequal, tonumber

-- ctypes are never freed, and LuaJIT has room for 65,536 of their parts. Further layouts get ordinary refs.
local MAX_CTYPES = 1024

-- As `cdata_ref` in bindings/ffi/refs.c. The comment keeps layouts apart where ffi.typeof is cached, as under busted.
-- Scripts can read these members, so none is a pointer.
local STRUCT = [[struct { /* kin ref %d */
  const intptr_t kin_block, kin_epoch; const double kin_stamp, kin_entity, kin_tag;
}]]

local refs = {}

local ctypes, ctype_count = {}, 0

---By the id of a ctype.
---@type table<number?, kin.ffi.Traits>
local traits_by_id = {}

---The members of its kin.ffi.Traits, or nothing unless it is a ref or an array view.
---@param cdata ffi.cdata*
---@return boolean? read_only
---@return string? name
---@return integer? array
function refs.traits(cdata)
  local traits = traits_by_id[
    tonumber(ffi.typeof(cdata --[[@as ffi.ctype*]]))
  ]
  -- The ctype itself has the same id, and is the one of the two that converts to a number.
  if traits and not tonumber(cdata) then
    return traits.read_only, traits.name, traits.array
  end
end

---@param value any
---@return userdata? ref nil if it cannot be a ref, or if its world is closed
local function ordinary(value)
  if type(value) == "userdata" then
    return value
  end
  local _, _, array = refs.traits(value)
  return array == 0 and glue.ordinary(value) or nil
end

---LuaJIT calls this for any comparison with cdata, even with nil.
---@return boolean
local function equal(a, b)
  if type(a) ~= "cdata" and type(a) ~= "userdata" or type(b) ~= "cdata" and type(b) ~= "userdata" then
    return false
  end
  local first = ordinary(a)
  return rawequal(a, b) or first ~= nil and first == ordinary(b)
end

---@param value any
---@return any
local function operand(value)
  if type(value) == "cdata" and refs.traits(value) ~= nil then
    return (glue.operand(value, refs.traits(value)))
  end
  return value
end

---@param traits kin.ffi.Traits
---@param metamethods table
---@return ffi.ctype*
local function new_ctype(traits, metamethods)
  function metamethods.__tostring(ref)
    return ("%s of entity %.0f"):format(traits.name, ref.kin_entity)
  end
  ctype_count = ctype_count + 1
  local ctype = ffi.metatype(ffi.typeof(STRUCT:format(ctype_count)), with_operators(metamethods, operand))
  traits_by_id[tonumber(ctype)] = traits
  return ctype
end

---@param layout kin.ffi.Layout
---@param read_only boolean
---@return ffi.ctype*
local function new_ref_ctype(layout, read_only)
  local views = {}
  for i, field in ipairs(layout) do
    if field.length > 0 and ctype_count < MAX_CTYPES then
      local traits = { read_only = read_only, name = layout.name, array = field.handle }
      views[i] = new_ctype(traits, accessors.of_array(traits, field))
    end
  end
  local traits = { read_only = read_only, name = layout.name, array = 0 }
  local metamethods = accessors.of_ref(traits, layout, views)
  metamethods.__eq = equal
  return new_ctype(traits, metamethods)
end

---The ctype of a layout's refs, called as `Ref(block, epoch, stamp, entity, tag)`; nil if it can have none.
---@param layout kin.ffi.Layout
---@param read_only boolean
---@return ffi.ctype*?
function refs.ctype(layout, read_only)
  local parts = { ("%q %s"):format(layout.name, read_only) }
  for i, field in ipairs(layout) do
    if field.name:find("^kin_") then
      return nil
    end
    parts[i + 1] = ("%q %s %d %d %d"):format(field.name, field.scalar, field.offset, field.length, field.handle)
  end
  local key = table.concat(parts, " ")
  if not ctypes[key] and ctype_count < MAX_CTYPES then
    ctypes[key] = new_ref_ctype(layout, read_only)
  end
  return ctypes[key]
end

native.hide_frames(operand)
native.hide_frames(with_operators)

return refs
