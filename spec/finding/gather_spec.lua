-- Copying the fields of matches into a kin.array.
local kin = require "kin"
local random = require "spec.support.random"
local support = require "spec.support"

describe("gather", function()
  local world, Position, Sprite

  before_each(function()
    world = kin.world { threads = 2 }
    Position = world:component("Position", { x = "f32", y = "f32", name = "string" })
    Sprite = world:component("Sprite", { frame = "u16", pose = { "idle", "walk" }, tint = "u8[3]" })
  end)

  after_each(function()
    world:close()
  end)

  local function items(array)
    local copy = {}
    for i = 1, #array do
      copy[i] = array[i]
    end
    return copy
  end

  it("writes one match after another, and leaves the rest of the array", function()
    world:spawn { Position = { x = 1.5, y = 9 }, Sprite = { frame = 7, pose = "walk", tint = { 1, 2, 3 } } }
    world:spawn { Position = { x = -2, y = 8 }, Sprite = {} }
    local array = kin.array("f32", 13)
    array[13] = 99
    assert.equal(2, world:query(Position):gather(array, Position.x, Sprite.pose, Sprite.tint, Sprite.frame))
    assert.same({ 1.5, 1, 1, 2, 3, 7, -2, 0, 0, 0, 0, 0, 99 }, items(array))
    assert.equal(2, world:query(kin.order(Position.y)):gather(array, Position.x))
    assert.same({ -2, 1.5 }, { array[1], array[2] })
    assert.equal(0, world:query(kin.none(Position)):gather(kin.array("u8", 0), Position.x))
  end)

  it("agrees with reading each field, for every pair of types", function()
    local names, fields = { "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32" }, {}
    for _, name in ipairs(names) do
      fields[name] = name
    end
    local All, Skip, rng = world:component("All", fields), world:tag("Skip"), random.new(1)
    for i = 1, 1500 do
      local values = {}
      for _, name in ipairs(names) do
        values[name] = rng:integer(0, 127)
      end
      local e = world:spawn { All = values }
      if i > 900 and rng:chance(0.3) then
        world:add(e, Skip)
      end
    end
    for i, name in ipairs(names) do
      for _, order in ipairs { kin.all(All), kin.order(All.u8) } do
        local q, chosen = world:query(order, kin.none(Skip)), {}
        for at = 1, i == 1 and 3 or rng:pick { 1, 2, 3, 4, 9 } do
          chosen[at] = All[names[(i + at) % #names + 1]]
        end
        local array, at = kin.array(name, 1500 * #chosen), 0
        assert.equal(q:count(), q:gather(array, support.unpack(chosen)))
        for _, e in ipairs(q:ids()) do
          for _, field in ipairs(chosen) do
            at = at + 1
            assert(array[at] == world:get(e, field), name)
          end
        end
      end
    end
  end)

  it("writes nothing and makes no walk after an error", function()
    world:spawn { Position = { x = 1 }, Sprite = {} }
    local e = world:spawn { Position = { x = 2 } }
    local q, array = world:query(Position, kin.changed(Position)), kin.array("u8", 3)
    local function refused(text, ...)
      local fields = { ... }
      support.raises(function()
        q:gather(array, support.unpack(fields))
      end, text)
      assert.same({ { 0, 0, 0 }, 2 }, { items(array), q:count() })
    end
    refused("4 numbers", Position.x, Position.y)
    refused("has no Sprite", Sprite.frame)
    refused("Position.name", Position.name)
    refused("a field", Position)
    refused("fields")
    for _, value in ipairs { 256, -1, 0.5, 0 / 0, 1 / 0 } do
      world:set(e, Position.x, value)
      refused("does not fit", Position.x)
    end
    support.raises(function()
      q:gather({}, Position.x)
    end, "array")
    world:set(e, Position.x, 255)
    assert.same({ 2, 0 }, { q:gather(array, Position.x), q:gather(array, Position.x) })
    assert.same({ 1, 255, 0 }, items(array))
  end)

  it("leaves out hidden entities, and waits for the jobs that use its fields or its array", function()
    world:spawn { Position = { x = 1 }, [world:tag("Off", { hides = true })] = true }
    world:spawn { Position = { x = 2 }, Sprite = {} }
    local array = kin.array("f64", 1)
    world:query(Sprite):schedule(function()
      array[1] = -1
    end, { writes = { array } })
    world:query(Position):schedule(function(_, position)
      position.x = position.x * 10
    end)
    assert.equal(1, world:query():gather(array, Position.x))
    assert.equal(20, array[1])
  end)

  it("gives LuaJIT the array's memory", function()
    local array = kin.array("f32", 2)
    if not jit then
      return support.raises(function()
        array:pointer()
      end, "LuaJIT")
    end
    world:spawn { Position = { x = 1, y = 2 } }
    world:query(Position):gather(array, Position.x, Position.y)
    local cells = array:pointer()
    assert.is_true(require("ffi").istype("float *", cells))
    cells[0] = cells[1] + 1
    assert.same({ 3, 2 }, items(array))
  end)
end)
