-- Keeps a LÖVE game running through its errors, and shows the latest over it until a reload succeeds.
local problems = {}

-- Some builds of LuaJIT miscompile a traced `pairs`, and nothing in this file needs tracing.
jit.off(true, true)

---@type string?
local shown

---@param message any
function problems.report(message)
  shown = tostring(message)
  print(shown)
end

---Reports the failure of a call that returns nil or false, and a message. An earlier problem is likely its cause, and
---stays on the screen.
---@param succeeded any
---@param message any
function problems.check(succeeded, message)
  if not succeeded then
    print(message)
    shown = shown or tostring(message)
  end
end

---Reloads the scripts that have changed.
---@param world kin.World
function problems.reload(world)
  local reloaded, message = world:reload { min_interval = 0.2 }
  if not reloaded then
    problems.report(message)
  elseif #reloaded > 0 then
    shown = nil
    print("reloaded " .. table.concat(reloaded, ", "))
    -- An error pauses its system, and the fix may be in another script.
    for name, system in pairs(world:stats().systems) do
      if system.paused then
        world:enable(name, true)
      end
    end
  end
end

function problems.draw()
  if not shown then
    return
  end
  local graphics = love.graphics
  graphics.reset() -- a system may have failed with any state set
  -- LÖVE refuses to draw bytes that are not UTF-8, and a message can quote anything.
  local text = require("utf8").len(shown) and shown or shown:gsub("[\128-\255]", "?")
  local _, lines = graphics.getFont():getWrap(text, graphics.getWidth() - 32)
  graphics.setColor(0.45, 0.05, 0.08, 0.9)
  graphics.rectangle("fill", 0, 0, graphics.getWidth(), #lines * graphics.getFont():getHeight() + 24)
  graphics.setColor(1, 1, 1)
  graphics.printf(text, 16, 12, graphics.getWidth() - 32)
end

return problems
