-- The tables that a world holds take the new classes of the modules that run again.
local Game = require "spec.reload.game"

local function class(value, more)
  return ("local C = { value = %s }; C.__index = C %s return C"):format(value, more or "")
end

describe("when a class's module runs again", function()
  local game, world

  local function start(...)
    game:start(("require %q "):rep(select("#", ...)):format(...) .. "world:system('s', { update = function() end })")
  end

  local function hold(metatable)
    local instance = setmetatable({}, metatable)
    table.insert(world:resource("held", {}), instance)
    return instance
  end

  before_each(function()
    game = Game.in_memory()
    world = game.world
  end)

  after_each(function()
    game:close()
  end)

  it("moves the instances in objects, any fields, buffers, resources and systems, at any depth", function()
    game:write("wolf.lua", class(1, "C.__metatable = 'locked'; C.__pairs = error"))
    game:start([[
      local Wolf = require "wolf"
      world:system("s", { init = function(self) self.pack = { setmetatable({}, Wolf) } end,
        update = function(self) probe(self.pack[1].value) end })]])
    assert.equal("1", game:frame())
    local wolves = {}
    for i = 1, 7 do
      wolves[i] = setmetatable({}, package.loaded.wolf)
    end
    local deep = { [wolves[5]] = true }
    deep.cycle, wolves[1].cub = deep, wolves[6]
    for _ = 1, 20000 do
      deep = { deep }
    end
    world:object("O")
    world:component("C", { a = "any" })
    world:buffer("B", { a = "any" })
    world:spawn { O = wolves[1], C = { a = wolves[2] }, B = { { a = wolves[3] } } }
    world:set_resource("r", { wolves[4], deep })
    game:write("wolf.lua", class(2))
    game:reload()
    for i, wolf in ipairs(wolves) do
      assert.equal(i < 7 and 2 or 1, wolf.value)
    end
    assert.equal("2", game:frame())
  end)

  it("moves those of a table in the result by its key, and leaves those whose key is gone", function()
    local text = "local function c(v) return { __index = { value = v } } end return { %s }"
    game:write("beasts.lua", text:format("Wolf = c(1), Bear = c(2), Elk = c(3)"))
    start("beasts")
    local beasts = package.loaded.beasts
    local wolf, bear, elk = hold(beasts.Wolf), hold(beasts.Bear), hold(beasts.Elk)
    game:write("beasts.lua", text:format("Bear = c(20), Wolf = c(10), Elk = 5"))
    game:reload()
    assert.same({ 10, 20, 3 }, { wolf.value, bear.value, elk.value })
  end)

  it("also renews the field by which an instance names the class that has its metatable", function()
    game:write("wolf.lua", "return { meta = {} }")
    start("wolf")
    local wolf = hold(package.loaded.wolf.meta)
    wolf.class = package.loaded.wolf
    game:write("wolf.lua", "return { meta = {}, edited = true }")
    game:reload()
    assert.equal(package.loaded.wolf, wolf.class)
    assert.equal(package.loaded.wolf.meta, getmetatable(wolf))
  end)

  it("moves the instances of its subclasses too, but never to another base class", function()
    game:write("animal.lua", class(1))
    game:write("monster.lua", class(100))
    game:write("wolf.lua", class("nil", "C.super = require 'animal'; setmetatable(C, C.super)"))
    start("wolf", "monster")
    local animal, wolf = hold(package.loaded.animal), hold(package.loaded.wolf)
    game:write("animal.lua", class(2))
    game:reload()
    assert.same({ 2, 2 }, { animal.value, wolf.value })
    game:write("wolf.lua", class("nil", "C.super = require 'monster'; setmetatable(C, C.super)"))
    game:reload()
    assert.same({ 2, 100 }, { animal.value, wolf.value })
  end)

  it("leaves them if the reload fails, and moves them before the once blocks of the next", function()
    game:write("wolf.lua", class(1))
    start("wolf")
    local wolf = hold(package.loaded.wolf)
    game:write("wolf.lua", class(2))
    game:edit("require 'wolf' error('typo')")
    game:reload_fails("typo")
    assert.equal(package.loaded.wolf, getmetatable(wolf))
    assert.equal(1, wolf.value)
    game:edit("require 'wolf' world:once('k', function() probe(world:resource('held')[1].value) end)")
    game:reload()
    assert.equal("2", game:take())
  end)

  it("moves them in a second world when that reloads in its turn", function()
    game:write("wolf.lua", class(1))
    start("wolf")
    local other = require("kin").world {
      read = function(path)
        return game.texts[path]
      end,
    }
    assert(other:script("game.lua"))
    local wolf = other:resource("wolf", setmetatable({}, package.loaded.wolf))
    for value = 2, 3 do
      game:write("wolf.lua", class(value))
      game:reload()
    end
    assert.equal(1, wolf.value)
    assert(other:reload())
    assert.equal(3, wolf.value)
    other:close()
  end)
end)
