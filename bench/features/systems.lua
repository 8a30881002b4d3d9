-- Times thirty gameplay systems with `compile` on and off, and prints the path and the gain of each. Where there is a
-- JIT, it also times the traced loop that kin would use if there were no vector engine.
-- Usage: systems.lua [ENTITIES]
package.path = (arg[0]:match "^.*[/\\]" or "") .. "?.lua;" .. package.path
local gameplay = require "thirty_systems"
local kin = require "kin"
local native = require "kin.native"

local unpack = table.unpack or unpack
local COUNT, DT = tonumber(arg[1]) or 20000, 1 / 60

---The path and the best time, in ns for each entity, of each system.
---@param how "compiled"|"traced"|"interpreted"
---@param frames integer
---@return { name: string, path: string, time: number }[]
local function measure(how, frames)
  local world = kin.world { threads = 1, compile = how ~= "interpreted" }
  native.tiers.force(world, how == "traced" and "ffi" or nil)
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

local compiled, interpreted, in_engine = measure("compiled", 20), measure("interpreted", 4), 0
local traced = jit and jit.status() and measure("traced", 10)
local header = ("| %-24s | %-11s | %8s | %15s | %6s |"):format("system", "path", "ns", "compile = false", "gain")
print(header .. (traced and " traced loop |" or ""))
print(
  "|--------------------------|-------------|---------:|----------------:|-------:|"
    .. (traced and "------------:|" or "")
)
for i, row in ipairs(compiled) do
  local slow = interpreted[i].time
  local line = ("| %-24s | %-11s | %8.1f | %15.1f | %5.0fx |"):format(
    row.name,
    row.path,
    row.time,
    slow,
    slow / row.time
  )
  print(line .. (traced and (" %11.1f |"):format(traced[i].time) or ""))
  in_engine = in_engine + ((row.path == "vector" or row.path == "mixed") and 1 or 0)
end
print(("%d of %d systems are vector or mixed, with %d entities."):format(in_engine, #compiled, COUNT))
