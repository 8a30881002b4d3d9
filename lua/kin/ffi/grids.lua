-- A grid's searches, in a form that stays in a trace. What could raise is left to the binding's methods. See
-- kin.ffi.calls for why the methods are vararg functions.
local ffi = require "ffi"
local core = require "kin.ffi.api"
local states = require "kin.ffi.loop_states"

core.register_module(...)

local type, select = type, select
local cast = ffi.cast --[[@as fun(ctype: ffi.ctype*, value: any): table]]
local api, glue, Loop, take, give_back = core.api, core.glue, states.Loop, states.take, states.give_back
local api_near, api_within, api_nearest = api.find_near, api.find_within, api.find_nearest

local methods, slow_next, refuse = glue.grid_methods()
local slow_near, slow_within, slow_nearest = methods.near, methods.within, methods.nearest

-- An item is an entity and its squared distance. Entities can have died only if the epoch has changed.
-- `advance` returns false instead of calling `refuse`. A trace that began in it would end at that C function, and
-- LuaJIT would then no longer inline `advance` in any loop.
local STEP = [[
local function advance(state)
  local loop = cast(Loop, state)
  local at = loop.next
  if at < loop.count and loop.anchor.epoch ~= loop.stamp then
    at = skip_dead(state)
    if at < 0 then return false end
  end
  if at < loop.count then
    loop.next = at + 1
    return loop.items[2 * at]$distance
  elseif loop.count >= 0 then
    give_back(state)
  end
  return nil
end
return function(state, ...)
  if type(state) ~= "cdata" or not istype(State, state) then return slow_next(state, ...) end
  local e, d2 = advance(state)
  if e then return e$d2 end
  if e == false then refuse(state) end
  return nil
end]]

---@param has_distances boolean
---@return function
local function new_step(has_distances)
  local pieces = { distance = has_distances and ", loop.items[2 * at + 1]" or "", d2 = has_distances and ", d2" or "" }
  return core.generate("grid", core.fill(STEP, pieces), {
    type = type,
    cast = cast,
    istype = ffi.istype,
    State = states.State,
    Loop = Loop,
    give_back = give_back,
    skip_dead = api.skip_dead,
    refuse = refuse,
    slow_next = slow_next,
  })
end

local step_near, step_within = new_step(true), new_step(false)

---Maps each grid that has been used to its dimensions, or to 0 if its world does not use the overlay.
---@type table<any, integer>
local dimensions = setmetatable({}, { __mode = "k" })

---@param grid any
---@return integer?
local function learn(grid)
  local count = glue.grid_dimensions(grid)
  if count then
    dimensions[grid] = count
  end
  return count
end

jit.off(learn)

---Tells whether the call has the numbers of `near`, and no other arguments but `most_extras` after them.
---@param grid any
---@param count integer the number of arguments after the grid
---@param most_extras integer
---@param a any
---@param b any
---@param c any
---@param d any
---@param e any
---@return boolean? matches
---@return number? fourth the fourth number, or 0 in two dimensions
---@return any extra the argument after the numbers
local function read_ball(grid, count, most_extras, a, b, c, d, e)
  local axes = dimensions[grid] or learn(grid)
  if type(a) == "number" and type(b) == "number" and type(c) == "number" then
    if axes == 2 then
      return count <= 3 + most_extras, 0, d
    end
    return axes == 3 and type(d) == "number" and count <= 4 + most_extras, d, e
  end
end

---Runs a search into a state that is large enough, and returns that state. Returns nil if C declines.
---@param grid any
---@param count integer
---@param a any
---@param b any
---@param c any
---@param d any
---@return ffi.cdata*?
local function start_near(grid, count, a, b, c, d)
  local matches, fourth = read_ball(grid, count, 0, a, b, c, d)
  if matches then
    local state = take()
    local found = api_near(grid, state, a, b, c, fourth)
    if found > cast(Loop, state).capacity then
      state = states.new(found)
      found = api_near(grid, state, a, b, c, fourth)
    end
    return found >= 0 and found <= cast(Loop, state).capacity and state or nil
  end
end

function methods.near(grid, ...)
  local state = start_near(grid, select("#", ...), ...)
  if state then
    return step_near, state
  end
  return slow_near(grid, ...)
end

---Works like start_near.
---@param grid any
---@param count integer
---@param a any
---@param b any
---@param c any
---@param d any
---@param e any
---@param f any
---@return ffi.cdata*?
local function start_within(grid, count, a, b, c, d, e, f)
  local axes = dimensions[grid] or learn(grid)
  if axes == 2 and count == 4 then
    e, f = 0, 0
  elseif axes ~= 3 or count ~= 6 or type(e) ~= "number" or type(f) ~= "number" then
    return nil
  end
  if type(a) == "number" and type(b) == "number" and type(c) == "number" and type(d) == "number" then
    local state = take()
    local found = api_within(grid, state, a, b, c, d, e, f)
    if found > cast(Loop, state).capacity then
      state = states.new(found)
      found = api_within(grid, state, a, b, c, d, e, f)
    end
    return found >= 0 and found <= cast(Loop, state).capacity and state or nil
  end
end

function methods.within(grid, ...)
  local state = start_within(grid, select("#", ...), ...)
  if state then
    return step_within, state
  end
  return slow_within(grid, ...)
end

---@param grid any
---@param count integer
---@param a any
---@param b any
---@param c any
---@param d any
---@param e any
---@return integer found 1 or 0, or -1 to leave the call to the binding
---@return number? entity
---@return number? distance_squared
local function find_nearest(grid, count, a, b, c, d, e)
  local matches, fourth, except = read_ball(grid, count, 1, a, b, c, d, e)
  if not matches or type(except) ~= "nil" and type(except) ~= "number" then
    return -1
  end
  local state = take()
  local found, items = api_nearest(grid, state, a, b, c, fourth, except or 0), cast(Loop, state).items
  local entity, distance_squared = items[0], items[1]
  give_back(state)
  return found, entity, distance_squared
end

function methods.nearest(grid, ...)
  local found, entity, distance_squared = find_nearest(grid, select("#", ...), ...)
  if found > 0 then
    return entity, distance_squared
  elseif found == 0 then
    return nil
  end
  return slow_nearest(grid, ...)
end

return methods
