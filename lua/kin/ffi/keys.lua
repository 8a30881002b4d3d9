-- Looks up keys (kin_ffi_key), and finds an entity's block with one. Both normally only load from memory, since after a
-- call into C a trace would have to allocate every ref that is still in use.
local ffi = require "ffi"
local bit = require "bit"
local core = require "kin.ffi.api"
local fields = require "kin.ffi.fields"
local refs = require "kin.ffi.refs"

core.register_module(...)

local type, floor, cast = type, math.floor, ffi.cast
local band, bor, bxor, lshift, rshift = bit.band, bit.bor, bit.bxor, bit.lshift, bit.rshift
local arshift, bnot = bit.arshift, bit.bnot
local glue, renew, constants = core.glue, core.api.renew, core.constants
local C, in_worker = core.C, core.in_worker
local OK = C.KIN_FFI_OK
local Key, Words = ffi.typeof("kin_ffi_key"), ffi.typeof("const int32_t *")
local EMPTY_BLOCK = cast("intptr_t", glue.empty_block) --[[@as integer]]

local SLOT_MASK, CHUNK_BITS, INDEX_MASK =
  constants.KIN_MAX_SLOTS - 1, constants.KIN_CHUNK_BITS, constants.KIN_CHUNK_SLOTS - 1
local NOT_DYING, ENTITY_LIMIT = bit.bnot(constants.KIN_STATE_DYING), constants.KIN_ENTITY_LIMIT
local STATE_SCALE = constants.KIN_MAX_SLOTS / 2 ^ constants.KIN_STATE_SHIFT

---A kin_ffi_key.
---@alias kin.ffi.Key table<string, any>

---What the overlay knows of a world. It is a value in the weak-keyed table `worlds`, and must not refer to its world:
---LuaJIT has no ephemerons, so the world would never be collected.
---@class kin.ffi.World
---@field world_key kin.ffi.Key shared by all types, so that a trace reads the world's state only once
---@field keys table<any, kin.ffi.Key> by handle or name

local WEAK_KEYS = { __mode = "k" }

---Maps each world to what is known of it, or to false if the world does not use the overlay.
---@type table<any, kin.ffi.World|false>
local worlds = setmetatable({}, WEAK_KEYS)

---@param world any
---@return kin.ffi.World|false|nil
local function learn_world(world)
  local overlaid, world_key = glue.is_overlaid(world), Key()
  if overlaid ~= nil then
    worlds[world] = overlaid
      and glue.fill_key(world_key, world)
      and { world_key = world_key, keys = setmetatable({}, WEAK_KEYS) }
  end
  return worlds[world]
end

---@param known kin.ffi.World
---@param world any
---@param T any
local function learn_type(known, world, T)
  local key = Key() --[[@as table]]
  local filled, layout = glue.fill_key(key, world, T)
  if filled and key.form == C.KIN_FFI_ENUM then
    fields.set_names(key, layout)
    layout = nil
  end
  if filled then
    key.reader = layout and fields.reader_of_refs(layout) or key.form
    key.asking_reader = in_worker and layout and fields.reader_of_refs(layout, true) or C.KIN_FFI_OTHER
    local edges = glue.edge_layout(world, T)
    key.edge = edges and refs.number_of(edges, "write") or 0
    key.asking_edge = in_worker and edges and refs.number_of(edges, "ask") or 0
    known.keys[T] = key
  end
end

-- These two functions call the C API, which cannot be traced. If either got a trace of its own, every later trace that
-- calls it would end there.
jit.off(learn_world)
jit.off(learn_type)

local keys = {}

---Returns the world's own key, and the epoch at which it was usable. Returns nil to leave the call to the binding.
---@param world any
---@return kin.ffi.Key? world_key
---@return any now a number, if there is a key
---@return kin.ffi.World? known
local function open(world)
  ---@type kin.ffi.World|false|nil
  local known = worlds[world]
  if known == nil then
    known = learn_world(world)
  end
  if not known then
    return nil
  end
  local world_key = known.world_key
  local anchor, layout = world_key.anchor, world_key.layout
  local now = anchor.epoch
  if
    anchor.session == world_key.session
      and anchor.epoch == now
      and bor(layout.guard, bxor(layout.era, world_key.era)) == 0
    or renew(world_key) == OK
  then
    return world_key, now, known
  end
