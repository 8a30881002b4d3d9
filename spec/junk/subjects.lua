-- A world with one of everything that kin hands out, and every call that can be made on those things.
local kin = require "kin"
local support = require "spec.support"
local transform = require "kin.transform"

-- The positions of the types and of the three entities in the array that `populate` returns.
local subjects = { FIRST_TYPE = 3, FIRST_ENTITY = 14 }

local function nothing() end

-- Returns the world, and an array of its things and of values that are valid for some call.
function subjects.populate()
  local world = kin.world { threads = 2, memory_limit = 2 ^ 24 }
  local Position = world:component(
    "Position",
    { x = "f32", y = "i32" },
    { methods = { __add = nothing, call = nothing } }
  )
  local Note = world:component("Note", { text = "string", value = "any", m = "f32[4]", kind = { "Position", "other" } })
  local Parent = world:link("Parent", { inverse = "Children", on_target_destroyed = "destroy", acyclic = true })
  local Children, Path =
    world:links("Children", { fields = { x = "f32", text = "string" } }), world:buffer("Path", { x = "f32" })
  local Frozen, Bag = world:tag("Frozen", { on_delete = nothing }), world:object("Bag")
  local Hit, transforms = world:event("Hit", { x = "f32" }), transform.install(world)
  local root = world:spawn { Position = {}, Note = {}, Path = { {}, {} }, Bag = {}, LocalTransform = {} }
  local child, dead = world:spawn { Position = {}, Frozen = true, Parent = root }, world:spawn()
  world:destroy(dead)
  local query, commands, path = world:query(Position), world:commands(), world:get(root, Path)
  local x = kin.var "x"
  local things = {
    world,
    transforms,
    Position,
    Position.x,
    Note.value,
    Parent,
    Children,
    Path,
    Path.x,
    Frozen,
    Bag,
    Hit,
    "Position",
    root,
    child,
    dead,
    query,
    world:query(kin.via(Parent, Position), kin.optional(Bag)),
    kin.read(Position),
    kin.target(Parent, root),
    kin.where(Position.y, 1),
    kin.changed(Note, Path.x),
    world:query(kin.where(Note.text, ""), kin.changed(Note, Children)),
    kin.depth(Parent),
    kin.order(kin.descending(Position.x)),
    world:query(kin.order(Position.y)),
    x,
    kin.this,
    kin.edge(Children),
    kin.edge(Parent, x),
    kin.reaches(Parent, root),
    kin.up(Parent, Note),
    kin.on(x, Position, kin.where(Position.y, 0)),
    kin.none(kin.is(root), kin.target(Children, x)),
    { Parent, Parent },
    world:query(kin.edge(Children)),
    world:query(x, kin.edge(Children, x), kin.on(x, Position, kin.up(Parent, Note))),
    world:query(Position, kin.any(kin.reaches(Parent, x), kin.via({ Parent, Parent }, Note))),
    world:tag("Paused", { hides = { Children } }),
    world:prefab("Camp", { Position = {}, Children = { { { Frozen = true }, x = 1 } } }),
    world:get(root, Position),
    world:get(root, Note),
    world:get(root, Note).m,
    world:get(root, "LocalTransform"),
    world:get(root, Children),
    path,
    path[2],
    commands,
    commands:spawn {},
    world:receiver(Hit),
    kin.array("f32", 4),
    world:spawner(Position.x, Parent),
    world:observe(Position, { on_add = nothing }),
    world:system("idle", { update = nothing }),
    world:save(),
    { [Position] = { x = 1 } },
    { root, child },
    Note.kind,
    { { "kind", { "a", "b" } } },
    { query = { Position }, each = nothing },
    (query:iter()),
    select(2, query:iter()),
    (path:iter()),
    (world:get(root, Children):iter()),
    world:edge(child, Parent),
    (world:edges(root, Children)),
    { child, x = 1 },
  }
  query:each_chunk(function(_, ids, position)
    things[#things + 1], things[#things + 2], things[#things + 3] = ids, position, position.x
  end)
  local grid = world:grid("space", { x = Position.x, y = Position.y, cell = 1 })
  grid:update()
  things[#things + 1], things[#things + 2], things[#things + 3] = grid, grid:near(0, 0, 1)
  things[#things + 1] = { x = Position.x, y = Position.y, cell = 2 }
  world:phase("physics", { fixed = 1 })
  things[#things + 1], things[#things + 2] = "physics", world:after(1)
  things[#things + 1] = query:schedule(nothing)
  return world, things
end

-- Metamethods trust their first argument, and scripts can reach them through operators alone.
local OPERATORS = {
  index = function(thing, key)
    return thing[key]
  end,
  assign = function(thing, key, value)
    thing[key] = value
  end,
  length = function(thing)
    return #thing
  end,
  equal = function(thing, other)
    return thing == other
  end,
  tostring = tostring,
}

local function add_functions(calls, seen, from, label, self)
  local names = {}
  for name, fn in pairs(from) do
    if type(name) == "string" and type(fn) == "function" and not seen[fn] then
      names[#names + 1] = name
    end
  end
  table.sort(names)
  for _, name in ipairs(names) do
    seen[from[name]] = true
    calls[#calls + 1] = { name = label .. " " .. name, fn = from[name], self = self, operator = from == OPERATORS }
  end
end

-- Returns an array of calls. Each has a `name`, and either an `fn`, or the position of the `thing` that is the function
-- or holds it under `key`. `self` is the position of a fitting first argument.
function subjects.calls(things)
  local calls, seen = {}, {}
  add_functions(calls, seen, kin, "kin")
  add_functions(calls, seen, transform, "transform", 1)
  for position, thing in ipairs(things) do
    local label = ("thing %d (%s)"):format(position, type(thing))
    if type(thing) == "function" then
      calls[#calls + 1] = { name = label, thing = position }
    elseif position == 2 then
      local names = {}
      for name, fn in pairs(thing) do
        names[#names + 1] = type(fn) == "function" and name or nil
      end
      table.sort(names)
      for _, name in ipairs(names) do
        calls[#calls + 1] = { name = "transforms " .. name, thing = position, key = name }
      end
    elseif type(thing) == "userdata" or type(thing) == "cdata" then
      add_functions(calls, seen, support.methods_of(thing), label, position)
      add_functions(calls, {}, OPERATORS, label, position)
    end
  end
  return calls
end

return subjects
