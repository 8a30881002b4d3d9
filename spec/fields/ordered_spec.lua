-- Fields that are declared as a list. The host's tests check their order in C.
local kin = require "kin"
local support = require "spec.support"

describe("fields in order", function()
  local world

  before_each(function()
    world = kin.world()
  end)

  it("work as any others", function()
    local fields = { { "r", "f32" }, { "g", "u8[2]" }, { "blend", { "mix", "add" } } }
    local Color = world:component("Color", fields, { defaults = { r = 1, blend = "add" } })
    local e = world:spawn { Color = { g = { 3, 4 } } }
    local expected = { r = 1, g = { 3, 4 }, blend = "add" }
    assert.same(expected, kin.copy(world:get(e, Color)))
    local saved = world:save()
    world:component("Color", { fields[3], fields[1], fields[2] })
    assert.same(expected, kin.copy(world:get(e, Color)))
    assert(world:load(saved))
    assert.same(expected, kin.copy(world:get(e, Color)))
    assert(world:validate())
  end)

  it("refuse a list that is not of pairs", function()
    for fields, message in pairs {
      [{ { "r", "f32" }, g = "f32" }] = "all its fields in order",
      [{ { "r", "f32" }, "g" }] = "field 2 of Color must be a name and a type",
      [{ { "r" } }] = "field 1 of Color must be a name and a type",
      [{ { "r", "f32", 0 } }] = "field 1 of Color must be a name and a type",
      [{ { 1, "f32" } }] = "a field's name",
      [{ { "r", "f31" } }] = "unknown type",
      [{ { "r", "f32" }, { "r", "f64" } }] = "two fields named r",
    } do
      support.raises(function()
        world:component("Color", fields)
      end, message)
    end
  end)
end)
