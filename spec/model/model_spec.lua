-- The fuzzer that compares kin with a plain model. For a long run, set KIN_SECONDS.
local Match = require "spec.model.match"
local random = require "spec.support.random"
local step = require "spec.model.steps"

describe("a world", function()
  it("agrees with a plain model after each random step", function()
    random.for_seeds(3, function(generator)
      local match = Match.new(generator)
      for _ = 1, 400 do
        step(match)
      end
      pcall(match.world.close, match.world)
    end)
  end)
end)
