local K = ...
local gfx, flat, vec, clamp = K.gfx, K.flat, K.vec, K.clamp

local function net_force(forces, dt)
  local sum, i = vec(), 1
  while i <= #forces do
    local f = forces[i]
    if f.lasts and f.lasts >= dt then
      sum, f.lasts, i = sum + f.push, f.lasts - dt, i + 1
    else
      sum = sum + f.push * (f.lasts and f.lasts / dt or dt)
      table.remove(forces, i)
    end
  end
  return sum
end
local function remap(x, a, b, c, d)
  return c + (x - a) / (b - a) * (d - c)
end
local function has_all(t, keys)
  for _, key in ipairs(keys) do
    if not t[key] then
      return false
    end
  end
  return true
end
local listeners = {}
local function announce(event, ...)
  for _, fn in ipairs(listeners[event]) do
    fn(...)
  end
end
local Gun = K.class()
function Gun:start()
  self.bursts = self.bursts + 1
end
function Gun:hold(dt)
  if self.wait <= 0 and not self.jammed then
    self.wait, self.heat = 0.2, self.heat + 0.3 + dt
  end
end
function Gun:stop()
  self.bursts = self.bursts + 0.5
end
function Gun:cool(dt)
  self.wait, self.heat = math.max(0, self.wait - dt), math.max(0, self.heat - dt)
  if self.heat > 3 then
    self.jammed = true
  elseif self.heat == 0 then
    self.jammed = false
  end
end

