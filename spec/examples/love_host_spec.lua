-- The LÖVE example's main.lua and draw.lua, on a stand-in for LÖVE that counts what is drawn.
local shell = require "spec.cli.shell"

local globals = package.loaded._G

local function nothing() end

local function returning(value)
  return function()
    return value
  end
end

describe("the LÖVE game", function()
  local folder, love, drawn, banner, saved

  local function edit(name, old, new)
    local text = folder:read(name)
    local first, last = text:find(old, 1, true)
    folder:write(name, text:sub(1, assert(first, old) - 1) .. new .. text:sub(last + 1))
    os.execute("sleep 0.21") -- the game looks at its files five times a second
  end

  local function frame()
    drawn, banner = { circle = 0, ellipse = 0, line = 0 }, nil
    love.update(1 / 60)
    love.draw()
  end

  local function fake_graphics()
    local graphics = {
      getWidth = returning(960),
      getFont = returning {
        getHeight = returning(14),
        getWrap = function(_, text)
          return 0, { text }
        end,
      },
      printf = function(text)
        banner = text
      end,
    }
    for _, name in ipairs { "clear", "polygon", "print", "rectangle", "reset", "setColor", "setLineWidth" } do
      graphics[name] = nothing
    end
    for _, name in ipairs { "circle", "ellipse", "line" } do
      graphics[name] = function()
        drawn[name] = drawn[name] + 1
      end
    end
    return graphics
  end

  before_each(function()
    folder = shell.folder()
    shell.run("cp examples/love/*.lua " .. shell.quote(folder.path))
    saved = { print = globals.print, path = package.path, cpath = package.cpath, utf8 = package.loaded.utf8 }
    love = { graphics = fake_graphics(), filesystem = { getSource = returning(folder.path) } }
    function love.filesystem.read(name)
      return folder:read(name)
    end
    globals.love, globals.print, package.loaded.utf8 = love, nothing, saved.utf8 or { len = string.len }
    dofile("examples/love/main.lua")
    love.load()
    frame()
  end)

  after_each(function()
    love.quit()
    globals.love, globals.print, package.loaded.utf8 = nil, saved.print, saved.utf8
    package.path, package.cpath = saved.path, saved.cpath
    folder:remove()
  end)

  it("draws its units, and a line for each link", function()
    assert.is_nil(banner)
    assert.equal(20, drawn.ellipse)
    assert.equal(34 + 4 + 7 + 8, drawn.circle) -- soldiers, captains, orbits and bodies
    local lines = drawn.line
    for _ = 1, 30 do
      frame()
    end
    assert.is_true(drawn.line > lines + 20)
  end)

  it("shows a typo over the running game, and takes the mended script with the same units", function()
    love.mousepressed(100, 100, 1)
    edit("draw.lua", "graphics.ellipse(", "graphics.circle((")
    frame()
    assert.matches("draw.lua:%d+:", banner)
    assert.equal(20, drawn.ellipse)
    local circles = drawn.circle
    assert.equal(35 + 4 + 7 + 8, circles)

    edit("draw.lua", "graphics.circle((", "graphics.circle(")
    frame()
    assert.is_nil(banner)
    assert.same({ 0, circles + 20 }, { drawn.ellipse, drawn.circle })
  end)

  it("shows a system's error until that system works again", function()
    edit("orrery.lua", "spin.speed * dt", "spin.sped * dt")
    frame()
    assert.matches("orrery.lua:%d+:.*sped", banner)
    edit("draw.lua", "Nested transforms", "An orrery")
    frame()
    assert.matches("sped", banner)
    edit("orrery.lua", "spin.sped", "spin.speed")
    frame()
    assert.is_nil(banner)
  end)
end)
