-- A grid's calls give the same results in compiled code as in the interpreter, and make no garbage there.
local kin = require "kin"
local sides = require "spec.scalar.sides"
local support = require "spec.support"

local GRIDS = [[local Body = world:type("Body")
local N, flat = Body.n, world:grid("flat", { x = Body.n, y = Body.x, cell = 2 })
local deep = world:grid("deep", { x = Body.x, y = Body.n, z = world:type("Fixed").w, cell = 3 })
flat:update() deep:update()
local function around(b) return flat:near(b.n, 1, 2) end
local function any(b, least) for o in flat:near(b.n, 1, 3) do if o > least then return o end end end
return function(e, b) local sum = 0 %s b.y = sum %% 1000 %s end]]

-- These neither change the world's structure nor raise, so they also run in jobs.
local SEARCHES = {
  near = "for o, d2 in flat:near(b.n, b.x, 2.5) do sum = sum * 3 + d2 + o % 64 end",
  within = [[for o, none, more in flat:within(b.n + 2, 0, b.n - 1, 9) do
    sum = sum * 3 + o % 64 + (none or more or 0) end]],
  nearest = "local o, d2 = flat:nearest(b.n + 0.25, 0, b.n % 4, e) sum = o and o % 64 + d2 or -1",
  ["three dimensions"] = [[for o, d2 in deep:near(1, b.n, b.n, 3) do sum = sum * 2 + d2 + o % 64 end
    for _ in deep:within(0, 0, b.n, 2, b.n + 3, 1e9) do sum = sum + 1 end
    sum = sum + select(2, deep:nearest(0, b.n, 0, math.huge))]],
  ["nested loops"] = [[for o in flat:near(b.n, 1, 2) do for p, d2 in flat:near(o % 64, 1, 2) do
    if p ~= o then sum = sum * 2 + d2 end end end]],
}

local HARD_CASES = {
  ["loops that are left early"] = [[for o in flat:near(b.n, 1, 3) do
    for p in flat:near(b.n, 1, 9) do if p >= o then break end sum = sum + 1 end
    sum = sum * 2 + (any(b, o) or 0) % 64 end]],
  ["a loop that a helper returns"] = "for o, d2 in around(b) do sum = sum * 2 + d2 + o % 64 end",
  ["steps by hand"] = "local f, s = around(b) sum = f(s) % 64 + select(2, f(s)) + select('#', flat:nearest(-9, 0, 1))",
  ["loops nested deeply"] = ("for _ in flat:near(b.n, 1.5, 0) do "):rep(11) .. "sum = sum + 1 " .. ("end "):rep(11),
  ["captured variables"] = [[local f for o, d2 in flat:near(b.n, 1, 2) do f = function() return o + d2 end end
    sum = f()]],
}

local CHANGES = {
  ["deaths during a loop"] = [[for o, d2 in flat:near(b.n, 1, 4) do
    sum = sum + d2 if o ~= e and b.n % 7 == 0 and world:alive(o + 1) and o + 1 ~= e then world:destroy(o + 1) end end]],
  ["an update during a loop"] = [[for o in flat:near(b.n, 1, 2) do
    sum = sum + 1 world:set(o, Body.x, 2) flat:update() end]],
  ["an iterator that is not always a grid's"] = [[local source = b.n % 9 > 5 and
    { near = function() return ipairs { 4 } end }
    for o, d2 in (source or flat):near(b.n, 1, 2) do sum = sum + o % 64 + d2 end]],
  ["a bad argument"] = "for _ in flat:near(b.n, b.n < 60 and 1 or nil, 2) do sum = sum + 1 end",
  ["one argument too many"] = "for _ in flat:within(0, 0, 9, 9, b.n > 60 and 1 or nil) do sum = sum + 1 end",
  ["a bad exception"] = "sum = flat:nearest(0, 0, 9, b.n < 60 and e or 0.5)",
  ["a value that is no grid"] = "for _ in flat.near(b.n < 60 and flat or N, 0, 0, 9) do sum = sum + 1 end",
  ["a grid that ends"] = [[if b.n == 60 then pcall(world.remove_system, world, "flat") end
    for _ in flat:near(0, 0, 1) do end]],
  ["very long loops"] = [[if b.n == 1 then world:spawn_many(600, { Body = { x = 99 } }) flat:update() end
    if b.n % 30 == 2 then for o in flat:near(0, 99, 1) do
      for _ in flat:near(0, 99, sum < 2 and 1 or -1) do sum = sum + 1 end sum = sum + o % 2 end end]],
}

local function source_of(body, in_job)
  return GRIDS:format(body, in_job and "" or "emit(sum)")
end

local function agree(body, in_job)
  sides.agree_with_traces(source_of(body, in_job), { count = 70, in_job = in_job })
end

describe("compiled code agrees with the interpreter on", function()
  for _, cases in ipairs { SEARCHES, HARD_CASES, CHANGES } do
    for name, body in pairs(cases) do
      it(name, function()
        agree(body)
        if cases == SEARCHES then
          agree(body, true)
        end
      end)
    end
  end
end)

describe("a grid's calls make no garbage", function()
  for name, body in pairs(SEARCHES) do
    it("for " .. name, function()
      assert.equal(0, sides.garbage("scalar", source_of(body, true)))
      if support.traced then
        assert.equal(0, sides.garbage("ffi", source_of(body, true)))
      end
    end)
  end

  it("on the scalar tier, even in loops that are left early", function()
    assert.equal(0, sides.garbage("scalar", source_of(HARD_CASES["loops that are left early"], true)))
  end)
end)

describe("a grid's iterator", function()
  it("refuses a state that is not a loop's, and a state cannot be changed", function()
    local world = kin.world()
    local At = world:component("At", { x = "f32" })
    local grid = world:grid("space", { x = At.x, y = At.x, cell = 1 })
    local step, state = grid:near(0, 0, 1)
    -- stylua: ignore start
    support.raises(function() step({ count = 9 }) end, "expected a grid loop")
    support.fails(function() state.count = 9 end)
    -- stylua: ignore end
    assert.same({ n = 1 }, support.pack(step(state)))
    assert.same({ n = 1 }, support.pack(step(state)))
  end)
end)
