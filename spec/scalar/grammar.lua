-- The pieces of the random programs. In a template:
--
--   $n $s $c $x   a number, a string, a condition, any value
--   $a $r $v $f   an array of numbers, a table with `x` and `y`, a vector, a function from a number to a number
--   $m $k $o      a list of values, a loop's bound, an odd number
--   $N $S ...     a variable of that kind that may be assigned
--   @n @s ...     a new variable, which is in scope from the next $B or $! on; @1 and @2 repeat the first and second
--   $B $L $U      a block, a statement that leaves a loop, a number that is unique to this use of the template
--
-- A prefix limits a template: "5.4:" to Lua 5.4 and 5.5, "old:" to where a loop's variable may be assigned, "main:" to
-- the main thread, and "untraced:" to where the FFI overlay is off, since its refs are of another type. "rare:" is for
-- one that tends to raise.
local grammar = {}

-- What every program can use. A job cannot take metatables with it, so there each call makes these anew.
grammar.PRELUDE = [[
local Vec = {}
Vec.__index = Vec
local function vec(x, y) return setmetatable({ x = x, y = y }, Vec) end
function Vec.__add(a, b) return vec(a.x + b.x, a.y + b.y) end
function Vec.__sub(a, b) return vec(a.x - b.x, a.y - b.y) end
function Vec.__mul(a, b)
  if type(a) == "number" then return vec(a * b.x, a * b.y) end
  return vec(a.x * b, a.y * b)
end
function Vec.__div(a, b) return vec(a.x / b, a.y / b) end
function Vec.__unm(a) return vec(-a.x, -a.y) end
function Vec.__eq(a, b) return a.x == b.x end
function Vec.__lt(a, b) return a.x < b.x end
function Vec.__le(a, b) return a.x <= b.x and 1 or nil end
function Vec.__len(a) return 7 end
function Vec.__call(a, k, ...) return a.x * (k or 1), ... end
function Vec.__tostring(a) return "vec" end
function Vec.__concat(a, b) return (type(a) == "table" and "V" or a) .. (type(b) == "table" and "V" or b) end
function Vec:dot(o) return self.x * o.x + self.y * o.y end
function Vec:scale(k) self.x, self.y = self.x * k, self.y * k; return self end
function Vec:both() return self.x, self.y end
local Base = setmetatable({ y = 3 }, { __call = function(class, x) return setmetatable({ x = x }, class) end })
Base.__index = Base
function Base:size() return self.x + self.y end
local Derived = setmetatable({}, Base)
Derived.__index = Derived
function Derived:size() return Base.size(self) * 2 end
local Spy = {}
for _, name in ipairs { "add", "sub", "mul", "div", "mod", "pow", "unm", "idiv", "band", "bor", "bxor", "shl", "shr",
  "bnot", "concat", "len", "eq", "lt", "le", "index", "newindex", "call", "close" } do
  Spy["__" .. name] = function(a, b) emit(name); emit(type(a)); emit(type(b)); return #name, "dropped" end
end
function Spy.__pairs() return ipairs { 4, 5 } end
local function spy() return setmetatable({}, Spy) end
local function pass(...) return ... end
local function count(...) return select("#", ...) end
local function last(...) return (select(-1, 0, ...)) end
local function none() end
local function emit_all(...) for i = 1, select("#", ...) do emit((select(i, ...))) end end
local function many(k, ...) if k <= 0 then return ... end return many(k - 1, k, ...) end
local function grow(k) if k > 0 then return k, k + 0.5, grow(k - 1) end end
local function depth(k) if k <= 0 then return 0 end return 1 + depth(k - 1) end
local function range(k) return function(limit, i) if i < limit then return i + 1, i * 2 end end, k, 0 end
local function counter(k) local i = 0; return function() i = i + 1; if i <= k then return i end end end
local function fail(message, level) error(message, level) end
local function fail_further(level) local _ = fail("deep", level) end
local shared, words, items = 1, "w", { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 }
local config = { x = 2, y = 3.5, inner = { x = 1, y = 1 } }
local function bump() shared = shared + 1; config.x = shared; return shared end
local function churn(t) local sum = 0; for i = 1, 10 do sum = sum + items[i] * items[11-i] end t.y = sum; return sum end
local Body, Fixed, Extra = world:type("Body"), world:type("Fixed"), world:type("Extra")
local commands, kept = world:commands(), {}
]]

