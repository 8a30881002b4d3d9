-- A command buffer's hot calls. Each tries the FFI, and otherwise tail-calls the binding, which raises every error.
local core = require "kin.ffi.api"

core.register_module(...)

local pcall, rawequal, type = pcall, rawequal, type
local C, glue = core.C, core.glue
local record, record_number, OK = core.api.record, core.api.record_number, C.KIN_FFI_OK
local DESTROY, ADD, REMOVE = C.KIN_FFI_DESTROY, C.KIN_FFI_ADD, C.KIN_FFI_REMOVE

---The ids that a handle or a name stands for. The core refuses an id that is 0, or whose type or field is gone.
---@class kin.ffi.Ids
---@field type integer
---@field field integer
---@field is_tag boolean

---Maps a command buffer to its world's cache of ids. The cache refers to that world, so it is held weakly.
---@type table<any, table<any, kin.ffi.Ids>|false>
local id_caches = setmetatable({}, { __mode = "kv" })

---@param buffer any
---@param e any
---@return table<any, kin.ffi.Ids>|false|nil cache only if `e` is a number
local function id_cache_for(buffer, e)
  local known = id_caches[buffer]
  if known == nil then
    known = glue.id_cache_for(buffer)
    if known ~= nil then
      id_caches[buffer] = known
    end
  end
  return type(e) == "number" and known
end

---@param buffer any
---@param e any
---@param T any
---@return kin.ffi.Ids|false|nil
local function ids_for(buffer, e, T)
  local known = id_cache_for(buffer, e)
  local ids = known and known[T]
  if known and not ids then
    local ok, type_id, field, is_tag = pcall(glue.identify, buffer, T)
    if ok then
      ids = { type = type_id, field = field, is_tag = is_tag }
      known[T] = ids
    end
  end
  return ids
end

-- Closures of one prototype would share their traces, so `relate` and `unrelate` are each generated.
local LINK_COMMAND = [[
return function(buffer, e, T, target, values)
  local ids = type(target) == "number" and not values and ids_for(buffer, e, T)
  if not (ids and record(buffer, command, e, ids.type, target) == OK) then return slow(buffer, e, T, target, values) end
end]]

---Replaces the methods of command buffers by the FFI versions. Call it once in a Lua state.
return function()
  local methods = glue.command_methods()
  local slow_destroy, slow_add, slow_set, slow_remove = methods.destroy, methods.add, methods.set, methods.remove

  function methods.destroy(buffer, e)
    if not (id_cache_for(buffer, e) and record(buffer, DESTROY, e, 0, 0) == OK) then
      return slow_destroy(buffer, e)
    end
  end

  function methods.add(buffer, e, T, value)
    local ids = type(value) == "nil" and ids_for(buffer, e, T)
    if not (ids and record(buffer, ADD, e, ids.type, 0) == OK) then
      return slow_add(buffer, e, T, value)
    end
  end

  function methods.set(buffer, e, T, value)
    local ids = ids_for(buffer, e, T)
    if ids and type(value) == "number" and ids.field ~= 0 then
      if record_number(buffer, e, ids.field, value) == OK then
        return
      end
      -- Forget the cached ids: a new declaration may have removed the field, and `T` may now stand for another id.
      id_cache_for(buffer, e)[T] = nil
    elseif ids and ids.is_tag and rawequal(value, true) and record(buffer, ADD, e, ids.type, 0) == OK then
      return
    end
    return slow_set(buffer, e, T, value)
  end

  function methods.remove(buffer, e, T)
    local ids = ids_for(buffer, e, T)
    if not (ids and record(buffer, REMOVE, e, ids.type, 0) == OK) then
      return slow_remove(buffer, e, T)
    end
  end

  for name, command in pairs { relate = C.KIN_FFI_RELATE, unrelate = C.KIN_FFI_UNRELATE } do
    local values = { type = type, ids_for = ids_for, record = record, command = command, OK = OK, slow = methods[name] }
    methods[name] = core.generate("command", LINK_COMMAND, values)
  end
end
