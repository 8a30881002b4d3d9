-- A LÖVE game on kin. Run `./dev build`, then `love examples/love`, and edit the other scripts here while it runs.
-- Add `--inspect` for the inspector.
-- This file is the host: it owns the world, passes on time and clicks, and shows errors over the running game.
---@diagnostic disable: duplicate-set-field

-- Prefer the kin of this checkout. A game of your own would find an installed one, or carry a copy.
local checkout = love.filesystem.getSource() .. "/../.."
package.path = ("%s/lua/?.lua;%s/lua/?/init.lua;%s"):format(checkout, checkout, package.path)
package.cpath = ("%s/build/release/luajit/?.so;%s"):format(checkout, package.cpath)

local kin_love = require "kin.love"
local problems = require "problems"

-- LuaJIT's default limits leave too little room for the traces of many systems.
if jit.opt then
  jit.opt.start("maxtrace=16000", "maxmcode=32768")
end

---@type kin.World
local world

---@param arguments? string[]
function love.load(arguments)
  io.stdout:setvbuf("line")
  world = kin_love.world { on_error = problems.report }
  if arguments and arguments[1] == "--inspect" then
    print(require("kin.inspector").serve(world).url)
  end
  for _, name in ipairs { "squads.lua", "orrery.lua", "draw.lua" } do
    problems.check(world:script(name))
  end
end

---@param dt number
function love.update(dt)
  problems.reload(world)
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
---@param button integer
function love.mousepressed(x, y, button)
  -- The script that declares the event may be broken, and then the click is lost but the game is not.
  problems.check(pcall(world.send, world, "Click", { x = x, y = y, button = button }))
end

---@param key string
function love.keypressed(key)
  if key == "escape" then
    world:quit()
  end
end

function love.quit()
  world:close()
end
