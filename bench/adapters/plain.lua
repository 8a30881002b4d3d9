-- No library: one array per field (FFI arrays on LuaJIT), and an entity is its
-- index. No ids to check, no queries to maintain: a floor, not a competitor.
local W = require "workloads"
local relations = require "relations"

local jit = rawget(_G, "jit")
local ffi = jit and jit.status() and require "ffi" -- with the JIT off, tables are faster
local abs, min, sqrt = math.abs, math.min, math.sqrt

local A = {}

local function floats(n)
  return ffi and ffi.new("float[?]", n + 1) or {}
end

local function new_store(capacity)
  return { n = 0, x = floats(capacity), y = floats(capacity), vx = floats(capacity), vy = floats(capacity) }
end

local function push(store, x, y, vx, vy)
  local i = store.n + 1
  store.n, store.x[i], store.y[i], store.vx[i], store.vy[i] = i, x, y, vx, vy
end

local function bodies(n)
  local store = new_store(n)
  for i = 1, n do
    push(store, i, 1, 2, 3)
  end
  return store
end

local function digest(store)
  local sum = 0
  for i = 1, store.n do
    sum = sum + W.digest(store.x[i], store.y[i], store.vx[i], store.vy[i], store.hp and store.hp[i])
  end
  return sum
end

local function move(store, dt)
  local x, y, vx, vy = store.x, store.y, store.vx, store.vy
  for i = 1, store.n do
    x[i] = x[i] + vx[i] * dt
    y[i] = y[i] + vy[i] * dt
  end
end

function A.spawn(n)
  local store
  return function()
    store = bodies(n)
  end, function()
    return digest(store)
  end
end

function A.spawn_bulk(n)
  local store
  return function()
    store = new_store(n)
    store.n = n
    local x, y, vx, vy = store.x, store.y, store.vx, store.vy
    for i = 1, n do
      x[i], y[i], vx[i], vy[i] = i, 1, 2, 3
    end
  end, function()
    return digest(store)
  end
end

function A.move(n)
  local store = bodies(n)
  return function()
    move(store, W.DT)
  end, function()
    return digest(store)
  end
end

function A.move_sparse(n)
  local moving, resting = new_store(n), new_store(n)
  for i = 1, n do
    local a, b = W.tags(i)
    push(a and b and moving or resting, i, 1, 2, 3)
  end
  return function()
    move(moving, W.DT)
  end, function()
    return digest(moving) + digest(resting)
  end
end

function A.logic(n)
  local store = new_store(n)
  store.n, store.hp = n, floats(n)
  for i = 1, n do
    store.x[i], store.y[i], store.vx[i], store.vy[i], store.hp[i] = W.actor(i)
  end
  return function()
    local dt, bound, max_hp = W.DT, W.BOUND, W.MAX_HP
    local xs, ys, vxs, vys, hps = store.x, store.y, store.vx, store.vy, store.hp
    for i = 1, n do
      local vx, vy, hp = vxs[i], vys[i], hps[i]
      local x, y = xs[i] + vx * dt, ys[i] + vy * dt
      if abs(x) > bound then
        vxs[i], hp = -vx, hp - sqrt(vx * vx + vy * vy)
      end
      if abs(y) > bound then
        vys[i] = -vy
      end
      if hp <= 0 then
        hp = max_hp
      else
        hp = min(hp + dt, max_hp)
      end
      xs[i], ys[i], hps[i] = x, y, hp
    end
  end, function()
    return digest(store)
  end
end

function A.get_set(n)
  local store, order = bodies(n), W.order(n)
  return function()
    local x = store.x
    for k = 1, n do
      local i = order[k]
      x[i] = x[i] + 1
    end
  end, function()
    return digest(store)
  end
end

function A.add_remove(n)
  local store, hp, has_hp, count, added = bodies(n), floats(n), {}, 0, 0
  return function()
    for i = 1, n do
      if not has_hp[i] then
        hp[i], has_hp[i], count = 100, true, count + 1
      end
    end
    added = added + count
    for i = 1, n do
      if has_hp[i] then
        has_hp[i], count = false, count - 1
      end
    end
  end, function()
    return digest(store) + added + count
  end
end

function A.destroy(n)
  local alive, free, count = {}, {}, 0
  for i = 1, n do
    alive[i] = true
  end
  return function()
    for i = 1, n do
      if alive[i] then
        count = count + 1
        alive[i], free[count] = false, i
      end
    end
  end, function()
    return #free
  end
end

local function new_scene()
  local scene, x, parent_of, slot_of, children_of, alive = {}, {}, {}, {}, {}, 0

  local function attach(child, parent)
    local list = children_of[parent]
    if not list then
      list = {}
      children_of[parent] = list
    end
    local slot = #list + 1
    list[slot], slot_of[child], parent_of[child] = child, slot, parent
  end

  local function detach(child)
    local list, slot = children_of[parent_of[child]], slot_of[child]
    local size = #list
    local last = list[size]
    list[slot], slot_of[last] = last, slot
    list[size], parent_of[child] = nil, false
  end

  local function destroy(list)
    for k = 1, #list do
      local e = list[k]
      if children_of[e] then
        destroy(children_of[e])
      end
      parent_of[e], children_of[e], alive = false, false, alive - 1
    end
  end

  function scene.spawn(n)
    local list = {}
    for i = 1, n do
      local e = #x + 1
      list[i], x[e], parent_of[e], slot_of[e], children_of[e] = e, i, false, 0, false
    end
    alive = alive + n
    return list
  end

  function scene.link(children, parents)
    for i = 1, #children do
      attach(children[i], parents[i])
    end
  end

  function scene.relink(children, parents)
    for i = 1, #children do
      detach(children[i])
      attach(children[i], parents[i])
    end
  end

  function scene.unlink(children)
    for i = 1, #children do
      detach(children[i])
    end
  end

  function scene.follow()
    local sum = 0.0
    for e = 1, #parent_of do
      local parent = parent_of[e]
      if parent then
        sum = sum + x[parent]
      end
    end
    return sum
  end

  function scene.walk(parents)
    local sum = 0.0
    for i = 1, #parents do
      local list = children_of[parents[i]]
      for k = 1, #list do
        sum = sum + x[list[k]]
      end
    end
    return sum
  end

  scene.destroy = destroy
  function scene.x(e)
    return x[e]
  end
  function scene.parent(e)
    return parent_of[e]
  end
  function scene.children(e)
    return children_of[e] or {}
  end
  function scene.count()
    return alive
  end
  return scene
end

return relations(A, new_scene)
