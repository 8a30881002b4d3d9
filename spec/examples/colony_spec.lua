-- The colony of the examples plays by the rules of the one in bench/colony, which has machinery of its own.
local kin = require "kin"
local play = require "spec.examples.play"
local shell = require "spec.cli.shell"
require "kin.busted"

local EXAMPLE, BENCHMARK = "examples/colony/colony.lua", "bench/colony/game.lua"

local function colony(script, units, options)
  local world = kin.world(options)
  world:set_resource("units", units)
  return play(script, world)
end

local function sum(world, type, value_of)
  local total = 0
  for _, value in world:query(type):iter() do
    total = total + value_of(value)
  end
  return total
end

local function census(world)
  local function count(...)
    return world:query(...):count()
  end
  return {
    colonists = count("Needs"),
    raiders = count("Unit", kin.none("Needs")),
    jobs = count("Job"),
    buffs = count("Buff"),
    health = sum(world, "Health", function(health)
      return health.hp
    end),
    goods = sum(world, "Item", function(item)
      return item.count
    end),
    weight = sum(world, "Item", function(item)
      return item.count * item.weight
    end),
  }
end

describe("the colony", function()
  it("starts with the benchmark's population", function()
    assert.same(census(colony(BENCHMARK, 150).world), census(colony(EXAMPLE, 150).world))
  end)

  -- The two draw different random numbers. So both get the same places, in pairs that meet only each other.
  it("fights and works as the benchmark does, unit for unit", function()
    local function outcome(script)
      local game = colony(script, 50)
      local world = game.world
      world:enable("wander", false)
      world:query("Buff"):destroy()
      local units = {}
      for e, stats, health in world:query("Stats", "Health"):iter() do
        units[#units + 1] = { e = e, rank = (world:has(e, "Needs") and 1e6 or 0) + health.max * 100 + stats.speed }
      end
      table.sort(units, function(a, b)
        return a.rank < b.rank
      end)
      -- The ten raiders come first, and each meets a colonist. One colonist stays to do a job.
      local function place(i, x, y)
        world:set(units[i].e, "Position", { x = x, y = y })
        world:spawn { Buff = { haste = i % 2, dps = 3, left = 3 }, BuffOn = units[i].e }
        units[i].stays = true
      end
      for i = 1, 10 do
        place(i, 200 * i, 100)
        place(7 + 4 * i, 200 * i + 20, 100)
      end
      place(#units - 1, 100, 1000)
      for _, unit in ipairs(units) do
        if not unit.stays then
          world:destroy(unit.e)
        end
      end
      world:query("Job"):destroy()
      game:frames(60)
      local during = census(world)
      for _, unit in ipairs(units) do
        if world:has(unit.e, "Brain") and unit ~= units[#units - 1] then
          world:remove(unit.e, "Brain")
        end
      end
      world:spawn { Job = { work = 2 }, Position = { x = 130, y = 1000 } }
      game:frames(14 * 60)
      assert.valid_world(world)
      return during, census(world)
    end
    local expected, found = { outcome(BENCHMARK) }, { outcome(EXAMPLE) }
    for i = 1, 2 do
      for name, value in pairs(expected[i]) do
        assert.near(value, found[i][name], name == "health" and value * 0.01 or 1e-3, name)
      end
    end
    assert.is_true(found[2].raiders < 10 and found[2].colonists < 11 and found[2].jobs == 0)
  end)

  it("makes and forgets opinions, which set the mood", function()
    local game = colony(EXAMPLE, 4)
    local world = game.world
    world:enable("wander", false)
    for _, position in world:query("Position", "Colonist"):iter() do
      position.x, position.y = 50, 50
    end
    game:frames(120)
    world:enable("chat", false)
    local e, opinion = world:query(kin.edge("Opinion")):first()
    world:query(kin.edge("Opinion")):each(function(_, other)
      other.value = 0.01
    end)
    opinion.value = 2
    game:frames(1)
    assert.equal(1, world:query(kin.edge("Opinion")):count())
    assert.near(0.5 + 0.2 - 0.5 * 2 / 120, world:get(e, "Needs").mood, 1e-3)
  end)

  it("leaves a disabled unit and its buffs as they are, and fills no pouch past its capacity", function()
    local game = colony(EXAMPLE, 10):frames(130)
    local world, player = game.world, game.world:find("player")
    local buff = world:targets(player, "Buffs")[1]
    world:add(player, "Disabled")
    local before = { world:inspect(buff), kin.copy(world:get(player, "Position")) }
    game:frames(10)
    assert.same(before, { world:inspect(buff), kin.copy(world:get(player, "Position")) })

    local pouch = world:query("Pouch"):first()
    assert.is_true(world:relate(pouch, "Contents", world:spawn { Bread = true }))
    assert.is_false(world:relate(pouch, "Contents", world:spawn { Bread = true }))
  end)

  it("plays the same in every way", function()
    local game = colony(EXAMPLE, 0)
    game:listening(function()
      assert.deterministic(function(options)
        return colony(EXAMPLE, 150, options).world
      end, 30, 0.1)
    end)
  end)

  it("runs under `kin run`", function()
    local result = shell.run(("%s run %s --frames 3 --dt 2"):format(shell.kin, EXAMPLE))
    assert.same({ 0, "" }, { result.status, result.err })
    assert.matches("Run!.*the traders, are at war with the wolves.*6 s: %d+ colonists.*carries 4%.%d%d kg", result.out)
  end)
end)
