---@meta
-- Jobs.

---@class kin
local kin = {}

---@class kin.World
local World = {}

---@class kin.Query
local Query = {}

---An array of numbers that the main thread and jobs share. It checks indices and values. Indices count from 1, and the
---one just past the end reads as nil.
---@class kin.Array
---@field [integer] number
---@operator len: integer
local Array = {}

---Returns the array's memory, on LuaJIT only. Its indices start at 0 and are not checked. Keep the array alive while
---you use the pointer, which does not wait for later jobs.
---@return ffi.cdata*
function Array:pointer() end

---@class kin.Job
local Job = {}

---@class kin.JobOptions
---@field name? string The name in error messages; by default the function's file and line.
---@field args? any[] Extra arguments, which the function gets after the query's values.
---@field parallel? boolean Splits the matches over the threads.
---@field min_per_thread? integer The fewest matches that a thread takes at a time.
---@field chunks? boolean Calls the function as `each_chunk` does.
---@field reads? (kin.TypeLike|kin.Array)[] The types that the job reads by entity id, and the arrays that it reads.
---@field writes? (kin.TypeLike|kin.Array)[] The types and arrays that the job writes by id; not for parallel jobs.
---@field unsafe_writes? boolean|(kin.TypeLike|kin.Array)[] Lets a parallel job write numbers by id; races can occur.
---@field after? kin.Job[] More jobs to wait for.
---@field strict? boolean Makes a conflict with a pending job an error, unless `after` covers it.

---Makes an array of zeroes.
---@param type "f32"|"f64"|"i8"|"i16"|"i32"|"i64"|"u8"|"u16"|"u32"
---@param length integer
---@return kin.Array
function kin.array(type, length) end

---Starts `fn` on worker threads, as `each` would call it, with copies of its upvalues and arguments.
---@param fn function
---@param options? kin.JobOptions
---@return kin.Job
function Query:schedule(fn, options) end

---Runs a parallel job and completes it.
---@param fn function
---@param ... any
function Query:each_parallel(fn, ...) end

---Completes every pending job, and raises the first error among them.
function World:complete() end

---Waits for this job and those scheduled before it, applies the changes, events and commands that they recorded, and
---raises this job's error.
function Job:complete() end

---Returns whether the job has finished running. What the job recorded is not applied until it is completed.
---@return boolean
function Job:done() end

---Returns the path that the job's function takes, as `query:explain` does.
---@return "vector"|"mixed"|"ffi"|"scalar"|"interpreted"
function Job:path() end
