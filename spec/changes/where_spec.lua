local kin = require "kin"
local support = require "spec.support"

local raises = support.raises

describe("kin.where", function()
  local world, Mind
  local function open(options)
    world = kin.world(options)
    Mind = world:component(
      "Mind",
      { state = { "idle", "fleeing" }, team = "i16", name = "string", awake = "bool", boss = "entity", visits = "i32" }
    )
  end
  before_each(function()
    open { threads = 3 }
  end)

  it("matches by each kind of value, after any write", function()
    local ids = world:spawn_many(1500, { Mind = {} })
    local values = { state = "fleeing", team = -3, name = "Ada\0", awake = true, boss = ids[1] }
    for name, value in pairs(values) do
      local query = world:query(kin.where(Mind[name], value))
      assert.same({}, query:ids())
      world:set(ids[70], Mind[name], value)
      world:get(ids[1400], Mind)[name] = value
      assert.same({ 2, { ids[70], ids[1400] } }, { query:count(), query:ids() }, name)
    end
    assert.equal(1498, world:query(kin.where(Mind.boss, nil)):count())
  end)

  it("sees writes between walks that change nothing else", function()
    local e, query, visits = world:spawn { Mind = {} }, world:query(kin.where(Mind.team, 1)), 0
    for team = 0, 5 do
      world:set(e, Mind.team, team % 2)
      query:each(function()
        visits = visits + 1
      end)
    end
    assert.equal(3, visits)
  end)

  it("skips a row that an earlier one has changed, on every path", function()
    for _, compile in ipairs { true, false } do
      open { threads = 2, compile = compile }
      local ids = world:spawn_many(300, { Mind = {} })
      for i = 1, #ids - 1 do
        world:set(ids[i], Mind.boss, ids[i + 1])
      end
      local team, query = Mind.team, world:query(Mind, kin.where(Mind.team, 0))
      local function visit(_, mind)
        mind.visits = mind.visits + 1
        if mind.boss then
          world:set(mind.boss, team, 1)
        end
      end
      local walks = {
        function()
          query:each(visit)
        end,
        function()
          for e, mind in query:iter() do
            visit(e, mind)
          end
        end,
        function()
          query:schedule(visit, { writes = { Mind } }):complete()
        end,
      }
      for round = 1, 30 do
        world:query(Mind):add(team, 0)
        walks[round % 3 + 1]()
      end
      for i, e in ipairs(ids) do
        assert.equal(i % 2 * 30, world:get(e, Mind.visits))
      end
    end
  end)

  it("tests an enum at each row's turn, also if it was changed and put back meanwhile", function()
    local ids, Tag = world:spawn_many(1500, { Mind = {} }), world:tag("Tag")
    local state, query = Mind.state, world:query(Mind, kin.where(Mind.state, "idle"))
    local function visit(e, mind, restructures)
      mind.visits = mind.visits + 1
      if (e - ids[1]) % 10 == 0 then
        world:set(e + 1, state, "fleeing")
        world:set(e + 3, state, "fleeing")
      elseif (e - ids[1]) % 10 == 2 then
        world:set(e + 1, state, "idle")
      end
      if restructures and e == ids[700] then
        world:add(e, Tag)
        world:remove(e, Tag)
      end
    end
    for round = 1, 12 do
      require("kin.native").tiers.force(world, round > 6 and "ffi" or "scalar")
      world:query(Mind):add(state, "idle")
      if round % 2 == 0 then
        query:each(visit, round % 3 == 0)
      else
        for e, mind in query:iter() do
          visit(e, mind, round % 3 == 0)
        end
      end
    end
    for i, e in ipairs(ids) do
      assert.equal(i % 10 == 2 and 0 or 12, world:get(e, Mind.visits))
    end
  end)

  it("works inside on, none and any", function()
    local Likes, friend = world:links("Likes"), kin.var "friend"
    local calm, scared = world:spawn { Mind = { team = 1 } }, world:spawn { Mind = { state = "fleeing" } }
    local a, b = world:spawn { Likes = { calm } }, world:spawn { Likes = { calm, scared } }
    local fleeing = kin.where(Mind.state, "fleeing")
    assert.same({ b }, world:query(kin.target(Likes, friend), kin.on(friend, fleeing)):ids())
    assert.same({ calm, a, b }, world:query(kin.none(fleeing)):ids())
    assert.same({ calm, scared }, world:query(kin.any(fleeing, kin.where(Mind.team, 1))):ids())
    assert.same({ a, b }, world:query(Likes, kin.on(scared, fleeing)):ids())
  end)

  it("inside on, skips a row whose target an earlier row has changed in compiled code", function()
    local Follows, leader = world:link("Follows"), kin.var "leader"
    local ids = world:spawn_many(500, { Mind = {} })
    for i = 2, #ids do
      world:set(ids[i], Follows, ids[i - 1])
    end
    local query = world:query(Mind, kin.target(Follows, leader), kin.on(leader, kin.where(Mind.team, 0)))
    local function convert(_, mind)
      mind.team = 1
    end
    for _ = 1, 10 do
      world:query(Mind):add(Mind.team, 0)
      query:each(convert)
      assert.equal(250, world:query(kin.where(Mind.team, 1)):count())
    end
  end)

  it("waits for the jobs that write its field, and holds back those that follow", function()
    world:spawn_many(5000, { Mind = {}, [world:tag("Tag")] = true })
    local Count = world:component("Count", { n = "i32" })
    world:query(Mind):add(Count)
    local function set_team(_, mind, team)
      mind.team = team
    end
    world:query(Mind):schedule(set_team, { args = { 2 }, parallel = true })
    world:query(Count, kin.where(Mind.team, 2)):schedule(function(_, count)
      count.n = 1
    end)
    world:query(Mind):schedule(set_team, { args = { 3 }, parallel = true })
    assert.equal(5000, world:query(kin.where(Mind.team, 3), kin.where(Count.n, 1)):count())
  end)

  it("follows its field by name when the type is declared again", function()
    local e = world:spawn { Mind = { state = "fleeing", team = 7 } }
    local fleeing, seventh = world:query(kin.where(Mind.state, "fleeing")), world:query(kin.where(Mind.team, 7))
    world:component("Mind", { state = { "fleeing", "idle" }, team = "i64" })
    assert.same({ { e }, { e } }, { fleeing:ids(), seventh:ids() })
    world:component("Mind", { other = "u8" })
    assert.same({ {}, {} }, { fleeing:ids(), seventh:ids() })
  end)

  it("refuses a field or a value that cannot match", function()
    local Speed = world:component("Speed", { value = "f32" })
    raises(function()
      world:query(kin.where(Speed.value, 1))
    end, "Speed.value cannot be searched")
    raises(function()
      world:query(kin.where(Mind.state, "fleing"))
    end, "fleeing")
    raises(function()
      kin.where(Mind, 1)
    end, "a field")
    raises(function()
      kin.world():query(kin.where(Mind.team, 1))
    end, "another world")
  end)
end)
