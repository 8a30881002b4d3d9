-- The fuzzer's step for grids: notes where the entities are, lets other changes happen, and then searches.
local kin = require "kin"
local support = require "spec.support"

-- Entities lie on the diagonal at their hit points. The grid is removed again, since other steps compare snapshots.
return function(match, change)
  local world, model, random = match.world, match.model, match.random
  local hp, noted = world:type("Health").hp, {}
  local grid = world:grid("wounds", { x = hp, y = hp, cell = random:pick { 1, 9, 500 }, query = { kin.none("Bomb") } })
  grid:update()
  for _, e in ipairs(model:ids()) do
    local values = model.entities[e]
    noted[e] = values.Health and not values.Bomb and values.Health.hp or nil
  end
  for _ = 1, random:integer(0, 3) do
    change(match)
  end
  local center, radius = random:integer(0, 99), random:integer(0, 60)
  match:play(function()
    local near, within = {}, {}
    for e, d2 in grid:near(center, center, radius) do
      near[e] = d2
    end
    for e in grid:within(center, 0, center + radius, 99) do
      within[#within + 1] = e
    end
    return { near, support.sorted(within), (select(2, grid:nearest(center, center, radius))) }
  end, function()
    local near, within, least = {}, {}, nil
    for _, e in ipairs(model:ids()) do
      local at = noted[e]
      local d2 = at and 2.0 * (at - center) * (at - center)
      if d2 and d2 <= radius * radius then
        near[e], least = d2, math.min(least or d2, d2)
      end
      within[#within + 1] = at and at >= center and at <= math.min(center + radius, 99) and e or nil
    end
    return { near, support.sorted(within), least }
  end)
  world:remove_system("wounds")
end
