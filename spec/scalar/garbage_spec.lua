-- What the scalar tier allocates, what it lets go of, and what it does when Lua has no memory.
local native = require "kin.native"
local shell = require "spec.cli.shell"
local sides = require "spec.scalar.sides"
local support = require "spec.support"

local COUNT = 500

local VECTOR = [[local Vec = {}
Vec.__index = Vec
local function vec(x, y) return setmetatable({ x = x, y = y }, Vec) end
function Vec.__add(a, b) return vec(a.x + b.x, a.y + b.y) end
function Vec.__mul(a, k) return vec(a.x * k, a.y * k) end
function Vec.__lt(a, b) return a.x < b.x end
function Vec:unpack() return self.x, self.y end
local Fixed, kept = world:type("Fixed"), nil
return function(e, b) %s end]]

-- The bytes that a walk allocates for each entity, once it has been compiled.
local function bytes_per_entity(body)
  local world, query, ids = sides.scene("scalar", COUNT)
  local fn = sides.load(VECTOR:format(body), world, ids, {})
  -- A collection would shrink the stack that the first walks have grown.
  collectgarbage("stop")
  query:each(fn)
  query:each(fn)
  local before = collectgarbage("count")
  query:each(fn)
  local bytes = (collectgarbage("count") - before) * 1024
  collectgarbage("restart")
  assert.equal(3 * COUNT, native.tiers.counts(world).scalar)
  world:close()
  return bytes / COUNT
end

describe("the scalar tier", function()
  for what, body in pairs {
    ["arithmetic on a vector class"] = "b.x, b.y = (vec(b.x, b.y) + vec(1, 2) * 0.5):unpack()",
    ["a comparison of vectors"] = "b.on = vec(b.x, 0) < vec(b.n, 0)",
    ["more vectors than it has room for"] = "local v = vec(0, 0); for i = 1, 50 do v = v + vec(i, 1) end b.x = v.x",
    ["nested tables"] = "local t = { at = { b.x, b.y }, by = b }; t.at[3] = 1; b.x = t.at[1] + #t.at + t.by.n",
    ["a list that it walks"] = "for _, n in ipairs { 1, 2, b.n } do b.x = b.x + n end",
    -- The FFI overlay makes refs of its own.
    ["refs to other entities"] = not support.traced and "b.x = world:get(b.peer, Fixed).w" or nil,
    ["a buffer's records"] = "b.x = world:get(e, 'Path')[2].x",
    ["a ref that escapes again"] = "kept = b",
    ["a short list of targets"] = "for _, id in ipairs(world:targets(e, 'Friends')) do b.peer = id end",
    ["a table on the turns where it does not escape"] = "local v = vec(b.x, 1); if b.n == 7 then kept = v end",
  } do
    it("makes no garbage for " .. what, function()
      local bytes = bytes_per_entity(body)
      assert(bytes < 4, bytes)
    end)
  end

  it("makes a table that escapes", function()
    assert.is_true(bytes_per_entity("kept = vec(b.x, 1)") > 32)
  end)

  it("lets collectgarbage free what the function has read and let go of", function()
    local log = sides.agree [[
      local weak, holder = setmetatable({}, { __mode = "v" }), {}
      local function fill(b) holder.object = { b.n }; weak[1] = holder.object end
      return function(e, b)
        local own = { holder }
        fill(b)
        emit(weak[1][1])
        holder.object = nil
        collectgarbage()
        emit(weak[1] == nil and own[1] == holder)
      end]]
    assert.same({ 1, true, 2, true, 3, true }, log)
  end)

  for _, ending in ipairs { "", "error('stop')", "upvalue.object()" } do
    it(("keeps none of the function's values after a walk that ends with %q"):format(ending), function()
      local world, query, ids = sides.scene("scalar", 3)
      local weak = setmetatable({}, { __mode = "v" })
      local source =
        "local upvalue = { object = {} }; log[1] = upvalue.object; return function() log[2] = upvalue; %s end"
      assert.equal(ending == "", (pcall(query.each, query, sides.load(source:format(ending), world, ids, weak))))
      support.collect()
      assert.is_nil(next(weak))
      world:close()
    end)
  end

  for _, variant in ipairs { "once", "for_good" } do
    it("raises and recovers when each of Lua's allocations fails " .. variant:gsub("_", " "), function()
      local result = shell.run("$KIN_LUA spec/scalar/failing_allocations.lua " .. variant)
      assert(result.status == 0, result.out .. result.err)
    end)
  end
end)
