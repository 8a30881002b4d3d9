-- evolved.lua: one fragment per number, chunk iteration, and FFI storages on
-- LuaJIT. Links are kept by hand in a PARENT and a CHILDREN fragment.
local W = require "workloads"
local relations = require "relations"

-- The library is one global world: each workload gets its own copy of it, and
-- `reset` empties that copy between samples.
package.loaded.evolved = nil
local evo = require("peer")("evolved.lua", "evolved")

local jit = rawget(_G, "jit")
local ffi = jit and jit.status() and require "ffi" -- with the JIT off, tables are faster
local abs, min, sqrt = math.abs, math.min, math.sqrt
local get, set, remove, destroy, execute = evo.get, evo.set, evo.remove, evo.destroy, evo.execute

local A = {}

-- Storages are indexed from 1, hence the spare element.
local function resize(old, old_size, size)
  if size == 0 then
    return nil
  end
  local new = ffi.new("double[?]", size + 1)
  if old then
    ffi.copy(new, old, (min(old_size, size) + 1) * 8)
  end
  return new
end

local function copy(from, first, last, at, to)
  ffi.copy(to + at, from + first, (last - first + 1) * 8)
end

local function number()
  if not ffi then
    return evo.id()
  end
  return evo.builder():default(0):realloc(resize):compmove(copy):build()
end

local function tag()
  return evo.builder():tag():build()
end
local function query(...)
  return evo.builder():include(...):build()
end

local X, Y, VX, VY, HP = number(), number(), number(), number(), number()
local everything = query(X)

local function reset()
  evo.batch_destroy(everything)
  evo.collect_garbage()
end

local function count(q)
  local total = 0
  for _, _, size in execute(q) do
    total = total + size
  end
  return total
end

local function digest()
  local sum = 0
  for _, entities, size in execute(everything) do
    for i = 1, size do
      sum = sum + W.digest(get(entities[i], X, Y, VX, VY, HP))
    end
  end
  return sum
end

local function fill_x(chunk, first, last)
  local x = chunk:components(X)
  for i = first, last do
    x[i] = i - first + 1
  end
end

local function bodies(n)
  return (evo.multi_spawn(n, { [X] = 0, [Y] = 1, [VX] = 2, [VY] = 3 }, fill_x))
end

local function mover(q)
  return function()
    local dt = W.DT
    for chunk, _, size in execute(q) do
      local x, y, vx, vy = chunk:components(X, Y, VX, VY)
      for i = 1, size do
        x[i] = x[i] + vx[i] * dt
        y[i] = y[i] + vy[i] * dt
      end
    end
  end
end

function A.spawn(n)
  reset()
  return function()
    local spawn, components = evo.spawn, { [X] = 0, [Y] = 1, [VX] = 2, [VY] = 3 }
    for i = 1, n do
      components[X] = i
      spawn(components)
    end
  end,
    digest
end

function A.spawn_bulk(n)
  reset()
  return function()
    evo.multi_spawn_nr(n, { [X] = 0, [Y] = 1, [VX] = 2, [VY] = 3 }, fill_x)
  end, digest
end

function A.move(n)
  reset()
  bodies(n)
  return mover(query(X, Y, VX, VY)), digest
end

function A.move_sparse(n)
  reset()
  local tag_a, tag_b, tag_c = tag(), tag(), tag()
  for i = 1, n do
    local a, b, c = W.tags(i)
    evo.spawn { [X] = i, [Y] = 1, [VX] = 2, [VY] = 3, [tag_a] = a or nil, [tag_b] = b or nil, [tag_c] = c or nil }
  end
  return mover(query(X, Y, VX, VY, tag_a, tag_b)), digest
end

function A.logic(n)
  reset()
  for i = 1, n do
    local x, y, vx, vy, hp = W.actor(i)
    evo.spawn { [X] = x, [Y] = y, [VX] = vx, [VY] = vy, [HP] = hp }
  end
  local actors = query(X, Y, VX, VY, HP)
  return function()
    local dt, bound, max_hp = W.DT, W.BOUND, W.MAX_HP
    for chunk, _, size in execute(actors) do
      local xs, ys, vxs, vys, hps = chunk:components(X, Y, VX, VY, HP)
      for i = 1, size do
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
    end
  end,
    digest
