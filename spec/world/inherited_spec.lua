local kin = require "kin"
local support = require "spec.support"

local function inherit(own, parent)
  return setmetatable(own, { __index = parent })
end

describe("values that a table inherits", function()
  local world, Stats
  local GOBLIN = { hp = 30, speed = 4, name = "goblin", sprite = "not a field" }
  local CHIEF = { hp = 90, speed = 4, name = "goblin" }

  local function chief()
    return inherit({ hp = 90 }, inherit({}, GOBLIN))
  end

  before_each(function()
    world = kin.world { threads = 2 }
    Stats = world:component("Stats", { hp = "i32", speed = "i32", name = "string" })
    world:buffer("Squad", { hp = "i32", speed = "i32", name = "string" })
    world:component("Tint", { rgb = "u8[3]" })
    world:tag("Hostile")
    world:links("Friends")
  end)

  after_each(function()
    world:close()
  end)

  it("fill a component in every call that takes one", function()
    local commands = world:commands()
    local made = { world:spawn { Stats = chief() }, world:spawn_many(1, { Stats = chief() })[1] }
    for _, store in ipairs { world.set, world.add } do
      made[#made + 1] = world:spawn()
      store(world, made[#made], Stats, chief())
    end
    made[#made + 1] = world:clone(world:spawn(), { Stats = chief() })
    made[#made + 1] = world:spawn()
    commands:set(made[#made], Stats, chief())
    commands:playback()
    for _, e in ipairs(made) do
      assert.same(CHIEF, kin.copy(world:get(e, Stats)))
    end
  end)

  it("fill records and events, also in a job", function()
    local e = world:spawn { Stats = {}, Squad = { chief() } }
    local receiver = world:receiver(world:event("Born", { hp = "i32", speed = "i32", name = "string" }))
    world:send("Born", chief())
    world:query(Stats, "Squad"):each_parallel(function(self, _, squad)
      squad:push(chief())
      world:set(self, Stats, chief())
      world:send("Born", chief())
    end)
    assert.same({ Stats = CHIEF, Squad = { CHIEF, CHIEF } }, world:dump(e))
    local events = {}
    receiver:read_all(function(event)
      events[#events + 1] = { hp = event.hp, speed = event.speed, name = event.name }
    end)
    assert.same({ CHIEF, CHIEF }, events)
  end)

  it("may come from an __index function, but are not a class's methods", function()
    local asked = inherit({}, function(_, key)
      return CHIEF[key]
    end)
    assert.same(CHIEF, kin.copy(world:add(world:spawn(), Stats, asked)))
    local instance = inherit({ hp = 1 }, { speed = print })
    assert.same({ hp = 1, speed = 0, name = "" }, kin.copy(world:add(world:spawn(), Stats, instance)))
  end)

  it("give a prefab its parents' types, and the nearest wins however it names one", function()
    local Monster = { [Stats] = { hp = 1 }, Hostile = true, describe = print }
    Monster.__index = Monster
    local expected = { Stats = CHIEF, Hostile = true }
    assert.same(expected, world:dump(world:spawn(setmetatable({ Stats = CHIEF }, Monster))))
    local asked = inherit({ Stats = CHIEF }, function(_, key)
      return Monster[key]
    end)
    assert.same(expected, world:dump(world:spawn(asked)))
    assert.equal(1, world:get(world:spawn(inherit({}, getmetatable(asked).__index)), Stats.hp))
  end)

  it("fill arrays, buffers and lists", function()
    local a, b = world:spawn(), world:spawn()
    local e = world:spawn {
      Tint = { rgb = inherit({ 9 }, { 1, 2, 3 }) },
      Squad = inherit({}, { CHIEF }),
      Friends = inherit({}, { a }),
    }
    world:get(e, "Friends"):add_all(inherit({}, { b }))
    assert.same({ Tint = { rgb = { 9, 2, 3 } }, Squad = { CHIEF }, Friends = { a, b } }, world:dump(e))
    local row = world:spawn_many(2, { Stats = { hp = inherit({}, { 5, 6 }) } })
    assert.equal(6, world:get(row[2], Stats.hp))
  end)

  it("count in declarations, defaults and options", function()
    local added = 0
    local base = {
      defaults = inherit({ x = 1 }, { y = 2 }),
      on_add = function()
        added = added + 1
      end,
    }
    world:component("Point", inherit({ x = "f32" }, { y = "f32" }), inherit({}, base))
    local e = world:spawn({ Point = {} }, inherit({}, { cluster = 3 }))
    assert.same({ x = 1, y = 2 }, kin.copy(world:get(e, "Point")))
    assert.same({ 1, 3 }, { added, (select(3, world:location(e))) })

    local function move(_, point, step)
      point.x = point.x + step
    end
    world:query("Point"):schedule(move, inherit({}, { args = { 4 } })):complete()
    world:system("move", inherit({}, { query = { "Point" }, each = move }))
    world:update(2)
    assert.equal(7, world:get(e, "Point").x)
  end)

  it("are checked like its own", function()
    support.refuses(world, function()
      world:spawn { Stats = inherit({}, { hp = "many" }) }
    end, "Stats.hp")
    support.refuses(world, function()
      world:spawn { Stats = inherit({ hpp = 1 }, GOBLIN) }
    end, "no field 'hpp'")
  end)

  it("end with a table that inherits from itself, and with an __index that declares or closes", function()
    local loop = { Hostile = true }
    assert(world:has(world:spawn(inherit(loop, loop)), "Hostile"))
    local function redeclare()
      world:component("Stats", { other = "string" })
    end
    support.refuses(world, function()
      world:spawn { Stats = inherit({}, redeclare) }
    end, "declared a type again")
    support.fails(function()
      world:spawn(inherit({}, function()
        world:close()
      end))
    end, "closed")
  end)
end)
