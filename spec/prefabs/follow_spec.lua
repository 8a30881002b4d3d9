-- Instances follow their prefab when it is declared again.
local kin = require "kin"
local support = require "spec.support"

local TYPES = [[
  world:component("Health", { hp = "i32", armour = "u8", speed = "f32" }, { defaults = { armour = %d } })
  world:component("Name", { text = "string", notes = "any" })
  world:tag("Angry", { on_add = world:resource("hook") })
  world:object("Brain")
  world:links("Contents")
]]

describe("the instances of a prefab", function()
  local world, text, added
  local function write(body, armour)
    text = "return function(world)\n" .. TYPES:format(armour or 1) .. body .. "\nend"
  end
  local function start(body)
    write(body)
    assert(world:script("game.lua"))
  end
  local function reload(body, armour)
    write(body, armour)
    assert(world:reload())
  end
  local function health(e)
    local ref = world:get(e, "Health")
    return { ref.hp, ref.armour }
  end
  before_each(function()
    added = {}
    world = kin.world {
      read = function()
        return text
      end,
    }
    world:set_resource("hook", function(e)
      added[#added + 1] = { e, world:get(e, "Health").hp }
    end)
  end)
  after_each(function()
    assert(world:validate())
  end)

  it("take the new value of each field that still holds the old one, defaults included", function()
    start [[world:prefab("Goblin", { Health = { hp = 10, speed = 0.1 }, Name = { text = "old" } })]]
    local fresh, hurt = world:spawn { Goblin = true }, world:spawn { Goblin = true, Health = { hp = 3 } }
    local stranger = world:spawn { Health = { hp = 10 } }
    world:get(hurt, "Name").text = "Snaga"
    reload([[world:prefab("Goblin", { Health = { hp = 20 }, Name = { text = "new" } })]], 2)
    assert.same({ { 20, 2 }, { 3, 2 }, { 10, 1 } }, { health(fresh), health(hurt), health(stranger) })
    assert.same(
      { "new", "Snaga", 0 },
      { world:get(fresh, "Name").text, world:get(hurt, "Name").text, world:get(fresh, "Health").speed }
    )
  end)

  it("go by all their own prefabs", function()
    local others = [[
      world:prefab("Chief", { Health = { hp = 50 } }, { extends = "Goblin" })
      world:prefab("Plated", { Health = { armour = 1 } })
    ]]
    start([[world:prefab("Goblin", { Health = { hp = 10 } })]] .. others)
    local chief, hurt = world:spawn { Chief = true }, world:spawn { Chief = true, Health = { hp = 10 } }
    local plated = world:spawn { Goblin = true, Plated = true }
    reload([[world:prefab("Goblin", { Health = { hp = 20, armour = 7 } })]] .. others)
    assert.same({ { 50, 7 }, { 10, 7 }, { 20, 1 } }, { health(chief), health(hurt), health(plated) })
  end)

  it("gain components and tags with their hooks, and nothing else", function()
    start [[world:prefab("Goblin", { Health = { hp = 10 } })]]
    local e, named = world:spawn { Goblin = true }, world:spawn { Goblin = true, Name = {}, Angry = true }
    world:remove(named, "Health")
    added = {}
    reload [[
      world:prefab("Monster", { Name = { text = "it" } })
      local values = { Health = { hp = 20 }, Angry = true, Brain = {}, Contents = { {} } }
      world:prefab("Goblin", values, { extends = "Monster" })
    ]]
    local expected = {
      Goblin = true,
      Monster = true,
      Angry = true,
      Name = { text = "it" },
      Health = { hp = 20, armour = 1, speed = 0 },
    }
    assert.same(expected, world:dump(e))
    assert.same({ Goblin = true, Monster = true, Angry = true, Name = { text = "" } }, world:dump(named))
    assert.same({ { e, 20 } }, added)
    reload [[world:prefab("Monster", {}) world:prefab("Goblin", {})]]
    assert.same(expected, world:dump(e))
  end)

  it("stay as they are if the reload fails", function()
    start [[world:prefab("Goblin", { Health = { hp = 10 }, Name = { text = "old" } })]]
    local e = world:spawn { Goblin = true }
    world:set(e, "Contents", world:spawn_many(2, {}))
    local before = support.state(world)
    local changed = [[world:prefab("Goblin", { Health = { hp = 20 }, Name = { text = "new" }, Angry = true })]]
    for _, fault in ipairs { "error('typo')", "world:link('In', { inverse = 'Health' })" } do
      write(changed .. fault)
      assert.is_nil((world:reload()))
      assert.same(before, support.state(world))
    end
    assert.same({ {}, { 10, 1 } }, { added, health(world:spawn { Goblin = true }) })
  end)

  it("compare the tables in `any` fields by their contents", function()
    local script = [[local t = { %d, { x = 1 } }; t.own = t; world:prefab("Goblin", { Name = { notes = t } })]]
    start(script:format(1))
    local a, b, c = support.unpack(world:spawn_many(3, { Goblin = true }))
    world:get(c, "Name").notes[2].y = 2
    local held = world:get(a, "Name").notes
    reload(script:format(1) .. " ")
    assert.equal(held, world:get(a, "Name").notes)
    reload(script:format(2))
    local first, second, third = world:get(a, "Name").notes, world:get(b, "Name").notes, world:get(c, "Name").notes
    assert.same({ 2, 2, 1 }, { first[1], second[1], third[1] })
    assert.not_equal(first, second)
  end)

  it("follow in a field that the same reload adds or retypes", function()
    start [[world:component("Stats", { a = "u8" }) world:prefab("P", { Stats = { a = 2 } })]]
    local e = world:spawn { P = true }
    reload [[
      world:component("Stats", { a = "f64", b = { "x", "y" } })
      world:prefab("P", { Stats = { a = 2.5, b = "y" } })
    ]]
    assert.same({ a = 2.5, b = "y" }, world:dump(e).Stats)
  end)

  it("follow a declaration outside a script, which queries and indexes see", function()
    start ""
    local Name = world:type("Name")
    world:prefab("Goblin", { Name = { text = "old" } })
    local e = world:spawn { Goblin = true }
    assert.equal(e, world:find(Name.text, "old"))
    world:prefab("Goblin", { Name = { text = "new" } })
    assert.same({ e }, { world:find(Name.text, "new"), world:find(Name.text, "old") })
  end)
end)