return {
  {
    name = "forces",
    idioms = "vector objects with operators, a list of force tables with append and table.remove, a spatial hash",
    types = { place = "object", speed = "object", forces = "object", bulk = flat { mass = "f64", drag = "f64" } },
    row = function(r)
      return {
        place = vec(r(0, 4000), r(0, 4000)),
        speed = vec(r(-90, 90), r(-90, 90)),
        forces = {},
        mass = r(20, 40),
        drag = 8,
      }
    end,
    tiny = function()
      local grid = K.grid(128)
      return { "place", "speed", "forces", "mass" }, function(_, e, dt)
        if e.drag then
          e.forces[#e.forces + 1] = { push = e.drag * -e.speed }
        end
        e.speed = e.speed + net_force(e.forces, dt) / e.mass * dt
        e.place = e.place + e.speed * dt
        grid:place(e, e.place.x, e.place.y, 20, 20)
      end
    end,
    kin = function(world, T)
      local grid = K.grid(128)
      return { T.place, T.speed, T.forces, T.bulk }, function(e, place, speed, forces, bulk, dt)
        if bulk.drag then
          forces[#forces + 1] = { push = bulk.drag * -speed }
        end
        speed = speed + net_force(forces, dt) / bulk.mass * dt
        place = place + speed * dt
        world:set(e, T.speed, speed)
        world:set(e, T.place, place)
        grid:place(e, place.x, place.y, 20, 20)
      end
    end,
  },
  {
    name = "draw_discs",
    idioms = "vector object, colour table, optional components, helpers, 4 to 6 engine calls, a decaying glow",
    types = {
      place = "object",
      hue = "object",
      look = flat { radius = "f64", glow = "f64" },
      life = { now = "f64", full = "f64" },
      sight = flat { aim = "f64" },
    },
    row = function(r, i)
      return {
        place = vec(r(0, 900), r(0, 900)),
        hue = { r(), r(), r() },
        radius = r(5, 30),
        glow = r(),
        life = i % 4 > 0 and { now = r(1, 30), full = 30 } or nil,
        aim = i % 4 > 0 and r(0, 6) or nil,
      }
    end,
    tiny = function()
      return { "place", "radius", "hue" }, function(_, e, dt)
        local place, hue, radius = e.place, e.hue, e.radius
        e.glow = clamp(e.glow, 0, 1)
        local k = remap(e.glow, 0, 1, 0.25, 0.75)
        gfx.ink(hue[1] * k, hue[2] * k, hue[3] * k)
        gfx.disc("solid", place.x, place.y, e.life and radius * clamp(e.life.now / e.life.full, 0, 1) or radius)
        gfx.ink(hue)
        gfx.disc("rim", place.x, place.y, radius)
        if e.aim then
          local x, y = place:parts()
          gfx.ink(hue)
          gfx.line(x, y, x + math.cos(e.aim) * radius, y + math.sin(e.aim) * radius)
        end
        e.glow = e.glow < 3 * dt and 0 or e.glow - 3 * dt
      end
    end,
    kin = function(_, T)
      local optional = K.kin.optional
      return { T.place, T.hue, T.look, optional(T.life), optional(T.sight) }, function(
        _,
        place,
        hue,
        look,
        life,
        sight,
        dt
      )
        local radius = look.radius
        look.glow = clamp(look.glow, 0, 1)
        local k = remap(look.glow, 0, 1, 0.25, 0.75)
        gfx.ink(hue[1] * k, hue[2] * k, hue[3] * k)
        gfx.disc("solid", place.x, place.y, life and radius * clamp(life.now / life.full, 0, 1) or radius)
        gfx.ink(hue)
        gfx.disc("rim", place.x, place.y, radius)
        if sight then
          local x, y = place:parts()
          gfx.ink(hue)
          gfx.line(x, y, x + math.cos(sight.aim) * radius, y + math.sin(sight.aim) * radius)
        end
        look.glow = look.glow < 3 * dt and 0 or look.glow - 3 * dt
      end
    end,
  },
  {
    name = "camera_rumble",
    idioms = "assert over a fresh list of keys, countdown with destroy, vector operators, a sum kept in the camera",
    types = { place = "object", rumble = { power = "f64", reach = "f64", left = "f64", span = "f64" } },
    row = function(r)
      return { place = vec(r(0, 900), r(0, 900)), rumble = { power = r(1, 5), reach = 600, left = r(0, 2), span = 2 } }
    end,
    tiny = function(world)
      local camera, gone, r = { x = 450, y = 450, jolt = 0 }, 0, K.rng(5)
      return { "place", "rumble" }, function(_, e, dt)
        local rumble = e.rumble
        assert(has_all(rumble, { "power", "reach" }), "incomplete")
        rumble.left = rumble.left - dt
        if rumble.left <= 0 then
          gone = gone + 1
          world:removeEntity(e)
          return
        end
        local far = (e.place - vec(camera.x, camera.y)):size()
        camera.jolt = camera.jolt
          + clamp(rumble.power * rumble.left / rumble.span * (1 - far / rumble.reach), 0, math.huge)
      end, {
        sum = function()
          return camera.jolt
        end,
        before = function()
          for _ = 1, gone do
            world:addEntity { place = vec(r(0, 900), 9), rumble = { power = 2, reach = 600, left = 2, span = 2 } }
          end
          camera.jolt, gone = 0, 0
        end,
      }
    end,
    kin = function(world, T)
      local camera, gone, r = { x = 450, y = 450, jolt = 0 }, 0, K.rng(5)
      return { T.place, T.rumble }, function(e, place, rumble, dt)
        assert(has_all(rumble, { "power", "reach" }), "incomplete")
        rumble.left = rumble.left - dt
        if rumble.left <= 0 then
          gone = gone + 1
          world:destroy(e)
          return
        end
        local far = (place - vec(camera.x, camera.y)):size()
        camera.jolt = camera.jolt
          + clamp(rumble.power * rumble.left / rumble.span * (1 - far / rumble.reach), 0, math.huge)
      end, {
        sum = function()
          return camera.jolt
        end,
        before = function()
          for _ = 1, gone do
            world:spawn { place = vec(r(0, 900), 9), rumble = { power = 2, reach = 600, left = 2, span = 2 } }
          end
          camera.jolt, gone = 0, 0
        end,
      }
    end,
  },
  {
    name = "follow_host",
    idioms = "a reference to another entity (a link in kin), a test that it lives, vector copies and operators",
    types = { place = "object", speed = "object", gap = "object", host = "link" },
    row = function(r, i)
      return { place = vec(0, 0), speed = i % 2 == 0 and vec(0, 0) or nil, gap = vec(r(-9, 9), r(-9, 9)) }
    end,
    tiny = function(world, rows)
      local host
      for i, e in ipairs(rows) do
        if i % 4 == 1 then
          host = world:addEntity { place = vec(i, -i), speed = vec(1, i) }
        end
        e.host = host
      end
      return { "place", "host", "gap" }, function(_, e)
        local to = e.host
        if world.entities[to] then
          e.place = to.place:copy() + e.gap
          if e.speed then
            e.speed = to.speed and to.speed:copy() or vec()
          end
        else
          world:removeEntity(e)
        end
      end
    end,
    kin = function(world, T, ids)
      local host
      for i, e in ipairs(ids) do
        if i % 4 == 1 then
          host = world:spawn { place = vec(i, -i), speed = vec(1, i) }
        end
        world:set(e, T.host, host)
      end
      return { T.host, T.gap, K.kin.optional(T.speed) }, function(e, to, gap, speed)
        if world:alive(to) then
          world:set(e, T.place, world:get(to, T.place):copy() + gap)
          if speed then
            local theirs = world:get(to, T.speed)
            world:set(e, T.speed, theirs and theirs:copy() or vec())
          end
        else
          world:destroy(e)
        end
      end
    end,
  },
  {
    name = "reap",
    idioms = "one comparison; rarely an event with listeners and a destroy (0.2% a frame, each replaced)",
    types = { life = { now = "f64", full = "f64" } },
    row = function(r)
      return { life = { now = r(1, 30), full = 30 } }
    end,
    tiny = function(world, rows, n)
      local owed, at, filled = 0, 0, 0
      listeners.fell = {
        function(e)
          filled = (filled + 37) % n
          rows[filled + 1] = world:addEntity { life = { now = e.life.full, full = 30 } }
        end,
      }
      return { "life" }, function(_, e)
        if e.life.now <= 0 then
          announce("fell", e)
          world:removeEntity(e)
        end
      end, {
        before = function()
          owed = owed + n / 500
          while owed >= 1 do
            owed, at = owed - 1, (at + 37) % n
            rows[at + 1].life.now = 0
          end
        end,
      }
    end,
    kin = function(world, T, ids, n)
      local owed, at, filled = 0, 0, 0
      listeners.fell = {
        function(e)
          filled = (filled + 37) % n
          ids[filled + 1] = world:spawn { life = { now = world:get(e, T.life.full), full = 30 } }
        end,
      }
      return { T.life }, function(e, life)
        if life.now <= 0 then
          announce("fell", e)
          world:destroy(e)
        end
      end, {
        before = function()
          owed = owed + n / 500
          while owed >= 1 do
            owed, at = owed - 1, (at + 37) % n
            world:set(ids[at + 1], T.life.now, 0)
          end
        end,
      }
    end,
  },
  {
    name = "weapon_object",
    idioms = "edge-triggered flags, methods on a weapon object that change it, engine calls for the one player",
    types = { gun = "object", hand = flat { wants = "bool", was = "bool" }, hero = "tag" },
    row = function(r, i)
      return {
        gun = setmetatable({ wait = 0, heat = r(), bursts = 0, jammed = false }, Gun),
        wants = r() < 0.3,
        was = r() < 0.3,
        hero = i == 1 or nil,
      }
    end,
    tiny = function()
      return { "gun" }, function(_, e, dt)
        local gun = e.gun
        if e.wants then
          if e.was then
            gun:hold(dt)
          else
            e.was, gun.live = true, true
            gun:start(e)
          end
        elseif e.was then
          e.was, gun.live = false, false
          gun:stop(e)
        end
        gun:cool(dt)
        if e.hero then
          gfx.save()
          gfx.shift(4, 4)
          gfx.disc("rim", 0, 0, gun.heat)
          gfx.restore()
        end
      end
    end,
    kin = function(_, T)
      return { T.gun, T.hand, K.kin.optional(T.hero) }, function(e, gun, hand, hero, dt)
        if hand.wants then
          if hand.was then
            gun:hold(dt)
          else
            hand.was, gun.live = true, true
            gun:start(e)
          end
        elseif hand.was then
          hand.was, gun.live = false, false
          gun:stop(e)
        end
        gun:cool(dt)
        if hero then
          gfx.save()
          gfx.shift(4, 4)
          gfx.disc("rim", 0, 0, gun.heat)
          gfx.restore()
        end
      end
    end,
  },
}
