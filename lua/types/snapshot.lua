---@meta

---Which entities to save or unload. With neither field, the whole world is saved.
---@class kin.SaveOptions
---@field cluster? integer
---@field chunk? integer As `world:location` numbers it.

---@class kin.LoadOptions
---@field as_new? boolean Add the entities under fresh ids, and return the map from saved ids to those.
---@field ids? table<kin.Entity, kin.Entity> With `as_new`, a table to fill with that map, before `on_load` runs.
---@field skip_unknown? boolean Leave out the types and events that this world has not declared.
---@field keep? kin.TypeLike[] In a whole-world load, entities that stay alive keep their values of these types.
---@field enabled? boolean In a whole-world load, enable and disable the systems as they were when saved.

---@class kin.World
local World = {}

---Saves the world, or one cluster or chunk, and returns the snapshot as a string. Raises an error if an object is not
---plain data and its type has no `encode`.
---@param options? kin.SaveOptions
---@return string data
function World:save(options) end

---Saves a snapshot to a file. After a failure or a crash, the file holds what it held before.
---@param path string
---@param options? kin.SaveOptions
---@return true? saved
---@return string? message
function World:save_file(path, options) end

---Frees a cluster's or a chunk's entities and returns their snapshot. Their ids stay reserved, and links to them stay.
---@param options kin.SaveOptions
---@return string data
function World:unload(options) end

---Loads a snapshot. A whole world's snapshot replaces all entities, and a cluster's or chunk's brings its entities back
---under their reserved ids. On failure it returns nil and a message, and the world is untouched.
---@param data string
---@param options? kin.LoadOptions
---@return true|table<kin.Entity, kin.Entity>|nil loaded
---@return string? message
function World:load(data, options) end

---Loads a snapshot from a file, as `load` does from a string.
---@param path string
---@param options? kin.LoadOptions
---@return true|table<kin.Entity, kin.Entity>|nil loaded
---@return string? message
function World:load_file(path, options) end
