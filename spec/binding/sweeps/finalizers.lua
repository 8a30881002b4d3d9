-- Any allocation inside a call may run a finalizer that changes or closes the world. Each call is run with the harm
-- done at its first allocation, then at its second, and so on. The sanitizers see what these assertions cannot.
local kin = require "kin"
local support = require "spec.support"

local LONG = ("long"):rep(1000)
local ITEM = { count = "u8", label = "string", extra = "any", m = "f32[4]" }

local function item(n)
  return { count = n, label = n % 2 == 0 and LONG or "short", extra = { n }, m = { 1, 2, 3, n } }
end

local function new_scene()
  local world = kin.world { threads = 1 }
  local s = { world = world }
  s.Item = world:component("Item", ITEM, { defaults = { extra = { { 0 } } }, on_add = function() end })
  s.Bag = world:buffer("Bag", ITEM, { defaults = { extra = {} } })
  world:object("Brain")
  world:link("Parent", { inverse = "Children" })
  world:links("Children")
  s.e = world:spawn { Item = item(1), Bag = { item(2), item(3) }, Brain = { { 1 }, { 2 } } }
  s.children = world:spawn_many(3, { Parent = s.e, Item = item(4) })
  s.ref, s.bag, s.list = world:get(s.e, "Item"), world:get(s.e, "Bag"), world:get(s.e, "Children")
  s.query = world:query("Item", kin.optional("Bag"))
  s.spawner = world:spawner(s.Item.label, s.Item.extra, s.Item.m)
  s.item, s.values = item(6), { Item = item(7), Bag = { item(8), { count = 9 } }, Brain = { { 3 } } }
  return s
end

local function read(_, ref)
  return ref.label, ref.m[4], ref.extra
end

local function same(old)
  return old
end

-- stylua: ignore
local CALLS = {
  spawn = function(s) s.world:spawn(s.values) end,
  spawn_many = function(s) s.world:spawn_many(20, s.values) end,
  spawner = function(s) s.spawner(LONG, s.item, s.item.m) end,
  set = function(s) s.world:set(s.children[1], "Item", s.ref); s.world:set(s.children[1], "Bag", s.bag) end,
  clone = function(s) s.world:clone(s.e, s.values) end,
  dump = function(s) s.world:dump(s.e); s.world:dump(s.children[1]) end,
  describe = function(s) s.world:describe("Bag"); s.world:describe("Parent"); s.world:types() end,
  declare = function(s) s.world:component("Item", ITEM, { defaults = s.item, version = 2, migrate = same }) end,
  observe = function(s) s.world:observe("Item", { on_add = read })() end,
  refs = function(s) read(s.e, s.world:get(s.children[1], "Item")); s.ref.label = LONG; s.ref.m = s.ref.m end,
  buffer = function(s) s.bag:push(s.item); s.bag:insert(1, s.bag[1]); s.bag:remove_at(1); s.bag:to_table() end,
  list = function(s) s.list:iter(); s.list:sort(function(a, b) return { a } and a > b end) end,
  search = function(s) s.world:walk(s.e, "Children"); s.world:sources(s.e, "Parent"); s.world:graph() end,
  query = function(s) s.world:query(kin.via("Parent", "Item"), kin.any("Bag", "Item")):first(); s.query:ids() end,
  each = function(s) s.query:each(read) end,
  iter = function(s) for e, ref in s.query:iter() do read(e, ref) end end,
  each_chunk = function(s) s.query:each_chunk(function(_, _, items) return items.label[1], items.m[1][1] end) end,
  misuse = function(s) pcall(s.world.set, s.world, s.e, s.Item.count, s.ref) end,
}

local HARMS = {
  closes = function(s)
    s.world:close()
  end,
  destroys = function(s)
    s.world:query():destroy()
  end,
  redeclares = function(s)
    s.world:component("Item", { aaa = "f64[40]", count = "i64", extra = "any" })
    s.world:buffer("Bag", { aaa = "string", count = "f64" })
  end,
}

-- Makes each allocation run a whole collection, and returns a function that undoes that.
local function hurry_collector()
  local pause, speed = collectgarbage("setpause", 0), collectgarbage("setstepmul", jit and 0 or 1000)
  if not jit then
    collectgarbage("incremental", 0, 0, 40)
  end
  collectgarbage()
  return function()
    collectgarbage("setpause", pause)
    collectgarbage("setstepmul", speed)
    if not jit then
      collectgarbage("incremental", 0, 0, 13)
    end
  end
end

-- Returns whether the call lasted long enough to be harmed.
local function harm_at(turn, call, harm)
  local scene, armed, harmed = new_scene(), true, false
  local function finalizer()
    turn = turn - 1
    if armed and turn > 0 then
      support.on_collect(finalizer)
    elseif armed then
      harmed = true
      pcall(harm, scene)
    end
  end
  local relax = hurry_collector()
  support.on_collect(finalizer)
  local ok, message = pcall(call, scene)
  armed = false
  relax()

  assert(ok or (harmed and type(message) == "string"), message)
  if pcall(scene.world.count, scene.world) then
    assert(scene.world:validate())
    support.state(scene.world)
    scene.world:close()
  end
  return harmed
end

describe("a finalizer in the middle of a call", function()
  for harm_name, harm in pairs(HARMS) do
    it("may be one that " .. harm_name, function()
      for call_name, call in pairs(CALLS) do
        local turn = 1
        while harm_at(turn, call, harm) do
          turn = turn + 1
        end
        assert(turn > 1, call_name .. " ran no finalizer")
      end
    end)
  end
end)
