-- Plays the colony for a long time, and prints its memory and its slowest frames. README.md explains the columns.
-- Usage: run.lua [--minutes 60] [--units 1000] [--runs 1]
local here = arg[0]:match("^(.*[/\\])") or "./"
local Player = dofile(here .. "player.lua")
if jit and jit.opt then
  jit.opt.start("maxtrace=16000", "maxmcode=32768")
end

local PERIODS, WARM_PERIODS = 12, 2 -- of an hour, the first ten minutes are the warm-up
local MAX_GROWTH, MAX_RATIO = 0.1, 3
local BEAT = 30 -- frames, after which the colony's timers and the churn repeat
local SHOWN_FRAMES = 10

---@return { minutes: number, units: integer, runs: integer }
local function read_options()
  local options = { minutes = 60, units = 1000, runs = 1 }
  for i = 1, #arg, 2 do
    local key, value = arg[i]:match("^%-%-(.*)"), tonumber(arg[i + 1] or "")
    if not (options[key] and value and value >= (key == "minutes" and 0.1 or 1)) then
      io.stderr:write("soak takes --minutes M (0.1 or more), --units N and --runs R\n")
      os.exit(1)
    end
    options[key] = key == "minutes" and value or math.floor(value)
  end
  return options
end

local options = read_options()
local period_frames = math.floor(options.minutes * 60 * Player.RATE / PERIODS + 0.5)

-- These arrays are indexed by frame. They have their full size from the start, so that they do not count as growth.
local seconds, compiling, collecting, beats, interruptions = {}, {}, {}, {}, {}
for frame = 1, PERIODS * period_frames do
  seconds[frame], collecting[frame], beats[frame], interruptions[frame] = math.huge, math.huge, 0, false
  compiling[frame] = 0
end

-- LuaJIT reports when it starts a trace, and when it finishes or abandons one.
local compiler_seconds = 0
if jit then
  local started = 0
  ---@diagnostic disable-next-line: undefined-field
  jit.attach(function(event)
    if event == "start" then
      started = os.clock()
    elseif event == "stop" or event == "abort" then
      compiler_seconds = compiler_seconds + os.clock() - started
    end
  end, "trace")
end

---@return number bytes
local function lua_bytes()
  collectgarbage()
  collectgarbage()
  return collectgarbage("count") * 1024
end

---Measures Lua's heap. This drops LuaJIT's traces, so the next frame must be one whose reload would drop them anyway.
---@return number bytes
---@return number trace_bytes the part that is traces, or that only traces keep alive
local function measure_heap()
  local bytes = lua_bytes()
  if jit then
    jit.flush()
  end
  return bytes, bytes - lua_bytes()
end

---Times one frame. The collector does the work that the frame has made for it afterwards, so that it is timed apart.
---@param player soak.Player
---@param frame integer
local function time_frame(player, frame)
  local start, compiled = os.clock(), compiler_seconds
  interruptions[frame] = player:interrupt(frame, frame % period_frames == 1) or false
  collectgarbage("stop")
  local held = collectgarbage("count")
  player:play_frame()
  local played = os.clock()
  if played - start < seconds[frame] then
    seconds[frame], compiling[frame] = played - start, compiler_seconds - compiled
  end
  collectgarbage("step", math.max(1, math.ceil(collectgarbage("count") - held)))
  collecting[frame] = math.min(collecting[frame], os.clock() - played)
  beats[frame] = player.frame % BEAT
end

