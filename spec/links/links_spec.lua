-- Setting, relating and reading links.
local kin = require "kin"
local support = require "spec.support"

local refuses, take = support.refuses, support.take

describe("links", function()
  local world, log, e, a, b, c
  before_each(function()
    world, log = kin.world(), {}
    world:link("Likes", support.logging(log, "Likes"))
    world:links("Knows", support.logging(log, "Knows"))
    e, a, b, c = support.unpack(world:spawn_many(4))
  end)
  after_each(function()
    assert(world:validate())
  end)

  it("are ordinary components", function()
    world:set(e, "Likes", a)
    world:set(e, "Knows", { a })
    assert.is_true(world:has(e, "Likes", "Knows"))
    assert.same({ e }, world:query("Likes", "Knows"):ids())
    assert.is_true(world:remove(e, "Likes"))
    assert.is_true(world:remove(e, "Knows"))
    assert.same({}, world:dump(e))
  end)

  it("ignore a set to the same target, and are removed by nil", function()
    world:set(e, "Likes", a)
    world:set(e, "Likes", a)
    world:set(e, "Likes", b)
    world:set(e, "Likes", nil)
    world:set(e, "Likes", nil)
    assert.is_false(world:has(e, "Likes"))
    assert.same({
      { "add", "Likes", e, a },
      { "delete", "Likes", e, a, "replaced" },
      { "add", "Likes", e, b },
      { "delete", "Likes", e, b, "removed" },
    }, log)
  end)

  it("remove what is missing from an array, add what is new, and take its order", function()
    world:set(e, "Knows", { a, b })
    take(log)
    world:set(e, "Knows", { c, b })
    assert.same({ c, b }, world:targets(e, "Knows"))
    assert.same({ "delete", "Knows", e, a }, { support.unpack(log[1], 1, 4) })
    assert.same({ { "add", "Knows", e, c } }, { support.unpack(take(log), 2) })
    world:set(e, "Knows", { b, c })
    assert.same({ { b, c }, {} }, { world:targets(e, "Knows"), log })
  end)

  it("refuse a target twice, and what is not an id", function()
    world:set(e, "Knows", { a })
    for _, targets in ipairs { { b, b }, { b, 0 }, { b, "c" }, { b, 1.5 } } do
      refuses(world, function()
        world:set(e, "Knows", targets)
      end, "set", "Knows")
    end
  end)

  it("keep a target that dies, which never names a newer entity", function()
    world:set(e, "Likes", a)
    world:destroy(a)
    local heir = world:spawn()
    assert.equal(a, world:get(e, "Likes"))
    assert.is_false(world:related(e, "Likes", heir))
    assert.is_true(world:unrelate(e, "Likes", a))
  end)

  for _, T in ipairs { "Likes", "Knows" } do
    describe("of the type " .. T, function()
      it("relate and unrelate, with hooks, and say whether anything changed", function()
        assert.same({ true, false }, { world:relate(e, T, a), world:relate(e, T, a) })
        assert.same({ true, false }, { world:related(e, T, a), world:related(e, T, b) })
        assert.same({ false, true }, { world:unrelate(e, T, b), world:unrelate(e, T, a) })
        assert.is_false(world:has(e, T))
        assert.same({ { "add", T, e, a }, { "delete", T, e, a, "removed" } }, log)
      end)

      it("do not relate the dead", function()
        local dead = support.dead(world)
        assert.is_false(world:relate(dead, T, a))
        assert.is_false(world:relate(e, T, dead))
        assert.is_false(world:unrelate(dead, T, a))
        assert.is_false(world:related(dead, T, a))
        assert.same({ {}, {} }, { world:dump(e), log })
      end)

      it("give new arrays of targets and sources", function()
        assert.same({ {}, {} }, { world:targets(e, T), world:sources(e, T) })
        world:relate(b, T, e)
        world:relate(a, T, e)
        world:relate(c, T, a)
        assert.same({ { e }, { a, b } }, { world:targets(a, T), world:sources(e, T) })
        for _, source in ipairs(world:sources(e, T)) do
          world:destroy(source)
        end
        assert.same({ {}, {}, 2 }, { world:sources(e, T), world:targets(a, T), world:count() })
      end)
    end)
  end

  it("swap the last target into the gap that unrelate leaves", function()
    world:set(e, "Knows", { a, b, c })
    world:unrelate(e, "Knows", a)
    assert.same({ c, b }, world:targets(e, "Knows"))
  end)

  it("are walked depth first, each live entity once, without the start", function()
    local dead, leaf = support.dead(world), world:spawn()
    world:set(e, "Knows", { a, dead, b, c })
    world:set(a, "Knows", { c, e })
    world:set(c, "Knows", { leaf })
    assert.same({ a, c, leaf, b }, world:walk(e, "Knows"))
    world:set(c, "Likes", b)
    world:set(b, "Likes", a)
    assert.same({ b, a }, world:walk(c, "Likes"))
    assert.same({}, world:walk(dead, "Knows"))
  end)

  it("are the only types that link calls take", function()
    world:tag("Frozen")
    local calls = "relate unrelate related targets sources walk deep_destroy "
      .. "try_add_link try_delete_link try_add_item try_delete_item"
    for name in calls:gmatch("%S+") do
      refuses(world, function()
        world[name](world, e, "Frozen", a)
      end, name, "Frozen")
    end
    for name, T in pairs { try_add_link = "Knows", try_add_item = "Likes" } do
      refuses(world, function()
        world[name](world, e, T, a)
      end, name, T)
    end
  end)

  for T, suffix in pairs { Likes = "link", Knows = "item" } do
    describe(("try_add_%s and try_delete_%s"):format(suffix, suffix), function()
      local function add(holder, target, cyclic)
        return world["try_add_" .. suffix](world, holder, T, target, cyclic)
      end
      local function delete(holder, target, cyclic)
        return world["try_delete_" .. suffix](world, holder, T, target, cyclic)
      end

      it("return statuses, also for an entity that is gone", function()
        local dead = support.dead(world)
        assert.same({ "not_exists", "ok", "already_exists" }, { delete(e, a), add(e, a), add(e, a) })
        assert.same({ "not_exists", "ok" }, { delete(e, b), delete(e, a) })
        assert.is_false(world:has(e, T))
        assert.same({ "not_actual", "not_actual" }, { add(dead, a), delete(dead, a) })
      end)

      it("skip the type's own hook unless cyclic, but never an observer", function()
        world:observe(T, support.logging(log, "observer"))
        add(e, a)
        delete(e, a, false)
        assert.same({ { "add", "observer", e, a }, { "delete", "observer", e, a, "removed" } }, take(log))
        add(e, a, true)
        delete(e, a, true)
        assert.same({
          { "add", T, e, a },
          { "add", "observer", e, a },
          { "delete", T, e, a, "removed" },
          { "delete", "observer", e, a, "removed" },
        }, log)
      end)
    end)
  end

  it("run on_delete for the target that try_add_link replaces", function()
    world:try_add_link(e, "Likes", a)
    world:try_add_link(e, "Likes", b)
    assert.same({ { "delete", "Likes", e, a, "replaced" } }, log)
  end)

  it("deep_destroy all that is reached, cycles too, and return nothing", function()
    world:set(e, "Knows", { a, b })
    world:set(b, "Knows", { e })
    world:set(c, "Knows", { e })
    assert.equal(0, select("#", world:deep_destroy(e, "Knows")))
    world:deep_destroy(e, "Knows")
    assert.same({ c }, world:query():ids())
  end)
end)
