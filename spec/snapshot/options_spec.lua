-- The options `keep`, `enabled` and `ids` of a load.
local kin = require "kin"
local support = require "spec.support"

describe("keep", function()
  local world, log

  local function note(word)
    return function(e)
      log[#log + 1] = { word, e }
    end
  end

  before_each(function()
    world, log = kin.world(), {}
    world:component("Health", { hp = "i32" })
    world:component("Mesh", { id = "i32", name = "string" }, { on_load = note "load", on_unload = note "unload" })
    world:object("Sprite", { save = false })
    world:buffer("Trail", { label = "string" })
    world:tag("Selected")
    world:link("Parent")
  end)

  it("leaves the current values of every kind, saved or not, with no hooks", function()
    local e = world:spawn { Health = { hp = 1 }, Mesh = { id = 1, name = "old" }, Trail = { { label = "a" } } }
    local data, sprite = world:save(), function() end
    world:set(e, "Health", { hp = 2 })
    world:set(e, "Mesh", { id = 2, name = "new" })
    world:set(e, "Trail", { { label = "b" }, { label = "c" } })
    world:set(e, "Sprite", sprite)
    world:add(e, "Selected")
    assert.is_true(world:load(data, { keep = { "Mesh", "Sprite", "Trail", "Selected", "Mesh" } }))
    assert(world:validate())
    assert.same({
      Health = { hp = 1 },
      Mesh = { id = 2, name = "new" },
      Trail = { { label = "b" }, { label = "c" } },
      Sprite = sprite,
      Selected = true,
    }, world:dump(e))
    assert.same({}, log)
  end)

  it("loads and unloads as usual the entities that lack the type, or are alive only before or after", function()
    local lacking, dead = world:spawn { Mesh = { id = 1 } }, world:spawn { Mesh = { id = 2 } }
    local data = world:save()
    world:remove(lacking, "Mesh")
    world:destroy(dead)
    local successor, late = world:spawn { Mesh = { id = 3 } }, world:spawn { Mesh = { id = 4 } }
    assert(world:load(data, { keep = { "Mesh" } }))
    assert(world:validate())
    assert.same({ 1, 2, 2 }, { world:get(lacking, "Mesh").id, world:get(dead, "Mesh").id, world:count() })
    assert.same({ { "unload", successor }, { "unload", late }, { "load", lacking }, { "load", dead } }, log)
  end)

  it("keeps what the on_unload hooks of other types have written, in time for their on_load", function()
    local seen
    world:tag("Watcher", {
      on_unload = function(e)
        world:set(e, "Sprite", "late")
      end,
      on_load = function(e)
        seen = world:get(e, "Sprite")
      end,
    })
    world:spawn { Watcher = true }
    assert(world:load(world:save(), { keep = { "Sprite" } }))
    assert.equal("late", seen)
  end)

  it("refuses links, junk, and loads that do not replace the world", function()
    world:spawn { Mesh = {} }
    local data, part = world:save(), world:save { cluster = 0 }
    for reason, options in pairs {
      Parent = { keep = { "Parent" } },
      Absent = { keep = { "Absent" } },
      ["a list of types"] = { keep = { Mesh = true } },
      ["must be a table"] = { keep = "Mesh" },
      ["'keep' cannot be combined"] = { keep = { "Mesh" }, as_new = true },
      ["'enabled' cannot be combined"] = { enabled = true, as_new = true },
      ["'ids' needs 'as_new'"] = { ids = {} },
    } do
      support.raises(function()
        world:load(data, options)
      end, reason)
    end
    assert.matches("'keep' is only for", select(2, world:load(part, { keep = { "Mesh" } })))
    assert.matches("'enabled' is only for", select(2, world:load(part, { enabled = true })))
    assert.same({ data, {} }, { world:save(), log })
  end)
end)

describe("enabled", function()
  local function new_world(names)
    local world, ran = kin.world(), {}
    for _, name in ipairs(names) do
      world:system(name, {
        update = function()
          ran[#ran + 1] = name
        end,
      })
    end
    return world, function()
      world:update(1)
      return support.take(ran)
    end
  end

  it("restores the systems that the snapshot knows, and only when asked", function()
    local saved = new_world { "on", "off", "gone" }
    saved:enable("off", false)
    local world, run = new_world { "on", "off", "new", "new and off" }
    world:enable("on", false)
    world:enable("new and off", false)
    assert(world:load(saved:save()))
    assert.same({ "off", "new" }, run())
    assert(world:load(saved:save(), { enabled = true }))
    assert.same({ "on", "new" }, run())
  end)

  it("changes nothing if the load fails", function()
    local saved = new_world { "a" }
    saved:enable("a", false)
    saved:spawn { [saved:tag("Unknown")] = true }
    local world, run = new_world { "a" }
    assert.is_nil((world:load(saved:save(), { enabled = true })))
    assert.same({ "a" }, run())
  end)

  it("is saved alike whatever the order of declaration", function()
    assert.equal(new_world({ "a", "b" }):save(), new_world({ "b", "a" }):save())
  end)
end)

describe("ids", function()
  it("is filled before on_load, and so also when that raises", function()
    local world, ids, original, seen = kin.world(), {}, nil, nil
    world:tag("Moody", {
      on_load = function()
        seen = ids[original]
        error("not today")
      end,
    })
    original = world:spawn { Moody = true }
    support.fails(function()
      world:load(world:save(), { as_new = true, ids = ids })
    end, "not today")
    assert.same({ original, seen }, world:query("Moody"):ids())
    assert.same({ [original] = seen }, ids)
  end)

  it("is what the load returns", function()
    local world, ids = kin.world(), {}
    local e = world:spawn()
    assert.equal(ids, world:load(world:save(), { as_new = true, ids = ids }))
    assert.is_true(world:alive(ids[e]))
  end)
end)
