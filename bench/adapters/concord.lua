-- Concord: a table per component, and systems loop over their pools. Changes
-- count once an event has flushed them. Links are kept by hand.
local W = require "workloads"
local relations = require "relations"
local Concord = require("peer")("Concord", "concord")

local abs, min, sqrt = math.abs, math.min, math.sqrt
local Entity = Concord.entity.new

Concord.entity.SERIALIZE_BY_DEFAULT = false -- saves a component on every entity

local A = {}

-- Component classes are global, and this file is loaded once per workload.
if not Concord.components.has("position") then
  local function vector(c, x, y)
    c.x, c.y = x, y
  end
  Concord.component("position", vector)
  Concord.component("velocity", vector)
  Concord.component("health", function(c, hp)
    c.hp = hp
  end)
  Concord.component("parent", function(c, entity)
    c.entity = entity
  end)
  Concord.component("children", function(c)
    c.list = {}
  end)
  for _, tag in ipairs { "a", "b", "c" } do
    Concord.component(tag)
  end
end

-- A world with one system, and that system's pool.
local function new_world(filter, update)
  local System = Concord.system { pool = filter }
  System.update = update
  function System.flush() end
  local world = Concord.world():addSystem(System)
  return world, world:getSystem(System).pool
end

local function body(x, y, vx, vy)
  return Entity():give("position", x, y):give("velocity", vx, vy)
end

local function bodies(world, n)
  local list = {}
  for i = 1, n do
    list[i] = body(i, 1, 2, 3)
    world:addEntity(list[i])
  end
  world:emit("flush")
  return list
end

local function digest(world)
  local sum = 0
  for _, e in ipairs(world:getEntities()) do
    sum = sum + W.digest(e.position.x, e.position.y, e.velocity.x, e.velocity.y, e.health and e.health.hp)
  end
  return sum
end

local function stepper(world)
  return function()
    world:emit("update", W.DT)
  end, function()
    return digest(world)
  end
end

local function move(system, dt)
  local pool = system.pool
  for i = 1, pool.size do
    local e = pool[i]
    local p, v = e.position, e.velocity
    p.x = p.x + v.x * dt
    p.y = p.y + v.y * dt
  end
end

local function logic(system, dt)
  local pool, bound, max_hp = system.pool, W.BOUND, W.MAX_HP
  for i = 1, pool.size do
    local e = pool[i]
    local p, v, h = e.position, e.velocity, e.health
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
end

function A.spawn(n)
  local world = new_world { "position", "velocity" }
  return function()
    for i = 1, n do
      world:addEntity(Entity():give("position", i, 1):give("velocity", 2, 3))
    end
    world:emit("flush")
  end, function()
    return digest(world)
  end
end

function A.move(n)
  local world = new_world({ "position", "velocity" }, move)
  bodies(world, n)
  return stepper(world)
end

function A.move_sparse(n)
  local world = new_world({ "position", "velocity", "a", "b" }, move)
  for i = 1, n do
    local e, a, b, c = body(i, 1, 2, 3), W.tags(i)
    if a then
      e:give("a")
    end
    if b then
      e:give("b")
    end
    if c then
      e:give("c")
    end
    world:addEntity(e)
  end
  return stepper(world)
end

function A.logic(n)
  local world = new_world({ "position", "velocity", "health" }, logic)
  for i = 1, n do
    local x, y, vx, vy, hp = W.actor(i)
    world:addEntity(body(x, y, vx, vy):give("health", hp))
  end
  return stepper(world)
end

function A.get_set(n)
  local world = new_world { "position", "velocity" }
  local entities = W.shuffled(bodies(world, n))
  return function()
    for i = 1, n do
      local p = entities[i].position
      p.x = p.x + 1
    end
  end, function()
    return digest(world)
  end
end

function A.add_remove(n)
  local world, healthy = new_world { "health" }
  local entities, added = bodies(world, n), 0
  return function()
    for i = 1, n do
      entities[i]:give("health", 100)
    end
    world:emit("flush")
    added = added + healthy.size
    for i = 1, n do
      entities[i]:remove("health")
    end
    world:emit("flush")
  end, function()
    return digest(world) + added + healthy.size
  end
end

function A.destroy(n)
  local world = new_world { "position", "velocity" }
  local entities = bodies(world, n)
  return function()
    for i = 1, n do
      world:removeEntity(entities[i])
    end
    world:emit("flush")
  end, function()
    return n - world:getEntities().size
  end
end

local function enlist(child)
  local link = child.parent
  local parent = link.entity
  local list = (parent.children or parent:give("children").children).list
  local slot = #list + 1
  list[slot], link.slot = child, slot
end

local function delist(child)
  local link = child.parent
  local list, slot = link.entity.children.list, link.slot
  local size = #list
  local last = list[size]
  list[slot], last.parent.slot = last, slot
  list[size] = nil
end

local function new_scene(hooks)
  local scene, world, linked = {}, new_world { "parent" }
  if hooks then
    function linked.onAdded(_, child)
      enlist(child)
    end
  end

  local function destroy(list)
    for k = 1, #list do
      local e = list[k]
      if e.children then
        destroy(e.children.list)
      end
      world:removeEntity(e)
    end
  end

  function scene.spawn(n)
    local list = {}
    for i = 1, n do
      list[i] = Entity():give("position", i, 1)
      world:addEntity(list[i])
    end
    world:emit("flush")
    return list
  end

  function scene.link(children, parents)
    for i = 1, #children do
      local child = children[i]:give("parent", parents[i])
      if not hooks then
        enlist(child)
      end
    end
    world:emit("flush")
  end

  function scene.relink(children, parents)
    for i = 1, #children do
      local child = children[i]
      delist(child)
      child.parent.entity = parents[i]
      enlist(child)
    end
  end

  function scene.unlink(children)
    for i = 1, #children do
      delist(children[i])
      children[i]:remove("parent")
    end
    world:emit("flush")
  end

  function scene.follow()
    local sum = 0.0
    for i = 1, linked.size do
      sum = sum + linked[i].parent.entity.position.x
    end
    return sum
  end

  function scene.walk(parents)
    local sum = 0.0
    for i = 1, #parents do
      local list = parents[i].children.list
      for k = 1, #list do
        sum = sum + list[k].position.x
      end
    end
    return sum
  end

  function scene.destroy(roots)
    destroy(roots)
    world:emit("flush")
  end

  function scene.x(e)
    return e.position.x
  end
  function scene.parent(e)
    return e.parent and e.parent.entity
  end
  function scene.children(e)
    return e.children and e.children.list or {}
  end
  function scene.count()
    return world:getEntities().size
  end
  return scene
end

return relations(A, new_scene, true)
