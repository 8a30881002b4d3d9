-- Generates the loops of `each` and the step functions of `iter`, for bindings/ffi/loops.c and iterators.c.
local ffi = require "ffi"
local funcinfo = require("jit.util").funcinfo
local core = require "kin.ffi.api"
local refs = require "kin.ffi.refs"

local api, glue = core.api, core.glue

---@class kin.ffi.Argument
---@field kind string
---@field source "own"|"optional"|"via"
---@field read_only boolean
---@field tag number
---@field layout kin.ffi.Layout?

local LOOP = [[
return function(address, fn$extras)
  local batch, visited = batch_at(address), 0
  while true do
    local count = refill(batch, visited)
    if count <= 0 then return count end
    local stamp = batch.stamp
    visited = count
    for k = 0, count - 1 do
      if batch.epoch[0] ~= stamp then visited = k; break end
      local e$block_names = batch.entities[k]$block_values
      $statements
      fn(e$arguments$extras)
    end
  end
end]]

-- `feed` holds the batch's memory, and `fallback` the query and the cursor. What refs share is in upvalues: a trace
-- allocates the refs that its loop carries around, unless it can tell that those parts do not change.
local STEP_MAKER = [[
return function(address, feed, fallback)
  if address and not jit_status() then return fallback end
  local batch = cast(Batch, address)
  local epoch_address = address and tonumber(batch.epoch_address)
  local objects = objects_of[epoch_address]
  local stamp$block_names$tag_names
  return function()
    local k = batch.next
    if k == batch.count or batch.epoch[0] ~= stamp then
      local count = refill(batch, k)
      if count == PAUSED then await(address, feed); count = refill(batch, 0) end
      if count == END then return nil elseif count < 0 then return fallback() end
      stamp$block_names$tag_names = batch.stamp$block_values$tag_values
      k = 0
    end
    batch.next = k + 1
    local e = batch.entities[k]
    $statements
    return e$arguments
  end
end]]

-- A step function has three upvalues for each, and LuaJIT allows 60.
local MAX_STEP_ARGUMENTS = 12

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

-- `#` stands for the argument's index. An argument that is absent stays nil.
local FETCHED = "local v#, b#; if fetch(batch, #, e) ~= 0 then %s end"
local VALUES = {
  own_ref = "local v#",
  optional_ref = FETCHED:format("v# = true"),
  via_ref = FETCHED:format("v#, b# = batch.found.number, batch.found.block"),
  own_tag = "local v# = true",
  tag = FETCHED:format("v# = true"),
  link = FETCHED:format("v# = batch.found.number"),
  object = FETCHED:format("v# = objects[batch.found.number]"),
  other = FETCHED:format("v# = value(address, #, batch.found.number)"),
}

-- These come last, since a trace must allocate the refs that exist during a call into C.
local REFS = {
  own = "v# = Ref#(block#, epoch_address, stamp, e, tag#)",
  optional = "if v# then v# = Ref#(block#, epoch_address, stamp, e, tag#) end",
  via = "if v# then v# = Ref#(b#, epoch_address, stamp, v#, tag#) end",
}

---@param arguments kin.ffi.Argument[]
---@return table<string, string> pieces for the templates
---@return table<string, any> values that the source names
local function bind(arguments)
  local pieces = { statements = "", refs = "", arguments = "" }
  pieces.block_names, pieces.block_values, pieces.tag_names, pieces.tag_values = "", "", "", ""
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
    local function append(piece, text)
      pieces[piece] = pieces[piece] .. text:gsub("#", i - 1)
    end
    local Ref = argument.layout and refs.ctype(argument.layout, argument.read_only)
    local form = Ref and "ref" or argument.kind
    append("statements", (VALUES[argument.source .. "_" .. form] or VALUES[form] or VALUES.other) .. "\n")
    append("arguments", ", v#")
    if Ref then
      values["Ref" .. i - 1] = Ref
      append("block_names", ", block#")
      append("block_values", ", batch.blocks[#]")
      append("tag_names", ", tag#")
      append("tag_values", ", batch.tags[#]")
      append("refs", REFS[argument.source] .. "\n")
    end
  end
  pieces.statements = pieces.statements .. pieces.refs
  return pieces, values
end

---@param name string
---@param template string
---@param pieces table<string, string>
---@param values table<string, any>
---@return function
local function generate(name, template, pieces, values)
  return core.generate(name, (template:gsub("%$([%a_]+)", pieces)), values)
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
---@param epoch_address number
---@return function loop for this world, and these tags
function loops.new_loop(arguments, extra_count, epoch_address)
  local pieces, values = bind(arguments)
  values.epoch_address, values.objects = epoch_address, glue.objects[epoch_address]
  for i, argument in ipairs(arguments) do
    values["tag" .. i - 1] = argument.tag
  end
  pieces.extras = (", "):rep(math.min(extra_count, 1)) .. table.concat(core.names("extra", extra_count), ", ")
  return generate("each", LOOP, pieces, values)
end

---By source and ctypes. The user's loop holds the traces, so each new prototype would add a side trace to it.
local step_makers = {}

---Nothing times `iter`, so it takes only the arguments that are sure to trace.
---@param arguments kin.ffi.Argument[]
---@return function|false
function loops.new_step_maker(arguments)
  if #arguments > MAX_STEP_ARGUMENTS then
    return false
  end
  local pieces, values = bind(arguments)
  local key = pieces.statements
  for i, argument in ipairs(arguments) do
    local Ref = values["Ref" .. i - 1]
    if argument.layout and not Ref or argument.kind == "buffer" or argument.kind == "links" then
      return false
    end
    key = key .. " " .. tostring(Ref)
  end
  local maker = step_makers[key] or core.sharing(generate("iter", STEP_MAKER, pieces, values))
  step_makers[key] = maker
  return maker
end

return loops
