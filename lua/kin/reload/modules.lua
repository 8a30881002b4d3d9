-- Compiling scripts and modules, and the `require` that they see.
--
-- Each text is compiled with a local `require` of its own. That records which unit needs which module, even when it is
-- required later from inside a function, and leaves the globals and the environment alone.
local files = require "kin.reload.files"
local messages = require "kin.reload.messages"
local module_files = require "kin.reload.module_files"
local module_runs = require "kin.reload.module_runs"
local native = require "kin.native"

-- Some releases of LuaJIT miscompile `pairs`, and nothing here is hot.
local jit = package.loaded.jit
if jit then
  jit.off(true, true)
end

---One run of a script's or module's text.
---@class (exact) kin.reload.Unit
---@field path string
---@field text string
---@field folder string the folder of the script for which the unit ran
---@field read? fun(path: string): string?, string?
---@field needs table<string, kin.reload.Unit|false> by module name; false for a module whose file kin does not watch
---@field late table<string, true> the modules that it first required after the load
---@field value? any
---@field adopted? boolean the module was first loaded by the host's own `require`, not by a script's
---@field searched? boolean one of the host's package searchers loads the module, so kin does not compile it
---@field family? kin.reload.Family of a module
---@field lineage? kin.reload.Lineage of a module

---The state that `require` uses during a script's load, or during one late call, which is a call outside any load.
---@class (exact) kin.reload.Context
---@field files kin.reload.Files
---@field folder string
---@field watch fun(file: kin.reload.File)
---@field undo function[]
---@field running table<string, kin.reload.Unit>
---@field successions [kin.reload.Unit, kin.reload.Unit][] each replaced unit, and its successor

---Like package.loaded, this is shared by the worlds of one Lua state.
---@class (exact) kin.reload.Shared
---@field units table<string, kin.reload.Unit> the runs whose values kin last put in package.loaded
---@field unwatched table<string, any> the values of the Lua modules that a searcher loaded from no readable file
---@field host_require? function the original global `require`, while run_loader has replaced it
---@field late_count integer grows whenever a unit first requires a module outside any load
---@field starting? function the `require` of the text that is about to run
---@field context? kin.reload.Context
local shared = native.reload.shared
shared.unwatched = shared.unwatched or {}
shared.late_count = shared.late_count or 0

local modules = { shared = shared }

