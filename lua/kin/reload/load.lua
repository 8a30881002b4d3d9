-- One load: running the bodies of some scripts, and keeping all that they declare or none of it.
local files = require "kin.reload.files"
local instances = require "kin.reload.instances"
local messages = require "kin.reload.messages"
local modules = require "kin.reload.modules"
local native = require "kin.native"

local support = native.reload

-- Some releases of LuaJIT miscompile `pairs`, and nothing here is hot.
local jit = package.loaded.jit
if jit then
  jit.off(true, true)
end

---The declaration of a type or system by a script, and its file and line.
---@class (exact) kin.reload.Claim
---@field kind string
---@field name string
---@field place string

---What one run of a script's body has declared.
---@class (exact) kin.reload.Run
---@field script kin.reload.Script
---@field unit? kin.reload.Unit
---@field claims kin.reload.Claim[]
---@field claimed table<string, kin.reload.Claim>
---@field observers function[] a function to remove each observer that the run added
---@field receivers table<integer, true>
---@field steps (kin.reload.Claim|kin.reload.Script)[] its systems and phases and the scripts that it ran, in order

---@class (exact) kin.reload.Script
---@field path string as it was given
---@field file kin.reload.File
---@field group? integer if the host ran the script: the group that orders its systems among the host's
---@field watched table<kin.reload.File, string|false> each file's text when the script was last tried
---@field run kin.reload.Run|false the last successful run
---@field needs_retry boolean its last try failed, perhaps through another script's fault

---@class (exact) kin.reload.Load
---@field world kin.World
---@field state kin.reload.State
---@field replaced table<kin.reload.Script, true> the scripts whose current runs end if the load succeeds
---@field wanted table<kin.reload.Script, true> the scripts run by the host or by a run that does not end
---@field runs kin.reload.Run[]
---@field watched table<kin.reload.Script, table<kin.reload.File, string|false>>
---@field current? kin.reload.Run
---@field root? kin.reload.Script the outermost script that is running, or that failed
---@field roots table<kin.reload.Script, kin.reload.Script>
---@field opened table<integer, integer> how often each receiver had been opened when `current` was last switched
---@field undo (function|[table, table])[] on failure: functions to call, and tables with the contents to restore
---@field remembered table<table, true>
---@field contexts kin.reload.Context[] one for each run
---@field once [string, function][]
---@field failure? string

local Load = {}

---@param state kin.reload.State
---@param path string
---@return kin.reload.Script
function Load.script_at(state, path)
  local file = files.get(state.files, path)
  for _, script in ipairs(state.scripts) do
    if script.file == file then
      return script
    end
  end
  file.is_script = true
  return { path = path, file = file, watched = {}, run = false, needs_retry = false }
end

