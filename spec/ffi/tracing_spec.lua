-- The overlay's calls must compile. One that does not still gives right results, slowly, so no other spec would notice.
local support = require "spec.support"
local shell = require "spec.cli.shell"

if not support.traced then
  return
end

-- The program prints how the traces that begin at the loop end. It has its own process, so that other code does not
-- affect LuaJIT's counters.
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
local Bag, Knows = world:buffer("Bag", { x = "f32", s = "string", v = "any" }), world:links("Knows")
for _, e in ipairs(ids) do world:set(e, Bag, { {}, {} }); world:set(e, Knows, { root }) end
world:set_resource("kept", {})
local Vec = require "spec.fields.vec"()
local V = world:component("V", { x = "f32", y = "f32", state = { "idle", "walking" } }, { methods = Vec })
world:query(Sprite):add(V)
local kept, names = {}, { [0] = "idle", "walking" }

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
    ["stores of objects"] = by_id "world:set(e, Sprite, kept); world:set(e, P.v, names); world:get(e, P).v = i",
    ["stores of nil"] = by_id "local p = world:get(e, P); p.v = nil; p.v = kept",
    ["strings"] = by_id "world:set(e, P.s, names[i % 2]); world:get(e, P).s = world:get(root, P.s)",
    ["enums"] = by_id "world:set(e, V.state, names[i % 2]); world:get(e, V).state = world:get(e, V.state)",
    ["methods"] = "world:query(V):each(function(_, v) v:set(v + 2 * v * 0.5); kept.state = v:length() and v.state end)",
    ["set and add of tables"] = by_id "world:set(e, P, { x = i, s = 'a', v = kept }); world:add(e, P, { n = 1 })",
    ["spawn with a table"] = by_id [[
      world:destroy(world:spawn { P = { s = 'a' }, [Sprite] = kept, Tag = true, Parent = e })]],
    ["destroy beside a hook"] = "kept[1] = kept[1] or world:observe(Bag, { on_delete = error }); "
      .. by_id "local holder = spawn(i); world:set(holder, Parent, e); assert(world:destroy(holder))",
    ["resources"] = by_id "world:resource('kept').n = world:resource('kept', names) and i",
    ["a list's methods"] = by_id [[local l = world:get(e, Knows); l:add(e)
      assert(l:contains(e) and l:index_of(e) == #l and l:last() == e and l:first() == l[1] and l:remove_last() == e)]],
    ["a buffer's records"] = by_id "local b = world:get(e, Bag); b[1].x, b[2].s, b[#b].v = b[2].x + 1, b[1].s, kept",
    ["a buffer's methods"] = by_id "local b = world:get(e, Bag); b:push { x = i }; assert(b:remove_at(3).x == i)",
    ["views as arguments"] = "world:query(Bag, Knows):each(function(_, b, l) kept.x = b[1].x + #l + math.random() end)",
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
