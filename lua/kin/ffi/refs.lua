-- Refs as cdata, which a trace takes apart into loads and stores. Each layout gets a ctype of its own.
local bit = require "bit"
local ffi = require "ffi"
local core = require "kin.ffi.api"
local scalars = require "kin.ffi.scalars"

local glue = core.glue

---@class kin.ffi.Layout
---@field name string of the type
---@field [integer] { name: string, scalar: string?, offset: integer }

-- ctypes are never freed, and LuaJIT has room for 65,536 of their parts. Further layouts get ordinary refs.
local MAX_CTYPES = 1024

-- As `cdata_ref` in bindings/ffi/refs.c. The comment keeps layouts apart where ffi.typeof is cached, as under busted.
-- Scripts can read these members, so none is a pointer.
local STRUCT = [[struct { /* kin ref %d */
  const intptr_t kin_block, kin_epoch; const double kin_stamp, kin_entity, kin_tag;
}]]

-- A finalizer, which might free the block, can run at each allocation and where a failed check leaves a trace. So the
-- pointers are made first, and the epoch is read once more behind the check; a trace does that only once.
local ACCESS = [[
  if key == %q%s then
    local cells, epoch = cast(%s, ref.kin_block + %d), cast(Epoch, ref.kin_epoch)
    local now = epoch[0]
    if (now == ref.kin_stamp or still_valid(epoch, ref.kin_stamp, ref.kin_block, ref.kin_entity, ref.kin_tag) ~= 0)
      and epoch[0] == now then
      %s
    end
  end]]

local CELL = "cells[band(ref.kin_entity, 1023)]"

local ACCESSORS = [[
return function(ref, key)
%s
  return index(ref, key, read_only, name)
end, function(ref, key, value)
%s
  return assign(ref, key, value, read_only, name)
end]]

local refs = {}

local ctypes, ctype_count = {}, 0

---By the id of a ref's ctype.
---@type table<number?, { read_only: boolean, name: string }>
local traits_by_id = {}

---Returns nothing unless it is a cdata ref.
---@param cdata ffi.cdata*
---@return boolean? read_only
---@return string? name of its type
function refs.traits(cdata)
  local traits = traits_by_id[
    tonumber(ffi.typeof(cdata --[[@as ffi.ctype*]]))
  ]
  if traits then
    return traits.read_only, traits.name
  end
end

---@param value any
---@return userdata? ref nil if it cannot be a ref, or if its world is closed
local function ordinary(value)
  if type(value) == "userdata" then
    return value
  elseif type(value) == "cdata" and refs.traits(value) ~= nil then
    return glue.ordinary(value, false)
  end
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

---@param layout kin.ffi.Layout
---@param read_only boolean
---@return function index
---@return function assign
local function accessors(layout, read_only)
  local reads, writes = {}, {}
  for _, field in ipairs(layout) do
    local scalar = scalars.by_name[field.scalar]
    if scalar then
      reads[#reads + 1] = ACCESS:format(field.name, "", field.scalar, field.offset, scalar.read:format(CELL))
    end
    if scalar and not read_only then
      local write = ("%s = %s; return"):format(CELL, scalar.stored)
      writes[#writes + 1] = ACCESS:format(field.name, " and " .. scalar.accepts, field.scalar, field.offset, write)
    end
  end
  local values = scalars.with_helpers {
    band = bit.band,
    Epoch = scalars.by_name.f64.pointer,
    still_valid = core.api.still_valid,
    index = glue.index,
    assign = glue.assign,
    read_only = read_only,
    name = layout.name,
  }
  return core.generate("ref", ACCESSORS:format(table.concat(reads, "\n"), table.concat(writes, "\n")), values)
end

---@param layout kin.ffi.Layout
---@param read_only boolean
---@return ffi.ctype*
local function new_ctype(layout, read_only)
  local metamethods, name = { __eq = equal }, layout.name
  metamethods.__index, metamethods.__newindex = accessors(layout, read_only)
  function metamethods.__tostring(ref)
    return ("%s of entity %.0f"):format(name, ref.kin_entity)
  end
  ctype_count = ctype_count + 1
  local ctype = ffi.metatype(ffi.typeof(STRUCT:format(ctype_count)), metamethods)
  traits_by_id[tonumber(ctype)] = { read_only = read_only, name = name }
  return ctype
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
    parts[i + 1] = ("%q %s %d"):format(field.name, field.scalar, field.offset)
  end
  local key = table.concat(parts, " ")
  if not ctypes[key] and ctype_count < MAX_CTYPES then
    ctypes[key] = new_ctype(layout, read_only)
  end
  return ctypes[key]
end

---Whether the FFI can handle every field. Reaching any other through a cdata ref ends the trace.
---@param layout kin.ffi.Layout
---@return boolean
function refs.is_plain(layout)
  for _, field in ipairs(layout) do
    if not scalars.by_name[field.scalar] then
      return false
    end
  end
  return true
end

return refs