end

function A.get_set(n)
  reset()
  local entities = W.shuffled(bodies(n))
  return function()
    local locate = evo.locate
    for i = 1, n do
      local chunk, place = locate(entities[i])
      local x = chunk:components(X)
      x[place] = x[place] + 1
    end
  end,
    digest
end

function A.add_remove(n)
  reset()
  local entities, healthy, added = bodies(n), query(HP), 0
  return function()
    for i = 1, n do
      set(entities[i], HP, 100)
    end
    added = added + count(healthy)
    for i = 1, n do
      remove(entities[i], HP)
    end
  end, function()
    return digest() + added
  end
end

function A.destroy(n)
  reset()
  local entities = bodies(n)
  return function()
    for i = 1, n do
      destroy(entities[i])
    end
  end, function()
    return n - count(everything)
  end
end

local PARENT, HOOKED_PARENT, CHILDREN = evo.id(3)
local slot_of -- child -> its index in the parent's list

local function enlist(child, parent)
  local list = get(parent, CHILDREN)
  if not list then
    list = {}
    set(parent, CHILDREN, list)
  end
  local slot = #list + 1
  list[slot], slot_of[child] = child, slot
end

local function delist(child, parent)
  local list, slot = get(parent, CHILDREN), slot_of[child]
  if not list then
    return
  end -- the parent went first
  local size = #list
  local last = list[size]
  list[slot], slot_of[last] = last, slot
  list[size] = nil
end

set(HOOKED_PARENT, evo.ON_INSERT, function(child, _, parent)
  enlist(child, parent)
end)
set(HOOKED_PARENT, evo.ON_REMOVE, function(child, _, parent)
  delist(child, parent)
end)
set(HOOKED_PARENT, evo.ON_ASSIGN, function(child, _, parent, old)
  delist(child, old)
  enlist(child, parent)
end)

local function destroy_trees(list)
  for k = 1, #list do
    local e = list[k]
    local children = get(e, CHILDREN)
    if children then
      destroy_trees(children)
    end
    slot_of[e] = nil
    destroy(e)
  end
end

local linked = query(PARENT)

local function new_scene(hooks)
  reset()
  slot_of = {}
  local scene = { destroy = destroy_trees }

  function scene.spawn(n)
    return (evo.multi_spawn(n, { [X] = 0, [Y] = 1 }, fill_x))
  end

  function scene.link(children, parents)
    if hooks then
      for i = 1, #children do
        set(children[i], HOOKED_PARENT, parents[i])
      end
      return
    end
    for i = 1, #children do
      local child, parent = children[i], parents[i]
      set(child, PARENT, parent)
      enlist(child, parent)
    end
  end

  function scene.relink(children, parents)
    local locate = evo.locate
    for i = 1, #children do
      local child, parent = children[i], parents[i]
      local chunk, place = locate(child)
      local column = chunk:components(PARENT)
      delist(child, column[place])
      column[place] = parent
      enlist(child, parent)
    end
  end

  function scene.unlink(children)
    for i = 1, #children do
      local child = children[i]
      delist(child, get(child, PARENT))
      slot_of[child] = nil
      remove(child, PARENT)
    end
  end

  function scene.follow()
    local sum = 0.0
    for chunk, _, size in execute(linked) do
      local parents = chunk:components(PARENT)
      for i = 1, size do
        sum = sum + get(parents[i], X)
      end
    end
    return sum
  end

  function scene.walk(parents)
    local sum = 0.0
    for i = 1, #parents do
      local list = get(parents[i], CHILDREN)
      for k = 1, #list do
        sum = sum + get(list[k], X)
      end
    end
    return sum
  end

  function scene.x(e)
    return get(e, X)
  end
  function scene.parent(e)
    return get(e, hooks and HOOKED_PARENT or PARENT)
  end
  function scene.children(e)
    return get(e, CHILDREN) or {}
  end
  function scene.count()
    return count(everything)
  end
  return scene
end

return relations(A, new_scene, true)
