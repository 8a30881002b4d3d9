local K = ...
local gfx, flat, xy = K.gfx, K.flat, K.xy

-- Each walker has a pen of its own: two floor tiles and two springy posts.
local function pens(n)
  local grid = K.grid(64)
  for i = 1, n do
    local x, y = i % 64 * 128, math.floor(i / 64) * 128
    grid:place("floor" .. i, x + 16, y + 64, 32, 32)
    grid:place("ledge" .. i, x + 48, y + 64, 32, 32)
    grid:place("post-a" .. i, x + 8, y + 32, 8, 32)
    grid:place("post-b" .. i, x + 80, y + 32, 8, 32)
  end
  return grid
end
local function tile_rule(tile)
  local first = tile:byte(1)
  return first == 108 and "ledge" or first == 112 and "spring" or "stop"
end
local function press_keys()
  local phase = math.floor(K.frame / 40) % 4
  K.held.a, K.held.d, K.held.w, K.held.q, K.held.fire = phase == 0, phase == 2, phase == 1, phase < 2, true
end

return {
  {
    name = "collide_move",
    idioms = "collision library with a filter callback, result tables, string kinds, optional method on the entity",
    types = {
      pos = xy(),
      vel = xy(),
      body = flat { pull = "f64", landed = "bool", foe = "bool", hard = "bool" },
      reflex = "object",
    },
    row = function(r, i)
      return {
        pos = { x = i % 64 * 128 + r(20, 60), y = math.floor(i / 64) * 128 + 40 },
        vel = { x = r(-60, 60), y = 0 },
        pull = 900,
        landed = false,
        foe = i > 1,
        hard = true,
        reflex = i % 4 == 0 and {
          bumps = 0,
          touch = function(self, hit)
            self.bumps = self.bumps + hit.normal.y
          end,
        } or nil,
      }
    end,
    tiny = function(_, rows, n)
      local grid = pens(n)
      for _, e in ipairs(rows) do
        grid:place(e, e.pos.x, e.pos.y, 12, 16)
      end
      local function rule(a, b)
        if type(b) == "string" then
          return a.hard and tile_rule(b)
        end
        return not (a.foe and b.foe) and "pass"
      end
      return { "pos", "vel" }, function(_, e, dt)
        local pos, vel = e.pos, e.vel
        vel.y = vel.y + (e.pull or 0) * dt
        local hits, count
        pos.x, pos.y, hits, count = grid:slide(e, pos.x + vel.x * dt, pos.y + vel.y * dt, rule)
        e.landed = false
        for i = 1, count do
          local hit = hits[i]
          if hit.kind == "stop" or hit.kind == "ledge" then
            if hit.normal.x == 0 then
              vel.y, e.landed = 0, true
            else
              vel.x = 0
            end
          elseif hit.kind == "spring" then
            if hit.normal.x == 0 then
              vel.y = -vel.y
            else
              vel.x = -vel.x
            end
          end
          if e.reflex then
            e.reflex:touch(hit)
          end
        end
      end
    end,
    kin = function(world, T, ids, n)
      local grid = pens(n)
      for _, e in ipairs(ids) do
        grid:place(e, world:get(e, T.pos.x), world:get(e, T.pos.y), 12, 16)
      end
      local function rule(a, b)
        if type(b) == "string" then
          return world:get(a, T.body.hard) and tile_rule(b)
        end
        return not (world:get(a, T.body.foe) and world:get(b, T.body.foe)) and "pass"
      end
      return { T.pos, T.vel, T.body, K.kin.optional(T.reflex) }, function(e, pos, vel, body, reflex, dt)
        vel.y = vel.y + body.pull * dt
        local hits, count
        pos.x, pos.y, hits, count = grid:slide(e, pos.x + vel.x * dt, pos.y + vel.y * dt, rule)
        body.landed = false
        for i = 1, count do
          local hit = hits[i]
          if hit.kind == "stop" or hit.kind == "ledge" then
            if hit.normal.x == 0 then
              vel.y, body.landed = 0, true
            else
              vel.x = 0
            end
          elseif hit.kind == "spring" then
            if hit.normal.x == 0 then
              vel.y = -vel.y
            else
              vel.x = -vel.x
            end
          end
          if reflex then
            reflex:touch(hit)
          end
        end
      end
    end,
  },
  {
    name = "fade_tween",
    idioms = "flat numbers, math.min and math.max",
    types = { dim = flat { opacity = "f64", span = "f64" } },
    row = function(r)
      return { opacity = 1, span = r(1, 4000) }
    end,
    tiny = function()
      return { "opacity", "span" }, function(_, e, dt)
        e.opacity = math.max(0, math.min(e.opacity - dt / e.span, 1))
      end
    end,
    kin = function(_, T)
      return { T.dim }, function(_, dim, dt)
        dim.opacity = math.max(0, math.min(dim.opacity - dt / dim.span, 1))
      end
    end,
  },
  {
    name = "expire",
    idioms = "countdown, optional callback on the entity, destroy (0.8% a frame, each replaced)",
    types = { clock = flat { left = "f64" }, farewell = "object" },
    row = function(r, i)
      return { left = r(0, 2), farewell = i % 4 == 0 and function()
        gfx.play("puff")
      end or nil }
    end,
    tiny = function(world)
      local gone, made, r = 0, 0, K.rng(5)
      local function puff()
        gfx.play("puff")
      end
      return { "left" }, function(_, e, dt)
        e.left = e.left - dt
        if e.left <= 0 then
          if e.farewell then
            e:farewell()
          end
          world:removeEntity(e)
          gone = gone + 1
        end
      end, {
        after = function()
          for i = made + 1, gone do
            world:addEntity { left = r(1, 3), farewell = i % 4 == 0 and puff or nil }
          end
          made = gone
        end,
      }
    end,
    kin = function(world, T)
      local gone, made, r = 0, 0, K.rng(5)
      local function puff()
        gfx.play("puff")
      end
      return { T.clock, K.kin.optional(T.farewell) }, function(e, clock, farewell, dt)
        clock.left = clock.left - dt
        if clock.left <= 0 then
          if farewell then
            farewell(e)
          end
          world:destroy(e)
          gone = gone + 1
        end
      end, {
        after = function()
          for i = made + 1, gone do
            world:spawn { clock = { left = r(1, 3) }, farewell = i % 4 == 0 and puff or nil }
          end
          made = gone
        end,
      }
    end,
  },
  {
    name = "keys_and_gun",
    idioms = "six key polls, strings as states, cooldown, spawns a shot and plays a sound",
    types = {
      pos = xy(),
      vel = xy(),
      gait = { going = "bool", leaping = "bool", side = "string" },
      gun = flat { wait = "f64", period = "f64", tilt = "f64", armed = "bool" },
    },
    row = function(r)
      return {
        pos = { x = r(0, 900), y = r(0, 900) },
        gait = { going = false, leaping = false, side = "east" },
        wait = r(0, 0.5),
        period = 0.5,
        tilt = 4,
        armed = true,
      }
    end,
    tiny = function(world)
      local key, shots = K.key, {}
      return { "gait" }, function(_, e, dt)
        local gait = e.gait
        local west, east, up, raise, lower, fire = key("a"), key("d"), key("w"), key("q"), key("e"), key("fire")
        e.wait = math.max(e.wait - dt, 0)
        gait.going = west ~= east
        if gait.going then
          local side = west and "west" or "east"
          if gait.side ~= side then
            e.tilt = 3 * math.pi - e.tilt
          end
          gait.side = side
        end
        gait.leaping = up
        if raise and not lower then
          e.tilt = math.min(e.tilt + 6 * dt, 2 * math.pi)
        elseif lower and not raise then
          e.tilt = math.max(e.tilt - 6 * dt, math.pi)
        end
        if fire and e.armed and e.wait == 0 then
          local vx, vy = K.polar(e.tilt, 400)
          shots[#shots + 1] = world:addEntity {
            pos = { x = e.pos.x + (gait.side == "west" and -3 or 3), y = e.pos.y },
            vel = { x = vx, y = vy },
          }
          gfx.play("bang")
          e.wait = e.period
        end
      end, {
        before = function()
          press_keys()
          for i = #shots, 1, -1 do
            world:removeEntity(table.remove(shots, i))
          end
        end,
      }
    end,
    kin = function(world, T)
      local key, shots = K.key, {}
      return { T.pos, T.gait, T.gun }, function(_, pos, gait, gun, dt)
        local west, east, up, raise, lower, fire = key("a"), key("d"), key("w"), key("q"), key("e"), key("fire")
        gun.wait = math.max(gun.wait - dt, 0)
        gait.going = west ~= east
        if gait.going then
          local side = west and "west" or "east"
          if gait.side ~= side then
            gun.tilt = 3 * math.pi - gun.tilt
          end
          gait.side = side
        end
        gait.leaping = up
        if raise and not lower then
          gun.tilt = math.min(gun.tilt + 6 * dt, 2 * math.pi)
        elseif lower and not raise then
          gun.tilt = math.max(gun.tilt - 6 * dt, math.pi)
        end
        if fire and gun.armed and gun.wait == 0 then
          local vx, vy = K.polar(gun.tilt, 400)
          shots[#shots + 1] =
            world:spawn { pos = { x = pos.x + (gait.side == "west" and -3 or 3), y = pos.y }, vel = { x = vx, y = vy } }
          gfx.play("bang")
          gun.wait = gun.period
        end
      end, {
        before = function()
          press_keys()
          for i = #shots, 1, -1 do
            world:destroy(table.remove(shots, i))
          end
        end,
      }
    end,
  },
}
