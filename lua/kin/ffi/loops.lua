-- Generates the loops of `each` and the step functions of `iter`, for bindings/ffi/loops.c and iterators.c.
local ffi = require "ffi"
local funcinfo = require("jit.util").funcinfo
local core = require "kin.ffi.api"
local refs = require "kin.ffi.refs"

local api, glue = core.api, core.glue

---@class kin.ffi.Argument
---@field kind string
---@field varies boolean whether it is optional or comes via a link
---@field read_only boolean
---@field layout kin.ffi.Layout?

local LOOP = [[
return function(address, fn%s)
  local batch, visited = batch_at(address), 0
  local objects = objects_of[tonumber(batch.epoch_address)]
  while true do
    local count = refill(batch, visited)
    if count <= 0 then return count end
    visited = count
    for k = 0, count - 1 do
      if batch.epoch[0] ~= batch.stamp then visited = k; break end
      local e = batch.entities[k]
      %s
      fn(e%s%s)
    end
  end
end]]

-- `feed` holds the batch's memory, and `fallback` the query and the cursor.
local STEP_MAKER = [[
return function(address, feed, fallback)
  if address and not jit_status() then return fallback end
  local batch = cast(Batch, address)
  local objects = address and objects_of[tonumber(batch.epoch_address)]
  return function()
    local k = batch.next
    if k == batch.count or batch.epoch[0] ~= batch.stamp then
      local count = refill(batch, k)
      if count == PAUSED then await(address, feed); count = refill(batch, 0) end
      if count == END then return nil elseif count < 0 then return fallback() end
      k = 0
    end
    batch.next = k + 1
    local e = batch.entities[k]
    %s
    return e%s
  end
end]]

local Batch = ffi.typeof("kin_ffi_batch *")

-- A batch lies on the C stack, at much the same address every frame, so a steady frame allocates no pointer.
local batches = setmetatable({}, { __mode = "v" })

---@param address lightuserdata
---@return ffi.cdata*
local function batch_at(address)
  local batch = batches[address]
  if not batch then
    batch = ffi.cast(Batch, address)
    batches[address] = batch
  end
  return batch
end

-- `#` stands for the argument's index. An argument that is absent stays nil. Refs are made last, since a trace must
-- allocate those that exist during a call into C.
local FETCHED = "local v#; if fetch(batch, #, e) ~= 0 then %s end"
local NEW_REF = "Ref#(%s, batch.epoch_address, batch.stamp, %s, batch.tags[#])"
local STATEMENTS = {
  ref = { "", "local v# = " .. NEW_REF:format("batch.blocks[#]", "e") },
  varying_ref = {
    "local block#; " .. FETCHED:format("v#, block# = batch.found.number, batch.found.block"),
    "if v# then v# = " .. NEW_REF:format("block#", "v#") .. " end",
  },
  tag = { "local v# = true" },
  varying_tag = { FETCHED:format("v# = true") },
  link = { FETCHED:format("v# = batch.found.number") },
  object = { FETCHED:format("v# = objects[batch.found.number]") },
  other = { FETCHED:format("v# = value(address, #, batch.found.number)") },
}

---@param arguments kin.ffi.Argument[]
---@return string statements that give each argument a local
---@return string list of those locals, each after a comma
---@return table<string, any> values that the templates and statements name
local function bind(arguments)
  local first, last, list = "", "", ""
  local values = {
    refill = api.refill,
    fetch = api.fetch,
    value = glue.value,
    await = glue.await,
    batch_at = batch_at,
    cast = ffi.cast,
    tonumber = tonumber,
    objects_of = glue.objects,
    Batch = Batch,
    jit_status = jit.status,
    END = core.C.KIN_FFI_END,
    PAUSED = core.C.KIN_FFI_PAUSED,
  }
  for i, argument in ipairs(arguments) do
    local Ref = argument.layout and refs.ctype(argument.layout, argument.read_only)
    local form = Ref and "ref" or argument.kind
    local statement = argument.varies and STATEMENTS["varying_" .. form] or STATEMENTS[form] or STATEMENTS.other
    first = first .. statement[1]:gsub("#", i - 1) .. "\n"
    last = last .. (statement[2] or ""):gsub("#", i - 1) .. "\n"
    values["Ref" .. i - 1] = Ref
    list = list .. ", v" .. i - 1
  end
  return first .. last, list, values
end

local loops = {}

local WEAK_KEYS = { __mode = "k" }

---Finds the table that all closures of `fn`'s prototype share in a world's `cache`, and files it under `fn` too.
---@param cache table
---@param fn function
---@return table
function loops.loops_of(cache, fn)
  local prototype = funcinfo(fn).proto or fn
  local shared = cache[prototype] or {}
  setmetatable(cache, WEAK_KEYS)
  cache[prototype], cache[fn] = shared, shared
  return shared
end

---@param arguments kin.ffi.Argument[]
---@param extra_count integer
---@return function
function loops.new_loop(arguments, extra_count)
  local extras = (", "):rep(math.min(extra_count, 1)) .. table.concat(core.names("extra", extra_count), ", ")
  local statements, list, values = bind(arguments)
  return core.generate("each", LOOP:format(extras, statements, list, extras), values)
end

---By source and ctypes. The user's loop holds the traces, so each new prototype would add a side trace to it.
local step_makers = {}

---Nothing times `iter`, so it takes only the arguments that are sure to trace.
---@param arguments kin.ffi.Argument[]
---@return function|false
function loops.new_step_maker(arguments)
  local statements, list, values = bind(arguments)
  local key = statements
  for i, argument in ipairs(arguments) do
    local Ref = values["Ref" .. i - 1]
    if argument.layout and not Ref or argument.kind == "buffer" or argument.kind == "links" then
      return false
    end
    key = key .. " " .. tostring(Ref)
  end
  local maker = step_makers[key] or core.sharing(core.generate("iter", STEP_MAKER:format(statements, list), values))
  step_makers[key] = maker
  return maker
end

return loops
