---@meta
-- Labels, hiding, order and gathering.

---@class kin
local kin = {}

---@class kin.Query
local Query = {}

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

---What `kin.depth` and `kin.descending` return.
---@class kin.Key

---Makes a query visit its matches in the order of these keys, as they are when a walk starts. Ties keep query order,
---and only entities with the keys' components match. A field is a number, with NaN last; an enum; or a string, by its
---bytes. `each_chunk` and parallel jobs refuse an ordered query.
---@param ... kin.Field|kin.Key
---@return kin.Term
function kin.order(...) end

---Makes a key that puts roots first, and then their descendants by depth.
---@param link kin.TypeLike An acyclic single link.
---@return kin.Key
function kin.depth(link) end

---Reverses a key. NaN stays last, and ties keep query order.
---@param key kin.Field|kin.Key
---@return kin.Key
function kin.descending(key) end

---Writes these numeric fields of each match into the array, one match after another, and returns the number of matches.
---Too small an array, a match that lacks a field or a value that does not fit is an error that writes nothing.
---@param array kin.Array
---@param ... kin.Field Numbers, enums or fixed arrays of components.
---@return integer
function Query:gather(array, ...) end
