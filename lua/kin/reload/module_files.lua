-- Finding a module's file: in the script's folder, along package.path, or by asking the host's searchers.
local files = require "kin.reload.files"
local native = require "kin.native"

local support = native.reload

local module_files = {}

local BUILT_IN = {}
for name in ("_G bit coroutine debug ffi io jit kin math os package string table utf8"):gmatch("%S+") do
  BUILT_IN[name] = true
end

---@param name any
---@return boolean
function module_files.may_be_file(name)
  if type(name) ~= "string" or name:find("\0", 1, true) or BUILT_IN[name] then
    return false
  end
  return not name:find("^kin%.") and not package.preload[name]
end

---@param context kin.reload.Context
---@param name string
---@param adopted? boolean true if the host first loaded the module; the script's folder is then not searched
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

---Returns the module's file. If no candidate can be read, it returns one that could be read earlier, if there is one.
---@param context kin.reload.Context
---@param name string
---@param adopted? boolean
---@return kin.reload.File?
function module_files.find(context, name, adopted)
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

---Finds the file that `require` would run now, and watches it.
---@param context kin.reload.Context
---@param name string
---@param adopted? boolean
---@param unit? kin.reload.Unit a run of the module, whose file is taken if no other is found
---@return kin.reload.File?
---@return boolean? searched true if only one of the host's searchers can load the file
function module_files.locate(context, name, adopted, unit)
  local file = module_files.find(context, name, adopted)
  if file and not file.text:find("^\27") then
    local place = { files = context.files, folder = context.folder }
    file.moved = function()
      return module_files.find(place, name, adopted) ~= file
    end
    context.watch(file)
    return file, false
  end
  file = unit and files.get(context.files, unit.path)
  if unit and file and file.text and not file.is_script then
    context.watch(file)
    return file, unit.searched or file.text:find("^\27") ~= nil
  end
end

---@param context kin.reload.Context
---@param path any
---@return kin.reload.File?
local function watch_if_readable(context, path)
  local file = type(path) == "string" and files.get(context.files, path)
  if file and file.now and not file.is_script then
    context.watch(file)
    return file
  end
end

---Asks the host's searchers for a module, as its `require` would, and watches the file.
---@param context kin.reload.Context
---@param name string
---@return function? loader nil for a C module, and if no searcher has the module or one raises
---@return any argument what the searcher returned with the loader
---@return kin.reload.File? file nil if the searcher names none, or this world cannot read it
function module_files.search(context, name)
  for _, searcher in ipairs(rawget(package, "searchers") or rawget(package, "loaders") or {}) do
    local ok, loader, argument = pcall(searcher, name)
    if not ok then
      return nil
    elseif type(loader) == "function" then
      local is_lua, chunk_path = support.origin(loader)
      if not is_lua then
        return nil
      end
      return loader, argument, watch_if_readable(context, argument) or watch_if_readable(context, chunk_path)
    end
  end
end

---Watches the paths where a module that failed to load may appear or be fixed. The paths that custom searchers try are
---known only from the error message.
---@param context kin.reload.Context
---@param name string
---@param problem any
function module_files.watch_missing(context, name, problem)
  local paths, stem = candidates(context, name), name:gsub("%.", "/")
  for _, pattern in ipairs(type(problem) == "string" and { "'([^'\n]+)'", "[^%s:'\"]+" } or {}) do
    for word in problem:gmatch(pattern) do
      paths[#paths + 1] = word ~= name and word:find(stem, 1, true) and word:find("%.%w+$") and word or nil
    end
  end
  for _, path in ipairs(paths) do
    context.watch(files.get(context.files, path))
  end
end

---@param path string
---@return string
local function without_parents(path)
  local count
  repeat
    path, count = path:gsub("[^/]*[^/.]/%.%./", "", 1)
  until count == 0
  return path
end

---Returns whether a path, however it is spelt, refers to the file.
---@param file kin.reload.File
---@param path string
---@return boolean
function module_files.is_same(file, path)
  if file.disk and file.path ~= path then
    return support.same_file(file.path, path)
  end
  return without_parents(file.path) == without_parents(path)
end

native.hide_frames(module_files.find)

return module_files
