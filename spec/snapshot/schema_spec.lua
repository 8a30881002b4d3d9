-- Loading into a world whose types or link rules differ from the saved ones.
local kin = require "kin"

-- Saves one entity with a component called Stats.
local function saved(fields, value, options)
  local world = kin.world()
  world:component("Stats", fields, options)
  local e = world:spawn { Stats = value }
  return world:save(), e
end

local function refused(world, data, pattern)
  world:spawn()
  local before = world:save()
  local ok, message = world:load(data)
  assert.is_nil(ok)
  assert.matches(pattern, message)
  assert.equal(before, world:save())
end

describe("loading into other declarations", function()
  local world

  before_each(function()
    world = kin.world()
  end)

  it("matches fields by name, converts numbers and fills in defaults", function()
    local data, e = saved({ hp = "u8", speed = "f32", gone = "string" }, { hp = 7, speed = 2, gone = "x" })
    world:component("Stats", { hp = "f64", speed = "i16", armour = "i32" }, { defaults = { armour = 3 } })
    assert(world:load(data))
    assert.same({ Stats = { hp = 7, speed = 2, armour = 3 } }, world:dump(e))
  end)

  it("fails on a number that does not fit", function()
    world:component("Stats", { hp = "u8" })
    refused(world, saved({ hp = "i32" }, { hp = 300 }), "Stats.*hp")
  end)

  it("matches a type by its guid before its name", function()
    local data, e = saved({ hp = "u8" }, { hp = 7 }, { guid = "g1" })
    world:component("Stats", { hp = "u8" })
    world:component("Health", { hp = "u8" }, { guid = "g1" })
    assert(world:load(data))
    assert.same({ Health = { hp = 7 } }, world:dump(e))
  end)

  it("lets a type gain a guid, but tells two guids apart", function()
    world:component("Stats", { hp = "u8" }, { guid = "g1" })
    assert(world:load((saved({ hp = "u8" }, {}))))
    refused(world, saved({ hp = "u8" }, {}, { guid = "g2" }), "unknown type 'Stats' with the guid g2")
  end)

  it("fails on an unknown type, unless it is to be skipped", function()
    local data, e = saved({ hp = "u8" }, {})
    refused(world, data, "unknown type 'Stats'.*skip_unknown")
    assert(world:load(data, { skip_unknown = true }))
    assert.same({}, world:dump(e))
  end)

  it("fails on a type of another kind", function()
    world:buffer("Stats", { hp = "u8" })
    refused(world, saved({ hp = "u8" }, {}), "'buffer'.*'component'")
  end)

  it("migrates components, buffers and objects whose version differs", function()
    local old = kin.world()
    old:component("Stats", { hp = "u8" }, { version = 1 })
    old:buffer("Log", { hp = "u8" }, { version = 1 })
    old:object("Data", { version = 1 })
    local e = old:spawn { Stats = { hp = 1 }, Log = { { hp = 2 }, { hp = 3 } }, Data = { hp = 4 } }
    local options = {
      version = 2,
      migrate = function(value, version)
        return { health = value.hp * 10 + version }
      end,
    }
    world:component("Stats", { health = "i32" }, options)
    world:buffer("Log", { health = "i32" }, options)
    world:object("Data", options)
    local expected = { Stats = { health = 11 }, Log = { { health = 21 }, { health = 31 } }, Data = { health = 41 } }
    assert(world:load(old:save()))
    assert.same(expected, world:dump(e))
    assert(world:load(world:save()))
    assert.same(expected, world:dump(e))
  end)

  it("migrates even if the fields are the same", function()
    local data, e = saved({ hp = "u8" }, { hp = 7 })
    world:component("Stats", { hp = "u8" }, {
      version = 1,
      migrate = function(old)
        return { hp = old.hp * 2 }
      end,
    })
    assert(world:load(data))
    assert.equal(14, world:get(e, "Stats").hp)
  end)

  it("fails if a migration raises or returns what does not fit", function()
    for pattern, result in pairs { ["too old"] = false, ["0 to 255"] = { hp = -1 }, ["a table"] = 5 } do
      world:component("Stats", { hp = "u8" }, {
        version = 2,
        migrate = function()
          return assert(result, "too old")
        end,
      })
      refused(world, saved({ hp = "u8" }, {}), pattern)
    end
  end)

  describe("with other link rules", function()
    local old, a, b, c

    before_each(function()
      old = kin.world()
      old:link("Parent")
      a = old:spawn()
      b, c = old:spawn { Parent = a }, old:spawn { Parent = a }
    end)

    it("builds an inverse that is new or was not saved", function()
      world:link("Parent", { inverse = "Children" })
      world:links("Children", { save = false })
      for _ = 1, 2 do
        assert(world:load(old:save()))
        assert.same({ b, c }, world:targets(a, "Children"))
        old = world
      end
    end)

    it("applies a new rule for dead targets", function()
      old:destroy(a)
      world:link("Parent", { on_target_destroyed = "unlink" })
      assert(world:load(old:save()))
      assert.same({}, world:dump(b))
      world:link("Parent", { on_target_destroyed = "destroy" })
      assert(world:load(old:save()))
      assert.equal(0, world:count())
    end)

    it("fails if the links cannot obey them", function()
      world:link("Parent", { inverse = "Child" })
      refused(world, old:save(), "until its inverse Child is declared")
      world:link("Child")
      refused(world, old:save(), "both claim the Child")

      old:set(a, "Parent", c)
      world = kin.world()
      world:link("Parent", { acyclic = true })
      refused(world, old:save(), "cycle")
    end)
  end)
end)
