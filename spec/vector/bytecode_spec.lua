-- Which bytecode the reader recognises, and which it declines.
local kin = require "kin"
local native = require "kin.native"
local support = require "spec.support"
local twins = require "spec.vector.twins"

local recognises = native.vector.recognises

local function with_byte(dump, position, byte)
  return dump:sub(1, position - 1) .. string.char(byte) .. dump:sub(position + 1)
end

describe("the bytecode reader", function()
  local sample = twins.load([[
    local t = { 1, 2.5, true, name = "]] .. ("long"):rep(20) .. [[" }
    return function(x) return x == nil and t or x == false and 1e100 or 123456789 end]])
  local dump = string.dump(sample)

  it("recognises this runtime's dumps, stripped or not", function()
    assert.is_true(recognises(dump))
    assert.is_true(recognises(string.dump(sample, true)))
  end)

  it("declines other versions and formats", function()
    -- LuaJIT 2.0, a later format, a private one and an unknown flag. Lua 5.3, the other of 5.4 and
    -- 5.5, a private format and 32-bit numbers.
    local changes = jit and { { 4, 1 }, { 4, 3 }, { 4, 0x82 }, { 5, 0x28 } }
      or _VERSION == "Lua 5.5" and { { 5, 0x53 }, { 5, 0x54 }, { 6, 1 }, { 23, 4 }, { 32, 4 } }
      or { { 5, 0x53 }, { 5, 0x55 }, { 6, 1 }, { 14, 4 }, { 15, 4 } }
    for _, change in ipairs(changes) do
      assert.is_false(recognises(with_byte(dump, change[1], change[2])), change[1])
    end
  end)

  it("declines a dump that is cut short or goes on", function()
    for length = 0, #dump - 2 do
      assert.is_false(recognises(dump:sub(1, length)), length)
    end
    assert.is_false(recognises(dump .. "\1"))
  end)

  it("finds the line in a function that spans many", function()
    local world = kin.world { threads = 1 }
    local query = world:query(world:component("Body", { x = "f32" }))
    for _, gap in ipairs { 100, 300, 70000 } do
      local fn = twins.load(
        "return function(_, b)"
          .. ("b.x = b.x + 1 "):rep(50)
          .. ("\n"):rep(gap)
          .. "if b.x > 9 then b.x = b.x .. 1 end end"
      )()
      assert.same({ "mixed", gap + 1, "joins strings" }, { support.unpack({ query:explain(fn) }, 1, 3) })
    end
    world:close()
  end)
end)
