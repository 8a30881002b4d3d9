-- Writes random functions for `each`, out of everything that compiles and some things that exit.
--
-- A chunk takes (world, env) and returns the function, another that reports its upvalues, a table of totals, and a
-- change to make between two walks. The function takes (e, a, b, c, o, v, link, flag, thing, dt, n): see
-- differential_spec.lua for the components.
local is_luajit = rawget(_G, "jit") ~= nil

local Generator = {}
Generator.__index = Generator

local FLOAT_FIELDS = { "a.x", "a.y", "a.d", "b.x", "b.m[1]", "b.m[3]" }
local INTEGER_FIELDS = { "a.i8", "a.u8", "a.i16", "a.u16", "a.i32", "a.u32", "a.i64", "b.k[2]" }
local RANGES = { i8 = 128, u8 = 256, i16 = 32768, u16 = 65536 }
local UNARY = { "abs", "floor", "ceil", "math.sqrt", "math.sin", "math.cos", "math.tan", "math.atan", "math.exp" }
for _, name in ipairs { "asin", "acos", "log", "deg", "rad", "modf", "sinh", "cosh", "tanh", "log10", "frexp" } do
  if math[name] then
    UNARY[#UNARY + 1] = "math." .. name
  end
end
local BINARY = { "min", "max", "min", "max", "math.fmod", "math.log", is_luajit and "math.atan2" or "math.atan" }
BINARY[#BINARY + 1] = rawget(math, "pow") and "math.pow"
local OPERATORS = { "+", "+", "-", "-", "*", "*", "/", "%", "^" }
OPERATORS[#OPERATORS + 1] = not is_luajit and "//" or nil
local COMPARISONS = { "<", "<=", ">", ">=", "==", "~=" }
local CONSTANTS = { "0", "1", "2", "3", "-1", "7", "100", "300", "0.0", "0.5", "2.0", "-2.5", "0.1", "1e300", "2^53" }
local OUTSIDE = { "dt", "n", "K", "F", "cfg.speed", "cfg.inner.limit", "cfg.list[2]", "#cfg.list", "object.rate" }
local RARE = { "BIG", "math.huge", "math.pi", "LEVEL", "e", "link", "c.x", "v.x", "v.m[2]", "#b.m", "kept.x" }

local PRELUDE = [[
local world, env = ...
local abs, floor, ceil, min, max = math.abs, math.floor, math.ceil, math.min, math.max
local K, F, BIG, ON, OFF, IDLE = 3, 0.25, 9007199254740993, true, false, "idle"
local cfg = { speed = 1.5, inner = { limit = 20 }, list = { 4, 0.5, -3 }, by_state = { idle = 1, run = 2.5 } }
local kinds = { { mass = 2 }, { mass = 0.5 }, [0] = { mass = 9 } }
local object = setmetatable({}, { __index = { rate = 0.75 } })
local sum, count, least, most, best, seen = 0, 0, 1000, -1000.0, 1000, false
local tally = { [0] = 0, 0.5, 0, idle = 0, run = 0 }
local stats, log, kept, A, C = { total = 0.0 }, env.log, env.kept, env.A, env.C
local function clamp(x, low, high) if x < low then return low elseif x > high then return high end return x end
local function both(x, y) return x + y, x - y end
local function scaled(x, by) return x * (by or K) end
local function nudge(ref, by) ref.y = ref.y + by end
local function first(...) local x = ... return x end
local function maybe(wanted, x) if wanted then return x, 1 end return nil, 0 end
local function pick(x, y) return max(both(x, y)) end
local steps = { function(x) return x + 1 end, function(x) return x * F end }
]]

-- A vector class, a subclass whose tables have a __newindex, and an instance outside the function.
local CLASSES = [[
local V, W = {}, {}
local function vec(x, y) return setmetatable({ x = x or 0, y = y }, V) end
local function parts(p) if type(p) == "number" then return p, p end return p.x, p.y end
V.__index, V.y, V.bias = V, 1, 0.5
setmetatable(V, { __call = function(class, ...) return setmetatable({ x = (...), y = select(-1, ...) }, class) end })
function V.__add(p, q) local x, y = parts(p) local z, w = parts(q) return vec(x + z, y + w * 2) end
function V.__sub(p, q) local x, y = parts(p) local z, w = parts(q) return vec(x - z, y - w) end
function V.__mul(p, q) return getmetatable(p) and vec(p.x * parts(q), p.y) or vec(p, q.y * p) end
function V.__div(p, k) assert(type(k) == "number", "not " .. type(k)) return V(p.x / k, p.y / k) end
function V.__mod(p, q) return vec(parts(q), (parts(p))) end
function V.__unm(p) return vec(-p.x, -p.y) end
function V.__eq(p, q) return p.x == q.x and p.y end
function V.__lt(p, q) return parts(p) < parts(q) end
function V.__le(p, q) return parts(p) <= parts(q) and 0 or nil end
function V.__len(p) return p.y end
function V.__call(p, k) return p.x * k, p.y end
V.__pow, V.__idiv, V.__shl, V.__shr, V.__band, V.__bnot = V.__sub, V.__mod, V.__mod, V.__sub, V.__add, V.__unm
function V:dot(q) return self.x * q.x + self.y * q.y + self.bias end
function V:limit(most) if self.x > most then self.x, self.bias = most, 2 end return self end
for key, value in pairs(V) do W[key] = key:find "^__" and value or nil end
function W.__index(p, key) if key == "bias" then return rawget(p, "x") end return V[key] end
function W.__newindex(p, key, value) rawset(p, key, value and value + 1) end
local origin, unpack = vec(1, 2), table.unpack or unpack
]]

-- These changes to the classes are made in the middle of a walk, or between two walks.
local CLASS_CHANGES = {
  "V.__add = V.__sub",
  "V.__mul = function(p, q) return vec(parts(q), 3) + p end",
  "V.__unm = nil",
  "V.__eq = nil",
  "V.__lt, W.__le = V.__le, nil",
  "V.__len = nil",
  "V.__index = W.__index",
  "V.__index = setmetatable({ bias = 3 }, { __index = V })",
  "V.__newindex = W.__newindex",
  "W.__newindex = cfg",
  "V.__metatable = W",
  "V.bias = V.bias + 1",
  "V.dot = V.__len",
  "getmetatable(V).__call = function(_, x) return vec(x, 4) end",
  "setmetatable(origin, W)",
  "origin = vec(origin.y, nil)",
  "origin.dot = V.__len",
  "V, W = W, V",
}

function Generator:choose(choices)
  return self.rng:pick(choices)
end

-- Fills in a pattern: N is a number, I a small integer, B a condition, V a variable, T a vector and D any value.
function Generator:expand(pattern, depth)
  return (pattern:gsub("<(%u)>", function(kind)
    return self[kind](self, depth - 1)
  end))
end

function Generator:V()
  return "l" .. self.rng:integer(1, 3)
end

function Generator:I(depth)
  if depth <= 0 or self.rng:chance(0.4) then
    return self:choose { "a.i8", "a.u8", "a.i16", "a.i32", "b.k[1]", "n", "K", "1", "2", "5", "-3", "e" }
  end
  local patterns = { "(<I> + <I>)", "(<I> * <I> % 1000)", "(<I> % 7)", "floor(a.u8 / 3)", "(<B> and <I> or <I>)" }
  local bits = is_luajit
      and {
        "bit.band(<I>, <I>)",
        "bit.bor(<I>, <I>, 4)",
        "bit.bxor(<I>, <I>)",
        "bit.bnot(<I>)",
        "bit.lshift(<I>, <I>)",
        "bit.rshift(<I>, <I>)",
        "bit.arshift(<I>, <I>)",
        "bit.rol(<I>, <I>)",
        "bit.ror(<I>, 3)",
        "bit.tobit(<I>)",
      }
    or {
      "(<I> & <I>)",
      "(<I> | 4)",
      "(<I> ~ <I>)",
      "(~<I>)",
      "(<I> << <I>)",
      "(<I> >> <I>)",
      "(1 << <I>)",
      "(<I> >> 2)",
      "(<I> // 3)",
      "(<I> // (<I> | 1))",
      "(a.i64 % (<I> | 1))",
      "(math.tointeger(<N>) or 0)",
    }
  return self:expand(self:choose(self.rng:chance(0.5) and patterns or bits), depth)
end

function Generator:T(depth)
  if depth <= 0 or self.rng:chance(0.35) then
    local leaves =
      { "t1", "t1", "t2", "origin", "vec(a.y, b.x)", "vec(a.i8)", "V(l1, 2)", "setmetatable({ x = l2 }, W)" }
    return self:choose(leaves)
  end
  local patterns = {
    "(<T> + <T>)",
    "(<T> - <T>)",
    "(<T> * <N>)",
    "(<N> * <T>)",
    "(<T> / <N>)",
    "(<T> - 1)",
    "(3 + <T>)",
    "(2.5 * <T>)",
    "(<T> % 4)",
    "(<T> ^ 2)",
    "(- <T>)",
    "(<B> and <T> or <T>)",
    "((<B> and <T> or <N>) + <T>)",
    "<T>:limit(<N>)",
    "vec(<N>, <N>)",
    "V(<N>, <N>)",
    "setmetatable({ x = 1, y = 0.5 }, <B> and V or W)",
    "setmetatable({ y = <N> }, setmetatable({ __index = <T>, __add = V.__add }, W)) + 0",
    "({ <T>, <T> })[a.u8 % 2 + 1]",
    "({ at = { <T> } }).at[1]",
  }
  local bits = { "(<T> << 1)", "(1 << <T>)", "(<T> >> 2)", "(3 & <T>)", "(~<T>)", "(<T> // 2)" }
  local pattern = self:choose((is_luajit or self.rng:chance(0.85)) and patterns or bits)
  return "(" .. self:expand(pattern, depth) .. ")"
end

function Generator:leaf()
  local groups =
    { FLOAT_FIELDS, FLOAT_FIELDS, INTEGER_FIELDS, CONSTANTS, CONSTANTS, OUTSIDE, RARE, { self:V() }, { self:V() } }
  return "(" .. self:choose(self:choose(groups)) .. ")"
end

function Generator:N(depth)
  if depth <= 0 or self.rng:chance(0.15) then
    return self:leaf()
  end
  local operation = "(<N> " .. self:choose(OPERATORS) .. " <N>)"
  local special = self:choose {
    "clamp(<N>, -5, <N>)",
    "scaled(<N>)",
    "scaled(<N>, <N>)",
    "pick(<N>, <N>)",
    "first(<N>, 1)",
    "min(<N>, <N>, <N>)",
    "(o and o.x or <N>)",
    "(a.target or 0)",
    "(cfg.list[<I>] or 1)",
    "(cfg.by_state[b.state] or 0)",
    "kinds[a.u8 % 3].mass",
    "b.m[a.u8 % 4 + 1]",
    "steps[a.u8 % 2 + 1](<N>)",
    "(- <N>)",
    "<I>",
    "(<N> ^ 2)",
    "(<I> % <I>)",
    "(<N> % 360)",
    "(a.target and world:get(a.target, A).i8 or 0)",
    "(world:get(link, C.x) or 2)",
    "(a.target and world:get(a.target, A.x) or 1)",
    "assert(<N>)",
  }
  local of_tables = self:choose {
    "<T>.x",
    "<T>.y",
    "<T>.bias",
    "<T>:dot(<T>)",
    "(<T>(<N>))",
    "(# <T>)",
    "(#list)",
    "(list[<I>] or 2)",
    "(rawget(<T>, 'y') or 3)",
    "(({ idle = <N>, run = 2 })[b.state] or 0)",
    "select('#', unpack { <N>, both(<N>, 1) })",
    "(select(2, unpack(cfg.list)))",
  }
  return self:expand(
    self:choose {
      self.rng:chance(self.table_rate) and of_tables or operation,
      self.rng:chance(self.table_rate) and of_tables or operation,
      operation,
      operation,
      operation,
      operation,
      special,
      special,
      "(<B> and <N> or <N>)",
      "(" .. self:choose(UNARY) .. "(<N>))",
      self:choose(BINARY) .. "(<N>, <N>)",
    },
    depth
  )
end

function Generator:B(depth)
  local comparison = "(<N> " .. self:choose(COMPARISONS) .. " <N>)"
  local simple = self:choose {
    "a.on",
    "any",
    "(<D> == <D>)",
    '(type(<D>) == "number")',
    "(a.target and world:get(a.target, A.on))",
    "flag",
    "thing",
    '(world:get(link, "Thing") and ON)',
    "o",
    "ON",
    "OFF",
    "a.target",
    "(a.target == link)",
    "(a.target == nil)",
    '(b.state == "run")',
    "(b.state ~= IDLE)",
    '(b.state == "")',
    "(a.on == ON)",
    'world:has(link, "Flag")',
    "(a.u8 % 2 == 0)",
    "(a.target and world:alive(a.target))",
    '(type(a.target) == "number")',
    is_luajit and "(o == nil)" or '(math.type(<N>) == "float")',
    is_luajit and "ON" or "math.ult(<I>, <I>)",
  }
  if self.rng:chance(self.table_rate / 3) then
    local other = { "(getmetatable(<T>) == V)", "(t1 == t2)", "(<T> ~= <D>)", is_luajit and "t1" or "(<T> >= 1.0)" }
    simple = self.rng:chance(0.6) and "(<T> " .. self:choose(COMPARISONS) .. " <T>)" or self:choose(other)
    comparison = simple
  end
  if depth <= 0 then
    return self:expand(self:choose { simple, comparison }, 0)
  end
  return self:expand(
    self:choose { comparison, comparison, comparison, simple, "(<B> and <B>)", "(<B> or <B>)", "(not <B>)" },
    depth
  )
end

function Generator:D(depth)
  if depth <= 0 or self.rng:chance(0.4) then
    local values =
      { "nil", "false", "true", '"run"', "IDLE", "b.state", "a.target", "a.on", "o", "cfg.none", "any", "any" }
    return self.rng:chance(0.3) and self:leaf() or "(" .. self:choose(values) .. ")"
  end
  local patterns =
    { "(<D> and <D>)", "(<D> or <D>)", "(<B> and <D> or <D>)", "(not <D>)", "first(<D>, <D>)", "maybe(<B>, <D>)" }
  return self:expand(self:choose(patterns), depth)
end

function Generator:store()
  if self.rng:chance(0.6) then
    return self:choose(FLOAT_FIELDS) .. " = <N>"
  end
  local field = self:choose(INTEGER_FIELDS)
  -- Now and then the value is not reduced to the field's range, so it may not fit.
  if self.rng:chance(0.04) then
    return field .. " = " .. self:choose { "<I>", "<N>", "<D>" }
  end
  return field .. " = <I> % " .. (RANGES[field:sub(3)] or 30000)
end

function Generator:exit()
  return "if e % "
    .. self.rng:integer(2, 40)
    .. " == 1 and <B> then "
    .. self:choose {
      "log(e, a.x, sum, count)",
      "world:destroy(e) return",
      'world:remove(e, "Flag")',
      'b.state = "run"',
      "F = F + 0.125",
      "if world:alive(e + 1) then world:set(e + 1, A.x, 5) end",
      'world:remove(e + 2, "B")',
      "cfg.speed = a.i8",
      "sum = 0",
      "world:spawn { A = {}, B = {}, C = {}, Link = link }",
      "K = K == 3 and 2.0 or 3",
      "min = max",
      'IDLE = "rut"',
      "a.on = <D>",
      "<V> = <D> + 1",
      "world:set(e, env.O.x, 3)",
      "kinds[1] = { mass = a.y }",
      "cfg.list[#cfg.list % 4 + 1] = a.i8",
      "world:set(link, C.x, a.y)",
      "origin = t1",
      "log(parts(<T>))",
      self:choose(CLASS_CHANGES),
      self:choose(CLASS_CHANGES),
      self:choose(CLASS_CHANGES),
    }
    .. " end"
end

function Generator:S(depth)
  local simple = self:choose {
    "<V> = <N>",
    "<V>, <V> = both(<N>, <N>)",
    "a.x, a.y = a.y, a.x",
    "a.on = not <B>",
    "nudge(a, <N>)",
    "a.target = <B> and link or nil",
    "if o then o.x = <N> end",
    "b.m[a.u8 % 4 + 1] = <N>",
    "<V>, <V> = math.modf(<N>)",
    rawget(math, "frexp") and "<V>, <V> = math.frexp(math.ldexp(<N>, <I> % 9))" or "<V> = <V>",
    "if <B> then return end",
    "b.x = a.y",
    "any = <D>",
    "any, <V> = maybe(<B>, <D>)",
    "do local p, q, r if <B> then p, q = <N>, any end any, <V> = q or r, p or 0 end",
    'if type(any) == "number" then <V> = any * 2 end',
    "if e % 9 == 1 then b.state = <B> and IDLE or b.state end",
    "world:set(e, A.y, <N>)",
    'world:get(e, "C").m[1] = <N>',
    'do local own = world:get(e, "O") if own then own.x = own.x + <N> end end',
    "a.target = <B> and e or a.target",
    "if <B> then a, <V> = world:get(e, A), <N> end",
  }
  local total = self:choose {
    "sum = sum + <N>",
    "sum = <N> + sum",
    "sum = sum - <N> + <I>",
    "count = count + 1",
    "least = min(least, <N>)",
    "most = max(<N>, most)",
    "stats.total = stats.total + <N>",
    "count = <B> and count + 2 or count",
    "if a.x < best then best = a.x end",
    "if <B> then seen = true end",
    "least = min(<N>, least)",
    "tally[a.u8 % 3] = tally[a.u8 % 3] + <N>",
    "tally[b.state] = (tally[b.state] or 0) + 1",
    "tally[a.u8 % 3] = max(tally[a.u8 % 2], <N>)",
    "most = max(most, <N>)",
  }
  local compound = self:choose {
    "if <B> then <L> end",
    "if <B> then <L> else <L> end",
    "if <B> then <L> elseif <B> then <L> else <L> end",
    "for i = 1, n do <V> = <V> + i <L> end",
    "for i = 4, 1, -2 do b.m[i] = b.m[i] + <N> if <B> then break end end",
    "for i = 0.5, 1, 0.25 do <V> = <V> * i end",
    "for _, w in ipairs(cfg.list) do <V> = <V> + w * <N> end",
    "for i = 1, a.u8 % 11 do <V> = <V> + i end",
    "do local j = a.u8 while j > 20 do j = j - 25 <V> = j end end",
    "do local j = 0 while j < n * 4 do j = j + 1 <V> = <V> + j end end",
    "do local j = 0 repeat j = j + 1 <L> until j >= 2 end",
    "do if <B> then goto skip end <L> ::skip:: end",
  }
  if self.rng:chance(self.table_rate) then
    simple = self:choose {
      "t1 = <T>",
      "t2 = <T>",
      "t2 = t1",
      "t1, t2 = t2 + 0, t1",
      "t1.x = <N>",
      "t1.y = <B> and <N> or nil",
      "t1.bias = <N>",
      "if t2 ~= origin and rawget(t2, 'y') then t2.y = <N> end",
      "setmetatable(t1, <B> and W or V)",
      "a.x, a.y = parts(<T>)",
      "list[#list + 1] = <N>",
      "list[<I> % 4 + 1] = <B> and <N> or nil",
      "list = { <N>, t1(<N>) }",
      "for i, w in ipairs(list) do <V> = <V> + w * i end",
      "for i = 1, #list do list[i] = list[i] + <N> end",
      "do local box = { sum } box[1] = box[1] + <N> sum = box[1] end",
    }
  end
  local choices = { self:store(), self:store(), self:store(), simple, simple, total }
  if depth > 0 then
    choices[#choices + 1], choices[#choices + 2] = compound, compound
  end
  local statement = self.may_exit and self.rng:chance(0.15) and self:exit() or self:choose(choices)
  self.labels = self.labels + 1
  statement = statement:gsub("skip", "skip" .. self.labels)
  return self:expand(statement:gsub("<L>", "<M>"), 3):gsub("<block>", function()
    return self:block(depth - 1, 2)
  end) .. ";"
end

-- Blocks are filled in last, so that they get the statement's depth and not an expression's.
function Generator.M()
  return "<block>"
end

function Generator:block(depth, most)
  local statements = {}
  for i = 1, self.rng:integer(1, most) do
    statements[i] = self:S(depth)
  end
  return "\n" .. table.concat(statements, "\n") .. "\n"
end

-- The source of a chunk.
return function(rng)
  local generator = setmetatable({ rng = rng, labels = 0, may_exit = rng:chance(0.4) }, Generator)
  generator.table_rate = rng:pick { 0, 0.3, 0.7 }
  return PRELUDE
    .. CLASSES
    .. "return function(e, a, b, c, o, v, link, flag, thing, dt, n)\nlocal l1, l2, l3, any = a.x, a.i8, dt, a.target"
    .. "\nlocal t1, t2, list = vec(a.x, a.y), origin, { a.i8, dt }"
    .. generator:block(2, 5)
    .. "b.out = l1 + l2 - l3 + t1.x * t1.y + t2.bias + (any and 1 or any == nil and 2 or 3)\n"
    .. "end, function() return sum, count, least, most, best, seen, stats.total, F end, tally,\n"
    .. ("function() %s end"):format(rng:chance(0.5) and rng:pick(CLASS_CHANGES) or "")
end
