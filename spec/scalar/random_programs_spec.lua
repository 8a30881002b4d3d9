-- Random programs give the same results, errors and effects on the scalar tier as in the interpreter.
local generator = require "spec.scalar.generator"
local random = require "spec.support.random"
local sides = require "spec.scalar.sides"

-- Returns how many of the programs ran to their end on every entity.
local function compare(count, options)
  local clean = 0
  random.for_seeds(count, function(rng)
    local source = generator.program(rng, options.in_job)
    local ok, failure, failures = pcall(sides.agree, source, options)
    assert(ok, tostring(failure) .. "\n" .. source)
    clean = clean + (failures == 0 and 1 or 0)
  end)
  return clean
end

describe("random programs on the scalar tier", function()
  -- The machine decides after 36 calls whether to leave a callee to Lua, so this takes more entities than that.
  it("agree with the interpreter on the main thread", function()
    assert.is_true(compare(40, { count = 44, walks = 3 }) > 0)
  end)

  it("agree with the interpreter in a job", function()
    assert.is_true(compare(20, { count = 90, in_job = true, threads = 2 }) > 0)
  end)
end)
