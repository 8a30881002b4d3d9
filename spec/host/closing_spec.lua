-- A Lua state that is closed with work pending frees everything. The sanitizers and `./dev --valgrind` detect leaks.
local shell = require "spec.cli.shell"

-- Each program starts with a world that has every kind of unfinished work.
local PRELUDE = [[
local kin = require "kin"

local function start_jobs(world)
  world:query("Position"):schedule(function(_, pos) pos.x = pos.x + 1 end, { parallel = true, min_per_thread = 100 })
  local commands = world:commands()
  world:query("Position"):schedule(function(e, pos)
    commands:spawn { Name = { text = ("x"):rep(pos.x + 40) } }
    world:send("Hit", { text = tostring(e) })
    world:remove(e, "Position")
  end, { parallel = true, min_per_thread = 100 })
  world:query("Name"):schedule(function() error("never reported") end)
end

local function busy_world()
  local world = kin.world { threads = 3 }
  world:component("Position", { x = "f32" })
  world:component("Name", { text = "string", extra = "any" })
  world:links("Children", { on_delete = function() print("a hook ran") end })
  world:link("Parent", { inverse = "Children" })
  world:event("Hit", { text = "string" })
  local root = world:spawn { Name = { text = ("root"):rep(20), extra = { world } } }
  world:spawn_many(500, { Position = {}, Parent = root })

  local kept = { world:get(root, "Name"), world:get(root, "Children"), world:receiver("Hit"), world:commands() }
  kept[4]:spawn { Name = { text = ("late"):rep(20), extra = {} } }
  world:send("Hit", { text = ("unread"):rep(20) })
  kept[5] = coroutine.wrap(function()
    for _ in world:query("Position"):iter() do coroutine.yield() end
  end)
  kept[5]()
  world:set_resource("kept", kept)
  return world
end

local world = busy_world()
]]

local ENDINGS = {
  ["at the end of the program"] = "start_jobs(world)",
  ["after the world was dropped"] = [[
    start_jobs(world)
    world = nil
    collectgarbage()
    start_jobs(busy_world())
  ]],
  ["by a finalizer that starts more"] = [[
    local function finalize() pcall(start_jobs, world) end
    KEPT = newproxy and newproxy(true) or setmetatable({}, { __gc = finalize })
    getmetatable(KEPT).__gc = finalize
  ]],
  ["by a finalizer that makes a world"] = [[
    local function finalize() start_jobs(busy_world()) end
    KEPT = newproxy and newproxy(true) or setmetatable({}, { __gc = finalize })
    getmetatable(KEPT).__gc = finalize
  ]],
  ["from inside a system"] = [[
    world:system("quit", { update = function() start_jobs(world); os.exit(0, true) end })
    world:update(0.1)
    os.exit(3)
  ]],
  ["from inside a hook, inside each"] = [[
    world:tag("Quit", { on_add = function() start_jobs(world); os.exit(0, true) end })
    world:query("Position"):each(function(e) world:add(e, "Quit") end)
    os.exit(3)
  ]],
}

describe("a state with work pending is closed cleanly", function()
  for name, ending in pairs(ENDINGS) do
    it(name, function()
      local folder = shell.folder()
      finally(function()
        folder:remove()
      end)
      folder:write("program.lua", PRELUDE .. ending)
      assert.same({ status = 0, out = "", err = "" }, folder:run "$KIN_LUA program.lua")
    end)
  end
end)
