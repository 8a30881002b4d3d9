-- Reloads with Lua's memory running out at each allocation in turn. Each failure costs a full collection, so this runs
-- in a process of its own, without busted's heap.
local faults = require "spec.support.faults"
local kin = require "kin"

local SCRIPT = [[
local class = require "version"
local version = class.version
return function(world)
  world:resource("instance", setmetatable({}, class))
  local function note(what) table.insert(world:resource("log"), what .. version) end
  world:component("P", { ["field" .. version] = "f32" })
  world:observe("P", { on_add = function() note("observer") end })
  world:receiver(world:event("Ping", {}), "receiver" .. version)
  world:system("system" .. version, { update = function() note("system") end })
end]]

local MODULE = "local class = { version = %d }; class.__index = class; return class"

-- Returns the version of the script, which every part of the world must agree on.
local function version_of(world)
  world:set_resource("log", {})
  world:spawn { P = {} }
  world:update(1)
  local version = package.loaded.version.version
  assert(world:resource("instance").version == version)
  local seen = table.concat(world:resource("log"), " ") .. " " .. next(world:describe("P").fields)
  assert(seen == ("observer%d system%d field%d"):format(version, version, version), seen)
  assert(world:validate())
  return version
end

local turn, outcomes = 0, { 0, 0 }
repeat
  turn = turn + 1
  local texts = { ["game.lua"] = SCRIPT, ["version.lua"] = MODULE:format(1) }
  local world = kin.world {
    on_warning = function() end,
    read = function(path)
      return texts[path]
    end,
  }
  assert(world:script("game.lua"))
  world:set_resource("log", {})
  local first = world:spawn { P = { field1 = 5 } }
  texts["version.lua"] = MODULE:format(2)
  local failed = faults.call(turn, 1e9, world.reload, world)
  local version = version_of(world)
  outcomes[version] = outcomes[version] + 1
  texts["version.lua"] = MODULE:format(3)
  assert(world:reload())
  assert(version_of(world) == 3)
  texts["version.lua"] = MODULE:format(1)
  assert(world:reload())
  assert(world:get(first, "P").field1 == 5)
  world:close()
  collectgarbage()
until not failed
assert(outcomes[1] > 0 and outcomes[2] > 0)
