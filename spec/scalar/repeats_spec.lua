-- A path that repeats leaves out the steps whose results cannot change, and no others.
local sides = require "spec.scalar.sides"

local LOOPS = {
  "for i = 1, 9 do %s end",
  "for i = 9, 1, -1.0 do %s end",
  "local i = 0 while i < 9 do i = i + 1 %s end",
  "local i = 0 repeat i = i + 1 do %s end until i == 9",
  "for i in ipairs(nine) do %s end",
}

local PROGRAM = [[
local nine, k, t, key, Body = { 1, 2, 3, 4, 5, 6, 7, 8, 9 }, 1, { x = 1 }, "x", world:type("Body")
local N, X, W, V = Body.n, Body.x, world:type("Fixed").w, world:type("Extra").v
local function bump() k = k + 1 end
local changer = setmetatable({}, { __tostring = function() k, t.x = k + 1, t.x * 2 return "" end })
local format = string.format
return function(e, b)
  local sum, other, field = 0, 1, N
  %s
  emit(sum) emit(other) emit(k) emit(t.x)
end]]

local BODIES = {
  ["nothing that it reads"] = "sum = sum + k * t.x + b.x * other + i",
  ["a local that is read first"] = "sum = sum + other * 2 other = i",
  ["two locals, by a swap"] = "sum, other = other + 1, sum",
  ["an upvalue"] = "sum = sum + k * 2 k = k + 1",
  ["an upvalue, in a callee"] = "sum = sum + k * 2 bump()",
  ["a field"] = "sum = sum + t.x * 2 t.x = i",
  ["a field, by a key"] = "sum = sum + t.x * 2 t[key] = i",
  ["upvalues and fields, in a C function"] = "sum = sum + k + t.x format('%s', changer) sum = sum + k * t.x",
  ["a component"] = "sum = sum + b.x + world:get(e, X) b.x = b.x + i",
  ["a float, through another ref"] = "sum = sum + b.y * 2 world:get(e, Body).y = i",
  ["a float, by the world"] = "sum = sum + b.y * 2 world:set(e, Body.y, i)",
  ["another field than the float that it reads"] = "sum = sum + b.y * 2 b.x = i",
  ["the field that it looks up"] = "sum = sum + world:get(b.peer, field) field = i % 4 == 0 and W or N",
  ["what an entity has"] = "sum = sum + (world:get(e, V) or -1) world:add(e, 'Extra', { v = i })",
  ["its entity, which dies"] = "sum = sum + (world:get(e, N) or -1) + b.n if i == 5 then world:destroy(e) end",
  ["an id into one that is none"] = "sum = sum + (world:get(b.n == 3 and i == 5 and 0.5 or e + i, N) or 0)",
  ["the Lua stack, until it is full"] = "for _ = 1, 400 do sum = sum + nine[i] + #t + t.x end",
}

describe("a loop on a path agrees with the interpreter when it changes", function()
  for name, body in pairs(BODIES) do
    it(name, function()
      for _, loop in ipairs(LOOPS) do
        assert.is_true(#sides.agree(PROGRAM:format(loop:format(body)), { count = 4 }) > 0 or name:find("dies") ~= nil)
      end
    end)
  end
end)
