-- Whatever changes in the middle of a walk, the scalar tier sees it as soon as the interpreter would.
local kin = require "kin"
local native = require "kin.native"
local sides = require "spec.scalar.sides"
local support = require "spec.support"

local agree = sides.agree_without_errors

-- `look` reads everything that the machine may remember, before and after each change.
local WATCHING = [[
local limit, config = 1, { speed = 1 }
local Base = { kind = 1 }
Base.__index = Base
Base.__add = function() return 1 end
local Class = setmetatable({}, Base)
Class.__index = Class
local object, step, Body = setmetatable({}, Class), math.floor, world:type("Body")
local function look(e, b, made)
  emit(("%%s "):rep(14):format(limit, LEVEL, config.speed, tostring(object.kind), tostring(made.kind), Class + 1,
    step(1.5), math.abs(-1), b.x, world:get(b.peer, Body.x) or 0, tostring(world:has(e, "Mark")),
    tostring(world:alive(b.peer)), #world:targets(e, "Friends"), world:get(e, "Thing").x))
end
local function sum(b, made)
  return limit + LEVEL + config.speed + (object.kind or 0) + (made.kind or 0) + (Class + 1)
    + step(1.5) + math.abs(-1) + b.x
end
local function change(e, b, made) %s end
return function(e, b)
  local made = setmetatable({}, Class)
  for i = 1, 3 do
    local before = sum(b, made)
    if b.n == 2 and i == 2 then %s(%s e, b, made) end
    emit(sum(b, made) - before)
    look(e, b, made)
  end
end]]

local CHANGES = {
  ["an upvalue"] = "limit = 2",
  ["an upvalue through the debug library"] = [[for i = 1, 20 do
    if debug.getupvalue(sum, i) == "limit" then debug.setupvalue(sum, i, 2) end end]],
  ["a global"] = "LEVEL = 5",
  ["a library"] = "math = { abs = function() return 9 end }",
  ["a function in an upvalue"] = "step = math.ceil",
  ["a field"] = "config.speed = 2",
  ["a field by a computed key"] = "config[('SPEED'):lower()] = 2",
  ["a field with rawset"] = "rawset(config, 'speed', 2)",
  ["a table for another"] = "config = { speed = 2 }",
  ["a base class"] = "Base.kind = 2",
  ["a class, hiding its base's field"] = "Class.kind = 2",
  ["an object, hiding its class's field"] = "object.kind = 2",
  ["a class's __index"] = "Class.__index = function() return 2 end",
  ["a metamethod"] = "Base.__add = function() return 2 end",
  ["an object's metatable"] = "setmetatable(object, { __index = { kind = 2 } })",
  ["the metatable of a table that was just made"] = "setmetatable(made, nil)",
  ["the current entity's field"] = "world:set(e, 'Body', { x = 7 })",
  ["the current entity's object"] = "world:set(e, 'Thing', { x = 7 })",
  ["the current entity's tags"] = "world:add(e, 'Mark')",
  ["the current entity's links"] = "world:relate(e, 'Friends', ids[1])",
  ["the next entity's field"] = "world:get(b.peer, Body).x = 7",
  ["the world, destroying the next entity"] = "world:destroy(b.peer)",
  ["the world, filling new chunks"] = "world:spawn_many(600, { Extra = {}, Fixed = {} }); b.x = 7",
  ["a type's fields"] = [[world:component("Body", { added = "f64", n = "i32", x = "f32", peer = "entity" }); b.x = 7]],
}

describe("in the middle of a walk on the scalar tier", function()
  for what, change in pairs(CHANGES) do
    it("a call may change " .. what, function()
      local unchanged = agree(WATCHING:format("", "change", ""))
      assert.are_not.same(unchanged, agree(WATCHING:format(change, "change", "")))
      assert.are_not.same(unchanged, agree(WATCHING:format(change, "pcall", "change,")))
    end)
  end

  for what, change in pairs {
    ["removes the component"] = "world:remove(e, 'Body')",
    ["loads a snapshot"] = "world:load(world:save())",
    ["takes a field away"] = "world:component('Body', { n = 'i32' })",
  } do
    it("a ref fails as in the interpreter after a call that " .. what, function()
      local _, failures = sides.agree(("return function(e, b) emit(b.x); %s; emit(b.x) end"):format(change))
      assert.equal(1, failures)
    end)
  end

  it("a call may close the world", function()
    local failures = {}
    for i, tier in ipairs { "scalar", "interpreted" } do
      local world, query, ids = sides.scene(tier, 3)
      local source = "return function(e, b) emit(b.x); emit(world:alive(e)); world:close(); emit(b.x) end"
      failures[i] = { pcall(query.each, query, sides.load(source, world, ids, {})) }
    end
    assert.is_false(failures[1][1])
    assert.same(failures[2], failures[1])
  end)

  it("a coroutine of the function's may yield and change its variables", function()
    local log = agree [[
      return function(e, b)
        local total, made = 0, { n = 0 }
        local resume = coroutine.wrap(function()
          while true do total, made.n = total + b.n, made.n + 1; coroutine.yield(total) end
        end)
        resume()
        total = total * 10
        emit(resume() + total + made.n)
      end]]
    assert.same({ 24, 46, 68 }, log)
  end)

  it("a yield across the walk fails or succeeds as in the interpreter", function()
    local outcomes = {}
    for i, tier in ipairs { "scalar", "interpreted" } do
      local world, query, ids = sides.scene(tier, 3)
      local log = {}
      local fn = sides.load("return function(e, b, pause) emit(b.n); pause(); emit(b.x) end", world, ids, log)
      outcomes[i] = { log, coroutine.resume(coroutine.create(query.each), query, fn, coroutine.yield) }
      query:each(fn, math.random)
      world:close()
    end
    assert.same(outcomes[2], outcomes[1])
  end)

  it("finalizers may change what the function reads, and walk themselves", function()
    local log = agree(
      [[
      local query, config, runs, is_over = world:query("Body"), { a = 0, inner = { b = 0 } }, 0, false
      local function check(_, b) b.x = config.a - config.inner.b + runs - config.a end
      local function arm()
        require("spec.support").on_collect(function()
          if is_over then return end
          runs = runs + 1
          config = { a = runs, inner = { b = runs } }
          query:each(check)
          arm()
        end)
      end
      local function true_runs() return runs end
      return function(e, b)
        arm()
        local goal, stale = runs + 3, 0
        while runs < goal do
          local text = "garbage " .. stale .. runs
          local kept = { text, { b } }
          config.last = function() return kept end
          if config.a ~= runs or config.inner.b ~= runs then stale = stale + 1 end
          if runs ~= select(2, pcall(true_runs)) and runs ~= select(2, pcall(true_runs)) then stale = stale + 1 end
          if runs % 2 == 0 then collectgarbage("step", 200) end
        end
        is_over = b.n == 2
        emit(stale)
      end]],
      { count = 2 }
    )
    assert.same({ 0, 0 }, log)
  end)

  it("a table with a finalizer is made even if it does not escape", function()
    local world, query, ids = sides.scene("scalar", 3)
    local log = {}
    local source = "local class = { __gc = function() emit(1) end }; return function() setmetatable({}, class) end"
    query:each(sides.load(source, world, ids, log))
    support.collect()
    -- LuaJIT's tables have no finalizers.
    assert.equal(jit and 0 or 3, #log)
    world:close()
  end)

  it("other walks may run, of the same function too", function()
    local log = agree [[
      local query, total = world:query("Body"), 0
      local function visit(e, b, depth)
        local made, own = { n = b.n }, 0
        local function add(n) own = own + n end
        if depth < 24 and (b.n == 1 or depth < 2) then query:each(visit, depth + 1) end
        add(made.n)
        total, b.x = total + own, b.x + depth
      end
      return function(e, b) visit(e, b, 18 * (b.n - 1)); emit(total) end]]
    assert.equal(3, #log)
  end)

  it("a debug hook that is set sees every later entity's lines", function()
    local world, query, ids = sides.scene("scalar", 5)
    local log = {}
    local source =
      [[local function hook(_, line) if line == 4 and debug.getinfo(2, "S").source == "=system" then emit(line) end end
      return function(e, b)
        if b.n == 2 then debug.sethook(hook, "l") end
        b.x = 2
      end]]
    query:each(sides.load(source, world, ids, log))
    debug.sethook()
    assert.same({ 2, 3, 3 }, { native.tiers.counts(world).scalar, native.tiers.counts(world).interpreted, #log })
    world:close()
  end)

  it("a reload may be asked for, and the next walk runs the new text", function()
    local text = [[return function(world)
      local Count = world:component("Count", { %s n = "i32" })
      local function step() return %d end
      world:system("count", { query = { Count }, each = function(e, c)
        c.n = c.n + step()
        world:reload()
      end })
    end]]
    local current = text:format("", 1)
    local world = kin.world {
      threads = 1,
      read = function()
        return current
      end,
    }
    native.tiers.force(world, "scalar")
    assert(world:script("count.lua"))
    local ids = world:spawn_many(3, { Count = {} })
    world:update(1)
    current = text:format("added = 'f64',", 100)
    world:update(1)
    world:update(1)
    assert.same({ 102, 9 }, { world:get(ids[3], "Count").n, native.tiers.counts(world).scalar })
    world:close()
  end)
end)
