-- What the games get from their engine and libraries, and the scaffolding round one system.
-- Loaded afresh for each side of each system, so LuaJIT shares no traces or penalties between rivals.
local K = { DT = 1 / 60 }
local floor, sqrt, sin = math.floor, math.sqrt, math.sin
K.atan2 = math.atan2 or math.atan
K.unpack = table.unpack or unpack

function K.rng(seed)
  local s = seed or 20261225
  return function(lo, hi)
    s = s * 16807 % 2147483647
    local u = s / 2147483647
    return lo and lo + (hi - lo) * u or u
  end
end

-- The engine. debug.getregistry is a true lua_CFunction on every runtime and ignores its arguments. LuaJIT would
-- compile rawequal away, which it cannot do to an engine's C API.
local C = debug.getregistry ---@type function
local gfx = {}
for name in ("ink box disc line blit save restore shift spin pen text font poly play"):gmatch("%S+") do
  gfx[name] = C
end
K.gfx, K.C, K.held = gfx, C, {}
function K.key(name)
  return C(name) and K.held[name]
end

-- A vector class with operators and methods.
local V = {}
V.__index = V
local function vec(x, y)
  return setmetatable({ x = x or 0, y = y or 0 }, V)
end
function V.__add(a, b)
  return vec(a.x + b.x, a.y + b.y)
end
function V.__sub(a, b)
  return vec(a.x - b.x, a.y - b.y)
end
function V.__unm(a)
  return vec(-a.x, -a.y)
end
function V.__div(a, k)
  return vec(a.x / k, a.y / k)
end
function V.__mul(a, b)
  if type(a) == "number" then
    return vec(a * b.x, a * b.y)
  end
  return vec(a.x * b, a.y * b)
end
function V:size()
  return sqrt(self.x * self.x + self.y * self.y)
end
function V:copy()
  return vec(self.x, self.y)
end
function V:parts()
  return self.x, self.y
end
function V:offset(x, y)
  return vec(self.x + x, self.y + y)
end
function V:times(k)
  return vec(self.x * k, self.y * k)
end
function V:put(x, y)
  self.x, self.y = x, y
end
function V:unit()
  local l = self:size()
  return l > 0 and vec(self.x / l, self.y / l) or vec(0, 0)
end
K.vec = vec

function K.class(base)
  local c = setmetatable({}, base)
  c.__index = c
  return c
end
function K.sign(x)
  return x < 0 and -1 or 1
end
function K.clamp(x, lo, hi)
  return math.max(lo, math.min(hi, x))
end
function K.polar(angle, length)
  return math.cos(angle) * length, math.sin(angle) * length
end
function K.dist(ax, ay, bx, by)
  local dx, dy = ax - bx, ay - by
  return sqrt(dx * dx + dy * dy)
end

