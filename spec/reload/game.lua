-- A world with a folder of scripts, for the specs of reloading. Scripts report to it through `require "probe"`.
local assert = require "luassert"
local kin = require "kin"
local shell = require "spec.cli.shell"
local support = require "spec.support"

local Game = {}
Game.__index = Game

local function new_game(options)
  local self = setmetatable({ world = kin.world(options), log = {}, loaded = {} }, Game)
  for name in pairs(package.loaded) do
    self.loaded[name] = true
  end
  package.loaded.probe = function(...)
    for _, value in ipairs { ... } do
      self.log[#self.log + 1] = tostring(value)
    end
  end
  return self
end

function Game.new(options)
  local self = new_game(options)
  self.folder = shell.folder()
  return self
end

-- A game whose files are in `game.texts`, with its warnings in `game.warnings`. `options` is for kin.world.
function Game.in_memory(options)
  local texts, warnings = {}, {}
  options = options or {}
  function options.read(path)
    return texts[path]
  end
  options.on_warning = options.on_warning or function(message)
    warnings[#warnings + 1] = message
  end
  local self = new_game(options)
  self.texts, self.warnings = texts, warnings
  return self
end

function Game:close()
  assert(self.world:validate())
  self.world:close()
  if self.folder then
    self.folder:remove()
  end
  for name in pairs(package.loaded) do
    if not self.loaded[name] then
      package.loaded[name] = nil
    end
  end
end

function Game:path(name)
  return self.folder and self.folder.path .. "/" .. name or name
end

-- Overwrites in place.
function Game:write(name, text)
  if self.texts then
    self.texts[name] = text
    return
  end
  local file = assert(io.open(self:path(name), "wb"))
  file:write(text)
  file:close()
end

-- The text of a script with this body, which starts on line 1.
function Game.script(body)
  return "local probe, kin = require 'probe', require 'kin' return function(world) " .. body .. "\nend\n"
end

-- The body for a system that logs the value of an expression.
function Game.system(name, expression)
  return ("world:system(%q, { update = function() probe(%s) end })\n"):format(name, expression or ("%q"):format(name))
end

function Game:edit(body, name)
  self:write(name or "game.lua", Game.script(body))
end

function Game:start(body, name)
  self:edit(body, name)
  assert(self.world:script(self:path(name or "game.lua")))
end

-- Reloads, and returns the names of the scripts that ran.
function Game:reload()
  local names = assert(self.world:reload())
  for index, path in ipairs(names) do
    names[index] = path:sub(#self:path("") + 1)
  end
  return table.concat(names, " ")
end

-- Asserts that the reload fails with a message that holds each of `...`, and that it is reported once.
function Game:reload_fails(...)
  local paths, message = self.world:reload()
  assert.is_nil(paths)
  support.fails(function()
    error(message, 0)
  end, ...)
  assert.same({}, self.world:reload())
  return message
end

function Game:take()
  return table.concat(support.take(self.log), " ")
end

function Game:frame()
  self.world:update(1)
  return self:take()
end

return Game
