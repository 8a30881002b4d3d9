-- Measures the speedup and overhead of jobs, and a command's cost beside the direct call.
-- Times are the least of several tries.
local kin = require "kin"

local FRAME, TRIES = 1 / 60, 30

-- os.clock adds up all threads, so a system's statistics serve as the wall clock.
local stopwatch = kin.world { threads = 1 }
stopwatch:system("work", {
  phase = "timed",
  update = function(_, work, repeats)
    for _ = 1, repeats do
      work()
    end
  end,
})

---@class Rival
---@field world kin.World
---@field work fun()
---@field prepare? fun()

---The rivals take turns, so that a disturbance meets them all. Their worlds are closed afterwards.
---@param rivals Rival[]
---@param repeats integer
---@return number[] seconds for each repeat
local function race(rivals, repeats)
  local best = {}
  for _ = 1, TRIES do
    for i, rival in ipairs(rivals) do
      if rival.prepare then
        rival.prepare()
      end
      local before = stopwatch:stats().systems.work.seconds
      stopwatch:run("timed", rival.work, repeats)
      best[i] = math.min(best[i] or math.huge, (stopwatch:stats().systems.work.seconds - before) / repeats)
    end
  end
  for _, rival in ipairs(rivals) do
    rival.world:close()
  end
  return best
end

---@param count integer
---@param threads integer
---@param compile? boolean
---@return kin.World world, kin.Query movers, kin.Entity[] entities
local function new_world(count, threads, compile)
  local world = kin.world { threads = threads, compile = compile }
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  local entities = world:spawn_many(count, { Position = {}, Velocity = { x = -0.1, y = 0.3 } })
  return world, world:query("Position", kin.read("Velocity")), entities
end

local function move(_, pos, vel, dt)
  pos.x = pos.x + vel.x * dt
  pos.y = pos.y + vel.y * dt
end

-- This function's loop is too long for the vector tier.
local function orbit(_, pos, vel, limit)
  local x, y, cx, cy, steps = 0, 0, vel.x, vel.y, 0
  while steps < limit and x * x + y * y < 4 do
    x, y, steps = x * x - y * y + cx, 2 * x * y + cy, steps + 1
  end
  pos.x, pos.y = x, y
end

local function nothing() end

local STEPS = jit and jit.status() and 1000 or 100

print(("%-34s %-12s %10s %10s %10s %8s"):format("ms for each pass", "path", "each", "1 thread", "2 threads", "gain"))
for _, case in ipairs {
  { "orbit, 2,000, compile = false", 2000, orbit, STEPS, compile = false },
  { "orbit, 2,000 entities", 2000, orbit, STEPS },
  { "move, 1,000,000 entities", 1000000, move, FRAME },
} do
  local rivals, path = {}, nil
  for i, method in ipairs { "each", "each_parallel", "each_parallel" } do
    local world, movers = new_world(case[2], i == 3 and 2 or 1, case.compile)
    local job = movers:schedule(case[3], { args = { case[4] } })
    job:complete()
    path = job:path()
    rivals[i] = {
      world = world,
      work = function()
        movers[method](movers, case[3], case[4])
      end,
    }
  end
  local times = race(rivals, 1)
  local row = "%-34s %-12s %10.2f %10.2f %10.2f %7.2fx"
  print(row:format(case[1], path, times[1] * 1e3, times[2] * 1e3, times[3] * 1e3, times[2] / times[3]))
end

print(("\n%-34s %10s %10s %10s %12s"):format("us for each update", "each", "job", "parallel", "of a frame"))
for _, case in ipairs {
  { "empty function, 1 entity", 1, nothing, FRAME },
  { "move, 100 entities", 100, move, FRAME },
  { "move, 10,000 entities", 10000, move, FRAME },
  { "orbit of 10 steps, 100 entities", 100, orbit, 10 },
} do
  local rivals = {}
  for i, desc in ipairs { {}, { job = {} }, { parallel = true } } do
    local world = new_world(case[2], 2)
    desc.query, desc.each = { "Position", kin.read("Velocity") }, case[3]
    world:system("small", desc)
    rivals[i] = {
      world = world,
      work = function()
        world:update(case[4])
      end,
    }
  end
  local times = race(rivals, 50)
  local row = "%-34s %10.2f %10.2f %10.2f %11.3f%%"
  print(row:format(case[1], times[1] * 1e6, times[2] * 1e6, times[3] * 1e6, 100 * times[3] / FRAME))
end

print(("\n%-34s %10s %10s %10s"):format("ns for each change", "direct", "command", "ratio"))
local COUNT = 5000
local CHANGES = {
  { "set a field", "target:set(e, X, 1)" },
  { "set a component", "target:set(e, Position, { x = 1, y = 2 })" },
  { "add a tag", "target:add(e, Tag)" },
  { "remove a component", "target:remove(e, Position)" },
  { "relate", "target:relate(e, Parent, entities[1])" },
  { "spawn", "target:spawn { [Position] = { x = 1 } }" },
  { "destroy", "target:destroy(e)" },
}
for _, change in ipairs(CHANGES) do
  local rivals = {}
  for i, recorded in ipairs { false, true } do
    local world = new_world(0, 1)
    local Position, Tag = assert(world:type("Position")), world:tag("Tag")
    local Parent, commands = world:link("Parent", { inverse = "Children" }), world:commands()
    world:links("Children")
    -- Each variant gets its own copy of the loop, so that they share no trace.
    local source =
      "local target, entities, Position, X, Tag, Parent = ... for i = 2, #entities do local e = entities[i] %s end"
    local loop, entities = assert(load(source:format(change[2]))), nil
    rivals[i] = {
      world = world,
      prepare = function()
        world:query():destroy()
        entities = world:spawn_many(COUNT + 1, { Position = {} })
      end,
      work = function()
        loop(recorded and commands or world, entities, Position, Position.x, Tag, Parent)
        commands:playback()
      end,
    }
  end
  local times = race(rivals, 1)
  print(
    ("%-34s %10.1f %10.1f %9.2fx"):format(
      change[1],
      times[1] / COUNT * 1e9,
      times[2] / COUNT * 1e9,
      times[2] / times[1]
    )
  )
end
