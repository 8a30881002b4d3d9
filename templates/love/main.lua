-- The host: it owns the world, and passes on time and input. The game is in game.lua, which reloads when you save it.
---@diagnostic disable: duplicate-set-field
local kin_love = require "lib.kin.love"
local problems = require "problems"

-- LuaJIT's default limits leave too little room for the traces of many systems.
if jit.opt then
  jit.opt.start("maxtrace=16000", "maxmcode=32768")
end

local is_packed = love.filesystem.isFused() or love.filesystem.getSource():find("%.love$")

---@type kin.World
local world

function love.load()
  io.stdout:setvbuf("line")
  world = kin_love.world { on_error = problems.report, on_warning = print }
  problems.check(world:script("game.lua"))
  if not is_packed then
    local is_served, server = pcall(require("lib.kin.inspector").serve, world)
    print(is_served and "The inspector is at " .. server.url or server)
  end
end

---@param dt number
function love.update(dt)
  if not is_packed then
    problems.reload(world)
  end
  -- After a stall, such as a dragged window, the game slows down instead of leaping.
  if not world:update(math.min(dt, 0.1)) then
    love.event.quit()
  end
end

function love.draw()
  world:run("draw")
  problems.draw()
end

---@param x number
---@param y number
function love.mousepressed(x, y)
  -- If game.lua is broken, the click is lost but the game is not.
  problems.check(pcall(world.send, world, "Click", { x = x, y = y }))
end

---@param key string
function love.keypressed(key)
  if key == "f5" then
    problems.check(world:save_file("quick.kin"))
  elseif key == "f9" then
    problems.check(world:load_file("quick.kin"))
  elseif key == "escape" then
    world:quit()
  end
end

function love.quit()
  world:close()
end
