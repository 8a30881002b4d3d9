-- Worlds with many systems, or with systems that are added and removed. Quadratic work would take minutes here.
local kin = require "kin"
local support = require "spec.support"

local COUNT = 5000

describe("many systems", function()
  local world

  before_each(function()
    world = kin.world()
  end)

  after_each(function()
    world:close()
  end)

  for name, stride in pairs { forwards = 1, backwards = COUNT - 1, ["in scattered order"] = 1237 } do
    it("run as a chain that was declared " .. name, function()
      local last = 0
      for k = 1, COUNT do
        local i = k * stride % COUNT + 1
        world:system("s" .. i, {
          after = "s" .. i - 1,
          update = function()
            last = last == i - 1 and i or -1
          end,
        })
      end
      world:update(1)
      assert.equal(COUNT, last)
    end)
  end

  it("leave nothing behind when they come and go", function()
    local function churn(first)
      for i = first, first + 500 do
        local name = "timer " .. i
        world:system(name, {
          phase = i % 2 == 0 and "phase " .. i or nil,
          after = "absent " .. i,
          update = function()
            world:remove_system(name)
          end,
        })
        pcall(world.system, world, name, { after = name, phase = "refused " .. i })
        world:update(1)
        world:run("phase " .. i)
      end
      support.collect()
      return collectgarbage("count"), world:stats().bytes
    end
    churn(1000)
    local lua_before, core_before = churn(2000)
    local lua_after, core_after = churn(3000)
    assert.same({}, world:stats().systems)
    assert.equal(core_before, core_after)
    assert.is_true(lua_after - lua_before < 64, lua_after - lua_before)
  end)

  it("keep many `once` keys through a save", function()
    local runs = 0
    local function count()
      runs = runs + 1
    end
    local function open_chests(game)
      for i = COUNT, 1, -1 do
        game:once("chest " .. i, count)
      end
    end
    open_chests(world)
    local other = kin.world()
    other:load(world:save())
    open_chests(other)
    other:once("a new key", count)
    world:load(other:save())
    world:once("a new key", count)
    other:close()
    assert.equal(COUNT + 1, runs)
  end)
end)
