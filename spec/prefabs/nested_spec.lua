-- Entities that are nested in the values of another.
local kin = require "kin"
local random = require "spec.support.random"
local support = require "spec.support"

local refuses = support.refuses

local function new_world()
  local world = kin.world { threads = 2 }
  world:component("Item", { n = "i32" })
  world:link("In", { inverse = "Contents", acyclic = true })
  world:links("Contents", { owns = true, max = 4 })
  world:links("Holds", { fields = { slot = "string", grip = "f32" }, defaults = { grip = 1 } })
  world:link("Pet", { on_target_destroyed = "unlink" })
  world:links("Friends", { inverse = "Friends" })
  world:prefab("Bread", { Item = { n = 1 } })
  return world
end

local function chain(depth)
  return depth == 0 and {} or { Pet = chain(depth - 1) }
end

describe("nested entities", function()
  local world
  before_each(function()
    world = new_world()
  end)
  after_each(function()
    assert(world:validate())
  end)

  it("stand beside existing targets, with link records, in their root's cluster", function()
    local old = world:spawn()
    local e = world:spawn({
      Holds = { { Bread = true }, { { Item = { n = 2 }, Pet = {} }, slot = "hand" }, { old, grip = 2 } },
      Contents = {},
    }, { cluster = 3 })
    local bread, pick = support.unpack(world:targets(e, "Holds"))
    local holds = { { bread, slot = "", grip = 1 }, { pick, slot = "hand", grip = 1 }, { old, slot = "", grip = 2 } }
    assert.same({ Holds = holds, Contents = {} }, world:dump(e))
    assert.same({ Bread = true, Item = { n = 1 } }, world:dump(bread))
    assert.equal(3, select(3, world:location(world:get(pick, "Pet"))))
  end)

  it("keep their records in a prefab, also one that a script declares with the link", function()
    world = kin.world {
      read = function()
        return [[return function(world)
          world:link("HeldBy", { inverse = "Holds", fields = { slot = { "bag", "hand" }, notes = "any" } })
          world:links("Holds")
          world:prefab("Miner", { Holds = { {}, { {}, slot = "hand", notes = {} } } })
        end]]
      end,
    }
    assert(world:script("game.lua"))
    local a, b = support.unpack(world:spawn_many(2, { Miner = true }))
    local first, second =
      world:edge(a, "Holds", world:targets(a, "Holds")[2]), world:edge(b, "Holds", world:targets(b, "Holds")[2])
    assert.same({ "hand", "hand", {} }, { first.slot, second.slot, first.notes })
    assert.not_equal(first.notes, second.notes)
  end)

  it("are all stored before any hook runs, and get their hooks from the root down", function()
    local log = {}
    world:observe("Item", {
      on_add = function(e, item)
        log[#log + 1] = { item.n, world:count(), #world:walk(e, "Contents") }
      end,
    })
    local basket = { Item = { n = 8 }, Contents = { { Bread = true } } }
    world:spawn { Item = { n = 9 }, Contents = { basket, { Item = {} } } }
    assert.same({ { 9, 4, 3 }, { 8, 4, 1 }, { 1, 4, 0 }, { 0, 4, 0 } }, log)
  end)

  it("are not made at all if one cannot be", function()
    local dead, loop = support.dead(world), {}
    loop.Contents = { loop, loop }
    -- stylua: ignore
    for part, call in pairs {
      ["Item.n"] = function() world:spawn { Contents = { {}, { Item = { n = "x" } } } } end,
      ["is not alive"] = function() world:spawn { Contents = { {}, { Pet = dead } } } end,
      ["max of 4"] = function() world:spawn { Pet = { Contents = { {}, {}, {}, {}, {} } } } end,
      ["more than 64 levels"] = function() world:spawn(chain(65)) end,
      ["64 levels deep"] = function() world:spawn(loop) end,
    } do
      refuses(world, call, part)
    end
    world:prefab("Deep", chain(64))
    world:spawn { Deep = true }
    assert.equal(65, world:count())
    refuses(world, function()
      world:spawn { Pet = { Deep = true } }
    end, "64 levels deep in Deep")
  end)

  it("are not taken by calls on existing entities, or by spawn_many", function()
    local e = world:spawn()
    -- stylua: ignore
    for _, call in ipairs {
      function() world:set(e, "Pet", {}) end,
      function() world:clone(e, { Contents = { {} } }) end,
      function() world:spawn_many(2, { Contents = { {} } }) end,
    } do
      refuses(world, call, "takes an entity")
    end
  end)

  it("keep the link to their holder beside those that their prefab brings", function()
    world:prefab("Basket", { Contents = { { Bread = true } } })
    world:prefab("Loose", { In = world:spawn() })
    local egg = world:spawn { In = { Basket = true } }
    assert.equal(2, #world:targets(world:get(egg, "In"), "Contents"))
    local bag = world:spawn { Contents = { { Loose = true } } }
    assert.equal(1, #world:targets(bag, "Contents"))
  end)

  it("are recorded by commands, in jobs too, and may link to placeholders", function()
    local commands = world:commands()
    local cat = commands:spawn { Bread = true }
    local bag = commands:spawn { Holds = { { { Item = { n = 5 }, Pet = cat }, slot = "hand" } } }
    world:component("Item", { n = "f64" })
    commands:playback()
    local held = world:dump(commands:resolve(bag)).Holds[1]
    assert.same({ "hand", { Item = { n = 5 }, Pet = commands:resolve(cat) } }, { held.slot, world:dump(held[1]) })
    local function bake()
      commands:spawn { Contents = { { Bread = true } } }
    end
    world:query("Item"):schedule(bake):complete()
    commands:playback()
    assert.equal(2, world:query("Bread", "In"):count())
  end)

  it("come out the same when their links are stored directly and when hooks watch them", function()
    local function some_values(generator, depth)
      local values = { Bread = generator:chance(0.3) or nil, Item = generator:chance(0.5) and { n = depth } or nil }
      for _, name in ipairs { "In", "Contents", "Pet", "Friends" } do
        if depth < 3 and generator:chance(0.3) then
          local list = {}
          for i = 1, generator:integer(1, 3) do
            list[i] = some_values(generator, depth + 1)
          end
          values[name] = (name == "In" or name == "Pet") and list[1] or list
        end
      end
      return values
    end
    random.for_seeds(2, function(generator)
      local direct, watched = new_world(), new_world()
      for _, name in ipairs { "In", "Pet", "Friends" } do
        watched:observe(name, { on_add = function() end })
      end
      for _ = 1, 40 do
        local values = some_values(generator, 0)
        assert.equal(direct:spawn(values), watched:spawn(values))
      end
      assert(direct:validate())
      assert.same(support.state(watched), support.state(direct))
    end)
  end)
end)
