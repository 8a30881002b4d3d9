-- Makes a copy of kin that a game carries, such as lib/kin, find its own modules and native libraries.
local searchers = package.searchers or package.loaders
local filesystem = (rawget(_G, "love") or {}).filesystem

local LIBRARIES = { ["kin.native"] = true, ["kin.server"] = true }
local EXTENSION = package.config:sub(1, 1) == "\\" and ".dll" or ".so"
-- Lua 5.4 starts a new line for each searcher's message, and LuaJIT does not.
local MISSING = (_VERSION == "Lua 5.1" and "\n\t" or "")
  .. "no file '%s%s' in the game or beside it; that is kin's library for this system"

---Asks the searchers other than `own` for a module.
---@param own function
---@param name string
---@return function? loader
---@return any argument
local function ask_others(own, name)
  for _, searcher in ipairs(searchers) do
    if searcher ~= own then
      local loader, argument = searcher(name)
      if type(loader) == "function" then
        return loader, argument
      end
    end
  end
end

---@param path string
---@param name string
---@return function? loader nil if there is no such file
local function load_library(path, name)
  local file = io.open(path, "rb")
  if not file then
    return nil
  end
  file:close()
  local loader, problem = package.loadlib(path, "luaopen_" .. name:gsub("%.", "_"))
  return loader or error(("cannot load %s: %s"):format(path, problem), 0)
end

---Loads one file of LÖVE's file system through LÖVE's searcher, which unlike Lua's takes any path on Windows.
---@param own function
---@param path string
---@param name string
---@return function? loader
local function load_through_love(own, path, name)
  local love_path, lua_path = filesystem.getCRequirePath(), package.cpath
  filesystem.setCRequirePath(path)
  package.cpath = ""
  local loader = ask_others(own, name)
  filesystem.setCRequirePath(love_path)
  package.cpath = lua_path
  return loader
end

---No system can load a library from inside an archive, so this loads a copy in the save folder.
---@param own function
---@param path string
---@param name string
---@return function loader
local function load_copy(own, path, name)
  local bytes, copy = assert(filesystem.read(path)), "kin-libraries/" .. name .. EXTENSION
  if filesystem.read(copy) ~= bytes then
    -- Writing over the old file would crash another process that is running it.
    filesystem.remove(copy)
    assert(filesystem.createDirectory("kin-libraries"), "cannot make the save folder")
    assert(filesystem.write(copy, bytes))
  end
  -- Only Lua's own call says why a library cannot be loaded.
  return load_through_love(own, copy, name) or assert(load_library(filesystem.getSaveDirectory() .. "/" .. copy, name))
end

---@param own function
---@param module string the library's name under the copy's own
---@param name string
---@return function? loader
local function find_in_love(own, module, name)
  local path = module:gsub("%.", "/") .. EXTENSION
  for template in filesystem.getRequirePath():gmatch("[^;]+") do
    local candidate = (template:match("^(.-)%?%.lua$") or "") .. path
    if filesystem.getInfo(candidate, "file") then
      return load_through_love(own, candidate, name) or load_copy(own, candidate, name)
    end
  end
  return load_library(filesystem.getSourceBaseDirectory() .. "/" .. path, name)
end

---@param root string the name under which kin was required
---@param name string
---@return function? loader
local function find_on_path(root, name)
  local folder = (package.searchpath(root .. ".relocate", package.path) or ""):match("^(.*)relocate%.lua$")
  return folder and load_library(folder .. name:sub(#"kin." + 1) .. EXTENSION, name)
end

---Adds a searcher that looks for each module `kin.NAME` under `root`, ahead of any installed kin.
---@param root string
return function(root)
  local function search(name)
    if name:sub(1, #"kin.") ~= "kin." then
      return nil
    end
    local module = root .. name:sub(#"kin" + 1)
    if LIBRARIES[name] then
      local loader = filesystem and find_in_love(search, module, name) or find_on_path(root, name)
      return loader or MISSING:format((module:gsub("%.", "/")), EXTENSION)
    elseif module ~= name then
      return ask_others(search, module)
    end
  end
  table.insert(searchers, 2, search)
end
