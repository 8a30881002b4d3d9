---@meta
-- Time and chance.

---@class kin.World
local World = {}

---Returns the world's time in seconds, which grows by `dt` as each `update` begins. A job gets the time at which it was
---scheduled.
---@return number
function World:time() end

---Returns a float from 0 to below 1, an integer from 1 to `m`, or an integer from `m` to `n`. Each system has its own
---numbers, which depend only on the seed, the system's name and what it has drawn.
---@param m? integer
---@param n? integer
---@return number
function World:random(m, n) end

---Returns a command buffer that is played back before the phases of the first later `update` at which the time has
---grown by `seconds`. Its `clear` cancels it. It goes into snapshots, and a whole-world load ends the handle.
---@param seconds number
---@return kin.Commands
function World:after(seconds) end

---@class kin.PhaseOptions
---@field fixed? number A fixed time step in seconds. All the phase's systems run for each step that is due.
---@field max_steps? integer The most `fixed` steps in one frame. The default is 8.
---@field before? string|string[] The phases that this one runs before.
---@field after? string|string[] The phases that this one runs after.

---Declares a phase that `update` runs, by default just before "update". Declaring it again keeps its timer.
---@param name string
---@param options? kin.PhaseOptions
function World:phase(name, options) end

---Returns the fraction of a step that a `fixed` phase has left over, from 0 to below 1.
---@param name string
---@return number
function World:alpha(name) end
