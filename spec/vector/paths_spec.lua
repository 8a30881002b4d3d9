-- The path that each kind of function takes, and what `explain` says of it.
local kin = require "kin"
local twins = require "spec.vector.twins"

local COUNT = 300

-- Runs the function that `source` returns over 300 entities in both worlds. Line 1 of `source` is free for upvalues.
local function try(source, ...)
  local chunk = twins.load("local world, Body, ids = ... " .. source)
  local extra, said, ran, exits = { ... }, nil, nil, nil
  local results = twins.agree(function(world, compiles)
    local Body = world:component(
      "Body",
      { x = "f32", n = "i32", small = "u8", on = "bool", who = "entity", name = "string", data = "any", m = "f32[3]" }
    )
    world:link("Leader")
    local ids = {}
    for i = 1, COUNT do
      ids[i] = world:spawn { Body = { x = i / 4, n = i, on = i % 2 == 0, name = i % 3 == 0 and "orc" or "elf" } }
    end
    local fn, report, terms = chunk(world, Body, ids)
    local query = terms and world:query(terms(kin)) or world:query(Body)
    said = { query:explain(fn, extra[1], extra[2]) }
    local ok, failure = pcall(query.each, query, fn, extra[1], extra[2])
    if compiles then
      ran, exits = twins.counts(world)
    end
    return { ok = ok, failure = failure, reported = report and { report() } }
  end)
  results.path, results.line, results.reason, results.ran, results.exits = said[1], said[2], said[3], ran, exits
  return results
end

local function body(statements)
  return "\nreturn function(e, b, dt, extra)\n" .. statements .. "\nend"
end

