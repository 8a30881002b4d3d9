---@meta
-- Systems, scripts and hot reload.

---A system's own table, which its functions receive as `self`. It is kept when the system is declared again, and may
---hold any fields of yours.
---@class kin.System
---@field query? kin.Query
---@field commands kin.Commands A command buffer that is played back when the system and its job have run.
---@field job? kin.Job The system's job, which is pending until the end of the phase.
---@field saved table Plain data that goes into snapshots.
---@field [string] any

---@class kin.SystemOptions
---@field query? (kin.TypeLike|kin.Term)[]|kin.Query
---@field each? fun(e: kin.Entity, ...) Runs for each match, as in `self.query:each(each, dt)`.
---@field update? fun(self: kin.System, dt: number, ...) Runs each time that the system does, before `each`.
---@field init? fun(self: kin.System) Runs before the system's first run.
---@field reload? fun(self: kin.System) Runs after the system has been declared again.
---@field destroy? fun(self: kin.System) Runs when the system is removed or the world is closed.
---@field requires? kin.TypeLike[] The system is skipped unless each of these types is on some entity.
---@field every? number The seconds between runs; `dt` is the time since the last run.
---@field fixed? number A fixed time step in seconds. The system runs once for each step that is due, with this `dt`.
---@field max_steps? integer The most `fixed` steps in one frame. The default is 8.
---@field save? boolean `false` leaves the system out of snapshots, and a load then leaves its state alone.
---@field phase? "pre_update"|"update"|"post_update"|string
---@field before? string|string[]
---@field after? string|string[]
---@field job? table Runs `each` as a job, with these `q:schedule` options. `args` may be a function of `self, dt`.
---@field parallel? boolean Short for `job = { parallel = true }`.

---@class kin.SystemStats
---@field calls integer
---@field seconds number The total time of all its calls.
---@field path "vector"|"mixed"|"ffi"|"scalar"|"interpreted"|"native"
---@field line? integer The line at which most entities have left the vector path.
---@field reason? string Why they left it; nil if the path is "vector" or "native".
---@field share? number The fraction of the entities that have left the vector path, from 0 to 1; nil for "native".
---@field phase string
---@field enabled boolean
---@field paused boolean Whether an error has paused the system.

---@class kin.Stats
---@field entities integer
---@field bytes integer
---@field frame integer How many updates have begun.
---@field systems table<string, kin.SystemStats>

---@class kin.ScriptOptions
---@field before_once? fun(): any, string? Runs between the declarations and the `once` blocks; load a save here.

---@class kin.ReloadOptions
---@field min_interval? number The fewest seconds between two checks of the files.

---@class kin.World
local World = {}

---Declares a system, or replaces the one of that name.
---@param name string
---@param options kin.SystemOptions
---@return kin.System self
function World:system(name, options) end

---Removes a system, and runs its `destroy` function.
---@param name string
function World:remove_system(name) end

---Turns a system on or off. Turning it on also ends the pause after an error.
---@param name string
---@param on? boolean The default is true.
function World:enable(name, on) end

---Advances the time, plays back the delayed commands that are due, and runs the phases "pre_update", "update" and
---"post_update" and those that `world:phase` has declared.
---@param dt number seconds
---@return boolean running False once `quit` has been called.
function World:update(dt) end

---Runs one phase, passing the arguments in place of `dt`.
---@param phase string
---@param ... any
function World:run(phase, ...) end

---Makes `update` return false from now on.
function World:quit() end

---Returns the counts of entities, bytes and frames, and what each system has cost.
---@return kin.Stats
function World:stats() end

---Runs a file that returns `function(world)`, and watches it so that `reload` sees its changes.
---@param path string
---@param options? kin.ScriptOptions
---@return true? ok
---@return string? message
function World:script(path, options) end

---Reloads the scripts whose text or modules have changed. If one of them fails, none of the changes take effect.
---@param options? kin.ReloadOptions
---@return string[]? paths
---@return string? message
function World:reload(options) end

---Runs `fn` unless the world has already run a `once` block with this `key`. In a script's body, `fn` is put off until
---the script has loaded successfully.
---@param key string
---@param fn fun()
function World:once(key, fn) end
