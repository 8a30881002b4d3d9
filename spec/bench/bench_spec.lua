-- The programs under bench/ still run, at their smallest sizes and without peers.
local shell = require "spec.cli.shell"

local function output_of(arguments)
  local result = shell.run("unset PEERS; $KIN_LUA bench/" .. arguments)
  assert.equal(0, result.status, result.err)
  return result.out
end

describe("the benchmarks", function()
  it("give every workload's checksum on kin", function()
    local _, timed = output_of("run.lua kin --n 20 --seconds 0"):gsub("\t%d+\t[%d.]+\t[%d.-]+\n", "")
    assert.equal(#dofile("bench/workloads.lua").list, timed)
  end)

  it("time a game's system on kin alone", function()
    assert.matches("\nflyer/fall +%a+ +[%d.]+ ", output_of("games/run.lua --n 20 --only flyer/fall"))
  end)

  for _, game in ipairs { "platformer", "arena", "factory", "flyer" } do
    it("play each system of the " .. game, function()
      local kit = dofile("bench/games/kit.lua")
      for _, system in ipairs(assert(loadfile("bench/games/" .. game .. ".lua"))(kit)) do
        local step, checksum, tools = kit.build_kin(system, 20)
        for _ = 1, 5 do
          step()
        end
        assert.is_true(math.abs(checksum()) < math.huge, system.name)
        tools.close()
      end
    end)
  end

  it("agree with plain Lua on links and joins", function()
    local _, timed = output_of("features/graph.lua --n 100"):gsub("[%a_]+\t[%d.]+\t[%d.]+\t%S+\n", "")
    assert.equal(7, timed)
  end)

  it("play both colonies", function()
    assert.matches(
      ("\n[%d.]+ ms, %d+ KB, %d+ entities\n.*"):rep(2) .. "times as fast",
      output_of("colony/run.lua 20 5")
    )
  end)

  it("soak the colony through a save, a rollback and a reload", function()
    assert.matches("grew by under 10%%: %a+ .*the median: %a+ ", output_of("soak/run.lua --minutes 0.2 --units 20"))
  end)
end)
