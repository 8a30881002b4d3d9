-- The cases that link libraries tend to get wrong.
local kin = require "kin"
local support = require "spec.support"
local links = require "spec.support.links"

local MILLION = 1000000

describe("a hard case:", function()
  local world
  before_each(function()
    world = kin.world()
  end)
  after_each(function()
    assert(world:validate())
    world:close()
  end)

  local function declare_cascade()
    world:link("Parent", { inverse = "Children", on_target_destroyed = "destroy", acyclic = true })
    world:links("Children")
  end

  -- A root with three children, each with three of its own.
  local function tree()
    local root = world:spawn()
    for _, child in ipairs(world:spawn_many(3, { Parent = root })) do
      world:spawn_many(3, { Parent = child })
    end
    return root
  end

  for _, style in ipairs(links.STYLES) do
    describe("with " .. style .. " links,", function()
      local a, b
      before_each(function()
        links.declare(world, style)
        a, b = world:spawn(), world:spawn()
      end)

      it("a self-marriage that is overwritten", function()
        world:set(a, "MarriedTo", a)
        assert.equal(a, world:get(a, "MarriedTo"))
        world:set(a, "MarriedTo", b)
        assert.same({ [a] = { MarriedTo = b }, [b] = { MarriedTo = a } }, support.state(world))
        world:set(a, "MarriedTo", a)
        assert.same({ [a] = { MarriedTo = a }, [b] = {} }, support.state(world))
      end)

      it("removing a symmetric self-link", function()
        world:set(a, "MarriedTo", a)
        assert.is_true(world:remove(a, "MarriedTo"))
        world:set(b, "MarriedTo", b)
        assert.is_true(world:destroy(b))
        assert.same({ [a] = {} }, support.state(world))
      end)

      it("an entity that is its own parent and member", function()
        world:set(a, "Parent", a)
        world:set(a, "Memberships", { a, b })
        assert.same({ Parent = a, Children = { a }, Memberships = { a, b }, Owners = { a } }, world:dump(a))
        world:destroy(a)
        assert.same({ [b] = {} }, support.state(world))
      end)

      it("a hook that destroys children while their list is cleared", function()
        local deleted = {}
        world:observe("Children", {
          on_delete = function(parent, child)
            deleted[#deleted + 1] = child
            world:destroy(child)
            for _, sibling in ipairs(world:targets(parent, "Children")) do
              world:destroy(sibling)
            end
          end,
        })
        local children = world:spawn_many(40, { Parent = a })
        world:get(a, "Children"):clear()
        assert.same(support.sorted(children), support.sorted(deleted))
        assert.same({ 2, {} }, { world:count(), world:targets(a, "Children") })
      end)

      it("deep_destroy from a hook", function()
        world:link("Owns", {
          on_delete = function(_, root)
            world:deep_destroy(root, "Children")
          end,
        })
        local first, second = tree(), tree()
        world:set(world:walk(first, "Children")[2], "Owns", second)
        world:set(a, "Owns", first)
        world:destroy(a)
        assert.same({ b }, world:query():ids())
      end)

      it("deep_destroy after a hook has raised", function()
        local first, second = tree(), tree()
        world:tag("Bad", { on_delete = error })
        world:set(world:targets(first, "Children")[3], "Bad", true)
        assert.is_false(pcall(world.deep_destroy, world, first, "Children"))
        assert.equal(2 + 13, world:count())
        world:deep_destroy(second, "Children")
        assert.same({ a, b }, world:query():ids())
      end)
    end)
  end

  it("removing a symmetric self-link runs one on_delete", function()
    for _, kind in ipairs { "link", "links" } do
      local log = {}
      world[kind](world, kind, support.logging(log, kind, { inverse = kind }))
      local e = world:spawn()
      world:relate(e, kind, e)
      world:unrelate(e, kind, e)
      assert.same({ { "add", kind, e, e }, { "delete", kind, e, e, "removed" } }, log)
    end
  end)

  it("two cascading children, one of which also links to the other", function()
    declare_cascade()
    local deaths = {}
    world:link("Needs", { on_target_destroyed = "destroy" })
    world:tag("Mortal", {
      on_delete = function(e)
        deaths[#deaths + 1] = e
      end,
    })
    for needy = 1, 2 do
      local parent = world:spawn { Mortal = true }
      local children = world:spawn_many(2, { Parent = parent, Mortal = true })
      world:set(children[needy], "Needs", children[3 - needy])
      world:destroy(parent)
      assert.same({ children[needy], children[3 - needy], parent }, support.take(deaths))
      assert.equal(0, world:count())
    end
  end)

  it("a ring of cascading links", function()
    for name, options in pairs { Needs = { on_target_destroyed = "destroy" }, Owns = { owns = true } } do
      local log = {}
      world:link(name, support.logging(log, name, options))
      local ring = world:spawn_many(5)
      for i, e in ipairs(ring) do
        world:set(e, name, ring[i % 5 + 1])
      end
      assert.is_true(world:destroy(ring[3]))
      assert.same({ 0, 10 }, { world:count(), #log })
    end
  end)

  it("a chain 1,000,000 deep", function()
    declare_cascade()
    local spawn, root = world:spawner("Parent"), world:spawn()
    local leaf = root
    for _ = 2, MILLION do
      leaf = spawn(leaf)
    end
    assert.equal(MILLION - 1, #world:walk(leaf, "Parent"))
    support.raises(function()
      world:set(root, "Parent", leaf)
    end, "cycle")
    world:destroy(root)
    assert.equal(0, world:count())
  end)

  it("a chain 100,000 deep that hooks destroy", function()
    world:link("Next", {
      on_delete = function(_, next_one)
        world:destroy(next_one)
      end,
    })
    local spawn, head = world:spawner("Next"), world:spawn()
    for _ = 2, 100000 do
      head = spawn(head)
    end
    world:destroy(head)
    assert.equal(0, world:count())
  end)

  it("a parent of 1,000,000 children", function()
    declare_cascade()
    local parent = world:spawn()
    local children = world:spawn_many(MILLION, { Parent = parent })
    for i = 1, MILLION, 10 do
      world:remove(children[i], "Parent")
    end
    assert.equal(0.9 * MILLION, #world:get(parent, "Children"))
    world:destroy(parent)
    assert.equal(0.1 * MILLION, world:count())
  end)

  local no_value = _VERSION ~= "Lua 5.5" and {} or nil -- Lua 5.5 cannot raise nil
  for name, failure in pairs { ["a string"] = { "broken" }, ["a table"] = { {} }, ["nil"] = no_value } do
    it("a hook that raises " .. name .. " in mid-cascade", function()
      declare_cascade()
      local calls, bystander, root = 0, world:spawn(), tree()
      world:observe("Parent", {
        on_delete = function()
          calls = calls + 1
          if calls == 5 then
            error(failure[1])
          end
        end,
      })
      local ok, raised = pcall(world.destroy, world, root)
      assert.is_false(ok)
      assert.equal(failure[1], type(raised) == "string" and raised:match("broken") or raised)
      assert.same({ 12, { bystander } }, { calls, world:query():ids() })
    end)
  end
end)
