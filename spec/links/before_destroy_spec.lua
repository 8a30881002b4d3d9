-- The hook that runs before an entity's dependants are chosen.
local kin = require "kin"
local support = require "spec.support"

describe("before_destroy", function()
  local world, log, act
  local function hook(e, cause, link)
    log[#log + 1] = { e, cause, link }
    act(e)
  end
  local function note_death(e)
    log[#log + 1] = e
  end
  before_each(function()
    world, log = kin.world(), {}
    function act() end
    world:tag("Mortal", { before_destroy = hook })
    world:tag("Mourned", { on_delete = note_death })
    world:link("Parent", { inverse = "Children", on_target_destroyed = "destroy" })
    world:links("Children")
    world:links("Owns", { owns = true })
    world:link("Serves", { on_target_destroyed = "destroy" })
  end)
  after_each(function()
    assert(world:validate())
  end)

  it("runs for holders first, with the cause and the link, and dependants still die first", function()
    local sword = world:spawn { Mortal = true, Mourned = true }
    local king = world:spawn { Mortal = true, Mourned = true, Owns = { sword } }
    local prince = world:spawn { Mourned = true, Parent = king }
    local page = world:spawn { Mortal = true, Mourned = true, Serves = prince }
    local heir = world:spawn { Mortal = true, Mourned = true, Parent = page }
    world:destroy(king)
    local hooks = { { king }, { sword, king, "Owns" }, { page, prince, "Serves" }, { heir, page, "Parent" } }
    assert.same({ hooks[1], hooks[2], hooks[3], hooks[4], heir, page, prince, sword, king }, log)
  end)

  it("saves what it unlinks or moves, but not its own entity", function()
    local ground, bag = world:spawn(), world:spawn { Mortal = true }
    local items = world:spawn_many(3, { Parent = bag })
    function act(e)
      world:set(items[1], "Parent", ground)
      world:unrelate(e, "Children", items[2])
      world:remove(e, "Mortal")
    end
    world:destroy(bag)
    assert.same({ ground, items[1], items[2] }, world:query():ids())
  end)

  it("runs once for a link type, and for observers after the type's own", function()
    world:links("Likes", { before_destroy = hook })
    local stop = world:observe("Likes", { before_destroy = note_death })
    local a = world:spawn { Likes = world:spawn_many(3, {}) }
    local b = world:clone(a)
    world:destroy(a)
    stop()
    world:destroy(b)
    assert.same({ { a }, a, { b } }, log)
  end)

  it("runs in a world with no links or other hooks, from a hot loop too", function()
    local plain, count = kin.world(), 0
    plain:component("Position", { x = "f32" })
    plain:observe("Position", {
      before_destroy = function()
        count = count + 1
      end,
    })
    for _ = 1, 300 do
      plain:destroy(plain:spawn { Position = { x = 1 } })
    end
    assert.equal(300, count)
  end)

  it("gives no cause to the matches of a query, or to what deep_destroy reaches", function()
    local root = world:spawn { Mourned = true }
    local child = world:spawn { Mourned = true, Mortal = true, Parent = root }
    local leaf = world:spawn { Mourned = true, Parent = child }
    assert.equal(3, world:query("Mourned"):destroy())
    assert.same({ { child }, leaf, child, root }, support.take(log))
    world:link("Next")
    local last = world:spawn { Mortal = true }
    local first = world:spawn { Mortal = true, Next = last }
    world:deep_destroy(first, "Next")
    assert.same({ { first }, { last } }, log)
  end)

  it("never nests, and leaves the dependants alone until it has run", function()
    local a, b = world:spawn { Mortal = true }, world:spawn { Mortal = true }
    local child = world:spawn { Parent = b }
    function act(e)
      if e == a then
        world:destroy(b)
        assert.equal("ok", world:try_add_item(child, "Owns", world:spawn()))
        note_death("returned")
      end
    end
    world:destroy(a)
    assert.same({ { a }, "returned", { b } }, log)
    assert.equal(0, world:count())
  end)

  it("raises its error once the cascade has finished", function()
    local root = world:spawn { Mortal = true }
    world:spawn { Mortal = true, Parent = root }
    function act()
      error("too young")
    end
    support.fails(function()
      world:destroy(root)
    end, "too young", "in before_destroy of Mortal")
    assert.same({ 2, 0 }, { #log, world:count() })
  end)

  it("uses no stack for a deep cascade", function()
    local root = world:spawn { Mortal = true }
    local last = root
    for _ = 1, 20000 do
      last = world:spawn { Mortal = true, Parent = last }
    end
    world:destroy(root)
    assert.same({ 20001, 0 }, { #log, world:count() })
  end)

  it("does not run for the entities that close, load and unload free", function()
    world:spawn({ Mortal = true, Mourned = true }, { cluster = 1 })
    assert(world:load(world:unload { cluster = 1 }))
    assert(world:load(world:save()))
    assert.same({}, log)
    world:close()
    assert.equal("number", type(log[1]))
    assert.equal(1, #log)
    world = kin.world()
  end)

  it("names the link but no cause when a rule destroys after a load", function()
    world:links("Keeps", { owns = true })
    local king, far = world:spawn(), { cluster = 1 }
    local child = world:spawn({ Mortal = true, Parent = king }, far)
    local servant = world:spawn({ Mortal = true, Serves = king }, far)
    local pet = world:spawn({ Mortal = true }, far)
    world:relate(king, "Keeps", pet)
    local data = world:unload(far)
    world:destroy(king)
    assert(world:load(data))
    assert.same({ { pet, nil, "Keeps" }, { child, nil, "Parent" }, { servant, nil, "Serves" } }, log)
  end)

  it("runs before the link's on_delete when a new rule destroys the holder", function()
    world:link("Haunts")
    local ghost = world:spawn { Haunts = support.dead(world) }
    world:link("Haunts", { on_target_destroyed = "destroy", before_destroy = hook, on_delete = note_death })
    assert.same({ { ghost, nil, "Haunts" }, ghost }, log)
  end)
end)
