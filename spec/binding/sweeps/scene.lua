-- A world with some of everything, and a call of each kind on it, for the sweeps that disturb every call in turn.
local collector = require "spec.support.collector"
local kin = require "kin"
local transform = require "kin.transform"

local LONG = ("long"):rep(1000)
local FIRST_CLUSTER = { cluster = 0 }
local ITEM = { count = "u8", label = "string", extra = "any", m = "f32[4]" }

local function saved(options)
  function options.encode(value)
    return { #value }
  end
  function options.decode(data)
    return { data }
  end
  return options
end

-- Every object in the scene refers to its `token`, which copies share because it has a metatable.
local function new_scene(options)
  local world = kin.world(options or { threads = 1 })
  local s = { world = world, token = setmetatable({}, {}) }
  local function item(n)
    return { count = n, label = n % 2 == 0 and LONG or "short", extra = { s.token }, m = { 1, 2, 3, n } }
  end
  s.Item = world:component("Item", ITEM, saved { defaults = { extra = { { 0 } } }, on_add = function() end })
  s.Bag = world:buffer("Bag", ITEM, saved { defaults = { extra = {} } })
  world:object("Brain", saved {})
  world:link("Parent", { inverse = "Children" })
  world:links("Children")
  s.e = world:spawn { Item = item(1), Bag = { item(2), item(3) }, Brain = { { 1 }, { s.token } } }
  s.children = world:spawn_many(3, { Parent = s.e, Item = item(4) })
  s.ref, s.bag, s.list = world:get(s.e, "Item"), world:get(s.e, "Bag"), world:get(s.e, "Children")
  s.query = world:query("Item", kin.optional("Bag"))
  s.spawner = world:spawner(s.Item.label, s.Item.extra, s.Item.m)
  s.item, s.values = item(6), { Item = item(7), Bag = { item(8), { count = 9 } }, Brain = { { s.token } } }
  return s
end

local function read(_, ref)
  return ref.label, ref.m[4], ref.extra
end

local function same(old)
  return old
end

local function many()
  return ("x"):rep(40):byte(1, -1)
end

local function count(_, ref, step)
  ref.count = (ref.count + step) % 200
end

local function commands(s)
  local buffer = s.world:commands()
  local made = buffer:spawn(s.values)
  buffer:relate(made, "Parent", s.e)
  buffer:set(s.e, "Brain", s.values.Brain)
  buffer:playback()
end

local function events(s)
  s.world:event("Found", ITEM)
  local receiver = s.world:receiver("Found")
  s.world:send("Found", s.item)
  receiver:read_all(same)
  s.world:resource("score", { 1 }, { save = true })
end

-- With all that is not on an entity, and with hooks.
local function load_all(s)
  local world = s.world
  world:tag("Sleeper", { on_load = same, on_unload = same })
  world:set(s.e, "Sleeper", true)
  world:event("Found", { extra = "any" })
  world:receiver("Found", "finder")
  world:send("Found", { extra = { 1 } })
  world:set_resource("score", { 1 }, { save = true })
  world:system("s", { update = same }).saved.count = 1
  assert(world:load(world:save()))
  assert(world:load(world:unload(FIRST_CLUSTER)))
end

-- With instances that hold each other, and the options of a load.
local function load_shared(s)
  local world, ada, bob = s.world, setmetatable({}, {}), setmetatable({}, {})
  ada.other, bob.other = bob, ada
  world:object("Node", {
    encode = function(node)
      return { node.other }
    end,
    decode = function(data)
      return setmetatable({ other = data[1], [data[1]] = true }, {})
    end,
  })
  world:set(s.e, "Node", ada)
  world:set(s.children[1], "Node", bob)
  world:set_resource("nodes", { ada, bob }, { save = true })
  local data = world:save()
  assert(world:load(data, { keep = { "Brain", s.Bag }, enabled = true }))
  assert(world:load(data, { as_new = true, ids = {} }))
end

local function job(s)
  local world, array = s.world, kin.array("f32", 4)
  local function note(e, ref)
    array[1] = #ref.label
    world:remove(e, "Parent")
  end
  world:query("Item"):schedule(note, { writes = { array } }):complete()
end

local function hooked_job(s)
  local weights = { b = 2, a = 1 }
  debug.sethook(same, "l")
  local ok, failure = pcall(s.query.each_parallel, s.query, function(_, ref)
    for _, weight in pairs(weights) do
      ref.count = weight
    end
  end)
  debug.sethook()
  assert(ok, failure)
end

local function place(s)
  local T = transform.install(s.world)
  s.world:query("Item"):add(T.LocalTransform, { x = 1 })
  T.update()
  T.world_position(s.children[1])
end

local function refuse(s)
  local world = s.world
  local function is_light(_, target)
    return #world:sources(target, "Holds") < 2 and { target }
  end
  world:links("Holds", { max = 3, owns = true, can_add = is_light, before_destroy = same })
  local holder = world:spawn { Item = s.item, Holds = { world:spawn { Item = s.item } } }
  world:clone(world:clone(holder))
  world:destroy(holder)
end

local function grid(s)
  local space = s.world:grid("space", { x = s.Item.count, y = s.Item.count, cell = 2, query = { "Item" }, after = "t" })
  s.world:spawn_many(130, { Item = {} })
  space:update()
  s.world:query("Bag"):each(function()
    for _ in space:near(4, 4, 1) do
      space:within(0, 0, 9, 9)
    end
  end)
  for e in space:near(4, 4, 1) do
    space:nearest(0, 0, 9, e)
  end
  space:within(0, 0, 9, 9)
end

local function prefab(s)
  local world = s.world
  local function declare(label)
    local values =
      { Item = { label = label, extra = { { label } } }, Bag = { { label = LONG } }, Children = { { Brain = {} } } }
    return world:prefab("Camp", values)
  end
  world:add(s.children[1], declare("old"))
  world:spawn { Children = { { Camp = true }, { Camp = true, Item = s.item } } }
  declare(LONG)
end

local function arrange(s)
  local Name = s.world:component("Name", { text = "string" }, { label = "text" })
  local Off = s.world:tag("Off", { hides = { "Children", s.world:type "Parent" } })
  s.world:spawn { Name = { text = LONG }, Off = true }
  s.world:set(s.e, Name.text, LONG)
  s.world:label(s.world:find(LONG))
  s.world:describe(Off)
  s.world:graph()
  local q = s.world:query("Item", kin.order(kin.descending(s.Item.count), s.Item.label))
  q:each(read)
  q:gather(kin.array("f32", 64), s.Item.count, s.Item.m)
end

local function watch(s)
  local world = s.world
  local query = world:query("Item", kin.none(kin.where(s.Item.label, "gone")), kin.changed("Item", "Bag", "Brain"))
  query:each(same)
  world:touch(s.e, "Brain")
  world:set(s.children[1], s.Item.label, "gone")
  world:find(s.Item.label, "gone")
  query:left()
  query:ids()
  world:system("watch", { query = { kin.changed("Children") }, each = same })
  world:update(1)
end

local function edges(s)
  local world = s.world
  local options = saved { inverse = "SeenBy", fields = ITEM, on_add = same, on_delete = same, migrate = same }
  world:links("Sees", options)
  world:links "SeenBy"
  world:relate(s.e, "Sees", s.e, s.item)
  local e = world:spawn { Sees = { { s.e, label = LONG, extra = { s.token } } } }
  for _, edge in world:edges(s.e, "SeenBy") do
    edge.label, edge.m = select(2, tostring(edge), read(e, edge)), edge.m
  end
  local buffer = world:commands()
  buffer:relate(e, "Sees", e, world:edge(e, "Sees", s.e))
  buffer:playback()
  options.version = 1
  world:links("Sees", options)
  world:dump(world:clone(e))
  world:destroy(e)
end

local function join(s)
  local world, x, y = s.world, kin.var "x", kin.var "y"
  world:links("Sees", { fields = { label = "string" } })
  world:set(s.children[1], "Sees", { { s.e, label = LONG }, s.children[2] })
  local unseen = kin.none(kin.on(x, kin.target("Sees", y), kin.on(y, kin.where(s.Item.count, 9))))
  local query = world:query(x, kin.edge("Sees", x), kin.up("Parent", "Item"), kin.reaches("Parent", s.e), unseen)
  query:each(function(e, _, edge, item)
    world:set(e, "Brain", { edge.label, item.label })
  end)
  for _, _, edge in query:iter() do
    edge.label = "seen"
  end
  query:plan()
  world:query(kin.edge "Sees"):first()
end

-- A changed, ordered query over hidden instances of a prefab, across a new declaration and a rollback.
local function combine(s)
  local world = s.world
  world:tag("Off", { hides = { "Children" } })
  world:prefab("Camp", { Item = { label = LONG }, Children = { { Item = { count = 1 } } } })
  local query = world:query("Item", kin.changed("Item", "Parent"), kin.order(s.Item.count))
  local camp = world:spawn { Camp = true }
  query:each(read)
  local data = world:save()
  world:add(camp, "Off")
  world:prefab("Camp", { Item = { label = "moved" } })
  query:left()
  assert(world:load(data))
  query:ids()
end

local function swap(s)
  local bag = s.bag
  bag[1], bag[2] = bag[2], bag[1]
  bag[1].m, s.ref.m = s.ref.m, bag[1].m
end

local function inherit(s)
  local function child_of(parent)
    return setmetatable({}, { __index = parent })
  end
  s.world:spawn(child_of { Item = child_of(s.item), Bag = child_of { child_of(s.item) } })
  s.world:component("Heir", child_of(ITEM), child_of { defaults = child_of { m = child_of(s.item.m) } })
end

local function enums(s)
  local world = s.world
  local Mind = world:component("Mind", { { "state", { "idle", "walk" } } }, { defaults = { state = "walk" } })
  world:spawn_many(2, { Mind = { state = { "idle", "walk" } } })
  world:add(s.e, Mind).state = world:describe(Mind).fields.state[1]
  pcall(world.set, world, s.e, Mind.state, "wlak")
  world:component("Mind", { state = { "walk", "flee", "idle" } })
  world:dump(s.e)
  world:get(s.e, Mind.state)
end

local function methods(s)
  local Size = s.world:component("Size", { n = "f32" }, { methods = { get = same, __add = same } })
  local size = s.world:add(s.e, Size)
  local function use(_, ref)
    ref.n = (ref:get() + 1).n
  end
  use(s.e, size)
  pcall(function()
    return size.gte
  end)
  s.world:query(Size):each(use)
  s.world:query(Size):each_parallel(use)
  s.world:component("Size", { n = "f32" }, { methods = { unsendable = io.stdout } })
  s.world:query(Size):each_parallel(same)
end

local function classes(s)
  local world, Purse = s.world, {}
  world:class("Purse", Purse)
  world:object("Held", { defaults = setmetatable({ setmetatable({}, Purse) }, Purse) })
  world:add(s.e, "Held")
  world:class("Purse", {})
  assert(world:load(world:save()))
end

local function delayed(s)
  local world = s.world
  world:event("Found", ITEM)
  local buffer = world:after(1)
  buffer:relate(buffer:spawn(s.values), "Parent", s.e)
  buffer:send("Found", { label = LONG, extra = { 1 } })
  assert(world:load(world:save()))
  world:update(1)
end

local function chance(s)
  local world = s.world
  local function roll(_, ref)
    ref.count = world:random(9) + world:time()
  end
  world:phase("dice", { fixed = 1, after = { "update" } })
  world:system("roll", { phase = "dice", query = { "Item" }, each = roll })
  world:update(2)
  world:query("Item"):each_parallel(roll)
  world:random(world:alpha("dice") + 2)
  assert(world:load(world:save()))
end

-- stylua: ignore
local CALLS = {
  delayed = delayed,
  chance = chance,
  enums = enums,
  methods = methods,
  classes = classes,
  sort = function(s) s.bag:sort(function(a, b) return a.label > b.label end); s.bag:swap(1, 2) end,
  spawn = function(s) s.world:spawn(s.values) end,
  spawn_many = function(s) s.world:spawn_many(20, s.values) end,
  spawner = function(s) s.spawner(LONG, s.item, s.item.m) end,
  set = function(s) s.world:set(s.children[1], "Item", s.ref); s.world:set(s.children[1], "Bag", s.bag) end,
  clone = function(s) s.world:clone(s.e, s.values) end,
  dump = function(s) s.world:dump(s.e); s.world:dump(s.children[1]) end,
  inspect = function(s) s.world:inspect(s.e) end,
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
  link = function(s) s.world:link("Likes", { on_add = same }); s.world:set(s.e, "Likes", s.e) end,
  destroy = function(s) s.world:observe("Item", { on_delete = same }); s.world:deep_destroy(s.e, "Children") end,
  bulk = function(s) s.query:add("Bag", s.values.Bag); s.query:remove("Brain") end,
  world = function() kin.world { threads = 1 }:close() end,
  system = function(s) s.world:system("s", { query = { "Item" }, each = read, after = "t" }); s.world:update(1) end,
  run = function(s) s.world:system("s", { phase = "draw", update = same }); s.world:run("draw", many()) end,
  chunk_arguments = function(s) s.query:each_chunk(same, many()) end,
  stats = function(s) s.world:system("s", { destroy = same }); s.world:stats(); s.world:remove_system("s") end,
  compiled = function(s) s.world:query("Item"):each(count, 1); s.query:explain(read) end,
  load = function(s) assert(s.world:load(s.world:save())) end,
  load_as_new = function(s) assert(s.world:load(s.world:save { cluster = 0 }, { as_new = true })) end,
  save = function(s) s.world:save(FIRST_CLUSTER) end,
  load_all = load_all,
  load_shared = load_shared,
  arrange = arrange,
  join = function(s) join(s); combine(s) end,
  swap = swap,
  edges = edges,
  watch = watch,
  prefab = prefab,
  grid = grid,
  refuse = refuse,
  inherit = inherit,
  fields = function(s) s.world:get(s.e, s.Item.m); s.world:set(s.e, s.Item.extra, s.Bag.label) end,
  commands = commands,
  events = events,
  job = job,
  hooked_job = hooked_job,
  frame = function(s) s.world:spawn_many(20, s.values); s.world:update(1); kin.array("u8", 100000) end,
  place = place,
  misuse = function(s) pcall(s.world.set, s.world, s.e, s.Item.count, s.ref) end,
}

-- Reads everything in the world.
local function check(world)
  assert(world:validate())
  for _, e in ipairs(world:query():ids()) do
    assert(world:dump(e))
  end
end

local function on_collect(fn)
  if newproxy then
    getmetatable(newproxy(true)).__gc = fn
  else
    setmetatable({}, { __gc = fn })
  end
end

-- Makes each allocation run a whole collection, and returns a function that undoes that.
local function hurry_collector()
  local relax = collector.hurry()
  collectgarbage()
  return relax
end

return { new = new_scene, CALLS = CALLS, check = check, on_collect = on_collect, hurry_collector = hurry_collector }
