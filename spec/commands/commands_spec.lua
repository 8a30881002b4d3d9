-- Command buffers: recording, placeholders and playback.
local kin = require "kin"
local random = require "spec.support.random"
local support = require "spec.support"

local pack, raises = support.pack, support.raises

local function declare(world)
  world:component("Position", { x = "f32", y = "f32" }, { defaults = { y = 5 } })
  world:component("Label", { text = "string", about = "entity", extra = "any" })
  world:buffer("Path", { to = "entity", note = "string" })
  world:tag("Enemy")
  world:object("Brain")
  world:link("Parent", { inverse = "Children", acyclic = true })
  world:links("Children")
  world:links("Likes")
  return world
end

describe("a command buffer", function()
  local world, commands

  before_each(function()
    world = declare(kin.world())
    commands = world:commands()
  end)

  after_each(function()
    assert(world:validate())
    world:close()
  end)

  it("changes nothing until it is played back, and is then empty", function()
    local e = world:spawn { Enemy = true }
    commands:set(e, "Position", { x = 1 })
    commands:remove(e, "Enemy")
    commands:spawn { Enemy = true }
    assert.equal(3, #commands)
    assert.same({ Enemy = true }, world:dump(e))
    assert.same(pack(3, 0), pack(commands:playback()))
    assert.same({ Position = { x = 1, y = 5 } }, world:dump(e))
    assert.equal(2, world:count())
    assert.equal(0, #commands)
    assert.same(pack(0, 0), pack(commands:playback()))
  end)

  it("copies values when they are recorded, but keeps objects themselves", function()
    local e = world:spawn { Position = { x = 3 } }
    local position, brain = { x = 1 }, {}
    local first = commands:spawn { Position = position, Brain = brain }
    local second = commands:spawn { Position = world:get(e, "Position") }
    position.x = 2
    world:destroy(e)
    support.collect()
    commands:playback()
    assert.equal(1, world:get(commands:resolve(first), "Position").x)
    assert.equal(brain, world:get(commands:resolve(first), "Brain"))
    assert.equal(3, world:get(commands:resolve(second), "Position").x)
  end)

  it("takes its placeholders wherever an entity goes", function()
    local old = world:spawn()
    local a = commands:spawn(nil, { cluster = 3 })
    local b = commands:spawn { Parent = a, Likes = { a, old }, Label = { about = a }, Path = { { to = a } } }
    commands:relate(old, "Parent", b)
    commands:add(a, "Enemy")
    commands:set(a, world:type("Label").about, b)
    assert.is_nil(commands:resolve(a))
    commands:playback()
    a, b = commands:resolve(a), commands:resolve(b)
    assert.same({
      Parent = a,
      Children = { old },
      Likes = { a, old },
      Label = { text = "", about = a },
      Path = { { to = a, note = "" } },
    }, world:dump(b))
    assert.same({ Children = { b }, Enemy = true, Label = { text = "", about = b } }, world:dump(a))
    assert.equal(3, select(3, world:location(a)))
    assert.equal(old, commands:resolve(old))
  end)

  it("refuses misuse when it is recorded", function()
    local e, foreign, cleared = world:spawn(), world:commands():spawn(), commands:spawn()
    commands:clear()
    for _, case in ipairs {
      { "set", e, "Position", { z = 1 }, says = "has no field 'z'" },
      { "set", e, "Positon", {}, says = "did you mean 'Position'" },
      { "set", e, "Label", { text = 4 }, says = "Label.text" },
      { "add", e, "Parent", says = "needs a target" },
      { "relate", e, "Enemy", e, says = "a link type" },
      { "destroy", "e", says = "expected an entity" },
      { "destroy", 0 / 0, says = "expected an entity" },
      { "destroy", 2 ^ 50, says = "expected an entity" },
      { "remove", e + 0.5, "Enemy", says = "expected an entity" },
      { "remove", e, world:type("Position").x, says = "Position.x" },
      { "relate", e, "Parent", -1, says = "expected an entity" },
      { "relate", e, "Parent", foreign, says = "another command buffer" },
      { "set", e, "Enemy", 1, says = "a tag" },
      { "set", e, world:type("Position").x, true, says = "Position.x" },
      { "add", e, kin.world():tag("Enemy"), says = "another world" },
      { "destroy", foreign, says = "another command buffer" },
      { "spawn", { Parent = cleared }, says = "commands that are gone" },
      { "spawn", {}, { clutser = 1 }, says = "cluster" },
    } do
      raises(function()
        commands[case[1]](commands, case[2], case[3], case[4])
      end, "commands:" .. case[1], case.says)
    end
    raises(function()
      world:set(e, "Likes", { foreign })
    end, "an entity")
    assert.equal(0, #commands)
  end)

  it("skips commands whose entity or target died, even if the slot is reused", function()
    local gone, kept = world:spawn(), world:spawn()
    commands:set(gone, "Position", { x = 1 })
    commands:destroy(gone)
    commands:relate(kept, "Likes", gone)
    commands:set(kept, "Parent", gone)
    local orphan = commands:spawn { Parent = gone }
    commands:add(orphan, "Enemy")
    commands:set(kept, "Label", { about = orphan })
    world:destroy(gone)
    local successor = world:spawn()
    assert.equal(gone % 2 ^ 26, successor % 2 ^ 26)
    assert.same(pack(1, 6), pack(commands:playback()))
    assert.same({ [successor] = {}, [kept] = { Label = { text = "" } } }, support.state(world))
    assert.is_nil(commands:resolve(orphan))
  end)

  it("leaves nothing of a spawn and its destroy", function()
    local parent = world:spawn()
    commands:destroy(commands:spawn { Parent = parent })
    assert.same(pack(2, 0), pack(commands:playback()))
    assert.same({ [parent] = {} }, support.state(world))
  end)

  it("applies the rest after a failure, and then raises the first", function()
    local a, b = world:spawn(), world:spawn()
    world:tag("Cursed", {
      on_add = function()
        error("cursed", 0)
      end,
    })
    commands:relate(a, "Parent", b)
    commands:relate(b, "Parent", a)
    commands:add(b, "Cursed")
    commands:add(b, "Enemy")
    raises(function()
      commands:playback()
    end, "cycle", "Parent", a, b)
    assert.is_true(world:has(b, "Cursed", "Enemy"))

    commands:add(a, "Cursed")
    commands:relate(b, "Parent", a)
    support.fails(function()
      commands:playback()
    end, "cursed")
    assert.equal(0, #commands)
  end)

  it("keeps what hooks record for the next playback", function()
    world:observe("Enemy", {
      on_add = function(e)
        commands:destroy(e)
      end,
    })
    commands:spawn { Enemy = true }
    assert.equal(1, (commands:playback()))
    assert.equal(1, world:count())
    assert.equal(1, (commands:playback()))
    assert.equal(0, world:count())
  end)

  it("stays whole where it cannot be played back", function()
    world:spawn { Enemy = true }
    commands:spawn()
    world:query("Enemy"):each_chunk(function()
      raises(function()
        commands:playback()
      end, "each_chunk")
    end)
    assert.equal(1, (commands:playback()))
  end)

  it("follows fields that are declared again", function()
    local e = commands:spawn { Position = { x = 2, y = 3 }, Path = { { note = "n" } } }
    world:component("Position", { x = "i32", z = "f32" })
    world:buffer("Path", { note = "string", cost = "u8" })
    commands:playback()
    assert.same({ Position = { x = 2, z = 0 }, Path = { { note = "n", cost = 0 } } }, world:dump(commands:resolve(e)))
  end)

  it("follows a single field that is declared again, dropped, or no longer fits", function()
    local Position, e = world:type("Position"), world:spawn()
    commands:set(e, Position.x, 2)
    commands:set(e, Position.y, 3)
    world:component("Position", { x = "u8", z = "f32" })
    assert.equal(2, (commands:playback()))
    assert.same({ Position = { x = 2, z = 0 } }, world:dump(e))

    commands:set(e, Position.z, 0.5)
    world:component("Position", { z = "u8" })
    raises(function()
      commands:playback()
    end, "no longer fits Position.z")
  end)

  it("stores each type of single field, on an entity or a placeholder", function()
    local values = { f32 = 0.5, f64 = 0.1, i8 = -3, i16 = -300, i32 = -7e4, i64 = -2 ^ 53, u8 = 255, bool = true }
    values.u16, values.u32, values.entity, values.string = 65535, 2 ^ 32 - 1, world:spawn(), "s"
    local fields = {}
    for scalar in pairs(values) do
      fields[scalar] = scalar
    end
    local All = world:component("All", fields)
    local subjects = { world:spawn { All = {} }, world:spawn(), commands:spawn() }
    for _, e in ipairs(subjects) do
      for scalar, value in pairs(values) do
        commands:set(e, All[scalar], value)
      end
    end
    commands:playback()
    for _, e in ipairs(subjects) do
      assert.same({ All = values }, world:dump(commands:resolve(e)))
    end
  end)

  it("stores after the jobs that are running", function()
    local Position = world:type("Position")
    local last = world:spawn_many(3000, { Position = {} })[3000]
    world:query(Position):schedule(function(_, position)
      position.x = #tostring(position.y > 0)
    end)
    commands:set(last, Position.x, 9)
    commands:playback()
    world:complete()
    assert.equal(9, world:get(last, Position.x))
  end)

  it("gives back its memory when it is collected, and ends with its world", function()
    local before = world:stats().bytes
    world:commands():spawn { Label = { text = ("x"):rep(1000) } }
    support.collect()
    assert.equal(before, world:stats().bytes)

    local other = kin.world()
    local orphaned, e = other:commands(), other:spawn()
    orphaned:destroy(e)
    other:close()
    for _, call in ipairs { "spawn", "destroy" } do
      raises(function()
        orphaned[call](orphaned, call == "destroy" and e or nil)
      end, "closed")
    end
  end)

  it("records the same in a hot loop, and does not keep its world alive", function()
    local worlds = setmetatable({}, { __mode = "k" })
    local function play(recorded)
      local own = declare(kin.world())
      local target, entities = recorded and own:commands() or own, own:spawn_many(400)
      local Position, Enemy, x = own:type("Position"), own:type("Enemy"), own:type("Position").x
      for i = 2, #entities do
        local e = entities[i]
        target:set(e, x, i / 4)
        target:add(e, Enemy)
        target:relate(e, "Likes", entities[1])
        if i % 3 == 0 then
          target:remove(e, Position)
          target:unrelate(e, "Likes", entities[1])
        elseif i % 5 == 0 then
          target:destroy(e)
        end
      end
      if recorded then
        target:playback()
      end
      worlds[own] = true
      return support.state(own)
    end
    assert.same(play(false), play(true))
    if jit then
      jit.flush()
    end
    support.collect()
    support.collect()
    assert.is_nil(next(worlds))
  end)

  it("gives the same world as the direct calls", function()
    random.for_seeds(20, function(rng)
      local direct, recorded = declare(kin.world()), declare(kin.world())
      local buffer, entities = recorded:commands(), direct:spawn_many(12)
      recorded:spawn_many(12)
      for step = 1, 60 do
        local e, target = rng:pick(entities), rng:pick(entities)
        local call = rng:pick {
          { "set", "Position", { x = step } },
          { "add", "Position" },
          { "set", "Parent", rng:chance(0.7) and target or nil },
          { "set", "Enemy", true },
          { "remove", rng:pick { "Position", "Parent", "Likes" } },
          { "set", "Path", { { to = target, note = "step " .. step } } },
          { "relate", rng:pick { "Parent", "Children", "Likes" }, target },
          { "unrelate", rng:pick { "Parent", "Children", "Likes" }, target },
          rng:chance(0.3) and { "destroy" } or { "add", "Enemy" },
        }
        pcall(direct[call[1]], direct, e, call[2], call[3])
        buffer[call[1]](buffer, e, call[2], call[3])
      end
      pcall(buffer.playback, buffer)
      assert.same(support.state(direct), support.state(recorded))
    end)
  end)
end)
