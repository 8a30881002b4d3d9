---@meta
-- Looking into a world.

---@class kin.World
local World = {}

---Returns readable text of all that `e` holds, a line for each type, with the labels of its targets. It runs no hook or
---metamethod. The wording is for people, and may change.
---@param e kin.Entity
---@param limit? integer The most items to show of one list, buffer or table. Long strings are then cut short too.
---@return string
function World:inspect(e, limit) end
