-- The benchmark's gameplay systems, compiled and interpreted.
local kin = require "kin"
local native = require "kin.native"
local support = require "spec.support"
local twins = require "spec.vector.twins"

local file = assert(io.open "bench/features/thirty_systems.lua")
local gameplay = twins.load(file:read "*a")()
file:close()

describe("the gameplay systems", function()
  it("agree with the interpreter, and all but two run in the engine", function()
    local others
    twins.agree(function(world, compiles)
      gameplay.populate(world, 300)
      math.randomseed(1)
      local systems, totals = gameplay.systems(world)
      assert.equal(30, #systems)
      others = {}
      for frame = 1, 4 do
        for _, system in ipairs(systems) do
          local query, before = world:query(support.unpack(system.terms)), twins.counts(world)
          query:each(system.each, 0.05 * frame)
          local path = query:explain(system.each, 0.05)
          if
            compiles
            and frame == 1
            and not ((path == "vector" or path == "mixed") and twins.counts(world) > before)
          then
            others[#others + 1] = system.name
          end
        end
      end
      return totals
    end)
    assert.same({ "fill a spatial hash", "jitter with math.random" }, others)
  end)

  it("allocate nothing in a steady frame, where they compile whole", function()
    local world, count = kin.world { threads = 1 }, 0
    native.tiers.force(world, "vector")
    gameplay.populate(world, 2000)
    for _, system in ipairs((gameplay.systems(world))) do
      if world:query(support.unpack(system.terms)):explain(system.each, 0.01) == "vector" then
        world:system(system.name, { query = system.terms, each = system.each })
        count = count + 1
      end
    end
    support.assert_steady(world, world.update, world, 0.01)
    assert.is_true(count >= 20, count)
    world:close()
  end)
end)
