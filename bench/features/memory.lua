-- Prints the bytes of an entity and of a link, as its world counts them and as the process grows (where /proc says).
local kin = require "kin"

local COUNT = tonumber(arg[1] or "") or 1000000
local DEGREE = 8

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
---@param world kin.World
---@param grow fun(): integer adds to the world, and returns how many entities or links it has added
local function print_growth(name, world, grow)
  worlds[#worlds + 1] = world
  collectgarbage()
  local counted, resident = world:stats().bytes, resident_bytes()
  local count = grow()
  collectgarbage()
  local growth = resident and ("%.1f"):format((resident_bytes() - resident) / count) or "-"
  print(("%-36s %8.1f %8s"):format(name, (world:stats().bytes - counted) / count, growth))
end

---@param name string
---@param populate fun(world: kin.World)
local function measure_entities(name, populate)
  local world = kin.world { threads = 1 }
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:link("Parent", { inverse = "Children" })
  world:links("Children")
  print_growth(name, world, function()
    populate(world)
    return world:count()
  end)
end

---Measures two-sided links, each entity having `DEGREE` of them to entities picked at random.
---@param name string
---@param fields? table<string, string>
local function measure_links(name, fields)
  local world = kin.world { threads = 1 }
  local Likes = world:links("Likes", { inverse = "LikedBy", fields = fields })
  world:links("LikedBy")
  local people = {}
  for i = 1, math.max(COUNT / DEGREE, 2 * DEGREE) do
    people[i] = world:spawn()
  end
  math.randomseed(1)
  print_growth(name, world, function()
    for _, person in ipairs(people) do
      local linked = 0
      while linked < DEGREE do
        linked = linked + (world:relate(person, Likes, people[math.random(#people)]) and 1 or 0)
      end
    end
    return #people * DEGREE
  end)
end

print(("%-36s %8s %8s"):format(("bytes an entity, of %d"):format(COUNT), "world", "process"))

measure_entities("nothing", function(world)
  for _ = 1, COUNT do
    world:spawn()
  end
end)

measure_entities("Position and Velocity (16 bytes)", function(world)
  local values = { Position = { x = 1, y = 2 }, Velocity = { x = 3, y = 4 } }
  for _ = 1, COUNT do
    world:spawn(values)
  end
end)

measure_entities("a Parent, ten Children to each", function(world)
  local spawn = world:spawner("Parent")
  for _ = 1, COUNT / 11 do
    local parent = world:spawn()
    for _ = 1, 10 do
      spawn(parent)
    end
  end
end)

print(("\n%-36s %8s %8s"):format(("bytes a link, %d from each entity"):format(DEGREE), "world", "process"))
measure_links("no fields")
measure_links("one f32", { value = "f32" })
