-- Checks the parameters of a request. Those of a GET are all strings, and those of a POST are JSON's values.
local params = {}

local MAX_ID = 2 ^ 46 - 1
local MAX_LIMIT = 200
local REFUSAL = {}

---@alias kin.inspector.Params table<string, string|number|boolean>

---Ends a request with an HTTP status.
---@param status integer
---@param format string
---@return any never
function params.refuse(status, format, ...)
  error(setmetatable({ status = status, message = format:format(...) }, REFUSAL))
end

---Tells an error of `params.refuse` from a table that the game has raised.
---@param problem any
---@return boolean
function params.is_refusal(problem)
  return getmetatable(problem) == REFUSAL
end

---@param given kin.inspector.Params
---@param key string
---@param default? string if nil, the parameter is required
---@return string
function params.text(given, key, default)
  local value = given[key] == nil and default or given[key]
  if type(value) ~= "string" then
    params.refuse(400, "'%s' must be text", key)
  end
  return value --[[@as string]]
end

---@param given kin.inspector.Params
---@param key string
---@param min number
---@param max number
---@param default? integer if nil, the parameter is required
---@return integer
function params.integer(given, key, min, max, default)
  local value = tonumber(given[key] == nil and default or given[key] or "")
  if not (value and value >= min and value <= max and value % 1 == 0) then
    params.refuse(400, "'%s' must be a whole number from %.0f to %.0f", key, min, max)
  end
  return math.floor(value --[[@as number]])
end

---@param given kin.inspector.Params
---@param key string
---@return boolean
function params.flag(given, key)
  local value = given[key]
  if value and value ~= true and value ~= "true" and value ~= "false" then
    params.refuse(400, "'%s' must be true or false", key)
  end
  return value == true or value == "true"
end

---@param given kin.inspector.Params
---@param key string
---@return kin.Entity
function params.entity(given, key)
  return params.integer(given, key, 1, MAX_ID)
end

---@param given kin.inspector.Params
---@param default integer
---@return integer offset
---@return integer limit
function params.window(given, default)
  return params.integer(given, "offset", 0, 2 ^ 30, 0), params.integer(given, "limit", 1, MAX_LIMIT, default)
end

---Returns the value of `choices` that a parameter names.
---@generic T
---@param given kin.inspector.Params
---@param key string
---@param choices table<string, T>
---@param default? string
---@return T
function params.choice(given, key, choices, default)
  local name = params.text(given, key, default)
  return choices[name] or params.refuse(400, "there is no %s '%s'", key, name:sub(1, 64))
end

---Answers write the bytes that are not UTF-8 as \xNN, and this undoes that.
---@param text string
---@return string
function params.unescape(text)
  return (text:gsub("\\x([89a-f]%x)", function(digits)
    return string.char(tonumber(digits, 16))
  end))
end

---Returns a name as the game spells it.
---@param name string
---@param exists fun(name: string): any
---@return string
function params.resolve(name, exists)
  return exists(name) and name or params.unescape(name)
end

---@param survey kin.reflect.Survey
---@param name string
---@return kin.reflect.Type
function params.type_named(survey, name)
  local world = survey.world
  local found, info = pcall(
    survey.type,
    survey,
    params.resolve(name, function(text)
      return world:type(text)
    end)
  )
  return found and info or params.refuse(404, "%s", (tostring(info):gsub("^.-world:describe: ", "")))
end

---@param survey kin.reflect.Survey
---@param given kin.inspector.Params
---@param key string
---@return kin.reflect.Type
function params.type(survey, given, key)
  return params.type_named(survey, params.text(given, key))
end

---@param survey kin.reflect.Survey
---@param name string
---@return kin.reflect.Type
function params.link_named(survey, name)
  local info = params.type_named(survey, name)
  return survey.is_link(info) and info or params.refuse(400, "%s is not a link type", info.name)
end

return params
