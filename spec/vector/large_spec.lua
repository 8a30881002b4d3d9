-- Walks over many chunks, in which the vector tier is suspended at times, and on LuaJIT alternates with the ffi tier.
local support = require "spec.support"
local twins = require "spec.vector.twins"

local COUNT, FRAMES = 9000, 3

-- Runs `statements` for a few frames in both worlds, and returns what they logged and what the engine did.
local function walk(statements)
  local chunk = twins.load(([[
    local world, ids, log = ...
    local sum, frame = 0.0, 0
    local function each(e, b)
      b.x = b.x + 1 sum = sum + b.x
      %s
    end
    return each, function() frame = frame + 1 return sum end]]):format(statements))
  local ran, exits
  local log = twins.agree(function(world, compiles)
    local Body = world:component("Body", { x = "f32", n = "i32" })
    local ids, log = world:spawn_many(COUNT, { Body = { n = support.counting(COUNT) } }), {}
    local fn, next_frame = chunk(world, ids, log)
    local query = world:query(Body)
    for _ = 1, FRAMES do
      local ok, failure = pcall(query.each, query, fn)
      log[#log + 1] = { ok, failure, next_frame() }
    end
    if compiles then
      ran, exits = twins.counts(world)
    end
    return log
  end, { twins.levels[#twins.levels] })
  return log, ran, exits
end

describe("a walk over many chunks", function()
  it("stays in the engine while exits are rare", function()
    local _, ran, exits = walk "if b.n % 1000 == 0 then log[#log + 1] = sum end"
    assert.same({ FRAMES * (COUNT - 9), FRAMES * 9 }, { ran, exits })
  end)

  it("keeps its order while exits are frequent, and change the world", function()
    local log = walk [[
      if b.n % 7 == frame then
        log[#log + 1] = b.n
        world:destroy(ids[b.n + 3] or 0)
        world:spawn { Body = { n = -1 } }
      end]]
    assert.is_true(#log > COUNT / 7)
  end)

  it("comes back to the engine after a stretch in which all entities exit", function()
    local _, ran = walk "if b.n <= 200 and frame == 0 then log[#log + 1] = b.n end"
    assert.is_true(ran >= COUNT - 1000, ran)
  end)

  it("goes on in the next frame after an error", function()
    local log =
      walk 'if b.n % 3 == 0 then log.last = b.n .. "" if b.n == 3000 * frame + 3000 then error "enough" end end'
    assert.matches("enough", log[FRAMES][2])
  end)

  it("can be nested in its own exits", function()
    local log = walk [[
      if b.n % 4 == 0 then
        log.last = tostring(b.n)
        if b.n == 2000 and not log.inside then
          log.inside = true
          world:query("Body"):each(each)
        end
      end]]
    assert.is_true(log.inside and log[1][1], log[1][2])
  end)
end)