-- Delayed calls, in buckets by frame, so that waiting costs nothing.
K.frame = 0
local due = {}
function K.later(seconds, fn)
  local at = K.frame + 1 + floor(seconds / K.DT)
  local list = due[at] or {}
  due[at], list[#list + 1] = list, fn
end
local function tick()
  K.frame = K.frame + 1
  local list = due[K.frame]
  if list then
    due[K.frame] = nil
    for i = 1, #list do
      list[i]()
    end
  end
end

-- A small broad phase in place of the games' collision libraries, which do more work than this.
local Grid = K.class()
function K.grid(cell)
  return setmetatable({ cell = cell, cells = {}, boxes = {} }, Grid)
end
function Grid:place(item, x, y, w, h)
  local box = self.boxes[item]
  if not box then
    box = { item = item, w = w, h = h }
    self.boxes[item] = box
  end
  box.x, box.y = x, y
  local key = floor(y / self.cell) * 4096 + floor(x / self.cell)
  if key ~= box.key then
    local old = self.cells[box.key or false]
    for i = 1, old and #old or 0 do
      if old[i] == box then
        table.remove(old, i)
        break
      end
    end
    local list = self.cells[key] or {}
    self.cells[key], list[#list + 1], box.key = list, box, key
  end
  return box
end
function Grid:within(x, y, w, h)
  local found, cell = {}, self.cell
  for row = floor((y - 32) / cell), floor((y + h) / cell) do
    for col = floor((x - 32) / cell), floor((x + w) / cell) do
      local list = self.cells[row * 4096 + col]
      for i = 1, list and #list or 0 do
        local b = list[i]
        if b.x < x + w and x < b.x + b.w and b.y < y + h and y < b.y + b.h then
          found[#found + 1] = b
        end
      end
    end
  end
  return found
end
function Grid:slide(item, x, y, rule)
  local me, hits = self.boxes[item], {}
  for _, b in ipairs(self:within(x, y, me.w, me.h)) do
    local kind = b ~= me and rule(item, b.item)
    if kind then
      local normal = { x = 0, y = 0 }
      if me.y + me.h <= b.y then
        normal.y = -1
      else
        normal.x = me.x < b.x and -1 or 1
      end
      if kind ~= "pass" then
        if normal.y < 0 then
          y = b.y - me.h
        else
          x = me.x
        end
      end
      hits[#hits + 1] = { kind = kind, normal = normal, other = b.item }
    end
  end
  self:place(item, x, y)
  return x, y, hits, #hits
end
function Grid:ray(ax, ay, bx, by, rule)
  local items, dx, dy = {}, bx - ax, by - ay
  for _, b in ipairs(self:within(math.min(ax, bx), math.min(ay, by), math.abs(dx), math.abs(dy))) do
    local side = (b.x + b.w / 2 - ax) * dy - (b.y + b.h / 2 - ay) * dx
    if math.abs(side) <= (b.w * math.abs(dy) + b.h * math.abs(dx)) / 2 and rule(b.item) then
      items[#items + 1] = b.item
    end
  end
  return items, #items
end

-- Types. A plain list of fields is a component, and a table of that name in the tiny-ecs entity. K.at(path, fields)
-- is a component whose fields lie elsewhere in that entity: K.flat for the entity itself.
function K.at(path, fields)
  return { [1] = path, [2] = fields }
end
function K.flat(fields)
  return K.at("", fields)
end
function K.xy()
  return { x = "f64", y = "f64" }
end
local function locate(row, name, spec)
  if not spec[1] then
    return row[name], spec
  end
  for part in spec[1]:gmatch("[^.]+") do
    row = row and row[part]
  end
  local present = false
  for field in pairs(spec[2]) do
    present = present or (row and row[field] ~= nil)
  end
  return present and row or nil, spec[2]
end

-- The checksum takes in every field and object of every entity, and each argument of one frame's engine calls.
-- Keys that start with "_" are references back to entities, and are left out.
local weights = {}
local function weight(key)
  local w = weights[key]
  if not w then
    w = 7
    for c in tostring(key):gmatch(".") do
      w = (w * 31 + c:byte()) % 1009
    end
    w = 0.5 + w / 1009
    weights[key] = w
  end
  return w
end
local function hash(v, depth)
  local t = type(v)
  if t == "number" then
    return v
  end
  if t == "string" then
    return v == "" and 0 or weight(v)
  end
  if t ~= "table" then
    return v == true and 1 or 0
  end
  local h = 0
  if depth > 0 then
    for k, x in pairs(v) do
      if type(k) == "number" or (type(k) == "string" and k:byte() ~= 95) then
        h = h + weight(k) * hash(x, depth - 1)
      end
    end
  end
  return h
end
local function digest(types, get)
  local h = 0
  for name, spec in pairs(types) do
    local value, fields = get(name, spec)
    if spec == "link" then
      h = h + (value and 1 or 0)
    elseif type(spec) == "string" then
      h = h + weight(name) * hash(value, 4)
    elseif value then
      for f, kind in pairs(fields) do
        h = h + weight(name) * weight(f) * (kind == "entity" and (value[f] and 1 or 0) or hash(value[f], 4))
      end
    end
  end
  return sin(h)
end
local function recorded(step)
  local sum = 0
  for name in pairs(gfx) do
    gfx[name] = function(...)
      sum = sum + sin(weight(name) + hash({ ... }, 2))
    end
  end
  step()
  for name in pairs(gfx) do
    gfx[name] = C
  end
  return sum
end
local function stepper(world, extra)
  local before, after, dt = extra.before, extra.after, K.DT
  return function()
    tick()
    if before then
      before(dt)
    end
    world:update(dt)
    if after then
      after(dt)
    end
  end
end

function K.build_tiny(def, n)
  local tiny =
    dofile(assert(os.getenv("PEERS"), "set PEERS to the folder that holds tiny-ecs/") .. "/tiny-ecs/tiny.lua")
  local world, rows, r = tiny.world(), {}, K.rng()
  for i = 1, n do
    rows[i] = world:addEntity(def.row(r, i, n))
  end
  local needs, process, extra = def.tiny(world, rows, n)
  extra = extra or {}
  local system = tiny.processingSystem(extra.self or {})
  system.filter, system.process = tiny.requireAll(K.unpack(needs)), process
  world:addSystem(system)
  world:refresh()
  local step = stepper(world, extra)
  return step,
    function()
      local sum = recorded(step)
      world:refresh()
      for _, e in ipairs(world.entities) do
        sum = sum
          + digest(def.types, function(name, spec)
            if type(spec) == "string" then
              return e[name]
            end
            return locate(e, name, spec)
          end)
      end
      return sum + #world.entities + (extra.sum and extra.sum() or 0)
    end
end

function K.build_kin(def, n)
  local kin = require "kin"
  K.kin = kin
  local world = kin.world { threads = 1 }
  local T, names, ids, r = {}, {}, {}, K.rng()
  for name in pairs(def.types) do
    names[#names + 1] = name
  end
  table.sort(names)
  for _, name in ipairs(names) do
    local spec = def.types[name]
    T[name] = type(spec) == "string" and world[spec](world, name) or world:component(name, spec[2] or spec)
  end
  for i = 1, n do
    local row, values = def.row(r, i, n), {}
    for name, spec in pairs(def.types) do
      if type(spec) == "string" then
        values[name] = row[name]
      else
        local from, fields = locate(row, name, spec)
        if from then
          values[name] = {}
          for f in pairs(fields) do
            values[name][f] = from[f]
          end
        end
      end
    end
    ids[i] = world:spawn(values)
  end
  local terms, each, extra = def.kin(world, T, ids, n)
  extra = extra or {}
  local system = world:system("it", { query = terms, each = each })
  local step = stepper(world, extra)
  local function checksum()
    local sum = recorded(step)
    for _, e in ipairs(world:query():ids()) do
      sum = sum
        + digest(def.types, function(name, spec)
          return world:get(e, T[name]), type(spec) == "table" and (spec[2] or spec)
        end)
    end
    return sum + world:count() + (extra.sum and extra.sum() or 0)
  end
  return step,
    checksum,
    {
      explain = function()
        return system.query:explain(each, K.DT)
      end,
      close = function()
        world:close()
      end,
    }
end

return K
