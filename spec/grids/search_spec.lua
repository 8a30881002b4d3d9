-- Compares a grid's searches with a test of every entity, on layouts that are dense, sparse and extreme.
local kin = require "kin"
local random = require "spec.support.random"
local support = require "spec.support"

local AXES = { "x", "y", "z" }
local ODD = { 0 / 0, math.huge, -math.huge, 1e300, -1e300, 2 ^ 60, -2 ^ 53, 1e-200, -0.0 }

-- Each returns a coordinate. Quarters put many points exactly on the edges of cells, balls and boxes.
-- stylua: ignore
local LAYOUTS = {
  function(r) return r:integer(-60, 60) / 4 end,
  function(r) return r:integer(-2, 2) * 1.0 end,
  function(r) return r:integer(-1e6, 1e6) / 7e4 end,
  function(r) return r:integer(-20, 20) / 4 + r:integer(-1, 1) * 1e6 end,
  function(r, axis) return axis == 1 and r:integer(-4000, 4000) / 4 or r:integer(0, 1) * 1e9 end,
  function(r) return r:chance(0.05) and r:pick(ODD) or r:integer(-60, 60) / 4 end,
}

local RADII = { 0, 0.25, 1, 2.5, 5, 13, 70, 2e6, 1e200, math.huge, -1, 0 / 0 }

local function squared_distance(a, b)
  local sum = 0
  for axis = 1, #a do
    sum = sum + (a[axis] - b[axis]) * (a[axis] - b[axis])
  end
  return sum
end

local function is_between(point, a, b)
  for axis, at in ipairs(point) do
    if not (a[axis] <= at and at <= b[axis] or b[axis] <= at and at <= a[axis]) then
      return false
    end
  end
  return true
end

local function arguments(point, ...)
  local list = { support.unpack(point) }
  for _, value in ipairs { ... } do
    list[#list + 1] = value
  end
  return support.unpack(list)
end

local function collect(...)
  local found = {}
  for e, d2 in ... do
    assert(not found[e], "an entity was visited twice")
    found[e] = d2 or true
  end
  return found
end

local function check_searches(grid, noted, center, corner, radius, except)
  local near, within, least = {}, {}, nil
  for _, point in ipairs(noted) do
    local d2 = squared_distance(point, center)
    near[point.e] = radius >= 0 and d2 <= radius * radius and d2 or nil
    within[point.e] = is_between(point, center, corner) or nil
    least = near[point.e] and point.e ~= except and math.min(least or d2, d2) or least
  end
  assert.same(near, collect(grid:near(arguments(center, radius))))
  assert.same(within, collect(grid:within(arguments(center, support.unpack(corner)))))
  local e, d2 = grid:nearest(arguments(center, radius, except))
  assert(d2 == least and near[e or 0] == least and (not e or e ~= except), "nearest is wrong")
end

describe("a grid", function()
  it("finds what a test of every entity finds", function()
    random.for_seeds(36, function(r, seed)
      local world, layout, dimensions = kin.world { threads = 1 }, LAYOUTS[seed % #LAYOUTS + 1], r:integer(2, 3)
      local At = world:component("At", { x = "f64", y = "f64", z = "f64" })
      local options = { x = At.x, y = At.y, z = dimensions == 3 and At.z or nil, cell = r:pick { 0.3, 1, 2.5, 40 } }
      local grid, noted = world:grid("space", options), {}
      local function new_point()
        local point, is_finite = {}, true
        for axis = 1, dimensions do
          point[axis] = layout(r, axis)
          is_finite = is_finite and math.abs(point[axis]) < math.huge
        end
        return point, is_finite
      end
      for _ = 1, r:pick { 1, 7, 150, 300 } do
        local point, is_finite = new_point()
        point.e = world:spawn { At = {} }
        for axis = 1, dimensions do
          world:set(point.e, At[AXES[axis]], point[axis])
        end
        noted[#noted + 1] = is_finite and point or nil
      end
      grid:update()
      for _ = 1, 12 do
        local victim = #noted > 0 and table.remove(noted, r:integer(1, #noted))
        local other = #noted > 0 and r:pick(noted) or nil
        if victim then
          world:destroy(victim.e)
          world:spawn { At = {} }
        end
        local center = other and r:chance(0.5) and other or new_point()
        check_searches(grid, noted, center, (new_point()), r:pick(RADII), other and other.e)
      end
      world:close()
    end)
  end)

  it("gives an order and ties that depend only on what was noted", function()
    local function observe(has_history)
      local world = kin.world { threads = 1 }
      local At = world:component("At", { x = "i32", y = "i32" })
      local grid, seen = world:grid("space", { x = At.x, y = At.y, cell = 2 }), {}
      local ids = world:spawn_many(200, { At = { x = support.counting(200), y = 1e9 } })
      if has_history then
        grid:update()
      end
      for i, e in ipairs(ids) do
        world:set(e, At, { x = i % 10, y = i % 7 })
      end
      grid:update()
      for e in grid:near(4, 4, 3) do
        seen[#seen + 1] = e
      end
      -- Entities 1, 71 and 141 are all at (1, 1).
      assert.equal(ids[1], grid:nearest(1, 1, 0))
      assert.equal(ids[71], grid:nearest(1, 1, math.huge, ids[1]))
      return seen
    end
    assert.same(observe(false), observe(true))
  end)
end)
