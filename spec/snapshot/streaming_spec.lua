-- Unloading clusters and chunks, and loading them back or as copies.
local kin = require "kin"
local support = require "spec.support"

local PARENTS, CHILDREN = 1, 2

local function family(rule, options)
  local world = kin.world()
  world:component("Name", { text = "string", friend = "entity" }, options)
  world:link("Parent", { inverse = "Children", on_target_destroyed = rule, acyclic = true })
  world:links("Children", { ordered = true })
  local parent = world:spawn({ Name = { text = "parent" } }, { cluster = PARENTS })
  local children = world:spawn_many(3, { Name = { friend = parent }, Parent = parent }, { cluster = CHILDREN })
  return world, parent, children
end

describe("unloading", function()
  it("refuses to save or unload a cluster again before it has returned", function()
    local world, _, children = family()
    local away = world:unload { cluster = CHILDREN }
    local newcomer = world:spawn({}, { cluster = CHILDREN })
    assert(world:load(world:save()))
    for _, method in ipairs { "save", "unload" } do
      support.raises(function()
        world[method](world, { cluster = CHILDREN })
      end, "cluster 2 is not loaded")
    end
    assert(world:load(away))
    assert(world:load(world:unload { cluster = CHILDREN }))
    assert.is_true(world:alive(children[1]) and world:alive(newcomer))
  end)

  it("takes the rest of a cluster after one of its chunks", function()
    local world = kin.world()
    world:spawn_many(1500, {}, { cluster = 1 })
    local chunk = world:unload { chunk = 1 }
    assert(world:load(world:save()))
    assert(world:load(world:unload { cluster = 1 }))
    assert(world:load(chunk))
    assert.equal(1500, world:count())
  end)

  it("refuses an older snapshot that lacks one of the cluster's chunks", function()
    local world = kin.world()
    world:spawn_many(1024, {}, { cluster = 1 })
    local older = world:save { cluster = 1 }
    world:spawn({}, { cluster = 1 })
    local away = world:unload { cluster = 1 }
    assert.matches("out of date", select(2, world:load(older)))
    assert(world:load(away))
    assert.equal(1025, world:count())
  end)

  it("leaves both sides whole, whichever goes and in whatever order they return", function()
    for _, order in ipairs { { 1, -1 }, { 2, -2 }, { 1, 2, -1, -2 }, { 1, 2, -2, -1 }, { 2, 1, -2, -1 } } do
      local world = family("destroy")
      local before, away = world:save(), {}
      for _, cluster in ipairs(order) do
        if cluster > 0 then
          away[cluster] = world:unload { cluster = cluster }
        else
          assert.is_true(world:load(away[-cluster]))
        end
        assert(world:validate())
      end
      assert.equal(before, world:save())
    end
  end)

  it("keeps ids reserved, and links to them", function()
    local world, parent, children = family("destroy")
    local data = world:unload { cluster = PARENTS }
    assert.same({ "not_loaded", false, 3 }, { world:status(parent), world:alive(parent), world:count() })
    assert.equal(parent, world:get(children[1], "Parent"))
    assert.equal("not_loaded", world:try_add_item(parent, "Children", children[1]))
    for _, e in ipairs(world:spawn_many(2000, {}, { cluster = PARENTS })) do
      assert(e ~= parent)
    end
    assert(world:load(data))
    assert.equal("parent", world:get(parent, "Name").text)
  end)

  it("takes a chunk as world:location numbers it", function()
    local world, parent, children = family("destroy")
    local data = world:unload { chunk = (world:location(children[1])) }
    assert.same({ "ok", "not_loaded" }, { world:status(parent), world:status(children[1]) })
    assert(world:load(data))
    assert.equal(4, world:count())
  end)

  it("frees memory", function()
    local world = family("destroy")
    world:spawn_many(20000, { Name = { text = "a long enough name" } }, { cluster = CHILDREN })
    local before = world:stats().bytes
    world:unload { cluster = CHILDREN }
    assert.is_true(world:stats().bytes < before / 4)
  end)

  it("lasts across a whole-world save", function()
    local world, parent, children = family("destroy")
    local data = world:unload { cluster = CHILDREN }
    local other = family("destroy")
    assert(other:load(world:save()))
    assert.equal("not_loaded", other:status(children[1]))
    assert(other:load(data))
    assert.same(children, other:targets(parent, "Children"))
  end)

  it("refuses what is unloaded already, and gives an empty snapshot of an empty cluster", function()
    local world = family("destroy")
    world:unload { cluster = PARENTS }
    support.refuses(world, function()
      world:unload { cluster = PARENTS }
    end, "cluster 1 is not loaded")
    assert.is_true(world:load(world:unload { cluster = 77 }))
  end)

  it("invalidates refs until the entity is loaded again", function()
    local world, parent = family("destroy")
    local ref = world:get(parent, "Name")
    world:unload { cluster = PARENTS }
    assert.has_error(function()
      return ref.text
    end)
  end)

  it("saves what on_unload writes, and runs neither on_add nor on_delete", function()
    local log = {}
    local options = support.logging(log, "Name")
    function options.on_unload(_, name)
      name.text = name.text .. " slept"
    end
    function options.on_load(_, name)
      name.text = name.text .. " and woke"
    end
    local world, parent = family("destroy", options)
    support.take(log)
    assert(world:load(world:unload { cluster = PARENTS }))
    assert.equal("parent slept and woke", world:get(parent, "Name").text)
    assert.same({}, log)
  end)

  it("saves the tables of objects as on_unload leaves them", function()
    local world = kin.world()
    world:object("Data", {
      on_unload = function(_, data)
        data.kept, data.added = data.dropped, { 3 }
        data.dropped = nil
      end,
    })
    local e = world:spawn { Data = { dropped = { 1, { 2 } } } }
    assert(world:load(world:unload { cluster = 0 }))
    assert.same({ kept = { 1, { 2 } }, added = { 3 } }, world:get(e, "Data"))
  end)

  it("is cancelled if on_unload raises, since the snapshot would be lost with the error", function()
    local loads = 0
    local world, parent = family("destroy", {
      on_unload = function()
        error("stuck")
      end,
      on_load = function()
        loads = loads + 1
      end,
    })
    support.fails(function()
      world:unload { cluster = PARENTS }
    end, "stuck", "on_unload")
    assert.same({ "ok", 1 }, { world:status(parent), loads })
  end)
end)

