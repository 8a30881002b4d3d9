-- Refs: reading and writing through them, and how long they last.
local kin = require "kin"
local support = require "spec.support"

local raises, refuses = support.raises, support.refuses

describe("a ref", function()
  local world, Position, e
  before_each(function()
    world = kin.world()
    Position = world:component("Position", { x = "f32", y = "f32" })
    e = world:spawn { Position = { x = 1, y = 2 } }
  end)

  local sources = {
    get = function()
      return world:get(e, Position)
    end,
    add = function()
      return world:add(e, Position)
    end,
    first = function()
      return (select(2, world:query(Position):first()))
    end,
    iter = function()
      local refs = {}
      for id, position in world:query(Position):iter() do
        refs[id] = position
      end
      return refs[e]
    end,
    each = function()
      local refs = {}
      world:query(Position):each(function(id, position)
        refs[id] = position
      end)
      return refs[e]
    end,
    ["a closure made in each"] = function()
      local getters = {}
      world:query(Position):each(function(id, position)
        getters[id] = function()
          return position
        end
      end)
      return getters[e]()
    end,
    ["a hook"] = function()
      local kept
      local stop = world:observe(Position, {
        on_add = function(_, position)
          kept = position
        end,
      })
      world:remove(e, Position)
      world:set(e, Position, { x = 1, y = 2 })
      stop()
      return kept
    end,
  }

  for source, fetch in pairs(sources) do
    describe("from " .. source, function()
      local ref
      before_each(function()
        world:spawn_many(3, { Position = { x = 9 } })
        ref = fetch()
      end)

      it("reads and writes in place, while the world grows", function()
        world:spawn_many(3000, { Position = { x = 7 } })
        ref.x = ref.x + ref.y
        assert.equal(3, world:get(e, Position.x))
        world:set(e, Position.y, 5)
        assert.equal(5, ref.y)
      end)

      it("is an error past its entity's death and its slot's reuse", function()
        local chunk, index = world:location(e)
        world:destroy(e)
        local heir = world:spawn { Position = { x = 8 } }
        assert.same({ chunk, index, 0 }, { world:location(heir) })
        refuses(world, function()
          ref.x = 1
        end, "Position", e)
        raises(function()
          local _ = ref.x
        end, "Position", e)
      end)

      it("is an error once the component is gone", function()
        world:remove(e, Position)
        refuses(world, function()
          ref.x = 1
        end, "Position", e)
        raises(function()
          kin.copy(ref)
        end, "Position", e)
      end)

      it("is an error once the world is closed", function()
        world:close()
        support.collect()
        local next_world = kin.world()
        next_world:component("Position", { x = "f32", y = "f32" })
        next_world:get(next_world:spawn { Position = {} }, "Position").x = 1
        raises(function()
          ref.x = 1
        end, "closed")
      end)

      it("follows its type's new fields", function()
        world:component("Position", { a = "f64", y = "f32", z = "i32" })
        ref.z = 3
        assert.same({ 0, 2, 3 }, { ref.a, ref.y, ref.z })
        raises(function()
          local _ = ref.x
        end, "Position", "x")
      end)

      it("is taken as a value, and copied to a plain table", function()
        local a, b = world:spawn { Position = ref }, world:spawn()
        world:set(b, Position, ref)
        local copy = kin.copy(ref)
        ref.x = 100
        assert.same({ x = 1, y = 2 }, copy)
        assert.is_nil(getmetatable(copy))
        assert.same({ { Position = copy }, { Position = copy } }, { world:dump(a), world:dump(b) })
      end)
    end)
  end

  it("refuses a field that is not there, and suggests the nearest", function()
    local body = world:add(e, world:component("Body", { mass = "f32" }))
    refuses(world, function()
      body.mas = 1
    end, "Body", "mas", "mass")
    raises(function()
      local _ = body.mas
    end, "Body", "mas", "mass")
    raises(function()
      local _ = body[1]
    end, "Body")
  end)

  it("is refused as the value of another type", function()
    world:component("Name", { text = "string" })
    refuses(world, function()
      world:set(e, "Name", world:get(e, Position))
    end, "Name")
  end)

  it("takes fields with any name", function()
    local fields = { ["end"] = "f32", ["two words"] = "i32", ['a"]\n'] = "u8", entity = "f32", block = "f32" }
    local ref, expected = world:add(e, world:component("Odd", fields)), {}
    for name in pairs(fields) do
      ref[name], expected[name] = #name, #name
      assert.equal(#name, ref[name])
    end
    assert.same(expected, kin.copy(ref))
  end)

  it("reads and writes a fixed array in place, within its bounds", function()
    local m = world:add(e, world:component("Matrix", { m = "f32[16]" })).m
    m[1], m[16] = 2, 3
    local ref = world:get(e, "Matrix")
    ref.m[13] = ref.m[1] + ref.m[16]
    assert.same({ 16, 5 }, { #m, m[13] })
    for _, index in ipairs { 0, 17, 1.5, "x" } do
      refuses(world, function()
        m[index] = 1
      end, "Matrix")
    end
    refuses(world, function()
      m[1] = "1"
    end, "Matrix")
    world:destroy(e)
    raises(function()
      local _ = m[1]
    end, e)
  end)
end)
