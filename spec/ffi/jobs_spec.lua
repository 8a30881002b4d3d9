-- The overlay in the workers' states: it must compile there, and hold a job to what it has declared.
local kin = require "kin"
local native = require "kin.native"
local support = require "spec.support"

if not support.traced then
  return
end

local COUNT = 600

-- Runs the job that `make` describes, and returns the world's state afterwards, or the job's error.
local function outcome(compile, make)
  local world = kin.world { threads = 2, compile = compile }
  native.tiers.force(world, "ffi")
  local types = {
    Own = world:component("Own", { x = "f64", next = "entity", name = "string", pair = "f32[2]" }),
    Other = world:component("Other", { x = "f64" }),
    Hidden = world:component("Hidden", { x = "f64" }),
    Bag = world:buffer("Bag", { x = "f64" }),
  }
  local ids = world:spawn_many(COUNT, { Own = { name = "a" }, Other = { x = 2 }, Hidden = {}, Bag = { { x = 3 } } })
  for i, e in ipairs(ids) do
    world:set(e, types.Own.next, ids[i % COUNT + 1])
  end
  local options = { reads = { types.Other, types.Bag }, args = { kin.array("f32", 4) }, parallel = true }
  local job = world:query(types.Own):schedule(make(world, types, ids[COUNT]), options)
  local ok, message = pcall(job.complete, job)
  local result = ok and support.state(world) or message:match("[^\n]*")
  world:close()
  return result
end

describe("the overlay in a job", function()
  it("passes cdata refs and views", function()
    local state = outcome(true, function(world, types)
      local Bag = types.Bag
      return function(e, own)
        own.name = type(own) .. " " .. type(world:get(e, Bag)[1])
      end
    end)
    assert.equal("cdata cdata", select(2, next(state)).Own.name)
  end)

  it("gives what the binding gives", function()
    local function make(world, types)
      local Own, Other, Bag = types.Own, types.Other, types.Bag
      return function(e, own, array)
        own.x = world:get(own.next, Other).x + world:get(own.next, Bag)[1].x + array[#array] + #own.name
        world:set(e, Own.x, world:get(e, Own.x) * 2)
        world:get(e, Own).pair[2] = world:has(own.next, Other) and world:alive(e) and own.x or 0
      end
    end
    local state = outcome(true, make)
    assert.same({ 0, 12 }, select(2, next(state)).Own.pair)
    assert.same(outcome(false, make), state)
  end)

  -- Each misuse happens at the last entity, when the function is already compiled.
  local misuses = {
    ["reading an undeclared type"] = "own.x = world:get(e, Hidden.x)",
    ["asking for an undeclared type"] = "own.x = world:has(e, Hidden) and 1 or 0",
    ["reading what another thread may write"] = "own.x = world:get(own.next, Own).x",
    ["setting another entity's field"] = "world:set(own.next, Own.x, 1)",
    ["writing through a ref to what it only reads"] = "world:get(e, Other).x = 1",
    ["writing a record that it only reads"] = "world:get(e, Bag)[1].x = 1",
    ["growing a buffer that it only reads"] = "world:get(e, Bag):push { x = 1 }",
    ["writing an array that it only reads"] = "array[1] = 1",
  }
  for name, misuse in pairs(misuses) do
    it("refuses " .. name, function()
      local source = [[
        local world, types, last = ...
        local Own, Other, Hidden, Bag = types.Own, types.Other, types.Hidden, types.Bag
        return function(e, own, array)
          own.x = world:get(e, Own.x) + world:get(e, Other).x + world:get(e, Bag)[1].x + array[1]
          if e == last then %s end
        end]]
      local make = assert(load(source:format(misuse), "=job"))
      local message = outcome(true, make)
      assert.is_string(message)
      assert.equal(outcome(false, make), message)
    end)
  end
end)
