-- Ducks with their ducklings in tow, for the terminal host. Change a number or a glyph, and save.
local kin = require "kin"

local WIDTH, HEIGHT = 60, 20
local DUCK, DUCKLING = "D", "o"
local SPEED = 1
local EAGERNESS = 5 -- how hard a duckling tries to catch up

---@param world kin.World
return function(world)
  -- The host draws every entity that has a Sprite.
  local Sprite = world:component("Sprite", { x = "f32", y = "f32", glyph = "u8" })
  local Heading = world:component("Heading", { x = "f32", y = "f32" })
  local Follows = world:link("Follows", { inverse = "FollowedBy", acyclic = true })
  world:link("FollowedBy")

  world:system("swim", {
    query = { Sprite, Heading },
    each = function(_, sprite, heading, dt)
      sprite.glyph = DUCK:byte()
      sprite.x = sprite.x + heading.x * SPEED * dt
      sprite.y = sprite.y + heading.y * SPEED * dt
      if sprite.x < 1 and heading.x < 0 or sprite.x > WIDTH - 1 and heading.x > 0 then
        heading.x = -heading.x
      end
      if sprite.y < 1 and heading.y < 0 or sprite.y > HEIGHT - 1 and heading.y > 0 then
        heading.y = -heading.y
      end
    end,
  })

  world:system("follow", {
    query = { Sprite, kin.via(Follows, Sprite) },
    each = function(_, sprite, leader, dt)
      sprite.glyph = DUCKLING:byte()
      sprite.x = sprite.x + (leader.x - sprite.x) * EAGERNESS * dt
      sprite.y = sprite.y + (leader.y - sprite.y) * EAGERNESS * dt
    end,
  })

  world:once("hatch", function()
    for family = 1, 3 do
      local start = { x = family * 14, y = family * 5 }
      local leader = world:spawn { Sprite = start, Heading = { x = 8 + 2 * family, y = 6 - family } }
      for _ = 1, 5 do
        leader = world:spawn { Sprite = start, Follows = leader }
      end
    end
  end)
end
