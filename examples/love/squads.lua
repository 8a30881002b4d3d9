-- The gameplay: strays join squads, march in file behind their captain, and take the horses that they pass.
-- It never calls LÖVE, so its spec needs no display.
local kin = require "kin"

local sqrt, sin, cos = math.sqrt, math.sin, math.cos

local WIDTH, HEIGHT = 660, 540
local SQUAD_SIZE, SPACING = 7, 26
local SHOUTING_RANGE, REACH = 120, 22

---@param world kin.World
return function(world)
  local Position = world:component("Position", { x = "f32", y = "f32" })
  local Roaming = world:component("Roaming", { centre_x = "f32", centre_y = "f32", range = "f32", phase = "f32" })
  local Captain = world:component("Captain", { banner = "u8" })
  local Soldier, Horse = world:tag("Soldier"), world:tag("Horse")

  local Follows = world:link("Follows", { on_target_destroyed = "unlink" })
  local Squad = world:links("Squad", { inverse = "Leader", ordered = true })
  local Leader = world:link("Leader")
  local Mount = world:link("Mount", { inverse = "Rider" })
  local Rider = world:link("Rider")

  local clicks = world:receiver(world:event("Click", { x = "f32", y = "f32", button = "u8" }), "orders")

  ---@return kin.Entity? # the match nearest to `point`, within `range`, that `accept` does not reject
  local function nearest(query, point, range, accept)
    local found
    for e, position in query:iter() do
      local distance = sqrt((position.x - point.x) ^ 2 + (position.y - point.y) ^ 2)
      if distance < range and (not accept or accept(e)) then
        found, range = e, distance
      end
    end
    return found
  end

  ---Moves at most `step` towards a point, and stops `gap` short of it.
  local function approach(position, x, y, step, gap)
    local dx, dy = x - position.x, y - position.y
    local distance = sqrt(dx * dx + dy * dy)
    if distance > gap then
      local share = math.min(step, distance - gap) / distance
      position.x, position.y = position.x + dx * share, position.y + dy * share
    end
  end

  local function spawn_unit(values, x, y, range)
    values.Position = { x = x, y = y }
    values.Roaming = { centre_x = x, centre_y = y, range = range, phase = x + 3 * y }
    return world:spawn(values)
  end

  world:system("orders", {
    query = { kin.read(Position) },
    update = function(self)
      clicks:read_all(function(click)
        if click.button == 1 and click.x < WIDTH then
          spawn_unit({ Soldier = true }, click.x, click.y, 30)
        elseif click.button == 2 then
          local unit = nearest(self.query, click, REACH)
          if unit then
            world:destroy(unit) -- every link to it goes too
          end
        end
      end)
    end,
  })

  local captains = world:query(kin.read(Position), kin.all(Captain))

  local function has_room(captain)
    return #world:targets(captain, Squad) < SQUAD_SIZE
  end

  world:system("enlist", {
    every = 0.25,
    query = { kin.read(Position), kin.all(Soldier), kin.none(Leader) },
    each = function(e, position)
      world:set(e, Leader, nearest(captains, position, SHOUTING_RANGE, has_room))
      world:remove(e, Follows)
    end,
  })

  -- Each soldier follows the one before it in the squad's list, so the file closes up when a soldier is destroyed.
  world:system("form a file", {
    query = { Squad },
    each = function(captain, squad)
      for i, soldier in squad:iter() do
        world:set(soldier, Follows, i == 1 and captain or squad[i - 1])
      end
    end,
  })

  local free_horses = world:query(kin.read(Position), kin.all(Horse), kin.none(Rider))

  world:system("mount", {
    query = { kin.read(Position), kin.all(Leader), kin.none(Mount) },
    each = function(e, position)
      world:set(e, Mount, nearest(free_horses, position, REACH))
    end,
  })

  world:system("roam", {
    query = { Position, Roaming, kin.none(Follows, Rider) },
    each = function(e, position, roaming, dt)
      roaming.phase = roaming.phase + 0.3 * dt
      local x = roaming.centre_x + roaming.range * cos(roaming.phase)
      local y = roaming.centre_y + roaming.range * sin(2 * roaming.phase) * 0.6
      approach(position, x, y, 70 * dt, 0)
    end,
  })

  world:system("follow", {
    query = { Position, kin.via(Follows, Position) },
    each = function(e, position, ahead, dt)
      approach(position, ahead.x, ahead.y, 110 * dt, SPACING)
    end,
  })

  world:system("carry", {
    query = { Position, kin.via(Rider, Position) },
    each = function(e, position, rider, dt)
      approach(position, rider.x, rider.y + 5, 200 * dt, 0)
    end,
  })

  world:once("muster", function()
    for banner, centre in ipairs { { 0.3, 0.25 }, { 0.7, 0.3 }, { 0.3, 0.72 }, { 0.7, 0.75 } } do
      spawn_unit({ Captain = { banner = banner } }, WIDTH * centre[1], HEIGHT * centre[2], 140)
    end
    -- Steps of these two irrational sizes cover the field evenly, with no random numbers.
    for i = 1, 54 do
      local x, y = 30 + (WIDTH - 60) * (i * 0.7549 % 1), 50 + (HEIGHT - 100) * (i * 0.5698 % 1)
      spawn_unit(i <= 34 and { Soldier = true } or { Horse = true }, x, y, 20)
    end
  end)
end
