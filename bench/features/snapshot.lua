-- world:save and world:load for entities with a Position, a Velocity and a parent, ten children to each. `rollback`
-- loads over the live world, so it frees as much as it builds.
local kin = require "kin"

---@return kin.World
local function new_world()
  local world = kin.world()
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:link("Parent", { inverse = "Children", on_target_destroyed = "destroy", acyclic = true })
  world:links("Children")
  return world
end

---The least CPU time of a few runs, in seconds. Their results are kept, so that each run takes fresh memory.
---@param run fun(): any
---@return number
local function least(run)
  local best, kept = math.huge, {}
  for _ = 1, 4 do
    local start = os.clock()
    kept[#kept + 1] = run()
    best = math.min(best, os.clock() - start)
  end
  return best
end

collectgarbage("stop")
print(("%9s %7s %9s %9s %9s %12s"):format("entities", "bytes", "copy ns", "save ns", "load ns", "rollback ns"))
for _, count in ipairs { 100000, 1000000 } do
  local world = new_world()
  local ids = world:spawn_many(count, { Position = { x = 1, y = 2 }, Velocity = { x = 3, y = 4 } })
  for i = 2, count do
    world:set(ids[i], "Parent", ids[math.floor((i - 2) / 10) + 1])
  end

  local data, cut = world:save(), 1
  local copy = least(function()
    cut = cut + 1 -- LuaJIT would find an equal string and copy nothing.
    return data:sub(cut)
  end)
  local save = least(function()
    world:update(0) -- The frame count makes each snapshot a new string.
    return world:save()
  end)
  local load = least(function()
    local other = new_world()
    assert(other:load(data))
    return other
  end)
  local rollback = least(function()
    return assert(world:load(data))
  end)
  local each = 1e9 / count
  local row = "%9d %7.1f %9.1f %9.1f %9.1f %12.1f"
  print(row:format(count, #data / count, copy * each, save * each, load * each, rollback * each))
end
