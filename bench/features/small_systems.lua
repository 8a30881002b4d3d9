-- Times world:update where systems are small, and the scheduler's other calls where they are many. If $PEERS holds
-- tiny-ecs, it takes the same frames in turn.
-- Usage: small_systems.lua [ENTITIES]
local kin = require "kin"

local COUNT, DT = tonumber(arg[1]) or 10, 1 / 60
local SAMPLE_NS = 2e6
local peers = os.getenv("PEERS")
local tiny = peers and dofile(peers .. "/tiny-ecs/tiny.lua")
if jit and jit.opt then
  jit.opt.start("maxtrace=16000", "maxmcode=32768")
end

local MOVE = "pos.x = pos.x + vel.x * dt "
local BOUNCE = "if pos.x > %d then vel.x = -math.abs(vel.x) else pos.y = pos.y + vel.y * dt * %d end "

---@return string
local function large_body()
  local lines = { MOVE }
  for i = 1, 40 do
    lines[#lines + 1] = BOUNCE:format(100 + i, i)
  end
  return table.concat(lines)
end

-- With no body, a system has only an empty `update`.
local CASES = { { name = "update only" }, { name = "trivial", body = MOVE }, { name = "large", body = large_body() } }

---Each system gets code of its own, as in a game.
---@param format string
---@param body string?
---@return function
local function compile(format, body)
  return assert(load("return " .. format:format(body)))()
end

---@return table
local function values()
  return { pos = { x = 0, y = 0 }, vel = { x = 1.5, y = 0.5 } }
end

---@param body string?
---@param systems integer
---@return kin.World
local function kin_world(body, systems)
  local world = kin.world { threads = 1 }
  local pos, vel = world:component("pos", { x = "f64", y = "f64" }), world:component("vel", { x = "f64", y = "f64" })
  for _ = 1, COUNT do
    world:spawn(values())
  end
  for i = 1, systems do
    local options = body and { query = { pos, vel }, each = compile("function(e, pos, vel, dt) %s end", body) }
    world:system("system " .. i, options or { update = compile("function(self, dt) end") })
  end
  return world
end

---@param body string?
---@param systems integer
---@return table
local function tiny_world(body, systems)
  local world = tiny.world()
  for _ = 1, COUNT do
    world:addEntity(values())
  end
  for _ = 1, systems do
    local process = body and compile("function(self, e, dt) local pos, vel = e.pos, e.vel %s end", body)
    world:addSystem(
      process and tiny.processingSystem { filter = tiny.requireAll("pos", "vel"), process = process }
        or tiny.system { update = compile("function(self, dt) end") }
    )
  end
  return world
end

---@param world { update: function }
---@param frames integer
---@return number ns for each frame
local function time(world, frames)
  local start = os.clock()
  for _ = 1, frames do
    world:update(DT)
  end
  return (os.clock() - start) / frames * 1e9
end
-- An engine calls a game once a frame, so no trace spans several frames.
if jit then
  jit.off(time)
end

print(("ns a system, with %d entities:"):format(COUNT))
print(
  ("%-12s %8s %9s"):format("function", "systems", "kin") .. (tiny and (" %9s %6s"):format("tiny-ecs", "ratio") or "")
)
for _, case in ipairs(CASES) do
  for _, systems in ipairs { 1, 100 } do
    if jit then
      jit.flush()
    end
    local world, rival = kin_world(case.body, systems), tiny and tiny_world(case.body, systems)
    local own, other, frames = math.huge, math.huge, math.ceil(100 / systems)
    local deadline = os.clock() + (systems == 1 and 0.3 or 1)
    repeat
      own = math.min(own, time(world, frames) / systems)
      other = rival and math.min(other, time(rival, frames) / systems) or other
      frames = math.ceil(SAMPLE_NS / (own * systems))
    until os.clock() > deadline
    local comparison = rival and (" %9.0f %6.2f"):format(other, own / other) or ""
    print(("%-12s %8d %9.0f%s"):format(case.name, systems, own, comparison))
    world:close()
  end
end

local function nothing() end

---@param count integer
---@param call fun(i: integer)
---@return number us for each call
local function time_calls(count, call)
  local start = os.clock()
  for i = 1, count do
    call(i)
  end
  return (os.clock() - start) / count * 1e6
end

print("\nus a system, where each is after the one before:")
print(("%8s %9s %12s %9s %9s %9s"):format("systems", "declare", "first frame", "stats", "save", "remove"))
for _, count in ipairs { 100, 1000, 10000 } do
  local world = kin.world { threads = 1 }
  local declare = time_calls(count, function(i)
    world:system("s" .. i, { update = nothing, every = 1, after = "s" .. i - 1 })
  end)
  local function time_whole(method, ...)
    local start = os.clock()
    method(world, ...)
    return (os.clock() - start) / count * 1e6
  end
  local frame, stats, save = time_whole(world.update, DT), time_whole(world.stats), time_whole(world.save)
  local remove = time_calls(count, function(i)
    world:remove_system("s" .. i)
  end)
  print(("%8d %9.2f %12.2f %9.2f %9.2f %9.2f"):format(count, declare, frame, stats, save, remove))
  world:close()
end