end
keys.open = open

---Returns the key of a type or field, the current epoch and the world's own key, or nil to leave the call to the
---binding.
---@param world any
---@param T any
---@return kin.ffi.Key? key
---@return any now
---@return any world_key
function keys.get(world, T)
  local world_key, now, known = open(world)
  if not (world_key and known) then
    return nil
  end
  local key = known.keys[T]
  if key then
    local anchor, store = world_key.anchor, key.store
    if anchor.epoch ~= now then
      return nil
    elseif store.revision == key.revision then
      return key, now, world_key
    end
    known.keys[T] = nil
  end
  learn_type(known, world, T)
  return known.keys[T], now, world_key
end

---Returns whether the entity is alive, or nil to leave that to the binding. A finalizer can run at an allocation or a
---branch and free the world's arrays, so the epoch is compared with `now` before each load that follows one.
---@param world_key kin.ffi.Key
---@param now number
---@param e any
---@return boolean?
local function is_alive(world_key, now, e)
  if type(e) ~= "number" then
    return nil
  end
  local anchor, layout, slot = world_key.anchor, world_key.layout, band(e, SLOT_MASK)
  if anchor.epoch == now then
    local slot_count, states = layout.slot_count, layout.states
    -- This rebuilds the slot's id from the version in its state. A flag other than "dying" would be scaled into the
    -- id's slot bits, so the comparison with `e` fails if such a flag is set.
    if slot < slot_count and anchor.epoch == now and band(states[slot], NOT_DYING) * STATE_SCALE + slot == e then
      return true
    elseif anchor.epoch == now and e >= 0 and e < ENTITY_LIMIT and floor(e) == e then
      return false
    end
  end
end
keys.is_alive = is_alive

---Tells whether a job has this permit for the entity's value, as kin_lua_can_access does.
---@param key kin.ffi.Key
---@param world_key kin.ffi.Key
---@param e number
---@param permit integer a KIN_MAY_*_OTHERS bit; the bit above it covers the entities that the job is visiting
---@return boolean
local function is_permitted(key, world_key, e, permit)
  local access = world_key.access
  local permits = key.type < access.permit_count and access.permits[key.type] or 0
  if band(permits, permit) ~= 0 then
    return true
  elseif band(permits, 2 * permit) == 0 or access.current_count == 0 then
    return false
  end
  local offset = band(e, SLOT_MASK) - bor(access.current_first[0], lshift(access.current_first[1], 16))
  return offset >= 0 and offset < access.current_count
end
keys.is_permitted = is_permitted

---Returns the address of the block with the entity's value, and its index there. Returns false if it has none, and nil
---to leave the call to the binding.
---@param key kin.ffi.Key
---@param now number
---@param world_key kin.ffi.Key
---@param e any
---@param permit integer the permit that a job needs for this access
---@return ffi.cdata*|false|nil block
---@return integer? index
function keys.find(key, now, world_key, e, permit)
  local alive = is_alive(world_key, now, e)
  if in_worker and alive ~= nil and not is_permitted(key, world_key, e, permit) then
    return nil
  elseif not alive then
    return alive
  end
  local anchor, store = world_key.anchor, key.store
  local chunk, index = rshift(band(e, SLOT_MASK), CHUNK_BITS), band(e, INDEX_MASK)
  if anchor.epoch == now then
    local block_count, blocks = store.block_count, store.blocks
    if block_count > 0 and anchor.epoch == now then
      -- A chunk may be past the end of `blocks`, or have no block. Masks handle both cases, because each branch would
      -- multiply the traces after it: `in_range` is 0 for the first, and EMPTY_BLOCK replaces a null block.
      local in_range = arshift(chunk - block_count, 31)
      local block = blocks[band(chunk, in_range)]
      local mask = cast(Words, block + band(EMPTY_BLOCK, arshift(band(block - 1, bnot(block)), 63)))
      if anchor.epoch == now and band(rshift(mask[rshift(index, 5)], index), in_range, 1) ~= 0 then
        return block, index
      end
    end
  end
  if anchor.epoch == now then
    return false
  end
end

return keys
