-- Runs the Lua that the user types, under a time limit.
local kin = require "kin"
local native = require "kin.native"
local params = require "kin.inspector.params"
local values = require "kin.reflect.values"

local jit = package.loaded.jit
if jit then
  jit.off(true, true)
end

local ITEMS, MAX_LINES, MAX_LINE_BYTES, MAX_RESULTS, MAX_NAMES = 40, 200, 4096, 50, 200
local SOURCE = "=console"

local console = { SECONDS = 1 }

---Returns the console's globals. Behind them lie the world's types by name, and then the game's globals.
---@param session kin.inspector.Session
---@return table
local function globals_of(session)
  local world = session.world
  session.globals = session.globals
    or setmetatable({ world = world, kin = kin, inf = math.huge, nan = 0 / 0 }, {
      __index = function(_, key)
        return type(key) == "string" and world:type(key) or rawget(_G, key)
      end,
    })
  return session.globals
end

---@param value any a userdata, cdata, function or coroutine
---@return table|string
local function describe(value)
  local is_ref, copy = pcall(kin.copy, value)
  return is_ref and copy or tostring(value):sub(1, MAX_LINE_BYTES)
end

---For a message handler: finds the line of the console's code that was running.
---@param world kin.World
---@param problem any
---@return { message: string, line?: integer }
local function locate(world, problem)
  if params.is_refusal(problem) then
    return problem
  end
  local metatable = debug.getmetatable(problem)
  if metatable and rawget(metatable, "__tostring") then
    problem = select(2, pcall(tostring, problem))
  end
  local message = type(problem) == "string" and problem:sub(1, MAX_LINE_BYTES) or values.show(world, problem, ITEMS)
  for level = 2, 200 do
    local frame = debug.getinfo(level, "Sl")
    if frame and frame.source == SOURCE then
      return { message = message, line = frame.currentline }
    end
  end
  return { message = message }
end

---Calls `fn` under the time limit, and returns its first result. An error is a table with a `message` and a `line`.
---@param world kin.World
---@param fn function
---@param seconds number
---@param is_script? boolean it may call any of the game's code, whose traces could not be stopped
---@return any
function console.limited(world, fn, seconds, is_script)
  native.monitor.stop_joins(world, native.monitor.clock() + seconds)
  local started, ok, result = native.monitor.limited(world, seconds, is_script, function()
    return xpcall(fn, function(problem)
      return (locate(world, problem))
    end)
  end)
  native.monitor.stop_joins(world, 0)
  if not (started and ok) then
    error(started and result or ok, 0)
  end
  return result
end

---Compiles text as an expression, or else as statements.
---@param code string
---@param globals table
---@param is_expression? boolean
---@return function
local function compile(code, globals, is_expression)
  local chunk, problem = load("return " .. code, SOURCE, "t", globals)
  if not chunk and not is_expression then
    chunk, problem = load(code, SOURCE, "t", globals)
  end
  return chunk or error { message = problem, line = tonumber((problem or ""):match "^console:(%d+):") }
end

---Returns a function that evaluates an expression. An unknown name in it is an error, since a word whose quotes were
---forgotten would otherwise replace a value by nil.
---@param session kin.inspector.Session
---@param code string
---@param edited? kin.Entity what the code calls `e`
---@return function
function console.expression(session, code, edited)
  if not code:find "%S" then
    params.refuse(422, "expected a value; write nil for none")
  end
  local globals = globals_of(session)
  local function look_up(_, name)
    local value = globals[name]
    if value == nil or name == "e" then
      params.refuse(422, "'%s' is not defined; a string needs quotes here", tostring(name):sub(1, 64))
    end
    return value
  end
  return compile(code, setmetatable({ e = edited }, { __index = look_up }), true)
end

---Runs code, and returns what it has printed, and its results or its error.
---@param session kin.inspector.Session
---@param survey kin.reflect.Survey
---@param code string
---@param seconds number
---@param selected? kin.Entity what the code calls `e`
---@return table
function console.run(session, survey, code, seconds, selected)
  local world, globals, output, results = session.world, globals_of(session), {}, {}
  globals.e = selected
  function globals.print(...)
    local words = {}
    for i = 1, select("#", ...) do
      local value = select(i, ...)
      words[i] = type(value) == "string" and value or values.show(world, value, ITEMS, describe)
    end
    output[math.min(#output + 1, MAX_LINES)] = #output < MAX_LINES - 1
        and table.concat(words, "\t"):sub(1, MAX_LINE_BYTES)
      or "(further lines are left out)"
  end
  local ids = {}
  local function keep_results(...)
    for i = 1, math.min(select("#", ...), MAX_RESULTS) do
      local value = select(i, ...)
      local is_id, is_alive = pcall(world.alive, world, value)
      local is_text = type(value) == "string" and value:find "\n"
      results[i] = {
        text = is_text and value:sub(1, 4 * MAX_LINE_BYTES) or values.show(world, value, ITEMS, describe),
      }
      ids[i] = is_id and is_alive and value or nil
    end
  end
  local ok, problem = pcall(function()
    local chunk = compile(code, globals)
    console.limited(world, function()
      keep_results(chunk())
    end, seconds, true)
  end)
  for i, result in ipairs(results) do
    result.entity = ids[i] and survey:ref(ids[i])
  end
  if ok then
    return { output = output, results = results }
  end
  problem = type(problem) == "table" and problem or { message = tostring(problem) }
  -- On LuaJIT a call that is the whole expression leaves no frame of the console's.
  return { output = output, results = {}, error = problem.message, line = problem.line or 1 }
end

---Returns the tables in which indexing a value would look, as far as that can be told without running code.
---@param session kin.inspector.Session
---@param value any
---@return table[]
local function tables_behind(session, value)
  if value == session.globals then
    return { value, _G }
  elseif value == session.world then
    return { native.world }
  end
  local tables = {}
  while value ~= nil and #tables < 8 do
    tables[#tables + 1] = type(value) == "table" and value or {}
    local metatable = debug.getmetatable(value)
    value = metatable and rawget(metatable, "__index")
  end
  return tables
end

---Lists the names that can complete a path such as "world:sp". It runs none of the game's code.
---@param session kin.inspector.Session
---@param path string
---@return string[]
function console.complete(session, path)
  local tables, names, seen = tables_behind(session, globals_of(session)), {}, {}
  for key in path:gmatch "([^.:]*)[.:]" do
    local value
    for i = #tables, 1, -1 do
      value = rawget(tables[i], key) or value
    end
    tables = tables_behind(session, value)
  end
  local prefix, room = path:reverse():match("^[^.:]*"):reverse(), 50 * MAX_NAMES
  for _, within in ipairs(tables) do
    for key in next, within do
      if type(key) == "string" and key:sub(1, #prefix) == prefix and key:find "^[%a_][%w_]*$" and not seen[key] then
        names[#names + 1], seen[key] = key, true
      end
      room = room - 1
      if room <= 0 or #names == MAX_NAMES then
        table.sort(names)
        return names
      end
    end
  end
  table.sort(names)
  return names
end

native.hide_frames(console.run)

return console
