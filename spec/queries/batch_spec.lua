-- The calls that take all of a query's matches at once.
local kin = require "kin"
local support = require "spec.support"

describe("a query", function()
  local world, Position, red, plain, query
  before_each(function()
    world = kin.world()
    Position = world:component("Position", { x = "f32", y = "f32" })
    world:tag("Red")
    query = world:query(Position, "Red")
    red = world:spawn_many(3, { Position = { x = { 1, 2, 3 } }, Red = true })
    plain = world:spawn { Position = { x = 4 } }
  end)
  after_each(function()
    assert(world:validate())
  end)

  it("counts and lists its matches as they are now", function()
    assert.same({ 3, red }, { query:count(), query:ids() })
    world:remove(red[1], "Red")
    assert.same({ 2, { red[2], red[3] } }, { query:count(), query:ids() })
  end)

  it("gives its first match as iter would, or nil", function()
    local e, position, tag = query:first()
    assert.same({ red[1], 1, true }, { e, position.x, tag })
    query:destroy()
    assert.is_nil((query:first()))
  end)

  it("gives its single match, or an error with the count", function()
    local e, position = world:query(Position, kin.none("Red")):single()
    assert.same({ plain, 4 }, { e, position.x })
    local function single()
      query:single()
    end
    assert.matches("3", support.raises(single, "single"):match(": .*"))
    query:destroy()
    support.raises(single, "single")
  end)

  it("destroys all its matches, with hooks and cascades", function()
    local log = {}
    world:observe("Red", support.logging(log, "Red"))
    world:link("Needs", { on_target_destroyed = "destroy" })
    world:spawn { Needs = red[2] }
    assert.equal(3, query:destroy())
    assert.same({ 3, { plain } }, { #log, world:query():ids() })
    assert.equal(0, query:destroy())
  end)

  it("adds a type to all its matches", function()
    world:tag("Seen")
    assert.equal(3, query:add("Seen"))
    assert.same(red, world:query("Seen"):ids())
    assert.equal(3, query:add(Position, { y = 5 }))
    assert.same({ { x = 2, y = 5 }, 0 }, { kin.copy(world:get(red[2], Position)), world:get(plain, Position.y) })
    support.refuses(world, function()
      query:add(Position, { y = "far" })
    end, "add", "Position", "y")
  end)

  it("links none of its matches if one would close a cycle", function()
    world:link("Parent", { inverse = "Children", acyclic = true })
    world:links("Children")
    world:set(plain, "Parent", red[3])
    for _, target in ipairs { red[2], plain } do
      support.refuses(world, function()
        query:add("Parent", target)
      end, "cycle")
    end
    assert.equal(3, query:add("Parent", world:spawn()))
  end)

  it("removes a type from all its matches", function()
    assert.equal(3, query:remove("Red"))
    assert.same({ 0, 4 }, { world:query("Red"):count(), world:count() })
  end)

  it("finishes changing all its matches when a hook raises", function()
    world:observe("Red", { on_delete = error })
    assert.is_false(pcall(query.destroy, query))
    assert.equal(1, world:count())
  end)
end)
