-- The binding's cache of field locations follows a redeclaration.
local kin = require "kin"
local support = require "spec.support"

describe("a field that was read and written before its type was declared again", function()
  it("is found in its new place, with its new type", function()
    local world = kin.world { threads = 1, compile = false }
    local Body = world:component("Body", { x = "u8", y = "f32" })
    local x, e = Body.x, world:spawn { Body = { x = 1, y = 2 } }
    local ref = world:get(e, Body)
    local layouts = { { a = "f64", x = "u8" }, { x = "f64" }, { x = "u8", z = "string" } }
    for step, fields in ipairs(layouts) do
      assert.same({ step, step }, { ref.x, world:get(e, x) })
      world:component("Body", fields)
      world:set(e, Body, { x = 100 })
      assert.equal(100, ref.x)
      world:set(e, x, step)
      ref.x = ref.x + 1
    end
    world:component("Body", { y = "f32" })
    support.fails(function()
      world:get(e, x)
    end, "no longer has the field 'x'")
    support.fails(function()
      world:set(e, Body, { x = 1 })
    end, "has no field 'x'")
  end)
end)
