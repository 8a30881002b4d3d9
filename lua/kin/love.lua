-- Worlds for LÖVE games, whose files may lie in an archive and whose saves belong in the save folder.
local kin = require((...):match("^(.*)%.love$")) --[[@as kin]]
local native = require "kin.native"

---What `require "kin.love"` returns.
---@class kin.love
local kin_love = {}

---@param path string
---@return string? bytes
---@return string? problem
local function read(path)
  local bytes, problem = love.filesystem.read(path)
  return bytes, not bytes and problem or nil
end

---Makes the folders for a save, and returns its place on disk. kin then writes it as it does any save, so that a crash
---leaves the old one whole; love.filesystem.write would first empty it.
---@param path string
---@return string? place
---@return string? problem
local function place_in_save_folder(path)
  local filesystem, folder = love.filesystem, path:match("^(.*)/") or ""
  if path:find("[\\:]") or path:find("^/") or ("/" .. path .. "/"):find("/%.%.?/") then
    return nil,
      ("cannot write %s: a save's path lies in the save folder, and has no '.', '..', '\\' or ':'"):format(path)
  elseif not filesystem.createDirectory(folder) then
    return nil, ("cannot write %s: the folder %s/%s cannot be made"):format(path, filesystem.getSaveDirectory(), folder)
  end
  return filesystem.getSaveDirectory() .. "/" .. path
end

---Makes a world as `kin.world` does, whose scripts, modules, `save_file` and `load_file` go through
---`love.filesystem`. Paths are those of that file system, and saves go to LÖVE's save folder.
---@param options? kin.WorldOptions
---@return kin.World
function kin_love.world(options)
  if not (rawget(_G, "love") and love.filesystem) then
    error("kin.love needs LÖVE and its module love.filesystem; elsewhere use kin.world", 2)
  end
  local settings = options
  if options == nil or type(options) == "table" then
    settings = { read = read }
    for key, value in next, options or {} do
      settings[key] = value
    end
  end
  local world = kin.world(settings)
  native.redirect_files(world, place_in_save_folder, read)
  return world
end

native.hide_frames(kin_love.world)

-- Some releases of LuaJIT miscompile loops over a table's keys.
if package.loaded.jit then
  package.loaded.jit.off(kin_love.world)
end

return kin_love
