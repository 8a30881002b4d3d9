-- Snapshots that were written in format 1 keep loading.
local kin = require "kin"
local game = require "spec.snapshot.game"

-- The fixtures were saved by kin 0.1.0 and must load for ever. Add new ones; never change these.
local function fixture(name)
  local file = assert(io.open("spec/snapshot/fixtures/" .. name .. ".hex"))
  local hex = file:read("*a"):gsub("%s", "")
  file:close()
  return (hex:gsub("..", function(digits)
    return string.char(tonumber(digits, 16))
  end))
end

-- How they were made. Two of cluster 4's entities lose their parent or owner while it is unloaded.
local function play()
  local world = kin.world()
  game(world)
  for _ = 1, 8 do
    world:update(0.1)
  end
  local mortal = world:spawn { Holds = { world:spawn({}, { cluster = 4 }) } }
  world:spawn({ Parent = mortal }, { cluster = 4 })
  local cluster = world:unload { cluster = 4 }
  world:destroy(mortal)
  return world:save(), cluster
end

describe("format 1", function()
  local world

  before_each(function()
    world = kin.world()
    game(world)
    assert(world:load(fixture("format-1-world")))
    assert(world:validate())
  end)

  it("loads every kind of type", function()
    local hero = world:singleton("Hero")
    local child, absent = world:get(hero, "Children")[1], world:get(hero, "Children")[2]
    local notes, shared = world:get(hero, "Notes"), { "shared", 2, 0.5, true }
    assert.same({
      Parent = hero,
      Path = {},
      Body = {
        x = 1.5,
        mass = 0.1,
        i8 = -128,
        i16 = -32768,
        i32 = -2147483648,
        i64 = -2 ^ 53,
        u8 = 255,
        u16 = 65535,
        u32 = 4294967295,
        awake = true,
        near = hero,
        name = "Zoë",
        extra = shared,
        axis = { 0, -1, 2 },
      },
    }, world:dump(child))
    assert.same({ { step = 1, label = "a" }, { step = 2, label = "" } }, world:get(hero, "Path"):to_table())
    assert.same({ shared, -7, "\0\255" }, { notes.list, notes[false], notes[2.5] })
    assert.is_true(notes.self == notes and notes.again == world:get(child, "Body").extra)
    assert.same({ "not_actual", "not_loaded" }, { world:status(world:get(hero, "Sees")), world:status(absent) })

    assert(world:load(fixture("format-1-cluster")))
    assert.same({ absent }, world:query(kin.cluster(4)):ids())
    assert.same({ Parent = hero }, world:dump(absent))
  end)

  it("loads resources, receivers and the schedule", function()
    assert.equal(8, world:stats().frame)
    assert.equal(5, world:resource("heard").count)
    assert.equal(1, #world:receiver("Born", "births"))
    world:once("populate", error)
  end)

  it("gives the entities that the same play gives today", function()
    local played = kin.world()
    game(played)
    assert(played:load((play())))
    local entities = world:query():ids()
    assert.same(entities, played:query():ids())
    for _, entity in ipairs(entities) do
      assert.same(world:dump(entity), played:dump(entity))
    end
  end)
end)
