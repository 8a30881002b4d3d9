-- LuaJIT's traces for a script's old functions do not outlast a reload.
local Game = require "spec.reload.game"
local support = require "spec.support"

describe("a function that code outside the script has called in a hot loop", function()
  it("is collected after a reload", function()
    local game = Game.new()
    local body = "local step = %d world:set_resource('add', function(x) return x + step end)"
    local functions = setmetatable({}, { __mode = "k" })
    local function play()
      local add, sum = game.world:resource("add"), 0
      for _ = 1, 1000 do
        sum = add(sum)
      end
      functions[add] = true
      return sum
    end
    game:start(body:format(1))
    assert.equal(1000, play())
    game:edit(body:format(2))
    game:reload()
    support.collect()
    assert.is_nil(next(functions))
    assert.equal(2000, play())
    game:close()
  end)
end)
