-- Saving and loading a whole world.
local kin = require "kin"
local support = require "spec.support"
local game = require "spec.snapshot.game"

local function run(world, frames)
  for _ = 1, frames do
    world:update(1 / 60)
  end
  return world
end

local function new_game()
  local world = kin.world()
  game(world)
  return world
end

describe("a whole-world snapshot", function()
  it("goes on as the saved world does", function()
    local first = run(new_game(), 100)
    local data = first:save()
    local second = new_game()
    assert.is_true(second:load(data))
    assert.equal(data, second:save())
    assert.equal(run(first, 100):save(), run(second, 100):save())
    assert.is_true(second:resource("heard").count > 100)
    assert(second:validate())
  end)

  it("rolls a world back, and issues the same ids again", function()
    local world = run(new_game(), 20)
    local data = world:save()
    local later = run(world, 30):save()
    local newcomer = world:spawn()
    assert.is_true(world:load(data))
    assert.is_false(world:alive(newcomer))
    assert.equal(later, run(world, 30):save())
    assert.equal(newcomer, world:spawn())
  end)

  it("does not depend on the order of declarations, on capacities or on unused types", function()
    local function build(names, reserve)
      local world = kin.world()
      for _, name in ipairs(names) do
        world:links(name)
      end
      local e = world:spawn { A = {}, B = {} }
      world:get(e, "A"):add(e)
      world:get(e, "A"):reserve(reserve)
      return world:save()
    end
    assert.equal(build({ "A", "B" }, 0), build({ "B", "Unused", "A" }, 500))
  end)

  it("keeps once keys", function()
    local world, runs = kin.world(), 0
    local function count()
      runs = runs + 1
    end
    world:once("early", count)
    local data = world:save()
    world:once("late", count)
    assert(world:load(data))
    world:once("early", count)
    assert.equal(2, runs)
    world:once("late", count)
    assert.equal(3, runs)
  end)

  it("replaces saved resources and leaves the others", function()
    local world = kin.world()
    world:set_resource("score", 1, { save = true })
    world:set_resource("window", print)
    local data = world:save()
    world:set_resource("score", 2, { save = true })
    world:set_resource("bonus", 3, { save = true })
    assert(world:load(data))
    assert.same({ 1, print }, { world:resource("score"), world:resource("window"), world:resource("bonus") })
  end)

  it("restores named receivers, and empties unnamed ones and command buffers", function()
    local world = kin.world()
    local Ping = world:event("Ping", { n = "i32" })
    local named, unnamed, commands = world:receiver(Ping, "named"), world:receiver(Ping), world:commands()
    world:send(Ping, { n = 1 })
    local data = world:save()
    world:send(Ping, { n = 2 })
    commands:spawn {}
    assert(world:load(data))
    assert.same({ 1, 0, 0 }, { #named, #unnamed, #commands })

    local other = kin.world()
    assert.matches("unknown event 'Ping'", select(2, other:load(data)))
    other:event("Ping", { n = "f64", added = "string" })
    assert(other:load(data))
    local received = {}
    other:receiver("Ping", "named"):read_all(function(ping)
      received[#received + 1] = ping
    end)
    assert.same({ { n = 1, added = "" } }, received)
  end)

  it("keeps each of several receivers, in whatever order they were made", function()
    local function build(events, names)
      local world = kin.world()
      for _, event in ipairs(events) do
        world:event(event, { n = "i32" })
        for _, name in ipairs(names) do
          world:receiver(event, name)
        end
        world:send(event, { n = 300 })
      end
      world:receiver("A", "x"):read_all(function() end)
      return world
    end
    local data, other = build({ "A b", "A" }, { "y", "x" }):save(), build({ "A", "A b" }, { "x", "y" })
    assert.equal(data, other:save())
    other:send("A", {})
    assert(other:load(data))
    assert.same({ 0, 1, 1 }, { #other:receiver("A", "x"), #other:receiver("A", "y"), #other:receiver("A b", "x") })

    local narrower = kin.world()
    narrower:event("A", { n = "u8" })
    assert.matches("'n' of event:A 'y' does not fit", select(2, narrower:load(data)))
  end)

  it("includes what pending jobs have done and recorded", function()
    local world = kin.world { threads = 2 }
    local N = world:component("N", { n = "i32" })
    world:tag("Done")
    local e = world:spawn { N = {} }
    world:query(N):schedule(function(entity, value)
      value.n = 5
      world:add(entity, "Done")
    end)
    assert(world:load(world:save()))
    assert.same({ N = { n = 5 }, Done = true }, world:dump(e))
  end)

  it("invalidates refs, views and iterators, and keeps queries and handles", function()
    local world = kin.world()
    local N = world:component("N", { n = "i32" })
    world:links("Knows")
    local e = world:spawn { N = { n = 1 }, Knows = {} }
    world:spawn { N = {} }
    local query, ref, view = world:query(N), world:get(e, N), world:get(e, "Knows")
    local visits = 0
    pcall(function()
      for _ in query:iter() do
        visits = visits + 1
        assert(world:load(world:save()))
      end
    end)
    assert.equal(1, visits)
    assert.has_error(function()
      return ref.n
    end)
    assert.has_error(function()
      return #view
    end)
    assert.same({ 2, 1 }, { query:count(), world:get(e, N.n) })
  end)

  it("rebuilds the index of sources", function()
    local world = kin.world()
    world:link("Sees", { on_target_destroyed = "unlink" })
    local target = world:spawn()
    local watcher = world:spawn { Sees = target }
    local data = world:save()
    world:spawn { Sees = target }
    assert(world:load(data))
    assert.same({ watcher }, world:sources(target, "Sees"))
    world:destroy(target)
    assert.is_false(world:has(watcher, "Sees"))
  end)
end)

describe("the hooks of a load", function()
  local world, log, a, b

  before_each(function()
    world, log = kin.world(), {}
    local function hooks(name)
      local options = {}
      for _, hook in ipairs { "on_add", "on_delete", "on_load", "on_unload" } do
        options[hook] = function(e, value)
          log[#log + 1] = { hook, name, e, name == "Health" and value.hp or value }
        end
      end
      return options
    end
    world:component("Health", { hp = "i32" }, hooks("Health"))
    world:links("Knows", hooks("Knows"))
    a = world:spawn { Health = { hp = 1 } }
    b = world:spawn { Knows = { a } }
    world:relate(b, "Knows", b)
    support.take(log)
  end)

  it("are on_unload for the old entities, and then on_load for the loaded ones", function()
    local data = world:save()
    world:set(a, "Health", { hp = 2 })
    assert(world:load(data))
    assert.same({
      { "on_unload", "Health", a, 2 },
      { "on_unload", "Knows", b, a },
      { "on_unload", "Knows", b, b },
      { "on_load", "Health", a, 1 },
      { "on_load", "Knows", b, a },
      { "on_load", "Knows", b, b },
    }, log)
  end)

  it("do not run if it fails", function()
    local other = kin.world()
    other:tag("Health")
    other:spawn { Health = true }
    assert.is_nil(world:load(other:save()))
    assert.same({}, log)
  end)

  it("may change the world, and declare types", function()
    world:tag("Fragile", {
      on_unload = function(e)
        world:remove(e, "Knows")
        world:link("KnownBy", { inverse = "Knows" })
        world:destroy(e)
      end,
      on_load = function(e)
        world:set(e, "Health", { hp = 9 })
      end,
    })
    world:add(b, "Fragile")
    assert(world:load(world:save()))
    assert(world:validate())
    assert.same({ b, 9 }, { world:get(a, "KnownBy"), world:get(b, "Health").hp })
  end)

  it("raise their error once the load has finished", function()
    world:tag("Angry", {
      on_load = function()
        error("grr")
      end,
    })
    world:add(a, "Angry")
    local data = world:save()
    world:destroy(b)
    support.fails(function()
      world:load(data)
    end, "grr", "on_load")
    assert.equal(data, world:save())
  end)
end)

describe("misuse of snapshots", function()
  it("is raised at the caller's line", function()
    local world = kin.world()
    local data = world:save()
    for part, call in pairs {
      ["did you mean 'cluster'"] = { "save", { clustr = 1 } },
      ["not both"] = { "save", { cluster = 1, chunk = 1 } },
      ["no such chunk"] = { "save", { chunk = 9 } },
      ["cluster = n"] = { "unload" },
      ["a snapshot"] = { "load", 5 },
      ["as_new"] = { "load", data, { asnew = true } },
      ["a path"] = { "save_file", "a\0b" },
    } do
      support.refuses(world, function()
        world[call[1]](world, call[2], call[3])
      end, "world:" .. call[1], part)
    end
  end)

  it("includes loading inside each or a hook, and saving inside a hook", function()
    local world = kin.world()
    local e = world:spawn()
    local data = world:save()
    for _, call in ipairs { { "load", data }, { "unload", { cluster = 0 } }, { "save" } } do
      local function act()
        world[call[1]](world, call[2])
      end
      world:tag("Hooked", { on_add = act })
      support.fails(function()
        world:add(e, "Hooked")
      end, "inside")
      world:remove(e, "Hooked")
      assert.equal(call[1] == "save", (pcall(world:query().each, world:query(), act)))
    end
    assert.equal(data, world:save())
  end)
end)

describe("a snapshot that cannot be used", function()
  it("has a message for each kind of fault, and leaves the world untouched", function()
    local world = run(new_game(), 5)
    local data = world:save()
    local now = run(world, 5):save()
    for pattern, bad in pairs {
      ["cut short: it has"] = data:sub(1, -2),
      ["cut short: it is empty"] = "",
      ["damaged"] = data:sub(1, 99) .. string.char(255 - data:byte(100)) .. data:sub(101),
      ["not a kin snapshot"] = "return { os.exit() }",
      ["newer kin: its format version is 3"] = data:sub(1, 8) .. "\3" .. data:sub(10),
    } do
      local ok, message = world:load(bad)
      assert.is_nil(ok)
      assert.matches(pattern, message)
      assert.equal(now, world:save())
    end
  end)

  it("is refused if it needs more than memory_limit", function()
    local big, small = kin.world(), kin.world { memory_limit = 200000 }
    big:component("N", { n = "f64" })
    small:component("N", { n = "f64" })
    big:spawn_many(50000, { N = {} })
    assert.matches("memory_limit", select(2, small:load(big:save())))
    assert.equal(0, small:count())
  end)
end)
