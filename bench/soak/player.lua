-- Plays the colony for a long time: units and jobs are replaced, and it is saved, rolled back and reloaded.
local kin = require "kin"

local RATE = 60 -- frames a second
local REPLACE_EVERY = 6 -- frames; a unit then lives for about 100 s if there are 1,000
local KINDS = { "colonist", "colonist", "miner", "raider", "colonist", "miner", "colonist", "raider", "raider_chief" }
local WIDTH, HEIGHT = 2200, 1400

---@class soak.Player
---@field world kin.World
---@field units integer
---@field frame integer of the game, which a rollback sets back
---@field edits integer how often the script has been changed
---@field saved? { snapshot: string, frame: integer }
local Player = { RATE = RATE }
Player.__index = Player

---@param script string the path of the colony's game.lua
---@param units integer
---@return soak.Player
function Player.new(script, units)
  local self = setmetatable({ units = units, frame = 0, edits = 0 }, Player)
  -- An edit adds a comment to what kin reads, so the files stay as they are.
  local function read(path)
    local file = io.open(path, "rb")
    if not file then
      return nil
    end
    local text = file:read("*a")
    file:close()
    return path:find("game%.lua$") and text .. "\n-- edit " .. self.edits or text
  end
  self.world = kin.world { threads = 1, read = read }
  self.world:set_resource("units", units)
  assert(self.world:script(script))
  return self
end

---Keeps the numbers of units and jobs steady, while the entities themselves change.
function Player:churn()
  local world = self.world
  local G = world:resource("G")
  local units, player = world:query(kin.all("Unit")), G.named("player")
  local function anywhere()
    return { x = G.random() * WIDTH, y = G.random() * HEIGHT }
  end
  if self.frame % REPLACE_EVERY == 0 then
    local ids = units:ids()
    local leaving = ids[G.random(1, #ids)]
    if leaving ~= player then
      world:destroy(leaving)
    end
  end
  if units:count() < self.units then
    local kind = KINDS[G.random(1, #KINDS)]
    local faction = G.named(kind:find("raider") and "raiders" or "colony")
    local unit = G.prefab.spawn(world, kind, { Position = anywhere(), Faction = faction })
    if G.random() < 0.5 then
      G.buff(unit, player, { haste = 0.5, dps = 0.1, left = 5 + G.random() * 60 })
    end
  end
  if world:query(kin.all("Job")):count() < self.units / 10 then
    world:spawn { Job = { work = 2 }, Position = anywhere() }
  end
end

function Player:play_frame()
  self.frame = self.frame + 1
  self:churn()
  self.world:update(1 / RATE)
end

function Player:reload()
  self.edits = self.edits + 1
  assert(#assert(self.world:reload()) == 1, "the script was not reloaded")
end

---Saves every 30 s, reloads every minute, and rolls back by 3 s every two minutes.
---@param played integer how many frames have been played, including those that were rolled back
---@param must_reload boolean
---@return "save"|"load"|"reload"|nil what it has done
function Player:interrupt(played, must_reload)
  local world = self.world
  if played > 1 and (must_reload or played % (60 * RATE) == 1) then
    self:reload()
    return "reload"
  elseif played % (30 * RATE) == 5 * RATE then
    self.saved = { snapshot = world:save(), frame = self.frame }
    return "save"
  elseif played % (120 * RATE) == 8 * RATE and self.saved then
    assert(world:load(self.saved.snapshot))
    self.frame = self.saved.frame
    return "load"
  end
end

return Player
