-- Times each system of the games on kin and on tiny-ecs, which take the same frames in turn. A ratio is kin's time over
-- tiny-ecs's, from the least sample of each. Exits with 1 if their checksums differ. Without $PEERS, kin runs alone.
-- Usage: run.lua [--n N] [--only PATTERN] [GAME.lua...]
local here = arg[0]:match("^(.*[/\\])") or "./"
local SAMPLE, BUDGET, WARM = 0.008, 0.30, 0.12 -- processor seconds: one sample of both, all samples, the warm-up
local WRONG = "WRONG CHECKSUM"
local has_peer = os.getenv("PEERS") ~= nil
if jit and jit.opt then
  jit.opt.start("maxtrace=16000", "maxmcode=32768")
end

local n, only, games = 5000, "", {}
local at = 1
while arg[at] do
  if arg[at] == "--n" then
    n, at = assert(tonumber(arg[at + 1])), at + 1
  elseif arg[at] == "--only" then
    only, at = arg[at + 1], at + 1
  else
    games[#games + 1] = arg[at]
  end
  at = at + 1
end
if #games == 0 then
  for name in ("platformer arena factory flyer"):gmatch("%S+") do
    games[#games + 1] = here .. name .. ".lua"
  end
end

local function load_game(path)
  local kit = dofile(here .. "kit.lua")
  return assert(loadfile(path))(kit), kit
end
local function build(path, index, side)
  local systems, kit = load_game(path)
  return kit[side](systems[index], n)
end

local seed = 0
local function both(a, b, frames)
  seed = seed + 1
  math.randomseed(seed)
  local t0 = os.clock()
  for _ = 1, frames do
    a()
  end
  local t1 = os.clock()
  math.randomseed(seed)
  local t2 = os.clock()
  for _ = 1, frames do
    b()
  end
  return (t1 - t0) / frames, (os.clock() - t2) / frames
end
if jit then
  jit.off(both)
end

local function least_times(tiny_step, kin_step)
  local began, frames = os.clock(), 1
  repeat
    local a, b = both(tiny_step, kin_step, frames)
    frames = math.max(1, math.min(frames * 2, math.floor(SAMPLE / (a + b + 1e-9))))
  until os.clock() - began > WARM
  local tiny, own, rounds = math.huge, math.huge, 0
  began = os.clock()
  repeat
    local a, b = both(tiny_step, kin_step, frames)
    tiny, own, rounds = math.min(tiny, a), math.min(own, b), rounds + 1
  until rounds >= 5 and os.clock() - began > BUDGET
  return tiny, own
end

local function nothing() end

---Times one system. Without a peer, the time of tiny-ecs means nothing.
---@return number own seconds for a frame
---@return number tiny
---@return string path
---@return string note
local function measure(game, index)
  if jit then
    jit.flush()
  end
  local tiny_step, tiny_checksum = nothing, nil
  if has_peer then
    tiny_step, tiny_checksum = build(game, index, "build_tiny")
  end
  local kin_step, kin_checksum, tools = build(game, index, "build_kin")
  collectgarbage()
  local tiny, own = least_times(tiny_step, kin_step)
  local path, line, reason = tools.explain()
  local note = reason and ("line %s: %s"):format(line, reason) or ""
  if tiny_checksum then
    math.randomseed(1)
    local expected = tiny_checksum()
    math.randomseed(1)
    local agrees = math.abs(kin_checksum() - expected) < 1e-4
    note = agrees and note or WRONG
  end
  tools.close()
  return own, tiny, path, note
end

local count, logs, worst, all_kin, all_tiny, wrong = 0, 0, 0, 0, 0, 0
local peer_columns = has_peer and (" %9s %6s"):format("tiny ns", "ratio") or ""
print(("%-27s %-11s %9s%s"):format("system", "path", "kin ns", peer_columns))
for _, game in ipairs(games) do
  for index, system in ipairs((load_game(game))) do
    local name = game:match("(%w+)%.lua$") .. "/" .. system.name
    if name:find(only) then
      local own, tiny, path, note = measure(game, index)
      peer_columns = has_peer and (" %9.2f %6.2f"):format(tiny / n * 1e9, own / tiny) or ""
      print(("%-27s %-11s %9.2f%s  %s"):format(name, path, own / n * 1e9, peer_columns, note))
      count, logs, worst = count + 1, logs + math.log(own / tiny), math.max(worst, own / tiny)
      all_kin, all_tiny, wrong = all_kin + own, all_tiny + tiny, wrong + (note == WRONG and 1 or 0)
    end
  end
end
if count == 0 then
  io.stderr:write(("no system matches '%s'\n"):format(only))
  os.exit(1)
end
if has_peer then
  local summary = "speed-up %.2f (geometric mean), worst ratio %.2f, ratio of summed times %.2f, wrong checksums %d"
  print(summary:format(math.exp(-logs / count), worst, all_kin / all_tiny, wrong))
else
  print(("summed times %.2f ns an entity; set PEERS to compare with tiny-ecs"):format(all_kin / n * 1e9))
end
os.exit(wrong == 0 and 0 or 1)
