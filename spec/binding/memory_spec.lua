-- The world's memory_limit, and sizes that no world could hold.
local kin = require "kin"
local scenes = require "spec.binding.sweeps.scene"
local support = require "spec.support"

describe("when a world reaches its memory_limit", function()
  it("a call raises, and leaves a valid world within the limit", function()
    local roomy = scenes.new()
    local least, refused = roomy.world:stats().bytes, 0
    roomy.world:close()
    for name, call in pairs(scenes.CALLS) do
      local extra, ok = 0, false
      while not ok do
        local made, scene = pcall(scenes.new, { threads = 1, memory_limit = least + extra })
        if made then
          local message
          ok, message = pcall(call, scene)
          assert(ok or message:find("memory"), name .. ": " .. tostring(message))
          refused = refused + (ok and 0 or 1)
          assert(scene.world:stats().bytes <= least + extra, name .. " exceeded the limit")
          assert(scene.world:validate())
          scene.world:close()
        end
        extra = extra + 64 + math.floor(extra / 4)
      end
    end
    assert.is_true(refused > 50)
  end)
end)

describe("an absurd size", function()
  it("is refused before anything is allocated for it", function()
    local s = scenes.new()
    local world = s.world
    -- stylua: ignore
    local calls = {
      function(n) world:spawn_many(n) end,
      function(n) world:spawn_many(n, s.values) end,
      function(n) s.list:reserve(n) end,
      function(n) s.list:resize(n) end,
      function(n) s.list:add_all(s.children, 1, n) end,
      function(n) s.bag:reserve(n) end,
      function(n) s.bag:insert(n, s.item) end,
      function(n) world:component("Huge", { m = ("f32[%.0f]"):format(n) }) end,
      function(n) kin.world { threads = n } end,
    }
    local bytes = world:stats().bytes
    for _, call in ipairs(calls) do
      for _, size in ipairs { 1e9, 2 ^ 32 + 1, 2 ^ 40, 2 ^ 63, math.huge, -1 } do
        local message = support.fails(function()
          call(size)
        end, "memory_spec.lua")
        assert.not_matches("not enough memory", message)
      end
    end
    assert.same({ bytes, 4 }, { world:stats().bytes, world:count() })
  end)
end)
