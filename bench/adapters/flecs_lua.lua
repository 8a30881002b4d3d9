-- flecs-lua (C, Lua 5.3 or later): struct components, cached queries, and the
-- built-in ChildOf relationship for links. `each` is the fastest way to iterate,
-- but it crashes on tags and misreads the first row of every table after the
-- first, so such queries read `it.columns` instead.
if rawget(_G, "jit") then
  return {}
end

local W = require "workloads"
local relations = require "relations"
local flecs = require("peer")("flecs-lua", "ecs", true)

local abs, min, sqrt = math.abs, math.min, math.sqrt

local A = {}

local ecs, Position, Velocity, Health

-- A world is a table of functions, and lives until it is finished by hand.
local function new_world()
  if ecs then
    ecs.fini()
  end
  ecs = flecs.init()
  Position = ecs.struct("Position", "{float x; float y;}")
  Velocity = ecs.struct("Velocity", "{float x; float y;}")
  Health = ecs.struct("Health", "{float hp;}")
end

local function body(x, y, vx, vy)
  local e = ecs.new()
  ecs.set(e, Position, { x = x, y = y })
  ecs.set(e, Velocity, { x = vx, y = vy })
  return e
end

local function bodies(n)
  new_world()
  local list = {}
  for i = 1, n do
    list[i] = body(i, 1, 2, 3)
  end
  return list
end

local function digest()
  local sum, it = 0, ecs.term_iter(Position)
  while ecs.term_next(it) do
    for i = 1, it.count do
      local e = it.entities[i]
      local p, v, health = ecs.get(e, Position), ecs.get(e, Velocity), ecs.get(e, Health)
      sum = sum + W.digest(p.x, p.y, v.x, v.y, health and health.hp)
    end
  end
  return sum
end

function A.spawn(n)
  new_world()
  return function()
    local new, set, position, velocity = ecs.new, ecs.set, { x = 0, y = 1 }, { x = 2, y = 3 }
    for i = 1, n do
      local e = new()
      position.x = i
      set(e, Position, position)
      set(e, Velocity, velocity)
    end
  end,
    digest
end

-- bulk_new takes one component and no values.
function A.spawn_bulk(n)
  new_world()
  return function()
    local set, position, velocity = ecs.set, { x = 0, y = 1 }, { x = 2, y = 3 }
    local entities = ecs.bulk_new(Position, n)
    for i = 1, n do
      position.x = i
      set(entities[i], Position, position)
      set(entities[i], Velocity, velocity)
    end
  end,
    digest
end

function A.move(n)
  bodies(n)
  local query = ecs.query "Position, [in] Velocity"
  return function()
    local dt = W.DT
    for p, v in ecs.each(query) do
      p.x = p.x + v.x * dt
      p.y = p.y + v.y * dt
    end
  end,
    digest
end

function A.move_sparse(n)
  new_world()
  local tag_a, tag_b, tag_c = ecs.tag "A", ecs.tag "B", ecs.tag "C"
  for i = 1, n do
    local e, a, b, c = body(i, 1, 2, 3), W.tags(i)
    if a then
      ecs.add(e, tag_a)
    end
    if b then
      ecs.add(e, tag_b)
    end
    if c then
      ecs.add(e, tag_c)
    end
  end
  local query = ecs.query "Position, [in] Velocity, [none] A, [none] B"
  return function()
    local dt, it = W.DT, ecs.query_iter(query)
    while ecs.query_next(it) do
      local ps, vs = it.columns[1], it.columns[2]
      for i = 1, it.count do
        local p, v = ps[i], vs[i]
        p.x = p.x + v.x * dt
        p.y = p.y + v.y * dt
      end
    end
  end,
    digest
end

function A.logic(n)
  new_world()
  for i = 1, n do
    local x, y, vx, vy, hp = W.actor(i)
    ecs.set(body(x, y, vx, vy), Health, { hp = hp })
  end
  local query = ecs.query "Position, Velocity, Health"
  return function()
    local dt, bound, max_hp = W.DT, W.BOUND, W.MAX_HP
    for p, v, h in ecs.each(query) do
      local vx, vy, hp = v.x, v.y, h.hp
      local x, y = p.x + vx * dt, p.y + vy * dt
      if abs(x) > bound then
        v.x, hp = -vx, hp - sqrt(vx * vx + vy * vy)
      end
      if abs(y) > bound then
        v.y = -vy
      end
      if hp <= 0 then
        hp = max_hp
      else
        hp = min(hp + dt, max_hp)
      end
      p.x, p.y, h.hp = x, y, hp
    end
  end,
    digest
