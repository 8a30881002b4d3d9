---@meta
-- Command buffers.

---@class kin.World
local World = {}

---A command buffer records changes now and makes them later, in order. `#` gives the number of commands. Values are
---checked and copied when they are recorded. Its methods accept a placeholder from the same buffer's `spawn` wherever
---they take an entity.
---@class kin.Commands
---@operator len: integer
local Commands = {}

---Makes an empty command buffer.
---@return kin.Commands
function World:commands() end

---Records `world:spawn`.
---@param values? kin.Values
---@param options? kin.SpawnOptions
---@return kin.Entity placeholder Stands for the new entity, in this buffer's commands only.
function Commands:spawn(values, options) end

---Records `world:destroy`.
---@param e kin.Entity
function Commands:destroy(e) end

---Records `world:add`.
---@param e kin.Entity
---@param type kin.TypeLike|kin.Field
---@param value? any
function Commands:add(e, type, value) end

---Records `world:set`.
---@param e kin.Entity
---@param type kin.TypeLike|kin.Field
---@param value any
function Commands:set(e, type, value) end

---Records `world:remove`.
---@param e kin.Entity
---@param type kin.TypeLike
function Commands:remove(e, type) end

---Records `world:relate`.
---@param e kin.Entity
---@param type kin.TypeLike
---@param target kin.Entity
---@param values? table|kin.Ref
function Commands:relate(e, type, target, values) end

---Records `world:unrelate`.
---@param e kin.Entity
---@param type kin.TypeLike
---@param target kin.Entity
function Commands:unrelate(e, type, target) end

---Records `world:send`.
---@param event kin.Event|string
---@param values? table
function Commands:send(event, values) end

---Completes the jobs that record into the buffer, applies its commands in order, and empties it. A command that fails
---does not stop the rest; the first error is raised afterwards.
---@return integer applied
---@return integer skipped The number of commands whose entity or target had died.
function Commands:playback() end

---Returns the entity that a placeholder became at playback, or nil. This works until a later playback spawns other
---entities. A real entity is returned unchanged.
---@param placeholder kin.Entity
---@return kin.Entity?
function Commands:resolve(placeholder) end

---Drops what has been recorded.
function Commands:clear() end
