-- The rules of the game need no window, so these specs run without LÖVE.
local kin = require "lib.kin"
require "lib.kin.busted"

describe("the game", function()
  local world

  before_each(function()
    world = kin.world()
    assert(world:script("game.lua"))
  end)

  after_each(function()
    assert.valid_world(world)
    world:close()
  end)

  it("leads the ducklings to a click", function()
    world:send("Click", { x = 100, y = 50 })
    for _ = 1, 600 do
      world:update(1 / 60)
    end
    local duck = world:query("Goal"):single()
    assert.near(100, world:get(duck, "Position").x, 1)
    assert.near(100, world:get(world:get(duck, "FollowedBy"), "Position").x, 32)
  end)
end)
