-- What Lua 5.5 does differently: the registers of loops, the layout of dumps, new syntax, and strings that are short
-- but not interned. All but the new syntax run on every runtime.
local sides = require "spec.scalar.sides"

local agree = sides.agree_without_errors

describe("the compiled tiers", function()
  it("let closures capture variables in and around nested loops", function()
    local log = agree(
      [[
      return function(e, b)
        local before, made = 1, {}
        for i = 1, 2 do
          local between = 10 * i
          for k, v in ipairs { 100, 200 } do
            local inner = 1000
            made[#made + 1] = function() inner = inner + 1; return before + i + between + k + v + inner end
          end
          local after = i
          made[#made + 1] = function() return after end
        end
        for _, f in ipairs(made) do emit(f()) end
      end]],
      { count = 1, walks = 1 }
    )
    assert.same({ 1114, 1215, 1, 1125, 1226, 2 }, log)
  end)

  it("name the variables of loops in errors", function()
    for name, use in pairs { i = "i.x.y = 1", k = "k()", v = "v = v .. {} .. v.x", inner = "inner()" } do
      local source = "return function() for i = 1, 2 do for k, v in ipairs { 5 } do local inner; %s end end end"
      assert.matches("local '" .. name .. "'", table.concat(sides.agree(source:format(use)), "\n"))
    end
  end)

  it("make closures that share strings with their parent, at every offset in its dump", function()
    for length = 1, 8 do
      local word = ("w"):rep(length)
      local source = [[
        return function()
          local first = function() return "%s", "only here" end
          local second = function() return function() return "only here", "%s", -7000000000 end end
          emit("%s" .. table.concat({ first() }) .. table.concat({ second()() }))
        end]]
      local log = agree(source:format(word, word, word), { count = 1, walks = 1 })
      assert.same({ word .. word .. "only hereonly here" .. word .. "-7000000000" }, log)
    end
  end)

  it("treat a short string that was read into a large buffer like any other", function()
    local log = agree(
      [[
      local file = io.tmpfile()
      file:write("x")
      file:seek("set")
      local read = { key = file:read(100000) }
      file:close()
      return function(e, b)
        local made = { x = 5 }
        emit(read.key == "x"); emit(made[read.key]); emit(b[read.key] == b.x)
        made[read.key] = 6
        emit(made.x)
      end]],
      { count = 1, walks = 1 }
    )
    assert.same({ true, 5, true, 6 }, log)
  end)

  if _VERSION == "Lua 5.5" then
    it("leave a function that uses a named `...`, or defines a global, to Lua", function()
      local log = agree(
        [[
        local function indexed(...rest) return rest[2] + rest.n end
        local function changed(...rest) rest[1] = 9; return ... end
        local function defining() global defined = 4; return defined end
        return function()
          emit(indexed(1, 5)); emit((changed(1))); emit(defining())
          defined = nil
        end]],
        { count = 1, walks = 1 }
      )
      assert.same({ 7, 9, 4 }, log)
    end)
  end
end)
