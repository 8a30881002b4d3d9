-- Fields whose type is a list of names.
local Game = require "spec.reload.game"
local kin = require "kin"
local native = require "kin.native"
local support = require "spec.support"

local raises, refuses = support.raises, support.refuses

local STATES = { "idle", "walk", "flee" }

local function many_names(count)
  local names = {}
  for i = 1, count do
    names[i] = "name" .. i
  end
  return names
end

describe("an enum", function()
  local world, Mind, e

  before_each(function()
    world = kin.world()
    Mind = world:component("Mind", { mood = "f32", state = STATES })
    e = world:spawn { Mind = {} }
  end)
  after_each(function()
    assert(world:validate())
  end)

  it("starts as its first name, and reads and writes as strings", function()
    local mind = world:get(e, Mind)
    assert.equal("idle", mind.state)
    mind.state = "flee"
    assert.equal("flee", world:get(e, Mind.state))
    world:set(e, Mind.state, "walk")
    assert.same({ mood = 0, state = "walk" }, kin.copy(mind))
    world:set(e, Mind, { state = "flee" })
    assert.same({ Mind = { mood = 0, state = "flee" } }, world:dump(e))
    assert.equal("flee", world:get(world:clone(e), Mind.state))
    assert.equal("flee", world:get(world:spawn { Mind = mind }, Mind.state))
    assert.same({ mood = "f32", state = STATES }, world:describe(Mind).fields)
  end)

  it("takes a default by name", function()
    local Gait = world:component("Gait", { state = STATES }, { defaults = { state = "walk" } })
    assert.equal("walk", world:add(e, Gait).state)
    raises(function()
      world:component("Gait", { state = STATES }, { defaults = { state = "wlak" } })
    end, "did you mean 'walk'?")
  end)

  it("refuses any other value on every path, and suggests the nearest name", function()
    local mind, commands, spawner = world:get(e, Mind), world:commands(), world:spawner(Mind.state)
    for _, value in ipairs { "wlak", "", "walk\0", 1, true, {} } do
      local hint = value == "wlak" and "did you mean 'walk'?" or "Mind.state"
      -- stylua: ignore
      for _, write in ipairs {
        function() mind.state = value end,
        function() world:set(e, Mind.state, value) end,
        function() world:set(e, Mind, { state = value }) end,
        function() world:spawn { Mind = { state = value } } end,
        function() world:spawn_many(1, { Mind = { state = { value } } }) end,
        function() spawner(value) end,
        function() commands:set(e, Mind.state, value) end,
      } do
        refuses(world, write, 'takes one of "idle", "walk", "flee", got', hint)
      end
    end
  end)

  it("has 1 to 256 distinct names", function()
    local Wide = world:component("Wide", { kind = many_names(256), only = { "one" } })
    local wide = world:add(e, Wide)
    for _, name in ipairs(many_names(256)) do
      wide.kind = name
      assert.equal(name, wide.kind)
    end
    raises(function()
      wide.kind = "other"
    end, "and others")
    for names, message in pairs {
      [{}] = "1 to 256 names",
      [many_names(257)] = "1 to 256 names",
      [{ "a", x = "b" }] = "1 to 256 names",
      [{ "a", "b", "a" }] = "has the name 'a' twice",
      [{ "a", 2 }] = "a name of Bad.kind",
      [{ "" }] = "a name of Bad.kind",
    } do
      raises(function()
        world:component("Bad", { kind = names })
      end, message)
    end
  end)

  it("is given to spawners, and to spawn_many for all or for each", function()
    assert.equal("flee", world:get(world:spawner(Mind.state)("flee"), Mind.state))
    local all = world:spawn_many(2, { Mind = { state = "walk" } })
    local each = world:spawn_many(2, { Mind = { state = { "flee", "idle" } } })
    local states = {}
    for i, id in ipairs { all[1], all[2], each[1], each[2] } do
      states[i] = world:get(id, Mind.state)
    end
    assert.same({ "walk", "walk", "flee", "idle" }, states)
  end)

  it("is a position in columns", function()
    world:set(e, Mind.state, "walk")
    world:query(Mind):each_chunk(function(_, _, mind)
      assert.equal(1, mind.state[1])
      mind.state[1] = 2
      for _, value in ipairs { 3, -1, 0.5, "idle" } do
        raises(function()
          mind.state[1] = value
        end, "from 0 to 2")
      end
    end)
    assert.equal("flee", world:get(e, Mind.state))
  end)

  if jit then
    it("raises on every tier if a raw pointer has stored a position with no name", function()
      local query = world:query(Mind)
      local function store(position)
        query:each_chunk(function(_, _, mind)
          mind.state:pointer()[0] = position
        end)
      end
      store(3)
      for _, tier in ipairs { "vector", "scalar", "interpreted", support.traced and "ffi" or nil } do
        native.tiers.force(world, tier)
        support.fails(function()
          query:each(function(_, mind)
            mind.mood = mind.state == "idle" and 1 or 2
          end)
        end, "holds the position 3")
      end
      store(0)
    end)
  end

  it("is a position in the column of a linked entity", function()
    world:link("Leader")
    world:set(e, Mind.state, "flee")
    world:spawn { Leader = e }
    local seen
    world:query(kin.via("Leader", Mind)):each_chunk(function(_, _, mind)
      seen = mind.state[1]
    end)
    assert.equal(2, seen)
  end)

  it("is a field of buffers and events", function()
    world:buffer("Plan", { step = STATES })
    local plan = world:add(e, "Plan", { { step = "walk" }, {} })
    plan:push { step = "flee" }
    plan[2].step = plan[1].step
    assert.same({ { step = "walk" }, { step = "walk" }, { step = "flee" } }, kin.copy(plan))
    local Changed = world:event("Changed", { to = STATES })
    local receiver = world:receiver(Changed)
    world:send(Changed, { to = "flee" })
    world:event("Changed", { to = { "flee", "hide" } })
    local events = {}
    receiver:read_all(function(event)
      events[#events + 1] = event
    end)
    assert.same({ { to = "flee" } }, events)
  end)

  it("is a field of links, and no coordinate of a grid", function()
    world:links("Treats", { fields = { as = STATES } })
    world:relate(e, "Treats", e, { as = "flee" })
    local saved = world:save()
    world:edge(e, "Treats", e).as = "walk"
    world:links("Treats", { fields = { as = { "walk", "flee" } } })
    assert.equal("walk", world:edge(e, "Treats", e).as)
    assert(world:load(saved))
    assert.equal("flee", world:edge(e, "Treats", e).as)
    raises(function()
      world:grid("space", { x = Mind.state, y = Mind.mood, cell = 1 })
    end, "holds one number")
  end)

  it("is read and written in jobs", function()
    local ids = world:spawn_many(3000, { Mind = { state = "walk" } })
    world:query(Mind):schedule(function(_, mind)
      mind.state = tostring(mind.state) == "walk" and "flee" or "walk"
    end, { parallel = true })
    world:complete()
    assert.equal("walk", world:get(e, Mind.state))
    assert.equal("flee", world:get(ids[3000], Mind.state))
  end)

  describe("that is declared again", function()
    before_each(function()
      world:set(e, Mind.state, "flee")
    end)

    it("matches by name, in old handles, refs and recorded commands too", function()
      local state, mind, commands = Mind.state, world:get(e, Mind), world:commands()
      local other = world:spawn { Mind = {} }
      commands:set(other, state, "walk")
      local placeholder = commands:spawn { Mind = { state = "flee" } }
      world:component("Mind", { mood = "f32", state = { "flee", "hide", "idle", "walk" } })
      assert.equal("flee", world:get(e, state))
      assert.equal("flee", mind.state)
      assert.equal("idle", world:get(other, state))
      commands:playback()
      assert.equal("walk", world:get(other, state))
      assert.equal("flee", world:get(commands:resolve(placeholder), state))
    end)

    it("is kept aside by name while a script lacks it", function()
      local game = Game.in_memory()
      game:start "world:component('Mind', { state = { 'idle', 'walk' } })"
      local walker = game.world:spawn { Mind = { state = "walk" } }
      for _, fields in ipairs { "mood = 'f32'", "state = { 'flee', 'idle', 'walk' }" } do
        game:edit(("world:component('Mind', { %s })"):format(fields))
        game:reload()
      end
      assert.equal("walk", game.world:get(walker, "Mind").state)
      game:close()
    end)

    it("may lose only the names that are not in use", function()
      refuses(world, function()
        world:component("Mind", { mood = "f32", state = { "idle", "walk" } })
      end, "Mind.state of entity", '"flee", which is not one of its names')
      world:component("Mind", { state = { "flee" } })
      assert.equal("flee", world:get(e, Mind.state))
    end)

    it("lets migrate replace a lost name", function()
      local fields = { mood = "f32", state = { "idle", "run" } }
      refuses(world, function()
        world:component("Mind", fields, {
          version = 1,
          migrate = function(old)
            return old
          end,
        })
      end, 'got "flee"')
      world:component("Mind", fields, {
        version = 1,
        migrate = function(old)
          return { state = old.state == "flee" and "run" or old.state }
        end,
      })
      assert.equal("run", world:get(e, Mind.state))
    end)

    it("converts to and from a string, and not a number", function()
      refuses(world, function()
        world:component("Mind", { state = "u8" })
      end, "does not fit u8")
      world:component("Mind", { state = "string", rank = "u8" })
      assert.equal("flee", world:get(e, Mind.state))
      refuses(world, function()
        world:component("Mind", { state = "string", rank = STATES })
      end, "does not fit an enum")
      refuses(world, function()
        world:component("Mind", { state = { "idle" } })
      end, '"flee"')
      world:component("Mind", { state = STATES })
      assert.equal("flee", world:get(e, Mind.state))
    end)
  end)

  describe("in a snapshot", function()
    local function loaded_as(state, options)
      local other = kin.world()
      other:component("Mind", { state = state }, options)
      local ok, message = other:load(world:save())
      assert(other:validate())
      return ok and other:get(e, other:type("Mind").state) or message
    end

    it("matches by name", function()
      world:set(e, Mind.state, "flee")
      local before = world:save()
      assert(world:load(before))
      assert.equal(before, world:save())
      assert.equal("flee", loaded_as(STATES))
      assert.equal("flee", loaded_as { "flee", "hide" })
      assert.equal("flee", loaded_as "string")
      assert.matches('"flee", which is not one of its names', loaded_as { "idle" })
      assert.matches("does not fit u8", loaded_as "u8")
      local function migrate(old)
        return { state = old.state .. "ing" }
      end
      assert.equal("fleeing", loaded_as({ "idle", "fleeing" }, { version = 1, migrate = migrate }))
      world:component("Mind", { state = "string" })
      assert.equal("flee", loaded_as(STATES))
    end)
  end)
end)
