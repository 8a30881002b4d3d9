---@meta
-- Systems, scripts and hot reload.

---A system's own table. It outlasts redeclarations, and may hold any fields of yours.
---@class kin.System
---@field query? kin.Query
---@field commands kin.Commands played back when the system and its job have run
---@field job? kin.Job pending until the end of the phase
---@field saved table plain data that goes into snapshots
---@field [string] any

---@class kin.SystemOptions
---@field query? (kin.TypeLike|kin.Term)[]|kin.Query
---@field each? fun(e: kin.Entity, ...) called as by `self.query:each(each, dt)`
---@field update? fun(self: kin.System, dt: number, ...) at each run, before `each`
---@field init? fun(self: kin.System) before the first run
---@field reload? fun(self: kin.System) after the system has been declared again
---@field destroy? fun(self: kin.System) on removal or close
---@field requires? kin.TypeLike[] it is skipped unless each is on some entity
---@field every? number seconds between runs; `dt` is the time since the last
---@field fixed? number it runs as often as is due, with this `dt`
---@field max_steps? integer of `fixed` in one frame; 8 by default
---@field phase? "pre_update"|"update"|"post_update"|string
---@field before? string|string[]
---@field after? string|string[]
---@field job? table options as for `q:schedule`, whose `args` may also be a function of `self, dt`
---@field parallel? boolean short for `job = { parallel = true }`

---@class kin.SystemStats
---@field calls integer
---@field seconds number of all its calls
---@field path "vector"|"mixed"|"ffi"|"scalar"|"interpreted"|"native"
---@field line? integer at which most entities have left the vector path
---@field reason? string unless the path is "vector" or "native"
---@field share? number of the entities that have left the vector path, from 0 to 1; nil for "native"
---@field phase string
---@field enabled boolean
---@field paused boolean by an error

---@class kin.Stats
---@field entities integer
---@field bytes integer
---@field frame integer how many updates have begun
---@field systems table<string, kin.SystemStats>

---@class kin.ScriptOptions
---@field before_once? fun(): any, string? runs between the declarations and the `once` blocks, as to load a save

---@class kin.ReloadOptions
---@field min_interval? number seconds between two looks at the files

---@class kin.World
local World = {}

---Declares a system, or replaces the one of that name.
---@param name string
---@param options kin.SystemOptions
---@return kin.System self
function World:system(name, options) end

---Takes a system out, and runs its `destroy`.
---@param name string
function World:remove_system(name) end

---Turns a system on or off. Turning it on also ends the pause after an error.
---@param name string
---@param on? boolean true if left out
function World:enable(name, on) end

---Runs the phases "pre_update", "update" and "post_update".
---@param dt number seconds
---@return boolean running false once `quit` has been called
function World:update(dt) end

---Runs one phase, passing the arguments in place of `dt`.
---@param phase string
---@param ... any
function World:run(phase, ...) end

---Makes `update` return false from now on.
function World:quit() end

---The counts of entities, bytes and frames, and what each system has cost.
---@return kin.Stats
function World:stats() end

---Runs a file that returns `function(world)`, and watches it.
---@param path string
---@param options? kin.ScriptOptions
---@return true? ok
---@return string? message
function World:script(path, options) end

---Runs again, all or nothing, the scripts whose text or modules have changed.
---@param options? kin.ReloadOptions
---@return string[]? paths
---@return string? message
function World:reload(options) end

---Runs `fn` unless the world has seen `key` before. In a script's body it waits until the load has succeeded.
---@param key string
---@param fn fun()
function World:once(key, fn) end
