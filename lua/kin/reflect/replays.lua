-- Plays a game in several ways that must all give the same snapshots, for assert.deterministic.
local differences = require "kin.reflect.differences"

local SHOWN = 5
local THREADS = 4

---@class (exact) kin.reflect.Way
---@field name string
---@field text string
---@field options kin.WorldOptions
---@field reloads? boolean

-- The straight play has one thread, so that it differs from each other way in one respect only.
---@type kin.reflect.Way[]
local WAYS = {
  { name = "straight", text = "played again", options = { threads = 1 } },
  { name = "load", text = "loaded into a new world half way", options = { threads = 1 }, reloads = true },
  { name = "compile", text = "with compile = false", options = { threads = 1, compile = false } },
  { name = "threads", text = ("on %d threads"):format(THREADS), options = { threads = THREADS } },
}

---@param world kin.World
---@param difference kin.reflect.Difference
---@return string
local function describe(world, difference)
  local subject = differences.place(difference)
  if difference.entity then
    local entity = world:inspect(difference.entity, 1):match "^[^\n]*"
    entity = world:alive(difference.entity) and entity or ("entity %.0f"):format(difference.entity)
    subject = subject == "" and entity or ("%s of %s"):format(subject, entity)
  end
  return ("%s is %s, not %s"):format(subject, difference.after or "absent", difference.before or "absent")
end

---@param world kin.World the straight play, whose labels name the entities
---@param expected string
---@param actual string
---@return string
local function explain(world, expected, actual)
  local found, total = differences.find(world, expected, actual, SHOWN)
  local lines = {}
  for i, difference in ipairs(found) do
    lines[i] = describe(world, difference)
  end
  if total > #found then
    lines[#lines + 1] = ("and %d more"):format(total - #found)
  elseif total == 0 then
    lines[1] = "the values are equal, but not which tables are shared, the next ids, or what kin.changed has seen"
  end
  return "  " .. table.concat(lines, "\n  ")
end

---@param world kin.World
---@return string
local function save(world)
  local snapshot, problem = world:save()
  return snapshot or error(problem, 0)
end

---@param open fun(way: kin.reflect.Way): kin.World
---@param frames integer
---@param dt number
---@return string? problem
local function play(open, frames, dt)
  local reference, worlds = open(WAYS[1]), {}
  for i, way in ipairs(WAYS) do
    worlds[i] = not way.reloads and open(way)
  end
  for frame = 0, frames do
    if frame > 0 then
      reference:update(dt)
    end
    local expected = save(reference)
    for i, way in ipairs(WAYS) do
      local ok, problem = true, nil
      if frame > 0 and worlds[i] then
        ok, problem = pcall(worlds[i].update, worlds[i], dt)
      elseif way.reloads and frame == math.floor(frames / 2) then
        worlds[i] = open(way)
        ok, problem = worlds[i]:load(expected, { enabled = true })
      end
      local actual = ok and worlds[i] and save(worlds[i])
      if not ok or (actual and actual ~= expected) then
        local details = actual and explain(reference, expected, actual) or "  " .. tostring(problem)
        local verb = actual and "differs" or "fails"
        return ("%s (%s) it %s at frame %d:\n%s"):format(way.text, way.name, verb, frame, details)
      end
    end
  end
end

---Returns nil if all the ways agree after every frame, and otherwise what differs first.
---@param new_world fun(options: kin.WorldOptions): kin.World
---@param frames integer
---@param dt number
---@return string?
return function(new_world, frames, dt)
  local opened = {}
  local function open(way)
    local world = new_world { threads = way.options.threads, compile = way.options.compile }
    if type(world) ~= "userdata" or opened[world] then
      error("assert.deterministic: new_world must return a new world each time", 0)
    end
    opened[#opened + 1], opened[world] = world, true
    return world
  end
  local ok, result = xpcall(play, debug.traceback, open, frames, dt)
  for _, world in ipairs(opened) do
    pcall(world.close, world)
  end
  if not ok then
    error(result, 0)
  end
  return result
end
