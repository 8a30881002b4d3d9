-- Times thirty gameplay systems with `compile` on and off, and prints the path and the gain of each.
-- Usage: systems.lua [ENTITIES]
package.path = (arg[0]:match "^.*[/\\]" or "") .. "?.lua;" .. package.path
local gameplay = require "gameplay"
local kin = require "kin"

local unpack = table.unpack or unpack
local COUNT, DT = tonumber(arg[1]) or 20000, 1 / 60

---The path and the best time, in ns for each entity, of each system.
---@param compile boolean
---@param frames integer
---@return { name: string, path: string, time: number }[]
local function measure(compile, frames)
  local world = kin.world { threads = 1, compile = compile }
  gameplay.populate(world, COUNT)
  local rows = {}
  for i, system in ipairs((gameplay.systems(world))) do
    local query, best = world:query(unpack(system.terms)), math.huge
    for _ = 1, frames do
      local count, start = query:count(), os.clock()
      query:each(system.each, DT)
      best = math.min(best, (os.clock() - start) / count * 1e9)
    end
    rows[i] = { name = system.name, path = query:explain(system.each, DT), time = best }
  end
  world:close()
  return rows
end

local compiled, interpreted, in_engine = measure(true, 20), measure(false, 4), 0
print(("| %-24s | %-11s | %8s | %15s | %6s |"):format("system", "path", "ns", "compile = false", "gain"))
print "|--------------------------|-------------|---------:|----------------:|-------:|"
for i, row in ipairs(compiled) do
  local slow = interpreted[i].time
  print(("| %-24s | %-11s | %8.1f | %15.1f | %5.1fx |"):format(row.name, row.path, row.time, slow, slow / row.time))
  in_engine = in_engine + ((row.path == "vector" or row.path == "mixed") and 1 or 0)
end
print(("%d of %d systems are vector or mixed, with %d entities."):format(in_engine, #compiled, COUNT))
