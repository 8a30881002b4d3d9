-- Describes a world's types, entities and links as plain tables, a window at a time. It changes nothing in the world.
-- docs/inspector-api.md gives the shapes, since the inspector sends them as they are.
local native = require "kin.native"

local reflect = native.reflect

-- Some releases of LuaJIT miscompile `pairs`, and traces of this code would only crowd out the game's.
local jit = package.loaded.jit
if jit then
  jit.off(true, true)
end

local CELL_ITEMS = 32
local MAX_LABEL_BYTES = 200
local TYPES_OF_REF = 12

---@class (exact) kin.reflect.Field
---@field name string
---@field type string
---@field names? string[] of an enum

---@class (exact) kin.reflect.Type
---@field name string
---@field kind kin.Kind
---@field fields kin.reflect.Field[]
---@field inverse? string
---@field prefab? boolean
---@field count integer
---@field saved boolean
---@field bytes? integer

---@class (exact) kin.reflect.Ref
---@field id kin.Entity
---@field label? string
---@field state? "dead"|"not_loaded"
---@field types string[] the first few, tags first

---@class (exact) kin.reflect.Cell
---@field text string
---@field exact? boolean whether the text is source for an equal value
---@field entity? kin.reflect.Ref

---@class (exact) kin.reflect.Row
---@field target? kin.reflect.Ref
---@field cells kin.reflect.Cell[]

---@class (exact) kin.reflect.Window
---@field ids kin.Entity[]
---@field total integer

---Is called between pieces of work, and may yield until a later frame. Unless the work `is_scan` it waits longer
---first, so that the values of one answer are nearly always from one frame.
---@alias kin.reflect.Breathe fun(is_scan?: boolean)

---One look at a world, which may last several frames.
---@class kin.reflect.Survey
---@field world kin.World
---@field breathe kin.reflect.Breathe
---@field private described table<kin.TypeLike, kin.reflect.Type>
local Survey = {}
Survey.__index = Survey

---@param world kin.World
---@param breathe kin.reflect.Breathe
---@return kin.reflect.Survey
function Survey.new(world, breathe)
  return setmetatable({ world = world, breathe = breathe, described = {} }, Survey)
end

---@param info kin.reflect.Type
---@return boolean
function Survey.is_link(info)
  return info.kind == "link" or info.kind == "links"
end

---@param T kin.TypeLike
---@return kin.reflect.Type
function Survey:type(T)
  if not self.described[T] then
    local description = self.world:describe(T)
    local names, count, saved = reflect.layout(self.world, T)
    local fields = {}
    for i, name in ipairs(names) do
      local declared = description.fields[name] or "any"
      fields[i] = type(declared) == "table" and { name = name, type = "enum", names = declared }
        or { name = name, type = declared }
    end
    self.described[T] = {
      name = description.name,
      kind = description.kind,
      inverse = description.inverse,
      prefab = description.prefab and true or nil,
      fields = fields,
      count = count,
      saved = saved,
    }
  end
  return self.described[T]
end

