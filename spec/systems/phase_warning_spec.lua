-- The warning for a phase whose name is nearly another's.
local kin = require "kin"

describe("a phase's name", function()
  local world, warnings

  before_each(function()
    warnings = {}
    world = kin.world {
      on_warning = function(message)
        warnings[#warnings + 1] = message
      end,
    }
    world:system("paint", { phase = "draw" })
  end)

  after_each(function()
    world:close()
  end)

  for misspelt, meant in pairs {
    Update = "update",
    udpate = "update",
    preupdate = "pre_update",
    ["post-update"] = "post_update",
    PostUpdates = "post_update",
    drwa = "draw",
    draws = "draw",
  } do
    it("gets one warning as " .. misspelt, function()
      world:system("first", { phase = misspelt })
      world:system("second", { phase = misspelt })
      world:run(misspelt)
      assert.equal(1, #warnings)
      assert.is_truthy(
        warnings[1]:find(("'%s' has nearly the name of the phase '%s'"):format(misspelt, meant), 1, true)
      )
      assert.matches("phase_warning_spec.lua:%d+", warnings[1])
    end)
  end

  it("gets one warning if world:run misspells it", function()
    world:run("darw")
    world:run("darw")
    assert.equal(1, #warnings)
    assert.matches("'darw'.*'draw'", warnings[1])
  end)

  it("gets none if it is clearly another", function()
    local names =
      "pre_update update post_update late_update fixed_update draw_ui pre_draw post_draw ui ai layer1 layer2"
    for phase in names:gmatch("%S+") do
      world:run(phase)
      world:system(phase, { phase = phase })
    end
    assert.same({}, warnings)
  end)

  it("gets none once it is corrected", function()
    world:system("mix", { phase = "sonud" })
    world:system("mix", { phase = "sound" })
    assert.same({}, warnings)
  end)
end)
