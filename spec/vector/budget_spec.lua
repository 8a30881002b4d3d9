-- What compiling may cost, counted in the translator's work, and when it is not tried again.
local kin = require "kin"
local native = require "kin.native"
local support = require "spec.support"
local twins = require "spec.vector.twins"

describe("the compiler", function()
  local world, query, ids, FRAME_WORK, MOST_WORK

  local function work()
    return (native.vector.work(world))
  end

  local function translations()
    return (select(3, twins.counts(world)))
  end

  -- Runs one more walk, and returns how many entities the vector tier ran in it.
  local function in_engine(fn, ...)
    local before = twins.counts(world)
    query:each(fn, ...)
    return twins.counts(world) - before
  end

  local function populate(count)
    ids = world:spawn_many(count, { Body = { n = support.counting(count) } })
  end

  local function long_function(statements, k)
    return twins.load(("return function(_, b) %s end"):format(("b.x = b.x * 0.5 + " .. k .. " "):rep(statements)))()
  end

  before_each(function()
    world = kin.world { threads = 1 }
    native.tiers.force(world, "vector")
    query = world:query(world:component("Body", { x = "f64", n = "i32" }))
    FRAME_WORK, MOST_WORK = select(2, native.vector.work(world))
  end)
  after_each(function()
    world:close()
  end)

  it("spreads many functions over frames", function()
    populate(5)
    for k = 1, 60 do
      world:system("s" .. k, { query = { "Body" }, each = long_function(100, k) })
    end
    local frames = 0
    while translations() < 60 do
      local before = work()
      world:update(0)
      frames = frames + 1
      assert.is_true(work() - before < 2 * FRAME_WORK and frames < 60)
    end
    assert.is_true(frames > 3, frames)
  end)

  it("keeps to a budget, and still finishes, in a world that runs no frames", function()
    populate(50)
    local functions, walked = {}, 0
    for k = 1, 30 do
      functions[k] = long_function(100, k)
    end
    while translations() < #functions do
      for _, fn in ipairs(functions) do
        query:each(fn)
        walked = walked + #ids
        assert.is_true(work() < 2 * FRAME_WORK + walked and walked < 1e6)
      end
    end
    assert.is_true(work() > 3 * FRAME_WORK)
  end)

  it("runs a large function on a slower tier until it has been compiled", function()
    populate(100)
    local fn = twins.load "return function(_, b) for i = 1, 1000 do b.x = b.x + i end end"()
    local walks = 1
    while in_engine(fn) == 0 do
      walks = walks + 1
      assert.is_true(walks < 1000)
    end
    assert.is_true(walks > 1)
    assert.equal(walks * 500500, world:get(ids[1], "Body").x)
  end)

  it("spends at most a few frames' budget on one function, until it has enough entities to be worth more", function()
    local fn = twins.load [[return function(_, b)
      if b.n ~= 0 then return end
      local hit for _ = 1, 40 do for j = 1, 40 do if b.x > 0 then hit = j end end end b.x = hit or 0
    end]]()
    local function frames(count)
      local most, ran = 0, nil
      for _ = 1, count do
        local before = work()
        world:update(0)
        ran = in_engine(fn)
        most = math.max(most, work() - before)
      end
      return most, ran
    end
    populate(20)
    local most, ran = frames(400)
    assert.same({ true, 0, 1 }, { most < 3 * FRAME_WORK, ran, translations() }, most)
    populate(20000)
    most, ran = frames(3)
    assert.same({ true, 20020 }, { most > 3 * FRAME_WORK and most < MOST_WORK, ran }, most)
  end)

  it("names the exit that a value steers entities to, though no result depends on it", function()
    populate(10)
    local fn, set = twins.load [[local limit = 0
      return function(_, b) if b.n > 5 then
        if b.n > limit then tostring(b.n) else
          tonumber(b.n) end end
      end, function(to) limit = to end]]()
    assert.equal(3, (select(2, query:explain(fn))))
    set(20)
    assert.equal(4, (select(2, query:explain(fn))))
  end)

  it("sees at once that a loop is too long", function()
    populate(1)
    local fn = twins.load "return function(_, b) if b.n == 0 then for i = 1, 1e5 do b.x = b.x + i end end end"()
    assert.equal("is too large with its loops unrolled", (select(3, query:explain(fn))))
    assert.is_true(work() < FRAME_WORK / 10, work())
  end)

  it("still compiles a long loop that ends early", function()
    populate(1)
    local fn = twins.load "return function(_, b) for i = 1, 1e6 do b.x = i if i == 6 then break end end end"()
    assert.equal("vector", query:explain(fn))
  end)

  -- Each source returns the function, and a change to make before each walk.
  local refusals = {
    ["a map whose cells change"] = [[local map = {}
      for y = 1, 20 do map[y] = {} for x = 1, 20 do map[y][x] = "floor" end end
      return function(_, b) b.x = map[b.n % 20 + 1][b.n % 19 + 1] == "wall" and 1 or 0 end,
        function(i) map[i % 20 + 1][i % 17 + 1] = i % 3 == 0 and "wall" or nil end]],
    ["a long loop whose bound changes"] = [[local turns = 0
      return function(_, b) for i = 1, turns do if b.n > 0 then return end b.x = b.x + i end end,
        function(i) turns = 1e5 + i end]],
    ["a string that changes"] = [[local mode = ""
      return function(_, b) if mode == "fast" then b.x = 1 end b.x = tonumber(b.n) end,
        function(i) mode = "m" .. i end]],
    ["upvalues whose types change"] = [[local p, q, r
      return function(_, b) b.x = (p or 0) + (q or 0) + (r or 0) b.x = tonumber(b.n) end,
        function(i) p, q, r = i % 2 == 0 and 1, i % 3 == 0 and 1, i % 5 == 0 and 1 or nil end]],
  }
  for name, source in pairs(refusals) do
    it("does not keep trying " .. name, function()
      populate(300)
      local fn, change = twins.load(source)()
      for i = 1, 60 do
        change(i)
        query:each(fn)
        world:update(0)
      end
      assert.is_true(translations() <= 2, translations())
      assert.is_true(work() <= 2 * MOST_WORK + FRAME_WORK)
    end)
  end

  it("tries again once the cause of a refusal has gone", function()
    populate(10)
    local fn, set = twins.load [[local turns, f = 1e6, tonumber
      return function(_, b) if b.n == 0 then for i = 1, turns do b.x = b.x + i end end b.x = f(b.n) end,
        function(...) turns, f = ... end]]()
    for _, step in ipairs { { 1e6, tonumber, 0 }, { 1e6 + 1, tonumber, 0 }, { 3, tonumber, 0 }, { 3, math.abs, 10 } } do
      set(step[1], step[2])
      assert.equal(step[3], in_engine(fn))
    end
  end)

  it("ignores changes to what only exiting entities read", function()
    populate(500)
    local fn, seats = twins.load [[local seats = {}
      return function(e, b) if b.n == 7 then b.x = seats[e] or 0 seats[e] = nil end end, seats]]()
    for i = 1, 300 do
      seats[ids[i]], seats[ids[i - 3] or 0] = 5, nil
      assert.equal(499, in_engine(fn))
    end
    assert.equal(1, translations())
  end)

  it("notices in time when an exit is no longer needed", function()
    populate(500)
    local fn, set = twins.load [[local target
      return function(_, b) if b.n <= 10 then b.x = target and target.x or tonumber "1" end end,
        function(t) target = t end]]()
    assert.equal(490, in_engine(fn))
    set { x = 2 }
    for _ = 1, 30 do
      query:each(fn)
    end
    assert.equal(500, in_engine(fn))
    assert.equal(2, world:get(ids[10], "Body").x)
  end)

  -- The function, the change, and how many of 5,000 entities the engine runs in the end.
  local restless = {
    ["a table's keys"] = {
      [[local t = {} return function(_, b) if b.n == 7 then b.x = t[b.n] or 0 end end,
        function(i) t[i - 1], t[i] = nil, i end]],
      4999,
    },
    ["a string"] = {
      [[local s return function(_, b) if b.n == 7 and s == "on" then b.x = 1 end end, function(i) s = "s" .. i end]],
      4999,
    },
    ["a loop's bound"] = {
      [[local n return function(_, b) if b.n == 7 then for i = 1, n do b.x = b.x + i end end end,
        function(i) n = 10 + i end]],
      4999,
    },
  }
  for name, case in pairs(restless) do
    it("stops relying on " .. name .. " that keeps changing", function()
      populate(5000)
      local fn, change = twins.load(case[1])()
      local ran
      for i = 1, 60 do
        change(i)
        ran = in_engine(fn)
      end
      assert.same({ case[2], 5 }, { ran, translations() })
    end)
  end

  it("goes back to translating each time where all entities would otherwise exit", function()
    populate(20000)
    local fn, change = twins.load [[local t = {}
      return function(_, b) b.x = t[b.n] or 0 end, function(i) t[i - 1], t[i] = nil, i end]]()
    for i = 1, 40 do
      change(i)
      query:each(fn)
    end
    assert.is_true(twins.counts(world) >= 35 * #ids)
    assert.equal(40, world:get(ids[40], "Body").x)
  end)
end)