-- The first `leaves` templates of each kind need no further expression.
-- stylua: ignore start
grammar.n = { leaves = 10,
  "1", "2", "-3", "0.5", "b.n", "b.x", "dt", "shared", "config.x", "config.inner.y", "($n + $n)", "($n - $n)",
  "($n * $n)", "($n / 4)", "($n % 7)", "($n % -2.5)", "($n ^ 2)", "(- $n)", "($o + $n)", "(1 + $n)", "($n - 1)",
  "(3 * $n)", "($o % 3)", "($o / $o)", "(2 ^ $o)", "('10' + $n)", "b.y", "b.small", "#$s", "#$a", "#$v", "$r.x", "$r.y",
  "$v.x", "$v:dot($v)", "($v($n))", "($a[1] or 0)", "($a[$n] or 0)", "($a[2.0] or 0)", "$f($n)", "($c and $n or $n)",
  "math.floor($n)", "math.ceil($n)", "math.floor($o)", "math.ceil($o)", "math.abs($n)", "math.abs($o)",
  "math.sqrt(math.abs($n))", "math.sin($n)", "math.atan($n)", "math.exp(dt)", "math.min($n, $n)",
  "math.max($n, $o, $n)", "math.min($o, $o)", "math.fmod(b.x, 3)", "count($m)", "select('#', $m)",
  "(select(2, $n, $n, $n))", "(assert($n, $x))", "depth(b.n % 20)", "bump()", "churn($r)", "Base($n):size()",
  "setmetatable({ x = $n }, Derived):size()", "(rawget($r, 'x') or 0)", "(tonumber($s) or 0)", "($s:byte() or 0)",
  "world:get(b.peer, Fixed).w", "world:get(b.peer, Fixed.w)", "(world:get(b.peer, 'Fixed').w)",
  "#world:targets(e, 'Friends')", "#world:get(e, 'Path')", "world:get(e, 'Path')[1].x", "(spy() + $x)", "(1 - spy())",
  "(spy() * 2)", "(2.5 / spy())", "(spy() % $n)", "($n ^ spy())", "(-spy())", "spy().key", "(spy()($m))",
  "(spy() .. $s)", "(3 + spy())", "(1.5 * spy())", "(spy() - 1)", "5.4:($n // 2)", "5.4:($o // -1)", "5.4:($o % -1)",
  "5.4:(b.n & 6 | 1 ~ b.n)", "5.4:(b.n << (b.n - 9))", "5.4:(~b.n >> 2.0)", "5.4:(1 << b.n)", "5.4:(spy() // 2)",
  "5.4:(1 & spy())", "5.4:(spy() << 1)", "5.4:(1 << spy())", "5.4:(spy() >> 1)", "5.4:(~spy())", "5.4:#spy()",
  "5.4:math.atan($n, $n)", "main:math.random()", "main:math.random(6)", "main:math.random(-2, b.n)", "main:LEVEL",
  "main:world:get(e, 'Thing').x", "main:world:get(b.peer, Body).x", "main:(kept.ref and kept.ref.x or 0)",
  "rare:($x + $n)", "rare:($n * $x)", "rare:(- $x)", "rare:#$x", "rare:($x).x", "rare:math.floor($x)", "rare:($x)($m)",
  "rare:b.missing", "rare:$r.missing.x", "rare:$v:missing()", "rare:($n % (b.n % 3))", "rare:string.rep($x, 2):len()",
  "rare:$s:rep({})", "rare:world:get($x, Fixed).w", "rare:5.4:($n // (b.n % 3))", "rare:5.4:($n | 1)",
}
grammar.o = { leaves = 11,
  "0", "(-0.0)", "(0/0)", "math.huge", "(-math.huge)", "(2^53)", "9007199254740993", "(-0.5)", "1e100", "(-7)",
  "(math.mininteger or -2^63)",
}
grammar.k = { leaves = 8, "0", "1", "3", "2.5", "-2", "(b.n % 4)", "4.0", "'2'", "rare:$c" }
grammar.s = { leaves = 6,
  "('idle')", "('')", "('x')", "b.name", "words", "('a string that is longer than the forty bytes which Lua interns')",
  "($s .. $s):sub(-60)", "($s .. b.n .. '-' .. dt)", "tostring(b.n)", "tostring(b.n / 2)", "tostring($v)", "type($x)",
  "$s:upper()", "('%d:%s'):format(b.n, $s)", "($v .. $s)", "(1 .. $v .. 'x' .. 2 .. words .. 3 .. $v .. $s)",
  "table.concat({ $s, 1 }, ',')", "(shared .. $v .. bump() .. shared)",
  "($s:gsub('i', function(c) emit(c); return 'j' end))", "($c and $s or $s)", "rare:(pass(words .. $x))",
  "rare:(pass($x .. 'a' .. words))",
}
grammar.c = { leaves = 5,
  "true", "false", "b.on", "(b.n % 2 == 0)", "(b.n > 40)", "($n < $n)", "($n <= $n)", "($n > 1)", "(2 >= $n)",
  "($n == $n)", "($o < $o)", "($o <= $o)", "($o == $o)", "($s == $s)", "($s < $s)", "($s ~= 'idle')", "($x == $x)",
  "($x ~= nil)", "($v == $v)", "($v < $v)", "($v >= $v)", "($r == $r)", "(not $x)", "($c and $c)", "($c or $c)",
  "(spy() == spy())", "(spy() < spy())", "(spy() >= spy())", "5.4:(spy() > 1)", "5.4:(2.0 <= spy())",
  "rawequal($r, $x)", "(getmetatable($x) == Vec)", "(next($a) == nil)", "world:alive(b.peer)",
  "world:has(e, Body, 'Mark')", "(b == world:get(e, Body))", "(world:get(e, 'Path') == world:get(e, 'Path'))",
  "rawequal(b, pass(b))", "rare:($x < $x)", "rare:($n >= $x)",
}
grammar.x = { leaves = 3,
  "(nil)", "(false)", "e", "$n", "$s", "$c", "$a", "$r", "$v", "$f", "$o", "(pass($m))", "last($m)", "($x or $x)",
  "($x and $x)", "({ $m })[2]", "({ [$s] = $x, [true] = 1, [1.5] = $x })", "({ $x, nil, $x, n = $x })",
  "({ { $x }, { inner = { $r } } })", "main:b", "untraced:main:world:get(e, 'Friends')", "main:Body.x",
  "world:get(e, 'Friends')[1]", "untraced:main:world:get(e, Extra)",
}
grammar.m = { leaves = 3,
  "none()", "...", "1, nil", "$x", "$x, $m", "pass($m)", "unpack($a)", "$v:both()", "many(b.n % 24)", "grow(b.n % 14)",
  "select(2, $x, $m)", "$v(1, $m)", "string.byte('abcdefghijklmnopqrstuvwxyz', 1, b.n % 26)", "pcall($f, $n)",
  "pcall(fail, $s, b.n % 3)", "assert(1, $m)", "unpack({}, 1, 3)",
}
grammar.a = { leaves = 3,
  "items", "({})", "({ 1, 2, 3 })", "({ $n, $n })", "({ $n, 2, 3, 4, 5, 6, 7, 8, $n })", "({ many(b.n % 20) })",
  "({ $n, grow(b.n % 12) })", "({ $n, x = $x })", "({ unpack($a) })", "({ [1] = $n, [2] = $n })", "(pass($a))",
}
grammar.r = { leaves = 3,
  "config", "config.inner", "({ x = 1, y = 2 })", "({ x = $n, y = $n })", "({ $x, x = $n, y = 1, z = $x })", "$v",
  "Base($n)", "({ a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, x = $n, y = $n })",
  "setmetatable({}, { __index = $r })", "setmetatable({}, { __index = function(_, key) return #key + shared end })",
  "({ inner = $r }).inner",
  "setmetatable({ x = $n }, { __index = config, __newindex = config.inner, __metatable = 'locked' })",
  "main:world:get(e, 'Thing')",
}
grammar.v = { leaves = 2,
  "vec(1, 2)", "vec(b.x, b.n)", "vec($n, $n)", "($v + $v)", "($v - $v)", "($v * $n)", "(2 * $v)", "($v / 2)", "(- $v)",
  "$v:scale($n)",
}
grammar.f = { leaves = 3,
  "math.abs", "bump", "(function(k) return k + b.n end)", "(function(@n, ...) $B return $n end)",
  "(function(@n, ...) $! $N = $n; return $f(@1) end)",
}

