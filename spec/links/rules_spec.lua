-- The declared link rules.
local kin = require "kin"
local support = require "spec.support"

local refuses, take = support.refuses, support.take

describe("the link rule", function()
  local world, log, a, b, c, d
  before_each(function()
    world, log = kin.world(), {}
    a, b, c, d = support.unpack(world:spawn_many(4))
  end)
  after_each(function()
    assert(world:validate())
  end)

  describe("inverse", function()
    it("is kept from either side, though only one names the other", function()
      world:link("Parent", { inverse = "Children" })
      world:links("Children")
      world:set(b, "Parent", a)
      world:add(a, "Children"):add(c)
      assert.same({ { b, c }, a }, { world:targets(a, "Children"), world:get(c, "Parent") })
      assert.same({ { b, c }, { a } }, { world:sources(a, "Parent"), world:sources(c, "Children") })
      world:remove(b, "Parent")
      world:remove(a, "Children")
      assert.same({ [a] = {}, [b] = {}, [c] = {}, [d] = {} }, support.state(world))
    end)

    it("is kept whatever cyclic says", function()
      world:links("Owners")
      world:links("Memberships", { inverse = "Owners" })
      assert.equal("ok", world:try_add_item(a, "Memberships", b, false))
      assert.same({ a }, world:targets(b, "Owners"))
      assert.equal("ok", world:try_delete_item(b, "Owners", a, false))
      assert.is_false(world:has(a, "Memberships"))
    end)

    it("unlinks the former partners of single sides", function()
      world:link("MarriedTo", { inverse = "MarriedTo" })
      world:set(a, "MarriedTo", b)
      world:set(c, "MarriedTo", d)
      world:set(a, "MarriedTo", c)
      assert.same({ [a] = { MarriedTo = c }, [b] = {}, [c] = { MarriedTo = a }, [d] = {} }, support.state(world))
    end)

    it("refuses a target that is not alive", function()
      world:link("Parent", { inverse = "Children" })
      world:links("Children")
      world:set(b, "Parent", a)
      local dead = support.dead(world)
      refuses(world, function()
        world:set(b, "Parent", dead)
      end, "set", "Parent", dead)
      refuses(world, function()
        world:get(a, "Children"):add(c, dead)
      end, "Children", dead)
      refuses(world, function()
        world:spawn { Parent = dead }
      end, "spawn", "Parent", dead)
      assert.equal("not_actual", world:try_add_link(b, "Parent", dead))
      assert.equal(a, world:get(b, "Parent"))
    end)

    it("cannot be linked until the other side is declared", function()
      world:link("Parent", { inverse = "Children" })
      refuses(world, function()
        world:set(b, "Parent", a)
      end, "Children")
    end)

    it("runs hooks for each side once both are stored", function()
      local function hook(name)
        return function(e, target)
          local child, parent = name == "Parent" and e or target, name == "Parent" and target or e
          log[#log + 1] = { name, world:related(child, "Parent", parent), world:related(parent, "Children", child) }
        end
      end
      world:link("Parent", { inverse = "Children", on_add = hook("Parent"), on_delete = hook("Parent") })
      world:links("Children", { on_add = hook("Children"), on_delete = hook("Children") })
      world:set(b, "Parent", a)
      assert.same({ { "Parent", true, true }, { "Children", true, true } }, take(log))
      world:remove(b, "Parent")
      assert.same({ { "Parent", false, false }, { "Children", false, false } }, log)
    end)
  end)

  describe("on_target_destroyed", function()
    it("unlinks, from single links and lists", function()
      world:link("Likes", support.logging(log, "Likes", { on_target_destroyed = "unlink" }))
      world:links("Knows", support.logging(log, "Knows", { on_target_destroyed = "unlink" }))
      world:set(a, "Likes", b)
      world:set(a, "Knows", { b, c })
      take(log)
      world:destroy(b)
      assert.same({ Knows = { c } }, world:dump(a))
      assert.same({
        { "delete", "Likes", a, b, "target_destroyed" },
        { "delete", "Knows", a, b, "target_destroyed" },
      }, log)
    end)

    it("unlinks by default with an inverse", function()
      world:link("MarriedTo", support.logging(log, "MarriedTo", { inverse = "MarriedTo" }))
      world:set(a, "MarriedTo", b)
      take(log)
      world:destroy(b)
      assert.same({}, world:dump(a))
      assert.same({
        { "delete", "MarriedTo", b, a, "destroyed" },
        { "delete", "MarriedTo", a, b, "target_destroyed" },
      }, log)
    end)

    it("destroys the holder, with or without an inverse", function()
      world:link("Parent", { inverse = "Children", on_target_destroyed = "destroy" })
      world:links("Children")
      world:link("Needs", { on_target_destroyed = "destroy" })
      world:set(b, "Parent", a)
      world:set(c, "Needs", b)
      world:set(a, "Needs", d)
      world:destroy(a)
      assert.same({ [d] = {} }, support.state(world))
    end)
  end)

  describe("owns", function()
    it("destroys the targets with the holder, but not when they are unlinked", function()
      world:links("Items", { owns = true })
      world:link("Pet", { owns = true })
      world:set(a, "Items", { b, c })
      world:set(b, "Pet", d)
      world:unrelate(a, "Items", c)
      world:destroy(a)
      assert.same({ c }, world:query():ids())
    end)
  end)

  for rule, options in pairs {
    on_target_destroyed = { { inverse = "Children", on_target_destroyed = "destroy" }, {} },
    owns = { { inverse = "Children" }, { owns = true } },
  } do
    it(rule .. " marks all as dying from the start, and destroys dependants first", function()
      world:link("Parent", options[1])
      world:links("Children", options[2])
      world:object("Name", {
        on_delete = function(e, name)
          local parent = world:get(e, "Parent")
          log[#log + 1] = { name, parent and world:get(parent, "Name") or "nobody", world:destroy(a) }
        end,
      })
      for e, name in pairs { [a] = "a", [b] = "b", [c] = "c" } do
        world:set(e, "Name", name)
      end
      world:set(b, "Parent", a)
      world:set(c, "Parent", b)
      world:destroy(a)
      assert.same({ { "c", "b", false }, { "b", "a", false }, { "a", "nobody", false } }, log)
    end)
  end

  describe("acyclic", function()
    it("refuses a cycle from either side, and shows the path", function()
      world:link("Parent", { inverse = "Children", acyclic = true })
      world:links("Children")
      world:set(b, "Parent", a)
      world:set(c, "Parent", b)
      world:set(a, "Parent", d)
      refuses(world, function()
        world:set(a, "Parent", c)
      end, "cycle", a, b, c)
      refuses(world, function()
        world:relate(c, "Children", a)
      end, "cycle", a, b, c)
      refuses(world, function()
        world:set(d, "Parent", d)
      end, "cycle", d)
    end)

    it("allows a diamond in a list", function()
      world:links("Needs", { acyclic = true })
      world:set(a, "Needs", { b, c })
      world:set(b, "Needs", { d })
      world:set(c, "Needs", { d })
      refuses(world, function()
        world:set(d, "Needs", { a })
      end, "cycle", a, d)
    end)
  end)

  it("ordered keeps the order where an inverse or try_delete_item would swap", function()
    local ids = world:spawn_many(5)
    local expected = { [true] = { ids[3], ids[4], ids[5] }, [false] = { ids[5], ids[4], ids[3] } }
    for ordered, left in pairs(expected) do
      local Children = world:links("Children " .. tostring(ordered), { ordered = ordered })
      local Parent = world:link("Parent " .. tostring(ordered), { inverse = "Children " .. tostring(ordered) })
      world:set(a, Children, ids)
      world:remove(ids[1], Parent)
      world:try_delete_item(a, Children, ids[2])
      assert.same(left, world:targets(a, Children))
    end
  end)
end)
