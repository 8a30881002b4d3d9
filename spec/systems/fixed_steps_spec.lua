-- Neighbouring systems with the same `fixed` take their steps in turn.
local kin = require "kin"
local support = require "spec.support"

describe("fixed-step systems", function()
  local world, log

  local function declare(name, options, act)
    function options.update()
      log[#log + 1] = name
      return act and act()
    end
    world:system(name, options)
  end

  local function frame(dt)
    world:update(dt)
    return table.concat(support.take(log))
  end

  before_each(function()
    world, log = kin.world { threads = 2 }, {}
  end)

  after_each(function()
    world:close()
  end)

  it("take turns with their neighbours of the same period alone", function()
    declare("a", { fixed = 1 })
    declare("p", { fixed = 1, phase = "post_update" })
    declare("b", { fixed = 1 })
    declare("c", { fixed = 0.5 })
    declare("d", { fixed = 1 })
    declare("-", {})
    declare("e", { fixed = 1 })
    declare("f", { fixed = 1, before = "e" })
    assert.equal("ababccccdd-fefepp", frame(2))
  end)

  it("keep their own max_steps and timers", function()
    declare("a", { fixed = 1, max_steps = 2 })
    declare("b", { fixed = 1 })
    assert.equal("ababb", frame(3.5))
    declare("c", { fixed = 1 })
    assert.equal("abcab", frame(1.5))
    assert.equal("c", frame(0.5))
  end)

  it("take turns across one that is disabled", function()
    for _, name in ipairs { "a", "b", "c" } do
      declare(name, { fixed = 1 })
    end
    world:enable("b", false)
    assert.equal("acac", frame(2))
  end)

  it("take turns in a phase of the user's", function()
    declare("a", { fixed = 1, phase = "physics" })
    declare("b", { fixed = 1, phase = "physics" })
    world:run("physics", 2)
    assert.same({ "a", "b", "a", "b" }, log)
  end)

  for _, dt in ipairs { 1, 2, 6 } do
    it("start and stop at the same step in frames of " .. dt, function()
      local Fuel, steps, seen = world:tag("Fuel"), 0, ""
      declare("a", { fixed = 1 }, function()
        steps = steps + 1
        if steps == 2 then
          world:spawn { Fuel = true }
        elseif steps == 5 then
          world:remove_system("b")
        end
      end)
      declare("b", { fixed = 1, requires = { Fuel } })
      for _ = 1, 6 / dt do
        seen = seen .. frame(dt)
      end
      assert.equal("aabababaa", seen)
    end)
  end

  it("end the frame at an error, and start the next afresh", function()
    local runs = 0
    declare("a", { fixed = 1 }, function()
      runs = runs + 1
      if runs == 2 then
        error("boom")
      end
    end)
    declare("b", { fixed = 1 })
    support.fails(function()
      world:update(4)
    end, "boom")
    assert.equal("aba" .. "ab", frame(1))
  end)

  for _, parallel in ipairs { false, true } do
    it("give one result at any frame rate" .. (parallel and ", as jobs too" or ""), function()
      local function simulate(steps_in_frame)
        local game = kin.world { threads = 2 }
        local Body = game:component("Body", { x = "f64", v = "f64" })
        local e = game:spawn { Body = { x = 1 } }
        game:system("pull", {
          fixed = 1 / 64,
          parallel = parallel,
          query = { Body },
          each = function(_, body, dt)
            body.v = body.v - body.x * dt
          end,
        })
        game:system("move", {
          fixed = 1 / 64,
          parallel = parallel,
          query = { Body },
          each = function(_, body, dt)
            body.x = body.x + body.v * dt
          end,
        })
        for _ = 1, 32 / steps_in_frame do
          game:update(steps_in_frame / 64)
        end
        local x = game:get(e, Body.x)
        game:close()
        return x
      end
      local x, v = 1, 0
      for _ = 1, 32 do
        v = v - x / 64
        x = x + v / 64
      end
      assert.same({ x, x, x }, { simulate(0.5), simulate(1), simulate(8) })
    end)
  end
end)
