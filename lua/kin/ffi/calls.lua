-- The world's hot calls. Each tries the FFI, and otherwise tail-calls the binding, which also raises every error.
--
-- The calls that read memory, such as `get`, are vararg functions that do their work in a helper with fixed parameters.
-- If the caller is not traced, LuaJIT starts traces in the helper, and they end on returning to the vararg function.
-- Without that function they would continue into the caller and abort there, and the work would be left to the
-- interpreter, in which the FFI is slow.
--
-- A value that the FFI cannot pass is put in `staged[1]` for C to read (bindings/ffi/staged.c). It is cleared only
-- after a test of the call's result. With no test between the two stores, a trace would drop the first store.
local new_table = require "table.new"
local native = require "kin.native"
local core = require "kin.ffi.api"
local fields = require "kin.ffi.fields"
local keys = require "kin.ffi.keys"

core.register_module(...)

local type, select = type, select
local api, C, slow = core.api, core.C, native.world
local objects_of, staged = core.glue.objects, core.glue.staged
local open, key_of, find, is_alive = keys.open, keys.get, keys.find, keys.is_alive
local in_worker, is_permitted = core.in_worker, keys.is_permitted
local readers, writers = fields.readers, fields.writers

local DECLINED, TRUE, OK, TAG = C.KIN_FFI_DECLINED, C.KIN_FFI_TRUE, C.KIN_FFI_OK, C.KIN_FFI_TAG
local REF, ASK = C.KIN_FFI_REF, core.constants.MAY_ASK_OTHERS
local READ, WRITE = core.constants.KIN_MAY_READ_OTHERS, core.constants.KIN_MAY_WRITE_OTHERS

local api_destroy, api_resource, api_spawn_staged = api.destroy, api.resource, api.spawn_staged
local api_set_number, api_set_staged, api_add, api_remove = api.set_number, api.set_staged, api.add, api.remove
local api_related, api_targets, api_link, api_relate_staged = api.related, api.targets, api.link, api.relate_staged
local api_find_text, api_find_number = api.find_text, api.find_number
local api_time, api_random_float, api_random_integer = api.time, api.random_float, api.random_integer

local calls = {}

---@return boolean?
local function test_alive(world, e)
  local world_key, now = open(world)
  if world_key then
    return (is_alive(world_key, now, e))
  end
end

function calls.alive(world, e, ...)
  local alive = test_alive(world, e)
  if alive == nil then
    return slow.alive(world, e, ...)
  end
  return alive
end

---@return boolean?
local function has(world, e, T)
  local key, now, world_key = key_of(world, T)
  if key and key.field == 0 then
    return find(key, now, world_key, e, ASK) and true
  end
end

function calls.has(world, e, ...)
  local count, first, second = select("#", ...), ...
  if count == 1 or count == 2 then
    local one, other = has(world, e, first), count == 1 or has(world, e, second)
    if one ~= nil and other ~= nil then
      return one and other
    end
  end
  return slow.has(world, e, ...)
end

---@return boolean? done
---@return any value
local function load_value(world, e, T)
  local key, now, world_key = key_of(world, T)
  local read = key and readers[key.reader]
  if key and read then
    local block, at = find(key, now, world_key, e, READ)
    if block and in_worker and key.form == REF and not is_permitted(key, world_key, e, WRITE) then
      read = readers[key.asking_reader]
    end
    if block and read then
      local done, value = read(key, now, world_key, block, at, e)
      return done, value
    end
    return block == false, nil
  end
end

function calls.get(world, e, T, ...)
  local done, value = load_value(world, e, T)
  if done then
    return value
  end
  return slow.get(world, e, T, ...)
end

---@return boolean? stored
local function store(world, e, T, value)
  local key, now, world_key = key_of(world, T)
  if not key or type(e) ~= "number" then
    return false
  end
  local form = key.form
  local write = writers[form]
  if write then
    local block, at = find(key, now, world_key, e, WRITE)
    if block and write(key, now, world_key, block, at, value) then
      return true
    elseif type(value) == "number" and api_set_number(key, e, value) == OK then
      return true
    end
  elseif form == TAG then
    return type(value) == "boolean" and value and api_add(key, e) == OK
  end
  staged[1] = value
  if api_set_staged(key, e) == OK then
    staged[1] = false
    return true
  end
  staged[1] = false
end

function calls.set(world, e, T, value, ...)
  if not store(world, e, T, value) then
    return slow.set(world, e, T, value, ...)
  end
end

---@return boolean? added
---@return boolean? is_tag
local function add_default(world, e, T)
  local key = type(e) == "number" and key_of(world, T)
  if key and api_add(key, e) == OK then
    return true, key.form == TAG
  end
end

function calls.add(world, e, T, value, ...)
  local added, is_tag
  if type(value) == "nil" then
    added, is_tag = add_default(world, e, T)
  else
    added = store(world, e, T, value)
  end
  if is_tag then
    return true
  elseif not added then
    return slow.add(world, e, T, value, ...)
  end
  local done, result = load_value(world, e, T)
  if done then
    return result
  end
  return slow.get(world, e, T)
end

function calls.remove(world, e, T)
  local key = key_of(world, T)
  local answer = key and type(e) == "number" and api_remove(key, e) or DECLINED
  if answer == DECLINED then
    return slow.remove(world, e, T)
  end
  return answer == TRUE
end

