-- What snapshots keep of systems.
local kin = require "kin"
local support = require "spec.support"

describe("systems in snapshots", function()
  local function open()
    local world = kin.world()
    local self = world:system("clock", {
      every = 1,
      init = function(self)
        self.saved.ticks, self.saved.fresh = 0, true
      end,
      update = function(self, dt)
        self.saved.ticks, self.last = self.saved.ticks + 1, dt
      end,
    })
    return world, self
  end

  it("keep their timers and self.saved, which a later init does not wipe", function()
    local world, self = open()
    world:update(1)
    world:update(0.75)
    self.saved.fresh = false
    local other, other_self = open()
    assert(other:load(world:save()))
    world:update(0.5)
    other:update(0.5)
    assert.same({ { ticks = 2, fresh = false }, 1.25, 3 }, { other_self.saved, other_self.last, other:stats().frame })
    assert.equal(world:save(), other:save())
  end)

  it("keep the once keys", function()
    local world, runs = open(), {}
    local function once(key)
      world:once(key, function()
        runs[#runs + 1] = key
      end)
    end
    once("before")
    local data = world:save()
    once("after")
    assert(world:load(data))
    once("before")
    once("after")
    assert.same({ "before", "after", "after" }, runs)
  end)

  it("are untouched by a load that fails", function()
    local world, self = open()
    local data = world:save()
    world:update(1)
    assert.is_nil(world:load(data:sub(1, -2)))
    assert.same({ 1, 1 }, { self.saved.ticks, world:stats().frame })
  end)

  it("may load and unload in `update`", function()
    local world = open()
    local far = world:spawn({}, { cluster = 2 })
    local data = world:save()
    world:system("stream", {
      update = function()
        world:unload { cluster = 2 }
        assert.equal("not_loaded", world:status(far))
        assert(world:load(data))
      end,
    })
    world:update(1)
    assert.is_true(world:alive(far))
  end)

  it("refuse a self.saved that is not a table", function()
    local world, self = open()
    self.saved = 3
    support.fails(function()
      assert(world:save())
    end, "'clock'", "self.saved")
  end)
end)
