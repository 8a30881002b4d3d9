-- Runs inside LÖVE, after a game's main.lua. It plays the steps in steps.lua in place of LÖVE's own loop.
-- luacheck: globals love
local driver = {}

local drawn

for _, name in ipairs(love.graphics and { "circle", "ellipse", "line", "printf" } or {}) do
  local draw = love.graphics[name]
  love.graphics[name] = function(first, ...)
    drawn[name] = drawn[name] + 1
    drawn.text = name == "printf" and first or drawn.text
    return draw(first, ...)
  end
end

-- Plays frames. Returns how often the last one called each drawing function, and the `text` of its last printf.
function driver.frames(count)
  for _ = 1, count or 1 do
    drawn = { circle = 0, ellipse = 0, line = 0, printf = 0 }
    love.update(1 / 60)
    love.graphics.clear()
    love.draw()
  end
  return drawn
end

-- Draws a frame, and returns the red and the blue of one of its pixels.
function driver.pixel(x, y)
  local canvas = love.graphics.newCanvas()
  canvas:renderTo(driver.frames)
  local red, _, blue = canvas:newImageData():getPixel(x, y)
  return red, blue
end

function driver.edit(name, old, new)
  local text = love.filesystem.read(name)
  local first, last = text:find(old, 1, true)
  local file = assert(io.open(love.filesystem.getSource() .. "/" .. name, "wb"))
  file:write(text:sub(1, assert(first, old) - 1), new, text:sub(last + 1))
  file:close()
  love.timer.sleep(0.21) -- the games look at their files five times a second
end

function love.errorhandler(message)
  print(debug.traceback(message))
  os.exit(1)
end

function love.run()
  love.load()
  require "steps"(driver)
  love.quit()
  print("the steps passed")
  return function()
    return 0
  end
end
