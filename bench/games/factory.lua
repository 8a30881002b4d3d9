-- The game passes some arguments that its stand-ins ignore, and making them is part of the work.
---@diagnostic disable: redundant-parameter
local K = ...
local gfx, flat, vec = K.gfx, K.flat, K.vec

local HULL = { form = "string", dx = "f64", dy = "f64", r = "f64", w = "f64", h = "f64" }
local function hull(i)
  return i % 2 == 0 and { form = "round", dx = 0, dy = 2, r = 6 } or { form = "square", dx = 0, dy = 0, w = 12, h = 12 }
end
local function extent(pos, h)
  if h.form == "round" then
    return { form = "round", x = pos.x + h.dx, y = pos.y + h.dy, r = h.r }
  end
  return { form = "square", x = pos.x + h.dx, y = pos.y + h.dy, w = h.w, h = h.h }
end
local function resting(vel)
  return math.abs(vel.x) < 0.01 and math.abs(vel.y) < 0.01
end
-- All pairs, but in rooms of 16, so that the cost for each entity does not grow with n.
local function separate(list, move)
  for i = 1, #list do
    for j = i + 1, math.min(#list, math.ceil(i / 16) * 16) do
      local a, b = list[i], list[j]
      local p, q = a.extent, b.extent
      local deep = (p.r or p.w / 2) + (q.r or q.w / 2) - math.max(math.abs(p.x - q.x), math.abs(p.y - q.y))
      if deep > 0 and not (a.still and b.still) then
        local who = a.still and b or a
        move(who.id, vec(who.pos.x + deep * (who == a and 1 or -1) * K.sign(p.x - q.x), who.pos.y))
      end
    end
  end
end

local BINDINGS = { BAG = "i", USE = "mouse", SHUT = "esc", SWING = "space", BOXES = "f1" }
for i = 0, 9 do
  BINDINGS["SLOT_" .. i] = tostring(i)
end
local pad, mode, sent = { was = {} }, { now = "roam" }, 0
function pad:tapped(key)
  local down = K.key(key)
  local fresh = down and not self.was[key]
  self.was[key] = down
  return fresh
end
local function send(_, a)
  sent = sent + (type(a) == "table" and #a or a or 1)
end
local modes = {
  roam = function(bag, belt)
    if pad:tapped(BINDINGS.BAG) then
      send("bag", bag, belt)
    end
    if pad:tapped(BINDINGS.USE) then
      send("use")
    end
    for i = 0, 9 do
      if pad:tapped(BINDINGS["SLOT_" .. i]) then
        send("slot", i)
      end
    end
  end,
}
local function act(bag, belt)
  modes[mode.now](bag, belt)
  if pad:tapped(BINDINGS.SHUT) then
    send("shut")
  end
  if pad:tapped(BINDINGS.SWING) then
    send("swing")
  end
  if pad:tapped(BINDINGS.BOXES) then
    send("boxes")
  end
end
local wish = vec()
local function steer()
  K.held.i, K.held["3"] = K.frame % 9 == 0, K.frame % 7 == 0
  wish = vec(K.frame % 3 - 1, 1)
end

local function outline(box, hue)
  gfx.pen(2)
  gfx.ink(hue[1], hue[2], hue[3], 0.4)
  if box.form == "round" then
    gfx.disc("solid", box.x, box.y, box.r)
  else
    gfx.box("solid", box.x - box.w / 2, box.y - box.h / 2, box.w, box.h)
  end
  gfx.pen(1)
end
local Panel = K.class()
local function panel(store, y)
  return setmetatable({ store = store, y = y }, Panel)
end
function Panel:paint()
  for i, slot in ipairs(self.store) do
    gfx.box("solid", i * 20, self.y, 18, 18)
    if slot.count > 1 then
      gfx.text(tostring(slot.count), i * 20, self.y)
    end
  end
end
local function worn(hand, coat)
  return { panel(hand, 40), panel(coat, 60) }
end

return {
  {
    name = "gather_and_push",
    idioms = "table.insert of a record for each entity, string shapes, vector objects, "
      .. "then all pairs, which write to other entities",
    types = { pos = "object", vel = "object", hull = HULL },
    row = function(r, i)
      return { pos = vec(r(0, 200), r(0, 200)), vel = vec(i % 3 == 0 and 9 or 0, 0), hull = hull(i) }
    end,
    tiny = function()
      local list
      local function move(e, to)
        e.pos = to
      end
      return { "hull" }, function(_, e)
        table.insert(list, { id = e, pos = e.pos, extent = extent(e.pos, e.hull), still = resting(e.vel) })
      end, {
        before = function()
          list = {}
        end,
        after = function()
          separate(list, move)
        end,
      }
    end,
    kin = function(world, T)
      local list
      local function move(e, to)
        world:set(e, T.pos, to)
      end
      return { T.pos, T.vel, T.hull }, function(e, pos, vel, h)
        table.insert(list, { id = e, pos = pos, extent = extent(pos, h), still = resting(vel) })
      end, {
        before = function()
          list = {}
        end,
        after = function()
          separate(list, move)
        end,
      }
    end,
  },
  {
    name = "input_actions",
    idioms = "vector objects, a handler chosen by a string state, keys built by concatenation, 15 key polls, events",
    types = { heading = "object", vel = "object", bag = "object", belt = "object", legs = flat { top = "f64" } },
    row = function(r)
      return { heading = vec(), vel = vec(), bag = { 1, 2, 3 }, belt = { 4 }, top = r(50, 90) }
    end,
    tiny = function()
      return { "heading" }, function(_, e)
        e.heading = vec(wish.x, wish.y):unit()
        e.vel = e.heading * e.top
        act(e.bag, e.belt)
      end, {
        before = steer,
        sum = function()
          return sent
        end,
      }
    end,
    kin = function(world, T)
      return { T.legs, T.bag, T.belt }, function(e, legs, bag, belt)
        local heading = vec(wish.x, wish.y):unit()
        world:set(e, T.heading, heading)
        world:set(e, T.vel, heading * legs.top)
        act(bag, belt)
      end, {
        before = steer,
        sum = function()
          return sent
        end,
      }
    end,
  },
  {
    name = "vector_move",
    idioms = "position + velocity * dt on vector objects",
    types = { pos = "object", vel = "object" },
    row = function(r)
      return { pos = vec(r(0, 900), r(0, 900)), vel = vec(r(-9, 9), r(-9, 9)) }
    end,
    tiny = function()
      return { "pos", "vel" }, function(_, e, dt)
        e.pos = e.pos + e.vel * dt
      end
    end,
    kin = function(world, T)
      return { T.pos, T.vel }, function(e, pos, vel, dt)
        world:set(e, T.pos, pos + vel * dt)
      end
    end,
  },
  {
    name = "queue_by_depth",
    idioms = "appends a fresh record with optional objects to a render list (the sort is another system)",
    types = { pos = "object", reel = "object", still = "object", layer = flat { depth = "f64" } },
    row = function(r, i)
      return {
        pos = vec(r(0, 900), r(0, 900)),
        depth = r(0, 900),
        reel = i % 2 == 0 and { i } or nil,
        still = i % 2 == 1 and { -i } or nil,
      }
    end,
    tiny = function()
      local queue = {}
      return { "depth" }, function(_, e)
        if e.pos then
          queue[#queue + 1] = { depth = e.depth, pos = e.pos, reel = e.reel, still = e.still }
        end
      end, {
        before = function()
          for i = #queue, 1, -1 do
            queue[i] = nil
          end
        end,
        sum = function()
          return #queue + queue[#queue].depth
        end,
      }
    end,
    kin = function(_, T)
      local queue, optional = {}, K.kin.optional
      return { T.layer, T.pos, optional(T.reel), optional(T.still) }, function(_, layer, pos, reel, still)
        if pos then
          queue[#queue + 1] = { depth = layer.depth, pos = pos, reel = reel, still = still }
        end
      end, {
        before = function()
          for i = #queue, 1, -1 do
            queue[i] = nil
          end
        end,
        sum = function()
          return #queue + queue[#queue].depth
        end,
      }
    end,
  },
  {
    name = "draw_hulls",
    idioms = "string.format, a helper that returns a table, string shapes, engine calls",
    types = { pos = "object", hull = HULL, tag = flat { title = "string", serial = "i32" } },
    row = function(r, i)
      return { pos = vec(r(0, 900), r(0, 900)), hull = hull(i), title = i % 2 == 0 and "imp" or "press", serial = i }
    end,
    tiny = function()
      local hue = { 0, 1, 0 }
      return { "hull" }, function(_, e)
        outline(extent(e.pos, e.hull), hue, string.format("%s#%d", e.title or "thing", e.serial))
      end
    end,
    kin = function(_, T)
      local hue = { 0, 1, 0 }
      return { T.pos, T.hull, T.tag }, function(_, pos, h, tag)
        outline(extent(pos, h), hue, string.format("%s#%d", tag.title or "thing", tag.serial))
      end
    end,
  },
  {
    name = "draw_panels",
    idioms = "inventory objects, view objects made each frame, ipairs, methods, tostring, engine calls",
    types = { belt = "object", hand = "object", coat = "object" },
    row = function(_, i)
      return {
        belt = { { count = 1 }, { count = i % 5 }, { count = 0 } },
        hand = { { count = 1 } },
        coat = { { count = 0 } },
      }
    end,
    tiny = function()
      return { "belt", "hand" }, function(_, e)
        panel(e.belt, 20):paint()
        for _, view in ipairs(worn(e.hand, e.coat)) do
          view:paint()
        end
      end
    end,
    kin = function(_, T)
      return { T.belt, T.hand, T.coat }, function(_, belt, hand, coat)
        panel(belt, 20):paint()
        for _, view in ipairs(worn(hand, coat)) do
          view:paint()
        end
      end
    end,
  },
}
