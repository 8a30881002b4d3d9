local kin = require "kin"
require "kin.busted"

describe("the game", function()
  local world, duck, duckling

  before_each(function()
    world = kin.world()
    assert(world:script("game.lua"))
    duck, duckling = world:find("duck"), world:find("duckling")
  end)

  after_each(function()
    assert.valid_world(world)
    world:close()
  end)

  it("keeps the duckling behind the duck", function()
    world:update(0.5)
    assert.equal(1, world:get(duck, "Position").x)
    assert.equal(0.5, world:get(duckling, "Position").x)
  end)

  it("frees the duckling when the duck is gone", function()
    assert.linked(world, duck, "Followers", duckling)
    world:destroy(duck)
    assert.is_not.has_component(world, duckling, "Follows")
  end)
end)
