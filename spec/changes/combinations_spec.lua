-- `changed` and `where` on each tier, and together with the other kinds of terms.
local kin = require "kin"
local native = require "kin.native"
local support = require "spec.support"

describe("changed and where", function()
  for _, tier in ipairs { "vector", "ffi", "scalar", "interpreted" } do
    it(("give the same rows on the %s tier"):format(tier), function()
      local world = kin.world { threads = 2 }
      native.tiers.force(world, tier)
      local Unit = world:component("Unit", { n = "i32", team = "u8", visits = "i32" })
      local Follows, leader = world:link("Follows"), kin.var "leader"
      local ids = world:spawn_many(1300, { Unit = { n = support.counting(1300) } })
      for i = 2, #ids do
        world:set(ids[i], Follows, ids[i - 1])
      end

      local fresh = world:query(Unit, kin.changed(Unit.team))
      local function visit(_, unit, last)
        unit.visits = unit.visits + 1
        assert(unit.n ~= last)
      end
      assert.is_false(pcall(fresh.each, fresh, visit, 1100))
      assert.equal(ids[1101], (fresh:first()))
      fresh:each(visit, 0)
      assert.same({ 1300, 0 }, { world:query(kin.where(Unit.visits, 1)):count(), fresh:count() })

      local calm = kin.where(Unit.team, 0)
      local function convert(_, unit)
        unit.team = 1
      end
      for _, query in ipairs {
        world:query(Unit, kin.target(Follows, leader), kin.on(leader, calm)),
        world:query(Unit, kin.any(kin.on(kin.this, kin.target(Follows, leader), kin.on(leader, calm)))),
      } do
        for _, as_job in ipairs { false, true } do
          world:query(Unit):add(Unit.team, 0)
          if as_job then
            query:schedule(convert):complete()
          else
            query:each(convert)
          end
          assert.same({ 650, ids[2] }, { world:query(calm):count(), world:find(Unit.team, 1) })
        end
      end
      assert(world:validate())
    end)
  end

  it("let a parallel job write the field that only its own rows match by", function()
    local world = kin.world { threads = 3 }
    local Mind = world:component("Mind", { state = { "idle", "busy", "asleep" } })
    world:spawn_many(2000, { Mind = {} })
    world:query(Mind, kin.none(kin.where(Mind.state, "asleep"))):each_parallel(function(_, mind)
      mind.state = "asleep"
    end)
    assert.equal(2000, world:query(kin.where(Mind.state, "asleep")):count())
  end)

  it("test a run of each_chunk just before it is passed", function()
    local world = kin.world()
    local Unit = world:component("Unit", { team = "u8" })
    local ids, seen = world:spawn_many(7, { Unit = {} }), {}
    world:set(ids[3], Unit.team, 1)
    world:query(kin.where(Unit.team, 0)):each_chunk(function(n, run)
      seen[#seen + 1] = { run[1], n }
      world:set(ids[3], Unit.team, 0)
      world:set(ids[6], Unit.team, 1)
    end)
    assert.same({ { ids[1], 2 }, { ids[4], 2 }, { ids[7], 1 } }, seen)
  end)

  it("visit each record of a changed entity, and a symmetric one once", function()
    local world = kin.world()
    local Knows = world:links("Knows", { inverse = "Knows", fields = { trust = "f32" } })
    local a, b, c = world:spawn(), world:spawn(), world:spawn()
    world:relate(a, Knows, b)
    world:relate(a, Knows, c)
    local query, visits = world:query(kin.read(kin.edge(Knows)), kin.changed(Knows)), 0
    local function count()
      visits = visits + 1
    end
    assert.equal(a, (query:iter())())
    assert.equal(2, query:count())
    query:each(count)
    query:each(count)
    world:edge(c, Knows, a).trust = 1
    query:each(count)
    query:each(count)
    assert.equal(4, visits)
  end)

  it("take a gather for a walk unless it fails, and a bulk change that is refused for none", function()
    local world = kin.world()
    local Position = world:component("Position", { x = "f32" })
    local In, chest = world:link("In", { inverse = "Holds" }), world:spawn()
    world:links("Holds", { max = 2 })
    world:spawn_many(3, { Position = {} })
    local query = world:query(Position, kin.changed(Position))
    assert.is_false(pcall(query.gather, query, kin.array("f32", 2), Position.x))
    assert.is_false(pcall(query.add, query, In, chest))
    assert.equal(3, query:gather(kin.array("f32", 3), Position.x))
    assert.equal(0, query:count())
  end)

  it("follow hidden prefab instances in order, over a reload and a rollback", function()
    local text = [[
      local kin = require "kin"
      return function(world)
        local Health = world:component("Health", { hp = "i32", rank = "i32" })
        world:tag("Paused", { hides = true })
        world:prefab("Goblin", { Health = { hp = %d } })
        local log = world:resource("log")
        world:system("watch", {
          query = { kin.all("Goblin"), kin.changed(Health.hp), kin.order(kin.descending(Health.rank)) },
          update = function(self) log.left = self.query:left() end,
          each = function(e) log[#log + 1] = e end,
        })
      end]]
    local source, log = text:format(5), {}
    local world = kin.world {
      read = function()
        return source
      end,
    }
    world:set_resource("log", log)
    assert(world:script("game.lua"))
    local function frame()
      world:update(1)
      return { left = log.left, support.unpack(support.take(log)) }
    end
    local function goblin(rank, hp)
      return world:spawn { Goblin = true, Health = { rank = rank, hp = hp } }
    end
    local a, b, c = goblin(1), goblin(3), goblin(2, 9)
    assert.same({ left = {}, b, c, a }, frame())
    world:add(b, "Paused")
    local saved = world:save()
    source = text:format(7)
    assert(world:reload())
    assert.same({ left = { b }, a }, frame())
    world:remove(b, "Paused")
    assert.same({ left = {}, b }, frame())
    world:load(saved)
    assert.same({ left = { b } }, frame())
  end)

  it("keep changed out of a grid's query", function()
    local world = kin.world()
    local Position = world:component("Position", { x = "f32", y = "f32" })
    support.raises(function()
      world:grid("near", { x = Position.x, y = Position.y, cell = 1, query = { kin.changed(Position) } })
    end, "changed")
  end)
end)
