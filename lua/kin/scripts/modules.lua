-- Compiling scripts and modules, and the `require` that they see.
--
-- Each text is compiled with a local `require` of its own. That tells who needs which module, even when it is required
-- later from inside a function, and leaves the globals and the environment alone.
local files = require "kin.scripts.files"
local messages = require "kin.scripts.messages"
local native = require "kin.native"

-- Some releases of LuaJIT miscompile `pairs`, and nothing here is hot.
local jit = package.loaded.jit
if jit then
  jit.off(true, true)
end

---One run of a script's or module's text.
---@class (exact) kin.scripts.Unit
---@field text string
---@field folder string of the script on whose behalf it ran
---@field read? fun(path: string): string?, string?
---@field needs table<string, kin.scripts.Unit|false> by module name; false if that is not a watched file
---@field late table<string, true> the modules that it first required after the load
---@field value? any
---@field adopted? boolean the host loaded it

---What `require` works within: a script's load, or one late call.
---@class (exact) kin.scripts.Context
---@field files kin.scripts.Files
---@field folder string
---@field watch fun(file: kin.scripts.File)
---@field undo function[]
---@field running table<string, true>
---@field successions [kin.scripts.Unit, kin.scripts.Unit][] each replaced unit, and its successor

---Like package.loaded, this is shared by the worlds of one Lua state.
---@class (exact) kin.scripts.Shared
---@field units table<string, kin.scripts.Unit>
---@field late_count integer grows with each module that is required late
---@field starting? function the `require` of the text that is about to run
---@field context? kin.scripts.Context
local shared = native.scripts.shared
shared.units = shared.units or {}
shared.late_count = shared.late_count or 0

local modules = { shared = shared }

local BUILT_IN = {}
for name in ("_G bit coroutine debug ffi io jit kin math os package string table utf8"):gmatch("%S+") do
  BUILT_IN[name] = true
end

---@param name any
---@return boolean
local function may_be_file(name)
  if type(name) ~= "string" or name:find("\0", 1, true) or BUILT_IN[name] then
    return false
  end
  return not name:find("^kin%.") and not package.preload[name]
end

---@param context kin.scripts.Context
---@param name string
---@param adopted? boolean leaves out the places where the host's `require` does not look
---@return string[]
local function candidates(context, name, adopted)
  local stem = name:gsub("%.", "/")
  local paths = adopted and {} or { context.folder .. stem .. ".lua", context.folder .. stem .. "/init.lua" }
  local templates = (context.files.read and "?.lua;?/init.lua;" or "") .. package.path
  for template in templates:gmatch("[^;]+") do
    paths[#paths + 1] = template:gsub("%?", function()
      return stem
    end)
  end
  return paths
end

---The module's file; failing that, the one that it had until a moment ago.
---@param context kin.scripts.Context
---@param name string
---@param adopted? boolean
---@return kin.scripts.File?
local function find(context, name, adopted)
  local gone
  for _, path in ipairs(candidates(context, name, adopted)) do
    local file = files.get(context.files, path)
    if file.now and not file.is_script then
      return file
    elseif file.text and not file.is_script then
      gone = gone or file
    end
  end
  return gone
end

---Finds the module's file, and has it watched.
---@param context kin.scripts.Context
---@param name string
---@param adopted? boolean
---@return kin.scripts.File?
local function locate(context, name, adopted)
  local file = find(context, name, adopted)
  if file then
    local place = { files = context.files, folder = context.folder }
    file.moved = function()
      return find(place, name, adopted) ~= file
    end
    context.watch(file)
  end
  return file
end

---Whether a unit, and all that it needs, is still what `require` would give after running the files anew.
---@param context kin.scripts.Context
---@param name string
---@param unit kin.scripts.Unit
---@param visited table<kin.scripts.Unit, true>
---@return boolean
local function is_current(context, name, unit, visited)
  if visited[unit] then
    return true
  end
  visited[unit] = true
  local file = locate(context, name, unit.adopted)
  if
    shared.units[name] ~= unit
    or not rawequal(package.loaded[name], unit.value)
    or (file and file.text ~= unit.text)
  then
    return false
  end
  for needed_name, needed in pairs(unit.needs) do
    if needed and not is_current(context, needed_name, needed, visited) then
      return false
    end
  end
  return true
end

---@param context kin.scripts.Context
---@param text string
---@return kin.scripts.Unit
local function new_unit(context, text)
  return { text = text, folder = context.folder, read = context.files.read, needs = {}, late = {} }
end

---Takes on a module that the host has loaded. What that required can only be read off its text.
---@param context kin.scripts.Context
---@param name string
---@return kin.scripts.Unit|false
local function adopt(context, name)
  local known, value = shared.units[name], package.loaded[name]
  if known and rawequal(known.value, value) then
    return known
  end
  local file = value ~= nil and may_be_file(name) and locate(context, name, true)
  if not file then
    return false
  end
  local unit = new_unit(context, file.text)
  unit.value, unit.adopted, shared.units[name] = value, true, unit
  for needed in file.text:gmatch("require%s*%(?%s*[\"']([^\"'\n]+)[\"']") do
    unit.needs[needed] = adopt(context, needed)
  end
  return unit
end

local require_for

