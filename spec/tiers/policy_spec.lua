-- Whichever tiers the policy picks, and wherever it changes between them, each entity is visited once and in order.
local kin = require "kin"
local native = require "kin.native"
local support = require "spec.support"
local twins = require "spec.vector.twins"

local TIERS = { "vector", "ffi", "scalar", "interpreted" }

local function scene(count, options)
  local world = kin.world(options or { threads = 1 })
  local Body = world:component("Body", { n = "i32", visits = "i32" })
  world:event("Seen", { n = "i32" })
  local ids = world:spawn_many(count, { Body = { n = support.counting(count) } })
  return world, world:query(Body), ids
end

local function total_rows(world)
  local total = 0
  for _, rows in pairs(native.tiers.counts(world)) do
    total = total + rows
  end
  return total
end

local function assert_visits(query, expected)
  for e, body in query:iter() do
    assert(body.visits == expected, e)
  end
end

describe("the policy", function()
  for _, count in ipairs { 10, 700, 9000 } do
    it(("keeps the order through its trials at %d entities"):format(count), function()
      local world, query = scene(count)
      local walks, log = count == 10 and 400 or 24, {}
      local fn = twins.load [[local log = ...
        return function(_, b)
          b.visits = b.visits + 1
          if b.n % 7 == 0 then table.insert(log, b.n) end
        end]](log)
      for _ = 1, walks do
        query:each(fn)
      end
      local each_walk = math.floor(count / 7)
      assert.equal(walks * each_walk, #log)
      for i, n in ipairs(log) do
        assert(n == 7 * ((i - 1) % each_walk + 1), i)
      end
      assert_visits(query, walks)
      assert.equal(walks * count, total_rows(world))
      -- The vector tier ran fewer entities than those that do not exit, so the policy must have tried another tier.
      assert.is_true(native.tiers.counts(world).vector < walks * (count - each_walk))
      world:close()
    end)
  end

  it("does the same in jobs", function()
    local world, query = scene(3000, { threads = 2 })
    local seen, expected = world:receiver("Seen"), {}
    for i = 1, 300 do
      expected[i] = 10 * i
    end
    local function fn(_, b)
      b.visits = b.visits + 1
      if b.n % 10 == 0 then
        world:send("Seen", { n = b.n })
      end
    end
    for _ = 1, 30 do
      query:each_parallel(fn)
      assert.same(expected, support.drain(seen, "n"))
    end
    assert_visits(query, 30)
    assert.equal(30 * 3000, total_rows(world))
    world:close()
  end)

  it("leaves the vector tier within one walk where nearly every entity exits", function()
    local world, query = scene(2000)
    local log = {}
    local function fn(_, b)
      if b.n > 1 then
        table.insert(log, b.n)
      end
    end
    query:each(fn)
    query:each(fn)
    assert.equal(2 * 1999, #log)
    assert.is_true(select(2, twins.counts(world)) < 600)
    assert.are_not.equal("mixed", (query:explain(fn)))
    world:close()
  end)

  it("survives walks of the same function inside its trials, and errors", function()
    local world, query = scene(300)
    local function fn(_, b, depth)
      b.visits = b.visits + 1
      if b.n == 300 and depth > 0 then
        query:each(fn, depth - 1)
        error("stop")
      end
    end
    for _ = 1, 30 do
      assert.has_error(function()
        query:each(fn, 1)
      end)
    end
    assert_visits(query, 60)
    world:close()
  end)

  it("sees changes between two walks of a small query", function()
    local world, query, ids = scene(3)
    local function fn(_, b)
      b.visits = b.visits + 1
    end
    query:each(fn)
    world:remove(ids[1], "Body")
    local late = world:spawn { Body = { visits = 1 } }
    query:each(fn)
    query:each(fn)
    assert.same({ 3, 3 }, { query:count(), world:get(late, "Body").visits })
    assert_visits(query, 3)
    world:close()
  end)

  for _, tier in ipairs(TIERS) do
    it("passes every kind of argument, with each and in a job, starting from the tier " .. tier, function()
      local world, _, ids = scene(1500, { threads = 2 })
      native.tiers.force(world, tier)
      local Boss, Pay = world:link("Boss"), world:component("Pay", { amount = "i32" })
      local Bonus = world:component("Bonus", { amount = "i32" })
      for i, e in ipairs(ids) do
        world:set(e, Pay, { amount = i })
        world:set(e, Boss, ids[#ids + 1 - i])
        if i % 3 == 0 then
          world:set(e, Bonus, { amount = 10000 })
        end
      end
      local query = world:query("Body", kin.via(Boss, Pay), kin.optional(Bonus))
      local function fn(_, b, pay, bonus)
        b.visits = b.visits + pay.amount + (bonus and bonus.amount or 0)
      end
      query:each(fn)
      query:each_parallel(fn)
      for i, e in ipairs(ids) do
        assert(world:get(e, "Body").visits == 2 * (#ids + 1 - i + (i % 3 == 0 and 10000 or 0)), i)
      end
      assert.equal(2 * #ids, total_rows(world))
      world:close()
    end)
  end
end)
