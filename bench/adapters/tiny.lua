-- tiny-ecs: an entity is one flat table, and systems loop over their entity
-- lists. Changes count once `refresh` has applied them. Links are kept by hand.
local W = require "workloads"
local relations = require "relations"
local tiny = require("peer")("tiny-ecs", "tiny")

local abs, min, sqrt = math.abs, math.min, math.sqrt
local add, remove, refresh = tiny.addEntity, tiny.removeEntity, tiny.refresh

local A = {}

-- A world with one system, which requires the given fields.
local function new_world(update, ...)
  return tiny.world(tiny.system { filter = tiny.requireAll(...), update = update })
end

local function bodies(world, n)
  local list = {}
  for i = 1, n do
    list[i] = add(world, { x = i, y = 1, vx = 2, vy = 3 })
  end
  refresh(world)
  return list
end

local function digest(world)
  local sum = 0
  for _, e in ipairs(world.entities) do
    sum = sum + W.digest(e.x, e.y, e.vx, e.vy, e.hp)
  end
  return sum
end

local function stepper(world)
  return function()
    world:update(W.DT)
  end, function()
    return digest(world)
  end
end

local function move(system, dt)
  local entities = system.entities
  for i = 1, #entities do
    local e = entities[i]
    e.x = e.x + e.vx * dt
    e.y = e.y + e.vy * dt
  end
end

local function logic(system, dt)
  local entities, bound, max_hp = system.entities, W.BOUND, W.MAX_HP
  for i = 1, #entities do
    local e = entities[i]
    local vx, vy, hp = e.vx, e.vy, e.hp
    local x, y = e.x + vx * dt, e.y + vy * dt
    if abs(x) > bound then
      e.vx, hp = -vx, hp - sqrt(vx * vx + vy * vy)
    end
    if abs(y) > bound then
      e.vy = -vy
    end
    if hp <= 0 then
      hp = max_hp
    else
      hp = min(hp + dt, max_hp)
    end
    e.x, e.y, e.hp = x, y, hp
  end
end

function A.spawn(n)
  local world = new_world(move, "x", "vx")
  return function()
    for i = 1, n do
      add(world, { x = i, y = 1, vx = 2, vy = 3 })
    end
    refresh(world)
  end, function()
    return digest(world)
  end
end

function A.move(n)
  local world = new_world(move, "x", "vx")
  bodies(world, n)
  return stepper(world)
end

function A.move_sparse(n)
  local world = new_world(move, "x", "vx", "a", "b")
  for i = 1, n do
    local a, b, c = W.tags(i)
    add(world, { x = i, y = 1, vx = 2, vy = 3, a = a or nil, b = b or nil, c = c or nil })
  end
  return stepper(world)
end

function A.logic(n)
  local world = new_world(logic, "x", "vx", "hp")
  for i = 1, n do
    local x, y, vx, vy, hp = W.actor(i)
    add(world, { x = x, y = y, vx = vx, vy = vy, hp = hp })
  end
  return stepper(world)
end

function A.get_set(n)
  local world = new_world(move, "x", "vx")
  local entities = W.shuffled(bodies(world, n))
  return function()
    for i = 1, n do
      local e = entities[i]
      e.x = e.x + 1
    end
  end, function()
    return digest(world)
  end
end

function A.add_remove(n)
  local world, healthy = new_world(nil, "hp")
  local entities, added = bodies(world, n), 0
  return function()
    for i = 1, n do
      add(world, entities[i]).hp = 100
    end
    refresh(world)
    added = added + #healthy.entities
    for i = 1, n do
      add(world, entities[i]).hp = nil
    end
    refresh(world)
  end, function()
    return digest(world) + added + #healthy.entities
  end
end

function A.destroy(n)
  local world = new_world(move, "x", "vx")
  local entities = bodies(world, n)
  return function()
    for i = 1, n do
      remove(world, entities[i])
    end
    refresh(world)
  end, function()
    return n - world:getEntityCount()
  end
end

local function enlist(child, parent)
  local list = parent.children
  if not list then
    list = {}
    parent.children = list
  end
  local slot = #list + 1
  list[slot], child.slot = child, slot
end

local function delist(child)
  local list, slot = child.parent.children, child.slot
  local size = #list
  local last = list[size]
  list[slot], last.slot = last, slot
  list[size] = nil
end

local function new_scene(hooks)
  local scene, world, linked = {}, new_world(nil, "parent")
  if hooks then
    function linked.onAdd(_, child)
      enlist(child, child.parent)
    end
  end

  local function destroy(list)
    for k = 1, #list do
      local e = list[k]
      if e.children then
        destroy(e.children)
      end
      remove(world, e)
    end
  end

  function scene.spawn(n)
    local list = {}
    for i = 1, n do
      list[i] = add(world, { x = i, y = 1 })
    end
    refresh(world)
    return list
  end

  function scene.link(children, parents)
    for i = 1, #children do
      local child, parent = children[i], parents[i]
      child.parent = parent
      if not hooks then
        enlist(child, parent)
      end
      add(world, child)
    end
    refresh(world)
  end

  function scene.relink(children, parents)
    for i = 1, #children do
      local child, parent = children[i], parents[i]
      delist(child)
      child.parent = parent
      enlist(child, parent)
    end
  end

  function scene.unlink(children)
    for i = 1, #children do
      local child = children[i]
      delist(child)
      child.parent = nil
      add(world, child)
    end
    refresh(world)
  end

  function scene.follow()
    local sum, entities = 0.0, linked.entities
    for i = 1, #entities do
      sum = sum + entities[i].parent.x
    end
    return sum
  end

  function scene.walk(parents)
    local sum = 0.0
    for i = 1, #parents do
      local list = parents[i].children
      for k = 1, #list do
        sum = sum + list[k].x
      end
    end
    return sum
  end

  function scene.destroy(roots)
    destroy(roots)
    refresh(world)
  end

  function scene.x(e)
    return e.x
  end
  function scene.parent(e)
    return e.parent
  end
  function scene.children(e)
    return e.children or {}
  end
  function scene.count()
    return world:getEntityCount()
  end
  return scene
end

return relations(A, new_scene, true)
