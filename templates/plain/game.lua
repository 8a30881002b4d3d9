-- Run it with `kin run game.lua --watch`, and edit it as it runs. Add `--inspect` to see the world in a browser.
local kin = require "kin"

---@param world kin.World
return function(world)
  local Name = world:component("Name", { text = "string" }, { label = "text" })
  local Position = world:component("Position", { x = "f32" })
  local Walker = world:component("Walker", { speed = "f32" })

  -- Setting either side of this link sets the other. If a leader is destroyed, its followers are unlinked.
  local Follows = world:link("Follows", { inverse = "Followers" })
  world:links("Followers")

  world:system("walk", {
    query = { Position, kin.read(Walker) },
    each = function(e, position, walker, dt)
      position.x = position.x + walker.speed * dt
    end,
  })

  world:system("follow", {
    query = { Position, kin.via(Follows, Position) },
    each = function(e, position, leader, dt)
      position.x = position.x + (leader.x - position.x) * dt
    end,
  })

  world:system("report", {
    every = 1,
    query = { kin.read(Name), kin.read(Position) },
    each = function(e, name, position)
      print(("%s is at %.1f"):format(name.text, position.x))
    end,
  })

  -- A reload keeps the entities, and does not run this block again.
  world:once("start", function()
    local duck = world:spawn { Name = { text = "duck" }, Position = {}, Walker = { speed = 2 } }
    world:spawn { Name = { text = "duckling" }, Position = {}, Follows = duck }
  end)
end
