-- Generates the metamethods of cdata refs, records and views. Each has a branch for every field. Where the field's name
-- is a constant, as in `ref.x`, a trace keeps only that field's branch.
local core = require "kin.ffi.api"
local scalars = require "kin.ffi.scalars"

core.register_module(...)

-- Only the generated code is worth tracing, not this module.
jit.off(true, true)

local fill, glue = core.fill, core.glue

---@class kin.ffi.Field
---@field name string
---@field scalar string
---@field names string[]? of an enum, whose `scalar` is "u8"
---@field offset integer of its column in a block, or of the field in a buffer's record
---@field stride integer the bytes from one entity's cell, or one record, to the next
---@field length integer of a fixed array; otherwise 0
---@field handle integer the kin_field of a fixed array; otherwise 0

---@class kin.ffi.Layout
---@field name string of the type
---@field kind "component"|"buffer"|"links"|"edge"
---@field [integer] kin.ffi.Field

---@class kin.ffi.Traits
---@field role integer KIN_FFI_IS_*
---@field read_only boolean
---@field writable boolean whether its own accessors may write
---@field name string of the type
---@field array integer the `handle` of an array view's field; otherwise 0

local INDEX = "band(ref.kin_entity, $KIN_CHUNK_SLOTS - 1)"
local EDGE_INDEX = "band(ref.kin_record, $KIN_CHUNK_SLOTS - 1)"

-- This is always true. The ref of a `for` loop lives from one iteration to the next, and a trace allocates such a ref
-- unless it reads each member that might differ between them.
local READS_MEMBERS = " and ref.kin_entity + ref.kin_tag > 0"

-- Runs `$action` on the cells in the ref's block.
local IN_BLOCK = [[
  if $condition then
    local cells, anchor = cast($scalar, ref.kin_block + $offset), cast(Anchor, ref.kin_anchor)
    local now, at = anchor.epoch, $at
    if now == ref.kin_stamp or still_valid(ref) ~= 0 then
      $action
    end
  end]]
local BLOCK_INTACT = "anchor.epoch == now"

-- Runs `$action` with the `address` and `count` of the entity's list or buffer, which can move without a new epoch.
local IN_LIST = [[
  if $condition then
    local halves, anchor = cast(i32, ref.kin_block + $KIN_BLOCK_HEADER), cast(Anchor, ref.kin_anchor)
    local addresses, now, row = cast(i64, halves), anchor.epoch, $INDEX
    if (now == ref.kin_stamp or still_valid(ref) ~= 0) and anchor.epoch == now then
      local lower, upper, address = halves[2 * row], halves[2 * row + 1], addresses[row]
      local header = cast(i32, address)
      if $UNMOVED then
        local count = header[0]
        $action
      end
    end
  end]]
local UNMOVED = BLOCK_INTACT .. " and halves[2 * row] == lower and halves[2 * row + 1] == upper"
local LIST_INTACT = UNMOVED .. " and header[0] == count"

local IN_RECORD = [[
  local position = ref.kin_position
  if position < count then
    local cells, at = cast($scalar, address + (position * $stride + ($BUFFER_RECORDS + $offset))), 0
    $action
  end]]

local METAMETHODS = [[
return function(ref, key)
$reads
  return index(ref, key, role, read_only, name, array)
end, function(ref, key, value)
$writes
  return assign(ref, key, value, role, read_only, name, array)
end, function(ref)
$length
  return length(ref, role, read_only, name, array)
end]]

-- Returns the ref's method `key`, if it has one (bindings/lua/ref_methods.h). `methods_of` is indexed by an anchor's
-- number, which is another world's once the ref's own is closed, so the ref must be valid.
local METHOD = [[
  local anchor = cast(Anchor, ref.kin_anchor)
  local by_type = methods_of[anchor.number]
  local methods = by_type and by_type[band(ref.kin_tag, $KIN_MAX_TYPES)]
  if type(methods) == "table" and (anchor.epoch == ref.kin_stamp or still_valid(ref) ~= 0) then
    local method = methods[key]
    if type(method) == "function" then return method end
  end]]

-- Returns a cdata for a part of the ref's value: one of a buffer's records, or an array.
local NEW_PART = [[
  local assignments = anchor.assignments
  if anchor.epoch == now then
    return ($ctype(ref.kin_block, ref.kin_anchor, now, ref.kin_entity, ref.kin_tag, $position, assignments[0]))
  end]]

---@param condition string
---@param field kin.ffi.Field
---@param at string the index of the cell
---@param action string
---@return string
local function in_block(condition, field, at, action)
  return fill(
    IN_BLOCK,
    { condition = condition, scalar = field.scalar, offset = field.offset, at = at, action = action }
  )
end

---@param condition string
---@param action string
---@return string
local function in_list(condition, action)
  return fill(IN_LIST, { condition = condition, action = action, INDEX = INDEX, UNMOVED = UNMOVED })
end

---@param condition string
---@param field kin.ffi.Field
---@param action string
---@return string
local function in_record(condition, field, action)
  local pieces = { scalar = field.scalar, stride = field.stride, offset = field.offset, action = action }
  return in_list(condition, fill(IN_RECORD, pieces))
end