---@return kin.reflect.Type[]
function Survey:link_types()
  local found = {}
  for _, T in ipairs(self.world:types()) do
    found[#found + 1] = Survey.is_link(self:type(T)) and self:type(T) or nil
    self.breathe()
  end
  return found
end

---Calls `step` with chunk 0, and then with each chunk that it returns.
---@param step fun(chunk: integer): integer?
function Survey:scan(step)
  local chunk = step(0)
  while chunk do
    self.breathe(true)
    chunk = step(chunk)
  end
end

---@param info kin.reflect.Type
---@return integer
function Survey:bytes(info)
  local total = 0
  self:scan(function(chunk)
    local bytes, next_chunk = reflect.bytes(self.world, info.name, chunk)
    total = total + bytes
    return next_chunk
  end)
  return total
end

local STATES = { not_actual = "dead", not_loaded = "not_loaded" }

---@param e kin.Entity
---@return kin.reflect.Ref
function Survey:ref(e)
  local world, types = self.world, {}
  local label = world:label(e)
  local held = self:types_of(e)
  for _, wants_tags in ipairs { true, false } do
    for _, info in ipairs(held) do
      types[#types + 1] = #types < TYPES_OF_REF and (info.kind == "tag") == wants_tags and info.name or nil
    end
  end
  return { id = e, label = label and label:sub(1, MAX_LABEL_BYTES), state = STATES[world:status(e)], types = types }
end

---@param ids kin.Entity[]
---@return kin.reflect.Ref[]
function Survey:refs(ids)
  local refs = {}
  for i, e in ipairs(ids) do
    refs[i] = self:ref(e)
    self.breathe()
  end
  return refs
end

---Returns the fields of one record of an entity.
---@param e kin.Entity
---@param info kin.reflect.Type
---@param row? integer nil gives no cells
---@return kin.reflect.Cell[]
function Survey:cells(e, info, row)
  local cells = {}
  for i, field in ipairs(row and info.fields or {}) do
    local text, exact = reflect.cell(self.world, e, info.name, row, i, CELL_ITEMS)
    local target = field.type == "entity" and tonumber(text)
    cells[i] = { text = text, exact = exact, entity = target and self:ref(target) or nil }
    self.breathe()
  end
  return cells
end

---Describes what an entity holds of a type: a window of its records or links.
---@param e kin.Entity
---@param info kin.reflect.Type
---@param offset integer
---@param limit integer
---@return { type: string, total: integer, rows: kin.reflect.Row[] }
function Survey:value(e, info, offset, limit)
  local total, rows = reflect.rows(self.world, e, info.name), {}
  for row = offset + 1, math.min(offset + limit, total) do
    local target = Survey.is_link(info) and reflect.target(self.world, e, info.name, row)
    if row > reflect.rows(self.world, e, info.name) then
      break
    end
    rows[#rows + 1] = { target = target and self:ref(target) or nil, cells = self:cells(e, info, row) }
    self.breathe()
  end
  return { type = info.name, total = total, rows = rows }
end

---@param e kin.Entity
---@return kin.reflect.Type[]
function Survey:types_of(e)
  local types = reflect.types_of(self.world, e)
  for i, T in ipairs(types) do
    types[i] = self:type(T)
  end
  return types
end

---Finds, for each of some distinct entities, a window of those that it links to, or of those that link to it.
---@param entities kin.Entity[]
---@param info kin.reflect.Type
---@param direction "out"|"in"
---@param offset integer
---@param limit integer
---@return table<kin.Entity, kin.reflect.Window>
function Survey:neighbours(entities, info, direction, offset, limit)
  local world, found = self.world, {}
  local name = direction == "out" and info.name or info.inverse
  local search = not name and reflect.new_sources(entities, offset, limit)
  if search and entities[1] then
    self:scan(function(chunk)
      return reflect.find_sources(world, info.name, search, chunk)
    end)
  end
  for _, e in ipairs(entities) do
    local ids, total
    if search then
      ids, total = reflect.found_sources(search, e)
    else
      ids, total = {}, reflect.rows(world, e, name)
      for i = 1, math.min(limit, total - offset) do
        ids[i] = reflect.target(world, e, name, offset + i)
      end
    end
    found[e] = { ids = ids, total = total }
    self.breathe()
  end
  return found
end

---Describes a window of an entity's links in one direction.
---@param e kin.Entity
---@param info kin.reflect.Type
---@param direction "out"|"in"
---@param offset integer
---@param limit integer
---@return { type: string, total: integer, rows: kin.reflect.Row[] }
function Survey:links(e, info, direction, offset, limit)
  local window, rows = self:neighbours({ e }, info, direction, offset, limit)[e], {}
  for i, other in ipairs(window.ids) do
    local holder, target = e, other
    if direction == "in" then
      holder, target = other, e
    end
    local row = reflect.row_of(self.world, holder, info.name, target)
    rows[i] = { target = self:ref(other), cells = self:cells(holder, info, row) }
    self.breathe()
  end
  return { type = info.name, total = window.total, rows = rows }
end

---Finds the first entities that pass a filter, which bindings/reflect/survey_functions.c describes.
---@param filter table
---@param limit integer
---@return kin.Entity[]
function Survey:search(filter, limit)
  local found = {}
  self:scan(function(chunk)
    return reflect.search(self.world, filter, found, limit, chunk)
  end)
  return found
end

---Returns the direction in which a tree grows along a link type: a list names children, and a single link a parent.
---@param info kin.reflect.Type
---@return "out"|"in"
function Survey.downwards(info)
  return info.kind == "links" and "out" or "in"
end

---Finds the entities that have children along a link type, but no parent. If there are none, as with cycles, it finds
---all that have the type.
---@param info kin.reflect.Type
---@param after? kin.Entity
---@param limit integer
---@return kin.Entity[]
function Survey:roots(info, after, limit)
  local targets
  self:scan(function(chunk)
    targets, chunk = reflect.mark_targets(self.world, info.name, targets, chunk)
    return chunk
  end)
  local filter = info.kind == "links" and { linked = info.name, outside = targets }
    or { within = targets, lacks = info.name }
  if not self:search(filter, 1)[1] then
    filter = { linked = info.name }
  end
  filter.after = after
  return self:search(filter, limit)
end

native.hide_frames(Survey.new)

return Survey
