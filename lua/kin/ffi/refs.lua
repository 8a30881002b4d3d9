-- Refs, records and views as cdata, which a trace reduces to loads and stores. Each layout has its own ctypes.
local ffi = require "ffi"
local accessors = require "kin.ffi.accessors"
local core = require "kin.ffi.api"
local lists = require "kin.ffi.lists"
local operators = require "kin.ffi.operators"

core.register_module(...)

local type, rawequal, tonumber = type, rawequal, tonumber
local C, glue = core.C, core.glue
local REF, VIEW, RECORD, ARRAY = C.KIN_FFI_IS_REF, C.KIN_FFI_IS_VIEW, C.KIN_FFI_IS_RECORD, C.KIN_FFI_IS_ARRAY
local EDGE = C.KIN_FFI_IS_EDGE

-- ctypes are never freed, and LuaJIT has only 65,536 ids for all C types and their members. Once this many ctypes have
-- been made, further layouts get ordinary refs.
local MAX_CTYPES = 1024

-- This struct must match kin_ffi_ref in bindings/ffi/ffi.h. The numbered C comment makes each declaration's text
-- unique, because busted caches ffi.typeof by text. Scripts can read these members, so none is a pointer.
local STRUCT = [[struct { /* kin ref %d */
  const intptr_t kin_block, kin_anchor; const double kin_stamp, kin_entity, kin_tag; %s
}]]
local PART_MEMBERS = "const double kin_position; const int64_t kin_assignments;"
local EXTRA_MEMBERS = {
  [RECORD] = PART_MEMBERS,
  [ARRAY] = PART_MEMBERS,
  [EDGE] = "const int32_t kin_record, kin_from_term; const double kin_target;",
}

---A ref's mode says whether it makes a write, refuses it, or passes it to the binding, which checks a job's permit.
---@alias kin.ffi.Mode "write"|"read"|"ask"

local refs = {}

---The ctypes of refs and views, by their numbers. Each is called as `Ref(block, anchor, stamp, entity, tag)`. That of
---an edge also takes the number of the record, 1 if a term passes the ref or else 0, and the target.
---@type ffi.ctype*[]
refs.ctypes = {}

---A pointer type through which the members of any ref can be changed.
refs.Members =
  ffi.typeof("struct { intptr_t block, anchor; double stamp, entity, tag; int32_t record, _; double target; } *")

---Maps a description of a layout and a mode to the number of its ctype.
---@type table<string, integer>
local numbers = {}
local ctype_count = 0

---Maps a ctype's id to its traits.
---@type table<number?, kin.ffi.Traits>
local traits_by_id = {}

---Returns the members of a cdata's kin.ffi.Traits, or nothing if it is not one of the overlay's.
---@param cdata ffi.cdata*
---@return integer? role
---@return boolean? read_only
---@return string? name
---@return integer? array
function refs.traits(cdata)
  local traits = traits_by_id[
    tonumber(ffi.typeof(cdata --[[@as ffi.ctype*]]))
  ]
  -- A ctype object has the same id as its instances, but only the ctype converts to a number.
  if traits and not tonumber(cdata) then
    return traits.role, traits.read_only, traits.name, traits.array
  end
end

---@param value any
---@return userdata? ordinary nil if it cannot be a ref or a view, or if its world is closed
local function ordinary(value)
  if type(value) == "userdata" then
    return value
  end
  return refs.traits(value) and glue.ordinary(value, refs.traits(value))
end

---The `__eq` of cdata refs and views. LuaJIT calls it for any comparison with a cdata, even a comparison with nil.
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
  if type(value) == "cdata" and refs.traits(value) then
    return (glue.operand(value, refs.traits(value)))
  end
  return value
end

---@param role integer
---@param layout kin.ffi.Layout
---@param mode kin.ffi.Mode
---@param array integer?
---@return kin.ffi.Traits
local function new_traits(role, layout, mode, array)
  return { role = role, read_only = mode == "read", writable = mode == "write", name = layout.name, array = array or 0 }
end

---@param traits kin.ffi.Traits
---@param metamethods table
---@return ffi.ctype*
local function new_ctype(traits, metamethods)
  function metamethods.__tostring(ref)
    if traits.role == EDGE then
      return ("%s from entity %.0f to entity %.0f"):format(traits.name, ref.kin_entity, ref.kin_target)
    end
    return ("%s of entity %.0f"):format(traits.name, ref.kin_entity)
  end
  metamethods.__eq = equal
  ctype_count = ctype_count + 1
  local struct = STRUCT:format(ctype_count, EXTRA_MEMBERS[traits.role] or "")
  local ctype = ffi.typeof(struct)
  operators.add(metamethods, operand)
  if traits.role == REF then
    operators.add_methods(metamethods, ctype)
  end
  ffi.metatype(ctype, metamethods)
  traits_by_id[tonumber(ctype)] = traits
  return ctype
end

---@param role integer
---@param layout kin.ffi.Layout
---@param mode kin.ffi.Mode
---@return ffi.ctype*
local function new_ref_ctype(role, layout, mode)
  local arrays = {}
  for i, field in ipairs(layout) do
    if field.length > 0 and role == REF and ctype_count < MAX_CTYPES then
      local traits = new_traits(ARRAY, layout, mode, field.handle)
      arrays[i] = new_ctype(traits, accessors.of_array(traits, field))
    end
  end
  local traits = new_traits(role, layout, mode)
  return new_ctype(traits, accessors.of_ref(traits, layout, arrays))
end

---@param layout kin.ffi.Layout
---@param mode kin.ffi.Mode
---@return ffi.ctype*
local function new_view_ctype(layout, mode)
  local Record = layout.kind == "buffer" and new_ref_ctype(RECORD, layout, mode) or nil
  local traits, class = new_traits(VIEW, layout, mode), lists.new_class(layout, mode == "write", operand)
  class.View = new_ctype(traits, accessors.of_view(traits, class, Record))
  return class.View
end

---Returns the number of the ctype of a layout's refs or views, or nil if it can have none.
---@param layout kin.ffi.Layout
---@param mode kin.ffi.Mode
---@return integer?
function refs.number_of(layout, mode)
  local parts = { ("%q %s %s"):format(layout.name, layout.kind, mode) }
  for i, field in ipairs(layout) do
    if field.name:find("^kin_") then
      return nil
    end
    local scalar = field.names and ("%q"):format(table.concat(field.names, "\0")) or field.scalar
    parts[i + 1] = ("%q %s %d %d %d"):format(field.name, scalar, field.offset, field.length, field.handle)
  end
  local key = table.concat(parts, " ")
  if not numbers[key] and ctype_count < MAX_CTYPES then
    local role = layout.kind == "component" and REF or layout.kind == "edge" and EDGE
    local ctype = role and new_ref_ctype(role, layout, mode) or new_view_ctype(layout, mode)
    refs.ctypes[#refs.ctypes + 1] = ctype
    numbers[key] = #refs.ctypes
  end
  return numbers[key]
end

jit.off(refs.number_of)

return refs
