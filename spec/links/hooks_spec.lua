-- When hooks run, what they may do, and what happens when they raise.
local kin = require "kin"
local support = require "spec.support"

local fails, take = support.fails, support.take

describe("hooks", function()
  local world, log
  before_each(function()
    world, log = kin.world(), {}
  end)
  after_each(function()
    assert(world:validate())
  end)

  it("get what get would, once for each adding and deleting", function()
    world:object("Name", support.logging(log, "Name"))
    world:tag("Frozen", support.logging(log, "Frozen"))
    local e = world:spawn { Name = "alice", Frozen = true }
    world:set(e, "Name", "alicia")
    world:set(e, "Frozen", true)
    world:remove(e, "Frozen")
    world:destroy(e)
    assert.same({
      { "add", "Name", e, "alice" },
      { "add", "Frozen", e, true },
      { "delete", "Frozen", e, true, "removed" },
      { "delete", "Name", e, "alicia", "destroyed" },
    }, log)
  end)

  it("see the value that a field handle added", function()
    local Health = world:component("Health", { hp = "i32" }, {
      on_add = function(_, health)
        health.hp = health.hp * 2
      end,
    })
    local e = world:spawn()
    world:set(e, Health.hp, 4)
    assert.equal(8, world:get(e, Health.hp))
  end)

  it("of observers run after the type's own, until they are taken off", function()
    world:tag("Frozen", support.logging(log, "own"))
    local stop = world:observe("Frozen", support.logging(log, "first"))
    world:observe("Frozen", support.logging(log, "second"))
    local function names()
      world:spawn { Frozen = true }
      local result = {}
      for i, entry in ipairs(take(log)) do
        result[i] = entry[2]
      end
      return result
    end
    assert.same({ "own", "first", "second" }, names())
    stop()
    stop()
    assert.same({ "own", "second" }, names())
    support.raises(function()
      world:observe("Frozen", { on_remove = print })
    end, "observe", "on_remove")
  end)

  it("may take themselves off while they run", function()
    local calls, stop = 0, nil
    stop = world:observe(world:tag("Frozen"), {
      on_add = function()
        calls = calls + 1
        stop()
      end,
    })
    world:spawn_many(3, { Frozen = true })
    assert.equal(1, calls)
  end)

  it("may change their own list, and each target that leaves gets one on_delete", function()
    local ids, deleted = world:spawn_many(5), {}
    world:links("Knows", {
      on_delete = function(e, target)
        deleted[#deleted + 1] = target
        world:unrelate(e, "Knows", ids[4])
        world:unrelate(e, "Knows", target)
        world:remove(e, "Knows")
      end,
    })
    local e = world:spawn { Knows = ids }
    world:get(e, "Knows"):remove_at(2)
    assert.same(ids, support.sorted(deleted))
    assert.is_false(world:has(e, "Knows"))
  end)

  it("run on the calling coroutine, and cannot yield", function()
    local ran_on
    world:tag("Frozen", {
      on_add = function()
        ran_on = coroutine.running()
        coroutine.yield()
      end,
    })
    local thread = coroutine.create(world.spawn)
    local ok, message = coroutine.resume(thread, world, { Frozen = true })
    assert.equal(thread, ran_on)
    assert.is_false(ok)
    assert.matches("yield", message)
    assert.equal(1, world:count())
  end)

  it("outlive the coroutine that declared them", function()
    coroutine.wrap(function()
      world:tag("Frozen", support.logging(log, "Frozen"))
      world:spawn { Frozen = true }
    end)()
    support.collect()
    world:spawn { Frozen = true }
    assert.equal(2, #log)
  end)

  it("stop at 64 levels of nesting with an error", function()
    local depth = 0
    world:tag("Echo", {
      on_add = function()
        depth = depth + 1
        world:spawn { Echo = true }
      end,
    })
    fails(function()
      world:spawn { Echo = true }
    end, "64")
    assert.equal(64, depth)
  end)

  it("first fire after 100,000 hot calls", function()
    local Health, Likes, Knows = world:component("Health", { hp = "f32" }), world:link("Likes"), world:links("Knows")
    local hp, spawn, other, calls = Health.hp, world:spawner(Health.hp), world:spawn(), 0
    local function count()
      calls = calls + 1
    end
    for i = 1, 100010 do
      if i == 100001 then
        for _, T in ipairs { Health, Likes, Knows } do
          world:observe(T, { on_add = count, on_delete = count })
        end
      end
      local e = spawn(1)
      world:remove(e, Health)
      world:set(e, hp, 2)
      world:set(e, Likes, other)
      world:try_add_item(e, Knows, other)
      world:try_delete_item(e, Knows, other)
      world:destroy(e)
    end
    assert.equal(10 * 8, calls)
  end)

  describe("during destroy", function()
    it("run for other types with the entity whole, then for links in declaration order", function()
      local whole
      world:links("Knows", support.logging(log, "Knows"))
      world:link("Likes", support.logging(log, "Likes"))
      world:tag("Frozen", {
        on_delete = function(e)
          whole = #log == 0 and world:has(e, "Knows", "Likes", "Frozen")
        end,
      })
      local a, b = world:spawn(), world:spawn()
      local e = world:spawn { Likes = a, Knows = { b, a }, Frozen = true }
      take(log)
      world:destroy(e)
      assert.is_true(whole)
      assert.same({
        { "delete", "Knows", e, b, "destroyed" },
        { "delete", "Knows", e, a, "destroyed" },
        { "delete", "Likes", e, a, "destroyed" },
      }, log)
    end)

    it("find the entity alive and readable, but unable to gain or be linked", function()
      local Position = world:component("Position", { x = "f32" })
      local Health = world:component("Health", { hp = "f32" })
      local other, seen = world:spawn(), nil
      world:links("Knows")
      world:tag("Late")
      world:link("Follows")
      world:link("Likes", {
        on_delete = function(e)
          world:set(e, "Late", true)
          world:set(e, Health.hp, 1)
          world:set(other, "Follows", e)
          seen = {
            world:alive(e),
            world:get(e, Position.x),
            world:destroy(e),
            world:has(e, "Late") or world:has(e, Health),
            world:relate(other, "Knows", e),
            world:try_add_item(e, "Knows", other),
            world:try_add_link(other, "Follows", e),
          }
        end,
      })
      assert.is_true(world:destroy(world:spawn { Position = { x = 3 }, Likes = other }))
      assert.same({ true, 3, false, false, false, "not_actual", "not_actual" }, seen)
      assert.same({ [other] = {} }, support.state(world))
    end)

    it("leave what they destroy dying, and dead before the outermost call returns", function()
      local seen
      world:link("Holds", {
        on_delete = function(_, item)
          seen = { world:destroy(item), world:alive(item), world:destroy(item) }
        end,
      })
      local item = world:spawn()
      world:remove(world:spawn { Holds = item }, "Holds")
      assert.same({ true, true, false }, seen)
      assert.is_false(world:alive(item))
    end)
  end)

  describe("that raise", function()
    local function declare(name, failure)
      world:tag(name, {
        on_add = function()
          log[#log + 1] = name
          error(failure)
        end,
      })
    end

    it("let the operation and its other hooks finish, and the first error arrives with the hook's name", function()
      declare("First", "one")
      declare("Second", "two")
      local message = fails(function()
        world:spawn { First = true, Second = true }
      end, "one", "First", "on_add")
      assert.is_nil(message:find("two", 1, true))
      assert.same({ "First", "Second" }, log)
      assert.equal(1, world:query("First", "Second"):count())
    end)

    it("pass any other value as it is", function()
      local failure = {}
      declare("Table", failure)
      declare("Nil", nil)
      assert.equal(failure, select(2, pcall(world.spawn, world, { Table = true })))
      if _VERSION ~= "Lua 5.5" then -- which itself replaces a nil by a message
        assert.same(support.pack(false, nil), support.pack(pcall(world.spawn, world, { Nil = true })))
      end
    end)

    it("do not fail an outer hook that catches the error, nor a later call", function()
      declare("Inner", "inner")
      local caught
      world:tag("Outer", {
        on_add = function(e)
          caught = select(2, pcall(world.set, world, e, "Inner", true))
        end,
      })
      world:destroy(world:spawn { Outer = true })
      assert.matches("inner", caught)
    end)
  end)
end)
