local Game = require "spec.reload.game"
local kin = require "kin"
local support = require "spec.support"

local LIMIT, STOPPED = 0.2, "the time limit was reached"

-- The thread sanitizer holds a signal back until the C library is next called.
local STEP = os.getenv("TSAN_OPTIONS") and "local _ = {}" or ""
local SPIN = "while true do " .. STEP .. " end"

-- A hook cannot stop a trace, and LuaJIT traces what a system runs.
local UNTRACED = "if jit then jit.off(true, true) end "

local function busy(seconds)
  local due = os.clock() + seconds
  repeat
  until os.clock() > due
end

describe("time_limit", function()
  local game, errors

  before_each(function()
    errors = {}
    game = Game.in_memory {
      time_limit = LIMIT,
      threads = 2,
      on_error = function(message)
        errors[#errors + 1] = message
      end,
    }
  end)

  after_each(function()
    game:close()
    assert.is_nil(debug.gethook())
    assert.equal(support.traced, jit ~= nil and jit.status())
  end)

  it("fails a reload whose body or module hangs, at its line, and the old code runs on", function()
    game:start(Game.system("old"))
    game:edit("\n\n" .. SPIN)
    game:reload_fails("game.lua:3: " .. STOPPED)
    game:write("stuck.lua", "\n" .. SPIN)
    game:edit("require 'stuck'")
    game:reload_fails("stuck.lua:2: " .. STOPPED)
    assert.equal("old", game:frame())
  end)

  it("stops a loop that was hot before the reload", function()
    game:write("count.lua", ("\nreturn function(n) local i = 0 while i < n do i = i + 1 %s end end"):format(STEP))
    game:start("require 'count'")
    package.loaded.count(1000)
    game:edit("require('count')(math.huge)")
    game:reload_fails("count.lua:2: " .. STOPPED)
  end)

  it("stops a once block, in a script or not, and pcall does not outlast it", function()
    game:edit(("world:once('a', function() while true do pcall(function() %s end) end end)"):format(SPIN) .. [[
      world:once('b', function() probe('next') end)]])
    assert.matches("game.lua:1: " .. STOPPED, select(2, game.world:script("game.lua")))
    assert.equal("next", game:take())
    support.fails(function()
      game.world:once("c", assert(load(SPIN, "=direct")))
    end, "direct:1: " .. STOPPED)
  end)

  for name, options in pairs {
    ["a system"] = "update = function() %s end",
    ["a system's each"] = "query = { 'P' }, each = function(_, p) p.x = 1 %s end",
    ["a job"] = "query = { 'P' }, parallel = true, each = function(_, p) p.x = 1 %s end",
  } do
    it("stops " .. name .. ", and the frame goes on", function()
      -- A job has no `jit`, so there the loop does something that LuaJIT cannot trace.
      local loop = name == "a job" and "while true do local _ = function() return p end end" or SPIN
      game:write(
        "game.lua",
        UNTRACED
          .. Game.script(
            ([[world:component('P', { x = 'f32' })
        world:system('stuck', { %s })
        world:once('p', function() world:spawn { P = {} } end)]]):format(options:format(loop))
              .. Game.system("next")
          )
      )
      assert(game.world:script("game.lua"))
      assert.equal("next next", game:frame() .. " " .. game:frame())
      assert.equal(1, #errors)
      assert.matches("game.lua:2: " .. STOPPED, errors[1])
    end)
  end

  it("does not blame a system for one that hangs inside it", function()
    game:write("game.lua", UNTRACED .. Game.script(([[
      world:system('inner', { phase = 'nested', update = function() %s end })
      world:system('outer', { update = function() world:run('nested') probe('outer') end })]]):format(SPIN)))
    assert(game.world:script("game.lua"))
    assert.equal("outer", game:frame())
    assert.matches("'inner'.*" .. STOPPED, errors[1])
  end)

  it("stops a loop that spends its time in other runs", function()
    game:start(Game.system("s", ""))
    support.fails(function()
      game.world:once("forever", function()
        while true do
          game.world:update(1)
        end
      end)
    end, STOPPED)
  end)

  it("times each run alone", function()
    for i = 1, 60 do
      game.world:system("s" .. i, {
        update = function()
          busy(LIMIT / 40)
        end,
      })
    end
    game.world:update(1)
    assert.same({}, errors)
  end)

  it("leaves the fast paths on, and sets no hook until a run is overdue", function()
    local paths = {}
    for i, world in ipairs { game.world, kin.world() } do
      local P = world:component("P", { x = "f32" })
      world:spawn_many(100, { P = {} })
      world:system("s", {
        update = function()
          assert.is_nil(debug.gethook())
          paths[i] = world:query(P):explain(function(_, p)
            p.x = p.x + 1
          end)
        end,
      })
      world:update(1)
    end
    assert.are_not.equal("interpreted", paths[1])
    assert.equal(paths[2], paths[1])
  end)

  it("is off under a debug hook, which it leaves alone", function()
    local function hook() end
    debug.sethook(hook, "", 1e6)
    local ok = pcall(game.world.once, game.world, "slow", function()
      busy(1.5 * LIMIT)
    end)
    local left = debug.gethook()
    debug.sethook()
    assert.same({ true, hook }, { ok, left })
  end)

  it("lets a once block close its world, and takes only 0 or more seconds", function()
    local world = kin.world { time_limit = math.huge }
    world:once("end", function()
      world:close()
    end)
    support.fails(function()
      world:spawn()
    end, "closed")
    for _, limit in ipairs { -1, 0 / 0, "1" } do
      support.raises(function()
        kin.world { time_limit = limit }
      end, "time_limit")
    end
  end)
end)