end

function A.get_set(n)
  local entities = W.shuffled(bodies(n))
  return function()
    local get, patch, change = ecs.get, ecs.patch, { x = 0 }
    for i = 1, n do
      local e = entities[i]
      change.x = get(e, Position).x + 1
      patch(e, Position, change)
    end
  end,
    digest
end

function A.add_remove(n)
  local entities, added = bodies(n), 0
  return function()
    local set, remove, health = ecs.set, ecs.remove, { hp = 100 }
    for i = 1, n do
      set(entities[i], Health, health)
    end
    added = added + ecs.count(Health)
    for i = 1, n do
      remove(entities[i], Health)
    end
  end, function()
    return digest() + added
  end
end

function A.destroy(n)
  local entities = bodies(n)
  return function()
    local delete = ecs.delete
    for i = 1, n do
      delete(entities[i])
    end
  end, function()
    return n - ecs.count(Position)
  end
end

-- In place of ChildOf: a Parent component, whose observer keeps Lua lists.
local function use_observer(scene)
  local Parent, children_of = ecs.struct("Parent", "{int64_t id;}"), {}

  ecs.observer(function(it)
    local parent = it.columns[1][1].id
    local list = children_of[parent]
    if not list then
      list = {}
      children_of[parent] = list
    end
    list[#list + 1] = it.entities[1]
  end, "OnParent", ecs.OnSet, "[in] Parent")

  function scene.link(children, parents)
    local set, link = ecs.set, { id = 0 }
    for i = 1, #children do
      link.id = parents[i]
      set(children[i], Parent, link)
    end
  end

  function scene.parent(e)
    return ecs.get(e, Parent).id
  end
  function scene.children(e)
    return children_of[e] or {}
  end
end

local function new_scene(hooks)
  new_world()
  local scene, ChildOf = {}, ecs.ChildOf
  local get, add, term_iter, term_next = ecs.get, ecs.add, ecs.term_iter, ecs.term_next
  local linked -- the children last given a parent

  function scene.spawn(n)
    local list = ecs.bulk_new(Position, n)
    for i = 1, n do
      ecs.set(list[i], Position, { x = i, y = 1 })
    end
    return list
  end

  -- ChildOf is exclusive: adding a parent replaces the old one.
  function scene.link(children, parents)
    for i = 1, #children do
      add(children[i], ChildOf, parents[i])
    end
    linked = children
  end
  scene.relink = scene.link

  function scene.unlink(children)
    local remove, Wildcard = ecs.remove, ecs.Wildcard
    for i = 1, #children do
      remove(children[i], ChildOf, Wildcard)
    end
  end

  -- By id, because a query pays for its iterator again at every parent's table.
  function scene.follow()
    local sum, get_parent = 0.0, ecs.get_parent
    for i = 1, #linked do
      sum = sum + get(get_parent(linked[i]), Position).x
    end
    return sum
  end

  function scene.walk(parents)
    local sum, pair = 0.0, ecs.pair
    for i = 1, #parents do
      local it = term_iter(pair(ChildOf, parents[i]))
      while term_next(it) do
        local entities = it.entities
        for k = 1, it.count do
          sum = sum + get(entities[k], Position).x
        end
      end
    end
    return sum
  end

  function scene.destroy(roots)
    ecs.delete(roots)
  end

  function scene.parent(e)
    local parent = ecs.get_parent(e)
    return parent ~= 0 and parent
  end

  function scene.children(e)
    local list, it = {}, term_iter(ecs.pair(ChildOf, e))
    while term_next(it) do
      for k = 1, it.count do
        list[#list + 1] = it.entities[k]
      end
    end
    return list
  end

  function scene.x(e)
    return get(e, Position).x
  end
  function scene.count()
    return ecs.count(Position)
  end
  if hooks then
    use_observer(scene)
  end
  return scene
end

return relations(A, new_scene, true)
