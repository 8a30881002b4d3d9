-- A LÖVE game on kin. Run `./dev build`, then `love examples/love`, and edit the other scripts here while it runs.
-- This file is the host: it owns the world, passes on time and clicks, and shows errors over the running game.

-- Prefer the kin of this checkout. A game of your own would find an installed one, or carry a copy.
local checkout = love.filesystem.getSource() .. "/../.."
package.path = ("%s/lua/?.lua;%s/lua/?/init.lua;%s"):format(checkout, checkout, package.path)
package.cpath = ("%s/build/release/luajit/?.so;%s"):format(checkout, package.cpath)

local kin = require "kin"

if jit then
  -- LuaJIT's default limits leave too little room for the traces of many systems.
  jit.opt.start("maxtrace=16000", "maxmcode=32768")
  -- Some builds of LuaJIT miscompile a traced `pairs`, and nothing in this file needs tracing.
  jit.off(true, true)
end

---@type kin.World
local world
---@type string? the error to show, until a reload succeeds
local problem

---@param message any
local function report(message)
  problem = tostring(message)
  print(problem)
end

---Resumes the systems that an error has paused. The fix may be in another script, so every reload calls this.
local function resume_systems()
  for name, system in pairs(world:stats().systems) do
    if system.paused then
      world:enable(name, true)
    end
  end
end

function love.load()
  io.stdout:setvbuf("line")
  -- Through LÖVE's file system the scripts are also found inside a .love archive.
  world = kin.world { on_error = report, read = love.filesystem.read }
  for _, name in ipairs { "squads.lua", "orrery.lua", "draw.lua" } do
    local loaded, message = world:script(name)
    if not loaded then
      report(message)
    end
  end
end

---@param dt number
function love.update(dt)
  local reloaded, message = world:reload { min_interval = 0.2 }
  if not reloaded then
    report(message)
  elseif #reloaded > 0 then
    problem = nil
    resume_systems()
    print("reloaded " .. table.concat(reloaded, ", "))
  end
  -- After a stall, such as a dragged window, the game slows down instead of leaping.
  if not world:update(math.min(dt, 0.1)) then
    love.event.quit()
  end
end

function love.draw()
  world:run("draw")
  if problem then
    local graphics = love.graphics
    graphics.reset() -- a system may have failed with any state set
    -- LÖVE refuses to draw bytes that are not UTF-8, and a message can quote anything.
    local text = require("utf8").len(problem) and problem or problem:gsub("[\128-\255]", "?")
    local _, lines = graphics.getFont():getWrap(text, graphics.getWidth() - 32)
    graphics.setColor(0.45, 0.05, 0.08, 0.9)
    graphics.rectangle("fill", 0, 0, graphics.getWidth(), #lines * graphics.getFont():getHeight() + 24)
    graphics.setColor(1, 1, 1)
    graphics.printf(text, 16, 12, graphics.getWidth() - 32)
  end
end

---@param x number
---@param y number
---@param button integer
function love.mousepressed(x, y, button)
  -- The script that declares the event may be broken, and then the click is lost but the game is not.
  local sent, message = pcall(world.send, world, "Click", { x = x, y = y, button = button })
  if not sent and not problem then
    report(message)
  end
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
