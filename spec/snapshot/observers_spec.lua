local kin = require "kin"
local support = require "spec.support"

describe("an observer's on_load and on_unload", function()
  local world, log

  local function logging(name)
    local function hook(event)
      return function(e, value)
        log[#log + 1] = { event, name, e, type(value) == "number" and value or value.n }
      end
    end
    return { on_load = hook "load", on_unload = hook "unload" }
  end

  before_each(function()
    world, log = kin.world(), {}
  end)

  after_each(function()
    assert(world:validate())
    world:close()
  end)

  it("run after the type's own, and for each target of a link", function()
    world:component("P", { n = "i32" }, logging "own")
    world:links("L")
    world:observe("P", logging "P")
    world:observe("L", logging "L")
    local a, b = world:spawn(), world:spawn()
    local e = world:spawn({ P = { n = 7 }, L = { a, b } }, { cluster = 1 })
    local function calls(event)
      return { { event, "own", e, 7 }, { event, "P", e, 7 }, { event, "L", e, a }, { event, "L", e, b } }
    end
    local snapshot = assert(world:unload { cluster = 1 })
    assert.same(calls "unload", support.take(log))
    assert(world:load(snapshot))
    assert.same(calls "load", support.take(log))
    assert(world:load(world:save()))
    assert.equal(8, #log)
  end)

  it("are skipped once they are taken off, or the value is gone", function()
    world:component("P", { n = "i32" })
    local take_off
    world:observe("P", {
      on_load = function(e, p)
        if p.n == 1 then
          world:remove(e, "P")
        elseif p.n == 3 then
          take_off()
        end
      end,
    })
    take_off = world:observe("P", { on_load = logging("second").on_load })
    local ids = {}
    for n = 1, 4 do
      ids[n] = world:spawn { P = { n = n } }
    end
    assert(world:load(world:save()))
    assert.same({ { "load", "second", ids[2], 2 } }, log)
  end)
end)
