-- world:class, whose instances are plain data.
local Game = require "spec.reload.game"
local kin = require "kin"
local support = require "spec.support"

local raises = support.raises

local function forbidden()
  error "a metamethod ran"
end

describe("a declared class", function()
  local world, Item

  local function new_world(options)
    local made = kin.world()
    made:object("Held", options)
    made:component("Bag", { content = "any" })
    return made
  end

  local function item(fields)
    return setmetatable(fields, Item)
  end

  before_each(function()
    world, Item = new_world(), { __index = { kind = "item" }, __newindex = forbidden, __pairs = forbidden }
    world:class("Item", Item)
  end)
  after_each(function()
    assert(world:validate())
  end)

  it("is saved raw by its name, with sharing and cycles", function()
    local Gem = { __metatable = "locked" }
    world:class("Gem", Gem)
    local sword = item { name = "sword", gems = { setmetatable({ 7 }, Gem) } }
    rawset(sword, "self", sword)
    local e = world:spawn { Held = sword, Bag = { content = { sword, item {} } } }
    world:set_resource("best", sword, { save = true })
    local saved, later, NewItem = world:save(), new_world(), {}
    later:class("Gem", Gem)
    later:class("Item", NewItem)
    assert(later:load(saved))
    local loaded, content = later:get(e, "Held"), later:get(e, "Bag").content
    assert.equal(NewItem, getmetatable(loaded))
    assert.equal(NewItem, getmetatable(content[2]))
    assert.equal(Gem, debug.getmetatable(loaded.gems[1]))
    assert.is_nil(getmetatable(content))
    assert.is_nil(loaded.kind)
    assert.equal(7, loaded.gems[1][1])
    assert.is_true(loaded.self == loaded and content[1] == loaded and later:resource "best" == loaded)
    assert.equal(saved, later:save())
  end)

  it("returns with an unloaded cluster", function()
    local e = world:spawn({ Held = item { uses = 2 } }, { cluster = 1 })
    assert(world:load(world:unload { cluster = 1 }))
    assert.equal(Item, getmetatable(world:get(e, "Held")))
  end)

  it("fails a load into a world that lacks it, which stays as it was", function()
    world:spawn { Held = item {} }
    local later = new_world()
    later:spawn { Held = 1 }
    local before = later:save()
    local ok, message = later:load(world:save())
    assert.is_nil(ok)
    assert.matches("unknown class 'Item'", message)
    assert.equal(before, later:save())
  end)

  it("may be unknown only in what skip_unknown skips", function()
    local function load_error()
      local later = new_world { decode = tostring }
      later:system("idle", { update = function() end })
      return select(2, later:load(world:save(), { skip_unknown = true }))
    end
    local list = { item {} }
    world:object("Modded", {
      encode = function(value)
        return { value.list }
      end,
    })
    local modded = { list = list }
    local e = world:spawn { Modded = modded, Bag = { content = { 1 } } }
    assert.is_nil(load_error())
    for _, holder in ipairs { { { list } }, { modded } } do
      world:set(e, "Bag", { content = holder })
      assert.matches("unknown class 'Item'", load_error())
    end
    world:remove(e, "Bag")
    world:system("idle", { update = function() end }).saved.list = list
    assert.matches("unknown class 'Item'", load_error())
  end)

  it("may be what encode returns, and leaves other metatables refused", function()
    local coded = new_world {
      encode = function(name)
        return item { name() }
      end,
      decode = function(data)
        return data.kind .. data[1]
      end,
    }
    coded:class("Item", Item)
    local e = coded:spawn { Held = os.clock }
    assert(coded:load(coded:save()))
    assert.matches("^item%d", coded:get(e, "Held"))
    world:spawn { Held = item { part = setmetatable({}, {}) } }
    support.fails(function()
      world:save()
    end, 'a table with a metatable at ["part"]', "world:class")
  end)

  it("is copied by clone, spawn_many and defaults", function()
    local shared = setmetatable({}, {})
    local original = item { part = item { uses = 2 }, shared = shared }
    rawset(original.part, "whole", original)
    world:object("Default", { defaults = original })
    world:component("Pocket", { content = "any" }, { defaults = { content = original } })
    world:buffer("Slots", { content = "any" }, { defaults = { content = original } })
    local many = world:spawn_many(2, { Held = original })
    local seen = { [original] = true }
    for _, copy in ipairs {
      world:get(world:clone(world:spawn { Held = original }), "Held"),
      world:get(many[1], "Held"),
      world:get(many[2], "Held"),
      world:add(world:spawn(), "Default"),
      world:add(world:spawn(), "Pocket").content,
      world:add(world:spawn(), "Slots", { {} })[1].content,
    } do
      assert.is_nil(seen[copy])
      seen[copy] = true
      assert.is_true(getmetatable(copy) == Item and getmetatable(copy.part) == Item)
      assert.is_true(copy.part.whole == copy and copy.part.uses == 2 and copy.shared == shared)
    end
  end)

  it("moves the instances that the world holds when it is declared again", function()
    local held, outside, NewItem = item { inner = { item {} } }, item {}, {}
    local e = world:spawn { Held = held }
    world:object("Default", { defaults = item {} })
    world:class("Item", NewItem)
    assert.is_true(getmetatable(held) == NewItem and getmetatable(held.inner[1]) == NewItem)
    assert.equal(NewItem, getmetatable(world:add(e, "Default")))
    assert.equal(Item, getmetatable(outside))
    world:set(e, "Held", outside)
    assert(world:load(world:save()))
    assert.equal(NewItem, getmetatable(world:get(e, "Held")))
  end)

  it("is saved under its latest name, and loads under each", function()
    local e = world:spawn { Held = item {} }
    local old, NewItem = world:save(), {}
    world:class("Thing", Item)
    world:class("Thing", NewItem)
    assert(world:load(old))
    assert.equal(NewItem, getmetatable(world:get(e, "Held")))
    assert.matches("unknown class 'Thing'", select(2, new_world():load(world:save())))
  end)

  it("is still refused by jobs", function()
    local instance = item {}
    raises(function()
      world:query(kin.all "Bag"):schedule(function()
        return instance
      end)
    end, "a table with a metatable")
  end)

  it("needs a name and a table, and a world that is not being saved", function()
    -- stylua: ignore start
    raises(function() world:class("", Item) end, "a class's name")
    raises(function() world:class("Item") end, "the metatable")
    -- stylua: ignore end
    world:object("Held", {
      encode = function()
        world:class("Item", {})
      end,
    })
    world:spawn { Held = {} }
    support.fails(function()
      world:save()
    end, "not allowed inside")
  end)
end)

