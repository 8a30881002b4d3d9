-- Reads the text of a query's terms, such as `Position, kin.none(Dead)`. The text is parsed and never run, so it can
-- call nothing but the makers of terms.
local kin = require "kin"
local native = require "kin.native"

local jit = package.loaded.jit
if jit then
  jit.off(true, true)
end

local MAX_DEPTH = 32

local terms = {}

local MAKERS = "all, any, cluster, depth, descending, edge, is, linked, none, on, optional, order, reaches, "
  .. "read, target, up, var, via, where"
local is_maker = {}
for name in MAKERS:gmatch "%l+" do
  is_maker[name] = true
end

---@class (exact) kin.reflect.Node
---@field value any
---@field maker? string the function that made a term
---@field arguments? kin.reflect.Node[]
---@field name? string of a type, a string or a variable

---A value that a query passes: an entity if it has no `type`.
---@class (exact) kin.reflect.Column
---@field title string
---@field type? string
---@field is_record? boolean it is a link's record, and not its target

---@class (exact) kin.reflect.Parser
---@field world kin.World
---@field text string
---@field at integer

---@param parser kin.reflect.Parser
---@param at integer
---@param message string
---@return any never
local function fail(parser, at, message)
  local _, breaks = parser.text:sub(1, at - 1):gsub("\n", "")
  error({ message = message, line = breaks + 1 })
end

---Skips space and comments, and then a pattern if that comes next. Returns its capture, or all of it.
---@param parser kin.reflect.Parser
---@param pattern string
---@return string?
local function accept(parser, pattern)
  repeat
    local _, last = parser.text:find("^%s+", parser.at)
    last = last or select(2, parser.text:find("^%-%-[^\n]*", parser.at))
    parser.at = last and last + 1 or parser.at
  until not last
  local first, last, capture = parser.text:find("^" .. pattern, parser.at)
  parser.at = last and last + 1 or parser.at
  return first and (capture or parser.text:sub(first, last))
end

---@param parser kin.reflect.Parser
---@param what string
---@return any never
local function expected(parser, what)
  local near = parser.text:match("^%S+", parser.at)
  return fail(
    parser,
    parser.at,
    ("expected %s %s"):format(what, near and "near '" .. near:sub(1, 20) .. "'" or "at the end")
  )
end

---Calls `fn`, and gives any error the line of the position `at`.
---@param parser kin.reflect.Parser
---@param at integer
---@param fn function
---@return any
local function call(parser, at, fn, ...)
  local ok, result = pcall(fn, ...)
  return ok and result or fail(parser, at, tostring(result))
end

local NAME = "[A-Za-z_\128-\255][A-Za-z0-9_\128-\255]*"
local unpack = table.unpack or unpack
local read_value

---@param nodes kin.reflect.Node[]
---@return any[]
local function values_of(nodes)
  local values = {}
  for i, node in ipairs(nodes) do
    values[i] = node.value
  end
  return values
end

