-- What single calls cost, in ns of CPU time: the best of several rounds. Arguments name the rows to run.
local kin = require "kin"

local N, ROUNDS = 100000, 9

---@class bench.Scene
---@field world kin.World
---@field Position kin.Type
---@field Velocity kin.Type
---@field ids kin.Entity[]

---@param count integer
---@return bench.Scene
local function new_scene(count)
  local world = kin.world { threads = 1, compile = false }
  local Position = world:component("Position", { x = "f32", y = "f32" })
  local Velocity = world:component("Velocity", { x = "f32", y = "f32" })
  local ids = world:spawn_many(count, { Position = { y = 1 }, Velocity = { x = 2, y = 3 } })
  return { world = world, Position = Position, Velocity = Velocity, ids = ids }
end

---@param pos kin.Ref
---@param vel kin.Ref
---@param dt number
local function move(_, pos, vel, dt)
  pos.x = pos.x + vel.x * dt
  pos.y = pos.y + vel.y * dt
end

---Each row prepares a scene of N entities, and returns a function that does its operation N times.
---@type { [1]: string, [2]: fun(s: bench.Scene, world: kin.World, ids: kin.Entity[]): function }[]
local rows = {}

---@param name string
---@param prepare fun(s: bench.Scene, world: kin.World, ids: kin.Entity[]): function
local function row(name, prepare)
  rows[#rows + 1] = { name, prepare }
end

row("bare_call", function(_, _, ids)
  local rawequal = rawequal
  return function()
    for i = 1, N do
      local _ = rawequal(ids, ids[i])
    end
  end
end)

row("get_field", function(s, world, ids)
  local x = s.Position.x
  return function()
    for i = 1, N do
      world:get(ids[i], x)
    end
  end
end)

row("get_ref", function(_, world, ids)
  return function()
    for i = 1, N do
      local _ = world:get(ids[i], "Position").x
    end
  end
end)

row("set_table", function(s, world, ids)
  local value = { x = 1, y = 2 }
  return function()
    for i = 1, N do
      world:set(ids[i], s.Position, value)
    end
  end
end)

row("tag_untag", function(_, world, ids)
  local Tag = world:tag("Tag")
  return function()
    for i = 1, N do
      world:set(ids[i], Tag, true)
      world:remove(ids[i], Tag)
    end
  end
end)

row("spawn_table", function(_, world)
  local values = { Position = { x = 1, y = 2 }, Velocity = { x = 3, y = 4 } }
  return function()
    for _ = 1, N do
      world:spawn(values)
    end
  end
end)

row("clone_object", function(_, world)
  world:object("Brain")
  local e = world:spawn { Brain = { mood = "calm", goals = { 1, 2 } } }
  return function()
    for _ = 1, N do
      world:clone(e)
    end
  end
end)

row("new_query", function(s, world)
  return function()
    for _ = 1, N do
      world:query(s.Position, kin.read(s.Velocity))
    end
  end
end)

row("each_interpreted", function(s, world)
  return function()
    world:query(s.Position, s.Velocity):each(move, 0.5)
  end
end)

row("iter", function(s, world)
  return function()
    for e, pos, vel in world:query(s.Position, s.Velocity):iter() do
      move(e, pos, vel, 0.5)
    end
  end
end)

row("each_chunk", function(s, world)
  return function()
    world:query(s.Position, s.Velocity):each_chunk(function(n, _, pos, vel)
      local x, y, vx, vy = pos.x, pos.y, vel.x, vel.y
      for i = 1, n do
        x[i], y[i] = x[i] + vx[i] * 0.5, y[i] + vy[i] * 0.5
      end
    end)
  end
end)

local wanted = " " .. table.concat(arg, " ") .. " "
print("| call             |      ns |\n|------------------|--------:|")
for _, entry in ipairs(rows) do
  if #arg == 0 or wanted:find(" " .. entry[1] .. " ", 1, true) then
    local best = math.huge
    for _ = 1, ROUNDS do
      local scene = new_scene(N)
      local run = entry[2](scene, scene.world, scene.ids)
      collectgarbage()
      local start = os.clock()
      run()
      best = math.min(best, os.clock() - start)
      scene.world:close()
    end
    print(("| %-16s | %7.1f |"):format(entry[1], best / N * 1e9))
  end
end
