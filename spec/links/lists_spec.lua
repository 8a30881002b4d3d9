-- The view of a list of links.
local kin = require "kin"
local support = require "spec.support"
local random = require "spec.support.random"

local refuses, take = support.refuses, support.take

describe("a list view", function()
  local world, log, e, list, a, b, c, d, x, y
  before_each(function()
    world, log = kin.world(), {}
    world:links("Knows", support.logging(log, "Knows"))
    a, b, c, d, x, y = support.unpack(world:spawn_many(6))
    e = world:spawn { Knows = { a, b, c, d } }
    list = world:get(e, "Knows")
    take(log)
  end)
  after_each(function()
    assert(world:validate())
  end)

  it("reads by position and by target", function()
    assert.same({ 4, b, a, d }, { #list, list[2], list:first(), list:last() })
    assert.is_nil(list[5])
    assert.same({ true, false, 3 }, { list:contains(c), list:contains(x), list:index_of(c) })
    assert.is_nil(list:index_of(x))
    assert.is_false(list:is_empty())
    assert.same({ a, b, c, d }, list:to_table())
  end)

  it("iterates over the list as it was at the call", function()
    local seen = {}
    for i, target in list:iter() do
      list:clear()
      list:add(x)
      seen[i] = target
    end
    assert.same({ a, b, c, d }, seen)
  end)

  it("says whether try_add added any", function()
    assert.same({ false, true }, { list:try_add(a, b), list:try_add(a, x, y) })
    assert.same({ a, b, c, d, x, y }, list:to_table())
    assert.same({ { "add", "Knows", e, x }, { "add", "Knows", e, y } }, log)
  end)

  it("adds x once for try_add(x, x)", function()
    assert.is_true(list:try_add(x, x))
    assert.same({ a, b, c, d, x }, list:to_table())
    assert.same({ { "add", "Knows", e, x } }, log)
  end)

  it("refuses a duplicate in add, and then adds none", function()
    refuses(world, function()
      list:add(x, a)
    end, "add", "Knows", a)
    refuses(world, function()
      list:add(x, x)
    end, "add", "Knows", x)
    list:add(x, y)
    assert.same({ a, b, c, d, x, y }, list:to_table())
  end)

  it("adds all of an array, or a part", function()
    list:clear()
    list:add_all({ a, b, c, d }, 2, 2)
    list:add_all({ a, x }, 2)
    list:add_all { y, a }
    assert.same({ b, c, x, y, a }, list:to_table())
  end)

  it("removes in order or by swapping, with one on_delete", function()
    local cases = {
      { "try_remove", b, left = { a, c, d } },
      { "try_remove_swap", b, left = { a, d, c } },
      { "remove_at", 2, left = { a, c, d } },
      { "remove_at_swap", 2, left = { a, d, c } },
      { "remove_first", left = { b, c, d }, gone = a },
      { "remove_first_swap", left = { d, b, c }, gone = a },
      { "remove_last", left = { a, b, c }, gone = d },
    }
    for _, case in ipairs(cases) do
      world:set(e, "Knows", { a, b, c, d })
      take(log)
      list[case[1]](list, case[2])
      assert.same(case.left, list:to_table(), case[1])
      assert.same({ { "delete", "Knows", e, case.gone or b, "removed" } }, log, case[1])
    end
  end)

  it("says whether try_remove found the target", function()
    assert.same({ true, false }, { list:try_remove(a), list:try_remove(a) })
    assert.same({ true, false }, { list:try_remove_swap(b), list:try_remove_swap(b) })
  end)

  it("clears first to last, and the empty list stays", function()
    list:clear()
    assert.same({ a, b, c, d }, { log[1][4], log[2][4], log[3][4], log[4][4] })
    assert.is_true(world:has(e, "Knows") and list:is_empty())
    assert.is_nil(list:first())
    assert.is_nil(list:last())
  end)

  it("reserves and resizes, never below the length", function()
    list:reserve(100)
    assert.is_true(list:capacity() >= 104)
    assert.is_false(list:is_full())
    list:resize(1)
    assert.same({ 4, true }, { list:capacity(), list:is_full() })
    list:add(x)
    assert.same({ a, b, c, d, x }, list:to_table())
  end)

  it("sorts by id or by a function, with no hooks", function()
    list:sort(function(p, q)
      return p > q
    end)
    assert.same({ { d, c, b, a }, 1 }, { list:to_table(), list:index_of(d) })
    list:sort()
    assert.same({ { a, b, c, d }, {} }, { list:to_table(), log })
  end)

  it("survives a sort function that raises, contradicts itself or changes the list", function()
    local functions = {
      error,
      function()
        return true
      end,
      function(p, q)
        list:try_add(x)
        return p > q
      end,
    }
    for _, less in ipairs(functions) do
      pcall(list.sort, list, less)
      list:try_remove(x)
      assert.same({ a, b, c, d }, support.sorted(list:to_table()))
    end
  end)

  it("reads as empty while the list is absent, and adding makes it again", function()
    world:remove(e, "Knows")
    assert.same({ 0, true, false, {} }, { #list, list:is_empty(), list:contains(a), list:to_table() })
    assert.is_false(list:try_remove(a))
    list:clear()
    assert.is_false(world:has(e, "Knows"))
    list:add(x)
    assert.same({ x }, world:targets(e, "Knows"))
  end)

  it("becomes invalid when its entity is destroyed", function()
    world:destroy(e)
    world:spawn { Knows = { a } }
    refuses(world, function()
      list:add(x)
    end, "Knows", e)
    refuses(world, function()
      local _ = list[1]
    end, "Knows", e)
  end)

  it("refuses an index out of range, a bad target and an absurd size", function()
    local calls = {
      { "remove_at", 0 },
      { "remove_at", 5 },
      { "remove_at_swap", 5 },
      { "add", "x" },
      { "try_add", x, {} },
      { "add_all", { x, y }, 2, 2 },
      { "add_all", { x, y }, 0 },
      { "reserve", 2 ^ 40 },
      { "resize", -1 },
      { "sort", 1 },
    }
    for _, call in ipairs(calls) do
      refuses(world, function()
        list[call[1]](list, support.unpack(call, 2))
      end, call[1])
    end
    refuses(world, function()
      list[1] = x
    end)
  end)

  it("agrees with a plain array at any length", function()
    random.for_seeds(3, function(generator)
      local pool, model = world:spawn_many(300), {}
      local view = world:add(world:spawn(), world:links("Plain"))
      for step = 1, 3000 do
        local target, index = generator:pick(pool), nil
        for i = 1, #model do
          index = model[i] == target and i or index
        end
        assert(view:index_of(target) == index, "index_of")
        if generator:chance(step < 1500 and 0.8 or 0.1) then
          assert(view:try_add(target) == not index, "try_add")
          model[index or #model + 1] = target
        elseif index and generator:chance(0.5) then
          view:try_remove(target)
          table.remove(model, index)
        elseif index then
          view:remove_at_swap(index)
          model[index] = model[#model]
          model[#model] = nil
        end
        if step % 100 == 0 then
          assert.same(model, view:to_table())
        end
      end
    end)
  end)
end)
