-- Tables that do not escape are never made, and their metamethods are inlined.
local kin = require "kin"
local native = require "kin.native"
local support = require "spec.support"
local twins = require "spec.vector.twins"

local COUNT = 100

local CLASS = [[
local world, ids = ...
local V = {}
V.__index = V
local function vec(x, y) return setmetatable({ x = x or 0, y = y or 0 }, V) end
local function is_vector(v) return getmetatable(v) == V end
function V.__add(a, b) assert(is_vector(a) and is_vector(b), "a " .. type(b)) return vec(a.x + b.x, a.y + b.y) end
function V.__sub(a, k) return vec(a.x - k, a.y - k) end
function V.__mul(a, b) if is_vector(a) then return vec(a.x * b, a.y * b) end return vec(a * b.x, b.y) end
function V.__unm(a) return vec(-a.x, -a.y) end
function V.__eq(a, b) return a.x == b.x end
function V.__lt(a, b) return a.x < b.x end
function V.__le(a, b) return a.y <= b.y end
function V.__call(a, k) return a.x * k, a.y * k end
function V:size() return math.abs(self.x) + math.abs(self.y) end
function V:halve() self.x, self.y = self.x / 2, self.y / 2 return self end
local origin = vec(50, 3)
]]

-- Runs the statements twice in both worlds, with `change` in between. Entity i has x = i and y = 2.
local function try(statements, change)
  local chunk =
    twins.load(("%sreturn function(e, b, thing)\n%s\nend, function() %s end"):format(CLASS, statements, change or ""))
  local seen = {}
  local results = twins.agree(function(world, compiles)
    local Body, ids = world:component("Body", { x = "f64", y = "f64", name = "string" }), {}
    world:object("Thing")
    for i = 1, COUNT do
      ids[i] =
        world:spawn { Body = { x = i, y = 2, name = i % 2 == 0 and "orc" or "elf" }, Thing = ({ false, 0 })[i % 3] }
    end
    local fn, between = chunk(world, ids)
    local query = world:query(Body, kin.optional "Thing")
    local path, _, reason = query:explain(fn)
    local first = { pcall(query.each, query, fn) }
    local tenth = { world:get(ids[10], Body.x), world:get(ids[10], Body.y) }
    between()
    local second = { pcall(query.each, query, fn) }
    if compiles then
      seen = { path = path, reason = reason, ran = twins.counts(world), exits = select(2, twins.counts(world)) }
    end
    return { tenth = tenth, failure = first[2] or second[2] }
  end)
  seen.tenth, seen.failure = results.tenth, results.failure
  return seen
end

