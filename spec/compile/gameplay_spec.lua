local support = require "spec.support"
local twins = require "spec.compile.twins"

local file = assert(io.open "scripts/bench/gameplay.lua")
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
end)
