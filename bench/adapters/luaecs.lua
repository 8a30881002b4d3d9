-- luaecs (C, Lua 5.4 only): C struct components, `select` to iterate and
-- `access` by id. Removals count once `update` has applied them. Links are kept
-- by hand: an id on the child, a Lua list on the parent.
if rawget(_G, "jit") then
  return {}
end

local W = require "workloads"
local relations = require "relations"
local ecs = require("peer")("luaecs", "ecs")

local abs, min, sqrt = math.abs, math.min, math.sqrt

local A = {}

local function new_world()
  local w = ecs.world()
  w:register { name = "position", "x:float", "y:float" }
  w:register { name = "velocity", "x:float", "y:float" }
  w:register { name = "health", type = "float" }
  w:register { name = "parent", type = "int64" }
  w:register { name = "children", type = "lua" }
  for _, tag in ipairs { "a", "b", "c" } do
    w:register { name = tag }
  end
  return w
end

local function bodies(n)
  local w, list = new_world(), {}
  for i = 1, n do
    list[i] = w:new { position = { x = i, y = 1 }, velocity = { x = 2, y = 3 } }
  end
  return w, list
end

local function digest(w)
  local sum = 0
  for e in w:select "position:in velocity:in health?in" do
    sum = sum + W.digest(e.position.x, e.position.y, e.velocity.x, e.velocity.y, e.health)
  end
  return sum
end

local function mover(w, pattern)
  return function()
    local dt = W.DT
    for e in w:select(pattern) do
      local p, v = e.position, e.velocity
      p.x = p.x + v.x * dt
      p.y = p.y + v.y * dt
    end
  end, function()
    return digest(w)
  end
end

function A.spawn(n)
  local w = new_world()
  return function()
    local position = { x = 0, y = 1 }
    local components = { position = position, velocity = { x = 2, y = 3 } }
    for i = 1, n do
      position.x = i
      w:new(components)
    end
  end, function()
    return digest(w)
  end
end

function A.move(n)
  return mover(bodies(n), "position:update velocity:in")
end

function A.move_sparse(n)
  local w = new_world()
  for i = 1, n do
    local a, b, c = W.tags(i)
    w:new { position = { x = i, y = 1 }, velocity = { x = 2, y = 3 }, a = a or nil, b = b or nil, c = c or nil }
  end
  return mover(w, "a b position:update velocity:in")
end

function A.logic(n)
  local w = new_world()
  for i = 1, n do
    local x, y, vx, vy, hp = W.actor(i)
    w:new { position = { x = x, y = y }, velocity = { x = vx, y = vy }, health = hp }
  end
  return function()
    local dt, bound, max_hp = W.DT, W.BOUND, W.MAX_HP
    for e in w:select "position:update velocity:update health:update" do
      local p, v, hp = e.position, e.velocity, e.health
      local vx, vy = v.x, v.y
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
      p.x, p.y, e.health = x, y, hp
    end
  end, function()
    return digest(w)
  end
end

function A.get_set(n)
  local w, entities = bodies(n)
  entities = W.shuffled(entities)
  return function()
    local access = w.access
    for i = 1, n do
      local e = entities[i]
      access(w, e, "position_x", access(w, e, "position_x") + 1)
    end
  end, function()
    return digest(w)
  end
end

-- Data cannot be removed from one entity, so the removal is a single `clear`.
function A.add_remove(n)
  local w, entities = bodies(n)
  local added = 0
  return function()
    local components = { health = 100 }
    for i = 1, n do
      w:import(entities[i], components)
    end
    added = added + w:count "health"
    w:clear "health"
  end, function()
    return digest(w) + added
  end
end

function A.destroy(n)
  local w, entities = bodies(n)
  return function()
    for i = 1, n do
      w:remove(entities[i])
    end
    w:update()
  end, function()
    return n - w:count "position"
  end
end

-- Components can only be added in id order, so every entity is born with a
-- parent (0 for none) and children (false for none).
local function new_scene()
  local scene, w, slot_of = {}, new_world(), {}
  local access = w.access

  local function attach(child, parent)
    local list = access(w, parent, "children")
    if not list then
      list = {}
      access(w, parent, "children", list)
    end
    local slot = #list + 1
    list[slot], slot_of[child] = child, slot
    access(w, child, "parent", parent)
  end

  local function delist(child)
    local list, slot = access(w, access(w, child, "parent"), "children"), slot_of[child]
    local size = #list
    local last = list[size]
    list[slot], slot_of[last] = last, slot
    list[size] = nil
  end

  local function gather(list, out)
    for k = 1, #list do
      local e = list[k]
      out[#out + 1] = e
      local children = access(w, e, "children")
      if children then
        gather(children, out)
      end
    end
    return out
  end

  function scene.spawn(n)
    local list = {}
    for i = 1, n do
      list[i] = w:new { position = { x = i, y = 1 }, parent = 0, children = false }
    end
    return list
  end

  function scene.link(children, parents)
    for i = 1, #children do
      attach(children[i], parents[i])
    end
  end

  function scene.relink(children, parents)
    for i = 1, #children do
      delist(children[i])
      attach(children[i], parents[i])
    end
  end

  function scene.unlink(children)
    for i = 1, #children do
      local child = children[i]
      delist(child)
      slot_of[child] = nil
      access(w, child, "parent", 0)
    end
  end

  function scene.follow()
    local sum = 0.0
    for e in w:select "parent:in" do
      local parent = e.parent
      if parent ~= 0 then
        sum = sum + access(w, parent, "position_x")
      end
    end
    return sum
  end

  function scene.walk(parents)
    local sum = 0.0
    for i = 1, #parents do
      local list = access(w, parents[i], "children")
      for k = 1, #list do
        sum = sum + access(w, list[k], "position_x")
      end
    end
    return sum
  end

  -- Removing out of id order takes quadratic time, so sort first.
  function scene.destroy(roots)
    local doomed = gather(roots, {})
    table.sort(doomed)
    for i = 1, #doomed do
      slot_of[doomed[i]] = nil
      w:remove(doomed[i])
    end
    w:update()
  end

  function scene.parent(e)
    local parent = access(w, e, "parent")
    return parent ~= 0 and parent
  end

  function scene.x(e)
    return access(w, e, "position_x")
  end
  function scene.children(e)
    return access(w, e, "children") or {}
  end
  function scene.count()
    return w:count "position"
  end
  return scene
end

return relations(A, new_scene)
