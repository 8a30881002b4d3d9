-- The methods of cdata list and buffer views. They pass unusual cases to the ordinary view's method.
local ffi = require "ffi"
local new_table = require "table.new"
local accessors = require "kin.ffi.accessors"
local core = require "kin.ffi.api"

core.register_module(...)

local C, fill = core.C, core.fill

---@class kin.ffi.ViewClass
---@field View ffi.ctype*? the ctype of the views, which must be set before a method is looked up
---@field methods table<string, function>
---@field index function these three do what the ordinary view's metamethods do
---@field assign function
---@field length function

-- `$body` runs only if the list or buffer exists. It either returns, or falls through to the binding's method.
local METHOD = [[
return function(view, $parameters)
  local count = istype(View, view) and count_of(view)
  if count then $body end
  return slow(operand(view), $parameters)
end]]

local LIST_CALL = [[
  local argument = $argument
  local answer = type(argument) == "number" and list_call(view, $call, argument) or -1
  if answer >= $least then return $result end]]

local COPY_LIST = [[
  local items = new_table(count, 0)
  staged[1] = items
  if list_call(view, $call, count) == 0 then staged[1] = false; return $result end
  staged[1] = false]]

local PUT_RECORD = [[
  if type($position) == "number" then
    staged[1] = $record
    if buffer_call(view, $call, $position) ~= 0 then staged[1] = false; return end
    staged[1] = false
  end]]

local TAKE_RECORD = [[
  local record = type(a) == "number" and a >= 1 and a <= count and a % 1 == 0 and view[a]
  local copy = record and $copy
  if copy and buffer_call(view, $call, a) ~= 0 then return copy end]]

---@param call integer
---@param argument string
---@param least integer a result of kin_ffi_list_call below this falls through to the binding's method
---@param result string
---@return string
local function list_call(call, argument, least, result)
  return fill(LIST_CALL, { call = call, argument = argument, least = least, result = result })
end

---@param call integer
---@param position string
---@return string
local function take_target(call, position)
  return "if count == 0 then return nil end " .. list_call(call, position, 1, "answer")
end

local SOLE_ARGUMENT = 'select("#", ...) == 1 and (...)'

---The source of each method's `$body`, by kind of type and method name. Only writable views get those in `changing`.
local reading, changing = {}, {}

reading.links = {
  first = "return view[1]",
  last = "return count > 0 and view[count] or nil",
  is_empty = "return count == 0",
  contains = list_call(C.KIN_FFI_INDEX_OF, "a", 0, "answer > 0"),
  index_of = list_call(C.KIN_FFI_INDEX_OF, "a", 0, "answer > 0 and answer or nil"),
  to_table = fill(COPY_LIST, { call = C.KIN_FFI_COPY, result = "items" }),
  iter = fill(COPY_LIST, { call = C.KIN_FFI_COPY, result = "call(new_step, items)" }),
}

changing.links = {
  add = list_call(C.KIN_FFI_APPEND, SOLE_ARGUMENT, 1, ""),
  try_add = list_call(C.KIN_FFI_APPEND, SOLE_ARGUMENT, 0, "answer > 0"),
  try_remove = list_call(C.KIN_FFI_REMOVE_ORDERED, "a", 0, "answer > 0"),
  try_remove_swap = list_call(C.KIN_FFI_REMOVE_SWAP, "a", 0, "answer > 0"),
  remove_at = list_call(C.KIN_FFI_REMOVE_ORDERED_AT, "a", 1, "answer"),
  remove_at_swap = list_call(C.KIN_FFI_REMOVE_SWAP_AT, "a", 1, "answer"),
  remove_first = take_target(C.KIN_FFI_REMOVE_ORDERED_AT, "1"),
  remove_first_swap = take_target(C.KIN_FFI_REMOVE_SWAP_AT, "1"),
  remove_last = take_target(C.KIN_FFI_REMOVE_ORDERED_AT, "count"),
  clear = list_call(C.KIN_FFI_CLEAR, "0", 0, ""),
}

reading.buffer = { iter = "return call(new_step, view)" }

changing.buffer = {
  push = fill(PUT_RECORD, { call = C.KIN_FFI_APPEND, position = "0", record = "a" }),
  insert = fill(PUT_RECORD, { call = C.KIN_FFI_INSERT, position = "a", record = "b" }),
  remove_at = fill(TAKE_RECORD, { call = C.KIN_FFI_REMOVE_ORDERED_AT }),
  remove_at_swap = fill(TAKE_RECORD, { call = C.KIN_FFI_REMOVE_SWAP_AT }),
  clear = ("if buffer_call(view, %d, 0) ~= 0 then return end"):format(C.KIN_FFI_CLEAR),
}

---Makes the function that `iter` returns. It is called through C, since making a closure would abort a trace.
---@param items table|ffi.cdata*
---@return function
local new_step = core.warm_up_maker(function(items)
  local position = 0
  return function()
    local item = items[position + 1]
    if not item then
      return nil
    end
    position = position + 1
    return position, item
  end
end)

---@param layout kin.ffi.Layout
---@return string expression for a plain copy of `record`, or for false if the binding must make it
local function copy_expression(layout)
  local members = {}
  for i, field in ipairs(layout) do
    -- Arrays are left to the binding. So is an i64, so that the error for one that is too large names the method.
    if field.length > 0 or field.scalar == "i64" then
      return "false"
    end
    members[i] = fill("[$name] = record[$name]", { name = accessors.quote(field) })
  end
  return "{" .. table.concat(members, ", ") .. "}"
end

local count_of = accessors.new_counter()

local lists = {}

---@param layout kin.ffi.Layout
---@param writable boolean
---@param operand fun(value: any): any gives the ordinary view for a cdata one
---@return kin.ffi.ViewClass
function lists.new_class(layout, writable, operand)
  local kind = layout.kind
  local metatable, slow_methods = core.glue.view_class(kind == "buffer")
  local class = { methods = {} }

  ---@param name string
  ---@return function
  local function new_method(name)
    local body = reading[kind][name] or writable and changing[kind][name] or ""
    -- LuaJIT begins no trace in a vararg function, so `...` is used only to count the arguments or to pass them all on.
    local parameters = (body == "" or body:find(SOLE_ARGUMENT, 1, true)) and "..." or "a, b"
    local source = fill(METHOD, { parameters = parameters, body = fill(body, { copy = copy_expression(layout) }) })
    return core.generate("view", source, {
      type = type,
      select = select,
      new_table = new_table,
      istype = ffi.istype,
      list_call = core.api.list_call,
      buffer_call = core.api.buffer_call,
      staged = core.glue.staged,
      View = class.View,
      call = core.glue.call,
      new_step = new_step,
      count_of = count_of,
      operand = operand,
      slow = slow_methods[name],
    })
  end

  jit.off(new_method)

  function class.index(view, key)
    if not slow_methods[key] then
      return metatable.__index(operand(view), key)
    end
    class.methods[key] = new_method(key)
    return class.methods[key]
  end

  function class.assign(view, key, value)
    return metatable.__newindex(operand(view), key, value)
  end

  function class.length(view)
    return metatable.__len(operand(view))
  end

  return class
end

return lists