-- It shares the text's first line, so that line numbers hold.
local PROLOGUE = 'local require = require("kin.native").scripts.shared.starting do end '

---@param unit kin.scripts.Unit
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
  local function own_require(name)
    return require_for(unit, name)
  end
  native.standard_names[own_require] = "require" -- so that a job does not take the loader with it
  return chunk and function(...)
    shared.starting = own_require
    return chunk(...)
  end, problem
end

---What the runtime's own `require` passes to a module.
---@param name string
---@param path string
---@return string ...
local function require_arguments(name, path)
  if jit then
    return name
  end
  return name, path
end

---@param context kin.scripts.Context
---@param name string
---@param file kin.scripts.File
---@param adopted? boolean
---@return kin.scripts.Unit
local function run_module(context, name, file, adopted)
  local unit = new_unit(context, file.text)
  unit.adopted = adopted
  local chunk, problem = compile(unit, file.path)
  if not chunk then
    error(problem, 0)
  end
  local loaded, old_unit, old_value = package.loaded, shared.units[name], package.loaded[name]
  local function undo()
    shared.units[name], loaded[name] = old_unit, old_value
  end
  table.insert(context.undo, undo)
  loaded[name], context.running[name] = nil, true
  local ok, value = messages.try(chunk, require_arguments(name, file.path))
  context.running[name] = nil
  if not ok then
    undo()
    error(value, 0)
  end
  if value == nil then
    value = loaded[name] == nil or loaded[name]
  end
  unit.value, loaded[name], shared.units[name] = value, value, unit
  if old_unit then
    table.insert(context.successions, { old_unit, unit })
  end
  return unit
end

---Leaves a module to the host's `require`. If that fails, the places where the file may yet appear are watched.
---@param context kin.scripts.Context
---@param name any
local function require_from_host(context, name)
  local ok, value = pcall(require, name)
  if ok then
    return value
  end
  for _, path in ipairs(may_be_file(name) and candidates(context, name) or {}) do
    context.watch(files.get(context.files, path))
  end
  error(value, 0)
end

---@param context kin.scripts.Context
---@param name any
---@return any value
---@return kin.scripts.Unit|false unit
local function provide(context, name)
  if context.running[name] then
    return package.loaded[name] or error(("module '%s' requires itself, directly or through others"):format(name), 0),
      false
  elseif not may_be_file(name) then
    return require_from_host(context, name), false
  end
  local unit = adopt(context, name)
  if unit and is_current(context, name, unit, {}) then
    return unit.value, unit
  end
  local adopted = unit and unit.adopted or nil
  local file = (unit or package.loaded[name] == nil) and locate(context, name, adopted)
  if not file or file.text:find("^\27") then
    return require_from_host(context, name), false
  end
  unit = run_module(context, name, file, adopted)
  return unit.value, unit
end

---@param of kin.scripts.Files
---@param folder string
---@param watch fun(file: kin.scripts.File)
---@param undo function[] receives what puts the modules back as they were
---@return kin.scripts.Context
function modules.context(of, folder, watch, undo)
  return { files = of, folder = folder, watch = watch, undo = undo, running = {}, successions = {} }
end

---Calls `fn` as messages.try does, with `context` as the one that `require` works within.
---@param context kin.scripts.Context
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

---@param unit kin.scripts.Unit
---@param name any
---@return any
function require_for(unit, name)
  local known, value = unit.needs[name], package.loaded[name]
  if known ~= nil and value ~= nil and not shared.context then
    return value
  elseif shared.context then
    value, known = provide(shared.context, name)
  else
    local context = modules.context(files.new(unit.read), unit.folder, function() end, {})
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
---@param context kin.scripts.Context
---@param path string
---@param text string
---@param previous? kin.scripts.Unit its last run
---@return kin.scripts.Unit unit
---@return function? chunk
---@return string? problem
function modules.compile_script(context, path, text, previous)
  local unit = new_unit(context, text)
  if previous then
    table.insert(context.successions, { previous, unit })
  end
  return unit, compile(unit, path)
end

---Loads now what the replaced code required late, so that an error in it fails the load and not a later frame.
---@param context kin.scripts.Context
function modules.load_late_modules(context)
  local index = 1
  while context.successions[index] do
    local old, new = context.successions[index][1], context.successions[index][2]
    local names = {}
    for name in pairs(old.late) do
      local dropped = old.text:find(name, 1, true) and not new.text:find(name, 1, true)
      if old.needs[name] and new.needs[name] == nil and not dropped and find(context, name) then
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

---Calls `visit` with the file and the text of each module that a unit needs, directly or not.
---@param unit kin.scripts.Unit
---@param of kin.scripts.Files
---@param visit fun(file: kin.scripts.File, text: string)
function modules.each_source(unit, of, visit)
  local context = modules.context(of, unit.folder, function() end, {})
  local pending, seen = { unit }, {}
  while #pending > 0 do
    for name, needed in pairs(table.remove(pending).needs) do
      if needed and not seen[needed] then
        seen[needed], pending[#pending + 1] = true, needed
        local file = locate(context, name, needed.adopted)
        if file then
          visit(file, needed.text)
        end
      end
    end
  end
end

native.hide_frames(compile)

return modules
