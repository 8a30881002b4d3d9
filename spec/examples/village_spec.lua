-- The main example, at a size that every runtime gets through quickly.
local kin = require "kin"
require "kin.busted"
local play = require "spec.examples.play"

local function village(options)
  local world = kin.world(options)
  world:set_resource("size", 1500)
  return play("examples/village/village.lua", world):to_the_end()
end

describe("the village", function()
  local game, world

  setup(function()
    game = village()
    world = game.world
  end)

  it("still uses all six link patterns after sixty years, and both sides agree", function()
    local inverses = { MarriedTo = "MarriedTo", Mount = "Rider", Rider = "Mount", Parent = "Children" }
    for _, link in ipairs { "Home", "Admires", "MarriedTo", "Mount", "Rider", "Parent", "MemberOf" } do
      local holders = world:query(kin.linked(link)):ids()
      assert.is_true(#holders > 0, link)
      for _, e in ipairs(holders) do
        for _, target in ipairs(world:targets(e, link)) do
          assert(world:alive(target) and (not inverses[link] or world:related(target, inverses[link], e)), link)
        end
      end
    end
  end)

  it("accounts for every villager in its chronicle", function()
    local text = game.output:gsub("(%d),(%d)", "%1%2")
    local living, decades = tonumber(text:match("(%d+) villagers")), 0
    for villagers, births, deaths in text:gmatch("\n +%d+ +(%d+) +%d+ +(%d+) +%d+ +(%d+) +%d+") do
      living, decades = living + births - deaths, decades + 1
      assert.equal(living, tonumber(villagers))
    end
    assert.equal(6, decades)
    assert.equal(living, world:query("Villager"):count())
  end)

  it("keeps everyone near home", function()
    for _, position, house in world:query("Position", kin.via("Home", "House")):iter() do
      assert(math.abs(position.x - house.x) < 5, "someone has strayed")
    end
  end)

  it("prints a family tree, and each system's time and path", function()
    assert.matches("A family tree:\n.*♥.*└─ ", game.output)
    assert.matches("stroll +[%d.]+ ms a frame +%l+", game.output)
  end)

  it("runs its hot systems on the fast path", function()
    require("kin.native").tiers.force(world, "vector")
    local systems = world:stats().systems
    for _, name in ipairs { "stay near home", "stroll", "age" } do
      assert.equal("vector", systems[name].path, name)
    end
    assert.equal("mixed", systems["pass away"].path)
  end)

  it("plays the same in every way", function()
    local function new_world(options)
      local small = kin.world(options)
      small:set_resource("size", 200)
      return play("examples/village/village.lua", small).world
    end
    assert.deterministic(new_world, 30, 1 / 60)
  end)

  it("has the same history without the fast path", function()
    assert.is_true(world:save() == village({ compile = false }).world:save())
  end)
end)
