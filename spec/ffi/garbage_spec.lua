-- Refs that do not escape cost no garbage once LuaJIT has compiled their loop.
local support = require "spec.support"
local shell = require "spec.cli.shell"

if not support.traced then
  return
end

-- The program prints the least garbage of a pass, in whole bytes per entity. `engine` is a C function, as in a game.
local PROGRAM = [[
local kin = require "kin"
local world = kin.world { threads = 1 }
require("kin.native").tiers.force(world, "ffi")
local P, Q = world:component("P", { x = "f32", n = "i32", s = "string" }), world:component("Q", { x = "f64" })
local Sprite, Bag = world:object("Sprite"), world:buffer("Bag", { x = "f32" })
local ids = world:spawn_many(2000, { P = { s = "idle" }, Sprite = {}, Bag = { {} } })
for i, e in ipairs(ids) do
  world:set(e, P.n, i %% 5)
  if i %% 3 == 0 then world:add(e, Q) end
end
local query, engine, kept = world:query(P, kin.optional(Q), Sprite), debug.getregistry, {}
%s
local function visit(e, p, q, sprite) %s end

local least = math.huge
collectgarbage("stop")
for _ = 1, 30 do
  local before = collectgarbage("count")
  query:each(visit)
  least = math.min(least, collectgarbage("count") - before)
end
io.write(math.floor(least * 1024 / #ids))
]]

local function garbage_of(body, setup)
  local result = shell.run("$KIN_LUA -e " .. shell.quote(PROGRAM:format(setup or "", body)))
  assert.equal(0, result.status, result.err)
  return tonumber(result.out)
end

describe("a traced walk makes no garbage", function()
  local bodies = {
    ["with branches"] = "if p.n == 1 then p.x = 1 elseif q then q.x = p.x end",
    ["around calls of C functions"] = "engine(p.x); if q then engine(q.x) end; p.x = p.x + 1",
    ["with refs by id"] = "local a, b = world:get(ids[1], P), world:get(e, Q); a.x = b and b.x + a.x or 0",
    ["with refs by id in an inner loop"] = "for i = 1, 20 do p.x = p.x + world:get(ids[i], P).x end",
    ["with stores of objects and strings"] = "world:set(e, Sprite, kept); p.s = p.s == 'idle' and 'walk' or 'idle'",
    ["with a buffer's records"] = "local bag = world:get(e, Bag); bag[1].x = bag[#bag].x + p.x",
  }
  for name, body in pairs(bodies) do
    it(name, function()
      assert.equal(0, garbage_of(body))
    end)
  end

  -- All loops over grids share one step function, whose first trace is recorded here on a call that raises.
  it("in a grid's loops, after many steps of another loop have raised", function()
    local setup = [[
      local other = kin.world()
      local At = other:component("At", { x = "f32" })
      other:spawn { At = {} }
      local closed = other:grid("closed", { x = At.x, y = At.x, cell = 1 })
      closed:update()
      local step, state = closed:near(0, 0, 1)
      other:close()
      local function fail() for _ = 1, 500 do assert(select(2, pcall(step, state)):find "world is closed") end end
      jit.off(fail)
      fail()
      for i, e in ipairs(ids) do world:set(e, P.x, i) end
      local grid = world:grid("space", { x = P.x, y = P.n, cell = 4 })
      grid:update()]]
    assert.equal(0, garbage_of("for _, d2 in grid:near(p.x, p.n, 4) do kept.d2 = d2 end", setup))
  end)

  it("except for the refs that it keeps", function()
    assert.is_true(garbage_of "kept[1] = p" > 0)
  end)
end)
