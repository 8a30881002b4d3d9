-- The world's hot calls. Each tries the FFI, and otherwise tail-calls the binding, which also raises every error.
local ffi = require "ffi"
local new_table = require "table.new"
local native = require "kin.native"
local core = require "kin.ffi.api"
local refs = require "kin.ffi.refs"

local type, select = type, select
local api, C, glue, slow = core.api, core.C, core.glue, native.world

local objects_of = glue.objects

local DECLINED, NIL, TRUE = C.KIN_FFI_DECLINED, C.KIN_FFI_NIL, C.KIN_FFI_TRUE
local STALE = C.KIN_FFI_STALE
local OK, UNLINK, SINGLE, LIST = C.KIN_FFI_OK, C.KIN_FFI_UNLINK, C.KIN_FFI_SINGLE, C.KIN_FFI_LIST

local api_alive, api_destroy, api_has = api.alive, api.destroy, api.has
local api_get_number, api_get_boolean, api_get_block = api.get_number, api.get_boolean, api.get_block
local api_set_number, api_set_boolean, api_add, api_remove = api.set_number, api.set_boolean, api.add, api.remove
local api_link, api_related, api_targets = api.link, api.related, api.targets

---What the overlay knows of a type or a field. It must not refer to its world, since LuaJIT has no ephemerons.
---@class kin.ffi.Entry
---@field key userdata
---@field numeric boolean whether get_number gives its values, or their keys among the world's objects
---@field objects_at number|false where glue.objects has those
---@field Ref ffi.ctype*|false
---@field epoch ffi.cdata*
---@field epoch_address number
---@field tag number?

local WEAK_KEYS = { __mode = "k" }

---By world, and then by handle or name. False stands for what the overlay leaves alone.
---@type table<any, table<any, kin.ffi.Entry|false>|false>
local entries = setmetatable({}, WEAK_KEYS)

---@param world any
---@return table<any, kin.ffi.Entry|false>|false|nil
local function entries_of(world)
  local known = entries[world]
  if known == nil then
    local overlaid = glue.is_overlaid(world)
    if overlaid ~= nil then
      known = overlaid and setmetatable({}, WEAK_KEYS)
      entries[world] = known
    end
  end
  return known
end

---@param world any
---@param known table<any, kin.ffi.Entry|false>
---@param T any
---@return kin.ffi.Entry|false|nil
local function learn(world, known, T)
  local key, form, address, tag, layout = glue.new_key(world, T)
  if key ~= nil then
    known[T] = key
      and {
        key = key,
        numeric = form == "number" or form == "object",
        objects_at = form == "object" and address,
        Ref = layout and refs.ctype(layout, false) or false,
        epoch = ffi.cast("const double *", address),
        epoch_address = address,
        tag = tag,
      }
    return known[T]
  end
end

---@param world any
---@param e any
---@param T any
---@return kin.ffi.Entry|false|nil entry only if `e` is a number
local function entry_for(world, e, T)
  local known = entries_of(world)
  if not known or type(e) ~= "number" then
    return nil
  end
  local entry = known[T]
  if entry == nil then
    return learn(world, known, T)
  end
  return entry
end

local calls = {}

function calls.alive(world, e)
  local answer = entries_of(world) and type(e) == "number" and api_alive(world, e) or DECLINED
  if answer == DECLINED then
    return slow.alive(world, e)
  end
  return answer == TRUE
end

function calls.destroy(world, e)
  if entries_of(world) and type(e) == "number" and api_destroy(world, e) == TRUE then
    return true
  end
  return slow.destroy(world, e)
end

---@return integer
local function has(world, e, T)
  local entry = entry_for(world, e, T)
  return entry and api_has(entry.key, e) or DECLINED
end

function calls.has(world, e, ...)
  local count, first, second = select("#", ...), ...
  local one = (count == 1 or count == 2) and has(world, e, first) or DECLINED
  local other = count == 2 and has(world, e, second) or TRUE
  if one == DECLINED or other == DECLINED then
    return slow.has(world, e, ...)
  end
  return one == TRUE and other == TRUE
end