---@param parser kin.reflect.Parser
---@param closer string a pattern
---@param depth integer
---@return kin.reflect.Node[]
local function read_list(parser, closer, depth)
  local nodes = {}
  while not accept(parser, closer) do
    nodes[#nodes + 1] = read_value(parser, depth + 1)
    if #nodes > 256 then
      fail(parser, parser.at, "a query may have at most 256 terms")
    elseif not accept(parser, ",") then
      return accept(parser, closer) and nodes
        or expected(parser, closer == "$" and "','" or "',' or '" .. closer:sub(2) .. "'")
    end
  end
  return nodes
end

---@param parser kin.reflect.Parser
---@return kin.reflect.Node?
local function read_string(parser)
  local quote, first = accept(parser, "[\"']"), parser.at - 1
  if not quote then
    return nil
  end
  repeat
    local found = parser.text:find("[\\" .. quote .. "]", parser.at) or fail(parser, first, "unfinished string")
    local is_end = parser.text:sub(found, found) == quote
    parser.at = found + (is_end and 1 or 2)
  until is_end
  -- This is one string literal and nothing else, so Lua only decodes its escapes.
  local decode, problem = load("return " .. parser.text:sub(first, parser.at - 1), "=", "t", {})
  local text = decode and decode() or fail(parser, first, ((problem or ""):gsub("^:%d+: ", "")))
  return { value = text, name = text }
end

---@param parser kin.reflect.Parser
---@param maker string
---@param arguments kin.reflect.Node[]
---@param at integer
---@return kin.reflect.Node
local function make_term(parser, maker, arguments, at)
  local value = call(parser, at, kin[maker], unpack(values_of(arguments)))
  return { value = value, maker = maker, arguments = arguments, name = maker == "var" and arguments[1].name or nil }
end

local function index(handle, key)
  return handle[key]
end

---Reads what follows a name: a call of a maker, or a type's field.
---@param parser kin.reflect.Parser
---@param name string
---@param depth integer
---@return kin.reflect.Node
local function read_named(parser, name, depth)
  local at, is_kin = parser.at, name == "kin" and accept(parser, "%.")
  name = is_kin and (accept(parser, NAME) or expected(parser, "a name")) or name
  local argument = read_string(parser)
  local arguments = argument and { argument } or accept(parser, "%(") and read_list(parser, "%)", depth)
  if name == "this" and not arguments and (is_kin or not parser.world:type(name)) then
    return { value = kin.this, maker = "this", name = name }
  elseif arguments and is_maker[name] then
    return make_term(parser, name, arguments, at)
  elseif arguments and name == "changed" then
    fail(
      parser,
      at,
      "'changed' needs an earlier walk, and each look here is a first one. The Time view compares frames"
    )
  elseif arguments or is_kin then
    fail(parser, at, ("'%s' is not a term; they are %s"):format(name, MAKERS))
  end
  local handle = parser.world:type(name) or call(parser, at, parser.world.describe, parser.world, name)
  if not accept(parser, "%.") then
    return { value = handle, name = name }
  end
  return { value = call(parser, at, index, handle, accept(parser, NAME) or expected(parser, "a field")) }
end

---@param parser kin.reflect.Parser
---@param depth integer
---@return kin.reflect.Node
function read_value(parser, depth)
  if depth > MAX_DEPTH then
    fail(parser, parser.at, "the terms are nested too deeply")
  end
  local word = accept(parser, NAME)
  if word == "true" or word == "false" then
    return { value = word == "true" }
  elseif word then
    return read_named(parser, word, depth)
  end
  local variable = accept(parser, "%$(" .. NAME .. ")")
  if variable then
    return make_term(parser, "var", { { value = variable, name = variable } }, parser.at)
  elseif accept(parser, "{") then
    return { value = values_of(read_list(parser, "%}", depth)) }
  end
  local number = accept(parser, "%-?%d[%d.]*[eE][+-]%d+") or accept(parser, "%-?%d[%w.]*")
  if number then
    return { value = tonumber(number) or fail(parser, parser.at, ("'%s' is not a number"):format(number:sub(1, 20))) }
  end
  return read_string(parser) or expected(parser, "a type or a term")
end

---Appends the values that a term passes.
---@param columns kin.reflect.Column[]
---@param node kin.reflect.Node
---@param prefix string
local function add_columns(columns, node, prefix)
  local maker, arguments = node.maker, node.arguments or {}
  if maker == "var" or maker == "this" then
    columns[#columns + 1] = { title = "$" .. node.name }
  elseif not maker then
    columns[#columns + 1] = { title = prefix .. node.name, type = node.name }
  elseif maker == "edge" then
    columns[#columns + 1] = { title = prefix .. arguments[1].name, type = arguments[1].name, is_record = true }
  elseif maker == "via" or maker == "up" then
    add_columns(columns, arguments[2], prefix .. (arguments[1].name or maker) .. " → ")
  elseif maker == "read" or maker == "optional" then
    add_columns(columns, arguments[1], prefix)
  elseif maker == "on" then
    for i = 2, #arguments do
      add_columns(columns, arguments[i], arguments[1].name and "$" .. arguments[1].name .. " " or "")
    end
  end
end

---Makes a query. An error is a table with a `message` and a `line`.
---@param world kin.World
---@param text string
---@return kin.Query, kin.reflect.Column[]
function terms.query(world, text)
  ---@type kin.reflect.Parser
  local parser = { world = world, text = text, at = 1 }
  local nodes, columns = read_list(parser, "$", 0), {}
  local query = call(parser, 1, world.query, world, unpack(values_of(nodes)))
  for _, node in ipairs(nodes) do
    add_columns(columns, node, "")
  end
  return query, columns
end

native.hide_frames(terms.query)

return terms
