---@meta
-- Looking into a world.

---@class kin.InspectorOptions
---@field port? integer The default is a free one.
---@field token? string The secret in the page's address, of 16 to 256 characters. The default is a random one.
---@field read_only? boolean Refuses every change, and runs no Lua.

---@class kin.InspectorServer
---@field url string The address of the page.
---@field poll fun() Answers the page's requests, as `world:update` does. Inside a system or a hook it does nothing.
---@field close fun() Stops the server, and resumes the world if the page has paused it.

---@class kin.World
local World = {}

---Returns readable text of all that `e` holds, a line for each type, with the labels of its targets. It runs no hook or
---metamethod. The wording is for people, and may change.
---@param e kin.Entity
---@param limit? integer The most items to show of one list, buffer or table. Long strings are then cut short too.
---@return string
function World:inspect(e, limit) end
