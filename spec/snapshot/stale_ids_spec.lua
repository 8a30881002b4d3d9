-- An id in a copied entity never comes to name an entity other than the one that it stood for.
local kin = require "kin"

local function new_world()
  local world = kin.world()
  world:component("Aim", { at = "entity" })
  world:buffer("Seen", { who = "entity" })
  world:link("Follows")
  world:links("Knows")
  return world
end

local function naming(id)
  return { Aim = { at = id }, Seen = { { who = id } }, Follows = id, Knows = { id } }
end

local function copy(world, data, e)
  return world:dump(assert(world:load(data, { as_new = true }))[e])
end

local NAMING_NOBODY = { Aim = {}, Seen = { {} } }

describe("an id in an as_new copy", function()
  for name, scope in pairs { world = {}, cluster = { cluster = 1 }, chunk = { chunk = 2 } } do
    it("is cleared if it was dead in a saved " .. name .. ", and is alive or yet to come here", function()
      local source = new_world()
      local dead = source:spawn_many(50, {})[50]
      local e = source:spawn(naming(dead), { cluster = 1 })
      source:destroy(dead)
      local data, crowded = source:save(scope), new_world()
      crowded:spawn_many(50, {})
      assert.is_true(crowded:alive(dead))
      assert.same(NAMING_NOBODY, copy(crowded, data, e))
      assert.same(NAMING_NOBODY, copy(new_world(), data, e))
    end)
  end

  it("is cleared if a rollback has brought its entity back", function()
    local world = new_world()
    local mortal = world:spawn()
    local before = world:save()
    local e = world:spawn(naming(mortal), { cluster = 1 })
    world:destroy(mortal)
    local data = world:save { cluster = 1 }
    assert(world:load(before))
    assert.same(NAMING_NOBODY, copy(world, data, e))
  end)

  it("is cleared if it lay outside the snapshot, and this world has yet to issue it", function()
    local source = new_world()
    local e = source:spawn(naming(source:spawn_many(50, {})[50]), { cluster = 1 })
    assert.same(NAMING_NOBODY, copy(new_world(), source:save { cluster = 1 }, e))
  end)

  it("stays if it names an unsaved entity, loaded or not, and in a field if it is dead for good", function()
    local world = new_world()
    local outsider = world:spawn({}, { cluster = 2 })
    local e = world:spawn(naming(outsider), { cluster = 1 })
    local part = world:save { cluster = 1 }
    assert.same(naming(outsider), copy(world, part, e))
    local away = world:unload { cluster = 2 }
    assert.same(naming(outsider), copy(world, world:save(), e))
    assert(world:load(away))
    world:destroy(outsider)
    assert.same({ Aim = { at = outsider }, Seen = { { who = outsider } } }, copy(world, part, e))
  end)

  it("stays if it is the default of a field that the snapshot lacks", function()
    local source, world = new_world(), kin.world()
    local e, home = source:spawn { Aim = {} }, world:spawn()
    world:component("Aim", { at = "entity", home = "entity" }, { defaults = { home = home } })
    assert.same({ Aim = { home = home } }, copy(world, source:save(), e))
  end)
end)
