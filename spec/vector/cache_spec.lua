-- When a compiled function is reused, and when it is compiled again.
local kin = require "kin"
local native = require "kin.native"
local support = require "spec.support"
local twins = require "spec.vector.twins"

local COUNT = 100

local function scene(world)
  native.tiers.force(world, "vector")
  local Body = world:component("Body", { x = "f32", n = "i32" })
  return world:query(Body), world:spawn_many(COUNT, { Body = { x = support.counting(COUNT), n = 1 } }), Body
end

local function translations(world)
  return (select(3, twins.counts(world)))
end

describe("a compiled function", function()
  -- Each source returns the function, and a change to make between two calls.
  local changes = {
    ["an upvalue's value"] = "local k = 1 return function(_, b) b.x = b.x + k end, function() k = 5 end",
    ["an upvalue's type"] = [[local k = 7
      return function(_, b) b.x = k and k * 2 ^ 60 % 3 or 4 end, function() k = false end]],
    ["a global"] = "return function(_, b) b.x = b.x + LEVEL end, function() LEVEL = 0.5 end",
    ["a table"] = "local t = { k = 1 } return function(_, b) b.x = b.x + t.k end, function() t = { k = 2 } end",
    ["a table's metatable"] = [[local t = {}
      return function(_, b) b.x = t.k or 1 end, function() setmetatable(t, { __index = { k = 2 } }) end]],
    ["a table's keys"] = [[local t = { 5 }
      return function(_, b) b.n = t[b.x] or 0 end, function() t[1], t[2] = nil, 6 end]],
    ["a table's length"] = [[local t = { 1 }
      return function(_, b) for i = 1, #t do b.x = b.x + t[i] end end, function() t[2] = 3 end]],
    ["a loop's bound"] = [[local n = 2
      return function(_, b) for _ = 1, n + 1 do b.x = b.x * 2 end end, function() n = 4 end]],
    ["a `while` loop's bound"] = [[local n = 12
      return function(_, b) local i = 0 while i < n do i, b.x = i + 1, b.x + 1 end end, function() n = 15 end]],
    ["a key"] = 'local key = "x" return function(_, b) b[key] = 9 end, function() key = "n" end',
    ["a library function"] = [[local f = math.floor
      return function(_, b) b.x = f(b.x / 3) end, function() f = math.ceil end]],
    ["a helper"] = [[local function f(x) return x + 1 end
      return function(_, b) b.x = f(b.x) end, function() f = function(x) return x * 3 end end]],
    ["a helper's upvalue"] = [[local function adder(k) return function(x) return x + k end end local f = adder(1)
      return function(_, b) b.x = f(b.x) end, function() f = adder(2) end]],
    ["the fields of its type"] = [[local world = ...
      return function(_, b) b.x = b.x + b.n end,
        function() world:component("Body", { a = "u8", n = "f64", x = "f64" }) end]],
    ["the entity of a ref that it reads"] = [[local world, ids = ... local r = world:get(ids[3], "Body")
      return function(_, b) b.n = r.x end, function() r = world:get(ids[4], "Body") end]],
  }
  for name, source in pairs(changes) do
    it("notices a change of " .. name, function()
      twins.agree(function(world, compiles)
        local query, ids = scene(world)
        local fn, change = twins.load(source)(world, ids)
        query:each(fn)
        change()
        query:each(fn)
        assert.equal(compiles and 2 * COUNT or 0, (twins.counts(world)))
      end)
    end)
  end

  it("notices when the table of a sum turns out to be one that it reads", function()
    twins.agree(function(world)
      local query = scene(world)
      local function fn(_, b, into, from)
        into.v = into.v + 1
        b.x = from.v
      end
      local shared = { v = 0 }
      query:each(fn, { v = 0 }, shared)
      query:each(fn, shared, shared)
      return shared
    end)
  end)

  local world, query, ids
  before_each(function()
    world = kin.world { threads = 1 }
    query, ids = scene(world)
  end)
  after_each(function()
    world:close()
  end)

  it("is translated once for fresh closures, fresh queries and new values", function()
    for frame = 1, 20 do
      local sum = 0.0
      world:query("Body"):each(function(_, b, dt)
        sum = sum + b.x * dt * frame
      end, 0.5)
      assert.equal(2525 * frame, sum)
    end
    assert.equal(20 * COUNT, (twins.counts(world)))
    -- The newest LuaJIT changes a flag in the dump once a function has had a few closures.
    assert.is_true(translations(world) <= (jit and 2 or 1))
  end)

  it("is not translated for every call when a loop's bound keeps changing", function()
    local one = world:query("Body", kin.all(world:tag("Chosen")))
    world:add(ids[1], "Chosen")
    local function fn(_, b, turns)
      for _ = 1, turns do
        b.n = b.n + 1
      end
    end
    for turns = 1, 50 do
      one:each(fn, turns)
    end
    assert.equal(1 + 50 * 51 / 2, world:get(ids[1], "Body").n)
    assert.is_true(translations(world) <= 5)
  end)

  it("stays known while a thousand others come and go", function()
    local function fn(_, b)
      b.n = b.n + 1
    end
    query:each(fn)
    for i = 1, 1100 do
      assert.equal("vector", query:explain(load(("return function() return %d end"):format(i))()))
    end
    query:each(fn)
    assert.same({ 2 * COUNT, 0, 1101 }, { twins.counts(world) })
  end)

  it("waits for the jobs that use what it looks up", function()
    local busy = kin.world { threads = 2 }
    local Mood = busy:component("Mood", { joy = "f64" })
    local bodies, all = scene(busy)
    bodies:add(Mood)
    local tonumber = tonumber
    local function cheer(_, mood)
      for _ = 1, 500 do
        mood.joy = mood.joy + tonumber "1"
      end
    end
    busy:query(Mood):schedule(cheer)
    bodies:each(function(e, b)
      b.n = busy:get(e, Mood.joy)
    end)
    busy:query(Mood):schedule(cheer)
    bodies:each(function(e)
      busy:get(e, Mood).joy = -1
    end)
    busy:complete()
    assert.same({ 500, -1 }, { busy:get(all[COUNT], "Body").n, busy:get(all[COUNT], Mood.joy) })
    assert.equal(2 * COUNT, (twins.counts(busy)))
    busy:close()
  end)

  it("allocates nothing in a steady frame", function()
    world:spawn_many(20000, { Body = {} })
    local function move(_, b, dt)
      b.x = b.x + dt
    end
    support.assert_steady(world, query.each, query, move, 0.5)
  end)

  it("keeps neither its closure nor the tables that it read", function()
    local weak = setmetatable({}, { __mode = "k" })
    local function run()
      local settings = { k = 2 }
      local function fn(_, b)
        b.x = settings.k
      end
      weak[settings], weak[fn] = true, true
      query:each(fn)
    end
    if jit then
      jit.off(run, true)
    end
    run()
    support.collect()
    assert.same({ COUNT }, { (twins.counts(world)), (next(weak)) })
  end)

  it("is interpreted under a debug hook", function()
    local function fn(_, b)
      b.n = 2
    end
    local lines, hook = 0, { debug.gethook() }
    debug.sethook(function()
      lines = lines + 1
    end, "l")
    local said = { query:explain(fn) }
    query:each(fn)
    debug.sethook(hook[1], hook[2] or "", hook[3])
    assert.same({ "a debug hook is set", 0 }, { said[3], (twins.counts(world)) })
    assert.is_true(lines >= COUNT)
  end)

  it("may be stripped of its debug information", function()
    local fn = load(string.dump(function(_, b)
      if b.x == 50 then
        b.n = #(b.n .. "0")
      end
    end, true))
    assert.same({ "mixed", nil, "joins strings", 0.01 }, { query:explain(fn) })
    query:each(fn)
    assert.equal(2, world:get(ids[50], "Body").n)
  end)

  it("can run inside the exit of another", function()
    local function inner(_, b, by)
      b.n = b.n + by
    end
    query:each(function(_, b, by)
      if b.x == 40 then
        query:each(inner, 10)
      end
      b.n = b.n * by
    end, 2)
    assert.same(
      { 12, 22, 22 },
      { world:get(ids[39], "Body").n, world:get(ids[40], "Body").n, world:get(ids[41], "Body").n }
    )
  end)

  it("survives finalizers that use the world while it is being translated", function()
    local calls, armed = 0, true
    local function meddle()
      if armed then
        calls = calls + 1
        world:component("Body", { x = "f32", n = "i32", ["extra" .. calls % 3] = "f64" })
        query:each(function(_, b, k)
          b.x = b.x * k
        end, 1)
        support.on_collect(meddle)
      end
    end
    support.on_collect(meddle)
    local turns = 0
    while calls < 5 do
      turns = turns + 1
      query:each(twins.load(("local t = { k = 1 } return function(_, b) b.n = b.n + t.k + %d * 0 end"):format(turns))())
    end
    armed = false
    assert.equal(1 + turns, world:get(ids[COUNT], "Body").n)
  end)
end)

describe("the interpreted path", function()
  local ways = {
    ["a table"] = "kept[#kept + 1] = b",
    ["a copy"] = "local c = b kept[#kept + 1] = c",
    ["a key"] = "local t = {} t[b] = 1 kept[#kept + 1] = next(t)",
    ["a call"] = "table.insert(kept, b)",
    ["a closure"] = "local function f() return b end kept[#kept + 1] = f()",
    ["an `or`"] = "local c = b or 1 kept[#kept + 1] = c",
    ["a constructor"] = "kept[#kept + 1] = ({ b })[1]",
    ["a metamethod"] = "local _ = setmetatable({}, getmetatable(kept)) + b",
  }
  for name, statements in pairs(ways) do
    it("gives each call its own ref when it escapes through " .. name, function()
      local world = kin.world { threads = 1 }
      local query = scene(world)
      local kept = {}
      setmetatable(kept, {
        __add = function(_, ref)
          kept[#kept + 1] = ref
        end,
      })
      query:each(twins.load("local kept = ... return function(_, b) " .. statements .. " end")(kept))
      assert.equal(COUNT, #kept)
      for i, ref in ipairs(kept) do
        assert.equal(i, ref.x)
      end
      world:close()
    end)
  end

  it("makes no ref for each entity when none can escape", function()
    local world = kin.world { threads = 1 }
    local query = scene(world)
    world:spawn_many(5000, { Body = {} })
    local tonumber = tonumber
    local function fn(_, b)
      if b then
        b.x = tonumber(b.n)
      end
    end
    query:each(fn)
    query:each(fn)
    local grown = support.garbage_of(query.each, query, fn)
    world:close()
    assert.is_true(grown < 20, grown)
  end)
end)
