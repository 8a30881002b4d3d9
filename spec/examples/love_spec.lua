-- The gameplay of the LÖVE example, which needs no display.
local kin = require "kin"
local play = require "spec.examples.play"

local function distance(a, b)
  return math.sqrt((a.x - b.x) ^ 2 + (a.y - b.y) ^ 2)
end

describe("the squads", function()
  local game, world, captain

  local function click(button, at)
    world:send("Click", { x = at.x, y = at.y, button = button })
    game:frames(1)
  end

  local function assert_in_file()
    local ahead = captain
    for _, soldier in world:get(captain, "Squad"):iter() do
      assert.equal(ahead, world:get(soldier, "Follows"))
      ahead = soldier
    end
  end

  setup(function()
    game = play("examples/love/squads.lua"):frames(1200)
    world = game.world
  end)

  before_each(function()
    captain = world:query(kin.all("Captain")):first()
  end)

  it("fill up, and march in file", function()
    assert.equal(7, #world:get(captain, "Squad"))
    assert_in_file()
    for _, position, ahead in world:query("Position", kin.via("Follows", "Position")):iter() do
      assert.is_true(distance(position, ahead) < 30)
    end
  end)

  it("take horses along", function()
    local ridden = world:query("Position", kin.via("Rider", "Position"))
    assert.is_true(ridden:count() >= 8)
    for _, horse, rider in ridden:iter() do
      assert.is_true(distance(horse, rider) < 25)
    end
  end)

  it("close up when one in the middle is removed", function()
    local fallen = world:get(captain, "Squad")[3]
    click(2, world:get(fallen, "Position"))
    assert.is_false(world:alive(fallen))
    assert_in_file()
  end)

  it("scatter without their captain", function()
    local squad = world:targets(captain, "Squad")
    world:destroy(captain)
    game:frames(20)
    for _, soldier in ipairs(squad) do
      assert.equal(world:has(soldier, "Leader"), world:has(soldier, "Follows"))
    end
    assert.is_true(world:validate())
  end)

  it("wear their captain's banner, or none", function()
    game:frames(1)
    for e, look in world:query("Look", "Soldier"):iter() do
      local leader = world:get(e, "Leader")
      assert.equal(leader and world:get(leader, "Look").banner or "none", look.banner)
    end
  end)

  it("get a recruit for a click", function()
    local before = world:query("Soldier"):count()
    click(1, { x = 100, y = 100 })
    assert.equal(before + 1, world:query("Soldier"):count())
  end)
end)

describe("the orrery", function()
  it("keeps each body on its orbit while all of them move", function()
    local game = play("examples/love/orrery.lua"):frames(1)
    local bodies = game.world:query("LocalToWorld", kin.via("Parent", "LocalToWorld"), "LocalTransform", "Body")
    local starts = {}
    for e, placed in bodies:iter() do
      starts[e] = { x = placed.m[13], y = placed.m[14] }
    end
    game:frames(60)
    assert.equal(7, bodies:count())
    for e, placed, centre, own in bodies:iter() do
      local at = { x = placed.m[13], y = placed.m[14] }
      assert.near(own.x, distance(at, { x = centre.m[13], y = centre.m[14] }), 1e-3)
      assert.is_true(distance(at, starts[e]) > 1)
    end
  end)
end)
