-- Prints what happens in the village.
local kin = require "kin"

local chronicle = {}

---@param number integer
---@return string # as in "100,000"
local function commas(number)
  return (("%d"):format(number):reverse():gsub("%d%d%d", "%0,"):reverse():gsub("^,", ""))
end

---@param world kin.World
---@param ... any the terms of a query
---@return string
local function count(world, ...)
  return commas(world:query(...):count())
end

local ROW = "%6s %10s %9s %9s %9s %9s %9s"

---@param world kin.World
function chronicle.prologue(world)
  print(("A village of %s entities is founded:"):format(commas(world:count())))
  local counts = { count(world, "Villager"), count(world, "House"), count(world, "Rider"), count(world, "Guild") }
  print(("%s villagers, %s houses, %s horses and %s guilds.\n"):format(counts[1], counts[2], counts[3], counts[4]))
  print(ROW:format("year", "villagers", "riders", "births", "weddings", "deaths", "widowed"))
end

---Prints a row of the table, and starts the tally afresh.
---@param world kin.World
---@param year number
function chronicle.decade(world, year)
  local tally = world:resource("tally")
  local function take(event)
    local number = tally[event]
    tally[event] = 0
    return commas(number)
  end
  local living, riding = count(world, "Villager"), count(world, "Mount")
  print(ROW:format(math.floor(year), living, riding, take "births", take "weddings", take "deaths", take "widowed"))
  io.stdout:flush()
end

---@param world kin.World
---@param e kin.Entity
---@return string # as in "Wren (34, baker, rides)"
local function portrait(world, e)
  local facts = { tostring(math.floor(world:get(e, "Life").age)) }
  for guild, member in world:edges(e, "MemberOf") do
    facts[#facts + 1] = (member.rank == "master" and "master " or "") .. world:label(guild):lower():sub(1, -2)
  end
  if world:has(e, "Mount") then
    facts[#facts + 1] = "rides"
  end
  return ("%s (%s)"):format(world:label(e), table.concat(facts, ", "))
end

---Returns the children of `e` and its spouse. They are linked to only one of the two.
---@param world kin.World
---@param e kin.Entity
---@return kin.Entity[]
local function children_of(world, e)
  local spouse = world:get(e, "MarriedTo")
  return world:targets(spouse and world:has(spouse, "Children") and spouse or e, "Children")
end

---@param world kin.World
---@param e kin.Entity
---@param branch string what comes before this line
---@param indent string what comes before the lines below it
local function print_tree(world, e, branch, indent)
  local spouse = world:get(e, "MarriedTo")
  print(branch .. portrait(world, e) .. (spouse and " ♥ " .. portrait(world, spouse) or ""))
  local children = children_of(world, e)
  for i, child in ipairs(children) do
    local last = i == #children
    print_tree(world, child, indent .. (last and "└─ " or "├─ "), indent .. (last and "   " or "│  "))
  end
end

---@param world kin.World
local function print_a_family(world)
  local oldest_first = kin.order(kin.descending(world:type("Life").age))
  for elder in world:query(kin.linked("Children"), kin.none("Parent"), oldest_first):iter() do
    if #world:walk(elder, "Children") >= 8 then
      print("\nA family tree:")
      return print_tree(world, elder, "  ", "  ")
    end
  end
end

---@param world kin.World
local function print_systems(world)
  local stats = world:stats()
  local names = {}
  for name in pairs(stats.systems) do
    names[#names + 1] = name ~= "chronicle" and name or nil
  end
  table.sort(names, function(a, b)
    return stats.systems[a].seconds < stats.systems[b].seconds
  end)
  local runtime = jit and "LuaJIT" or _VERSION
  print(
    ("\nIts systems on %s, with %s entities in %.1f MB:"):format(runtime, commas(stats.entities), stats.bytes / 1e6)
  )
  for _, name in ipairs(names) do
    local system = stats.systems[name]
    print(("  %-16s %6.3f ms a frame   %s"):format(name, 1000 * system.seconds / system.calls, system.path or "Lua"))
  end
end

---@param world kin.World
function chronicle.epilogue(world)
  print_a_family(world)
  print_systems(world)
end

return chronicle
