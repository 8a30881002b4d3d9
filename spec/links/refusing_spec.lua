-- The rules that refuse links: max, replace = false and can_add.
local kin = require "kin"
local support = require "spec.support"

local refuses, fails = support.refuses, support.fails

describe("max", function()
  local world, bag, a, b, c
  before_each(function()
    world = kin.world { threads = 2 }
    world:link("In", { inverse = "Contents" })
    world:links("Contents", { max = 2 })
    world:tag("Loose")
    bag = world:spawn()
    a, b, c = world:spawn { In = bag }, world:spawn { In = bag }, world:spawn()
  end)
  after_each(function()
    assert(world:validate())
  end)

  it("is reported by each call in its own way, from either side", function()
    local other = world:spawn { Contents = { c } }
    local list = world:get(bag, "Contents")
    for _ = 1, 100 do -- often enough for LuaJIT to trace it
      assert(world:relate(bag, "Contents", c) == false and world:relate(c, "In", bag) == false)
      assert(world:try_add_item(bag, "Contents", c) == "refused" and world:try_add_link(c, "In", bag) == "refused")
      assert(list:try_add(c) == false and world:try_add_item(bag, "Contents", a) == "already_exists")
    end
    -- stylua: ignore
    for _, call in ipairs {
      function() world:set(c, "In", bag) end,
      function() world:add(c, "In", bag) end,
      function() world:set(bag, "Contents", { a, b, c }) end,
      function() list:add(c) end,
      function() list:add_all { c } end,
      function() world:spawn { In = bag } end,
      function() world:spawner("In")(bag) end,
      function() world:spawn { Contents = { a, b, c } } end,
      function() world:spawn_many(3, { In = other }) end,
      function() world:copy_to(a, c) end,
    } do
      refuses(world, call, "Contents", "max of 2")
    end
    assert.equal(other, world:get(c, "In"))
  end)

  it("lets try_add take what fits", function()
    local list = world:add(c, "Contents")
    assert.is_true(list:try_add(a, b, bag))
    assert.same({ a, b }, list:to_table())
  end)

  it("counts only the result of a call", function()
    world:set(bag, "Contents", { c, a })
    local pouch = world:spawn { In = bag, Contents = { a } }
    assert.same({ c, pouch }, world:targets(bag, "Contents"))
  end)

  it("counts unloaded targets", function()
    world:unrelate(a, "In", bag)
    world:spawn({ In = bag }, { cluster = 1 })
    local data = world:unload { cluster = 1 }
    assert.is_false(world:relate(c, "In", bag))
    assert(world:load(data))
  end)

  it("makes a bulk change all or nothing", function()
    local log = {}
    world:observe("In", support.logging(log, "In"))
    local loose, query = world:spawn_many(3, { Loose = true }), world:query("Loose")
    refuses(world, function()
      query:add("In", c)
    end, "max of 2")
    assert.same({}, log)
    world:destroy(loose[3])
    assert.equal(2, query:add("In", c))
    assert.equal(2, #log)
  end)

  it("skips commands, and the changes of jobs", function()
    local commands = world:commands()
    commands:relate(c, "In", bag)
    commands:set(c, "In", bag)
    commands:add(commands:spawn { In = bag }, "Loose")
    commands:add(c, "Loose")
    assert.same({ 1, 4 }, { commands:playback() })
    assert.equal(4, world:count())
    local target = bag
    world
      :query("Loose")
      :schedule(function(e)
        world:relate(e, "In", target)
      end)
      :complete()
    assert.same({ a, b }, world:targets(bag, "Contents"))
  end)

  it("leaves the link off a clone and off an as_new copy", function()
    assert.same({}, world:dump(world:clone(a)))
    assert.same({}, world:dump(world:clone(c, { In = bag })))
    world:unrelate(b, "In", bag)
    local far = world:spawn({ In = bag }, { cluster = 1 })
    local data = world:save { cluster = 1 }
    assert.same({}, world:dump(assert(world:load(data, { as_new = true }))[far]))
    world:destroy(a)
    assert.same({ In = bag }, world:dump(assert(world:load(data, { as_new = true }))[far]))
  end)

  it("fails a declaration or a load that finds a longer list", function()
    refuses(world, function()
      world:links("Contents", { max = 1 })
    end, "has 2 targets, but its max is 1")
    assert.equal(2, world:describe("Contents").max)
    local data = world:save()
    world:destroy(a)
    world:links("Contents", { max = 1 })
    for _, options in ipairs { {}, { as_new = true } } do
      local before = support.state(world)
      local ok, message = world:load(data, options)
      assert(not ok and message:find("its max is 1"), message)
      assert.same(before, support.state(world))
    end
  end)

  it("holds for the sides that a new inverse adds", function()
    world:link("Likes")
    world:spawn_many(2, { Likes = bag })
    refuses(world, function()
      world:links("Fans", { inverse = "Likes", max = 1 })
    end, "its max is 1")
  end)

  it("refuses a link with fields too, and still lets those of a full list be written", function()
    world:links("Contents", { max = 2, fields = { slot = "string" } })
    assert.is_false(world:relate(c, "In", bag, { slot = "top" }))
    assert.is_false(world:relate(a, "In", bag, { slot = "side" }))
    assert.same({ { a, slot = "side" }, { b, slot = "" } }, world:dump(bag).Contents)
  end)

  it("counts a symmetric link on both ends", function()
    world:links("Friends", { inverse = "Friends", max = 1 })
    assert.is_true(world:relate(a, "Friends", a))
    assert.is_false(world:relate(b, "Friends", a))
  end)

  it("is checked when it is declared", function()
    -- stylua: ignore
    for part, call in pairs {
      ["max is for lists"] = function() world:link("X", { max = 1 }) end,
      ["option 'max'"] = function() world:links("X", { max = 0 }) end,
      ["for single links"] = function() world:links("X", { replace = false }) end,
      ["'can_add'"] = function() world:tag("X", { can_add = print }) end,
      ["can_add"] = function() world:observe("In", { can_add = print }) end,
    } do
      refuses(world, call, part)
    end
  end)
end)

describe("replace = false", function()
  it("keeps a live or unloaded target, from either side", function()
    local world = kin.world()
    world:link("Mount", { inverse = "Rider" })
    world:link("Rider", { replace = false })
    assert.is_false(world:describe("Rider").replace)
    local horse, mule = world:spawn(), world:spawn()
    local ada, bob = world:spawn({ Mount = horse }, { cluster = 1 }), world:spawn { Mount = mule }
    refuses(world, function()
      world:set(bob, "Mount", horse)
    end, "Rider", "replace = false")
    assert.is_false(world:relate(horse, "Rider", bob))
    world:set(horse, "Rider", ada)
    local data = world:unload { cluster = 1 }
    assert.is_false(world:relate(bob, "Mount", horse))
    assert(world:load(data))
    world:remove(horse, "Rider")
    assert.is_true(world:relate(bob, "Mount", horse))
  end)

  it("gives up a dead target", function()
    local world = kin.world()
    world:link("Claim", { replace = false })
    local first, second = world:spawn(), world:spawn()
    local e = world:spawn { Claim = first }
    assert.is_false(world:relate(e, "Claim", second))
    world:destroy(first)
    assert.is_true(world:relate(e, "Claim", second))
  end)
end)

describe("can_add", function()
  local world, log, answer
  local function asking(name, options)
    function options.can_add(e, target)
      log[#log + 1] = { "ask", name, e, target }
      return answer(e, target)
    end
    return support.logging(log, name, options)
  end
  before_each(function()
    world, log = kin.world(), {}
    function answer()
      return 0
    end
    world:link("In", asking("In", { inverse = "Contents" }))
    world:links("Contents", asking("Contents", { clone = "deep" }))
    world:link("Follows", asking("Follows", {}))
    world:component("Weight", { kg = "f32" })
  end)
  after_each(function()
    assert(world:validate())
  end)

  it("is asked once for each side of a new link, before any hook", function()
    local a, b, c = world:spawn(), world:spawn(), world:spawn()
    world:set(a, "In", b)
    world:set(a, "In", b)
    world:set(b, "Contents", { a })
    assert.same(
      { { "ask", "In", a, b }, { "ask", "Contents", b, a }, { "add", "In", a, b }, { "add", "Contents", b, a } },
      support.take(log)
    )
    world:set(a, "Follows", b)
    support.take(log)
    world:set(a, "Follows", c)
    assert.same(
      { { "ask", "Follows", a, c }, { "delete", "Follows", a, b, "replaced" }, { "add", "Follows", a, c } },
      log
    )
  end)

  it("leaves former partners alone when it refuses", function()
    local b, c = world:spawn(), world:spawn()
    local a = world:spawn { In = b, Follows = b }
    function answer() end
    for _, name in ipairs { "In", "Follows" } do
      refuses(world, function()
        world:set(a, name, c)
      end, "the can_add of " .. name)
    end
  end)

  it("sees the values of new entities, and the links that the call has made so far", function()
    function answer(e, target)
      local load = 0
      for _, item in ipairs(world:targets(target, "Contents")) do
        load = load + world:get(item, "Weight").kg
      end
      return load + world:get(e, "Weight").kg <= 10 and world:has(target, "Weight")
    end
    local bag = world:spawn { Weight = { kg = 1 } }
    refuses(world, function()
      world:spawn_many(3, { In = bag, Weight = { kg = 4 } })
    end, "can_add")
    world:spawn_many(2, { In = bag, Weight = { kg = 4 } })
    assert.equal(2, #world:targets(world:clone(bag), "Contents"))
  end)

  it("refuses by an error, which reaches the caller", function()
    local bag = world:spawn()
    local a, b = world:spawn { In = bag }, world:spawn()
    function answer()
      error("no room")
    end
    local commands = world:commands()
    commands:relate(b, "In", bag)
    -- stylua: ignore
    for _, call in ipairs {
      function() world:relate(b, "In", bag) end,
      function() world:get(bag, "Contents"):try_add(b) end,
      function() world:spawn { In = bag } end,
      function() commands:playback() end,
      function() world:clone(a) end,
    } do
      fails(call, "no room", "in can_add of")
      assert.same({ a }, world:targets(bag, "Contents"))
    end
  end)

  it("cannot change the world", function()
    local a, b = world:spawn { Weight = { kg = 1 } }, world:spawn()
    local ref = world:get(a, "Weight")
    world:event("Ping", {})
    local data, before = world:save(), support.state(world)
    -- stylua: ignore
    for _, change in ipairs {
      function() world:spawn() end,
      function() world:destroy(b) end,
      function() world:remove(a, "Weight") end,
      function() world:relate(b, "Follows", a) end,
      function() ref.kg = 2 end,
      function() world:query("Weight"):each(function(_, weight) weight.kg = 2 end) end,
      function() world:send("Ping", {}) end,
      function() world:tag("New") end,
      function() assert(world:load(data)) end,
      function() world:update(1) end,
      function() world:close() end,
    } do
      function answer()
        change()
        return true
      end
      ref.kg = 1
      fails(function()
        world:spawn { Weight = {}, In = a }
      end, "can_add")
      assert.same(before, support.state(world))
    end
  end)

  it("may look up sources in the middle of a change that is then undone", function()
    world:links("Sees", asking("Sees", {}))
    local a, b = world:spawn(), world:spawn()
    local e = world:spawn { Sees = { a } }
    function answer()
      return #world:sources(a, "Sees") > 0
    end
    refuses(world, function()
      world:set(e, "Sees", { b })
    end, "can_add")
    assert.same({ e }, world:sources(a, "Sees"))
  end)

  it("is not asked by loads", function()
    world:spawn({ In = world:spawn() }, { cluster = 1 })
    support.take(log)
    assert(world:load(world:save { cluster = 1 }, { as_new = true }))
    assert(world:load(world:unload { cluster = 1 }))
    assert(world:load(world:save()))
    assert.same({}, log)
  end)

  it("is asked from a hot loop too", function()
    local asked = 0
    world:link("Holder", { inverse = "Holds" })
    world:links("Holds", {
      can_add = function()
        asked = asked + 1
        return asked % 2 == 0
      end,
    })
    local bag = world:spawn { Holds = {} }
    local list = world:get(bag, "Holds")
    for _ = 1, 200 do
      world:relate(world:spawn(), "Holder", bag)
      world:spawn { Holder = bag }
      list:try_add(world:spawn())
      world:set(world:spawn(), "Holder", bag)
    end
    assert.same({ 800, 400 }, { asked, #list })
  end)
end)
