-- An error on the scalar tier has the interpreter's message and place, and comes after the same effects.
local sides = require "spec.scalar.sides"

-- Each statement runs on line 6, two calls deep.
local SOURCE = [[local missing, config = nil, { list = {} }
local function level(n) error("stop", n) end
local function throws(event, value) return setmetatable({}, { [event] = function() error(value, 0) end }) end
local function inner(e, b, text)
  emit("before")
  %s
  emit("after")
end
local function outer(e, b)
  inner(e, b, "text")
end
return function(e, b)
  b.x = 9
  outer(e, b)
end]]

local STATEMENTS = {
  "local _ = missing.x",
  "config.list[1].x = 1",
  "config.list[missing] = 1",
  "config.list[0 / 0] = 1",
  "local _ = b.x + text",
  "local _ = config.absent .. text",
  "local _ = b < 1",
  "local _ = {} < {}",
  "absent()",
  "text:absent()",
  "b.absent = 1",
  "b.n = 0.5",
  "b.name = {}",
  "world:get(e, 'Absent')",
  "world:set(e, 'Body', 1)",
  "world:get(e, 'Path'):remove_at(9)",
  "world:destroy(e); b.x = 1",
  "for _ = 1, config do end",
  "for _ in pairs(missing) do end",
  "for _ in next, text do end",
  "for _ in string.rep, config do end",
  "for _ in b.n do end",
  "next(config, 'absent')",
  "math.floor(text)",
  "math.random(text)",
  "string.rep()",
  "text:rep(config)",
  "config.rep = string.rep; config:rep(2)",
  "table.concat { {} }",
  "table.sort({ 1, 2 }, level)",
  "tostring(throws('__tostring', 'bare'))",
  "tostring(throws('__tostring', {}))",
  "local _ = throws('__index', 'bare').x",
  "coroutine.wrap(level)(0)",
  "local resume = coroutine.wrap(level); resume(0)",
  "setmetatable(setmetatable({}, { __metatable = 1 }), {})",
  "assert(false)",
  "assert(nil, 'bare')",
  "error({ code = 1 })",
  "error()",
  "level(0)",
  "level(1)",
  "level(2)",
  "level(3)",
  "level(4)",
  "do return level(2) end",
  "local t = setmetatable({}, { __add = function() error('stop', 2) end }); local _ = t + 1",
  "local t = {}; setmetatable(t, { __index = t }); local _ = t.x",
  "coroutine.yield()",
}

local function user_lines(traceback)
  local lines = {}
  for line in traceback:gmatch("\n%s*system:(%d+):") do
    lines[#lines + 1] = tonumber(line)
  end
  return lines
end

describe("an error on the scalar tier", function()
  for _, statement in ipairs(STATEMENTS) do
    it("is the interpreter's for " .. statement, function()
      local log, failures = sides.agree(SOURCE:format(statement))
      assert.same({ 1, "before" }, { failures, log[1] })
    end)
  end

  for _, statement in ipairs { "local _ = missing.x", "error('x')", "string.rep()", "b.absent = 1", "world:get()" } do
    it("has the user's lines in its traceback for " .. statement, function()
      local world, query, ids = sides.scene("scalar", 3)
      local _, traceback =
        xpcall(query.each, debug.traceback, query, sides.load(SOURCE:format(statement), world, ids, {}))
      assert.matches("^system:6: ", traceback)
      assert.same({ 6, 10, 14 }, user_lines(traceback))
      world:close()
    end)
  end

  it("has the caller's line where a C function has given none", function()
    local world, query, ids = sides.scene("scalar", 3)
    local fn = sides.load(SOURCE:format("rawset(config, nil, 1)"), world, ids, {})
    assert.matches("^system:6: .*index is nil", select(2, pcall(query.each, query, fn)))
    world:close()
  end)

  it("is the interpreter's in a job", function()
    local log = sides.agree("return function(e, b)\n b.x = 2\n b.y = b.x + b.name\n end", { in_job = true })
    assert.matches("system:3: attempt to", log[1])
  end)

  it("has the interpreter's cause in stripped bytecode, which has no lines or names", function()
    local function cause(line)
      return (
        line:gsub("[%w?]+:%-?[%d?]+: ", ""):gsub(" %(upvalue.*", '"'):gsub("upvalue '.-' %((a nil value)%)", "%1")
      )
    end
    for _, statement in ipairs { "local _ = missing.x", "level(2)", "text:rep(config)" } do
      assert.equal(1, select(2, sides.agree(SOURCE:format(statement), { is_stripped = true, normalise = cause })))
    end
  end)

  it("reports a stack overflow, and the next walk works", function()
    local log = sides.agree(
      [[local function endless(n) return 1 + endless(n + 1) end
      local is_first = true
      return function(e, b)
        if is_first then is_first = false; endless(1) end
        emit(b.n)
      end]],
      { walks = 2 }
    )
    assert.matches("stack overflow", log[1])
    assert.same({ 1, 2, 3 }, { log[2], log[3], log[4] })
  end)

  it("leaves the closures that it has made with their latest values", function()
    local log = sides.agree(
      [[local kept
      return function(e, b)
        if kept then return emit(kept()) end
        local n = 1
        kept = function() return n end
        n = n + 1
        error("stop")
      end]],
      { walks = 2 }
    )
    assert.equal(2, log[2])
  end)

  if not jit then
    it("closes variables from the inside out, each with the latest error", function()
      local log = sides.agree [[
        local function guard(name, raises)
          return setmetatable({}, { __close = function(_, cause)
            emit(name .. " " .. tostring(cause))
            if raises then error(name, 0) end
          end })
        end
        local function inner() local c <close> = guard("c", true); error("first", 0) end
        return function()
          local a <close> = guard("a")
          for _ in next, { 1 }, nil, guard("b") do inner() end
        end]]
      assert.same({ "c first", "b c", "a c", "c" }, log)
    end)
  end
end)
