-- world:edge and world:edges, in a form that stays in a trace. What could raise is left to the binding's methods. See
-- kin.ffi.calls for why the methods are vararg functions.
local ffi = require "ffi"
local bit = require "bit"
local native = require "kin.native"
local core = require "kin.ffi.api"
local fields = require "kin.ffi.fields"
local keys = require "kin.ffi.keys"
local refs = require "kin.ffi.refs"
local states = require "kin.ffi.loop_states"

core.register_module(...)

local type, select, band, rshift, tobit = type, select, bit.band, bit.rshift, bit.tobit
local cast = ffi.cast --[[@as fun(ctype: ffi.ctype*, value: any): table]]
local api, glue, constants, slow, in_worker = core.api, core.glue, core.constants, native.world, core.in_worker
local api_find_edge, api_list_edges = api.find_edge, api.list_edges
local key_of, find, ctypes, Loop, take = keys.get, keys.find, refs.ctypes, states.Loop, states.take

local LINK, CHUNK_BITS = core.C.KIN_FFI_LINK, constants.KIN_CHUNK_BITS
local READ, WRITE = constants.KIN_MAY_READ_OTHERS, constants.KIN_MAY_WRITE_OTHERS
local READ_RECORDS = constants.KIN_MAY_READ_LINK_RECORDS
local read_target = fields.readers[LINK]

---Returns the number of the ctype of the edge refs that the caller gets, or 0 if they must be ordinary ones.
---@param key kin.ffi.Key
---@param world_key kin.ffi.Key
---@return integer
local function ctype_number(key, world_key)
  if not in_worker then
    return key.edge
  end
  local access = world_key.access
  local permits = key.type < access.permit_count and access.permits[key.type] or 0
  return band(permits, WRITE) ~= 0 and key.edge or band(permits, READ_RECORDS) ~= 0 and key.asking_edge or 0
end

---Returns the block of a record, or nil if a finalizer has changed the world since its epoch was `now`.
---@param anchor table
---@param now number
---@param pool table
---@param record integer
---@return ffi.cdata*?
local function block_of(anchor, now, pool, record)
  if anchor.epoch == now then
    local blocks = pool.blocks
    if anchor.epoch == now then
      return blocks[rshift(record, CHUNK_BITS)]
    end
  end
end

---@param world kin.World
---@param e any
---@param T any
---@param target any
---@return boolean? done
---@return ffi.cdata*? edge
local function find_edge(world, e, T, target)
  local key, now, world_key = key_of(world, T)
  local Edge = key and type(e) == "number" and ctypes[ctype_number(key, world_key)]
  if not (key and Edge) then
    return false
  elseif type(target) == "nil" and key.form == LINK then
    local block, at = find(key, now, world_key, e, READ)
    if not block then
      return block == false and e ~= 0
    end
    target = select(2, read_target(key, now, world_key, block, at))
  end
  local record = type(target) == "number" and api_find_edge(key, e, target) or -2
  local block = record >= 0 and block_of(world_key.anchor, now, key.pool, record)
  if block then
    return true, Edge(block, world_key.anchor_address, now, e, key.tag, tobit(record), 0, target)
  end
  return record == -1
end

local function edge(world, e, T, ...)
  local done, ref = find_edge(world, e, T, (...))
  if done then
    return ref
  end
  return slow.edge(world, e, T, ...)
end

-- An item is a target and the number of its record. Links can have changed only if the epoch has. `advance` returns
-- false to leave the step to the binding. A state of another ctype's loop, which a script could pass, counts as ended.
local STEP = [[
local function advance(state)
  local loop = cast(Loop, state)
  if loop.edge ~= $number or loop.count < 0 then return nil end
  local anchor, at = loop.anchor, loop.next
  local now = anchor.epoch
  if now ~= loop.stamp then
    at = skip_unlinked(state)
    if at < 0 then return false end
  end
  if at >= loop.count then
    give_back(state)
    return nil
  end
  local target, record = loop.items[2 * at], loop.items[2 * at + 1]
  $give
end
return function(state, ...)
  if type(state) ~= "cdata" or not istype(State, state) then return next_edge(state, ...) end
  local target$edge = advance(state)
  if target then return target$edge elseif target == nil then return nil end
  return step_edges(state)
end]]

local GIVE_TARGET = "loop.next = at + 1; return target"
local GIVE_EDGE = [[
  local block = block_of(anchor, now, loop.pool, record)
  if not block then return false end
  loop.next = at + 1
  return target, Edge(block, cast(Address, anchor), now, loop.holder, loop.tag, tobit(record), 0, target)]]

---The iterator functions, by the number of the ctype of their refs. That of number 0 gives no refs.
---@type table<integer, function>
local steps = {}

---@param number integer
---@return function
local function new_step(number)
  local Edge = ctypes[number]
  local pieces = { number = number, give = Edge and GIVE_EDGE or GIVE_TARGET, edge = Edge and ", edge" or "" }
  steps[number] = core.generate("edges", core.fill(STEP, pieces), {
    type = type,
    cast = cast,
    tobit = tobit,
    istype = ffi.istype,
    Address = ffi.typeof("intptr_t"),
    State = states.State,
    Loop = Loop,
    Edge = Edge,
    block_of = block_of,
    give_back = states.give_back,
    skip_unlinked = api.skip_unlinked,
    step_edges = glue.step_edges,
    next_edge = glue.next_edge,
  })
  return steps[number]
end

jit.off(new_step)

---Returns the iterator function and the state of a new loop, or nil to leave the call to the binding.
---@param world kin.World
---@param e any
---@param T any
---@return function? step
---@return ffi.cdata*? state
local function start_loop(world, e, T)
  local key, _, world_key = key_of(world, T)
  local number = key and type(e) == "number" and ctype_number(key, world_key)
  if not (key and number) or number == 0 and key.pool ~= nil then
    return nil
  end
  local step, state = steps[number] or new_step(number), take()
  local needed = api_list_edges(key, e, number, state)
  if needed > cast(Loop, state).capacity then
    state = states.new(needed)
    needed = api_list_edges(key, e, number, state)
  end
  if needed >= 0 and needed <= cast(Loop, state).capacity then
    return step, state
  end
end

local function edges(world, e, T, ...)
  local step, state = start_loop(world, e, T)
  if step then
    return step, state
  end
  return slow.edges(world, e, T, ...)
end

---Replaces the two methods in a world's table of methods.
---@param methods table
return function(methods)
  methods.edge, methods.edges = edge, edges
end
