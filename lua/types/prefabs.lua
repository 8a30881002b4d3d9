---@meta
-- Prefabs.

---@class kin.World
local World = {}

---@class kin.PrefabOptions: kin.TypeOptions
---@field extends? kin.TypeLike A prefab whose tag and values this one also brings. This one's values win.

---Declares a tag that brings values with it. Every way of adding the tag, except `clone`, `copy_to` and `load`, also
---adds the types that the entity lacks. What the call gives wins: field by field for components, and whole for other
---kinds. When the prefab is declared again, its instances take the new value of each field that still holds the old
---one, and the components and tags that it has gained.
---@param name string
---@param values? kin.Values What `spawn` takes, nested entities included.
---@param options? kin.PrefabOptions
---@return kin.Type
function World:prefab(name, values, options) end