---@param values number[]
---@return number
local function median(values)
  table.sort(values)
  return values[math.ceil(#values / 2)] or 0
end

---@class soak.SlowFrame
---@field frame integer
---@field ratio number its time over the median, less what its turn of the game's timers usually adds
---@field is_compiling boolean whether it would not be slow without the time of LuaJIT's compiler

---@class soak.Period
---@field median number seconds, as are the next three
---@field slowest number of the frames with no save, load or reload
---@field collecting number the most for one frame
---@field interrupted number the slowest frame with a save, load or reload
---@field slow soak.SlowFrame[]

---@param first integer
---@param last integer
---@return soak.Period
local function summarise(first, last)
  local period, all, by_beat, usual = { slowest = 0, collecting = 0, interrupted = 0, slow = {} }, {}, {}, {}
  for frame = first, last do
    if interruptions[frame] then
      period.interrupted = math.max(period.interrupted, seconds[frame])
    else
      period.slowest = math.max(period.slowest, seconds[frame])
    end
    period.collecting = math.max(period.collecting, collecting[frame])
    by_beat[beats[frame]] = by_beat[beats[frame]] or {}
    table.insert(by_beat[beats[frame]], seconds[frame])
    table.insert(all, seconds[frame])
  end
  period.median = median(all)
  for beat, times in pairs(by_beat) do
    usual[beat] = math.max(median(times), period.median)
  end
  for frame = first, last do
    local ratio = 1 + (seconds[frame] - usual[beats[frame]]) / period.median
    if ratio > MAX_RATIO and not interruptions[frame] then
      local is_compiling = ratio - compiling[frame] / period.median <= MAX_RATIO
      table.insert(period.slow, { frame = frame, ratio = ratio, is_compiling = is_compiling })
    end
  end
  return period
end

---@param slow soak.SlowFrame[]
---@return integer
local function count_compiling(slow)
  local count = 0
  for _, frame in ipairs(slow) do
    count = count + (frame.is_compiling and 1 or 0)
  end
  return count
end

local HEADER = "minute  entities  core KB   Lua KB  traces KB  B/entity"
  .. "  median  slowest  slow  compiling  collector  interrupted"
local ROW = "%6.1f %9.0f %8.0f %8.0f %10.0f %9.1f %7.2f %8.2f %5d %10d %10.2f %12.2f"

---Plays the whole time once.
---@param prints boolean
---@return number growth the most that the memory for each entity has grown by since the warm-up, as a share
---@return number growth_without_traces
---@return soak.SlowFrame[] slow those after the warm-up
local function play(prints)
  local before, traces_before = measure_heap()
  local baseline = before - traces_before
  local player = Player.new(here .. "../colony/game.lua", options.units)
  local settled, growth, slow = 0, 0, {}
  local settled_without_traces, growth_without_traces = 0, 0
  for index = 1, PERIODS do
    local first, last = (index - 1) * period_frames + 1, index * period_frames
    local entities = 0
    for frame = first, last do
      time_frame(player, frame)
      entities = entities + player.world:count() / period_frames
    end
    local period, stats = summarise(first, last), player.world:stats()
    local heap, traces = measure_heap()
    heap = heap - baseline - (player.saved and #player.saved.snapshot or 0)
    local each = (stats.bytes + heap) / entities
    local each_without_traces = each - traces / entities
    if index == WARM_PERIODS then
      settled, settled_without_traces = each, each_without_traces
    elseif index > WARM_PERIODS then
      growth_without_traces = math.max(growth_without_traces, each_without_traces / settled_without_traces - 1)
      growth = math.max(growth, each / settled - 1)
      for _, frame in ipairs(period.slow) do
        table.insert(slow, frame)
      end
    end
    if prints then
      -- stylua: ignore
      print(ROW:format(last / Player.RATE / 60, entities, stats.bytes / 1024, heap / 1024, traces / 1024, each,
        period.median * 1e3, period.slowest * 1e3, #period.slow, count_compiling(period.slow),
        period.collecting * 1e3, period.interrupted * 1e3))
      io.stdout:flush()
    end
  end
  assert(player.world:validate())
  player.world:close()
  return growth, growth_without_traces, slow
end

print(("%d units for %g minutes; times are in ms."):format(options.units, options.minutes))
for _ = 2, options.runs do
  play(false)
end
print(HEADER)
local growth, growth_without_traces, slow = play(true)

table.sort(slow, function(a, b)
  return a.ratio > b.ratio
end)
for i = 1, math.min(#slow, SHOWN_FRAMES) do
  local frame = slow[i].frame
  local line =
    "Frame %d, at %.2f s, took %.2f ms (%.2f compiling): %.1f times the median, apart from the game's timers."
  print(line:format(frame, frame / Player.RATE, seconds[frame] * 1e3, compiling[frame] * 1e3, slow[i].ratio))
end
print(("After the first %.3g minutes:"):format(options.minutes * WARM_PERIODS / PERIODS))
local memory = "  memory for each entity grew by under %g%%: %s (%.1f%% at most)"
print(memory:format(MAX_GROWTH * 100, growth < MAX_GROWTH and "yes" or "NO", growth * 100))
if jit then
  print(("    without LuaJIT's traces it grew by %.1f%% at most"):format(growth_without_traces * 100))
end
local frames = "  no frame without a save, load or reload took over %g times the median: %s (%d did)"
print(frames:format(MAX_RATIO, #slow == 0 and "yes" or "NO", #slow))
if jit then
  print(("    without the time of LuaJIT's compiler, %d did"):format(#slow - count_compiling(slow)))
end
