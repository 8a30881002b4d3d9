-- Metamethods that traces can inline for `Position.x`, `#list` and `list[i]`. The binding's own take everything else.
local native = require "kin.native"
local api = require("kin.ffi.api").api

local type = type
local field_is_live, list_length, list_at = api.field_is_live, api.list_length, api.list_at

local views = {}

---By a type's handle, and then by name. Handles last as long as their world, so holding them weakly is enough.
---@type table<userdata, table<any, userdata>>
local fields_of = setmetatable({}, { __mode = "k" })
local WEAK_VALUES = { __mode = "v" }

---@param metatable table
function views.overlay_handles(metatable)
  local slow_index = metatable.__index

  function metatable.__index(handle, name)
    local fields = fields_of[handle]
    local field = fields and fields[name]
    if not field or field_is_live(field) == 0 then
      field = slow_index(handle, name)
      fields_of[handle] = fields or setmetatable({}, WEAK_VALUES)
      fields_of[handle][name] = field
    end
    return field
  end
end

---@param metatable table
function views.overlay_lists(metatable)
  local slow_index, slow_length, methods = metatable.__index, metatable.__len, {}

  function metatable.__index(view, key)
    if type(key) == "string" then
      methods[key] = methods[key] or slow_index(view, key)
      return methods[key]
    end
    local target = type(key) == "number" and list_at(view, key) or -1
    if target > 0 then
      return target
    end
    return slow_index(view, key)
  end

  function metatable.__len(view)
    local length = list_length(view)
    if length >= 0 then
      return length
    end
    return slow_length(view)
  end
end

native.hide_frames(views.overlay_lists)

return views
