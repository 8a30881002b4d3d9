-- The specs of guild.lua. Run `busted` in the folder above.
local kin = require "kin"

describe("a guild", function()
  local world, smiths, ada

  before_each(function()
    world = kin.world()
    assert(world:script("guild.lua"))
    smiths = world:spawn()
    ada = world:spawn { Guild = smiths, Purse = { gold = 1 } }
  end)

  after_each(function()
    assert.valid_world(world)
    world:close()
  end)

  it("knows its members", function()
    assert.linked(world, smiths, "Members", ada)
  end)

  it("loses a member who joins another", function()
    local weavers = world:spawn()
    world:set(ada, "Guild", weavers)
    assert.is_not.linked(world, smiths, "Members", ada)
    assert.linked(world, weavers, "Members", ada)
    assert.is_not.has_component(world, ada, "Outcast")
  end)

  it("collects dues once a day", function()
    world:update(23)
    assert.is_not.has_component(world, smiths, "Purse")
    world:update(1)
    assert.equal(1, world:get(smiths, "Purse").gold)
  end)

  it("throws out a member who cannot pay", function()
    world:update(24)
    world:update(24)
    assert.is_not.linked(world, ada, "Guild", smiths)
    assert.has_component(world, ada, "Outcast")
  end)
end)