describe("a function whose tables do not escape", function()
  -- The statements, and what they make of x = 10 and y = 2.
  local cases = {
    ["operators"] = { "local p = vec(b.x, b.y) + -vec(1, b.y) * 3 b.x, b.y = p.x, p.y", 7, -4 },
    ["constants on either side of an operator"] = { "local p = 2 * (vec(b.x, b.y) - 1) b.x, b.y = p.x, p.y", 18, 1 },
    ["methods that change their object"] = { "local p = vec(b.x, b.y) local q = p p:halve() b.x = q:size()", 6, 2 },
    ["an instance in an upvalue"] = { "b.x = (origin + vec(b.x)):size() b.y = origin:size()", 63, 53 },
    ["__call"] = { "b.x, b.y = vec(b.x, b.y)(3)", 30, 6 },
    ["comparisons"] = {
      "local p = vec(b.x, b.y) b.x = p < origin and p ~= origin and 1 or 0 b.y = p >= origin and 1 or 0",
      1,
      0,
    },
    ["one of two tables"] = {
      "local p, q = vec(1), vec(2) local r = b.x < 20 and p or q r.x = r.x + 5 b.x, b.y = p.x, q.x",
      6,
      2,
    },
    ["a table or a number"] = { "local p = (b.x < 20 and vec(b.x) or 1) * 2 b.x = is_vector(p) and p.x or -p", 20, 2 },
    ["a key that only some entities set"] = { "local t = {} if b.x > 20 then t.k = 1 end b.y = t.k or 7", 10, 7 },
    ["a sum over a loop"] = {
      "local p = vec() for i = 1, 20 do if b.x > i then p = p + vec(i, 1) end end b.x, b.y = p.x, p.y",
      45,
      9,
    },
    ["lists"] = {
      [[local t = { 1, b.x } if b.x > 5 then t[#t + 1] = 4 end
        for i, v in ipairs(t) do b.y = b.y + i * v end b.x = #t]],
      3,
      35,
    },
    ["keys that vary"] = { "b.x, b.y = ({ 5, 6, 7 })[b.x % 4] or 0, ({ orc = 8, elf = 9 })[b.name]", 6, 8 },
    ["nested tables"] = { "local t = { at = { x = b.x }, 3 } t.at.x = t.at.x + t[1] b.x = t.at.x", 13, 2 },
    ["a metatable that it makes"] = {
      "local t = setmetatable({}, { __index = vec(b.x, 4), __newindex = rawset }) t.y = 1 b.x = t:size()",
      11,
      2,
    },
    ["select and unpack"] = { "b.x, b.y = select(2, (table.unpack or unpack) { 0, select('#', 1, 2), b.x })", 2, 10 },
  }
  for name, case in pairs(cases) do
    it("may have " .. name, function()
      local result = try(case[1])
      assert.same({ path = "vector", ran = 2 * COUNT, exits = 0, tenth = { case[2], case[3] } }, result)
    end)
  end

  it("honours __len where the runtime does", function()
    local result = try("b.x = #vec(b.x)", "function V.__len(p) return p.x + 1 end")
    assert.same({ "vector", 2 * COUNT }, { result.path, result.ran })
  end)

  it("makes no garbage", function()
    local world = kin.world { threads = 1 }
    native.tiers.force(world, "vector")
    world:spawn_many(5000, { [world:component("Body", { x = "f64" })] = {} })
    local fn = twins.load(CLASS .. "return function(_, b) b.x = (vec(b.x) + origin * 2).x end")()
    local query = world:query "Body"
    query:each(fn)
    local grown = support.garbage_of(query.each, query, fn)
    assert.equal(200, world:get(query:ids()[1], "Body").x)
    world:close()
    assert.is_true(grown < 1, grown)
  end)

  it("runs in a job", function()
    local world = kin.world { threads = 2 }
    local ids = world:spawn_many(3000, { [world:component("Body", { x = "f64" })] = { x = 1 } })
    local V = {}
    V.__add = twins.load "return function(a, b) return { x = a.x + b } end"()
    local fn = twins.load "local V = ... return function(_, b) b.x = (setmetatable({ x = b.x }, V) + 2).x end"(V)
    world:query("Body"):schedule(fn)
    world:complete()
    assert.equal(3, world:get(ids[3000], "Body").x)
    world:close()
  end)
end)

describe("a table that may escape", function()
  local cases = {
    ["assigns to 'origin', which is not a plain sum, minimum or maximum"] = "origin = vec(b.x)",
    ["assigns to 'kept', which is not a plain sum, minimum or maximum"] = "origin.kept = { b.x }",
    ["calls 'rawequal', a C function"] = "b.x = rawequal(vec(), origin) and 1 or 0",
    ["sets the metatable of 'origin', a table with a metatable"] = "setmetatable(origin, V)",
    ["takes the length of a table with holes"] = "b.x = #{ 1, nil, b.x }",
    ["gives a table a key that is neither a constant nor one of its next indices"] = "local t = {} t[b.x + 0.5] = 1",
    ["fills a table with the value of an object"] = "b.x = ({ thing })[1] and 1 or 0",
    ["nests metamethods more than 16 deep"] = "local t = {} t.__index = t b.x = setmetatable(t, t).missing",
  }
  for reason, statements in pairs(cases) do
    it("makes its entity exit when the function " .. reason, function()
      local result = try(("b.y = vec(b.y + 1).x if b.y == 3 and b.x == 10 then %s end"):format(statements))
      assert.same({ "mixed", reason }, { result.path, result.reason })
      assert.is_true(result.exits >= 1 and result.exits <= 2, result.exits)
    end)
  end

  it("is made if it has a finalizer", function()
    local result = try("b.x = vec(b.x).x", "V.__gc = function() end")
    assert.equal(jit and 2 * COUNT or COUNT, result.ran)
  end)
end)

describe("a class that changes", function()
  local statements = "local p = (origin + vec(b.x, b.y)):halve() b.x, b.y = p.x, p.z or p.y"
  local changes = {
    "V.__add = function(a, b) return vec(a.y, b.x) end",
    "V.halve = V.__unm",
    "V.z = 4",
    "setmetatable(V, { __index = { z = 5 } })",
    "V.__index = function(_, key) return key == 'z' and 6 or V[key] end",
    "V.__newindex = error origin.x = 1",
    "origin = vec(1, 1)",
    "setmetatable(origin, { __add = function(_, b) return b end })",
  }
  for _, change in ipairs(changes) do
    it("is noticed between walks: " .. change, function()
      assert.equal(2 * COUNT, try(statements, change).ran)
    end)

    it("is noticed during a walk: " .. change, function()
      local result = try(("if e == ids[40] then tostring(e) %s end\n%s"):format(change, statements))
      assert.same({ 2 * COUNT - 2 }, { result.ran }, result.failure)
    end)
  end

  it("raises the interpreter's error once a metamethod is gone, or a metatable is protected", function()
    assert.matches("arithmetic", try(statements, "V.__add = nil").failure)
    assert.matches("a table", try(statements, "V.__metatable = 1").failure)
    assert.matches("protected", try("setmetatable(vec(), nil)", "V.__metatable = 1").failure)
  end)

  it("may be the numbers' own", function()
    finally(function()
      debug.setmetatable(0, nil)
    end)
    local result = try(
      "b.x = (2 * vec(b.x)).x",
      "debug.setmetatable(0, { __mul = function() debug.setmetatable(0, nil) return origin end })"
    )
    assert.same({ "vector", { 20, 2 } }, { result.path, result.tenth })
  end)
end)

describe("an optional object", function()
  it("is tested in the engine, and may be false", function()
    local result = try "b.x = thing and 1 or 0 b.y = world:get(ids[2], 'Thing') and not thing and 5 or 6"
    assert.same({ path = "vector", ran = 2 * COUNT, exits = 0, tenth = { 0, 5 } }, result)
  end)
end)
