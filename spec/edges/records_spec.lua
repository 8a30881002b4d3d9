-- Links with fields: relate, edge and edges, the ways of writing a target, hooks, clones and commands.
local kin = require "kin"
local support = require "spec.support"

local refuses, raises = support.refuses, support.raises

describe("a link's record", function()
  local world, Likes, a, b, c
  before_each(function()
    world = kin.world()
    Likes = world:links("Likes", {
      inverse = "LikedBy",
      fields = { value = "f32", why = "string" },
      defaults = { value = 1 },
    })
    world:links("LikedBy")
    world:link("In", { inverse = "Contents" })
    world:links("Contents", { fields = { slot = { "pack", "hand" } } })
    world:links("Knows")
    a, b, c = world:spawn(), world:spawn(), world:spawn()
  end)
  after_each(function()
    assert(world:validate())
  end)

  local function edges_of(e, T)
    local found = {}
    for target, edge in world:edges(e, T) do
      found[#found + 1] = { target, edge and edge.value }
    end
    return found
  end

  it("starts with the defaults, takes the given fields, and is shared by both sides", function()
    assert.is_true(world:relate(a, Likes, b, { why = "kind" }))
    assert.same({ value = 1, why = "kind" }, kin.copy(world:edge(a, Likes, b)))
    assert.is_false(world:relate(b, "LikedBy", a, { value = 3 }))
    world:edge(a, "Likes", b).why = "rich"
    assert.same({ value = 3, why = "rich" }, kin.copy(world:edge(b, "LikedBy", a)))
    assert.is_nil(world:edge(b, Likes, a))
    assert.is_true(world:relate(b, Likes, a, world:edge(a, Likes, b)))
    assert.equal("rich", world:edge(b, Likes, a).why)
    assert.same({ value = "f32", why = "string" }, world:describe("LikedBy").fields)
  end)

  it("is one for both ends of a symmetric link", function()
    world:links("Road", { inverse = "Road", fields = { length = "i32" } })
    world:relate(a, "Road", b, { length = 4 })
    world:relate(a, "Road", a, { length = 9 })
    world:edge(b, "Road", a).length = 5
    assert.same({ { b, length = 5 }, { a, length = 9 } }, world:dump(a).Road)
    world:unrelate(b, "Road", a)
    assert.same({ { a, length = 9 } }, world:dump(a).Road)
  end)

  it("takes every type of field", function()
    local fields = { n = "i64", on = "bool", who = "entity", m = "f32[2]", thing = "any" }
    world:link("Has", { fields = fields, defaults = { thing = { 0 } } })
    world:relate(a, "Has", b, { n = 2 ^ 40, on = true, who = c, m = { 1, 2 } })
    world:relate(b, "Has", c)
    local edge = world:edge(a, "Has")
    edge.m[2], edge.thing[1] = 5, 7
    assert.same({ b, n = 2 ^ 40, on = true, who = c, m = { 1, 5 }, thing = { 7 } }, world:dump(a).Has)
    assert.same({ 0 }, world:edge(b, "Has").thing)
    edge.m, edge.thing = { 8, 9 }, "x"
    assert.same({ 8, 9, "x" }, { edge.m[1], edge.m[2], edge.thing })
  end)

  it("gets the defaults from every other way of linking, and from another target", function()
    world:relate(a, "In", b, { slot = "hand" })
    world:set(a, "In", b)
    assert.equal("hand", world:edge(a, "In").slot)
    world:set(a, "In", c)
    assert.equal("pack", world:edge(a, "In").slot)
    assert.is_nil(world:edge(a, "In", b))
    world:add(a, Likes):add(b)
    world:try_add_item(a, Likes, c)
    assert.same({ { b, 1 }, { c, 1 } }, edges_of(a, Likes))
  end)

  it("stays with its link when a list is set, sorted or shortened, at any length", function()
    for _, count in ipairs { 3, 12, 200 } do
      local holder, targets = world:spawn(), world:spawn_many(count, {})
      for _, target in ipairs(targets) do
        world:relate(holder, Likes, target, { value = target % 1000 })
      end
      local list = world:get(holder, Likes)
      list:sort(function(x, y)
        return x * 7 % 11 < y * 7 % 11
      end)
      world:unrelate(holder, Likes, targets[2])
      list:remove_at(list:index_of(targets[1]))
      local kept = {}
      for i = count, 3, -2 do
        kept[#kept + 1] = targets[i]
      end
      world:set(holder, Likes, kept)
      assert.same(kept, world:targets(holder, Likes))
      for target, edge in world:edges(holder, Likes) do
        assert.equal(target % 1000, edge.value)
      end
    end
  end)

  it("is given with its target in spawn, set and add, which is how dump writes it", function()
    local e = world:spawn { Likes = { { a, value = 2 }, b, { c } }, In = { a, slot = "hand" } }
    local dump = {
      Likes = { { a, value = 2, why = "" }, { b, value = 1, why = "" }, { c, value = 1, why = "" } },
      In = { a, slot = "hand" },
    }
    assert.same(dump, world:dump(e))
    assert.same(dump, world:dump(world:spawn(dump)))
    world:set(e, Likes, { c, { a, why = "old" } })
    assert.same({ { c, value = 1, why = "" }, { a, value = 2, why = "old" } }, world:dump(e).Likes)
    world:add(b, "In", { c, slot = "hand" })
    assert.same({ { b, slot = "hand" } }, world:dump(c).Contents)
    world:set(b, "In", { c, slot = "pack" })
    assert.equal("pack", world:edge(c, "Contents", b).slot)
    world:query("In"):add("Likes", { { b, value = 6 } })
    assert.same({ { b, 6 } }, edges_of(e, Likes))
  end)

  it("is one target for all in spawn_many, where a table without a named field is an array", function()
    for _, e in ipairs(world:spawn_many(2, { In = { a, slot = "hand" }, Likes = { b, value = 4 } })) do
      assert.same({ In = { a, slot = "hand" }, Likes = { { b, value = 4, why = "" } } }, world:dump(e))
    end
    local pair = world:spawn_many(2, { In = { a, b } })
    assert.same({ a, b }, { world:get(pair[1], "In"), world:get(pair[2], "In") })
  end)

  it("is reached by a ref that is bound to its pair", function()
    world:relate(a, Likes, b, { value = 2 })
    local edge = world:edge(a, Likes, b)
    assert.equal(edge, world:edge(a, Likes, b))
    world:unrelate(a, Likes, b)
    world:relate(a, Likes, c, { value = 5 })
    assert.not_equal(edge, world:edge(a, Likes, c))
    refuses(world, function()
      edge.value = 9
    end, "Likes", a, b, "not linked")
    world:relate(a, Likes, b)
    assert.equal(1, edge.value)
    world:destroy(a)
    raises(function()
      local _ = edge.value
    end, "not alive")
    assert.is_nil(world:edge(a, Likes, b))
  end)

  it("is walked by edges: the targets at the call, less those unlinked before their turn", function()
    local d = world:spawn()
    world:set(a, Likes, { b, c, a })
    local seen = {}
    for target in world:edges(a, Likes) do
      seen[#seen + 1] = target
      world:unrelate(a, Likes, c)
      world:relate(a, Likes, d)
    end
    assert.same({ b, a }, seen)
    world:set(a, "Knows", { c, b })
    assert.same({ { c }, { b } }, edges_of(a, "Knows"))
    world:destroy(a)
    assert.same({}, edges_of(a, Likes))
  end)

  it("refuses misuse and changes nothing", function()
    world:relate(a, Likes, b)
    -- stylua: ignore
    for message, call in pairs {
      ["did you mean 'value'"] = function() world:relate(a, Likes, c, { valeu = 1 }) end,
      ["Likes.value"] = function() world:relate(a, Likes, b, { why = "x", value = "x" }) end,
      ["a table of its fields"] = function() world:relate(a, Likes, c, 5) end,
      ["got true"] = function() world:relate(a, Likes, c, true) end,
      ["Knows has no fields"] = function() world:edge(a, "Knows", b) end,
      ["has no field 'value'"] = function() world:set(a, "Knows", { { b, value = 1 } }) end,
      ["has no field 'size'"] = function() world:edge(a, Likes, b).size = 1 end,
      ["takes an entity"] = function() world:edge(a, Likes) end,
      ["no field handles"] = function() local _ = world:edge(a, Likes, b).value + Likes.value end,
      ["twice"] = function() world:set(a, Likes, { { b, why = "x" }, { b, value = 2 } }) end,
      ["not alive"] = function() world:spawn { Likes = { { a, why = "x" } }, In = { 12345, slot = "hand" } } end,
      ["only one may declare"] = function() world:links("LikedBy", { fields = { n = "u8" } }) end,
      ["no `fields`"] = function() world:links("LikedBy", { defaults = { value = 2 } }) end,
    } do
      refuses(world, call, message)
    end
  end)

  it("is ignored with a warning by a type with no fields", function()
    local warnings = {}
    local other = kin.world {
      on_warning = function(message)
        warnings[#warnings + 1] = message
      end,
    }
    local Knows, e = other:links "Knows", other:spawn()
    assert.is_true(other:relate(e, Knows, e, 5))
    assert.same({}, warnings)
    assert.is_false(other:relate(e, Knows, e, { value = 1 }))
    assert.matches("Knows has no fields", warnings[1])
  end)

  it("is written before on_add, and passed to on_delete as its last values", function()
    local log = {}
    for _, name in ipairs { "Likes", "LikedBy" } do
      world:observe(name, {
        on_add = function(_, _, edge)
          log[#log + 1] = { name, edge.value }
          edge.value = edge.value + 1
        end,
        on_delete = function(_, _, reason, edge)
          log[#log + 1] = { name, reason, edge }
          world:relate(c, "In", c, { slot = "hand" })
        end,
      })
    end
    world:relate(a, Likes, b, { value = 5, why = "kind" })
    world:destroy(b)
    local last = { value = 7, why = "kind" }
    assert.same({
      { "Likes", 5 },
      { "LikedBy", 6 },
      { "LikedBy", "destroyed", last },
      { "Likes", "target_destroyed", last },
    }, log)
  end)

  it("keeps its last values for on_delete when a hook has linked the pair anew", function()
    local values = {}
    world:link("Aims", {
      fields = { value = "f32" },
      on_delete = function(e, target, _, edge)
        values[#values + 1] = edge.value
        if #values == 1 then
          world:relate(e, "Aims", target, { value = 2 })
        end
      end,
    })
    world:relate(a, "Aims", b, { value = 1 })
    world:unrelate(a, "Aims", b)
    world:relate(a, "Aims", c, { value = 3 })
    assert.same({ 1, 2 }, values)
    assert.equal(3, world:edge(a, "Aims").value)
  end)

  it("outlives a target that its rule keeps", function()
    world:links("Saw", { inverse = "SeenBy", fields = { value = "f32" } })
    world:links("SeenBy", { on_target_destroyed = "keep" })
    world:relate(a, "Saw", b, { value = 4 })
    world:destroy(a)
    assert.same({ { a, 4 } }, edges_of(b, "SeenBy"))
  end)

  it("is copied with its link, with ids and objects treated as in a component", function()
    world:links("Parts", { clone = "deep", fields = { next = "entity", tags = "any" } })
    world:set(a, "Parts", { { b, next = c, tags = { "x" } }, c })
    world:relate(a, Likes, a, { value = 3, why = "me" })
    local copy = world:clone(a)
    local parts = world:targets(copy, "Parts")
    assert.same({ { parts[1], next = parts[2], tags = { "x" } }, { parts[2] } }, world:dump(copy).Parts)
    assert.not_equal(world:edge(a, "Parts", b).tags, world:edge(copy, "Parts", parts[1]).tags)
    assert.same({ { copy, value = 3, why = "me" } }, world:dump(copy).Likes)
    local giver, taker = world:spawn { Likes = { { b, value = 8 } } }, world:spawn { Likes = { { b, why = "x" } } }
    world:copy_to(giver, taker)
    assert.same(world:dump(giver), world:dump(taker))
    assert.same({ { c, 2 } }, edges_of(world:clone(giver, { Likes = { { c, value = 2 } } }), Likes))
  end)

  it("is recorded by commands, with placeholders, across a new declaration", function()
    local commands = world:commands()
    local new = commands:spawn { Likes = { { a, value = 2, why = "new" } } }
    commands:relate(new, "LikedBy", b, { value = 3, why = "lost" })
    commands:set(c, "In", { new, slot = "hand" })
    commands:relate(a, Likes, b, { why = "lost" })
    world:links("Likes", { inverse = "LikedBy", fields = { value = "i32" } })
    assert.same({ 4, 0 }, { commands:playback() })
    assert.same(
      { Likes = { { a, value = 2 } }, LikedBy = { { b, value = 3 } }, Contents = { { c, slot = "hand" } } },
      world:dump(commands:resolve(new))
    )
    assert.same({ { b, 0 } }, edges_of(a, Likes))
  end)

  it("is not written by a refused link", function()
    world:links("Contents", { fields = { slot = { "pack", "hand" } }, max = 1 })
    world:relate(b, "In", a)
    assert.is_false(world:relate(c, "In", a, { slot = "hand" }))
    refuses(world, function()
      world:set(a, "Contents", { { b, slot = "hand" }, c })
    end, "max")
  end)
end)
