-- A window of a query's rows, as a table of text.
local kin = require "kin"
local native = require "kin.native"
local terms = require "kin.reflect.terms"
local values = require "kin.reflect.values"

local jit = package.loaded.jit
if jit then
  jit.off(true, true)
end

local CELL_ITEMS = 8

local query_rows = {}

---@param survey kin.reflect.Survey
---@param kind string a field's type
---@param value any
---@return kin.reflect.Cell
local function cell_of(survey, kind, value)
  if kind == "entity" and value then
    return { text = values.show(survey.world, value), entity = survey:ref(value) }
  elseif kind == "f32" then
    return { text = native.reflect.literal(value, nil, true) }
  elseif kind:find "^f32%[" then
    local items = {}
    for i = 1, math.min(#value, CELL_ITEMS) do
      items[i] = native.reflect.literal(value[i], nil, true)
    end
    items[#items + 1] = #value > CELL_ITEMS and ("and %d more"):format(#value - CELL_ITEMS) or nil
    return { text = "{ " .. table.concat(items, ", ") .. " }" }
  end
  return { text = values.show(survey.world, kind:find "%[" and kin.copy(value) or value, CELL_ITEMS) }
end

---@param survey kin.reflect.Survey
---@param record any a ref
---@param field kin.reflect.Field
---@return kin.reflect.Cell
local function read_cell(survey, record, field)
  return cell_of(survey, field.type, record[field.name])
end

---@param survey kin.reflect.Survey
---@param record any a ref, or nil
---@param field kin.reflect.Field
---@return kin.reflect.Cell
local function cell_of_field(survey, record, field)
  if not record then
    return { text = "nil" }
  elseif not (jit and field.type:find "^i64") then
    return read_cell(survey, record, field)
  end
  local is_readable, cell = pcall(read_cell, survey, record, field)
  return is_readable and cell or { text = "<too large for LuaJIT>" }
end

---Returns the fields into which a column is split, or nil if it stays whole.
---@param survey kin.reflect.Survey
---@param column kin.reflect.Column
---@return kin.reflect.Field[]?
local function fields_of(survey, column)
  local info = column.type and survey:type(column.type)
  return info and (info.kind == "component" or column.is_record) and info.fields[1] and info.fields or nil
end

---Appends the cells of one value that the query has passed.
---@param cells kin.reflect.Cell[]
---@param survey kin.reflect.Survey
---@param column kin.reflect.Column
---@param value any
local function add_cells(cells, survey, column, value)
  local fields, kind = fields_of(survey, column), column.type and survey:type(column.type).kind or "link"
  for _, field in ipairs(fields or {}) do
    cells[#cells + 1] = cell_of_field(survey, value, field)
  end
  if fields then
    return
  elseif value == nil or kind == "tag" or kind == "object" then
    cells[#cells + 1] = cell_of(survey, "any", value)
  elseif kind == "component" or column.is_record then
    cells[#cells + 1] = { text = "{}" }
  elseif kind == "link" then
    cells[#cells + 1] = cell_of(survey, "entity", value)
  else
    cells[#cells + 1] =
      { text = ("%d %s%s"):format(#value, kind == "links" and "target" or "record", #value == 1 and "" or "s") }
  end
end

---Counts a query's rows and starts a walk over them. That cannot be spread over frames, so it has a time limit.
---@param survey kin.reflect.Survey
---@param query kin.Query
---@param seconds number
---@return integer total
---@return function next_row
local function open(survey, query, seconds)
  local monitor = native.monitor
  local deadline = monitor.clock() + seconds
  monitor.stop_joins(survey.world, deadline)
  local ok, total, next_row = pcall(function()
    local step, cursor = query:iter()
    return native.reflect.cursor_count(cursor), step
  end)
  monitor.stop_joins(survey.world, 0)
  if not ok and monitor.clock() > deadline then
    error(("the query was stopped after %g seconds. Narrow it, or pause the game to give it longer"):format(seconds), 0)
  end
  return ok and total or error(total, 0), next_row
end

---@param survey kin.reflect.Survey
---@param text string the terms
---@param seconds number for following links
---@param offset integer
---@param limit integer
---@return table
function query_rows.read(survey, text, seconds, offset, limit)
  local query, columns = terms.query(survey.world, text)
  local titles, rows, total, next_row = {}, {}, open(survey, query, seconds)
  for _, column in ipairs(columns) do
    for _, field in ipairs(fields_of(survey, column) or { false }) do
      titles[#titles + 1] = { title = column.title, field = field and field.name or nil }
    end
  end

  local function add_row(e, ...)
    local cells = {}
    for i, column in ipairs(e and columns or {}) do
      add_cells(cells, survey, column, (select(i, ...)))
    end
    rows[#rows + 1] = e and { entity = survey:ref(e), cells = cells }
    return e
  end
  if offset < total then
    for skipped = 1, offset do
      next_row()
      if skipped % 64 == 0 then
        survey.breathe(true)
      end
    end
    -- If finding the rows has used up this turn, they are all read in the next.
    survey.breathe()
    while #rows < limit and add_row(next_row()) do
      survey.breathe()
    end
  end
  return { columns = titles, rows = rows, total = total, plan = query:plan() }
end

---Returns the first distinct entities of a query's rows, and how many rows it has.
---@param survey kin.reflect.Survey
---@param text string
---@param seconds number
---@param limit integer
---@return kin.Entity[], integer
function query_rows.entities(survey, text, seconds, limit)
  local query, found, seen = terms.query(survey.world, text), {}, {}
  local total, next_row = open(survey, query, seconds)
  for e in next_row do
    found[#found + 1], seen[e] = not seen[e] and e or nil, true
    if #found == limit then
      break
    end
    survey.breathe()
  end
  return found, total
end

native.hide_frames(query_rows.read)

return query_rows
