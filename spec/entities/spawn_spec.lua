-- Spawning: one entity, many, and through a spawner.
local kin = require "kin"
local support = require "spec.support"

local refuses = support.refuses

describe("spawning", function()
  local world, Position, Frozen, Likes
  before_each(function()
    world = kin.world()
    Position = world:component("Position", { x = "f32", y = "i32" }, { defaults = { y = 9 } })
    Frozen, Likes = world:tag("Frozen"), world:link("Likes")
  end)
  after_each(function()
    assert(world:validate())
  end)

  describe("one entity", function()
    it("takes no values, or values by name and by handle", function()
      assert.same({}, world:dump(world:spawn()))
      local e = world:spawn { [Position] = { x = 1 }, Frozen = true }
      assert.same({ Position = { x = 1, y = 9 }, Frozen = true }, world:dump(e))
    end)

    it("stores everything, then runs hooks in declaration order", function()
      local names, calls, values = { "Z", "B", "Y", "A", "M" }, {}, {}
      for _, name in ipairs(names) do
        values[name] = true
        world:tag(name, {
          on_add = function(e)
            calls[#calls + 1] = world:has(e, support.unpack(names)) and name
          end,
        })
      end
      world:spawn(values)
      assert.same(names, calls)
    end)

    it("makes nothing if a value or an option is bad", function()
      refuses(world, function()
        world:spawn { Frozen = true, Position = { y = 0.5 } }
      end, "spawn", "Position", "y")
      refuses(world, function()
        world:spawn { Frozn = true }
      end, "spawn", "Frozn", "Frozen")
      refuses(world, function()
        world:spawn({}, { clutser = 1 })
      end, "clutser", "cluster")
      refuses(world, function()
        world:spawn({}, { cluster = -1 })
      end, "cluster")
      refuses(world, function()
        world:spawn("Frozen")
      end, "spawn")
    end)
  end)

  describe("many", function()
    it("gives each the same values, or its own from an array", function()
      local n, targets = 2500, world:spawn_many(2500)
      local values = { Position = { x = support.counting(n), y = 4 }, Frozen = true, Likes = targets }
      local ids = world:spawn_many(n, values, { cluster = 2 })
      assert.same({ n, 2 * n }, { #ids, world:count() })
      for _, i in ipairs { 1, 2, 1024, 1025, n } do
        assert.same({ Position = { x = i, y = 4 }, Frozen = true, Likes = targets[i] }, world:dump(ids[i]))
        assert.equal(2, select(3, world:location(ids[i])))
      end
    end)

    it("makes none for a count of 0", function()
      assert.same({}, world:spawn_many(0, { Frozen = true }))
      assert.equal(0, world:count())
    end)

    it("keeps inverses and runs hooks for each", function()
      local log = {}
      world:link("Parent", support.logging(log, "Parent", { inverse = "Children" }))
      world:links("Children")
      local parent = world:spawn()
      local ids = world:spawn_many(2, { Parent = parent })
      assert.same(ids, world:targets(parent, "Children"))
      assert.same({ { "add", "Parent", ids[1], parent }, { "add", "Parent", ids[2], parent } }, log)
    end)

    it("makes none if the count or any value is bad", function()
      world:link("Spouse", { inverse = "Spouse" })
      local alive, dead = world:spawn(), support.dead(world)
      local cases = {
        { -1 },
        { 1.5 },
        { 2 ^ 40 },
        { 3, { Position = { x = { 1, 2 } } } },
        { 3, { Position = { y = { 1, 2, 3.5 } } } },
        { 2, { Likes = { alive, "bob" } } },
        { 2, { Spouse = { alive, dead } } },
      }
      for _, case in ipairs(cases) do
        refuses(world, function()
          world:spawn_many(case[1], case[2])
        end, "spawn_many")
      end
    end)
  end)

  describe("with a spawner", function()
    it("takes one argument for each field or link, and none for a tag", function()
      local Name = world:component("Name", { text = "string", known = "bool" })
      local other = world:spawn()
      local e = world:spawner(Position.x, Frozen, Name.text, Likes, Name.known)(1.5, "alice", other, true)
      assert.same(
        { Position = { x = 1.5, y = 9 }, Frozen = true, Name = { text = "alice", known = true }, Likes = other },
        world:dump(e)
      )
    end)

    it("runs hooks, also those that are added later", function()
      local spawn, seen = world:spawner(Position.x, Position.y), {}
      spawn(1, 1)
      world:observe(Position, {
        on_add = function(e, position)
          seen[#seen + 1] = { e, position.x, position.y }
        end,
      })
      local e = spawn(2, 3)
      assert.same({ { e, 2, 3 } }, seen)
    end)

    it("makes nothing from bad arguments", function()
      local spawn = world:spawner(Position.x, Position.y)
      for _, arguments in ipairs { { 1, 0.5 }, { 1, "2" }, { 1 } } do
        refuses(world, function()
          spawn(support.unpack(arguments))
        end, "Position", "y")
      end
    end)

    it("stays usable after a redeclaration only if that keeps its fields", function()
      local spawn = world:spawner(Position.y)
      spawn(1)
      world:component("Position", { a = "f64", y = "i32" })
      assert.same({ Position = { a = 0, y = 2 } }, world:dump(spawn(2)))
      world:component("Position", { a = "f64" })
      refuses(world, function()
        spawn(3)
      end, "Position")
    end)
  end)
end)
