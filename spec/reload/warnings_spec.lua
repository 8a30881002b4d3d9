local Game = require "spec.reload.game"
local kin = require "kin"
local support = require "spec.support"

describe("on_warning", function()
  local game

  local function purse(field, scalar)
    return ("world:component('Purse', { %s = %q })"):format(field, scalar or "f64")
  end

  local function start(options)
    game = Game.in_memory(options)
    game:start(purse("gold"))
    return game.world:spawn { Purse = { gold = 0.1 } }
  end

  after_each(function()
    game:close()
  end)

  it("is called once for each field that is kept aside", function()
    start()
    for _, field in ipairs { "glod", "gold", "glod", "gold" } do
      game:edit(purse(field))
      game:reload()
    end
    game:edit(purse("gold", "f32"))
    game:reload()
    assert.equal(3, #game.warnings)
    assert.matches("^Purse%.gold is no longer declared", game.warnings[1])
    assert.matches("^Purse%.glod is no longer declared", game.warnings[2])
    assert.matches("^Purse%.gold loses precision as f32", game.warnings[3])
  end)

  it("is called when world:count is given a type, which it ignores", function()
    start()
    game.world:spawn()
    assert.same({ 2, {} }, { game.world:count(), game.warnings })
    assert.equal(2, game.world:count("Purse"))
    assert.matches("world:query(T):count()", game.warnings[1], 1, true)
  end)

  it("is not called where no value is lost", function()
    local e = start()
    game.world:get(e, "Purse").gold = 0.5
    game:edit(purse("gold", "f32"))
    game:reload()
    game.world:destroy(e)
    game:edit(purse("coins"))
    game:reload()
    assert.same({}, game.warnings)
  end)

  it("is not called for a reload that fails, and gets every warning of the one that mends it", function()
    start()
    game:edit(purse("glod") .. " error('typo')")
    game:reload_fails("typo")
    assert.same({}, game.warnings)
    game:edit(purse("glod"))
    game:reload()
    assert.equal(1, #game.warnings)
  end)

  it("may change the world, and its error undoes nothing", function()
    local e = start {
      on_warning = function()
        game.world:spawn()
        error("strict")
      end,
    }
    game:edit(purse("glod"))
    game:reload_fails("strict")
    assert.same({ 2, { glod = 0 } }, { game.world:count(), game.world:dump(e).Purse })
  end)

  it("must be a function", function()
    start()
    support.raises(function()
      kin.world { on_warning = 1 }
    end, "on_warning")
  end)
end)