---Returns the runs that will be active if the load succeeds.
---@param load kin.reload.Load
---@return kin.reload.Run[]
local function future_runs(load)
  local runs = {}
  for _, script in ipairs(load.state.scripts) do
    runs[#runs + 1] = not load.replaced[script] and script.run or nil
  end
  for _, run in ipairs(load.runs) do
    runs[#runs + 1] = run
  end
  return runs
end

---Visits the scripts that the host ran and, recursively, the scripts that they ran, each once. It follows the runs that
---will be active if the load succeeds, and calls `visit` for each of their systems and phases in order.
---@param load kin.reload.Load
---@param visit? fun(claim: kin.reload.Claim, group: integer)
---@return table<kin.reload.Script, true> reached
local function visit_scripts(load, visit)
  local reached, run_of = {}, {}
  for _, run in ipairs(future_runs(load)) do
    run_of[run.script] = run
  end
  local function enter(script, group)
    if reached[script] then
      return
    end
    reached[script] = true
    for _, step in ipairs(run_of[script] and run_of[script].steps or {}) do
      if not step.kind then
        enter(step, group)
      elseif visit then
        visit(step --[[@as kin.reload.Claim]], group)
      end
    end
  end
  for _, script in ipairs(load.state.scripts) do
    if script.group then
      enter(script, script.group)
    end
  end
  return reached
end

---Marks the scripts' current runs as ending, along with the runs of scripts that only these scripts ran.
---@param load kin.reload.Load
---@param scripts kin.reload.Script[]
local function replace(load, scripts)
  for _, script in ipairs(scripts) do
    load.replaced[script] = true
  end
  load.wanted = visit_scripts(load)
  for _, script in ipairs(load.state.scripts) do
    load.replaced[script] = load.replaced[script] or not load.wanted[script] or nil
  end
end

---@param runs kin.reload.Run[]
---@param field "claimed"|"receivers"
---@param key any
---@return any
local function find_in(runs, field, key)
  for _, run in ipairs(runs) do
    if run[field][key] then
      return run[field][key]
    end
  end
end

---@param load kin.reload.Load
---@param kind string
---@param name string
---@return string? problem
function Load.claim(load, kind, name)
  local run = load.current
  if not run then
    return nil
  end
  local key, place = kind .. " " .. name, support.caller() or run.script.path
  local rival = find_in(future_runs(load), "claimed", key)
  if rival then
    return ("the %s '%s' is declared twice: at %s and at %s"):format(kind, name, rival.place, place)
  end
  local claim = { kind = kind, name = name, place = place }
  run.claimed[key], run.claims[#run.claims + 1] = claim, claim
  run.steps[#run.steps + 1] = (kind == "system" or kind == "phase") and claim or nil
end

---@param load kin.reload.Load
---@param subject table
function Load.remember(load, subject)
  if load.remembered[subject] then
    return
  end
  load.remembered[subject] = true
  local pairs_before = {}
  for key, value in next, subject do
    pairs_before[key] = value
  end
  table.insert(load.undo, { subject, pairs_before })
end

---@param load kin.reload.Load
---@param remove_observer function
function Load.observe(load, remove_observer)
  if load.current then
    table.insert(load.current.observers, remove_observer)
    table.insert(load.undo, remove_observer)
  end
end

---Makes `run` the current run. Receivers opened since the last switch are assigned to the run that was current.
---@param load kin.reload.Load
---@param run? kin.reload.Run
local function switch_to(load, run)
  local opened = support.receivers(load.world)
  for id, count in pairs(opened) do
    if load.current and count ~= load.opened[id] then
      load.current.receivers[id] = true
    end
  end
  load.current, load.opened = run, opened
end

---@param load kin.reload.Load
---@param run kin.reload.Run
---@param text string
---@return string? problem
local function run_body(load, run, text)
  local script, watched = run.script, load.watched[run.script]
  local context = modules.context(load.state.files, script.file.path:match("^.*[/\\]") or "", function(file)
    watched[file] = file.text or false
  end, load.undo)
  table.insert(load.contexts, context)
  local unit, chunk, problem = modules.compile_script(context, script.path, text, script.run and script.run.unit or nil)
  if not chunk then
    return problem
  end
  run.unit = unit
  local ok, body = modules.within(context, chunk)
  if not ok then
    return body
  elseif type(body) ~= "function" then
    local _, breaks = text:gsub("\n.", "")
    return ("%s:%d: a script must end with `return function(world) ... end`, but this one returns %s"):format(
      script.path,
      breaks + 1,
      body == nil and "nothing" or "a " .. type(body)
    )
  end
  ok, problem = modules.within(context, body, load.world)
  if ok then
    ok, problem = modules.within(context, modules.load_late_modules, context)
  end
  return not ok and problem or nil
end

---Runs a script as part of the load, unless it has already run in this load. A failure fails the whole load.
---@param load kin.reload.Load
---@param script kin.reload.Script
function Load.include(load, script)
  local outer, file, has_run = load.current, script.file, false
  for _, run in ipairs(load.runs) do
    if run.script.file == file then
      script, has_run = run.script, true
    end
  end
  if outer then
    table.insert(outer.steps, script)
  end
  if has_run then
    return
  elseif not load.replaced[script] then
    replace(load, { script })
  end
  local run = { script = script, claims = {}, claimed = {}, observers = {}, receivers = {}, steps = {} }
  table.insert(load.runs, run)
  load.roots[script], load.watched[script] = load.root, { [file] = file.text or false }
  switch_to(load, run)
  local problem = file.problem
  if file.text then
    problem = support.timed(load.world, run_body, load, run, file.text)
    if problem and not messages.has_place(problem) then -- LuaJIT may have had no stack left to add the place
      problem = script.path .. ": " .. problem
    end
  end
  switch_to(load, outer)
  load.failure = load.failure or problem
end

---@param load kin.reload.Load
---@return kin.reload.Run[]
local function ending_runs(load)
  local runs = {}
  for _, script in ipairs(load.state.scripts) do
    runs[#runs + 1] = load.replaced[script] and script.run or nil
  end
  return runs
end

---Returns the names of the types or systems, according to `kind`, that were declared by runs that this load replaces,
---and that no run will declare after the load.
---@param load kin.reload.Load
---@param kind string
---@return string[]
local function dropped_names(load, kind)
  local names, future = {}, future_runs(load)
  for _, run in ipairs(ending_runs(load)) do
    for _, claim in ipairs(run.claims) do
      if claim.kind == kind and not find_in(future, "claimed", kind .. " " .. claim.name) then
        names[#names + 1] = claim.name
      end
    end
  end
  return names
end

---@param load kin.reload.Load
---@param scripts kin.reload.Script[]
local function declare(load, scripts)
  for _, script in ipairs(scripts) do
    if load.wanted[script] then
      load.root = script
      Load.include(load, script)
    end
    if load.failure then
      error(load.failure, 0)
    end
  end
  load.root = nil
  for _, name in ipairs(dropped_names(load, "system")) do
    pcall(load.world.remove_system, load.world, name) -- the game may have removed it already
  end
  for _, name in ipairs(dropped_names(load, "phase")) do
    support.remove_phase(load.world, name)
  end
end

---Returns the units of the script runs that this load replaces, and the old units of the modules that it has run again.
---@param load kin.reload.Load
---@return kin.reload.Unit[]
local function ending_units(load)
  local units = {}
  for _, run in ipairs(ending_runs(load)) do
    units[#units + 1] = run.unit
  end
  for _, context in ipairs(load.contexts) do
    for _, succession in ipairs(context.successions) do
      units[#units + 1] = succession[1]
    end
  end
  return units
end

---Computes what a successful load changes in the reload state, and returns a function that applies it. That function
---runs after the commit, when it is too late to fail, so it allocates nothing.
---@param load kin.reload.Load
---@return fun()
local function prepare_commit(load)
  local world, future = load.world, future_runs(load)
  local types, observers, receivers, ordered, groups = dropped_names(load, "type"), {}, {}, {}, {}
  for _, run in ipairs(ending_runs(load)) do
    for _, remove_observer in ipairs(run.observers) do
      observers[#observers + 1] = remove_observer
    end
    for id in pairs(run.receivers) do
      receivers[#receivers + 1] = not find_in(future, "receivers", id) and id or nil
    end
  end
  visit_scripts(load, function(claim, group)
    ordered[#ordered + 1], groups[#groups + 1] = claim, group
  end)
  local scripts, listed = {}, {}
  for _, script in ipairs(load.state.scripts) do
    if load.watched[script] or not load.replaced[script] then
      scripts[#scripts + 1], listed[script] = script, true
    end
  end
  for _, run in ipairs(load.runs) do
    scripts[#scripts + 1] = not listed[run.script] and run.script or nil
  end
  local move_instances = instances.prepare(world, ending_units(load), function(subject)
    Load.remember(load, subject)
  end)

  return function()
    move_instances()
    load.state.scripts, load.state.load = scripts, nil
    for _, run in ipairs(load.runs) do
      run.script.run, run.script.watched, run.script.needs_retry = run, load.watched[run.script], false
    end
    for _, name in ipairs(types) do
      support.drop_hooks(world, name)
    end
    for _, remove_observer in ipairs(observers) do
      remove_observer()
    end
    for _, id in ipairs(receivers) do
      support.close_receiver(world, id)
    end
    for serial, claim in ipairs(ordered) do
      local place = claim.kind == "phase" and support.place_phase or support.place
      place(world, claim.name, groups[serial], serial)
    end
  end
end

---Records a failed load. Each script is tried again only after a further change to a file that its last successful run
---or this failed try has read, or together with another script that has changed.
---@param load kin.reload.Load
---@param scripts kin.reload.Script[]
local function record_failure(load, scripts)
  for script in pairs(load.replaced) do
    for file in pairs(script.watched) do
      script.watched[file] = file.text or false
    end
  end
  for script, watched in pairs(load.watched) do
    for file, text in pairs(watched) do
      load.roots[script].watched[file] = text
    end
  end
  for _, script in ipairs(scripts) do
    script.needs_retry = true
  end
end

---Returns the error's text, starting with a file and line. An error from the commit has no line of its own, so it gets
---that of the declaration whose name comes first in the text.
---@param load kin.reload.Load
---@param problem any
---@return string
local function place_failure(load, problem)
  local text = messages.text(problem)
  if load.failure or messages.has_place(text) or not load.runs[1] then
    return text
  end
  local place, earliest = load.runs[1].script.path, math.huge
  for _, run in ipairs(load.runs) do
    for _, claim in ipairs(run.claims) do
      local position = text:find("%f[%w_]" .. claim.name:gsub("%W", "%%%0") .. "%f[^%w_]")
      if position and position < earliest then
        place, earliest = claim.place, position
      end
    end
  end
  return place .. ": " .. text
end

---Runs the scripts, all or nothing. A hook can fail after the commit, so a success may also return a problem.
---@param world kin.World
---@param state kin.reload.State
---@param scripts kin.reload.Script[]
---@return kin.reload.Load load
---@return boolean succeeded
---@return string? problem
function Load.attempt(world, state, scripts)
  ---@type kin.reload.Load
  local load = {
    world = world,
    state = state,
    replaced = {},
    wanted = {},
    runs = {},
    watched = {},
    roots = {},
    opened = {},
    undo = {},
    remembered = {},
    contexts = {},
    once = {},
  }
  replace(load, scripts)
  state.load = load
  local began, succeeded, problem = pcall(support.transact, world, load.undo, function()
    declare(load, scripts)
    return prepare_commit(load)
  end)
  state.load = nil
  if not began then
    succeeded, problem = false, succeeded
  end
  if not succeeded then
    record_failure(load, scripts)
  end
  return load, succeeded, (problem ~= nil or not succeeded) and place_failure(load, problem) or nil
end

native.hide_frames(Load.attempt)

return Load
