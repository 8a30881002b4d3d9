-- Plays one game in many ways, which must all give the same snapshot after every frame.
local kin = require "kin"
local native = require "kin.native"
local declare = require "spec.tiers.game"
local random = require "spec.support.random"
local support = require "spec.support"

local FRAMES, RELOAD_FRAME = 12, 7

local function open(seed, way, edition)
  local game = { edition = edition }
  local world = kin.world {
    seed = seed,
    threads = way.threads or 1,
    read = function()
      return ("-- %d\nreturn function(world) world:resource('declare')() end"):format(game.edition)
    end,
  }
  world:set_resource("declare", function()
    declare(world, game.edition, way.threads ~= nil)
  end)
  assert(world:script "game.lua")
  if way.tier then
    native.tiers.force(world, way.tier)
  end
  game.world = world
  return game
end

local function populate(world, count)
  local ids = {}
  for i = 1, count do
    ids[i] = world:spawn({ Settler = true, Position = { x = i % 20, y = i % 7 } }, { cluster = i % 2 })
    for _ = 1, 2 do
      world:relate(ids[i], "Likes", ids[world:random(i)])
      world:relate(ids[i], "Friends", ids[world:random(i)])
    end
  end
end

-- Calls `check(world, frame)` after each frame.
local function play(seed, way, check)
  local game = open(seed, way, 1)
  populate(game.world, seed % 2 == 1 and 30 or 400)
  for frame = 1, FRAMES do
    if frame == RELOAD_FRAME then
      game.edition = 2
      assert(game.world:reload())
    end
    if way.moves and frame % 3 == 0 then
      local old = game
      game = open(seed + 1, way, old.edition)
      assert(game.world:load(old.world:save()))
      old.world:close()
    elseif way.rolls_back and frame % 3 == 0 then
      local saved = game.world:save()
      game.world:update(0.5)
      assert(game.world:load(saved))
    end
    game.world:update(0.125)
    check(game.world, frame)
  end
  assert(game.world:validate())
  game.world:close()
end

local WAYS = {
  { name = "on the scalar tier", tier = "scalar" },
  { name = "on the vector tier", tier = "vector" },
  { name = "in parallel jobs", threads = 3 },
  { name = "moved to new worlds", moves = true },
  { name = "with rollbacks", rolls_back = true, threads = 2 },
  support.traced and { name = "in traces", tier = "ffi" } or nil,
}

describe("a game that uses every feature", function()
  it("is the same on every tier, in jobs, and across loads, rollbacks and a reload", function()
    random.for_seeds(1, function(_, seed)
      local snapshots = {}
      play(seed, { tier = "interpreted" }, function(world, frame)
        snapshots[frame] = world:save()
      end)
      for _, way in ipairs(WAYS) do
        play(seed, way, function(world, frame)
          if world:save() ~= snapshots[frame] then
            local place, actual = ("%s, frame %d"):format(way.name, frame), support.state(world)
            assert(world:load(snapshots[frame]))
            for e, values in pairs(support.state(world)) do
              assert.same(values, actual[e], place)
            end
            error(place .. ": the snapshots differ outside the entities")
          end
        end)
      end
    end)
  end)
end)
