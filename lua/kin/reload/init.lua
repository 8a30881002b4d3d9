-- Scripts and hot reload: which scripts to run again, and what follows a load. bindings/reload/ calls this.
local Load = require "kin.reload.load"
local files = require "kin.reload.files"
local messages = require "kin.reload.messages"
local modules = require "kin.reload.modules"
local native = require "kin.native"

local support = native.reload

-- Some releases of LuaJIT miscompile `pairs`, and nothing here is hot.
local jit = package.loaded.jit
if jit then
  jit.off(true, true)
end

---A world's reload state. Until the first script is run, only `read` is set.
---@class (exact) kin.reload.State
---@field read? fun(path: string): string?, string?
---@field files kin.reload.Files
---@field scripts kin.reload.Script[] in the order of their first loads
---@field polled kin.reload.File[]
---@field late_count integer the value of modules.shared.late_count when the watched files were last updated
---@field load? kin.reload.Load the load in progress
---@field unreported? string the error of a postponed reload, which the next world:reload returns

local driver = {}

---Tells the world's inspector, if it has one, how a load went.
---@param world kin.World
---@param problem? string
---@param paths string[] the scripts that were run again
local function tell_monitor(world, problem, paths)
  local monitor = native.monitor.get(world)
  if monitor and (problem or paths[1]) then
    monitor.note(problem and "error" or "reload", problem or ("reloaded " .. table.concat(paths, ", ")))
  end
end

---@param world kin.World
---@param state kin.reload.State
---@param scripts kin.reload.Script[]
---@return kin.reload.Load load
---@return boolean succeeded
---@return string? problem
local function attempt(world, state, scripts)
  return support.in_zone(world, scripts[1].path, Load.attempt, world, state, scripts)
end