---@param traits kin.ffi.Traits
---@param pieces { reads: string, writes: string?, length: string? }
---@param values table<string, any> the generated code's locals; `index`, `assign` and `length` are its fallbacks
---@return table
local function generate(traits, pieces, values)
  values.index, values.assign = values.index or glue.index, values.assign or glue.assign
  values.length, values.still_valid = values.length or glue.length, values.still_valid or core.api.still_valid
  values.role, values.read_only, values.name, values.array = traits.role, traits.read_only, traits.name, traits.array
  local writes = traits.writable and pieces.writes or ""
  local source = fill(METAMETHODS, { reads = pieces.reads, writes = writes, length = pieces.length or "" })
  local index, assign, measure = core.generate("ref", source, scalars.with_helpers(values))
  return { __index = index, __newindex = assign, __len = pieces.length and measure }
end

local accessors = {}

---Returns the field's name as a string literal. A `$` is escaped, so that `fill` does not take it for a placeholder.
---@param field kin.ffi.Field
---@return string
function accessors.quote(field)
  return (("%q"):format(field.name):gsub("%$", "\\036"))
end

---@param traits kin.ffi.Traits
---@param layout kin.ffi.Layout
---@param arrays table<integer, ffi.ctype*> the ctype of each array field's views, by the field's index in `layout`
---@return table metamethods
function accessors.of_ref(traits, layout, arrays)
  local reads, writes, enums, is_no_field = {}, {}, {}, { 'type(key) == "string"' }
  local is_edge = layout.kind == "edge"
  local index = is_edge and EDGE_INDEX or INDEX
  for i, field in ipairs(layout) do
    local condition = "key == " .. accessors.quote(field) .. (is_edge and READS_MEMBERS or "")
    local intact = layout.kind == "buffer" and LIST_INTACT or BLOCK_INTACT
    is_no_field[i + 1] = "key ~= " .. accessors.quote(field)
    enums[i] = field.names and scalars.enum_table(field.names)
    local read, write =
      scalars.statements(field.scalar, intact, "return", "return", enums[i] and ("enums[%d]"):format(i))
    if arrays[i] then
      reads[#reads + 1] =
        in_block(condition, field, "0", fill(NEW_PART, { ctype = ("arrays[%d]"):format(i), position = 0 }))
    elseif field.length == 0 and layout.kind == "buffer" then
      reads[#reads + 1], writes[#writes + 1] = in_record(condition, field, read), in_record(condition, field, write)
    elseif field.length == 0 then
      reads[#reads + 1] = in_block(condition, field, index, read)
      writes[#writes + 1] = in_block(condition, field, index, write)
    end
  end
  if layout.kind == "component" then
    reads[#reads + 1] = ("if %s then\n%s\nend"):format(table.concat(is_no_field, " and "), METHOD)
  end
  return generate(
    traits,
    { reads = table.concat(reads, "\n"), writes = table.concat(writes, "\n") },
    { arrays = arrays, enums = enums, methods_of = glue.methods, still_valid = is_edge and core.api.edge_still_valid }
  )
end

---Returns a function that gives the method `key` of a component's ref, or nil if only the binding can tell.
---@return fun(ref: ffi.cdata*, key: string): function?
function accessors.new_method_finder()
  local values = scalars.with_helpers { still_valid = core.api.still_valid, methods_of = glue.methods }
  return (core.generate("ref", ("return function(ref, key)\n%s\nend"):format(METHOD), values))
end

local IS_POSITION = 'type(key) == "number" and key >= 1 and floor(key) == key'

---@param traits kin.ffi.Traits
---@param field kin.ffi.Field
---@return table metamethods
function accessors.of_array(traits, field)
  local condition = ("%s and key <= %d"):format(IS_POSITION, field.length)
  local at = ("%s * %d + (key - 1)"):format(INDEX, field.length)
  local read, write = scalars.statements(field.scalar, BLOCK_INTACT, "return", "return")
  return generate(traits, {
    reads = in_block(condition, field, at, read),
    writes = in_block(condition, field, at, write),
    length = in_block("true", field, "0", "return " .. field.length),
  }, {})
end

-- Reads item `key` of a list. If removals have left holes in the list's array, only the core can find that position.
local LIST_ITEM = [[
  if key <= count then
    local items = cast(i64, address + $LIST_ITEMS)
    if $intact and header[$LIST_END / 4] == count and $intact then return (tonumber(items[key - 1])) end
    local target = list_call(ref, AT, key)
    if target > 0 then return target end
  elseif key <= $KIN_MAX_SLOTS then
    return nil
  end]]

local BUFFER_ITEM = [[
  if key <= count then
    $new_record
  elseif key <= $KIN_MAX_SLOTS then
    return nil
  end]]

---Returns a function that gives a view's length, or nil if only the binding can tell.
---@return fun(view: ffi.cdata*): integer?
function accessors.new_counter()
  local source = ("return function(ref)\n%s\nend"):format(in_list("true", "return count"))
  return (core.generate("ref", source, scalars.with_helpers { still_valid = core.api.still_valid }))
end

---@param traits kin.ffi.Traits
---@param class kin.ffi.ViewClass
---@param Record ffi.ctype*? of a buffer's records; nil for a list
---@return table metamethods
function accessors.of_view(traits, class, Record)
  local new_record = fill(NEW_PART, { ctype = "Record", position = "key - 1" })
  local item = fill(Record and BUFFER_ITEM or LIST_ITEM, { intact = LIST_INTACT, new_record = new_record })
  local method = 'local method = type(key) == "string" and methods[key]; if method then return method end\n'
  return generate(traits, { reads = method .. in_list(IS_POSITION, item), length = in_list("true", "return count") }, {
    Record = Record,
    list_call = core.api.list_call,
    AT = core.C.KIN_FFI_AT,
    methods = class.methods,
    index = class.index,
    assign = class.assign,
    length = class.length,
  })
end

return accessors
