-- Prints the bytes that an entity takes, as its world counts them and as the process grows (where /proc says).
local kin = require "kin"

local COUNT = tonumber(arg[1] or "") or 1000000

---@return number?
local function resident_bytes()
  local file = io.open("/proc/self/status")
  if not file then
    return nil
  end
  local kilobytes = tonumber(file:read("*a"):match("VmRSS:%s*(%d+)"))
  file:close()
  return kilobytes and kilobytes * 1024
end

-- Worlds stay open, so that a later one cannot reuse their pages.
local worlds = {}

---@param name string
---@param populate fun(world: kin.World)
local function measure(name, populate)
  local world = kin.world { threads = 1 }
  worlds[#worlds + 1] = world
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:link("Parent", { inverse = "Children" })
  world:links("Children")
  collectgarbage()
  local counted, resident = world:stats().bytes, resident_bytes()
  populate(world)
  collectgarbage()
  local growth = resident and ("%.1f"):format((resident_bytes() - resident) / world:count()) or "-"
  print(("%-36s %8.1f %8s"):format(name, (world:stats().bytes - counted) / world:count(), growth))
end

print(("%-36s %8s %8s"):format(("bytes an entity, of %d"):format(COUNT), "world", "process"))

measure("nothing", function(world)
  for _ = 1, COUNT do
    world:spawn()
  end
end)

measure("Position and Velocity (16 bytes)", function(world)
  local values = { Position = { x = 1, y = 2 }, Velocity = { x = 3, y = 4 } }
  for _ = 1, COUNT do
    world:spawn(values)
  end
end)

measure("a Parent, ten Children to each", function(world)
  local spawn = world:spawner("Parent")
  for _ = 1, COUNT / 11 do
    local parent = world:spawn()
    for _ = 1, 10 do
      spawn(parent)
    end
  end
end)
