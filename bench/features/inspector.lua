-- Times what the inspector adds to a frame: with no page open, and with each of the page's views open on a large world.
-- The client here asks again as soon as it has an answer, so it is greedier than the page, which rests.
-- Usage: inspector.lua [ENTITIES]
local inspector = require "kin.inspector"
local kin = require "kin"
local monitor = require("kin.native").monitor
local socket = require "socket"

local clock = monitor.clock
local COUNT, DT, FRAMES = tonumber(arg[1]) or 1000000, 1 / 60, 600

---@param world kin.World
---@return number ns the best time of an update
local function time_updates(world)
  local best = math.huge
  for _ = 1, 20 do
    local start = clock()
    for _ = 1, 20000 do
      world:update(DT)
    end
    best = math.min(best, (clock() - start) / 20000 * 1e9)
  end
  return best
end

local small = kin.world { threads = 1 }
small:system("idle", { update = function() end })
local unserved = time_updates(small)
inspector.serve(small)
print(("With no page open, it adds %.0f ns to a frame.\n"):format(time_updates(small) - unserved))
small:close()

local world = kin.world { threads = 1 }
world:component("Name", { text = "string" }, { label = "text" })
local Position = world:component("Position", { x = "f32", y = "f32" })
world:link "Home"
world:link("Parent", { inverse = "Children" })
world:links "Children"
world:system("move", {
  query = { Position },
  each = function(e, pos, dt)
    pos.x = pos.x + dt
  end,
})
local town
for _ = 1, 100 do
  town = world:spawn { Name = { text = "Town" } }
  world:spawn_many(math.ceil(COUNT / 100), { Name = { text = "Settler" }, Position = {}, Home = town, Parent = town })
end
local port, path = inspector.serve(world).url:match ":(%d+)(/.*)"

---Sends a request, and returns a function that tells whether its answer has come.
---@param route string
---@return fun(): boolean
local function ask(route)
  local connection, text = assert(socket.connect("127.0.0.1", port)), ""
  connection:send(("GET %sapi/%s HTTP/1.1\r\nHost: 127.0.0.1:%s\r\n\r\n"):format(path, route, port))
  connection:settimeout(0)
  return function()
    local whole, problem, part = connection:receive "*a"
    text = text .. (whole or part)
    if problem == "timeout" then
      return false
    end
    connection:close()
    -- A slow machine may stop the query with a variable, which is an answer too.
    return assert(text:find "^HTTP/1.1 200" or text:find "query was stopped", text) ~= nil
  end
end

---@return number
local function seconds_in_systems()
  return (select(2, monitor.system_at(world, 1)))
end

local id = ("%.0f"):format(town)
print "| view | mean ms a frame | slowest frame, ms | frames to an answer |\n|---|--:|--:|--:|"
for _, view in ipairs {
  { "list", "entities?limit=100" },
  { "search that finds nothing", "entities?search=nobody" },
  { "tree", "entities?tree=Home&limit=100" },
  { "graph", "graph?depth=2&id=" .. id },
  { "query", "query?terms=Position,Name" },
  { "query with a variable", "query?terms=Position,$town,target(Home,$town)" },
  { "ordered query", "query?terms=Position,order(Position.x)" },
  { "systems", "systems" },
  { "memory", "types?bytes=true" },
} do
  -- Every view is shown beside the status and the selected entity.
  local routes, pending = { view[2], "status", "entity?id=" .. id, "sources?id=" .. id }, {}
  local frames, total, slowest, answers = 0, 0, 0, 0
  while frames < FRAMES or answers < 3 do
    frames = frames + 1
    for i, route in ipairs(routes) do
      if not pending[i] or pending[i]() then
        answers = answers + (i == 1 and pending[i] and 1 or 0)
        pending[i] = ask(route)
      end
    end
    socket.sleep(0.001)
    local start = clock() - seconds_in_systems()
    world:update(DT)
    local spent = clock() - seconds_in_systems() - start
    total, slowest = total + spent, math.max(slowest, spent)
  end
  for _, has_come in ipairs(pending) do
    while not has_come() do
      world:update(DT)
    end
  end
  print(("| %s | %.2f | %.1f | %.0f |"):format(view[1], total / frames * 1000, slowest * 1000, frames / answers))
end
world:close()
