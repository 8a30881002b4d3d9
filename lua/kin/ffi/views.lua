-- An `__index` that traces can inline for `Position.x`. The binding's own takes everything else.
local native = require "kin.native"
local field_is_live = require("kin.ffi.api").api.field_is_live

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

native.hide_frames(views.overlay_handles)

return views
