-- An i64 holds all 64 bits. Lua 5.4 reads and writes them, and LuaJIT raises an error in place of rounding.
local Game = require "spec.reload.game"
local fixture = require "spec.snapshot.fixtures"
local kin = require "kin"
local native = require "kin.native"
local shell = require "spec.cli.shell"
local support = require "spec.support"

local DIGITS = "8152436061464415727"
local WIDE = tonumber(DIGITS)
local FIELDS = { n = "i64", pair = "i64[2]" }

-- The fixture's last entity and its event have WIDE as each `n`, and the least and the greatest i64 as each `pair`.
local function new_world(options)
  local world = kin.world(options)
  local Wide = world:component("Wide", FIELDS)
  world:buffer("Wides", FIELDS)
  world:event("Sent", FIELDS)
  world:component("Copy", { n = "i64" })
  assert(world:load(fixture("format-2-i64")))
  local ids = world:query(Wide):ids()
  return world, ids[#ids], Wide
end

local function copy(_, wide, to)
  to.n = wide.n
end

-- stylua: ignore
local READS = {
  ["a ref"] = function(world, e) return world:get(e, "Wide").n end,
  ["a field handle"] = function(world, e, Wide) return world:get(e, Wide.n) end,
  ["a buffer"] = function(world, e) return world:get(e, "Wides")[1].n end,
  ["to_table"] = function(world, e) return world:get(e, "Wides"):to_table()[1].n end,
  ["dump"] = function(world, e) return world:dump(e).Wide.n end,
  ["a column"] = function(world)
    local n
    world:query("Wide"):each_chunk(function(count, _, wides) n = wides.n[count] end)
    return n
  end,
  ["iter"] = function(world)
    local n
    for _, wide in world:query("Wide"):iter() do n = wide.n end
    return n
  end,
  ["an event"] = function(world)
    local n
    world:receiver("Sent", "sent"):read_all(function(event) n = event.n end)
    return n
  end,
  ["a job"] = function(world, e)
    world:query("Wide", "Copy"):schedule(copy, { parallel = true }):complete()
    return world:get(e, "Copy").n
  end,
}

describe("a large i64", function()
  for name, read in pairs(READS) do
    it("is read exactly or not at all through " .. name, function()
      local world, e, Wide = new_world()
      if jit then
        support.fails(function()
          read(world, e, Wide)
        end, DIGITS, "2^53")
      else
        assert.equal(WIDE, read(world, e, Wide))
      end
    end)
  end

  for _, tier in ipairs { "vector", "scalar", "ffi" } do
    it("is read exactly or not at all when the " .. tier .. " tier is preferred", function()
      local world, e = new_world()
      world:spawn_many(3000, { Wide = { n = 7 }, Copy = {} })
      native.tiers.force(world, tier)
      local query = world:query("Wide", "Copy")
      for _ = 1, 3 do
        local ok, message = pcall(query.each, query, copy)
        assert.equal(not jit, ok)
        assert.is_true(ok or message:find(DIGITS) ~= nil)
        assert.equal(jit and 0 or WIDE, world:get(e, "Copy").n)
      end
    end)
  end

  it("is read exactly or not at all from an array", function()
    local world, e = new_world()
    local pair = world:get(e, "Wide").pair
    for i, expected in ipairs { "-9223372036854775808", "9223372036854775807" } do
      local ok, result = pcall(function()
        return pair[i]
      end)
      assert.equal(not jit, ok)
      assert.is_truthy(tostring(result):find(expected, 1, true))
    end
  end)

  it("survives clones, commands, redeclarations and saves on every runtime", function()
    local world, e = new_world()
    assert(world:validate())
    local commands = world:commands()
    commands:spawn { Wide = world:get(world:clone(e), "Wide") }
    commands:playback()
    world:component("Wide", { n = "i64", pair = "i64[3]", added = "u8" })
    assert(world:load(world:save()))
    local folder = shell.folder()
    finally(function()
      folder:remove()
    end)
    folder:write("wide.kin", world:save())
    local json = folder:run(shell.kin .. " inspect --json wide.kin").out
    assert.equal(3, select(2, json:gsub('"n": ' .. DIGITS .. ', "pair": %[%-9223372036854775808, %d+807, 0%]', "")))
  end)

  it("is written exactly or not at all", function()
    local world, e, Wide = new_world()
    local array, commands = kin.array("i64", 1), world:commands()
    -- stylua: ignore
    for _, write in ipairs {
      function(n) world:get(e, "Wide").n = n end,
      function(n) world:set(e, Wide.n, n) end,
      function(n) world:set(e, Wide, { n = n }) end,
      function(n) commands:set(e, Wide.n, n); commands:playback() end,
      function(n) array[1] = n; world:set(e, Wide.n, array[1]) end,
      function(n) world:query(Wide):each(function(_, wide, value) wide.n = value end, n) end,
    } do
      world:set(e, Wide.n, 0)
      assert.equal(not jit, (pcall(write, WIDE)))
      assert.is_false((pcall(write, 2 ^ 63)))
      assert.equal(jit and 0 or WIDE, world:get(e, Wide.n))
    end
  end)

  it("passes through migrate exactly, or fails the load", function()
    local world, e = new_world()
    local data = world:save()
    assert(world:load(kin.world():save()))
    world:component("Wide", { m = "i64" }, {
      version = 2,
      migrate = function(old)
        return { m = old.n }
      end,
    })
    local loaded, message = world:load(data)
    if jit then
      assert.matches("2^53", message, 1, true)
    else
      assert.equal(WIDE, loaded and world:get(e, "Wide").m)
    end
  end)

  it("comes back exactly after a reload has rounded it", function()
    local game = Game.in_memory()
    finally(function()
      game:close()
    end)
    local function declare(scalar)
      game:edit(("world:component('Wide', { n = '%s', pair = '%s[2]' })"):format(scalar, scalar))
      assert(game.world:script("game.lua"))
    end
    declare("i64")
    assert(game.world:load(fixture("format-2-i64"), { skip_unknown = true }))
    local data = game.world:save()
    declare("f64")
    assert.are_not.equal(data, game.world:save())
    declare("i64")
    assert.equal(data, game.world:save())
  end)
end)
