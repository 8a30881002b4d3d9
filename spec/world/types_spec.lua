-- Declaring types, and what their fields hold.
local kin = require "kin"
local support = require "spec.support"

local raises = support.raises

describe("types", function()
  local world
  before_each(function()
    world = kin.world()
  end)
  after_each(function()
    assert(world:validate())
  end)

  local function declare_each_kind()
    world:component("Position", { x = "f32" })
    world:tag("Frozen")
    world:object("Brain")
    world:buffer("Path", { x = "f32" })
    world:link("Likes")
    world:links("Knows")
  end

  it("of each kind give and take what the kind holds", function()
    declare_each_kind()
    local e, other, brain = world:spawn(), world:spawn(), function() end
    world:set(e, "Position", { x = 1 })
    world:set(e, "Frozen", true)
    world:set(e, "Brain", brain)
    world:set(e, "Path", { { x = 1 }, { x = 2 } })
    world:set(e, "Likes", other)
    world:set(e, "Knows", { other, e })
    assert.equal(1, world:get(e, "Position").x)
    assert.is_true(world:get(e, "Frozen"))
    assert.equal(brain, world:get(e, "Brain"))
    assert.same({ { x = 1 }, { x = 2 } }, world:get(e, "Path"):to_table())
    assert.equal(other, world:get(e, "Likes"))
    assert.same({ other, e }, world:get(e, "Knows"):to_table())
  end)

  it("refuse a value of another kind", function()
    declare_each_kind()
    local e = world:spawn()
    for name, value in pairs { Position = 1, Frozen = 1, Path = { 1 }, Likes = "bob", Knows = e } do
      support.refuses(world, function()
        world:set(e, name, value)
      end, "set", name)
    end
    support.refuses(world, function()
      world:set(e, "Brain", nil)
    end, "set", "Brain")
  end)

  it("are named by handle or by name alike", function()
    local Position = world:component("Position", { x = "f32" })
    local e = world:spawn { [Position] = { x = 1 } }
    assert.equal(1, world:get(e, "Position").x)
    assert.is_true(world:has(e, Position, "Position"))
    assert.equal(1, world:query("Position"):count())
    assert.is_true(world:remove(e, "Position"))
    assert.is_false(world:has(e, Position))
  end)

  it("are found, listed and described", function()
    local Position, Frozen = world:component("Position", { y = "i32", x = "f32" }), world:tag("Frozen")
    assert.equal(Position, world:type("Position"))
    assert.is_nil(world:type("Velocity"))
    assert.same({ Position, Frozen }, world:types())
    local description = world:describe(Position)
    assert.same({ "Position", "component" }, { description.name, description.kind })
    assert.same({ x = "f32", y = "i32" }, description.fields)
    for _, kind in ipairs { "tag", "object", "link", "links" } do
      assert.equal(kind, world:describe(world[kind](world, "A " .. kind)).kind)
    end
    assert.same({ m = "f32[16]" }, world:describe(world:buffer("Bones", { m = "f32[16]" })).fields)
  end)

  it("suggest the nearest name for a misspelt type, field or option", function()
    local Position = world:component("Position", { speed = "f32" })
    local e = world:spawn { Position = {} }
    support.refuses(world, function()
      world:get(e, "Positon")
    end, "get", "Positon", "Position")
    support.refuses(world, function()
      world:set(e, Position, { sped = 1 })
    end, "set", "Position", "sped", "speed")
    raises(function()
      local _ = Position.sped
    end, "Position", "sped", "speed")
    raises(function()
      world:tag("Frozen", { on_ad = print })
    end, "on_ad", "on_add")
    assert.is_nil(world:type("Frozen"))
  end)

  it("refuse bad declarations", function()
    local cases = {
      { "component", 1, {} },
      { "component", "", {} },
      { "component", "T", "f32" },
      { "component", "T", { "f32" } },
      { "component", "T", { x = "float" } },
      { "component", "T", { x = "string[4]" } },
      { "component", "T", { x = "f32[0]" } },
      { "component", "T", { x = "f32[1000000000]" } },
      { "component", "T", { x = "f32" }, { defaults = { y = 1 } } },
      { "component", "T", { x = "u8" }, { defaults = { x = 256 } } },
      { "component", "T", { x = "f32" }, { inverse = "T" } },
      { "tag", "T", { on_add = "print" } },
      { "link", "T", { on_target_destroyed = "explode" } },
      { "link", "T", { clone = "shallow" } },
      { "link", "T", { ordered = true } },
      { "links", "T", { on_target_destroyed = "destroy" } },
    }
    for _, case in ipairs(cases) do
      raises(function()
        world[case[1]](world, support.unpack(case, 2))
      end, case[1])
      assert.same({}, world:types())
    end
  end)

  it("start from their defaults", function()
    local Health = world:component("Health", { hp = "i32", max = "i32", name = "string" }, {
      defaults = { max = 100, name = "nobody" },
    })
    local a, b = world:spawn { Health = { hp = 5 } }, world:spawn()
    world:set(b, Health.hp, 7)
    assert.same({ hp = 5, max = 100, name = "nobody" }, kin.copy(world:get(a, Health)))
    assert.same({ hp = 7, max = 100, name = "nobody" }, kin.copy(world:get(b, Health)))
    world:get(b, Health).max = 1
    world:remove(b, Health)
    assert.equal(100, world:add(b, Health).max)
  end)

  describe("declared again", function()
    it("keep their handle and data, and take the new fields and options", function()
      local calls = {}
      local Health = world:component("Health", { hp = "i32", old = "i32" }, {
        on_add = function()
          calls[#calls + 1] = "old"
        end,
      })
      local hp, old, e = Health.hp, Health.old, world:spawn { Health = { hp = 5, old = 1 } }
      assert.equal(1, world:get(e, old))
      local again = world:component("Health", { armour = "f32", hp = "i32" }, {
        defaults = { armour = 2 },
        on_add = function()
          calls[#calls + 1] = "new"
        end,
      })
      assert.equal(Health, again)
      assert.same({ armour = 2, hp = 5 }, kin.copy(world:get(e, Health)))
      assert.equal(5, world:get(e, hp))
      raises(function()
        world:get(e, old)
      end, "old")
      world:spawn { Health = {} }
      assert.same({ "old", "new" }, calls)
    end)

    it("cannot change their kind", function()
      world:tag("Frozen")
      raises(function()
        world:link("Frozen")
      end, "Frozen", "tag")
      assert.equal("tag", world:describe("Frozen").kind)
    end)
  end)
end)

describe("fields", function()
  local INTEGER_RANGES = {
    i8 = { -128, 127 },
    i16 = { -32768, 32767 },
    i32 = { -2147483648, 2147483647 },
    i64 = jit and { -2 ^ 53, 2 ^ 53 } or { -9223372036854775807 - 1, 9223372036854775807 },
    u8 = { 0, 255 },
    u16 = { 0, 65535 },
    u32 = { 0, 4294967295 },
  }

  local world, All, e
  before_each(function()
    world = kin.world()
    local fields = { vector = "f32[3]", bytes = "u8[2]" }
    for name in ("f32 f64 i8 i16 i32 i64 u8 u16 u32 bool entity string any"):gmatch("%S+") do
      fields[name] = name
    end
    All = world:component("All", fields)
    e = world:spawn { All = {} }
  end)

  local writers = {
    ["a table"] = function(name, value)
      world:set(e, All, { [name] = value })
    end,
    ["a field handle"] = function(name, value)
      world:set(e, All[name], value)
    end,
    ["a ref"] = function(name, value)
      world:get(e, All)[name] = value
    end,
  }

  it('are 0, false, "" or nil while unset', function()
    local expected = { f32 = 0, f64 = 0, bool = false, string = "", vector = { 0, 0, 0 }, bytes = { 0, 0 } }
    for name in pairs(INTEGER_RANGES) do
      expected[name] = 0
    end
    assert.same(expected, kin.copy(world:get(e, All)))
    assert.is_nil(world:get(e, All.entity))
    assert.is_nil(world:get(e, All).any)
  end)

  for way, write in pairs(writers) do
    describe("written through " .. way, function()
      local function check(name, value, expected)
        write(name, value)
        assert.equal(expected, world:get(e, All[name]))
        assert.equal(expected, world:get(e, All)[name])
      end

      local function refused(name, value)
        local before = support.state(world)
        local message = support.fails(function()
          write(name, value)
        end, "All", name)
        assert.matches("^[^:]*types_spec.lua:%d+:", message)
        assert.same(before, support.state(world))
      end

      it("hold every integer of their range and no other number", function()
        for name, range in pairs(INTEGER_RANGES) do
          check(name, range[1], range[1])
          check(name, range[2], range[2])
          check(name, 3.0, 3)
          local step = name == "i64" and (jit and 2 or 2 ^ 11) or 1
          for _, value in ipairs { range[1] - step, range[2] + step, 0.5, 0 / 0, math.huge, -math.huge } do
            refused(name, value)
          end
        end
      end)

      it("round floats to their width", function()
        check("f32", 0.1, 0.100000001490116119384765625)
        check("f32", 1e300, math.huge)
        check("f64", 0.1, 0.1)
        write("f32", 0 / 0)
        local value = world:get(e, All).f32
        assert.is_true(value ~= value)
      end)

      it("hold booleans, entities, strings and any value", function()
        local value, dead = {}, support.dead(world)
        check("bool", true, true)
        check("bool", false, false)
        check("entity", e, e)
        check("entity", dead, dead)
        check("string", "a\0b", "a\0b")
        check("string", "", "")
        check("any", value, value)
        check("any", false, false)
      end)

      it("take arrays whole", function()
        write("vector", { 1, 2, 3 })
        assert.same({ 1, 2, 3 }, kin.copy(world:get(e, All)).vector)
        refused("vector", { 1, 2, 3, 4 })
        refused("vector", { 4, "5", 6 })
        refused("bytes", { 1, 256 })
      end)

      it("refuse a value of the wrong type", function()
        local wrong = { f32 = "1", f64 = true, i32 = {}, u8 = "1", bool = 1, entity = "e", string = 1, vector = 1 }
        for name, value in pairs(wrong) do
          refused(name, value)
        end
        refused("entity", 1.5)
        refused("entity", -1)
        refused("entity", 2 ^ 46)
      end)
    end)
  end

  it("of the types entity and any are cleared by nil", function()
    world:set(e, All, { entity = e, any = 1 })
    world:set(e, All.entity, nil)
    world:get(e, All).any = nil
    assert.is_nil(world:get(e, All).entity)
    assert.is_nil(world:get(e, All.any))
    support.refuses(world, function()
      world:set(e, All.f32, nil)
    end, "f32")
  end)

  it("are all written or none", function()
    support.refuses(world, function()
      world:set(e, All, { f32 = 1, i8 = 1000, string = "changed", u8 = 1 })
    end, "i8")
  end)

  if math.type then
    it("read as floats or integers, as declared", function()
      world:set(e, All, { f32 = 1, f64 = 1, i32 = 1.0, i64 = 1.0, entity = e + 0.0 })
      local ref = world:get(e, All)
      local subtypes = { f32 = "float", f64 = "float", i32 = "integer", i64 = "integer", entity = "integer" }
      for name, subtype in pairs(subtypes) do
        assert.equal(subtype, math.type(ref[name]))
        assert.equal(subtype, math.type(world:get(e, All[name])))
      end
    end)
  end
end)

describe("tables in object and any values", function()
  local world, shared, template
  before_each(function()
    world, shared = kin.world(), setmetatable({}, {})
    template = { items = { "sword" }, class = shared }
    template.self = template
  end)

  local function assert_deep_copy(copy, original)
    assert.is_false(rawequal(original, copy))
    assert.is_false(rawequal(original.items, copy.items))
    assert.same({ "sword" }, copy.items)
    assert.equal(copy, copy.self)
    assert.equal(shared, copy.class)
  end

  it("are stored as they are by spawn and set", function()
    world:object("Bag")
    assert.equal(template, world:get(world:spawn { Bag = template }, "Bag"))
  end)

  it("are deep-copied by clone, unless they have a metatable", function()
    world:object("Bag")
    local Box = world:component("Box", { content = "any" })
    local clone = world:clone(world:spawn { Bag = template, Box = { content = template } })
    assert_deep_copy(world:get(clone, "Bag"), template)
    assert_deep_copy(world:get(clone, Box.content), template)
    assert.equal(shared, world:get(world:clone(world:spawn { Bag = shared }), "Bag"))
  end)

  it("are deep-copied by spawn_many", function()
    world:object("Bag")
    local ids = world:spawn_many(2, { Bag = template })
    assert_deep_copy(world:get(ids[1], "Bag"), template)
    assert_deep_copy(world:get(ids[2], "Bag"), world:get(ids[1], "Bag"))
  end)

  it("are deep-copied from defaults", function()
    world:object("Bag", { defaults = template })
    local Box = world:component("Box", { content = "any", n = "i32" }, { defaults = { content = template } })
    local a, b = world:spawn(), world:spawn()
    assert_deep_copy(world:add(a, "Bag"), world:add(b, "Bag"))
    world:set(a, Box.n, 1)
    world:set(b, Box.n, 1)
    assert_deep_copy(world:get(a, Box.content), world:get(b, Box.content))
  end)

  it("are released with their entity", function()
    world:object("Bag")
    local watch = { {}, {} }
    local a, b = world:spawn { Bag = watch[1] }, world:spawn { Bag = watch[2] }
    setmetatable(watch, { __mode = "v" })
    support.collect()
    assert.equal(2, #watch)
    world:destroy(a)
    world:remove(b, "Bag")
    support.collect()
    assert.is_nil(next(watch))
  end)
end)
