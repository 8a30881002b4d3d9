-- Assertions about worlds for busted: `require "kin.busted"` adds them to luassert.
local assert = require "luassert"

-- Some releases of LuaJIT miscompile `pairs`, and this module need not be fast.
local jit = package.loaded.jit
if jit then
  jit.off(true, true)
end

local MAX_ITEMS = 16
local MAX_DEPTH = 4

---@param value any
---@return string
local function show_plain(value)
  if type(value) == "string" then
    return ("%q"):format(value)
  end
  return type(value) == "number" and ("%.14g"):format(value) or tostring(value)
end

---Formats a value on one line with sorted keys, and abbreviates long or deep tables.
---@param value any
---@param depth integer
---@return string
local function show(value, depth)
  if type(value) ~= "table" then
    return show_plain(value)
  elseif depth > MAX_DEPTH then
    return "{ ... }"
  end
  local items, named = {}, {}
  for index, item in ipairs(value) do
    items[index] = show(item, depth + 1)
  end
  for key, item in pairs(value) do
    if not items[key] then
      named[#named + 1] = ("%s = %s"):format(tostring(key), show(item, depth + 1))
    end
  end
  table.sort(named)
  for _, item in ipairs(named) do
    items[#items + 1] = item
  end
  if #items > MAX_ITEMS and depth > 1 then
    return ("{ %s, and %d more }"):format(table.concat(items, ", ", 1, MAX_ITEMS), #items - MAX_ITEMS)
  end
  return #items == 0 and "{}" or "{ " .. table.concat(items, ", ") .. " }"
end

---@param world kin.World
---@param e kin.Entity
---@return string
local function show_entity(world, e)
  if world:alive(e) then
    return show_plain(e) .. " = " .. show(world:dump(e), 1)
  end
  return show_plain(e) .. (world:status(e) == "not_loaded" and " is not loaded" or " is not alive")
end

---Registers an assertion that fails with "Expected SUBJECT to REST". `holds` and `explain` take its arguments.
---@param name string
---@param arity integer the number of arguments; one more is the caller's own message
---@param holds fun(...): any
---@param explain fun(...): string, string returns SUBJECT and REST
local function register(name, arity, holds, explain)
  assert:register("assertion", name, function(state, args)
    local result = holds(args[1], args[2], args[3], args[4]) == true
    if result ~= state.mod then
      local subject, rest = explain(args[1], args[2], args[3], args[4])
      local text = ("Expected %s %s %s"):format(subject, state.mod and "to" or "not to", rest)
      local own = args[arity + 1] or rawget(state, "failure_message")
      state.failure_message = own and tostring(own) .. "\n" .. text or text
    end
    return result
  end, "assertion.kin", "assertion.kin")
end

register("has_component", 3, function(world, e, T)
  return world:has(e, T)
end, function(world, e, T)
  return "entity " .. show_plain(e), ("have %s.\nEntity %s"):format(world:describe(T).name, show_entity(world, e))
end)

register("linked", 4, function(world, e, T, target)
  return world:related(e, T, target)
end, function(world, e, T, target)
  local claim = ("link to %s by %s"):format(show_plain(target), world:describe(T).name)
  local entities = ("Entity %s\nTarget %s"):format(show_entity(world, e), show_entity(world, target))
  return "entity " .. show_plain(e), claim .. ".\n" .. entities
end)

register("valid_world", 1, function(world)
  return world:validate()
end, function(world)
  local _, problem = world:validate()
  local e = problem and tonumber(problem:match("%d%d%d%d%d%d%d%d+")) -- an id has at least 8 digits
  local details = e and problem .. "\nEntity " .. show_entity(world, e) or problem
  return "the world", "be valid.\n" .. (details or ("Entities: %d"):format(world:count()))
end)

return assert
