---@meta
-- Labels and hiding.

---@class kin.World
local World = {}

---Returns the entity's label: the first `label` field that is not empty, in the order of the components' declaration.
---Returns nil if it has none or is not alive.
---@param e kin.Entity
---@return string?
function World:label(e) end

---Returns whether the entity has a tag that `hides`, or is reached from a holder of one by that tag's link types.
---@param e kin.Entity
---@return boolean
function World:hidden(e) end
