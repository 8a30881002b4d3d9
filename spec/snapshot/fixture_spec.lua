-- Snapshots of every format keep loading.
local fixture = require "spec.snapshot.fixtures"
local game = require "spec.snapshot.game"
local kin = require "kin"

-- Plays the game as it was played for the format 1 fixtures. Two of cluster 4's entities lose their parent or owner
-- while that cluster is unloaded.
local function play(script)
  local world = kin.world()
  script(world)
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
    assert(played:load((play(game))))
    local entities = world:query():ids()
    assert.same(entities, played:query():ids())
    for _, entity in ipairs(entities) do
      assert.same(world:dump(entity), played:dump(entity))
    end
  end)
end)

local Chest = {}

-- The same game, with all that format 2 has added.
local function sequel(world)
  game(world)
  world:object("Chest", {
    encode = function(chest)
      return { gold = chest.gold, next = chest.next }
    end,
    decode = function(data)
      return setmetatable(data, Chest)
    end,
  })
  world:system("idle", { update = function() end })
  world:once("furnish", function()
    local chest, gone = setmetatable({ gold = 3 }, Chest), world:spawn()
    chest.next = chest
    world:spawn_many(2, { Chest = chest })
    world:set_resource("chest", chest, { save = true })
    world:spawn({ Sees = gone }, { cluster = 4 })
    world:destroy(gone)
    world:enable("idle", false)
  end)
end

-- Returns a whole world's sections as they would be without the entry `time`, which the fixture was written before.
local function without_time(snapshot)
  local head, size, count, tail = snapshot:sub(33):match "^(.-ENTR)(..)%z%z%z%z%z%z(.)(.*)$"
  local first = assert(tail:find("\4\0\0\0time\0", 1, true))
  local length = 47
  size = size:byte(1) + 256 * size:byte(2) - length
  local counts = string.char(size % 256, math.floor(size / 256), 0, 0, 0, 0, 0, 0, count:byte() - 1)
  return head .. counts .. tail:sub(1, first - 1) .. tail:sub(first + length)
end

describe("format 2", function()
  it("is what this release writes, on every runtime", function()
    local whole, cluster = play(sequel)
    assert.equal(fixture("format-2-world"):sub(33), without_time(whole))
    assert.equal(fixture("format-2-cluster"), cluster)
  end)

  it("loads shared instances, enabled systems and unloaded clusters", function()
    local world = kin.world()
    sequel(world)
    world:enable("idle", true)
    assert(world:load(fixture("format-2-world"), { enabled = true }))
    assert.equal(fixture("format-2-world"), world:save())
    local chest, holders = world:resource("chest"), world:query("Chest"):ids()
    assert.same({ Chest, 3, 2 }, { getmetatable(chest), chest.gold, #holders })
    assert.is_true(chest.next == chest and world:get(holders[1], "Chest") == chest)
    assert.equal(chest, world:get(holders[2], "Chest"))
    assert(world:load(fixture("format-2-cluster")))
    assert(world:validate())
    assert.equal(2, world:query(kin.cluster(4)):count())
  end)
end)
