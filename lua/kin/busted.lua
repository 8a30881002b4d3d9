-- Assertions about worlds for busted: `require "kin.busted"` adds them to luassert.
local assert = require "luassert"
local kin = require((...):match("^(.*)%.busted$")) --[[@as kin]]
local util = require "luassert.util"
local replays = require "kin.reflect.replays"

-- Some releases of LuaJIT miscompile `pairs`, and this module need not be fast.
local jit = package.loaded.jit
if jit then
  jit.off(true, true)
end

local MAX_ITEMS = 16

---Returns an entity's id and label.
---@param world kin.World
---@param e kin.Entity
---@return string
local function name_of(world, e)
  return (world:inspect(e, 1):match "^entity ([^\n]*)")
end

---Registers an assertion that fails with "Expected SUBJECT to REST". `holds` and `explain` take its arguments.
---@param name string
---@param arity integer the number of arguments; one more is the caller's own message
---@param holds fun(...): any
---@param explain fun(...): string, string returns SUBJECT and REST
local function register(name, arity, holds, explain)
  assert:register("assertion", name, function(state, args)
    local result = holds(args[1], args[2], args[3], args[4], args[5]) == true
    if result ~= state.mod then
      local subject, rest = explain(args[1], args[2], args[3], args[4], args[5])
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
  return "entity " .. name_of(world, e), ("have %s.\n%s"):format(world:describe(T).name, world:inspect(e, MAX_ITEMS))
end)

register("linked", 4, function(world, e, T, target)
  return world:related(e, T, target)
end, function(world, e, T, target)
  local claim = ("link to %s by %s"):format(name_of(world, target), world:describe(T).name)
  local entities = world:inspect(e, MAX_ITEMS) .. "\n" .. world:inspect(target, MAX_ITEMS)
  return "entity " .. name_of(world, e), claim .. ".\n" .. entities
end)

---Tells whether a field holds the expected value, which an `f32` field has rounded.
---@param scalar string|string[]|nil
---@param actual any
---@param expected any
---@return boolean
local function holds_value(scalar, actual, expected)
  if scalar == "f32" and type(expected) == "number" then
    return actual == expected or math.abs(actual - expected) <= math.abs(actual) * 2 ^ -24
  elseif type(scalar) == "string" and scalar:find "^f32%[" and type(expected) == "table" and #actual == #expected then
    for i, item in ipairs(expected) do
      if not holds_value("f32", actual[i], item) then
        return false
      end
    end
    return true
  end
  return util.deepcompare(expected, actual, true)
end

---Returns the first name, in alphabetical order, of a field of the link that lacks its value in `values`.
---@param world kin.World
---@param e kin.Entity
---@param T kin.TypeLike
---@param target kin.Entity
---@param values table<string, any>
---@return string?
local function first_difference(world, e, T, target, values)
  local edge = assert(world:edge(e, T, target))
  local record, scalars = kin.copy(edge), world:describe(T).fields
  local first
  for name, value in pairs(values) do
    local _ = edge[name] -- An unknown field raises.
    if not holds_value(scalars[name], record[name], value) and (not first or name < first) then
      first = name
    end
  end
  return first
end

register("linked_with", 5, function(world, e, T, target, values)
  return world:related(e, T, target) and not first_difference(world, e, T, target, values)
end, function(world, e, T, target, values)
  local name = world:related(e, T, target) and first_difference(world, e, T, target, values)
  local wanted = name and ("%s = %s"):format(name, tostring(values[name])) or "these values"
  local claim = ("link to %s by %s with %s"):format(name_of(world, target), world:describe(T).name, wanted)
  return "entity " .. name_of(world, e), claim .. ".\n" .. world:inspect(e, MAX_ITEMS)
end)

register("valid_world", 1, function(world)
  return world:validate()
end, function(world)
  local _, problem = world:validate()
  local e = problem and tonumber(problem:match("%d%d%d%d%d%d%d%d+")) -- an id has at least 8 digits
  local details = e and problem .. "\n" .. world:inspect(e, MAX_ITEMS) or problem
  return "the world", "be valid.\n" .. (details or ("Entities: %d"):format(world:count()))
end)

local disagreement

register("deterministic", 3, function(new_world, frames, dt)
  if type(frames) ~= "number" or frames < 1 or frames % 1 ~= 0 or type(dt) ~= "number" then
    error("assert.deterministic takes new_world, a whole number of frames from 1 on, and dt", 0)
  end
  disagreement = replays(new_world, frames, dt)
  return not disagreement
end, function(_, frames)
  return "the game",
    disagreement and "be deterministic, but " .. disagreement or ("be the same for %d frames."):format(frames)
end)

return assert