---Returns the context for a unit's `require`. A unit inside a script's folder always searches that folder, whichever
---script is loading.
---@param context kin.reload.Context
---@param unit kin.reload.Unit
---@return kin.reload.Context
local function context_for(context, unit)
  if unit.folder == context.folder or unit.path:sub(1, #unit.folder) ~= unit.folder then
    return context
  end
  local moved = modules.context(context.files, unit.folder, context.watch, context.undo)
  moved.running, moved.successions = context.running, context.successions
  return moved
end

---Returns whether a unit and all that it needs are up to date, so that `require` need not run their files again.
---@param context kin.reload.Context
---@param name string
---@param unit kin.reload.Unit
---@param visited table<kin.reload.Unit, true>
---@return boolean
local function is_current(context, name, unit, visited)
  if visited[unit] or context.running[name] == unit then
    return true
  end
  visited[unit] = true
  local file = module_files.locate(context, name, unit.adopted, unit)
  local has_changed = file and (file.text ~= unit.text or not module_files.is_same(file, unit.path))
  if has_changed or not module_runs.is_active(name, unit) then
    return false
  end
  for needed_name, needed in pairs(unit.needs) do
    if needed and not is_current(context_for(context, unit), needed_name, needed, visited) then
      return false
    end
  end
  return true
end

local function watch_nothing() end

---Returns the runs that a new run of `file` replaces: outdated runs of that file, and runs from the same script folder
---whose file is gone.
---@param context kin.reload.Context
---@param name string
---@param file kin.reload.File
---@return kin.reload.Unit[]
local function outdated_runs(context, name, file)
  local outdated = {}
  for _, unit in ipairs(module_runs.members(name)) do
    local has_moved = unit.folder == context.folder and not files.get(context.files, unit.path).now
    local own = modules.context(context.files, unit.folder, watch_nothing, {})
    if has_moved or (module_files.is_same(file, unit.path) and not is_current(own, name, unit, {})) then
      outdated[#outdated + 1] = unit
    end
  end
  return outdated
end

---@param context kin.reload.Context
---@param path string
---@param text string
---@return kin.reload.Unit
local function new_unit(context, path, text)
  return { path = path, text = text, folder = context.folder, read = context.files.read, needs = {}, late = {} }
end

-- The second pattern matches Fennel's syntax.
local REQUIRE_PATTERNS = { "require%s*%(?%s*[\"']([^\"'\n]+)[\"']", "require%s+:([%w_.-]+)" }

---Returns the latest run of a module, or false. For a module that the host has loaded it creates a unit, and finds the
---dependencies by searching the text for `require`.
---@param context kin.reload.Context
---@param name string
---@return kin.reload.Unit|false
local function adopt(context, name)
  local known, value = module_runs.members(name)[1], package.loaded[name]
  if known or value == nil or not module_files.may_be_file(name) or rawequal(shared.unwatched[name], value) then
    return known or false
  end
  local file, searched = module_files.locate(context, name, true)
  if not file then
    file, searched = select(3, module_files.search(context, name)), true
  end
  if not file then
    return false
  end
  local unit = new_unit(context, file.path, file.text)
  unit.value, unit.adopted, unit.searched = value, true, searched
  module_runs.prepare(name, unit, {})()
  for _, pattern in ipairs(REQUIRE_PATTERNS) do
    for needed in file.text:gmatch(pattern) do
      unit.needs[needed] = adopt(context, needed)
    end
  end
  return unit
end

local require_for

---@param unit kin.reload.Unit
---@return fun(name: any): any
local function own_require(unit)
  local function require(name)
    return require_for(unit, name)
  end
  native.standard_names[require] = "require" -- so that a job gets a stub, not a copy of the loader
  return require
end

-- The prologue gives a text its local `require`. It goes on the text's first line, so that line numbers stay the same.
local PROLOGUE = 'local require = require("kin.native").reload.shared.starting do end '

---@param unit kin.reload.Unit
---@param path string
---@return function? chunk
---@return string? problem
local function compile(unit, path)
  local text = unit.text
  if text:find("^\255\254") or text:find("^\254\255") then
    return nil, path .. ":1: the file is in UTF-16; save it as UTF-8"
  elseif text:find("^\27") then
    return nil, path .. ":1: the file is compiled bytecode; only source text can be reloaded"
  end
  text = text:gsub("^\239\187\191", ""):gsub("^#[^\r\n]*", "")
  local chunk, problem = load(PROLOGUE .. text, "@" .. path, "t")
  local unit_require = own_require(unit)
  return chunk and function(...)
    shared.starting = unit_require
    return chunk(...)
  end, problem
end

---Runs a searcher's loader. kin has not compiled its text, so the unit's `require` replaces the global one meanwhile.
---@param unit kin.reload.Unit
---@param loader function
---@return boolean ok
---@return any value
local function run_loader(unit, loader, ...)
  local previous, outer, tracked = rawget(_G, "require"), shared.host_require, own_require(unit)
  local function stand_in(name)
    return tracked(name)
  end
  native.standard_names[stand_in] = "require"
  shared.host_require = outer or previous
  rawset(_G, "require", stand_in)
  local ok, value = messages.try(loader, ...)
  shared.host_require = outer
  if rawget(_G, "require") == stand_in then
    rawset(_G, "require", previous)
  else
    tracked = outer or previous -- the module wrapped the global, so the wrapper must reach the original
  end
  return ok, value
end

---Returns the arguments that the runtime's own `require` passes to a module.
---@param name string
---@param path any
---@return any ...
local function require_arguments(name, path)
  if jit then
    return name
  end
  return name, path
end

---@param context kin.reload.Context
---@param name string
---@param file kin.reload.File
---@param unit kin.reload.Unit
---@param run fun(): boolean, any
local function run_module(context, name, file, unit, run)
  local loaded, replaced = package.loaded, outdated_runs(context, name, file)
  local install, undo = module_runs.prepare(name, unit, replaced)
  table.insert(context.undo, undo)
  loaded[name], context.running[name] = nil, unit
  local ok, value = run()
  context.running[name] = nil
  if not ok then
    undo()
    error(value, 0)
  end
  if value == nil then
    value = loaded[name] == nil or loaded[name]
  end
  unit.value = value
  install()
  for _, old in ipairs(replaced) do
    table.insert(context.successions, { old, unit })
  end
end

---@param context kin.reload.Context
---@param name string
---@param file kin.reload.File
---@param adopted? boolean
---@return kin.reload.Unit
local function run_text(context, name, file, adopted)
  local unit = new_unit(context, file.path, file.text)
  unit.adopted = adopted
  local chunk, problem = compile(unit, file.path)
  if not chunk then
    error(problem, 0)
  end
  run_module(context, name, file, unit, function()
    return messages.try(chunk, require_arguments(name, file.path))
  end)
  return unit
end

---Loads a module with the host's `require`. If that fails, the paths where the file may yet appear are watched.
---@param context kin.reload.Context
---@param name any
local function require_from_host(context, name)
  local ok, value = pcall(shared.host_require or require, name)
  if ok then
    return value
  elseif module_files.may_be_file(name) then
    module_files.watch_missing(context, name, value)
  end
  error(value, 0)
end

---Loads a module that kin cannot compile itself, by way of the host's searchers.
---@param context kin.reload.Context
---@param name string
---@param adopted? boolean
---@return any value
---@return kin.reload.Unit|false unit
local function run_searched(context, name, adopted)
  local loader, argument, file = module_files.search(context, name)
  if loader and file then
    local unit = new_unit(context, file.path, file.text)
    unit.adopted, unit.searched = adopted, true
    run_module(context, name, file, unit, function()
      return run_loader(unit, loader, require_arguments(name, argument))
    end)
    return unit.value, unit
  end
  -- package.loaded is cleared, or the host's `require` would return the old value and hide why the file fails to load.
  local loaded, old_value = package.loaded, package.loaded[name]
  local function undo()
    loaded[name] = old_value
  end
  if old_value ~= nil then
    table.insert(context.undo, undo)
  end
  loaded[name] = nil
  local ok, value = pcall(require_from_host, context, name)
  if not ok then
    undo()
    error(value, 0)
  end
  shared.unwatched[name] = loader and value
  return value, false
end

---@param context kin.reload.Context
---@param name any
---@return any value
---@return kin.reload.Unit|false unit
local function provide(context, name)
  local running = context.running[name]
  if running then
    local value = package.loaded[name]
    return value or error(("module '%s' requires itself, directly or through others"):format(name), 0), running
  end
  local may_be_file = module_files.may_be_file(name)
  local latest = may_be_file and adopt(context, name) or nil
  if not may_be_file or (not latest and package.loaded[name] ~= nil) then
    return require_from_host(context, name), false
  end
  for _, unit in ipairs(module_runs.members(name)) do
    if is_current(context, name, unit, {}) then
      return unit.value, unit
    end
  end
  local adopted = latest and latest.adopted
  local file, searched = module_files.locate(context, name, adopted, latest)
  if latest and not file then
    return require_from_host(context, name), false
  elseif not file or searched then
    return run_searched(context, name, adopted)
  end
  local unit = run_text(context, name, file, adopted)
  return unit.value, unit
end

---@param of kin.reload.Files
---@param folder string
---@param watch fun(file: kin.reload.File)
---@param undo function[] receives the functions that restore the modules after a failure
---@return kin.reload.Context
function modules.context(of, folder, watch, undo)
  return { files = of, folder = folder, watch = watch, undo = undo, running = {}, successions = {} }
end

---Calls `fn` as messages.try does, with `context` as the context of `require`.
---@param context kin.reload.Context
---@param fn function
---@return boolean ok
---@return any ...
function modules.within(context, fn, ...)
  local outer = shared.context
  shared.context = context
  local ok, first, second = messages.try(fn, ...)
  shared.context = outer
  return ok, first, second
end

---@param unit kin.reload.Unit
---@param name any
---@return any
function require_for(unit, name)
  local known = unit.needs[name]
  local value = package.loaded[name]
  if known and not shared.context then
    value = module_runs.value_of(name, known)
  end
  if known ~= nil and value ~= nil and not shared.context then
    return value
  elseif shared.context then
    value, known = provide(context_for(shared.context, unit), name)
  else
    local context = modules.context(files.new(unit.read), unit.folder, watch_nothing, {})
    local ok
    ok, value, known = modules.within(context, provide, context, name)
    if not ok then
      error(value, 0)
    end
    unit.late[name], shared.late_count = true, shared.late_count + 1
  end
  unit.needs[name] = known
  return value
end

---Compiles a script's text.
---@param context kin.reload.Context
---@param path string
---@param text string
---@param previous? kin.reload.Unit its last run
---@return kin.reload.Unit unit
---@return function? chunk
---@return string? problem
function modules.compile_script(context, path, text, previous)
  local unit = new_unit(context, files.normalize(path), text)
  if previous then
    table.insert(context.successions, { previous, unit })
  end
  return unit, compile(unit, path)
end

---Loads the modules that the replaced scripts and modules first required after their load, as from inside a system. An
---error in such a module then fails this load and not a later frame.
---@param context kin.reload.Context
function modules.load_late_modules(context)
  local index = 1
  while context.successions[index] do
    local old, new = context.successions[index][1], context.successions[index][2]
    local names = {}
    for name in pairs(old.late) do
      local dropped = old.text:find(name, 1, true) and not new.text:find(name, 1, true)
      local needed = new.needs[name] == nil and not dropped and old.needs[name]
      if needed and (module_files.find(context, name) or files.get(context.files, needed.path).now) then
        names[#names + 1] = name
      end
    end
    table.sort(names)
    for _, name in ipairs(names) do
      require_for(new, name)
      new.late[name] = true
    end
    index = index + 1
  end
end

---Calls `visit` for each module that a script's unit needs, directly or not.
---@param script kin.reload.Unit
---@param visit fun(unit: kin.reload.Unit, name: any, needed: kin.reload.Unit|false)
local function each_need(script, visit)
  local pending, seen = { script }, {}
  while #pending > 0 do
    local unit = table.remove(pending)
    for name, needed in pairs(unit.needs) do
      visit(unit, name, needed)
      if needed and not seen[needed] then
        seen[needed], pending[#pending + 1] = true, needed
      end
    end
  end
end

---Calls `visit` with the file and the text of each module that a unit needs, directly or not.
---@param script kin.reload.Unit
---@param of kin.reload.Files
---@param visit fun(file: kin.reload.File, text: string)
function modules.each_source(script, of, visit)
  local context, seen = modules.context(of, script.folder, watch_nothing, {}), {}
  each_need(script, function(unit, name, needed)
    if needed and not seen[needed] then
      seen[needed] = true
      local file = module_files.locate(context_for(context, unit), name, needed.adopted, needed)
      if file then
        visit(file, needed.text)
      end
    end
  end)
end

---Warns of the Lua modules that a script's unit needs, and whose changes kin cannot see.
---@param world kin.World
---@param script kin.reload.Unit
function modules.warn_of_unwatched(world, script)
  local names = {}
  each_need(script, function(_, name, needed)
    local value = not needed and shared.unwatched[name]
    names[#names + 1] = value and rawequal(value, package.loaded[name]) and name or nil
  end)
  table.sort(names)
  for _, name in ipairs(names) do
    local text = "the module '%s' will not be reloaded: the searcher that found it names no file that kin can read"
    native.reload.warn(world, script.path, text:format(name))
  end
end

native.hide_frames(compile)

return modules
