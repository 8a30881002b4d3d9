-- The assertions of kin.busted, their messages, and the sample project.
local kin = require "kin"
local shell = require "spec.cli.shell"
local support = require "spec.support"
require "kin.busted"

describe("kin.busted", function()
  local world, ada, bob

  -- busted turns what an assertion raises into a table.
  local function fails(assertion, ...)
    local ok, raised = pcall(assertion)
    assert.is_false(ok)
    support.fails(function()
      error(tostring(raised), 0)
    end, ...)
  end

  before_each(function()
    world = kin.world()
    world:component("Name", { text = "string" })
    world:tag("Asleep")
    world:links("Friends")
    ada = world:spawn { Name = { text = "Ada" } }
    bob = world:spawn { Name = { text = "Bob" }, Friends = { ada } }
  end)

  it("has has_component", function()
    assert.has_component(world, ada, "Name")
    assert.is_not.has_component(world, ada, world:type("Asleep"))
    fails(function()
      assert.has_component(world, ada, "Asleep")
    end, ada, " to have Asleep", 'Name = { text = "Ada" }')
    fails(function()
      assert.is_not.has_component(world, ada, "Name", "my words")
    end, "my words\n", "not to have Name", '"Ada"')
    world:destroy(ada)
    fails(function()
      assert.has_component(world, ada, "Name")
    end, "(dead)")
  end)

  it("has linked", function()
    assert.linked(world, bob, "Friends", ada)
    assert.is_not.linked(world, ada, "Friends", bob)
    fails(function()
      assert.linked(world, ada, "Friends", bob)
    end, ("%d to link to %d by Friends"):format(ada, bob), '"Ada"', '"Bob"')
    world:set(bob, "Friends", world:spawn_many(100, {}))
    fails(function()
      assert.is_not.linked(world, bob, "Friends", world:targets(bob, "Friends")[1])
    end, "not to link", "and 84 more")
  end)

  it("has linked_with", function()
    world:links("Owes", { fields = { sum = "f32", terms = "f32[2]", why = "string" } })
    world:relate(bob, "Owes", ada, { sum = 0.1, terms = { 0.2, 3 }, why = "bread" })
    assert.linked_with(world, bob, "Owes", ada, { sum = 0.1, terms = { 0.2, 3 } })
    assert.is_not.linked_with(world, bob, "Owes", ada, { sum = 0.1001 })
    assert.is_not.linked_with(world, ada, "Owes", bob, {})
    fails(function()
      assert.linked_with(world, bob, "Owes", ada, { sum = 0.1, why = "ale" })
    end, "by Owes with why = ale", "bread")
    fails(function()
      assert.is_not.linked_with(world, bob, "Owes", ada, { summ = 0.1 })
    end, "no field 'summ'")
  end)

  it("has valid_world", function()
    assert.valid_world(world)
    fails(function()
      assert.is_not.valid_world(world)
    end, "not to be valid")

    -- No script can break a real world.
    local broken = setmetatable({}, {
      __index = function(_, method)
        return function(_, ...)
          if method == "validate" then
            return nil, ("entity %d is torn"):format(ada)
          end
          return world[method](world, ...)
        end
      end,
    })
    assert.is_not.valid_world(broken)
    fails(function()
      assert.valid_world(broken)
    end, "is torn", '"Ada"')
  end)

  it("does not take a misspelt type for an absent one", function()
    fails(function()
      assert.is_not.has_component(world, ada, "Aslep")
    end, "did you mean 'Asleep'")
  end)

  it("passes the example of a game's own specs", function()
    local result = shell.run(("cd examples/testing && %s ../../dev-parts/busted.lua"):format(os.getenv("KIN_LUA")))
    assert.matches("4 successes / 0 failures / 0 errors", result.out:gsub("\27%[[%d;]*m", "") .. result.err)
  end)
end)