describe("a function that compiles whole", function()
  local cases = {
    ["branches and early returns"] = body [[if b.x < 9 then return
      elseif b.on or b.n == 7 then b.x = 1 else b.x = -b.x end]],
    ["a mix of integers and floats"] = body "local v = b.on and 3 or 0.5 b.x, b.n = v * b.n % 4, math.floor(v)",
    ["booleans and entities"] = body "b.who = b.on and e or nil b.on = not b.on and b.who == nil",
    ["a string field compared with a constant"] = body 'if b.name == "orc" then b.n = 0 end',
    ["constants in nested tables and globals"] = "local t = { a = { b = { 5 } } }"
      .. body "b.x = t.a.b[1] * LEVEL * math.pi",
    ["a table looked up by a field"] = "local t = { orc = { 1, 2 }, elf = { 3 } }"
      .. body "b.x = t[b.name][b.n % 3] or 0",
    ["helpers with several results"] = "local function f(x, ...) return x * 2, ... end"
      .. body "b.x, b.n = f(b.x, 4, 5)",
    ["methods"] = "local o = setmetatable({ k = 2 }, { __index = { f = function(s, x) return s.k * x end } })"
      .. body "b.x = o:f(b.x)",
    ["recursion that ends"] = "local function f(x, n) return n == 0 and x or f(x * 2, n - 1) end"
      .. body "b.x = f(b.x, 5)",
    ["loops over a fixed array"] = body "for i = 1, #b.m do b.m[i] = b.x * i end b.x = b.m[b.n % 3 + 1]",
    ["a `while` loop that all entities leave together"] = "local n = 20"
      .. body "local i = 0 while i < n do i = i + 1 b.x = b.x + i end",
    ["loops over a table"] = "local t = { { x = 1 }, { x = 2.5 } }"
      .. body "for _, p in ipairs(t) do b.x = b.x - p.x end",
    ["checks of arguments"] = body 'assert(dt == nil, "no") if type(b) == "number" then error "no" end b.x = 1',
    ["lookups"] = body 'b.x = world:has(ids[1], Body) and world:get(ids[2], Body.n) + world:get(e, "Body").x or 0',
    ["writes to its own entity by id"] = body "world:get(e, Body).m[2] = 4 world:get(e, Body).n = b.m[2] b.x = b.n",
    ["a ref that is kept outside"] = "local r = world:get(ids[9], Body)" .. body "b.x = r.n",
    ["hundreds of statements"] = body(("b.x = b.x * 0.5 + b.n "):rep(300)),
    ["thousands of turns that assign under one condition"] = body(
      "local hit = 0 for _ = 1, 60 do for j = 1, 60 do if b.on then hit = j end end end b.n = hit"
    ),
    ["varargs"] = "return function(_, ...) local b = ... b.x = b.x + 1 end",
  }
  for name, source in pairs(cases) do
    it("may have " .. name, function()
      local result = try(source)
      assert.same({ "vector", COUNT, 0 }, { result.path, result.ran, result.exits }, result.reason)
      assert.is_true(result.ok, result.failure)
    end)
  end

  it("folds sums, counts and extremes in entity order", function()
    local result = try(
      "local sum, count, top, stats = 0, 0, 0, { low = 99 }"
        .. body [[sum = sum + 1 / b.n sum = sum - b.x if b.on then count = count + 1 end
          top = math.max(top, b.n) stats.low = math.min(b.x, stats.low)]]
        .. ", function() return count, top, stats.low, sum end"
    )
    assert.same({ "vector", COUNT }, { result.path, result.ran })
    assert.same({ 150, 300, 0.25 }, { result.reported[1], result.reported[2], result.reported[3] })
  end)

  it("folds a total for each key of a table", function()
    local result =
      try("local by = { orc = 0, elf = 0 }" .. body "by[b.name] = by[b.name] + b.n" .. ", function() return by end")
    assert.same({ "vector", COUNT, { { orc = 15150, elf = 30000 } } }, { result.path, result.ran, result.reported })
  end)

  it("raises the interpreter's error for a value that does not fit, with the entities before it done", function()
    local result = try("local n = 0" .. body "n = n + 1 b.x = -1 b.small = b.n" .. ", function() return n end")
    assert.same({ "vector", 255, { 256 } }, { result.path, result.ran, result.reported })
    assert.matches("system:3:.*small", result.failure)
  end)

  it("raises nothing in lanes that do not take the branch", function()
    local result = try(body "if b.n <= 255 then b.small = b.n end if b.who then b.x = b.who + 1 end")
    assert.same({ true, COUNT }, { result.ok, result.ran })
  end)

  it("adds a huge integer and compares it with a float exactly", function()
    local result = try("local big = 9007199254740992" .. body "b.on = big + b.n % 2 > 2 ^ 53")
    assert.equal("vector", result.path)
  end)
end)

