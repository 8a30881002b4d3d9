-- The overlay's calls must compile. A slip there gives right results, only far more slowly, so nothing else shows it.
local support = require "spec.support"
local shell = require "spec.cli.shell"

if not support.traced then
  return
end

-- It prints how the traces that begin at the loop end. A process of its own keeps LuaJIT's counters to the point.
local PROGRAM = [[
local kin, util = require "kin", require "jit.util"
local world = kin.world { threads = 1 }
local fields = { x = "f32", n = "i32", on = "bool", e = "entity", s = "string", v = "any", m = "f32[4]" }
local P = world:component("P", fields)
local Tag, Sprite, Likes = world:tag("Tag"), world:object("Sprite"), world:link("Likes")
local Children, Parent = world:links("Children"), world:link("Parent", { inverse = "Children" })
local root = world:spawn { P = {} }
local ids = world:spawn_many(2000, { P = { s = "text", v = {} }, Sprite = {}, Parent = root })
local list, spawn = world:get(root, Children), world:spawner(P.x, Tag)
local query = world:query(P, Sprite, kin.via(Parent, P))
local kept = {}

local function run()
  %s
end

local starts, endings = {}, {}
jit.attach(function(what, trace, fn, _, parent)
  if what == "start" then
    starts[trace] = not parent and (fn == run or util.funcinfo(fn).source == "=(kin each)")
  elseif what == "stop" and starts[trace] then
    endings[util.traceinfo(trace).linktype] = true
  end
end, "trace")
for _ = 1, 5 do run() end
io.write(endings.stitch and "interrupted" or endings.loop and "compiled" or "not compiled")
]]

local function by_id(body)
  return "for i = 1, #ids do local e = ids[i]; " .. body .. " end"
end

local function verdict(loop)
  local result = shell.run("$KIN_LUA -e " .. shell.quote(PROGRAM:format(loop)))
  assert.equal(0, result.status, result.err)
  return result.out
end

describe("LuaJIT compiles, as one loop,", function()
  local loops = {
    ["get and set of fields"] = by_id "world:set(e, P.x, world:get(e, P.n) + 1); world:set(e, P.on, true)",
    ["objects"] = by_id "kept[1], kept[2] = world:get(e, Sprite), world:get(e, P.v)",
    ["every kind of field"] = by_id "local p = world:get(e, 'P'); p.n, p.on, p.e = #p.s, p.v ~= nil, p.e",
    ["arrays"] = by_id "local m = world:get(e, P).m; m[1] = m[#m] + 1",
    ["forty accesses"] = by_id("local p = world:get(e, P); " .. ("p.x = p.n; "):rep(20)),
    ["add, has and remove"] = by_id "world:add(e, Tag); assert(world:has(e, Tag, P)); world:remove(e, Tag)",
    ["spawners and destroy"] = by_id "assert(world:destroy(spawn(i)) and world:alive(e))",
    ["links"] = by_id "world:try_add_link(e, Likes, root); assert(world:unrelate(e, Likes, root))",
    ["list views"] = by_id "assert(list[i] == e and #list == #ids)",
    ["iter"] = "for _, p, sprite, parent in query:iter() do p.x, sprite.x = parent.x, p.m[2] end",
    ["each"] = "query:each(function(_, p, sprite, parent) p.x, sprite.x = parent.x, p.m[2] end)",
  }
  for name, loop in pairs(loops) do
    it(name, function()
      assert.equal("compiled", verdict(loop))
    end)
  end

  it("nothing that calls the binding", function()
    assert.equal("interrupted", verdict(by_id "world:location(e)"))
  end)
end)
