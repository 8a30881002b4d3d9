-- A cube is attached to a turning rotator and detached again, so it goes round, rests, and goes round again.
-- Run it with `kin run examples/reparenting.lua`.
local kin = require "kin"
local transform = require "kin.transform"

---@param world kin.World
return function(world)
  local T = transform.install(world)
  local RotationSpeed = world:component("RotationSpeed", { radians_per_second = "f32" })
  local Reparenting = world:tag("Reparenting")
  local Cube = world:tag("Cube")

  world:system("rotate", {
    query = { T.LocalTransform, kin.read(RotationSpeed) },
    each = function(e, t, speed, dt)
      T.rotate_y(t, speed.radians_per_second * dt)
    end,
  })

  world:system("reparent", {
    requires = { Reparenting, RotationSpeed },
    every = 0.7,
    query = { kin.all(T.LocalTransform), kin.none(RotationSpeed) },
    update = function(self)
      local rotator = world:singleton(RotationSpeed)
      -- Commands take effect when the system has run, so the list of children does not change during the loop.
      if world:has(rotator, T.Children) then
        for _, child in world:get(rotator, T.Children):iter() do
          self.commands:remove(child, T.Parent)
        end
      else
        for e in self.query:iter() do
          self.commands:set(e, T.Parent, rotator)
        end
      end
    end,
  })

  world:system("report", {
    phase = "post_update",
    after = "local_to_world",
    every = 0.2,
    query = { kin.read(T.LocalToWorld), kin.optional(T.Parent), kin.all(Cube) },
    update = function(self, dt)
      self.time = (self.time or 0) + dt
      for _, placed, parent in self.query:iter() do
        local state = parent and "goes round" or "rests"
        print(
          ("%.1f s  the cube is at x = %5.2f, z = %5.2f, and %s"):format(self.time, placed.m[13], placed.m[15], state)
        )
      end
      if self.time > 2.5 then
        world:quit()
      end
    end,
  })

  world:once("scene", function()
    world:spawn { Reparenting = true }
    world:spawn { LocalTransform = {}, RotationSpeed = { radians_per_second = math.pi / 2 } }
    world:spawn { LocalTransform = { x = 2 }, Cube = true }
  end)
end
