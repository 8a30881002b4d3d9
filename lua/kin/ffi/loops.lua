-- Generates the loops of `each` and the step functions of `iter`, for bindings/ffi/loops.c and iterators.c.
local ffi = require "ffi"
local funcinfo = require("jit.util").funcinfo
local core = require "kin.ffi.api"
local refs = require "kin.ffi.refs"
local scalars = require "kin.ffi.scalars"

core.register_module(...)

local api, fill, glue = core.api, core.fill, core.glue

---@class kin.ffi.Argument
---@field kind string
---@field source "own"|"optional"|"via"|"listed" "listed" is an edge, or is on a row that shares no blocks with others
---@field read_only boolean
---@field reusable boolean true if the walk's function cannot keep the argument, so that one ref can serve all rows
---@field tag number
---@field layout kin.ffi.Layout?

-- The template of an `each` loop. A trace must allocate the refs that are in use wherever it ends, as at an inner loop
-- or a call of a C function. To avoid that garbage, a ref that `fn` cannot keep may be reused for all rows. Such refs
-- wait in the `spare` variables between walks. A walk takes them out, so a nested walk makes its own.
--
-- If the loop cannot be traced, `prepare` still gets traces of its own. They end on returning to `row`, because that is
-- a vararg function, instead of continuing into the loop and aborting there.
local LOOP = [[
local spare$spare_names
local function prepare(address, batch, stamp, k$ref_names)
  if anchor.epoch ~= stamp then return end
  local e, settled = batch.entities[k], true
  $statements
  if not settled or anchor.epoch ~= stamp then return end
  if $can_reuse and batch.reuses ~= 0 then
    $updates
    return e$reused_arguments
  end
  return e$arguments
end
local function row(address, batch, stamp, k$ref_names, ...)
  local e$names = prepare(address, batch, stamp, k$ref_names)
  return e$names
end
return function(address, fn$extras)
  local batch, visited = batch_at(address), 0
  $take_spares
  while true do
    local count = refill(batch, visited)
    if count <= 0 then $return_spares return count end
    local stamp = batch.stamp
    visited = count
    for k = 0, count - 1 do
      local e$names = row(address, batch, stamp, k$ref_names)
      if not e then visited = k; break end
      batch.position[0] = k
      fn(e$names$extras)
    end
  end
end]]

-- The template of an `iter` step function. `feed` keeps the batch's memory alive, and `fallback` the query and the
-- cursor. The stamp, blocks and tags, which all of a batch's refs share, are kept in upvalues. A trace would allocate a
-- ref that lives across iterations unless it can tell that those members do not change.
local STEP_MAKER = [[
return function(address, feed, fallback)
  if address and not jit_status() then return fallback end
  local batch = cast(Batch, address)
  local anchor_address = address and tonumber(batch.epoch_address)
  local anchor = cast(Anchor, anchor_address)
  local objects = address and objects_of[anchor.number]
  local stamp$block_names$tag_names
  return function()
    local k = batch.next
    if k == batch.count or anchor.epoch ~= stamp then
      local count = refill(batch, k)
      if count == PAUSED then await(address, feed); count = refill(batch, 0) end
      if count == END then return nil elseif count < 0 then return fallback() end
      stamp$block_names$tag_names = batch.stamp$block_values$tag_values
      k = 0
    end
    local e, settled = batch.entities[k], true
    $statements
    if not settled or anchor.epoch ~= stamp then
      refill(batch, k)
      batch.count = 0
      return fallback()
    end
    batch.next = k + 1
    return e$arguments
  end
end]]

-- A step function has three upvalues for each argument, and LuaJIT allows 60.
local MAX_STEP_ARGUMENTS = 12

local Batch = ffi.typeof("kin_ffi_batch *")

-- Caches the cdata pointers to batches. A batch lies on the C stack, at much the same address in every frame, so most
-- frames allocate no pointer.
local batches, batch_count = {}, 0
local MAX_BATCHES = 256

---@param address lightuserdata
---@return ffi.cdata*
local function remember_batch(address)
  batch_count = batch_count % MAX_BATCHES + 1
  batches = batch_count == 1 and {} or batches
  batches[address] = ffi.cast(Batch, address)
  return batches[address]
end

---@param address lightuserdata
---@return ffi.cdata*
local function batch_at(address)
  return batches[address] or (remember_batch(address))
