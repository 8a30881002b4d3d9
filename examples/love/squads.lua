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
  local Look = world:component("Look", {
    shape = { "horse", "soldier", "captain" },
    banner = { "none", "red", "blue", "gold", "green" },
  })
  local Horse = world:prefab("Horse", { Roaming = { range = 20 }, Look = { shape = "horse" } })
  local Soldier = world:prefab("Soldier", { Roaming = { range = 20 }, Look = { shape = "soldier" } })
  local Captain = world:prefab("Captain", { Roaming = { range = 140 }, Look = { shape = "captain" } })

  local Follows = world:link("Follows", { on_target_destroyed = "unlink" })
  local Squad = world:links("Squad", { inverse = "Leader", ordered = true, max = SQUAD_SIZE })
  local Leader = world:link("Leader")
  local Mount = world:link("Mount", { inverse = "Rider" })
  local Rider = world:link("Rider", { replace = false })

  local clicks = world:receiver(world:event("Click", { x = "f32", y = "f32", button = "u8" }), "orders")

  local function grid(name, ...)
    return world:grid(name, { x = Position.x, y = Position.y, cell = 40, query = { ... } })
  end
  local units, captains = grid("units", Look), grid("captains", Captain)
  local free_horses = grid("free horses", Horse, kin.none(Rider))

  ---Moves at most `step` towards a point, and stops `gap` short of it.
  local function approach(position, x, y, step, gap)
    local dx, dy = x - position.x, y - position.y
    local distance = sqrt(dx * dx + dy * dy)
    if distance > gap then
      local share = math.min(step, distance - gap) / distance
      position.x, position.y = position.x + dx * share, position.y + dy * share
    end
  end

  local function spawn_unit(prefab, x, y)
    local roaming = { centre_x = x, centre_y = y, phase = world:random() * 2 * math.pi }
    return world:spawn { [prefab] = true, Position = { x = x, y = y }, Roaming = roaming }
  end

  world:system("orders", {
    update = function()
      clicks:read_all(function(click)
        local unit = units:nearest(click.x, click.y, REACH)
        if click.button == 1 and click.x < WIDTH then
          spawn_unit(Soldier, click.x, click.y)
        elseif click.button == 2 and unit then
          world:destroy(unit) -- every link to it goes too
        end
      end)
    end,
  })

  world:system("enlist", {
    every = 0.25,
    query = { kin.read(Position), kin.all(Soldier), kin.none(Leader) },
    each = function(e, position)
      for captain in captains:near(position.x, position.y, SHOUTING_RANGE) do
        if world:relate(e, Leader, captain) then -- a full squad refuses
          return
        end
      end
    end,
  })

  world:system("change sides", {
    query = { Look, kin.optional(kin.via(Leader, Look)), kin.all(Soldier), kin.changed(Leader) },
    each = function(e, look, leader)
      look.banner = leader and leader.banner or "none"
      world:remove(e, Follows)
    end,
  })

  -- Each soldier follows the one before it in the squad's list, so the file closes up when a soldier is destroyed.
  world:system("form a file", {
    query = { Squad, kin.changed(Squad) },
    each = function(captain, squad)
      for i, soldier in squad:iter() do
        world:set(soldier, Follows, i == 1 and captain or squad[i - 1])
      end
    end,
  })

  world:system("mount", {
    query = { kin.read(Position), kin.all(Leader), kin.none(Mount) },
    each = function(e, position)
      local horse = free_horses:nearest(position.x, position.y, REACH)
      if horse then
        world:relate(e, Mount, horse) -- refused if another soldier has just taken it
      end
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
    for i, banner in ipairs { "red", "blue", "gold", "green" } do
      local x, y = i % 2 == 1 and 0.3 or 0.7, i <= 2 and 0.27 or 0.73
      world:set(spawn_unit(Captain, WIDTH * x, HEIGHT * y), Look.banner, banner)
    end
    for i = 1, 54 do
      spawn_unit(i <= 34 and Soldier or Horse, world:random(30, WIDTH - 30), world:random(50, HEIGHT - 50))
    end
  end)
end