describe("a declared class in a reload", function()
  local game, world

  local function class(value)
    return ("local C = { value = %d }; C.__index = C; return C"):format(value)
  end

  local function value_after_load()
    assert(world:load(world:save()))
    return world:resource("held").value
  end

  before_each(function()
    game = Game.in_memory()
    world = game.world
  end)
  after_each(function()
    game:close()
  end)

  it("follows its module, unless the reload fails", function()
    game:write("wolf.lua", class(1))
    game:start "require 'wolf'"
    world:class("Wolf", package.loaded.wolf)
    world:set_resource("held", setmetatable({}, package.loaded.wolf), { save = true })
    game:write("wolf.lua", class(2))
    assert(world:reload())
    assert.equal(2, value_after_load())
    game:write("wolf.lua", class(3))
    game:edit "require 'wolf'; error 'no'"
    game:reload_fails "no"
    assert.equal(2, value_after_load())
  end)

  it("moves when a script declares it again, unless the reload fails", function()
    local function body(value, rest)
      local template =
        "local C = { __index = { value = %d } }; world:class('Wolf', C); world:set_resource('class', C) %s"
      return template:format(value, rest or "")
    end
    game:start(body(1))
    world:set_resource("held", setmetatable({}, world:resource "class"), { save = true })
    game:edit(body(2))
    game:reload()
    assert.equal(2, world:resource("held").value)
    game:edit(body(3, "error 'no'"))
    game:reload_fails "no"
    assert.equal(2, world:resource("held").value)
    assert.equal(2, value_after_load())
    game:edit(body(4, "world:class('Wolf', {})"))
    game:reload_fails "the class 'Wolf' is declared twice"
  end)
end)
