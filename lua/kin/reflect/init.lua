-- Gives bindings/reflect the function that writes Lua values into an entity's text.
local values = require "kin.reflect.values"

---@param _ table
---@param native table
return function(_, native)
  native.reflect.fill = values.fill
end
