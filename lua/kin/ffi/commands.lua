-- A command buffer's hot calls. Each tries the FFI, and otherwise tail-calls the binding, which raises every error.
local core = require "kin.ffi.api"

core.enrol(...)

local pcall, rawequal, type = pcall, rawequal, type
local C, glue = core.C, core.glue
local record, record_number, OK = core.api.record, core.api.record_number, C.KIN_FFI_OK
local DESTROY, ADD, REMOVE = C.KIN_FFI_DESTROY, C.KIN_FFI_ADD, C.KIN_FFI_REMOVE

---What a handle or a name stands for. The core refuses an id that is 0, or gone.
---@class kin.ffi.Note
---@field type integer
---@field field integer
---@field is_tag boolean

---By buffer. Each table is its world's, and is held weakly here since it leads back to that world.
---@type table<any, table<any, kin.ffi.Note>|false>
local notes = setmetatable({}, { __mode = "kv" })

---@param buffer any
---@param e any
---@return table<any, kin.ffi.Note>|false|nil known only if `e` is a number
local function notes_for(buffer, e)
  local known = notes[buffer]
  if known == nil then
    known = glue.notes_for(buffer)
    if known ~= nil then
      notes[buffer] = known
    end
  end
  return type(e) == "number" and known
end

---@param buffer any
---@param e any
---@param T any
---@return kin.ffi.Note|false|nil
local function note_for(buffer, e, T)
  local known = notes_for(buffer, e)
  local note = known and known[T]
  if known and not note then
    local ok, type_id, field, is_tag = pcall(glue.identify, buffer, T)
    if ok then
      note = { type = type_id, field = field, is_tag = is_tag }
      known[T] = note
    end
  end
  return note
end

-- Closures of one prototype would share their traces, so each of the two is generated.
local LINK_COMMAND = [[
return function(buffer, e, T, target)
  local note = type(target) == "number" and note_for(buffer, e, T)
  if not (note and record(buffer, command, e, note.type, target) == OK) then return slow(buffer, e, T, target) end
end]]

---Replaces the methods. Call it once in a Lua state.
return function()
  local methods = glue.command_methods()
  local slow_destroy, slow_add, slow_set, slow_remove = methods.destroy, methods.add, methods.set, methods.remove

  function methods.destroy(buffer, e)
    if not (notes_for(buffer, e) and record(buffer, DESTROY, e, 0, 0) == OK) then
      return slow_destroy(buffer, e)
    end
  end

  function methods.add(buffer, e, T, value)
    local note = type(value) == "nil" and note_for(buffer, e, T)
    if not (note and record(buffer, ADD, e, note.type, 0) == OK) then
      return slow_add(buffer, e, T, value)
    end
  end

  function methods.set(buffer, e, T, value)
    local note = note_for(buffer, e, T)
    if note and type(value) == "number" and note.field ~= 0 then
      if record_number(buffer, e, note.field, value) == OK then
        return
      end
      -- The field may be gone, and its handle stand for a new one.
      notes_for(buffer, e)[T] = nil
    elseif note and note.is_tag and rawequal(value, true) and record(buffer, ADD, e, note.type, 0) == OK then
      return
    end
    return slow_set(buffer, e, T, value)
  end

  function methods.remove(buffer, e, T)
    local note = note_for(buffer, e, T)
    if not (note and record(buffer, REMOVE, e, note.type, 0) == OK) then
      return slow_remove(buffer, e, T)
    end
  end

  for name, command in pairs { relate = C.KIN_FFI_RELATE, unrelate = C.KIN_FFI_UNRELATE } do
    local values =
      { type = type, note_for = note_for, record = record, command = command, OK = OK, slow = methods[name] }
    methods[name] = core.generate("command", LINK_COMMAND, values)
  end
end
