-- Ducklings follow a duck to wherever you click. Run `love .`, and edit this file as it runs. F5 saves, and F9 loads.
local kin = require "kin"

---@param world kin.World
return function(world)
  local Position = world:component("Position", { x = "f32", y = "f32" })
  local Goal = world:component("Goal", { x = "f32", y = "f32" })
  local Body = world:component("Body", { radius = "f32" })
  local Click = world:event("Click", { x = "f32", y = "f32" })

  -- Setting either side of this link sets the other.
  local Follows = world:link("Follows", { inverse = "FollowedBy", acyclic = true })
  world:link("FollowedBy")

  world:prefab("Duckling", { Position = {}, Body = { radius = 10 } })

  ---@param position kin.Ref
  ---@param goal kin.Ref
  ---@param gap number
  ---@param dt number
  local function approach(position, goal, gap, dt)
    local dx, dy = goal.x - position.x, goal.y - position.y
    if dx * dx + dy * dy > gap * gap then
      position.x, position.y = position.x + dx * 3 * dt, position.y + dy * 3 * dt
    end
  end

  local clicks = world:receiver(Click, "steer")
  world:system("steer", {
    update = function()
      clicks:read_all(function(click)
        world:query(kin.all(Goal)):add(Goal, { x = click.x, y = click.y })
      end)
    end,
  })

  world:system("lead", {
    query = { Position, kin.read(Goal) },
    each = function(e, position, goal, dt)
      approach(position, goal, 1, dt)
    end,
  })

  world:system("follow", {
    query = { Position, kin.via(Follows, Position) },
    each = function(e, position, leader, dt)
      approach(position, leader, 32, dt)
    end,
  })

  world:system("draw", {
    phase = "draw",
    query = { kin.read(Position), kin.read(Body) },
    each = function(e, position, body)
      love.graphics.setColor(1, 0.85, 0.3)
      love.graphics.circle("fill", position.x, position.y, body.radius)
    end,
  })

  -- A reload keeps the entities, and does not run this block again.
  world:once("start", function()
    local leader = world:spawn { Position = { x = 400, y = 300 }, Goal = { x = 400, y = 300 }, Body = { radius = 16 } }
    for _ = 1, 5 do
      leader = world:spawn { Duckling = true, Follows = leader }
    end
  end)
end
