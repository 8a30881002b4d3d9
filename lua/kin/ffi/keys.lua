-- Keys, and finding an entity's block with one. Both only load from memory: after a call into C, a trace would have to
-- allocate every ref that is still in use.
local ffi = require "ffi"
local bit = require "bit"
local native = require "kin.native"
local core = require "kin.ffi.api"
local refs = require "kin.ffi.refs"

local type, floor, cast = type, math.floor, ffi.cast
local band, bor, bxor, rshift = bit.band, bit.bor, bit.bxor, bit.rshift
local glue, renew, constants = core.glue, core.api.renew, core.constants
local OK, STALE, OTHER = core.C.KIN_FFI_OK, core.C.KIN_FFI_STALE, core.C.KIN_FFI_OTHER
local Key, Words = ffi.typeof("kin_ffi_key"), ffi.typeof("const int32_t *")

local SLOT_MASK, CHUNK_BITS, INDEX_MASK =
  constants.KIN_MAX_SLOTS - 1, constants.KIN_CHUNK_BITS, constants.KIN_CHUNK_SLOTS - 1
local NOT_DYING, ENTITY_LIMIT = bit.bnot(constants.KIN_STATE_DYING), constants.KIN_ENTITY_LIMIT
local STATE_SCALE = constants.KIN_MAX_SLOTS / 2 ^ constants.KIN_STATE_SHIFT

---A kin_ffi_key.
---@alias kin.ffi.Key table<string, any>

local keys = {}

---Stands for the type in calls that name none.
keys.NO_TYPE = {}

local WEAK_KEYS = { __mode = "k" }

---By world, and then by handle or name; false for a world without the overlay. Nothing here refers to its world, since
---LuaJIT has no ephemerons.
---@type table<any, table<any, kin.ffi.Key>|false>
local keys_of = setmetatable({}, WEAK_KEYS)

---@param world any
---@param T any
---@return kin.ffi.Key?
local function new_key(world, T)
  local key = Key() --[[@as table]]
  local filled, layout
  if rawequal(T, keys.NO_TYPE) then
    filled = glue.fill_key(key, world)
  else
    filled, layout = glue.fill_key(key, world, T)
  end
  if layout then
    key.ctype = refs.number_of(layout, false) or 0
    key.form = key.ctype == 0 and OTHER or key.form
  end
  return filled and key or nil
end

---Makes a key, if the world and the type can have one.
---@param world any
---@param T any
---@return kin.ffi.Key?
local function learn(world, T)
  local overlaid = glue.is_overlaid(world)
  if overlaid ~= nil and not keys_of[world] then
    keys_of[world] = overlaid and setmetatable({}, WEAK_KEYS)
  end
  local key = overlaid and new_key(world, T) or nil
  if key then
    keys_of[world][T] = key
  end
  return key
end

-- A function whose own trace goes on behind a call of the C API ends every later trace that calls it.
jit.off(learn)

---Returns the key of a type or field, and the epoch at which it was usable. Returns nil to leave the call to the binding.
---@param world any
---@param T any
---@return kin.ffi.Key? key
---@return number? now
function keys.get(world, T)
  local known = keys_of[world]
  if known == false then
    return nil
  end
  local key = known and known[T] or learn(world, T)
  if not key then
    return nil
  end
  local anchor, layout, store = key.anchor, key.layout, key.store
  local now = anchor.epoch
  if
    anchor.session == key.session
    and anchor.epoch == now
    and bor(layout.guard, bxor(layout.era, key.era), bxor(store.revision, key.revision)) == 0
  then
    return key, now
  end
  local outcome = renew(key)
  if outcome == OK then
    return key, now
  elseif outcome == STALE then
    keys_of[world][T] = nil
  end
end

---Returns whether the entity is alive, or nil to leave that to the binding. As in kin.ffi.scalars, the epoch is tested
---before each load that follows an allocation or a branch.
---@param key kin.ffi.Key
---@param now number
---@param e any
---@return boolean?
local function is_alive(key, now, e)
  if type(e) ~= "number" then
    return nil
  end
  local anchor, layout, slot = key.anchor, key.layout, band(e, SLOT_MASK)
  if anchor.epoch == now then
    local slot_count, states = layout.slot_count, layout.states
    -- A state's other flags land among the slot's bits, and so spoil the sum.
    if slot < slot_count and anchor.epoch == now and band(states[slot], NOT_DYING) * STATE_SCALE + slot == e then
      return true
    elseif anchor.epoch == now and e >= 0 and e < ENTITY_LIMIT and floor(e) == e then
      return false
    end
  end
end
keys.is_alive = is_alive

---Returns the address of the block with the entity's value, and its index there. Returns false if it has none, and nil to
---leave the call to the binding.
---@param key kin.ffi.Key
---@param now number
---@param e any
---@return ffi.cdata*|false|nil block
---@return integer? index
function keys.find(key, now, e)
  local alive = is_alive(key, now, e)
  if not alive then
    return alive
  end
  local anchor, store = key.anchor, key.store
  local chunk, index = rshift(band(e, SLOT_MASK), CHUNK_BITS), band(e, INDEX_MASK)
  if anchor.epoch == now then
    local block_count, blocks = store.block_count, store.blocks
    if chunk < block_count and anchor.epoch == now then
      local block = blocks[chunk]
      local mask = cast(Words, block)
      if block ~= 0 and anchor.epoch == now and band(rshift(mask[rshift(index, 5)], index), 1) ~= 0 then
        return block, index
      end
    end
  end
  if anchor.epoch == now then
    return false
  end
end

native.hide_frames(learn)

return keys