describe("a returning cluster", function()
  it("needs its own reserved ids", function()
    local world = family("destroy")
    local early = world:save { cluster = CHILDREN }
    assert.matches("loaded already", select(2, world:load(early)))
    assert.matches("no reserved id", select(2, kin.world():load(early, { skip_unknown = true })))
    world:spawn({}, { cluster = CHILDREN })
    local data = world:unload { cluster = CHILDREN }
    assert.matches("out of date", select(2, world:load(early)))
    assert(world:load(data))
  end)

  for rule, outcome in pairs { destroy = "not_actual", unlink = "ok", keep = "ok" } do
    it("applies '" .. rule .. "' for a parent that died meanwhile", function()
      local world, parent, children = family(rule)
      local grandchild = world:spawn { Parent = children[1] }
      local data = world:unload { cluster = CHILDREN }
      world:destroy(parent)
      assert.is_true(world:alive(grandchild))
      assert(world:load(data))
      assert.same({ outcome, outcome }, { world:status(children[1]), world:status(grandchild) })
      assert.equal(rule == "keep" and parent or nil, world:get(children[1], "Parent"))
      assert(world:validate())
    end)
  end

  for name, rules in pairs { destroy = { { on_target_destroyed = "destroy" }, {} }, owns = { {}, { owns = true } } } do
    describe("under '" .. name .. "' with an inverse", function()
      local world, parent, kept, left

      before_each(function()
        world = kin.world()
        rules[2].inverse = "Parent"
        world:link("Parent", rules[1])
        world:links("Children", rules[2])
        parent = world:spawn({}, { cluster = PARENTS })
        kept, left = support.unpack(world:spawn_many(2, { Parent = parent }, { cluster = CHILDREN }))
      end)

      local function only_the_kept_child_dies(children)
        world:destroy(parent)
        assert(world:load(world:save()))
        assert(world:load(children))
        assert(world:validate())
        assert.same({ [left] = {} }, support.state(world))
        assert.equal("not_actual", world:status(kept))
      end

      it("keeps a child alive that its parent unlinked before it died", function()
        local children = world:unload { cluster = CHILDREN }
        world:unrelate(parent, "Children", left)
        only_the_kept_child_dies(children)
      end)

      it("keeps a child alive that was unlinked while its parent was unloaded", function()
        local parents = world:unload { cluster = PARENTS }
        world:remove(left, "Parent")
        local children = world:unload { cluster = CHILDREN }
        assert(world:load(parents))
        only_the_kept_child_dies(children)
      end)
    end)
  end

  it("loses those whose owner died meanwhile, after their on_load", function()
    local world, log = kin.world(), {}
    local options = support.logging(log, "Item")
    function options.on_load(e)
      log[#log + 1] = { "load", e }
    end
    world:tag("Item", options)
    world:links("Holds", { owns = true })
    local item = world:spawn({ Item = true }, { cluster = 1 })
    local owner = world:spawn { Holds = { item } }
    local data = world:unload { cluster = 1 }
    world:destroy(owner)
    support.take(log)
    assert(world:load(world:save()))
    assert(world:load(data))
    assert.same({ { "load", item }, { "delete", "Item", item, true, "destroyed" } }, log)
    assert.equal(0, world:count())
  end)

  it("drops its links to children that died or moved meanwhile, and keeps its order", function()
    local world, parent, children = family("destroy")
    local last = world:spawn { Parent = parent }
    local data = world:unload { cluster = PARENTS }
    world:destroy(children[1])
    world:set(children[2], "Parent", last)
    assert(world:load(data))
    assert.same({ children[3], last }, world:targets(parent, "Children"))
    assert(world:validate())
  end)

  it("follows a parent that unlinked it, or linked it, after the save", function()
    local world, parent, children = family("destroy")
    local early = world:save { cluster = CHILDREN }
    local adopter = world:spawn { Children = { children[1] } }
    world:unload { cluster = CHILDREN }
    world:unrelate(parent, "Children", children[2])
    assert(world:load(early))
    assert.equal(adopter, world:get(children[1], "Parent"))
    assert.is_nil(world:get(children[2], "Parent"))
    assert.same({ children[3] }, world:targets(parent, "Children"))
    assert(world:validate())
  end)

  it("drops a link that would close a cycle", function()
    local world, parent, children = family("unlink")
    local grandchild = world:spawn { Parent = children[1] }
    local data = world:unload { cluster = CHILDREN }
    world:set(parent, "Parent", grandchild)
    assert(world:load(data))
    assert.same({ grandchild, children[1] }, world:walk(parent, "Parent"))
    assert(world:validate())
  end)

  it("keeps its links if their inverse was declared meanwhile", function()
    local world = kin.world()
    world:link("Likes")
    local idol = world:spawn()
    local fan = world:spawn({ Likes = idol }, { cluster = 1 })
    local data = world:unload { cluster = 1 }
    world:links("Fans", { inverse = "Likes" })
    assert(world:load(data))
    assert.same({ fan }, world:targets(idol, "Fans"))
  end)

  it("keeps its links if another type became their inverse meanwhile", function()
    local world, parent, children = family("destroy")
    local data = world:unload { cluster = CHILDREN }
    world:links("Kids")
    world:link("Parent", { inverse = "Kids" })
    assert(world:load(data))
    assert.same(children, world:targets(parent, "Kids"))
    assert(world:validate())
  end)

  it("matches inverse types by their guids, and needs none that it has no links of", function()
    local function new_world(name)
      local world = kin.world()
      world:link("Parent", { inverse = name })
      world:links(name, { guid = "children" })
      return world
    end
    local old, new = new_world("Children"), new_world("Kids")
    old:link("Spouse", { inverse = "Spouse" })
    local parent = old:spawn()
    local kept, left = support.unpack(old:spawn_many(2, { Parent = parent }, { cluster = CHILDREN }))
    local data = old:unload { cluster = CHILDREN }
    assert(new:load(old:save()))
    new:unrelate(parent, "Kids", left)
    assert(new:load(data))
    assert.same({ kept }, new:targets(parent, "Kids"))
    assert.is_false(new:has(left, "Parent"))
  end)

  for change, inverses in pairs { gained = { nil, "Owner" }, lost = { "Owner" }, changed = { "Owner", "Keeper" } } do
    for _, dies_first in ipairs { true, false } do
      local order = dies_first and "after" or "before"
      it(("dies with an owner whose link %s its inverse %s it died"):format(change, order), function()
        local world = kin.world()
        world:link("Owner")
        world:link("Keeper")
        world:links("Holds", { owns = true, inverse = inverses[1] })
        local lost, kept = support.unpack(world:spawn_many(2, {}, { cluster = 1 }))
        local owner = world:spawn { Holds = { lost } }
        world:spawn { Holds = { kept } }
        local data = world:unload { cluster = 1 }
        if dies_first then
          world:destroy(owner)
        end
        world:links("Holds", { owns = true, inverse = inverses[2] })
        world:destroy(owner)
        assert(world:load(data))
        assert.same({ "not_actual", "ok" }, { world:status(lost), world:status(kept) })
        assert(world:validate())
      end)
    end
  end
end)

describe("as_new", function()
  it("adds copies, with links and entity fields among them redirected", function()
    local world, parent, children = family("destroy")
    world:buffer("Path", { via = "entity" })
    world:set(parent, "Path", { { via = children[2] }, {} })
    world:set_resource("score", 1, { save = true })
    local data = world:save()
    world:set_resource("score", 2, { save = true })
    local map = assert(world:load(data, { as_new = true }))
    assert.same({
      Name = { text = "parent" },
      Children = { map[children[1]], map[children[2]], map[children[3]] },
      Path = { { via = map[children[2]] }, {} },
    }, world:dump(map[parent]))
    assert.same({ Name = { text = "", friend = map[parent] }, Parent = map[parent] }, world:dump(map[children[1]]))
    assert.equal(CHILDREN, select(3, world:location(map[children[1]])))
    assert.same({ 8, 2 }, { world:count(), world:resource("score") })
    assert(world:validate())
  end)

  it("shares a target outside the snapshot unless the original would lose it", function()
    local world, parent, children = family("destroy")
    local map = assert(world:load(world:save { cluster = CHILDREN }, { as_new = true }))
    assert.equal(parent, world:get(map[children[1]], "Parent"))
    map = assert(world:load(world:save { cluster = PARENTS }, { as_new = true }))
    assert.is_false(world:has(map[parent], "Children"))
    assert.equal(6, #world:targets(parent, "Children"))
    assert(world:validate())
  end)

  it("never takes an id from another world for one of the copies", function()
    local world, _, children = family("destroy")
    local other = kin.world()
    other:component("Name", { text = "string", friend = "entity" })
    other:link("Parent", { on_target_destroyed = "destroy" })
    local map = assert(other:load(world:save { cluster = CHILDREN }, { as_new = true }))
    assert.same({ Name = { text = "" } }, other:dump(map[children[2]]))
    assert.equal(3, other:count())
  end)
end)
