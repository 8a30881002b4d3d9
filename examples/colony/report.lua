-- Prints the opening scene, and a census every five seconds.
local kin = require "kin"

---@param world kin.World
return function(world)
  local deaths = world:receiver("Died", "report")
  local ally, enemy = kin.var "ally", kin.var "enemy"

  ---Returns the weight of all that `e` carries, at any depth.
  ---@param e kin.Entity
  ---@return number
  local function weight(e)
    local total = 0
    world:query("Item", kin.reaches("In", e)):each(function(_, item)
      total = total + item.count * item.weight
    end)
    return total
  end

  world:system("captions", {
    query = { "Caption", kin.changed("Caption") },
    each = function(_, caption)
      print(caption.text)
    end,
  })

  world:system("report", {
    every = 5,
    update = function()
      local player, died = world:find("player"), deaths:read_all(function() end)
      local census = "%3.0f s: %d colonists and %d raiders live, and %d have just died. %d jobs are left."
      local colonists, raiders = world:query("Colonist"):count(), world:query("Raider"):count()
      print(census:format(world:time(), colonists, raiders, died, world:query("Job"):count()))
      if player then
        local health = world:get(player, "Health").hp
        print(("       The player has %.0f health, and carries %.2f kg."):format(health, weight(player)))
      end
    end,
  })

  world:system("briefing", {
    init = function()
      local us = kin.is(assert(world:find("colony")))
      local pact, feud = kin.edge("Standing", ally), kin.on(ally, kin.edge("Standing", enemy))
      for _, friend, foe, ours, theirs in world:query(us, ally, enemy, pact, feud):iter() do
        if ours.value > 0.5 and theirs.value < -0.5 then
          print(("Our allies, the %s, are at war with the %s."):format(world:label(friend), world:label(foe)))
        end
      end
    end,
  })
end
