-- Nested transforms: planets go round a sun, and moons round the planets. Nothing here computes an orbit. Each body
-- hangs at the end of an invisible arm that turns, and moves with it because the arm is its parent.
local kin = require "kin"
local transform = require "kin.transform"

---@param world kin.World
return function(world)
  local T = transform.install(world)
  local Spin = world:component("Spin", { speed = "f32" })
  world:component("Body", { radius = "f32", colour = "f32[3]" })

  world:system("spin", {
    query = { T.LocalTransform, kin.read(Spin) },
    each = function(e, t, spin, dt)
      T.rotate_z(t, spin.speed * dt)
    end,
  })

  ---Returns the values of an arm, with its body and the given moons nested inside it.
  local function orbit(distance, speed, radius, colour, ...)
    local body = { LocalTransform = { x = distance }, Body = { radius = radius, colour = colour }, Children = { ... } }
    return { LocalTransform = {}, Spin = { speed = speed }, Children = { body } }
  end

  world:once("orrery", function()
    local grey = { 0.78, 0.8, 0.85 }
    local moon = orbit(29, -0.9, 3.5, grey, orbit(8, 4, 1.5, grey))
    world:spawn {
      LocalTransform = { x = 810, y = 270 },
      Body = { radius = 18, colour = { 1, 0.8, 0.3 } },
      Children = {
        orbit(34, 1.3, 4, { 0.85, 0.55, 0.4 }),
        orbit(62, 0.6, 7, { 0.35, 0.6, 1 }, orbit(15, 2.4, 2.5, grey)),
        orbit(110, 0.25, 10, { 0.9, 0.7, 0.55 }, orbit(17, 1.9, 2.5, grey), moon),
      },
    }
  end)
end
