-- The times of a world's systems over the last frames, and why each runs on its tier.
local files = require "kin.reload.files"
local native = require "kin.native"

local monitor = native.monitor

local jit = package.loaded.jit
if jit then
  jit.off(true, true)
end

local FRAMES = 240
-- Explaining a system finds all its matches in one piece. So an explanation is kept for some seconds, or for a multiple
-- of the time that it took if that is longer.
local EXPLANATION_SECONDS, KEPT_PER_COST = 2, 5000
local WEAK_KEYS = { __mode = "k" }
local LINES_AROUND, MAX_LINE_BYTES = 3, 200

---@class kin.inspector.Profile
---@field private world kin.World
---@field private count integer how many frames have been sampled
---@field private series table<string, { total: number, first: integer, [integer]: number }> by name: rings of seconds
---@field private explained table<table, { values: table, expires: number }> by the options of a system's declaration
local Profile = {}
Profile.__index = Profile

---@param world kin.World
---@return kin.inspector.Profile
function Profile.new(world)
  return setmetatable({ world = world, count = 0, series = {}, explained = setmetatable({}, WEAK_KEYS) }, Profile)
end

---Notes each system's time in the frame that has run. If no page is open, it forgets them all instead.
---@param is_watched boolean
function Profile:after_frame(is_watched)
  local old, new = self.series, {}
  self.count, self.series = self.count + 1, new
  for i = 1, is_watched and math.huge or 0 do
    local name, total = monitor.system_at(self.world, i)
    if not name then
      break
    end
    local ring = old[name] or { total = total, first = self.count + 1 }
    new[name], ring[self.count % FRAMES + 1], ring.total = ring, math.max(total - ring.total, 0), total
  end
end

---Returns the text of a file that defines a function: as the world last read it, or else from the disk.
---@param world kin.World
---@param path string
---@return string?
local function read_source(world, path)
  local watched = monitor.scripts(world).files
  local known = watched and watched.by_path[files.normalize(path)]
  local file = not known and io.open(path, "rb")
  if not file then
    return known and known.text or nil
  end
  local text = file:read "*a"
  file:close()
  return text
end

---Returns the lines around a line of a function, or around its start.
---@param world kin.World
---@param fn any
---@param line? integer
---@param texts table<string, string|false> the files read so far
---@return table?
local function find_source(world, fn, line, texts)
  local info = type(fn) == "function" and debug.getinfo(fn, "S")
  local path = info and info.source:match "^@(.*)"
  if not (info and path) then
    return nil
  end
  texts[path] = texts[path] or read_source(world, path) or false
  line = line or info.linedefined
  local first, lines, number = math.max(line - LINES_AROUND, 1), {}, 0
  for text in ((texts[path] or ""):gsub("^\239\187\191", "") .. "\n"):gmatch "([^\n]*)\n" do
    number = number + 1
    if number > line + LINES_AROUND or not texts[path] then
      break
    end
    lines[#lines + 1] = number >= first and text:gsub("\r$", ""):sub(1, MAX_LINE_BYTES) or nil
  end
  return { file = path, line = line, first = first, lines = lines }
end

---Returns a system's `path`, `reason`, `share` and `source`.
---@private
---@param name string
---@param options? table of its declaration, unless it is written in C
---@param texts table<string, string|false> the files read so far
---@return table
function Profile:explain(name, options, texts)
  local known = self.explained[options]
  if not options then
    return monitor.explain(self.world, name)
  elseif known and monitor.clock() < known.expires then
    return known.values
  end
  local start, values = os.clock(), monitor.explain(self.world, name)
  local expires = monitor.clock() + math.max(EXPLANATION_SECONDS, KEPT_PER_COST * (os.clock() - start))
  values.source = find_source(self.world, options.each or options.update, values.line, texts)
  values.line = nil
  self.explained[options] = { values = values, expires = expires }
  return values
end

---Describes a window of the systems, oldest first, with their milliseconds in each frame since the sample `after`.
---@param breathe fun()
---@param after integer
---@param offset integer
---@param limit integer
---@return table
function Profile:describe(breathe, after, offset, limit)
  local systems, last, texts = {}, self.count, {}
  for i = offset + 1, offset + limit do
    local name, seconds, calls, enabled, paused, phase = monitor.system_at(self.world, i)
    if not name then
      break
    end
    local system = { name = name, seconds = seconds, calls = calls, enabled = enabled, failed = paused, times = {} }
    local position, record = monitor.system(self.world, name)
    system.phase, system.phase_position, system.position = phase, monitor.phase_position(self.world, phase), position
    for key, value in pairs(self:explain(name, record and record.options, texts)) do
      system[key] = value
    end
    local ring = self.series[name]
    for sample = math.max(after + 1, self.count - FRAMES + 1, ring and ring.first or math.huge), last do
      system.times[#system.times + 1] = ring[sample % FRAMES + 1] * 1000
    end
    systems[#systems + 1] = system
    breathe()
  end
  return { systems = systems, sample = last, more = monitor.system_at(self.world, offset + limit + 1) ~= nil }
end

return Profile
