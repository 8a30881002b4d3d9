-- world:after, and the `send` of command buffers.
local kin = require "kin"
local support = require "spec.support"

local Chest = {}

local function new_world(options)
  local world = kin.world(options)
  world:component("Body", { x = "f32", name = "string", near = "entity", axis = "i16[2]", state = { "idle", "walk" } })
  world:component("Note", { data = "any" })
  world:tag "Lit"
  world:buffer("Path", { step = "u8", via = "entity" })
  world:link("Parent", { inverse = "Children" })
  world:links "Children"
  world:object("Chest", {
    encode = function(chest)
      return { gold = chest.gold, next = chest.next }
    end,
    decode = function(data)
      return setmetatable(data, Chest)
    end,
  })
  world:event("Rang", { n = "i32", who = "entity", text = "string", extra = "any" })
  return world
end

describe("world:after", function()
  local world, bell

  local function ring(seconds, n)
    local commands = world:after(seconds)
    commands:send("Rang", { n = n })
    return commands
  end

  local function frame(dt)
    world:update(dt)
    return support.drain(bell, "n")
  end

  before_each(function()
    world = new_world()
    bell = world:receiver "Rang"
  end)

  it("plays back before the phases of the first update at which the time has come", function()
    local e, seen = world:spawn(), {}
    world:phase("first", { before = "pre_update" })
    world:system("look", {
      phase = "first",
      update = function()
        seen[#seen + 1] = world:has(e, "Lit")
      end,
    })
    world:update(5)
    world:after(0.3):add(e, "Lit")
    support.collect()
    for _ = 1, 3 do
      world:update(0.1)
    end
    assert.same({ false, false, false, true }, seen)
  end)

  it("rounds as `every` does", function()
    ring(1, 1)
    for _ = 1, 9 do
      assert.same({}, frame(0.1))
    end
    assert.is_true(world:time() + 0.1 < 1)
    assert.same({ 1 }, frame(0.1))
  end)

  it("waits for a later update even with no delay, and for the time to grow with any", function()
    world:update(1)
    ring(0, 1)
    ring(1e-30, 2)
    ring(math.huge, 3)
    world:observe("Lit", {
      on_add = function()
        ring(0, 4)
      end,
    })
    world:after(0):spawn { Lit = true }
    assert.same({ 1 }, frame(0))
    assert.same({ 4 }, frame(0))
    assert.same({ 2 }, frame(1e300))
  end)

  it("goes in order of time, and then of making", function()
    local random, expected = require("spec.support.random").new(7), {}
    for n = 1, 200 do
      expected[n] = { n = n, seconds = random:integer(1, 20) / 4 }
      local commands = ring(expected[n].seconds, n)
      if n % 5 == 0 then
        commands:clear()
        expected[n].seconds = 100
      end
    end
    support.collect()
    assert(world:validate())
    table.sort(expected, function(a, b)
      return a.seconds < b.seconds or (a.seconds == b.seconds and a.n < b.n)
    end)
    local heard = frame(2)
    assert(world:load(world:save()))
    for _, n in ipairs(frame(3)) do
      heard[#heard + 1] = n
    end
    assert.equal(160, #heard)
    for i, n in ipairs(heard) do
      assert.equal(expected[i].n, n)
    end
  end)

  it("raises an error from update, and loses no other commands", function()
    local e = world:spawn()
    world:observe("Lit", {
      on_add = function()
        error "too bright"
      end,
    })
    ring(1, 1):add(e, "Lit")
    ring(1, 2)
    support.fails(function()
      world:update(1)
    end, "too bright")
    assert.same({ 1, 2 }, support.drain(bell, "n"))

    world:link("Up", { acyclic = true })
    local commands = world:after(0)
    commands:set(e, "Up", e)
    commands:send("Rang", { n = 3 })
    support.fails(function()
      world:update(1)
    end, "a delayed command failed", "cycle")
    assert.same({ 3 }, frame(1))
  end)

  it("gives that error to on_error, which may save the commands that are still due", function()
    local message, saved
    world = new_world {
      on_error = function(text)
        message, saved = text, world:save()
      end,
    }
    bell = world:receiver "Rang"
    world:tag("Bomb", {
      on_add = function()
        error "boom"
      end,
    })
    world:after(1):spawn { Bomb = true }
    ring(1, 1)
    assert.same({ 1 }, frame(1))
    assert.matches("a delayed command failed.*boom", message)
    assert(world:load(saved))
    assert.same({ 1 }, frame(0))
  end)

  it("keeps its commands if the frame may not change the world", function()
    world:spawn { Body = {} }
    ring(0, 1)
    world:query("Body"):each_chunk(function()
      assert.is_false(pcall(world.update, world, 1))
    end)
    assert.same({ 1 }, frame(0))
  end)

  it("refuses a bad delay, and a script's body", function()
    for _, seconds in ipairs { -1, 0 / 0, "1" } do
      support.raises(function()
        world:after(seconds)
      end, "seconds")
    end
    world = kin.world {
      read = function()
        return "return function(world) world:after(1) end"
      end,
    }
    assert.matches("once", select(2, world:script "game.lua"))
  end)

  it("resolves placeholders after its playback, and then takes no commands", function()
    local commands = world:after(1)
    local placeholder = commands:spawn { Lit = true }
    world:update(1)
    assert.equal(world:singleton "Lit", commands:resolve(placeholder))
    commands:clear()
    for _, record in ipairs { commands.destroy, commands.spawn } do
      support.fails(function()
        record(commands, record == commands.destroy and 1 or {})
      end, "its time has passed")
    end
    support.fails(function()
      world:query("Lit"):schedule(function() end, { args = { commands } })
    end, "its time has passed")
  end)

  it("takes the commands of a job, which give the same snapshot with any threads", function()
    local snapshots = {}
    for _, threads in ipairs { 1, 4 } do
      world = new_world { threads = threads }
      bell = world:receiver "Rang"
      world:spawn_many(300, { Lit = true })
      local function schedule(seconds)
        world:query(kin.all "Lit"):schedule(function(e, commands)
          commands:send("Rang", { who = commands:spawn { Parent = e } })
        end, { parallel = true, min_per_thread = 1, args = { world:after(seconds) } })
      end
      schedule(1)
      snapshots[threads] = world:save()
      schedule(0)
      support.collect()
      world:update(1)
      assert.same({ 600, 600 }, { world:query("Parent"):count(), #support.drain(bell, "who") })
    end
    assert.equal(snapshots[1], snapshots[4])
  end)

  it("frees the buffers that have been played back or cancelled", function()
    local function round()
      for n = 1, 50 do
        ring(1e6, n):clear()
        ring(1, n)
        world:after(1)
      end
      frame(1)
      support.collect()
      return world:stats().bytes
    end
    collectgarbage "stop"
    round()
    local first, second = round(), round()
    collectgarbage "restart"
    assert.equal(first, second)
  end)

  describe("in a snapshot", function()
    local function record_everything()
      local a, b, gone = world:spawn { Lit = true }, world:spawn { Body = {} }, world:spawn()
      local chest, shared = setmetatable({ gold = 3 }, Chest), { "shared" }
      chest.next = chest
      world:set(b, "Parent", a)
      world:set(b, "Note", { data = shared })
      local commands = world:after(2)
      local mother = commands:spawn(
        { Body = { x = 1.5, name = "Zoë", axis = { 1, -2 }, state = "walk" } },
        { cluster = 3 }
      )
      local child = commands:spawn { Parent = mother, Chest = chest, Path = { { step = 1 }, { via = mother } } }
      commands:set(a, world:type("Body").x, 4)
      commands:set(b, world:type("Body").state, "walk")
      commands:set(child, "Body", { near = mother })
      commands:set(a, "Chest", chest)
      commands:set(a, "Note", { data = shared })
      commands:set(gone, "Children", { child, a })
      commands:set(a, "Path", {})
      commands:add(mother, "Lit")
      commands:remove(a, "Lit")
      commands:unrelate(a, "Children", b)
      commands:relate(mother, "Children", b)
      commands:send("Rang", { n = 1, who = child, text = "hi", extra = shared })
      world:after(3):destroy(gone)
      world:update(1)
      return a, b
    end

    it("keeps every kind of command, with its placeholders and shared values", function()
      local a, b = record_everything()
      local saved, other = world:save(), new_world()
      local other_bell = other:receiver "Rang"
      assert(other:load(saved))
      assert.equal(saved, other:save())
      for _ = 1, 2 do
        world:update(1)
        other:update(1)
        assert.equal(world:save(), other:save())
      end
      assert.equal(4, other:count())
      local event = support.drain(other_bell)[1]
      local chest = other:get(event.who, "Chest")
      assert.is_true(getmetatable(chest) == Chest and chest.next == chest and chest == other:get(a, "Chest"))
      assert.is_true(event.extra == other:get(a, "Note").data and event.extra == other:get(b, "Note").data)
      assert.same({ "hi", other:get(b, "Parent") }, { event.text, other:get(event.who, "Path")[2].via })
    end)

    it("keeps the records of links, prefabs and nested entities", function()
      local function declare(with_bag)
        local game = kin.world()
        game:links("Likes", { fields = { value = "f32", why = "any", via = "entity" }, inverse = "LikedBy" })
        game:links "LikedBy"
        game:component("Name", { text = "string" })
        game:prefab("Bread", { Name = { text = "bread" } })
        if with_bag then
          game:links("Bag", { save = with_bag == "saved" })
        end
        return game
      end
      world = declare "saved"
      local a, b, commands = world:spawn(), world:spawn(), world:after(1)
      local root = commands:spawn {
        Bag = { { Name = { text = "box" }, Likes = { { Bread = true } } } },
        Likes = { a, { { Bread = true, Bag = { {} } }, value = 2, why = { "crust" } } },
      }
      commands:relate(a, "LikedBy", b, { value = 3, via = root })
      commands:set(b, "LikedBy", { a, { root, value = 4 } })
      local saved, other = world:save(), declare "saved"
      assert(other:load(saved))
      assert.equal(saved, other:save())
      world:update(1)
      other:update(1)
      assert.equal(7, other:count())
      assert.same(support.state(world), support.state(other))
      assert.equal(3, other:edge(b, "Likes", a).value)

      for _, game in ipairs { declare(), declare "unsaved" } do
        assert(game:load(saved, { skip_unknown = true }))
        game:update(1)
        assert.same({ 4, 1 }, { game:count(), game:query("Bread"):count() })
      end
    end)

    it("is what the fixture holds", function()
      world = new_world { seed = 7 }
      world:phase("physics", { fixed = 0.75 })
      record_everything()
      local fixture = require "spec.snapshot.fixtures" "format-2-time"
      assert.equal(fixture, world:save())
      world = new_world()
      world:phase("physics", { fixed = 0.75 })
      assert(world:load(fixture))
      assert.equal(fixture, world:save())
    end)

    it("is replaced by a whole-world load, which ends the old handles", function()
      local kept = ring(1, 1)
      local saved = world:save()
      local dropped = ring(1, 2)
      assert.is_nil(world:load(saved:sub(1, -2)))
      assert(world:load(saved, { as_new = true }))
      assert.equal(1, #dropped)
      assert(world:load(saved))
      for _, commands in ipairs { kept, dropped } do
        support.raises(function()
          commands:clear()
        end, "from before a load")
        support.raises(function()
          commands:destroy(1)
        end, "from before a load")
      end
      assert.same({ 1 }, frame(1))
    end)

    it("is left out if it is empty, and from a cluster's", function()
      world:spawn({}, { cluster = 1 })
      local whole, cluster = world:save(), world:save { cluster = 1 }
      local commands = ring(1, 1)
      assert.equal(cluster, world:save { cluster = 1 })
      commands:clear()
      assert.equal(whole, world:save())
    end)

    it("matches types by guid and fields by name, and leaves out types with save = false", function()
      world:component("Old", { a = "f32", b = "f32", mode = { "x", "y" } }, { guid = "g" })
      world:object("Sprite", { save = false })
      world:after(1):spawn { Old = { a = 1, b = 2, mode = "y" }, Sprite = print }
      local other = kin.world()
      other:component("New", { b = "u8", c = "u8", mode = { "y", "z" } }, { guid = "g" })
      assert(other:load(world:save()))
      other:update(1)
      assert.same({ New = { b = 2, c = 0, mode = "y" } }, other:dump((other:singleton "New")))
    end)

    it("fails a load that lacks a type or an event, or cannot hold a value", function()
      world:after(1):spawn { Body = { x = 0.5 }, Lit = true }
      ring(1, 1)
      local saved, other = world:save(), kin.world()
      other:tag "Lit"
      other:after(1):spawn {}
      local before = other:save()
      assert.matches("unknown type 'Body'", select(2, other:load(saved)))
      other:component("Body", { x = "u8" })
      assert.matches("does not fit Body.x", select(2, other:load(saved)))
      other:component("Body", { x = "f64" })
      assert.matches("unknown event 'Rang'", select(2, other:load(saved)))
      assert.equal(before, other:save())

      other = kin.world()
      other:tag "Lit"
      assert(other:load(saved, { skip_unknown = true }))
      other:update(1)
      assert.same({ Lit = true }, other:dump((other:singleton "Lit")))
    end)

    it("names what cannot be saved", function()
      local commands = world:after(1)
      commands:spawn { Note = { data = print } }
      support.fails(function()
        assert(world:save())
      end, "Note in a delayed command cannot be saved")
      commands:clear()
      commands:spawn { Body = { x = 0.5 } }
      world:component("Body", { x = "u8" })
      support.fails(function()
        assert(world:save())
      end, "a delayed command cannot be saved", "Body.x")
    end)

    it("loads into a world that is at its memory limit", function()
      world = new_world { memory_limit = 400000 }
      while pcall(ring, 1, 1) do
        if world:stats().bytes > 380000 then
          break
        end
      end
      support.collect()
      assert(world:load(world:save()))
    end)
  end)
end)

describe("commands:send", function()
  it("sends at playback, in order with the other commands", function()
    local world = new_world()
    local bell, commands = world:receiver "Rang", world:commands()
    commands:send("Rang", { who = commands:spawn { Lit = true }, text = "a" })
    commands:send "Rang"
    assert.same({ 3, 0 }, { #commands, #bell })
    assert.equal(3, (commands:playback()))
    assert.same({ { n = 0, text = "a", who = world:singleton "Lit" }, { n = 0, text = "" } }, support.drain(bell))
  end)

  it("checks the event and its values at once", function()
    local commands = new_world():commands()
    support.raises(function()
      commands:send "Rung"
    end, "did you mean 'Rang'")
    support.raises(function()
      commands:send("Rang", { n = "one" })
    end, "Rang.n")
    assert.equal(0, #commands)
  end)

  it("converts its values if the event is declared again meanwhile", function()
    local world = new_world()
    local bell, commands = world:receiver "Rang", world:after(1)
    world:spawn()
    commands:send("Rang", { n = 1, text = "main" })
    world:query():schedule(function(_, buffer)
      buffer:send("Rang", { n = 2, text = "job" })
    end, { args = { commands } })
    world:complete()
    world:event("Rang", { text = "string" })
    world:event("Rang", { text = "string", n = "f64", loud = "bool" })
    world:save()
    world:update(1)
    assert.same({ { n = 1, text = "main", loud = false }, { n = 2, text = "job", loud = false } }, support.drain(bell))
  end)
end)
