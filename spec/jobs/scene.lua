-- A small world for the specs of jobs.
local kin = require "kin"

local scene = {}

-- `count` entities whose A.n and B.n are 1, 2, ... and 0.
function scene.new(count, options)
  local world = kin.world(options or { threads = 2 })
  local numbers = {}
  for i = 1, count do
    numbers[i] = i
  end
  world:component("A", { n = "f64" })
  world:component("B", { n = "f64" })
  world:tag("Mark")
  world:event("Seen", { e = "entity", n = "f64" })
  return world, world:spawn_many(count, { A = { n = numbers }, B = {} })
end

-- The `n` of a type on each entity.
function scene.numbers(world, entities, type)
  local values = {}
  for i, e in ipairs(entities) do
    values[i] = world:get(e, type).n
  end
  return values
end

return scene
