-- A path's checks catch whatever changes after it has been recorded, and its exits lose nothing.
local sides = require "spec.scalar.sides"

local VECTOR = [[
local V = {}
V.__index = V
local function new(x, y) return setmetatable({ x = x, y = y }, V) end
function V.__add(a, b) assert(getmetatable(a) == V and getmetatable(b) == V) return new(a.x + b.x, a.y + b.y) end
function V.__mul(a, k) return new(a.x * k, a.y * k) end
function V:sum() return self.x + self.y end
]]

-- Each source behaves one way for the first 70 entities, and another way for some later ones.
local CASES = {
  ["an operand's type"] = [[return function(e, b)
    local v = b.n < 70 and 2 or b.n < 75 and 2.5 or b.n < 80 and "3" or new(1, 2)
    emit(v * 2)
  end]],
  ["a branch, with unmade tables in three frames"] = [[
    local function inner(v, n) local w = v + v if n > 70 then emit(w) end return w end
    local function outer(v, n) return inner(v * 2, n) + v end
    return function(e, b) emit(outer(new(b.x, b.n), b.n):sum()) end]],
  ["a method"] = [[return function(e, b)
    emit(new(b.n, 1):sum())
    if b.n == 70 then function V:sum() return -self.x end end
  end]],
  ["an upvalue, from a call that leaves the machine"] = [[local k = 1
    local function change() k = k + 0.5 end
    return function(e, b) local before = k if b.n > 70 then pcall(change) end emit(before + k) end]],
  ["a metatable that a table gains"] = [[local t = { known = 1 }
    return function(e, b)
      emit(t.missing) t.added = nil emit(t == V)
      if b.n == 70 then
        setmetatable(t, { __index = { missing = 2 }, __newindex = function(_, key) emit(key) end,
          __eq = function() return true end })
      end
    end]],
  ["an alias of a table that was read"] = [[local a, c = { x = 1 }, { x = 1 }
    return function(e, b) local other = b.n > 70 and a or c local before = a.x other.x = b.n emit(a.x - before) end]],
  ["the entity's storage"] = [[return function(e, b)
    b.x = b.x + 1
    if b.n > 70 then world:add(e, "Extra", { v = 1 }) end
    if b.n == 85 then world:destroy(e) end
    emit(b.x)
  end]],
  ["a component that it gets"] = [[local Extra, Fixed = world:type("Extra"), world:type("Fixed")
    for _, e in ipairs(ids) do world:set(e, Extra, { v = e % 8 }) end
    return function(e, b)
      if b.n > 80 then world:remove(e, Extra) end
      local got = world:get(b.n == 72 and 0 or e, b.n == 75 and Fixed or Extra)
      if got and b.n ~= 75 then got.v = got.v + 1 emit(got.v) end
      emit(got)
    end]],
  ["a float into one that is not finite, beside integer constants"] = [[return function(e, b)
    b.y = b.n < 70 and b.n or b.n < 75 and -0.0 or b.n < 80 and 2 ^ 53 or b.n < 85 and -math.huge or 0 / 0
    local root = math.sqrt(b.y)
    emit(root == root and root) emit(math.abs(b.y) < 72) emit(b.y < 9007199254740993) emit(b.y == 7)
    emit(b.y ~= b.y or 1 / (b.y * 3)) emit(b.n * 3) emit(math.abs(b.n - 80))
  end]],
  ["a value that no longer fits its field"] = [[return function(e, b) b.small = b.n * 3 emit(b.small) end]],
  ["a C function's argument, within a call"] = [[
    local function repeated(n) local text = string.rep("a", n > 80 and {} or 2) return text end
    return function(e, b) emit(repeated(b.n)) end]],
  ["a walk of the same function within a C call"] = [[local depth, fn = 0
    local nested = setmetatable({}, { __tostring = function()
      if depth == 1 then world:query("Body"):each(fn) end return "done" end })
    function fn(e, b)
      local mine = new(b.n, depth)
      depth = depth + 1
      string.format("%s", b.n == 70 and nested or "plain")
      depth = depth - 1
      emit(mine:sum())
    end
    return fn]],
}

describe("a path of the scalar tier", function()
  for name, source in pairs(CASES) do
    it("follows a change of " .. name, function()
      local log, _, paths = sides.agree(VECTOR .. source, { count = 90, walks = 2 })
      assert.is_true(paths > 0 and #log >= 80)
    end)
  end

  it("raises for a nil key in a table that it has made", function()
    local _, failures = sides.agree("return function() local t, k = {}, nil t[k] = nil end")
    assert.equal(1, failures)
  end)

  it("ends before a long run of calls has used up Lua's stack", function()
    local source = "return function(e, b) local s, x = math.sin, b.x " .. ("x = s(x) "):rep(900) .. "emit(x) end"
    local log, failures, paths = sides.agree(source, { count = 90 })
    assert.same({ 90, 0, true }, { #log, failures, paths > 0 })
  end)
end)
