-- Lua values in snapshots.
local collector = require "spec.support.collector"
local kin = require "kin"
local support = require "spec.support"

local function new_world(options)
  local world = kin.world()
  world:object("Data", options)
  world:component("Box", { item = "any" }, options)
  world:buffer("Bag", { item = "any" }, options)
  return world
end

local function round_trip(value)
  local world, other = new_world(), new_world()
  local e = world:spawn { Data = value }
  assert(other:load(world:save()))
  return other:get(e, "Data")
end

local function nested(depth)
  local value = {}
  for _ = 2, depth do
    value = { value }
  end
  return value
end

describe("saved objects", function()
  it("may be any plain data", function()
    local keyed = { [0] = 0, [-1] = 1, 1, 2, [4] = 4, [1.5] = 2, [true] = false, [""] = "", [math.huge] = 1 }
    for _, value in ipairs { false, true, 0, -0.1, 2 ^ 53, -math.huge, "", "a\0b\255", {}, { { {} } }, keyed } do
      assert.same(value, round_trip(value))
    end
    local nan = round_trip(0 / 0)
    assert.is_true(nan ~= nan)
    assert.equal(-math.huge, 1 / round_trip(-1 / math.huge))
  end)

  if math.type then
    it("keep integers and floats apart", function()
      local loaded = round_trip { 3, 3.0, math.maxinteger }
      assert.same({ "integer", "float", math.maxinteger }, { math.type(loaded[1]), math.type(loaded[2]), loaded[3] })
    end)
  end

  it("stay shared and cyclic, across entities, resources and systems", function()
    local world, shared = new_world(), {}
    shared.self = shared
    local a, b = world:spawn { Data = shared }, world:spawn { Box = { item = { shared } }, Bag = { { item = shared } } }
    world:set_resource("r", shared, { save = true })
    local system = world:system("s", { update = function() end })
    system.saved.it = shared
    assert(world:load(world:save()))
    local loaded = world:get(a, "Data")
    assert.is_false(rawequal(shared, loaded))
    local box, bag = world:get(b, "Box"), world:get(b, "Bag")
    for _, same in ipairs { loaded.self, box.item[1], bag[1].item, world:resource("r"), system.saved.it } do
      assert.is_true(rawequal(loaded, same))
    end
  end)

  it("give the same bytes however their tables were built", function()
    local function bytes(from, to, step)
      local world, value = new_world(), {}
      for i = from, to, step do
        value[i], value["key" .. i], value[i + 0.5] = { i }, { -i }, i
      end
      world:spawn { Data = value }
      return world:save()
    end
    assert.equal(bytes(1, 200, 1), bytes(200, 1, -1))
  end)

  it("may be nested 1000 deep and no deeper", function()
    local value, depth = round_trip(nested(1000)), 0
    while value do
      value, depth = value[1], depth + 1
    end
    assert.equal(1000, depth)
    support.fails(function()
      round_trip(nested(1001))
    end, "Data of entity", "more than 1000 deep")
  end)

  it("are refused by name if they are not plain data", function()
    for part, value in pairs {
      ["holds a function;"] = print,
      ["a thread"] = coroutine.create(function() end),
      ["a table with a metatable"] = setmetatable({}, {}),
      ["a key that is no string"] = { [{}] = 1 },
      ['a function at ["a"][2]["f"]'] = { a = { 1, { f = print } } },
    } do
      local world = new_world()
      local e = world:spawn { Box = { item = value } }
      support.raises(function()
        world:save()
      end, "Box.item of entity", e, part)
      support.raises(function()
        world:unload { cluster = 0 }
      end, part)
      assert.is_true(world:alive(e))
    end
  end)

  it("are refused by name in resources and self.saved", function()
    local world = kin.world()
    world:set_resource("window", print, { save = true })
    support.raises(function()
      world:save()
    end, "resource 'window'")
    world:set_resource("window", 1, { save = true })
    world:system("ai", { update = function() end }).saved.think = print
    support.raises(function()
      world:save()
    end, "self.saved", '["ai"]["think"]')
  end)

  it("are left out by save = false", function()
    local world = new_world { save = false }
    local e = world:spawn { Data = print }
    assert(world:load(world:save()))
    assert.same({}, world:dump(e))
  end)

  it("are released when a load replaces them or fails", function()
    local alive = setmetatable({}, { __mode = "k" })
    local world = new_world {
      decode = function(data)
        alive[data] = true
        return assert(not data.bad, "bad") and data
      end,
    }
    local empty = world:save()
    local e = world:spawn { Box = { item = {} } }
    assert(world:load(world:save()))
    world:set(e, "Data", { bad = true })
    assert.is_nil(world:load(world:save()))
    assert(world:load(empty))
    support.collect()
    assert.is_nil(next(alive))
  end)
end)