---Lists the files to poll, and forgets all others.
---@param state kin.reload.State
local function list_files(state)
  local polled, by_path = {}, {}
  for _, script in ipairs(state.scripts) do
    for file in pairs(script.watched) do
      polled[#polled + 1] = not by_path[file.path] and file or nil
      by_path[file.path] = file
    end
  end
  table.sort(polled, function(a, b)
    return a.path < b.path
  end)
  state.polled, state.files.by_path = polled, by_path
end

---@param world kin.World
---@param state kin.reload.State
local function warn_of_unwatched_modules(world, state)
  for _, script in ipairs(next(modules.shared.unwatched) and state.scripts or {}) do
    if script.run then
      modules.warn_of_unwatched(world, script.run.unit)
    end
  end
end

---@param state kin.reload.State
local function watch_late_modules(state)
  state.late_count = modules.shared.late_count
  for _, script in ipairs(state.scripts) do
    if script.run then
      modules.each_source(script.run.unit, state.files, function(file, text)
        if script.watched[file] == nil then
          script.watched[file], state.files.changed = text, true
        end
      end)
    end
  end
  list_files(state)
end

---@param before_once function
---@return string? problem
local function call_before_once(before_once)
  local ok, result, problem = messages.try(before_once)
  if not ok then
    return result
  end
  return not result and problem ~= nil and messages.text(problem) or nil
end

---Runs the steps that follow a successful load: warnings, the systems' `destroy` and `reload`, `before_once` and the
---`once` blocks. A failure undoes nothing and does not stop the rest, except that one in `before_once` skips the
---blocks.
---@param load kin.reload.Load
---@param problem? string the error of a hook that ran during the commit
---@param before_once? function
---@return string? problems
local function finish_load(load, problem, before_once)
  local problems = { problem }
  local function note(ok, value)
    problems[#problems + 1] = not ok and messages.text(value) or nil
  end
  note(pcall(warn_of_unwatched_modules, load.world, load.state))
  note(pcall(support.notify, load.world))
  local refusal = before_once and call_before_once(before_once)
  note(not refusal, refusal)
  for _, block in ipairs(refusal and {} or load.once) do
    local ok, first_time = pcall(support.first_time, load.world, block[1])
    note(ok, first_time)
    if ok and first_time then
      note(support.timed(load.world, messages.try, block[2]))
    end
  end
  return problems[1] and table.concat(problems, "\n")
end

---@param world kin.World
---@param state kin.reload.State
---@param path string
---@param before_once? function
---@return true?
---@return string?
function driver.script(world, state, path, before_once)
  local load = state.load
  if load then
    Load.include(load, Load.script_at(state, path))
    return not load.failure or nil, load.failure
  end
  if not state.files then
    state.files, state.scripts, state.late_count = files.new(state.read), {}, modules.shared.late_count
  end
  state.files.round = state.files.round + 1
  local script = Load.script_at(state, path)
  script.file.text = script.file.now -- world:script runs the file as it is, even if it is empty or gone
  script.group = script.group or support.new_group(world)
  if not next(script.watched) then
    script.watched[script.file] = false
    table.insert(state.scripts, script)
  end
  local succeeded, problem
  load, succeeded, problem = attempt(world, state, { script })
  list_files(state)
  if succeeded then
    problem = finish_load(load, problem, before_once)
  end
  tell_monitor(world, problem, {})
  if problem then
    return nil, problem
  end
  return true
end

---@param script kin.reload.Script
---@return boolean
local function has_changed(script)
  for file, text in pairs(script.watched) do
    if (file.text or false) ~= text then
      return true
    end
  end
  return false
end

---Runs the changed scripts again, together with those whose last try failed. If one of the latter fails again, the
---changed scripts are tried without them.
---@param world kin.World
---@param state kin.reload.State
---@return kin.reload.Load? load nil if nothing has changed
---@return boolean? succeeded
---@return string? problem
local function rerun(world, state)
  local changed, is_changed, with_retries = {}, {}, {}
  for _, script in ipairs(state.scripts) do
    is_changed[script] = has_changed(script)
    changed[#changed + 1] = is_changed[script] and script or nil
    with_retries[#with_retries + 1] = (is_changed[script] or script.needs_retry) and script or nil
  end
  if #changed == 0 then
    return nil
  end
  support.start_reload(world)
  local load, succeeded, problem = attempt(world, state, with_retries)
  if not succeeded and #with_retries > #changed and not is_changed[load.root] then
    load, succeeded, problem = attempt(world, state, changed)
  end
  list_files(state)
  return load, succeeded, problem
end

---@param world kin.World
---@param state kin.reload.State
---@param poll boolean
---@return string[]?
---@return string?
function driver.reload(world, state, poll)
  local paths, unreported = {}, state.unreported
  if unreported then
    state.unreported = nil
    return nil, unreported
  elseif not poll or not state.files then
    return paths
  end
  files.poll(state.files, state.polled)
  if state.late_count ~= modules.shared.late_count then
    watch_late_modules(state)
    warn_of_unwatched_modules(world, state)
  end
  if not state.files.changed then
    return paths
  end
  state.files.changed = false
  local load, succeeded, problem = rerun(world, state)
  if load and succeeded then
    -- Traces that guard on the old functions would keep them alive, and each reload would add more such traces.
    if jit then
      pcall(jit.flush) -- LuaJIT refuses inside a finalizer
    end
    problem = finish_load(load, problem)
    for index, run in ipairs(load.runs) do
      paths[index] = run.script.path
    end
  end
  tell_monitor(world, problem, paths)
  if problem then
    return nil, problem
  end
  return paths
end

---@param world kin.World
---@param state kin.reload.State
---@param on_error? fun(message: string)
function driver.reload_late(world, state, on_error)
  local _, problem = driver.reload(world, state, true)
  if problem and on_error then
    on_error(problem)
  else
    state.unreported = problem
  end
end

---@param world kin.World
---@param state kin.reload.State
---@param key string
---@param fn function
function driver.once(world, state, key, fn)
  if state.load then
    table.insert(state.load.once, { key, fn })
  end
end

for _, name in ipairs { "claim", "remember", "observe" } do
  driver[name] = function(world, state, ...)
    return state.load and Load[name](state.load, ...)
  end
end

native.hide_frames(driver.script)

return function()
  support.driver = driver
end
