-- Times `each` where it may be much slower than usual: functions that exit or do not compile, small queries, many
-- systems, a world after much churn, and each build of the kernels. If $PEERS holds tiny-ecs, that is timed too.
local kin = require "kin"
local native = require "kin.native"

local COUNT, DT = 100000, 0.5

---@class bench.Subject
---@field units number the entities that one run visits
---@field run function
---@field world kin.World? to close afterwards

---Prints the best time of each subject, in ns for each entity. They take turns, so that both meet the same noise.
---@param name string
---@param subject bench.Subject
---@param baseline bench.Subject?
---@param baseline_name string?
local function row(name, subject, baseline, baseline_name)
  local subjects, best, started = { subject, baseline }, { math.huge, math.huge }, os.clock()
  for round = 1, 200 do
    for i, each in ipairs(subjects) do
      local calls = math.ceil(math.min(100000 / each.units, 2000))
      each.run()
      local start = os.clock()
      for _ = 1, calls do
        each.run()
      end
      best[i] = math.min(best[i], (os.clock() - start) / calls / each.units * 1e9)
    end
    if round >= 3 and os.clock() - started > 0.5 then
      break
    end
  end
  for _, each in ipairs(subjects) do
    if each.world then
      each.world:close()
    end
  end
  local beside = baseline and ("%8.2f | %5.2f | %s"):format(best[2], best[1] / best[2], baseline_name)
  print(("| %-34s | %8.2f | %s |"):format(name, best[1], beside or "         |       |"))
end

---A world of bodies, of which one in 1000 has the phase 0, and so on.
---@param count integer
---@param compile boolean?
---@return kin.World, kin.Query
local function bodies(count, compile)
  local world, phases = kin.world { threads = 1, compile = compile }, {}
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32", phase = "f32" })
  for i = 1, count do
    phases[i] = i * 617 % 1000
  end
  world:spawn_many(count, { Position = {}, Velocity = { x = 2, y = 3, phase = phases } })
  return world, world:query("Position", kin.read "Velocity")
end

local MOVE = "pos.x = pos.x + vel.x * dt pos.y = pos.y + vel.y * dt"

---A new function each time, as if it had been written out.
---@param statements string
---@param name string?
---@return function
local function system(statements, name)
  local upvalues = "local seen, kinds = {}, {} for i = 1, 60 do kinds[i] = { mass = i } end "
  return assert(load(upvalues .. "return function(e, pos, vel, dt) " .. statements .. " end", name or "=system"))()
end

---@param count integer
---@param statements string
---@param compile boolean?
---@return bench.Subject
local function each_of(count, statements, compile)
  local world, query = bodies(count, compile)
  local fn = system(statements)
  local function run()
    query:each(fn, DT)
  end
  return { units = count, run = run, world = world }
end

---@param count integer
---@return bench.Subject?
local function tiny_of(count)
  local chunk = loadfile((os.getenv "PEERS" or ".") .. "/tiny-ecs/tiny.lua")
  if not chunk then
    return nil
  end
  local tiny = chunk()
  local mover = tiny.processingSystem { filter = tiny.requireAll("pos", "vel") }
  function mover:process(e, dt)
    local pos, vel = e.pos, e.vel
    pos.x, pos.y = pos.x + vel.x * dt, pos.y + vel.y * dt
  end
  local world = tiny.world(mover)
  for _ = 1, count do
    world:addEntity { pos = { x = 0.0, y = 0.0 }, vel = { x = 2.0, y = 3.0 } }
  end
  local function run()
    world:update(DT)
  end
  return { units = count, run = run }
end

local function exits()
  local cases = {
    { "does not compile", COUNT, "seen[1] = tostring(true)" },
    { "does not compile, 10 entities", 10, "seen[1] = tostring(true)" },
    { "always exits, 10 entities", 10, "if vel.phase >= 0 then seen[1] = tostring(true) end" },
    { "does not compile, 1 entity", 1, "seen[1] = tostring(true)" },
    { "a large table, 1 entity", 1, "pos.x = kinds[vel.phase % 60 + 1].mass" },
    { "a large table, 50% exit", COUNT, "if kinds[vel.phase % 60 + 1].mass > 30 then seen[1] = tostring(true) end" },
    { "a long, rare branch, 1 entity", 1, "if vel.phase < 0 then for i = 1, 300 do pos.x = pos.x * i end end" },
  }
  for _, rate in ipairs { 1000, 500, 100, 10, 1 } do
    cases[#cases + 1] =
      { ("%g%% exit"):format(rate / 10), COUNT, ("if vel.phase < %d then seen[1] = tostring(true) end"):format(rate) }
  end
  for _, case in ipairs(cases) do
    local statements = MOVE .. " " .. case[3]
    row(case[1], each_of(case[2], statements), each_of(case[2], statements, false), "compile = false")
  end
  local tiny = tiny_of(COUNT)
  row("move that does not compile", each_of(COUNT, MOVE .. " seen[1] = tostring"), tiny, "tiny-ecs")
  row("move, 10 entities", each_of(10, MOVE), tiny_of(10), "tiny-ecs")
  if not tiny then
    print "| (tiny-ecs was skipped: it is not under $PEERS) | | | | |"
  end
end

local function many_systems()
  local world, query = bodies(1000)
  local functions = {}
  for i = 1, 300 do
    functions[i] = system(MOVE .. " * " .. i, "=system " .. i)
  end
  local function first(count)
    local function run()
      for i = 1, count do
        query:each(functions[i], DT)
      end
    end
    return { units = count * 1000, run = run }
  end
  row("300 systems, 1000 entities", first(300), first(1), "one system")
  world:close()
end

local function churn()
  local churned = each_of(COUNT, MOVE)
  local world = assert(churned.world)
  local ids, tags = world:query():ids(), { world:tag "A", world:tag "B", world:tag "C" }
  math.randomseed(1)
  for _ = 1, 1000 * 200 do
    local i, tag = math.random(COUNT), tags[math.random(#tags)]
    world:destroy(ids[i])
    ids[i] = world:spawn { Position = {}, Velocity = { x = 2, y = 3 }, [tag] = math.random(2) == 1 or nil }
    world:add(ids[math.random(COUNT)], tag)
    world:remove(ids[math.random(COUNT)], tag)
  end
  row("move after 1000 frames of churn", churned, each_of(COUNT, MOVE), "a fresh world")
end

local function levels()
  for _, level in ipairs { "portable", "avx2", "avx512" } do
    local subject = each_of(COUNT, MOVE)
    if native.vector.use_level(subject.world, level) then
      row("move, " .. level .. " kernels", subject)
    end
  end
  row("move, 1,000,000 entities", each_of(10 * COUNT, MOVE), each_of(COUNT, MOVE), "100,000")
end

print(("| %-34s | %8s | %8s | %5s | %s |"):format("ns for each entity", "kin", "beside", "ratio", "beside what"))
print "|------------------------------------|---------:|---------:|------:|-------------|"
exits()
many_systems()
churn()
levels()
