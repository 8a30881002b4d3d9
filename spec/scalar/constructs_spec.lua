-- Constructs at the limits of the machine, which random programs seldom reach.
local sides = require "spec.scalar.sides"

local agree = sides.agree_without_errors

-- Joins `count` copies of a pattern, in which # stands for the copy's number.
local function series(count, pattern, separator)
  local parts = {}
  for i = 1, count do
    parts[i] = pattern:gsub("#", i)
  end
  return table.concat(parts, separator or ", ")
end

describe("the scalar tier", function()
  it("keeps a long list of results while it collects its slots", function()
    local log = agree(([[
      local items = { %s }
      -- Calls of the library make it worth running in the machine.
      local function long(b) for _ = 1, 80 do math.abs(1) end return %s, b end
      return function(e, b)
        local good, seed = 0, b.n
        for _ = 1, 3000 do
          seed = seed * 75 %% 65537
          for _ = 1, seed %% 8 do local _ = items[1] end
          local item, ref = select(40, long(b))
          if item == items[40] and ref == b then good = good + 1 end
        end
        emit(good)
      end]]):format(series(40, "{ # }"), series(40, "items[#]")))
    assert.same({ 3000, 3000, 3000 }, log)
  end)

  it("passes hundreds of values through varargs, constructors and C functions", function()
    agree [[
      local function pass(...) return ... end
      local function front(...) return 0, pass(...) end
      return function(e, b)
        for _, n in ipairs { 0, 1, 15, 16, 17, 49, 50, 51, 250, 900 } do
          local text = ("x"):rep(n)
          local t = { front(front(text:byte(1, -1))) }
          local first, _, third = front(unpack(t))
          emit(#t); emit(select("#", pass(unpack(t)))); emit(first); emit(third); emit(math.max(front(unpack(t))))
        end
      end]]
  end)

  it("runs a function with all the locals and upvalues that Lua allows", function()
    agree(([[
      return function(e, b)
        local %s = %s
        local function sum() v1 = v1 + 1; return %s end
        emit(sum() + sum() + v1 + (v180 or 0))
      end]]):format(series(180, "v#"), series(40, "b.n + #"), series(40, "v#", " + ")))
  end)

  it("recurses beyond its own frames, and makes tail calls without limit", function()
    local log = agree [[
      local function depth(n, t) if n == 0 then return t.x end return 1 + depth(n - 1, { x = t.x + 1 }) end
      local function loop(n, ...) if n == 0 then return ... end return loop(n - 1, n, (...)) end
      return function(e, b) emit(depth(3000, { x = 0 })); emit(loop(100000)) end]]
    assert.same({ 6000, 1 }, { log[1], log[2] })
  end)

  it("keeps more tables alive than it has virtual ones, with their cycles", function()
    agree [[
      return function(e, b)
        local first = { ref = b }
        local last = first
        for i = 1, 100 do
          last.next = { previous = last, i, { i } }
          last = last.next
        end
        last.next = first
        emit(last.next.next.previous == first); emit(first); emit(b)
      end]]
  end)

  it("gives a concatenation the values that a variable had at each mention", function()
    local log = agree [[
      local joiner = setmetatable({}, { __concat = function(_, b) return b end })
      local n = 1
      local function bump() n, LEVEL = n + 1, LEVEL + 1; return joiner end
      return function() emit(n .. bump() .. n); emit(LEVEL .. bump() .. LEVEL) end]]
    assert.same({ "12", "56" }, { log[1], log[2] })
  end)

  -- Tracing these calls crashes some releases of LuaJIT.
  it("calls __concat often without having it traced", function()
    local source = [[
      local Vec, count = {}, 0
      function Vec.__concat(a, b) return (type(a) == "table" and "V" or a) .. (type(b) == "table" and "V" or b) end
      if jit and jit.status() then jit.on(Vec.__concat) end
      local function bump() count = count + 1; return count end
      local v = setmetatable({}, Vec)
      return function() emit(v .. (count .. v .. bump() .. count)) end]]
    assert.equal("V999V10001000", agree(source, { count = 1000 })[1000])
  end)

  it("gives a table with holes the length that the interpreter would", function()
    agree [[
      local function pass(...) return ... end
      return function(e, b)
        emit(#{ nil, nil, b.n }); emit(#{ b.n, nil }); emit(#{ pass(nil, 2, nil, 4) })
        emit(#{ n = 3, pass(1, nil, 3) }); emit(#{ 1, 2, pass(nil, 4) })
        emit(select("#", unpack { pass(nil, nil, 3) }))
        local t = { b.n, b.x, b.y }
        t[2] = nil
        emit(#t)
      end]]
  end)

  it("gives the same results before and after it leaves a callee to Lua", function()
    agree(
      [[
      local rows = {}
      for i = 1, 30 do rows[i] = { value = i } end
      local function total(into, ref)
        for _, row in ipairs(rows) do row.value = row.value + 1; into.sum = into.sum + row.value end
        ref.x = into.sum
        return into, ref
      end
      return function(e, b)
        local into = { sum = 0 }
        local same, ref = total(into, b)
        emit(same == into and rawequal(ref, b) and into.sum)
      end]],
      { count = 100 }
    )
  end)

  it("gives every argument to a __call handler that it leaves to Lua, in each kind of call", function()
    -- A C function that gets a function among its arguments is left to Lua.
    local source = [[
      local function pack(...) return select("#", ...), (select(-1, ...)) end
      local inner = coroutine.wrap(function(...)
        local count, last = pack(...)
        while true do count, last = pack(coroutine.yield(count, last)) end
      end)
      local object = setmetatable({}, { __call = inner })
      local holder = { method = object }
      local function tail() return object(print, "a") end
      local function tail_method() return holder:method(print, "b") end
      local function tail_all(...) return object(print, ...) end
      local function note(count, last) emit(count .. tostring(last)) end
      return function()
        note(tail())
        note(tail_method())
        note(tail_all(1, "c"))
        note(object(print, "d"))
        for count, last in object, print, "e" do note(count, last); break end
      end]]
    assert.same({ "3a", "4b", "4c", "3d", "3e" }, sides.agree_without_errors(source, { count = 1 }))
  end)

  it("calls more functions than it keeps programs for", function()
    agree(
      [[
      local functions = {}
      for i = 1, 1100 do functions[i] = load("return function(n) return n + " .. i .. " end")() end
      return function(e, b) b.x = functions[b.n](b.x) end]],
      { count = 1100, walks = 2 }
    )
  end)

  it("runs stripped bytecode, whose shared upvalues have no names", function()
    local log = agree(
      [[
      local first, second = 0, 0
      local function bump() second = second + 1; first = first + second end
      return function(e, b)
        local before = first
        bump()
        local function add(n) before = before + n end
        add(second)
        emit(first + before)
      end]],
      { is_stripped = true }
    )
    assert.same({ 2, 6, 12 }, log)
  end)
end)
