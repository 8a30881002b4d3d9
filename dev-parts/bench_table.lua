-- Times kin beside other libraries on one runtime, and prints a Markdown table with kin's ratios and targets.
-- `./dev bench` runs it, as: bench_table.lua HARNESS RUNTIME [--only A,B] [--with A,B] [--n N] [--seconds S] [--runs R]

local harness, runtime = arg[1], arg[2]

local PEERS = { ["lua5.4"] = "evolved,tiny,concord,luaecs,flecs_lua", luajit = "evolved,tiny,concord" }
PEERS.joff = PEERS.luajit

-- The highest allowed ratio of kin's time to the best peer's, on Lua 5.4 and on LuaJIT.
local PEER_TARGETS = {}
for workloads, limits in pairs {
  ["move move_sparse"] = { 0.04, 0.9 },
  ["logic"] = { 0.05, 0.8 },
  ["follow"] = { 0.1, 0.5 },
  ["spawn spawn_bulk add_remove link link_hooks cascade fan_out"] = { 0.33, 0.5 },
  ["reparent children"] = { 0.5, 0.9 },
  ["get_set destroy"] = { 1.0, 0.9 },
} do
  for workload in workloads:gmatch("%S+") do
    PEER_TARGETS[workload] = ({ ["lua5.4"] = limits[1], luajit = limits[2] })[runtime]
  end
end

-- The highest allowed ratio to bare arrays, which kin is compared with when there are no peers, or the JIT is off.
local PLAIN_TARGETS = runtime == "luajit" and { move = 2 } or { move = 0.1, logic = 0.1 }

---@param message string
local function fail(message)
  io.stderr:write("dev: ", message, "\n")
  os.exit(1)
end

---@param list string
---@return string[]
local function split(list)
  local words = {}
  for word in list:gmatch("[^,]+") do
    words[#words + 1] = word
  end
  return words
end

---@return table<string, string>
local function read_options()
  local peers = os.getenv("PEERS") and PEERS[runtime] or ""
  local options = { only = "", with = "plain," .. peers, n = "100000", seconds = "0.3", runs = "1" }
  for i = 3, #arg, 2 do
    local key = arg[i]:match("^%-%-(.*)")
    if not (options[key] and arg[i + 1] and arg[i + 1]:match("^[%w_.,]*$")) then
      fail("bench takes --only WORKLOAD,... --with ADAPTER,... --n N --seconds S --runs R")
    end
    options[key] = arg[i + 1]
  end
  return options
end

local options = read_options()
local adapters = split("kin," .. options.with)

---@param command string
---@return string output
local function output_of(command)
  -- LuaJIT's close hides the exit status.
  local pipe = assert(io.popen(command .. " && echo ok"))
  local output = pipe:read("*a"):match("^(.*)ok\n$")
  pipe:close()
  return output or fail("this failed: " .. command) --[[@as string]]
end

---@class dev.BenchRow
---@field workload string
---@field ns table<string, number> for each entity, by adapter
---@field size table<string, number>

---Keeps each cell's best time. The adapters take turns, so that a noisy minute does not fall on one alone.
---@return dev.BenchRow[]
local function measure()
  local rows, by_workload = {}, {}
  local arguments = ("%s --n %s --seconds %s"):format(options.only:gsub(",", " "), options.n, options.seconds)
  for _ = 1, tonumber(options.runs) or 1 do
    for _, adapter in ipairs(adapters) do
      local output = output_of(("$KIN_LUA '%s/run.lua' %s %s"):format(harness:gsub("'", [['\'']]), adapter, arguments))
      for workload, size, ns in output:gmatch("\t([%w_]+)\t(%d+)\t([%d.]+)\t") do
        if not by_workload[workload] then
          by_workload[workload] = { workload = workload, ns = {}, size = {} }
          rows[#rows + 1] = by_workload[workload]
        end
        local row = by_workload[workload]
        if tonumber(ns) < (row.ns[adapter] or math.huge) then
          row.ns[adapter], row.size[adapter] = tonumber(ns), tonumber(size)
        end
      end
    end
  end
  return rows
end

---@param ns number?
---@return string
local function format_time(ns)
  return ns and (ns < 10 and "%.2f" or ns < 100 and "%.1f" or "%.0f"):format(ns) or "-"
end

---@param row dev.BenchRow
---@return number?
local function best_peer(row)
  local best
  for adapter, ns in pairs(row.ns) do
    if adapter ~= "kin" and adapter ~= "plain" then
      best = math.min(best or ns, ns)
    end
  end
  return best
end

---@param cells string[]
local function print_row(cells)
  local line = ("| %-11s |"):format(cells[1])
  for i = 2, #cells do
    line = line .. (" %9s |"):format(cells[i])
  end
  print(line)
end

local has_peers = #split((options.with:gsub("plain", ""))) > 0
local against_peers = has_peers and runtime ~= "joff"

local function print_header()
  local header, rule = split("ns/entity," .. table.concat(adapters, ",") .. ",C loop"), { ("-"):rep(11) }
  header[#header + 1] = against_peers and "kin/best" or "kin/plain"
  header[#header + 1] = "target"
  header[#header + 1] = "met"
  for i = 2, #header do
    rule[i] = ("-"):rep(8) .. ":"
  end
  print_row(header)
  print_row(rule)
end

local rows = measure()
local native = tonumber(output_of('"$KIN_BUILD_DIR/bench/native_move" ' .. options.n):match("^%S+"))
local shrunk = false

print(("\n%s, %s entities:\n"):format(runtime == "joff" and "luajit -joff" or runtime, options.n))
print_header()
for _, row in ipairs(rows) do
  local cells = { row.workload }
  for _, adapter in ipairs(adapters) do
    local smaller = row.ns[adapter] and row.size[adapter] < row.size.kin
    cells[#cells + 1] = format_time(row.ns[adapter]) .. (smaller and "*" or "")
    shrunk = shrunk or smaller
  end
  local rival = against_peers and best_peer(row) or not against_peers and row.ns.plain
  local ratio = rival and row.ns.kin / rival
  local target = ratio and (against_peers and PEER_TARGETS or PLAIN_TARGETS)[row.workload]
  cells[#cells + 1] = format_time(row.workload == "move" and native or nil)
  cells[#cells + 1] = ratio and (ratio < 0.1 and "%.3f" or "%.2f"):format(ratio) or "-"
  cells[#cells + 1] = target and ("%g"):format(target) or "-"
  cells[#cells + 1] = target and (ratio <= target and "yes" or "NO") or "-"
  print_row(cells)
end
if shrunk then
  print("\n\\* measured at a tenth of the size, since it is too slow for the whole")
end
