-- Prints what LuaJIT's traced loops and cdata refs cost, beside plain arrays and the C-API binding.
local kin = require "kin"

if not jit then
  print("These paths exist on LuaJIT only.")
  return
end

local COUNT, SYSTEMS = 100000, 300
jit.opt.start("maxtrace=16000", "maxmcode=32768")

---The best time of `pass`, in ns for each of its `units`.
---@param pass function
---@param units integer
---@return number
local function measure(pass, units)
  local best, deadline, samples = math.huge, os.clock() + 0.2, 0
  while samples < 4 or os.clock() < deadline do
    local start = os.clock()
    pass()
    best, samples = math.min(best, os.clock() - start), samples + 1
  end
  return best * 1e9 / units
end

-- The vector tier cannot compile a call through a metatable, so `each` uses the traced loop.
local identity = setmetatable({}, {
  __call = function(_, value)
    return value
  end,
})

local MOVE = "local identity = ...; return function(_, pos, vel, dt) "
  .. "pos.x = pos.x + vel.x * identity(dt); pos.y = pos.y + vel.y * dt end"

---@return function move with a prototype of its own
local function new_move()
  return assert(load(MOVE))(identity)
end

---Each returns a pass, and how many entities that visits unless it is COUNT.
---@type { [1]: string, [2]: fun(world: kin.World, query: kin.Query, ids: integer[]): function, integer? }[]
local cases = {
  {
    "each",
    function(_, query)
      local move = new_move()
      return function()
        query:each(move, 0.5)
      end
    end,
  },
  {
    ("each, %d functions over 1,000 entities"):format(SYSTEMS),
    function(world)
      world:spawn_many(1000, { Position = {}, Velocity = {} }, { cluster = 1 })
      local query, moves = world:query("Position", kin.read("Velocity"), kin.cluster(1)), {}
      for i = 1, SYSTEMS do
        moves[i] = new_move()
      end
      return function()
        for _, move in ipairs(moves) do
          query:each(move, 0.5)
        end
      end,
        SYSTEMS * 1000
    end,
  },
  {
    "each, 10 entities",
    function(world)
      world:spawn_many(10, { Position = {}, Velocity = {}, Marked = true })
      local query, move = world:query("Position", kin.read("Velocity"), kin.all("Marked")), new_move()
      return function()
        for _ = 1, COUNT / 10 do
          query:each(move, 0.5)
        end
      end
    end,
  },
  {
    "each, adding and removing a tag",
    function(world, query)
      local function flicker(e, pos)
        world:set(e, "Marked", true)
        pos.x = pos.x + 1
        world:remove(e, "Marked")
      end
      return function()
        query:each(flicker)
      end
    end,
  },
  {
    "each, making a closure (not traced)",
    function(_, query)
      local function move(_, pos, vel, dt)
        local function step(speed)
          return speed * identity(dt)
        end
        pos.x, pos.y = pos.x + step(vel.x), pos.y + step(vel.y)
      end
      return function()
        query:each(move, 0.5)
      end
    end,
  },
  {
    "iter",
    function(_, query)
      return function()
        for _, pos, vel in query:iter() do
          pos.x, pos.y = pos.x + vel.x * 0.5, pos.y + vel.y * 0.5
        end
      end
    end,
  },
  {
    "each_chunk",
    function(_, query)
      local function move(n, _, pos, vel)
        for i = 1, n do
          pos.x[i], pos.y[i] = pos.x[i] + vel.x[i] * 0.5, pos.y[i] + vel.y[i] * 0.5
        end
      end
      return function()
        query:each_chunk(move)
      end
    end,
  },
  {
    "refs from get",
    function(world, _, ids)
      return function()
        for i = 1, COUNT do
          local pos, vel = world:get(ids[i], "Position"), world:get(ids[i], "Velocity")
          pos.x, pos.y = pos.x + vel.x * 0.5, pos.y + vel.y * 0.5
        end
      end
    end,
  },
}

---@param prepare function
---@param compile boolean
---@return number
local function measure_case(prepare, compile)
  jit.flush()
  local world = kin.world { threads = 1, compile = compile }
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:tag("Marked")
  local ids = world:spawn_many(COUNT, { Position = {}, Velocity = { x = 2, y = 3 } })
  local pass, units = prepare(world, world:query("Position", kin.read("Velocity")), ids)
  local cost = measure(pass, units or COUNT)
  world:close()
  return cost
end

local x, y, vx, vy = {}, {}, {}, {}
for i = 1, COUNT do
  x[i], y[i], vx[i], vy[i] = 0, 0, 2, 3
end
local plain = measure(function()
  for i = 1, COUNT do
    x[i], y[i] = x[i] + vx[i] * 0.5, y[i] + vy[i] * 0.5
  end
end, COUNT)

print(("%-44s %8s %16s"):format("ns an entity, pos += vel * dt", "overlay", "compile = false"))
print(("%-44s %8.1f"):format("plain Lua arrays", plain))
for _, case in ipairs(cases) do
  print(("%-44s %8.1f %16.1f"):format(case[1], measure_case(case[2], true), measure_case(case[2], false)))
end