end

-- The templates that put one argument's value in `v#`, where `#` stands for the argument's index. An absent argument
-- stays nil. Only a finalizer can change the world while these statements run, and the row is then begun again.
local IN_BLOCK = [[
  local v#
  do
    local words, at = cast(i32, $block), band(e, $KIN_CHUNK_SLOTS - 1)
    if $has then $action end
  end]]
local HAS = {
  own = "true",
  optional = "anchor.epoch == stamp and band(rshift(words[rshift(at, 5)], at), 1) ~= 0",
}
local FROM_BLOCK = {
  tag = "v# = true",
  ref = "v# = true",
  link = [[
    local targets = cast(i64, $block + $KIN_BLOCK_HEADER)
    if anchor.epoch == stamp then v# = tonumber(targets[at]) end]],
  object = [[
    if anchor.epoch == stamp then
      local object = words[2 * at + $KIN_BLOCK_HEADER / 4]
      v# = objects[object]
      settled = anchor.epoch == stamp and words[2 * at + $KIN_BLOCK_HEADER / 4] == object and settled
    end]],
}

-- These statements call into C, and so come before any ref is made.
local FETCHED = "local v#, b#$more; if fetch(batch, #, k) ~= 0 then $action end"
local FROM_FOUND = {
  tag = "v# = true",
  ref = "v#, b# = batch.found.number, batch.found.block",
  link = "v# = batch.found.number",
  entity = "v# = batch.found.number",
  object = "v# = objects[batch.found.number]",
  edge_ref = "v#, b#, s#, r# = batch.found.number, batch.found.block, batch.found.source, batch.found.record",
  other = "v# = value(address, #, batch.found.number, batch.found.source)",
}

local NEW_REF = "Ref#($block, anchor_address, stamp, $holder, tag#)"
local UPDATE_REF = "do local ref = cast(Members, ref#); ref.block, ref.stamp, ref.entity = $block, stamp, $holder end"
local NEW_EDGE = "Ref#(b#, anchor_address, stamp, s#, tag#, r#, 1, v#)"
local UPDATE_EDGE = [[
  local ref = cast(Members, ref#)
  ref.block, ref.stamp, ref.entity, ref.record, ref.target = b#, stamp, s#, r#, v#]]

---@param argument kin.ffi.Argument
---@return boolean
local function is_fetched(argument)
  return argument.source == "via" or argument.source == "listed"
end

---@param argument kin.ffi.Argument
---@param form string
---@return string statements that leave the argument's value in `v#`, or for a ref whether there is one
local function find_value(argument, form)
  if is_fetched(argument) or not FROM_BLOCK[form] then
    return fill(
      FETCHED,
      { action = FROM_FOUND[form] or FROM_FOUND.other, more = form == "edge_ref" and ", s#, r#" or "" }
    )
  elseif argument.source == "own" and (form == "ref" or form == "tag") then
    return "local v# = true"
  end
  return fill(IN_BLOCK, { has = HAS[argument.source], action = FROM_BLOCK[form] })
end

-- In a worker, this records the slot of the row's entity. A job may have more access to the entity that it is visiting
-- than to others, and the permit checks read this slot.
local SET_CURRENT = [[
  do
    local slot, current = band(e, $KIN_MAX_SLOTS - 1), batch.current
    current[0], current[1] = band(slot, 0xffff), rshift(slot, 16)
  end
]]

-- Tests the row's `kin.where`, since an earlier row may have written the field. A row that fails goes back to C.
local TEST_BYTE = [[
  do
    local cells = batch.tested_cells
    settled = anchor.epoch == stamp and cells[band(e, $KIN_CHUNK_SLOTS - 1)] == batch.tested_value
  end
]]

---@param arguments table
---@return boolean
local function tests_byte(arguments)
  return arguments.tests_byte
end

---@param argument kin.ffi.Argument
---@return integer? number of the ctype of its refs or views
local function ctype_number(argument)
  local mode = argument.read_only and "read" or core.in_worker and argument.source == "via" and "ask" or "write"
  return argument.layout and refs.number_of(argument.layout, mode)
end

local PIECES = [[
  statements names arguments block_names block_values tag_names tag_values
  reused_arguments ref_names updates spare_names take_spares return_spares]]

---@param arguments kin.ffi.Argument[]
---@param block string where the block of argument `#` is
---@return table<string, string> pieces for the templates
---@return table<string, any> values that the source names
local function bind(arguments, block)
  local pieces = { can_reuse = "false" }
  for name in PIECES:gmatch("%S+") do
    pieces[name] = ""
  end
  pieces.statements = core.in_worker and SET_CURRENT or tests_byte(arguments) and TEST_BYTE or ""
  local values = scalars.with_helpers {
    refill = api.refill,
    fetch = api.fetch,
    value = glue.value,
    await = glue.await,
    batch_at = batch_at,
    Batch = Batch,
    Members = refs.Members,
    jit_status = jit.status,
    END = core.C.KIN_FFI_END,
    PAUSED = core.C.KIN_FFI_PAUSED,
  }
  for i, argument in ipairs(arguments) do
    local place = is_fetched(argument) and { block = "b#", holder = "v#" } or { block = block, holder = "e" }
    local function append(piece, text)
      pieces[piece] = pieces[piece] .. fill(text, place):gsub("#", i - 1)
    end
    local Ref = refs.ctypes[ctype_number(argument)]
    local is_edge = argument.kind == "edge"
    values["Ref" .. i - 1] = Ref
    append("statements", find_value(argument, Ref and (is_edge and "edge_ref" or "ref") or argument.kind) .. "\n")
    append("names", ", v#")
    append("block_names", ", block#")
    append("block_values", ", batch.blocks[#]")
    append("tag_names", ", tag#")
    append("tag_values", ", batch.tags[#]")
    local passed = Ref and ", v# and " .. (is_edge and NEW_EDGE or NEW_REF) or ", v#"
    append("arguments", passed)
    if Ref and argument.reusable and (is_edge or argument.kind == "component") then
      pieces.can_reuse, passed = "true", ", v# and ref#"
      append("ref_names", ", ref#")
      append("spare_names", ", spare#")
      local spare = ("Ref#(0, anchor_address, 0, 0, tag#%s)"):format(is_edge and ", 0, 1, 0" or "")
      append("take_spares", ("local ref# = spare# or %s; spare# = nil\n"):format(spare))
      append("return_spares", "spare# = ref#; ")
      append("updates", ("if v# then %s end\n"):format(is_edge and UPDATE_EDGE or UPDATE_REF))
    end
    append("reused_arguments", passed)
  end
  return pieces, values
end

jit.off(bind, true)

local loops = {}

local WEAK_KEYS = { __mode = "k" }

---Returns the table that all closures of `fn`'s prototype share in a world's `cache`, and stores it under `fn` too.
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
---@param anchor_address number
---@return function loop for this world, and these tags
function loops.new_loop(arguments, extra_count, anchor_address)
  local pieces, values = bind(arguments, "batch.blocks[#]")
  values.anchor_address, values.anchor = anchor_address, ffi.cast(values.Anchor, anchor_address)
  values.objects = glue.objects[values.anchor.number]
  for i, argument in ipairs(arguments) do
    values["tag" .. i - 1] = argument.tag
  end
  pieces.extras = (", "):rep(math.min(extra_count, 1)) .. table.concat(core.names("extra", extra_count), ", ")
  return core.generate("each", fill(LOOP, pieces), values)
end

---Caches step makers by their arguments' sources and ctypes. The traces belong to the user's loop, so each new
---prototype would add a side trace to that loop.
local step_makers = {}

---Returns a function that makes step functions for these arguments, or false. No timing decides whether `iter` uses the
---overlay, so this accepts only arguments that are sure to trace.
---@param arguments kin.ffi.Argument[]
---@return function|false
function loops.new_step_maker(arguments)
  if #arguments > MAX_STEP_ARGUMENTS then
    return false
  end
  local key = tests_byte(arguments) and "tested" or ""
  for _, argument in ipairs(arguments) do
    local number = ctype_number(argument)
    if argument.layout and not number then
      return false
    end
    key = ("%s %s %s"):format(key, argument.source, number or argument.kind)
  end
  if not step_makers[key] then
    local pieces, values = bind(arguments, "block#")
    step_makers[key] = core.warm_up_maker(core.generate("iter", fill(STEP_MAKER, pieces), values))
  end
  return step_makers[key]
end

return loops