describe("finalizers that run during a save or a load", function()
  it("cannot corrupt it", function()
    local world, runs, active = new_world(), 0, true
    world:receiver(world:event("Ping", { item = "any" }), "pings")
    -- Each table is larger than the last, so that saving it allocates.
    for i = 1, 2 do
      world:send("Ping", { item = support.counting(4 ^ i) })
      world:set_resource("saved" .. i, support.counting(4 ^ (i + 2)), { save = true })
    end
    local function meddle()
      if active then
        runs = runs + 1
        support.on_collect(meddle)
        world:set_resource("other" .. runs, true)
        pcall(world.set_resource, world, "new" .. runs, true, { save = true })
        pcall(world.send, world, "Ping", {})
      end
    end

    local relax = collector.hurry()
    meddle()
    collectgarbage()
    local ran, loaded, message = pcall(function()
      return world:load(world:save())
    end)
    active = false
    relax()
    assert.same({ true, true, nil }, { ran, loaded, message })
    assert.is_true(runs > 8)
  end)
end)

describe("encode and decode", function()
  it("turn each object and any value into plain data and back", function()
    local seen = {}
    local world = new_world {
      version = 2,
      encode = function(fn)
        return { fn() }
      end,
      decode = function(data, field, version)
        seen[#seen + 1] = { field, version }
        return function()
          return data[1] + 1
        end
      end,
    }
    local function giving(n)
      return function()
        return n
      end
    end
    local e = world:spawn { Data = giving(1), Box = { item = giving(1) }, Bag = { {}, { item = giving(1) } } }
    assert(world:load(world:save()))
    assert.same({ 2, 2, 2 }, { world:get(e, "Data")(), world:get(e, "Box").item(), world:get(e, "Bag")[2].item() })
    assert.same({ { "item", 2 }, { "item", 2 }, { "value", 2 } }, seen)
  end)

  it("name the entity when they fail", function()
    local function fail()
      error("no way")
    end
    local world = new_world { decode = fail }
    local e = world:spawn { Data = 1 }
    local data = world:save()
    assert.matches("no way.*decode of Data of entity " .. e, select(2, world:load(data)))
    world:object("Data", { encode = fail })
    support.fails(function()
      world:save()
    end, "no way", "encode of Data", e)
    world:object("Data", { encode = function() end })
    support.fails(function()
      world:save()
    end, "encode returned nil")
  end)

  it("can read the world but not change it", function()
    local world, e, data
    local meddlers = {
      { "spawn" },
      { "tag", "New" },
      { "object", "Data" },
      { "save" },
      { "unload", { cluster = 0 } },
      { "close" },
      { "update", 1 },
      { "send", "Ping" },
      { "event", "Ping", { n = "i32" } },
      { "receiver", "Ping", "new" },
      { "set_resource", "score" },
      { "set_resource", "new", 1, { save = true } },
    }
    local function meddle(value)
      assert.equal(7, world:get(e, "Data"))
      assert.matches("inside migrate, encode or decode", select(2, pcall(world.destroy, world, e)))
      assert.is_table(world:resource("cache", {}))
      assert.is_false((pcall(world.set, world, e, "Data", 8)))
      assert.is_false((pcall(world.load, world, data or "")))
      for _, call in ipairs(meddlers) do
        assert(not pcall(world[call[1]], world, call[2], call[3], call[4]), call[1])
      end
      return value
    end
    world = new_world { encode = meddle, decode = meddle }
    world:receiver(world:event("Ping", {}), "pings")
    world:set_resource("score", 1, { save = true })
    e = world:spawn { Data = 7 }
    data = world:save()
    assert(world:load(data))
    assert.equal(data, world:save())
  end)
end)