-- Statements without a block, and then those with one.
grammar.simple = {
  "local @n = $n", "local @n = $n", "local @s = $s", "local @a = $a", "local @r = $r", "local @r = $r", "local @v = $v",
  "local @f = $f", "local @x = $x", "local @x, @x, @x = $m", "local @x", "local @r = { x = 1, y = 2 }; @1.self = @1",
  "$N = $n", "$N = $n", "$S = $s", "$A = $a", "$R = $r", "$V = $v", "$X = $x", "$X = $x or $x", "$X = $X and $x",
  "$N, $N = $n, $n", "$X, $X = $m", "emit($n)", "emit($n)", "emit($s)", "emit($c)", "emit($x)", "emit($x)", "emit($v)",
  "emit($r)", "emit_all($m)", "do local t = $r; t.x = $n end", "$R.y = $n", "$R.z = $x", "$R.z = nil",
  "$R['k' .. b.n % 3] = $x", "$A[1] = $n", "rawset($R, 'y', $n)", "spy()[$s] = $x",
  "do local t = $A; if #t < 30 then t[#t + 1] = $n end end",
  "do local t = $A; if #t < 30 then table.insert(t, $n) end end",
  "do local t = $A; if t ~= items then emit(table.remove(t)) end end",
  "do local t = { 3, 1, 2 }; table.sort(t, function(p, q) return p > q end); emit(t) end", "b.x = $n", "b.y = $n",
  "b.on = not $c", "b.name = $s", "b.small = b.n % 256", "world:set(e, Body.x, $n)",
  "b[({ 'x', 'y' })[b.n % 2 + 1]] = $n", "Base.y = $n", "Derived.size = $c and Base.size or nil",
  "Vec.dot = function() return b.n end", "config.inner = { x = $n, y = $n }",
  "do local t = { x = 1 }; setmetatable(t, Derived); emit(t.y); setmetatable(t, nil); emit(t.y) end",
  "do local all = {}; for i = 1, 40 do all = { all, v = $v } end emit(all[1][1].v.x); $X = all[1] end",
  "do local sum = 0; for i = 1, 400 do sum = sum + items[i % 10 + 1] + config.inner.x + #(words .. i) "
    .. "end emit(sum) end",
  "do local sum = vec(0, 0); for i = 1, 50 do sum = sum + $v end emit(sum.x) end",
  "old:do local fs = {}; for @n = 1, 3 do $! fs[#fs + 1] = function() @1 = @1 + 1; return @1 end end "
    .. "emit(fs[1]() + fs[1]() + fs[3]()); $X = fs[2] end",
  "do local function rec(k, ...) if k < 1 then return $n end return rec(k - 1) + 1 end emit(rec(b.n % 16)) end",
  "do local size = 0; for _, value in pairs($r) do size = size + #type(value) end emit(size) end",
  "do local t = { p = 1, q = 2, $n }; for key in next, t do t[key] = nil end emit(next(t)) end",
  "do local t = { [b] = 1 }; local same = b; emit(t[same]) end",
  "do local path = world:get(e, 'Path'); if #path < 5 then path:push { x = $n } end path[#path].x = $n end",
  "for _, point in world:get(e, 'Path'):iter() do emit(point.x) end",
  "for _, id in ipairs(world:targets(e, 'Friends')) do emit(id) end",
  "5.4:for _, id in ipairs(world:get(e, 'Friends')) do emit(id) end",
  "5.4:for _, value in pairs(spy()) do emit(value) end", "world:add(e, 'Mark')", "world:remove(e, 'Mark')",
  "world:send('Seen', { text = $s })", "commands:set(b.peer, Extra, { v = $n })",
  "commands:spawn { Extra = { v = $n } }", "main:commands:playback()", "main:LEVEL = $n", "main:kept.ref = b",
  "main:kept[b.n % 3] = $x", "main:world:set(e, 'Thing', { x = $n, y = 1 })", "main:world:set(b.peer, Body.y, $n)",
  "main:world:relate(e, 'Friends', ids[b.n % 5 + 1])",
  "main:do local id = world:spawn { Extra = { v = $n } }; local ref = world:get(id, Extra); "
    .. "emit(ref.v); if $c then world:destroy(id) end end",
  "main:emit(coroutine.wrap(function(...) coroutine.yield($n) end)())", "rare:error($x)", "rare:fail($s, 2)",
  "rare:fail_further(b.n % 4)", "rare:assert($c, $s)", "rare:b.small = $n", "rare:b.x = $x",
  "rare:do local t = $x; t[$x] = 1 end", "rare:setmetatable($r, $x)", "rare:for _ in $c do end",
  "rare:for _ = 1, 2, $c or 1 do end", "rare:for _ in pairs($x) do end", "rare:5.4:do local bad <close> = $x end",
  "rare:5.4:for _ = 1, 2, 0 do end",
  "rare:main:do local id = world:spawn { Extra = {} }; local ref = world:get(id, Extra); "
    .. "world:destroy(id); emit(ref.v) end",
}
grammar.compound = {
  "if $c then $B end", "if $x then $B else $B end", "if $c then $B elseif $c then $B else $B end", "do $B end",
  "for @n = 1, $k do $B $L end", "for @n = $k, $k, -1 do $B $L end", "for @n = $k, 2, 1.5 do $B $L end",
  "for i = $o, $o, b.n % 2 == 0 and 1 or -1.0 do emit(i); if $c or i ~= 0 then break end end",
  "5.4:for @n = math.maxinteger - 1, math.huge do $B end",
  "5.4:for @n = math.mininteger + 1, math.mininteger, -1 do $B end",
  "do local i = 0; while i < 3 and $c do i = i + 1; $B $L end end",
  "do local i = 0; repeat i = i + 1; local @n = $n; $B until i > 2 or @1 > 2 end",
  "for i, @n in ipairs($a) do if i > 3 then break end $B $L end", "for _, @n in pairs({ $n, $n }) do $B $L end",
  "for @n, @n in range(2) do $B $L end", "for @n in counter(2) do $B $L end",
  "for @s in ('a b'):gmatch('%a') do $B $L end",
  "for @n in setmetatable({}, { __call = function(_, _, i) if not i then return 1 end end }) do $B end",
  "for @n = 1, 3 do if $c then goto next$U end do $B end ::next$U:: end",
  "do for _ = 1, 2 do for @n = 1, 2 do $B if $c then goto out$U end end end ::out$U:: end",
  "do local i = 0; ::again$U:: do local @n = i; $B end i = i + 1; if i < 2 then goto again$U end end",
  "local @f = function(k, ...) $B return $n, $m end", "emit_all((function(...) $B return $m end)($m))",
  "emit_all(pcall(function(...) $B end, $m))", "emit_all((function(...) if $c then return $m end $B end)())",
  "5.4:do local closed <close> = $c and spy() or nil; $B end", "5.4:for _ in counter(2), nil, nil, spy() do $B $L end",
  "5.4:emit_all((function(...) local closed <close> = spy(); $B return $m end)($m))",
}
-- stylua: ignore end

return grammar
