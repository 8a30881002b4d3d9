-- Components that are plain Lua objects, and systems in the phases of an engine such as Godot: "ready" and "process".
-- Run it with `kin run examples/health.lua`.
local kin = require "kin"

---@class Health
---@field points number
local Health = {}
Health.__index = Health

---@param points number
---@return Health
function Health.new(points)
  return setmetatable({ points = points }, Health)
end

---@param amount number
function Health:hurt(amount)
  self.points = math.max(self.points - amount, 0)
end

---@return boolean
function Health:is_gone()
  return self.points == 0
end

---@param world kin.World
return function(world)
  -- An object type holds any Lua value as it is: here a string, an instance of a class, and a number.
  world:object("Name")
  world:object("Health")
  world:object("Poison")

  world:system("enter", {
    phase = "ready",
    update = function()
      world:spawn { Name = "the knight", Health = Health.new(100) }
      world:spawn { Name = "the ogre", Health = Health.new(60), Poison = 40 }
      world:spawn { Name = "the goblin", Health = Health.new(15), Poison = 30 }
    end,
  })

  world:system("poison", {
    phase = "process",
    query = { "Health", "Poison" },
    each = function(e, health, per_second, dt)
      health:hurt(per_second * dt)
    end,
  })

  world:system("report deaths", {
    phase = "process",
    after = "poison",
    query = { "Name", "Health" },
    each = function(e, name, health)
      if health:is_gone() then
        print(name .. " has died")
        world:destroy(e)
      end
    end,
  })

  -- An engine calls world:run("ready") and world:run("process", dt) from its own callbacks. `kin run` knows only the
  -- built-in phases, so this system stands in for the engine.
  world:system("engine", {
    query = { kin.all("Poison") },
    init = function()
      world:run("ready")
    end,
    update = function(self, dt)
      world:run("process", dt)
      if self.query:count() == 0 then
        local _, name, health = world:query("Name", "Health"):single()
        print(("%s is left, with %d health"):format(name, health.points))
        world:quit()
      end
    end,
  })
end