function calls.spawn(world, values, options)
  local key = type(options) == "nil" and open(world)
  if key then
    staged[1] = values
    local e = api_spawn_staged(key)
    if e ~= 0 then
      staged[1] = false
      return e
    end
    staged[1] = false
  end
  return slow.spawn(world, values, options)
end

function calls.destroy(world, e)
  local key = open(world)
  local answer = key and type(e) == "number" and api_destroy(key, e) or DECLINED
  if answer == DECLINED then
    return slow.destroy(world, e)
  end
  return answer == TRUE
end

function calls.resource(world, name, default, options)
  local key = type(name) == "string" and type(options) == "nil" and open(world)
  local objects = key and objects_of[key.anchor.number]
  if objects then
    local object = api_resource(key, name, #name)
    local found = objects[object]
    -- The resource is looked up again, since a finalizer may have replaced it after the first lookup.
    if object ~= 0 and api_resource(key, name, #name) == object then
      return found
    end
  end
  return slow.resource(world, name, default, options)
end

function calls.related(world, e, T, target)
  local key = type(e) == "number" and type(target) == "number" and key_of(world, T)
  local answer = key and api_related(key, e, target) or DECLINED
  if answer == DECLINED then
    return slow.related(world, e, T, target)
  end
  return answer == TRUE
end

function calls.find(world, field, ...)
  local value = ...
  local found = -1
  local key = type(field) == "userdata" and key_of(world, field)
  if key and type(value) == "string" then
    found = api_find_text(key, value, #value)
  elseif key and type(value) == "number" then
    found = api_find_number(key, value)
  end
  if found < 0 then
    return slow.find(world, field, ...)
  end
  return found > 0 and found or nil
end

function calls.time(world)
  local key = open(world)
  local seconds = key and api_time(key)
  if seconds and seconds == seconds then
    return seconds
  end
  return slow.time(world)
end

function calls.random(world, ...)
  local key, count, first, second = open(world), select("#", ...), ...
  local number
  if key and count == 0 then
    number = api_random_float(key)
  elseif key and count == 1 and type(first) == "number" then
    number = api_random_integer(key, 1, first)
  elseif key and count == 2 and type(first) == "number" and type(second) == "number" then
    number = api_random_integer(key, first, second)
  end
  if number and number == number then
    return number
  end
  return slow.random(world, ...)
end

-- The FFI links only types without hooks, so `cyclic` has no effect and only has to be valid. Closures of one prototype
-- would share their traces, so each method is generated.
local LINK = [[
return function(world, e, T, target, cyclic)
  local key = type(e) == "number" and type(target) == "number" and (not cyclic or cyclic == true) and key_of(world, T)
  local result = results[key and link(key, e, target, how) or 0]
  if result == nil then return slow(world, e, T, target, cyclic) end
  return result
end]]

local CHANGED = { [OK] = true, [C.KIN_FFI_EXISTS] = false, [C.KIN_FFI_MISSING] = false }
local STATUSES = { [OK] = "ok", [C.KIN_FFI_EXISTS] = "already_exists", [C.KIN_FFI_MISSING] = "not_exists" }

---@param name string
---@param how integer
---@param results table<integer, any> by the outcome in C
local function define_link_call(name, how, results)
  local values = { type = type, key_of = key_of, link = api.link, how = how, results = results, slow = slow[name] }
  calls[name] = core.generate("link", LINK, values)
end

define_link_call("unrelate", C.KIN_FFI_UNLINK, CHANGED)
define_link_call("try_add_link", C.KIN_FFI_SINGLE, STATUSES)
define_link_call("try_delete_link", C.KIN_FFI_SINGLE + C.KIN_FFI_UNLINK, STATUSES)
define_link_call("try_add_item", C.KIN_FFI_LIST, STATUSES)
define_link_call("try_delete_item", C.KIN_FFI_LIST + C.KIN_FFI_UNLINK, STATUSES)

---@param world kin.World
---@param e any
---@param T any
---@param target any
---@param values any
---@return boolean? is_new nil to leave the call to the binding
local function relate(world, e, T, target, values)
  local key = type(e) == "number" and type(target) == "number" and key_of(world, T)
  if key and (not values or values == true and key.pool == nil) then
    local outcome = api_link(key, e, target, 0)
    if outcome ~= DECLINED then
      return outcome == OK
    end
  elseif key then
    staged[1] = values
    local outcome = api_relate_staged(key, e, target)
    if outcome ~= DECLINED then
      staged[1] = false
      return outcome == OK
    end
    staged[1] = false
  end
end

function calls.relate(world, e, T, target, values)
  local is_new = relate(world, e, T, target, values)
  if is_new == nil then
    return slow.relate(world, e, T, target, values)
  end
  return is_new
end

---Returns a new array of the targets, or nil to leave the call to the binding. C fills the array, since a loop here
---would end its callers' traces, and LuaJIT stops trying to compile a loop that seldom repeats.
---@return kin.Entity[]?
local function copy_targets(world, e, T)
  local key = type(e) == "number" and key_of(world, T)
  local count = key and api_targets(key, e, 0) or -1
  if count <= 0 then
    return count == 0 and {} or nil
  end
  local array = new_table(count, 0)
  staged[1] = array
  if api_targets(key, e, count) == count then
    staged[1] = false
    return array
  end
  staged[1] = false
end

function calls.targets(world, e, T, ...)
  local array = copy_targets(world, e, T)
  if array then
    return array
  end
  return slow.targets(world, e, T, ...)
end

return calls
