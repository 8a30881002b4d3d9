-- The fuzzer's step for random numbers: a job in a loaded copy of the world must draw what a walk draws here.
local kin = require "kin"

local function draw(world, method)
  local function roll(_, health)
    health.hp = world:random(0, 99)
  end
  local query = world:query("Health")
  query[method](query, roll)
  local drawn = { next = world:random(), time = world:time() }
  query:each(function(e, health)
    drawn[e] = health.hp
  end)
  return drawn
end

return function(match)
  local copy = kin.world { threads = match.random:integer(1, 3), compile = match.random:chance(0.5) }
  copy:component("Health", { hp = "i32" })
  assert(copy:load(match.world:save(), { skip_unknown = true }))
  local expected = draw(copy, "each_parallel")
  copy:close()
  match:play(function(world)
    return draw(world, "each")
  end, function(model)
    for _, e in ipairs(model:ids()) do
      (model.entities[e].Health or {}).hp = expected[e]
    end
    return expected
  end)
end
