-- kin, used as its README teaches: ordinary `each` functions and declared
-- inverse links, on one thread. It is found on the usual search paths.
local W = require "workloads"
local relations = require "relations"
local kin = require "kin"

local abs, min, sqrt = math.abs, math.min, math.sqrt
local DT, BOUND, MAX_HP = W.DT, W.BOUND, W.MAX_HP

local A = {}
local previous

local function new_world()
  if previous then
    previous:close()
  end
  local world = kin.world { threads = 1 }
  previous = world
  return world,
    world:component("Position", { x = "f32", y = "f32" }),
    world:component("Velocity", { x = "f32", y = "f32" }),
    world:component("Health", { hp = "f32" })
end

local function digest(world)
  local sum = 0
  for _, pos, vel, health in world:query("Position", "Velocity", kin.optional("Health")):iter() do
    sum = sum + W.digest(pos.x, pos.y, vel.x, vel.y, health and health.hp)
  end
  return sum
end

local function counting(n)
  local numbers = {}
  for i = 1, n do
    numbers[i] = i
  end
  return numbers
end

local function bodies(world, n)
  return world:spawn_many(n, { Position = { x = counting(n), y = 1 }, Velocity = { x = 2, y = 3 } })
end

local function move(_, pos, vel, dt)
  pos.x = pos.x + vel.x * dt
  pos.y = pos.y + vel.y * dt
end

local function logic(_, pos, vel, health, dt)
  pos.x = pos.x + vel.x * dt
  pos.y = pos.y + vel.y * dt
  if abs(pos.x) > BOUND then
    health.hp = health.hp - sqrt(vel.x * vel.x + vel.y * vel.y)
    vel.x = -vel.x
  end
  if abs(pos.y) > BOUND then
    vel.y = -vel.y
  end
  if health.hp <= 0 then
    health.hp = MAX_HP
  else
    health.hp = min(health.hp + dt, MAX_HP)
  end
end

function A.spawn(n)
  local world, Position, Velocity = new_world()
  local spawn = world:spawner(Position.x, Position.y, Velocity.x, Velocity.y)
  return function()
    for i = 1, n do
      spawn(i, 1, 2, 3)
    end
  end, function()
    return digest(world)
  end
end

function A.spawn_bulk(n)
  local world = new_world()
  return function()
    bodies(world, n)
  end, function()
    return digest(world)
  end
end

function A.move(n)
  local world, Position, Velocity = new_world()
  bodies(world, n)
  local movers = world:query(Position, kin.read(Velocity))
  return function()
    movers:each(move, DT)
  end, function()
    return digest(world)
  end
end

function A.move_sparse(n)
  local world, Position, Velocity = new_world()
  local tag_a, tag_b, tag_c = world:tag("A"), world:tag("B"), world:tag("C")
  for i = 1, n do
    local a, b, c = W.tags(i)
    world:spawn {
      [Position] = { x = i, y = 1 },
      [Velocity] = { x = 2, y = 3 },
      [tag_a] = a or nil,
      [tag_b] = b or nil,
      [tag_c] = c or nil,
    }
  end
  local movers = world:query(Position, kin.read(Velocity), kin.all(tag_a, tag_b))
  return function()
    movers:each(move, DT)
  end, function()
    return digest(world)
  end
end

function A.logic(n)
  local world, Position, Velocity, Health = new_world()
  local spawn = world:spawner(Position.x, Position.y, Velocity.x, Velocity.y, Health.hp)
  for i = 1, n do
    spawn(W.actor(i))
  end
  local actors = world:query(Position, Velocity, Health)
  return function()
    actors:each(logic, DT)
  end, function()
    return digest(world)
  end
end

function A.get_set(n)
  local world, Position = new_world()
  local entities, x = W.shuffled(bodies(world, n)), Position.x
  return function()
    local get, set = world.get, world.set
    for i = 1, n do
      local e = entities[i]
      set(world, e, x, get(world, e, x) + 1)
    end
  end, function()
    return digest(world)
  end
end

function A.add_remove(n)
  local world, _, _, Health = new_world()
  local entities, healthy, hp, added = bodies(world, n), world:query(Health), Health.hp, 0
  return function()
    for i = 1, n do
      world:set(entities[i], hp, 100)
    end
    added = added + healthy:count()
    for i = 1, n do
      world:remove(entities[i], Health)
    end
  end, function()
    return digest(world) + added
  end
end

function A.destroy(n)
  local world = new_world()
  local entities = bodies(world, n)
  return function()
    for i = 1, n do
      world:destroy(entities[i])
    end
  end, function()
    return n - world:count()
  end
end

local function new_scene(hooks)
  local world, Position = new_world()
  local x, Children = Position.x, world:links("Children")
  local Parent = world:link("Parent", hooks and {
    on_add = function(child, parent)
      world:try_add_item(parent, Children, child)
    end,
    on_delete = function(child, parent)
      world:try_delete_item(parent, Children, child)
    end,
  } or { inverse = "Children", on_target_destroyed = "destroy" })
  local scene = {}

  function scene.spawn(n)
    return world:spawn_many(n, { Position = { x = counting(n), y = 1 } })
  end

  function scene.link(children, parents)
    for i = 1, #children do
      world:set(children[i], Parent, parents[i])
    end
  end
  scene.relink = scene.link

  function scene.unlink(children)
    for i = 1, #children do
      world:remove(children[i], Parent)
    end
  end

  function scene.follow()
    local sum = 0.0
    world:query(kin.via(Parent, Position)):each(function(_, pos)
      sum = sum + pos.x
    end)
    return sum
  end

  function scene.walk(parents)
    local sum = 0.0
    for i = 1, #parents do
      local list = world:targets(parents[i], Children)
      for k = 1, #list do
        sum = sum + world:get(list[k], x)
      end
    end
    return sum
  end

  function scene.destroy(roots)
    for i = 1, #roots do
      world:destroy(roots[i])
    end
  end

  function scene.x(e)
    return world:get(e, x)
  end
  function scene.parent(e)
    return world:get(e, Parent)
  end
  function scene.children(e)
    return world:targets(e, Children)
  end
  function scene.count()
    return world:count()
  end
  return scene
end

return relations(A, new_scene, true)