function calls.get(world, e, T)
  local entry = entry_for(world, e, T)
  if not entry then
    return slow.get(world, e, T)
  elseif entry.numeric then
    local number = api_get_number(entry.key, e)
    if number == number then
      if not entry.objects_at then
        return number
      end
      local objects = objects_of[entry.objects_at]
      if objects then
        return objects[number]
      end
    end
  elseif entry.Ref then
    -- The stamp is read first: if a finalizer changes the world in between, the ref will check its block.
    local stamp = entry.epoch[0]
    local block = api_get_block(entry.key, e)
    if block == STALE then
      entries[world][T] = nil
    elseif block == NIL then
      return nil
    elseif block ~= DECLINED then
      return (entry.Ref(block, entry.epoch_address, stamp, e, entry.tag))
    end
  end
  local answer = api_get_boolean(entry.key, e)
  if answer == DECLINED then
    return slow.get(world, e, T)
  elseif answer == NIL then
    return nil
  end
  return answer == TRUE
end

function calls.set(world, e, T, value)
  local entry = entry_for(world, e, T)
  if entry then
    if type(value) == "number" then
      if api_set_number(entry.key, e, value) == OK then
        return
      end
    elseif type(value) == "boolean" and api_set_boolean(entry.key, e, value and 1 or 0) == OK then
      return
    end
  end
  return slow.set(world, e, T, value)
end

function calls.add(world, e, T, value)
  local entry = entry_for(world, e, T)
  if entry and type(value) == "nil" and api_add(entry.key, e) == OK then
    return (calls.get(world, e, T))
  end
  return slow.add(world, e, T, value)
end

function calls.remove(world, e, T)
  local entry = entry_for(world, e, T)
  local answer = entry and api_remove(entry.key, e) or DECLINED
  if answer == DECLINED then
    return slow.remove(world, e, T)
  end
  return answer == TRUE
end

---@param how integer
---@return integer
local function link(world, e, T, target, how)
  local entry = entry_for(world, e, T)
  return entry and type(target) == "number" and api_link(entry.key, e, target, how) or DECLINED
end

function calls.relate(world, e, T, target)
  local answer = link(world, e, T, target, 0)
  if answer == DECLINED then
    return slow.relate(world, e, T, target)
  end
  return answer == OK
end

function calls.unrelate(world, e, T, target)
  local answer = link(world, e, T, target, UNLINK)
  if answer == DECLINED then
    return slow.unrelate(world, e, T, target)
  end
  return answer == OK
end

function calls.related(world, e, T, target)
  local entry = entry_for(world, e, T)
  local answer = entry and type(target) == "number" and api_related(entry.key, e, target) or DECLINED
  if answer == DECLINED then
    return slow.related(world, e, T, target)
  end
  return answer == TRUE
end

local STATUSES = { [OK] = "ok", [C.KIN_FFI_EXISTS] = "already_exists", [C.KIN_FFI_MISSING] = "not_exists" }

---A type that the FFI may link has no hooks, so `cyclic` only has to be valid.
---@param how integer
---@return string?
local function try(how, world, e, T, target, cyclic)
  return STATUSES[(not cyclic or cyclic == true) and link(world, e, T, target, how)]
end

function calls.try_add_link(world, e, T, target, cyclic)
  local status = try(SINGLE, world, e, T, target, cyclic)
  if status then
    return status
  end
  return slow.try_add_link(world, e, T, target, cyclic)
end

function calls.try_delete_link(world, e, T, target, cyclic)
  local status = try(SINGLE + UNLINK, world, e, T, target, cyclic)
  if status then
    return status
  end
  return slow.try_delete_link(world, e, T, target, cyclic)
end

function calls.try_add_item(world, e, T, target, cyclic)
  local status = try(LIST, world, e, T, target, cyclic)
  if status then
    return status
  end
  return slow.try_add_item(world, e, T, target, cyclic)
end

function calls.try_delete_item(world, e, T, target, cyclic)
  local status = try(LIST + UNLINK, world, e, T, target, cyclic)
  if status then
    return status
  end
  return slow.try_delete_item(world, e, T, target, cyclic)
end

local targets = ffi.new("kin_ffi_ids") --[[@as table]]

function calls.targets(world, e, T)
  local entry = entry_for(world, e, T)
  local earlier_calls = targets.calls
  local count = entry and api_targets(entry.key, e, targets) or -1
  if count >= 0 then
    local array = new_table(count, 0)
    for i = 1, count do
      array[i] = targets.items[i - 1]
    end
    if targets.calls == earlier_calls + 1 then
      return array
    end
  end
  return slow.targets(world, e, T)
end

native.hide_frames(learn)

return calls
