-- The view of a buffer.
local kin = require "kin"
local support = require "spec.support"

local refuses = support.refuses

describe("a buffer view", function()
  local world, e, path

  local function xs()
    local values = {}
    for i, point in path:iter() do
      values[i] = point.x
    end
    return values
  end

  before_each(function()
    world = kin.world()
    world:buffer("Path", { x = "i32", label = "string" }, { defaults = { label = "point" } })
    e = world:spawn { Path = { { x = 1 }, { x = 2 }, { x = 3 }, { x = 4, label = "goal" } } }
    path = world:get(e, "Path")
  end)
  after_each(function()
    assert(world:validate())
  end)

  it("has a length, records and a plain copy", function()
    assert.equal(4, #path)
    assert.same({ x = 4, label = "goal" }, kin.copy(path[4]))
    assert.same({ 1, 2, 3, 4 }, xs())
    local copy = path:to_table()
    path[1].x = 10
    assert.same({ x = 1, label = "point" }, copy[1])
  end)

  it("gives refs to positions, not to records", function()
    local second, last = path[2], path[4]
    path:remove_at(1)
    assert.equal(3, second.x)
    second.label = "moved"
    assert.equal("moved", path[2].label)
    refuses(world, function()
      last.x = 1
    end, "Path")
    for i = 1, 100 do
      path:push { x = i }
    end
    assert.same({ 3, 1 }, { second.x, last.x })
  end)

  it("pushes and inserts", function()
    path:push { x = 5 }
    path:insert(1, { x = 0 })
    path:insert(#path + 1, { x = 6 })
    path:push(path[1])
    assert.same({ 0, 1, 2, 3, 4, 5, 6, 0 }, xs())
    assert.equal("point", path[7].label)
  end)

  it("removes in order or by swapping, and returns the record", function()
    assert.same({ x = 1, label = "point" }, path:remove_at_swap(1))
    assert.same({ 4, 2, 3 }, xs())
    assert.same({ x = 4, label = "goal" }, path:remove_at(1))
    assert.same({ 2, 3 }, xs())
  end)

  it("clears and reserves, keeping the component", function()
    path:reserve(1000)
    assert.same({ 1, 2, 3, 4 }, xs())
    path:clear()
    assert.equal(0, #path)
    assert.is_true(world:has(e, "Path"))
  end)

  it("is replaced by set", function()
    world:set(e, "Path", { { x = 7 } })
    assert.same({ 7 }, xs())
  end)

  it("reads as empty while the buffer is absent, and adding makes it again", function()
    world:remove(e, "Path")
    assert.same({ 0, {} }, { #path, path:to_table() })
    path:push { x = 9 }
    assert.is_true(world:has(e, "Path"))
    assert.same({ 9 }, xs())
  end)

  it("becomes invalid when its entity is destroyed", function()
    world:destroy(e)
    world:spawn { Path = { {} } }
    refuses(world, function()
      path:push { x = 1 }
    end, "Path", e)
    refuses(world, function()
      local _ = #path
    end, "Path", e)
  end)

  it("refuses an index out of range, a bad record and an absurd size", function()
    local calls = {
      { "insert", 0, {} },
      { "insert", 6, {} },
      { "remove_at", 0 },
      { "remove_at", 5 },
      { "remove_at", 1.5 },
      { "remove_at_swap", 5 },
      { "push", { x = 0.5 } },
      { "push", { y = 1 } },
      { "push", 1 },
      { "reserve", 2 ^ 40 },
      { "reserve", -1 },
    }
    for _, call in ipairs(calls) do
      refuses(world, function()
        path[call[1]](path, support.unpack(call, 2))
      end, call[1])
    end
    refuses(world, function()
      world:set(e, "Path", { { x = 1 }, { x = "2" } })
    end, "Path", "x")
  end)
end)
