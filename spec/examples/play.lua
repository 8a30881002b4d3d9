-- Runs an example script in a world of its own, and keeps what it prints.
local kin = require "kin"

-- The real globals: busted gives each spec a proxy.
local globals = package.loaded._G

local Play = {}
Play.__index = Play

function Play:listening(fn)
  local print = globals.print
  globals.print = function(line)
    self.output = self.output .. line .. "\n"
  end
  local ok, message = pcall(fn)
  globals.print = print
  assert(ok, message)
end

-- Runs that many frames at 60 Hz, or fewer if the script quits.
function Play:frames(count)
  self:listening(function()
    for _ = 1, count do
      self.quit = not self.world:update(1 / 60)
      if self.quit then
        return
      end
    end
  end)
  return self
end

function Play:to_the_end()
  assert(self:frames(1000).quit, "the script did not quit")
  assert(self.world:validate())
  return self
end

return function(path, world)
  local play = setmetatable({ world = world or kin.world(), output = "" }, Play)
  play:listening(function()
    assert(play.world:script(path))
  end)
  return play
end
