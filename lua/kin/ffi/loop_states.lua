-- The states of loops whose items C lists when they start, such as those of grid:near. A loop that runs to its end
-- gives its state back for reuse, and so makes no garbage. One that is left early leaves it to the collector.
local ffi = require "ffi"
local core = require "kin.ffi.api"

core.register_module(...)

local FIRST_CAPACITY, MAX_SPARE_CAPACITY, MAX_SPARES = 24, 8192, 16

-- A state holds a kin_ffi_loop. Scripts can see it, so it is declared as words that they can neither read nor write.
local State = ffi.typeof("struct { const struct __attribute__((aligned(8))) { int : 32, : 32; } words[?]; }")
local Loop = ffi.typeof("kin_ffi_loop *")
local HEADER = ffi.offsetof("kin_ffi_loop", "items") / ffi.sizeof("double")
local cast = ffi.cast --[[@as fun(ctype: ffi.ctype*, value: any): table]]

local spares, spare_count = {}, 0

local states = { State = State, Loop = Loop }

---Returns a new state with room for at least `count` items.
---@param count integer
---@return ffi.cdata*
local function new(count)
  local capacity = count + count
  local state = State(HEADER + 2 * capacity)
  cast(Loop, state).capacity = capacity
  return state
end
states.new = new

---Returns a state that no loop is using.
---@return ffi.cdata*
function states.take()
  local count = spare_count
  local state = spares[count]
  -- A finalizer may have taken the state meanwhile.
  if state and spare_count == count then
    spare_count, spares[count] = count - 1, false
    return state
  end
  return (new(FIRST_CAPACITY / 2))
end

---Keeps a state that is not in use, or whose loop has ended, for a later loop.
---@param state ffi.cdata*
function states.give_back(state)
  local loop = cast(Loop, state)
  loop.count = -1
  if spare_count < MAX_SPARES and loop.capacity <= MAX_SPARE_CAPACITY then
    spare_count = spare_count + 1
    spares[spare_count] = state
  end
end

return states
