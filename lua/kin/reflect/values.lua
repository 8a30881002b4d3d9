-- Writes Lua values as text, on one line and with sorted keys. It runs no metamethod, so looking changes nothing.
local reflect = require("kin.native").reflect

-- Some releases of LuaJIT miscompile `pairs`, and nothing here is hot.
local jit = package.loaded.jit
if jit then
  jit.off(true, true)
end

local MAX_DEPTH = 64
-- With a limit on the items of a table, these are the most keys that are read, and items that are shown in all, as
-- multiples of that limit.
local KEYS_READ, ITEMS_SHOWN = 64, 8

local KEYWORDS = " and break do else elseif end false for function goto if in local nil not or repeat return then true "
  .. "until while "

local values = {}

---@class (exact) kin.reflect.Writer
---@field world kin.World
---@field limit? integer the most items of one table
---@field room number how many more items may be shown
---@field open table<table, boolean> true for the tables that are being written, and false for those that have been
---@field exact boolean whether the text so far is source for an equal value
---@field describe? fun(value: any): any turns a userdata or cdata into what to show for it

local KEY_ORDER = { number = 1, string = 2, boolean = 3 }

---@param a any
---@param b any
---@return boolean
local function is_before(a, b)
  local kind = type(a)
  if kind ~= type(b) then
    return (KEY_ORDER[kind] or 4) < (KEY_ORDER[type(b)] or 4)
  elseif kind == "boolean" then
    return b and not a
  end
  return KEY_ORDER[kind] ~= nil and a < b
end

---Returns a table's keys in order, and whether it has more than were read.
---@param value table
---@param limit? integer
---@return any[], boolean
local function sorted_keys(value, limit)
  local keys, key = {}, next(value)
  while key ~= nil and not (limit and #keys >= limit * KEYS_READ) do
    keys[#keys + 1] = key
    key = next(value, key)
  end
  table.sort(keys, is_before)
  return keys, key ~= nil
end

local write

---@param writer kin.reflect.Writer
---@param text string
---@return string
local function inexact(writer, text)
  writer.exact = false
  return text
end

---@param writer kin.reflect.Writer
---@param value table
---@param depth integer
---@return string
local function write_items(writer, value, depth)
  local keys, has_more = sorted_keys(value, writer.limit)
  local items, position = {}, 1
  for _, key in ipairs(keys) do
    if #items == writer.limit or writer.room <= 0 then
      break
    end
    writer.room = writer.room - 1
    local prefix = ""
    if key == position then
      position = position + 1
    elseif
      type(key) == "string"
      and #key <= 64
      and key:find "^[A-Za-z_][A-Za-z0-9_]*$"
      and not KEYWORDS:find(" " .. key .. " ", 1, true)
    then
      prefix = key .. " = "
    else
      prefix = "[" .. write(writer, key, depth + 1) .. "] = "
    end
    items[#items + 1] = prefix .. write(writer, rawget(value, key), depth + 1)
  end
  if #items < #keys then
    items[#items + 1] = inexact(writer, ("and %s%d more"):format(has_more and "over " or "", #keys - #items))
  end
  return items[1] and "{ " .. table.concat(items, ", ") .. " }" or "{}"
end

---@param writer kin.reflect.Writer
---@param value any
---@param depth integer
---@return string
function write(writer, value, depth)
  local kind = type(value)
  if kind == "string" or kind == "number" then
    local text, whole = reflect.literal(value, writer.limit)
    return whole and text or inexact(writer, text)
  elseif kind == "nil" or kind == "boolean" then
    return tostring(value)
  elseif kind ~= "table" then
    local shown = writer.describe and writer.describe(value) or kind
    return inexact(writer, type(shown) == "table" and write(writer, shown, depth) or "<" .. shown .. ">")
  elseif writer.open[value] ~= nil and next(value) ~= nil then
    return inexact(writer, writer.open[value] and "<cycle>" or "<shown above>")
  elseif depth > MAX_DEPTH or writer.room <= 0 then
    return inexact(writer, "{ ... }")
  end
  writer.exact = writer.exact and getmetatable(value) == nil and writer.open[value] == nil
  writer.open[value] = true
  local text = write_items(writer, value, depth)
  writer.open[value] = false
  local class = reflect.class_of(writer.world, value)
  return class and reflect.literal(class):sub(2, -2) .. " " .. text or text
end

---Returns a value's text, and whether that is source for an equal value.
---@param world kin.World it names the classes of instances
---@param value any
---@param limit? integer the most items of one table
---@param describe? fun(value: any): any
---@return string, boolean
function values.show(world, value, limit, describe)
  local room = limit and limit * ITEMS_SHOWN or math.huge
  ---@type kin.reflect.Writer
  local writer = { world = world, limit = limit, room = room, open = {}, exact = true, describe = describe }
  return write(writer, value, 1), writer.exact
end

---Replaces each 0 byte of a text by the next of some values.
---@param text string
---@param exact boolean
---@param held any[]
---@param limit integer 0 for none
---@param world kin.World
---@return string, boolean
function values.fill(text, exact, held, limit, world)
  local count = 0
  text = text:gsub("%z", function()
    count = count + 1
    local shown, is_exact = values.show(world, held[count], limit > 0 and limit or nil)
    exact = exact and is_exact
    return shown
  end)
  return text, exact
end

return values
