-- A world's memory follows what it holds now, and not what it has held.
local kin = require "kin"
local random = require "spec.support.random"
local support = require "spec.support"

local function bytes(world)
  return world:stats().bytes
end

local function play(world, frames)
  for _ = 1, frames do
    world:update(1 / 60)
  end
end

local function chunk_of(world, e)
  return (world:location(e))
end

describe("a set of types", function()
  local world
  before_each(function()
    world = kin.world { threads = 1 }
    for i = 1, 12 do
      world:tag("T" .. i)
    end
  end)

  it("stays in the common chunks however many of its entities have come and gone", function()
    local common = chunk_of(world, world:spawn { T1 = true })
    for _ = 1, 500 do
      local e = world:spawn { T2 = true }
      local copy = world:clone(e)
      assert.same({ common, common }, { chunk_of(world, e), chunk_of(world, copy) })
      world:destroy(e)
      world:destroy(copy)
    end
  end)

  it("gets a chunk of its own for its 128th live entity, and leaves it when it has shrunk", function()
    local small = world:spawn_many(127, { T1 = true })
    local large = world:spawn { T1 = true }
    assert.are_not.equal(chunk_of(world, small[1]), chunk_of(world, large))
    world:destroy(small[2])
    world:destroy(small[3])
    assert.equal(chunk_of(world, small[1]), chunk_of(world, world:spawn { T1 = true }))
  end)

  it("shares its chunks with no set whose names are similar", function()
    local owners = {}
    for a = 1, 12 do
      for b = a + 1, 12 do
        local chunk = chunk_of(world, world:spawn_many(128, { ["T" .. a] = true, ["T" .. b] = true })[1])
        assert.is_nil(owners[chunk])
        owners[chunk] = true
      end
    end
  end)

  it("is forgotten with its last entity, and so is a cluster", function()
    local function visit(first, last)
      for cluster = first, last do
        world:destroy(world:spawn({ ["T" .. cluster % 12 + 1] = true }, { cluster = cluster }))
      end
      return bytes(world), #world:save()
    end
    local early, early_size = visit(1, 200)
    local late, late_size = visit(201, 5000)
    assert.is_true(late < early + 16384)
    assert.equal(early_size, late_size)
  end)

  it("is given the same ids in a world that was loaded from a snapshot", function()
    random.for_seeds(2, function(generator)
      local twin, live, away = kin.world { threads = 1 }, {}, nil
      world = kin.world { threads = 1 }
      for i = 1, 3 do
        world:tag("T" .. i)
        twin:tag("T" .. i)
      end
      for step = 1, 600 do
        local values = { ["T" .. generator:integer(1, 3)] = true }
        local count, options = generator:integer(1, 20), { cluster = generator:integer(0, 1) }
        local ids = world:spawn_many(count, values, options)
        assert.same(ids, twin:spawn_many(count, values, options))
        for _, e in ipairs(ids) do
          live[#live + 1] = e
        end
        while #live > 750 do
          local e = table.remove(live, generator:integer(1, #live))
          world:destroy(e)
          twin:destroy(e)
        end
        if step % 100 == 30 then
          away = world:unload { cluster = 1 }
        elseif step % 100 == 40 then
          assert(world:load(away))
        end
        if step % 10 == 0 then
          assert(twin:load(world:save()))
          assert(twin:validate())
        end
      end
    end)
  end)
end)

describe("a world frees", function()
  local world, ids, fresh
  before_each(function()
    world = kin.world { threads = 1 }
    world:component("Wide", { m = "f32[16]" })
    world:buffer("Log", { n = "f64" })
    world:links("Sees")
    world:link("Hunts", { on_target_destroyed = "unlink" })
    ids = world:spawn_many(8192)
    fresh = bytes(world)
  end)

  local function flash()
    for at = 1, #ids, 1024 do
      world:add(ids[at], "Wide")
      world:remove(ids[at], "Wide")
    end
  end

  it("the columns of a type that no entity has any longer", function()
    flash()
    assert.is_true(bytes(world) > fresh + 500000)
    play(world, 300)
    assert.is_true(bytes(world) < fresh + 8192)
    assert(world:validate())
  end)

  it("the refs that it has kept for entities that have died", function()
    local get = require("kin.native").world.get
    local function heap_after_generation(number)
      local Kind = world:component("Kind" .. number, { n = "i32" })
      for _, e in ipairs(world:spawn_many(2000, { [Kind] = {} })) do
        get(world, e, Kind).n = 1
      end
      world:query(Kind):destroy()
      collectgarbage()
      collectgarbage()
      return collectgarbage("count")
    end
    heap_after_generation(1)
    local second = heap_after_generation(2)
    for number = 3, 5 do
      heap_after_generation(number)
    end
    assert.is_true(heap_after_generation(6) - second < 100)
  end)

  it("those columns even if it runs no frames", function()
    world:tag("Busy")
    flash()
    local e = ids[1]
    for _ = 1, 40 do
      for _ = 1, 50000 do
        world:add(e, "Busy")
        world:remove(e, "Busy")
      end
      world:set(e, "Log", {})
    end
    assert.is_true(bytes(world) < fresh + 16384)
  end)

  it("no column of a type that comes and goes every frame", function()
    play(world, 1)
    flash()
    local held = bytes(world)
    for _ = 1, 600 do
      flash()
      play(world, 1)
      assert.equal(held, bytes(world))
    end
  end)

  it("the capacity of a buffer that was once long", function()
    world:set(ids[1], "Log", {})
    local log, short = world:get(ids[1], "Log"), bytes(world)
    for _, empty in ipairs {
      function()
        log:clear()
      end,
      function()
        while #log > 3 do
          log:remove_at(#log)
        end
        assert.same({ { n = 1 }, { n = 2 }, { n = 3 } }, log:to_table())
      end,
    } do
      for n = 1, 5000 do
        log:push { n = n }
      end
      empty()
      assert.is_true(bytes(world) < short + 2048)
    end
  end)

  it("the capacity of a list that was once long, unless the program chose it", function()
    world:set(ids[1], "Sees", ids)
    world:set(ids[2], "Sees", {})
    local grown, chosen = world:get(ids[1], "Sees"), world:get(ids[2], "Sees")
    chosen:resize(500)
    world:set(ids[1], "Sees", { ids[9], ids[4] })
    play(world, 300)
    assert.same({ 4, 500 }, { grown:capacity(), chosen:capacity() })
    assert.same({ ids[9], ids[4] }, world:targets(ids[1], "Sees"))
    assert(world:validate())
  end)

  it("the capacity of a reverse index", function()
    for at = 2, #ids do
      world:set(ids[at], "Hunts", at % 2 == 0 and ids[1] or ids[at - 1])
    end
    for at = 3, #ids do
      world:remove(ids[at], "Hunts")
    end
    play(world, 300)
    assert.same({ ids[2] }, world:sources(ids[1], "Hunts"))
    assert.is_true(bytes(world) < fresh + 20000)
  end)
end)

describe("unused storage makes no call run out of memory:", function()
  local LIMIT, TEXT = 1000000, ("x"):rep(100000)

  -- Fills the world to within a few hundred bytes of its limit, nearly all of it with empty columns.
  local function full_world()
    local world = kin.world {
      threads = 1,
      memory_limit = LIMIT,
      read = function()
        return "return function(world) world:component('Scripted', { x = 'f32', y = 'f32' }) end"
      end,
    }
    local s = { world = world, Note = world:component("Note", { text = "string" }) }
    world:links("Sees")
    world:event("Said", { text = "string" })
    s.receiver, s.commands = world:receiver("Said"), world:commands()
    world:spawn({ Note = { text = TEXT } }, { cluster = 1 })
    s.away = world:unload { cluster = 1 }
    s.e = world:spawn { Sees = {} }
    s.Trigger = world:tag("Trigger", {
      on_add = function()
        s.in_hook()
      end,
    })
    function s.in_hook() end
    world:add(s.e, s.Trigger)
    world:remove(s.e, s.Trigger)
    local Ballast = world:component("Ballast", { m = "f64[100]" })
    world:add(s.e, Ballast)
    world:set_resource("padding", 1)
    world:set(s.e, s.Note.text, "")
    world:set(s.e, s.Note.text, ("x"):rep(LIMIT - bytes(world) - 8))
    world:remove(s.e, Ballast)
    assert.is_true(bytes(world) > LIMIT - 16)
    return s
  end

  -- stylua: ignore
  local calls = {
    spawn = function(s) s.world:spawn { Note = { text = TEXT } } end,
    reserve = function(s) s.world:get(s.e, "Sees"):reserve(1000) end,
    send = function(s) s.world:send("Said", { text = TEXT }) end,
    receiver = function(s) s.world:receiver("Said") end,
    commands = function(s) s.world:commands() end,
    record = function(s) s.commands:spawn { Note = { text = TEXT } } end,
    ["record destroy"] = function(s) s.commands:destroy(s.e) end,
    resource = function(s) s.world:set_resource("score", 1) end,
    observe = function(s) s.world:observe("Note", { on_add = function() end }) end,
    event = function(s) s.world:event("Heard", {}) end,
    component = function(s) s.world:component("New", { x = "f32" }) end,
    job = function(s) s.world:query("Note"):schedule(function() end) end,
  }
  for name, call in pairs(calls) do
    it(name .. ", inside a hook or outside", function()
      call(full_world())
      local s = full_world()
      function s.in_hook()
        call(s)
      end
      s.world:add(s.e, s.Trigger)
      assert(s.world:validate())
    end)
  end

  it("a system, a frame, a script and a load", function()
    full_world().world:system("idle", { update = function() end })
    full_world().world:update(1)
    full_world().world:once("key", function() end)
    assert(full_world().world:script("declares.lua"))
    local s = full_world()
    assert(s.world:load(s.away))
  end)

  it("but storage in use does", function()
    local s = full_world()
    support.fails(function()
      s.world:spawn { Note = { text = TEXT:rep(9) } }
    end, "memory")
  end)
end)
