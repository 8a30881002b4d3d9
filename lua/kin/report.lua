-- The table that `kin run --stats` prints. It is not part of kin's API.

---Returns the path, followed by why entities leave the vector path, if they do.
---@param system kin.SystemStats
---@return string
local function describe_path(system)
  if not system.reason then
    return system.path
  end
  local text = system.line and ("line %d: %s"):format(system.line, system.reason) or system.reason
  if system.path == "mixed" or (system.share > 0 and system.share < 1) then
    text = ("%s (%.3g%% of entities leave the vector path)"):format(text, 100 * system.share)
  end
  return ("%-11s  %s"):format(system.path, text)
end

---Returns a world's totals, and a row for each system, the slowest first.
---@param world kin.World
---@return string
return function(world)
  local stats = world:stats()
  local names, width = {}, #"system"
  for name in pairs(stats.systems) do
    names[#names + 1] = name
    width = math.max(width, #name)
  end
  table.sort(names, function(a, b)
    local first, second = stats.systems[a].seconds, stats.systems[b].seconds
    return first > second or first == second and a < b
  end)

  local lines = { ("frames: %d, entities: %d, MiB: %.1f\n"):format(stats.frame, stats.entities, stats.bytes / 2 ^ 20) }
  local function add_row(name, ...)
    lines[#lines + 1] = name .. (" "):rep(width - #name) .. ("  %8s  %10s  %9s  %s\n"):format(...)
  end
  add_row("system", "calls", "total ms", "ms/call", "path")
  for _, name in ipairs(names) do
    local system = stats.systems[name]
    local total = system.seconds * 1000
    local each = total / math.max(system.calls, 1)
    add_row(name, ("%d"):format(system.calls), ("%.2f"):format(total), ("%.3f"):format(each), describe_path(system))
  end
  return table.concat(lines)
end