describe("a function with side exits", function()
  it("runs only the entities that exit in the interpreter", function()
    local result = try(body "b.x = b.x + 1\nif b.n % 100 == 0 then world:destroy(e) end")
    assert.same({ "mixed", 4, "calls world:destroy" }, { result.path, result.line, result.reason })
    assert.same({ COUNT - 3, 3 }, { result.ran, result.exits })
  end)

  it("sees at once what an exit has changed", function()
    local result = try("local step = 1" .. body [[
      b.x = b.x + step
      if b.n == 100 then step = 0.5 world:destroy(ids[102]) world:set(ids[103], Body.x, 7) world:spawn { Body = {} } end
      if b.n == 200 then world:component("Body", { a = "f64", x = "f64", n = "i32" }) end]])
    assert.same({ "mixed", COUNT - 3 }, { result.path, result.ran })
  end)

  it("finds the best entity with an exit for each improvement", function()
    local result = try(
      "local best, who = 80, nil"
        .. body "local d = math.abs(b.x - 1) if d < best then best, who = d, b.n end"
        .. ", function() return best, who end"
    )
    assert.same({ "mixed", 4, { 0, 4 } }, { result.path, result.exits, result.reported })
  end)

  it("assigns to a string field with an exit for each change", function()
    local result = try(body 'b.name = (b.n % 3 == 0 or b.n == 100) and "orc" or "elf"')
    assert.same({ "changes a string field", 1 }, { result.reason, result.exits })
  end)

  it("sets a field by id with an exit where that adds the component", function()
    local result = try([[local Mood = world:component("Mood", { joy = "u8" })
      for i = 2, #ids do world:add(ids[i], Mood) end]] .. body "world:set(e, Mood.joy, b.n % 7)")
    assert.same({ "calls world:set, which may add a component", 1 }, { result.reason, result.exits })
  end)

  it("counts by key with an exit for each new key", function()
    local result =
      try("local by = { orc = 0 }" .. body "by[b.name] = (by[b.name] or 0) + 1" .. ", function() return by end")
    assert.same({ "mixed", 1, { { orc = 100, elf = 200 } } }, { result.path, result.exits, result.reported })
  end)

  it("raises a flag with one exit", function()
    local result = try("local any = false" .. body "if b.on then any = true end" .. ", function() return any end")
    assert.same({ 1, { true } }, { result.exits, result.reported })
  end)

  it("reads a field through a link as earlier entities left it", function()
    local result = try([[for i, id in ipairs(ids) do world:set(id, "Leader", ids[i % 50 == 0 and i - 1 or 300]) end
      return function(_, b, leader) b.x = leader.x + b.n end, nil,
        function(kin) return Body, kin.via("Leader", Body) end]])
    assert.equal("mixed", result.path)
    assert.is_true(result.ran > 250)
  end)

  it("names the helper that a reason lies in", function()
    local result = try("local function label(x) return 'n' .. x end" .. body "if b.n == 5 then b.name = label(b.n) end")
    assert.same({ 3, "joins strings (in 'label', line 1)" }, { result.line, result.reason })
  end)

  it("runs a few turns of a loop that varies, and exits for more", function()
    local result = try(body "local n = b.n == 77 and 90 or b.n % 5 while n > 0 do n = n - 1 b.x = b.x * 2 end")
    assert.same({ "mixed", 1 }, { result.path, result.exits })
  end)
end)

describe("a function that does not compile", function()
  local cases = {
    ["assigns to an `any` field"] = body "b.data = { 1 }",
    ["makes a function"] = body "b.x = (function() return b.n end)()",
    ["calls 'tostring', a C function"] = body "b.name = tostring(b.n)",
    ["assigns to a whole array"] = "local t = { 1, 2, 3 }" .. body "b.m = t",
    ["calls world:set on another entity"] = body "world:set(ids[1], Body.x, b.n)",
    ["tests the value of an `any` field"] = body "if b.data then b.x = 1 end",
    ["writes to the table 'seen'"] = "local seen = {}" .. body "seen[e] = true",
    ["assigns to 'id', which is not a plain sum, minimum or maximum"] = "local id = 0" .. body "id = id + 1 b.n = id",
    ["reads 'k', which comes from an __index function"] = "local t = setmetatable({}, { __index = rawequal })"
      .. body "b.on = t.k",
    ["does arithmetic on a string"] = body 'b.x = b.x + "1"',
    ["raises an error"] = body "b.x = b.missing",
  }
  for reason, source in pairs(cases) do
    it("is explained when it " .. reason, function()
      local result = try(source)
      assert.same({ twins.fallback, 3, reason, 0 }, { result.path, result.line, result.reason, result.ran })
    end)
  end

  it("is explained when it is too large", function()
    local result = try(body "if b.n == 0 then for i = 1, 1e6 do b.x = b.x + i end end")
    assert.same(
      { twins.fallback, 2, "is too large with its loops unrolled" },
      { result.path, result.line, result.reason }
    )
  end)

  it("does not take one library function for another", function()
    local result = try(
      "local math = { sqrt = math.floor, abs = tonumber }"
        .. body "b.x = math.sqrt(b.x) if b.n == 9 then b.x = math.abs(-1) end"
    )
    assert.same({ "mixed", 1 }, { result.path, result.exits })
  end)

  it("does not fold a sum that two functions share", function()
    local result = try("local sum = 0 local function peek() return sum end" .. body "sum = sum + 1 b.x = peek()")
    assert.equal(twins.fallback, result.path)
  end)
end)
