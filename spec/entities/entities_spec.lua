-- Ids, destroying, and reading and writing what an entity holds.
local kin = require "kin"
local support = require "spec.support"

local refuses, raises, pack = support.refuses, support.raises, support.pack

describe("entities", function()
  local world, Position, Frozen, Likes
  before_each(function()
    world = kin.world()
    Position = world:component("Position", { x = "f32", y = "f32" }, { defaults = { y = 9 } })
    Frozen, Likes = world:tag("Frozen"), world:link("Likes")
  end)
  after_each(function()
    assert(world:validate())
  end)

  describe("ids", function()
    it("are whole numbers above 0 and below 2^46 that print exactly", function()
      for _ = 1, 100 do
        local e = support.dead(world)
        assert.is_true(e > 0 and e < 2 ^ 46 and e % 1 == 0)
        assert.equal(("%.0f"):format(e), tostring(e))
      end
    end)

    it("never name a newer entity, even when a slot's versions run out", function()
      local first = world:spawn()
      local spawn, e, highest = world:spawner(), first, first
      for _ = 1, 2 ^ 20 do
        world:destroy(e)
        e = spawn()
        if e == first then
          break
        end
        highest = math.max(highest, e)
      end
      assert.is_false(world:alive(first))
      assert.not_equal(first % 2 ^ 26, e % 2 ^ 26)
      assert.is_true(highest < 2 ^ 46)
      assert.equal(("%.0f"):format(highest), tostring(highest))
    end)

    it("have a 32-bit form that expands while they live", function()
      local e = world:spawn()
      local compact = kin.compact(e)
      assert.is_true(compact >= 0 and compact < 2 ^ 32)
      assert.equal(e, world:expand(compact))
      world:destroy(e)
      for _ = 1, 63 do
        local heir = world:spawn()
        assert.is_nil(world:expand(compact))
        world:destroy(heir)
      end
      assert.equal(world:spawn(), world:expand(compact))
      assert.is_nil(world:expand(2 ^ 32 - 1))
    end)

    it("must be numbers", function()
      for _, call in ipairs { "get", "has", "remove", "add" } do
        refuses(world, function()
          world[call](world, "alice", Position)
        end, call)
      end
    end)
  end)

  describe("destroy", function()
    it("returns whether the entity was alive", function()
      local e = world:spawn { Position = {}, Frozen = true }
      assert.same({ true, "ok", 1 }, { world:alive(e), world:status(e), world:count() })
      assert.is_true(world:destroy(e))
      assert.same({ false, "not_actual", 0 }, { world:alive(e), world:status(e), world:count() })
      assert.is_false(world:destroy(e))
    end)

    it("leaves nothing to the slot's next owner", function()
      local e = world:spawn { Position = { x = 1, y = 1 } }
      world:set(e, Frozen, true)
      world:destroy(e)
      local heir = world:spawn { Position = {} }
      assert.same({ Position = { x = 0, y = 9 } }, world:dump(heir))
      assert.is_false(world:destroy(e))
      assert.is_true(world:alive(heir))
    end)
  end)

  describe("get, has and remove", function()
    it("give nil and false for what is absent or dead", function()
      for _, e in ipairs { world:spawn(), support.dead(world) } do
        for _, T in ipairs { Position, Frozen, Likes } do
          assert.same(pack(nil), pack(world:get(e, T)))
          assert.is_false(world:has(e, T))
          assert.is_false(world:remove(e, T))
        end
        assert.same(pack(nil), pack(world:get(e, Position.x)))
      end
    end)

    it("test all the types, and remove one", function()
      local e = world:spawn { Position = {}, Frozen = true }
      assert.is_true(world:has(e, Position, Frozen))
      assert.is_false(world:has(e, Position, Frozen, Likes))
      assert.is_true(world:remove(e, Position))
      assert.is_false(world:has(e, Position, Frozen))
      assert.is_true(world:has(e, Frozen))
    end)
  end)

  describe("set", function()
    it("adds the type with its defaults, and then writes only the fields given", function()
      local e = world:spawn()
      world:set(e, Position, { x = 1 })
      assert.same({ x = 1, y = 9 }, kin.copy(world:get(e, Position)))
      world:set(e, Position, { y = 2 })
      assert.same({ x = 1, y = 2 }, kin.copy(world:get(e, Position)))
    end)

    it("is an error on a dead entity", function()
      local e = support.dead(world)
      world:spawn()
      for T, value in pairs { [Position] = {}, [Position.x] = 1, [Frozen] = true, [Likes] = e } do
        refuses(world, function()
          world:set(e, T, value)
        end, "set", e)
      end
      refuses(world, function()
        world:add(e, Position)
      end, "add", e)
    end)

    it("names the call, the field and the entity, and adds nothing, for a bad value", function()
      local e = world:spawn()
      refuses(world, function()
        world:set(e, Position.x, "far")
      end, "set", "Position", "x", e)
    end)
  end)

  describe("add", function()
    it("returns what get would", function()
      local e = world:spawn()
      assert.equal(1, world:add(e, Position, { x = 1 }).x)
      assert.is_true(world:add(e, Frozen))
      assert.equal(e, world:add(e, Likes, e))
      assert.equal(0, #world:add(e, world:links("Knows")))
    end)

    it("keeps what is there when it has no value", function()
      local e = world:spawn { Position = { x = 1, y = 2 } }
      assert.same({ x = 1, y = 2 }, kin.copy(world:add(e, Position)))
      assert.same({ x = 3, y = 2 }, kin.copy(world:add(e, Position, { x = 3 })))
    end)

    it("needs a target for an absent single link", function()
      local e = world:spawn()
      refuses(world, function()
        world:add(e, Likes)
      end, "add", "Likes")
    end)
  end)

  describe("singleton", function()
    it("gives the one entity and its value", function()
      world:spawn { Frozen = true }
      local e = world:spawn { Position = { x = 4 } }
      local found, position = world:singleton(Position)
      assert.same({ e, 4 }, { found, position.x })
    end)

    it("is an error that gives the count otherwise", function()
      local function find()
        world:singleton(Frozen)
      end
      assert.matches("%f[%w]0%f[%W]", raises(find, "singleton", "Frozen"):match(": .*"))
      world:spawn_many(37, { Frozen = true })
      assert.matches("37", raises(find, "singleton", "Frozen"):match(": .*"))
    end)
  end)

  it("have a location that never changes", function()
    local a, b = world:spawn({ Position = {} }, { cluster = 3 }), world:spawn({ Position = {} }, { cluster = 3 })
    local chunk, index, cluster = world:location(a)
    assert.same({ 1, 3 }, { index, cluster })
    assert.same({ chunk, 2, 3 }, { world:location(b) })
    world:set(a, Frozen, true)
    world:remove(a, Position)
    assert.same({ chunk, index, cluster }, { world:location(a) })
    assert.not_equal(chunk, (world:location(world:spawn { Position = {} })))
    assert.is_nil(world:location(support.dead(world)))
  end)

  it("dump to a plain table that spawn accepts", function()
    world:object("Name")
    world:buffer("Path", { x = "f32" })
    world:links("Knows")
    local other = world:spawn()
    local values = {
      Position = { x = 1, y = 2 },
      Frozen = true,
      Name = "alice",
      Path = { { x = 1 } },
      Likes = other,
      Knows = { other },
    }
    local dump = world:dump(world:spawn(values))
    assert.same(values, dump)
    assert.same(values, world:dump(world:spawn(dump)))
  end)

  it("are drawn as a Graphviz graph of the given link types, or all", function()
    world:links("Knows")
    local a, b = world:spawn(), world:spawn()
    world:set(a, Likes, b)
    world:set(b, "Knows", { a, b })
    local function edges(text)
      assert.matches("^digraph", text)
      return select(2, text:gsub("%->", ""))
    end
    assert.same({ 3, 1, 2 }, { edges(world:graph()), edges(world:graph(Likes)), edges(world:graph("Knows")) })
    assert.matches(("%.0f[^\n]*%%->[^\n]*%.0f"):format(a, b), world:graph(Likes))
    raises(function()
      world:graph(Position)
    end, "graph", "Position")
  end)
end)
