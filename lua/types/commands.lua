---@meta
-- Command buffers.

---@class kin.World
local World = {}

---Changes that are recorded now and made later, in order. `#` gives how many there are. Values are checked and copied
---when they are recorded. Wherever an entity goes, one of the buffer's placeholders will do.
---@class kin.Commands
---@operator len: integer
local Commands = {}

---Makes an empty command buffer.
---@return kin.Commands
function World:commands() end

---Records `world:spawn`.
---@param values? kin.Values
---@param options? kin.SpawnOptions
---@return kin.Entity placeholder Only this buffer takes it.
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
function Commands:relate(e, type, target) end

---Records `world:unrelate`.
---@param e kin.Entity
---@param type kin.TypeLike
---@param target kin.Entity
function Commands:unrelate(e, type, target) end

---Completes the jobs that record into the buffer, applies its commands in order, and empties it. A command that fails
---does not stop the rest; the first error is raised afterwards.
---@return integer applied
---@return integer skipped Those whose entity or target had died.
function Commands:playback() end

---The entity that a placeholder became, until a later playback spawns others. An entity is returned as it is.
---@param placeholder kin.Entity
---@return kin.Entity?
function Commands:resolve(placeholder) end

---Drops what has been recorded.
function Commands:clear() end
