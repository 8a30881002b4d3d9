-- Operators on cdata refs. Refs have none of their own, but for cdata LuaJIT does not go on to a table's metamethod, as
-- in `position - vector`, and its errors name a struct. So each operation is done again on ordinary refs.
require("kin.ffi.api").enrol(...)

local assert, error, load, pcall, type = assert, error, load, pcall, type
local environment = { select = select, pairs = pairs, ipairs = ipairs }

---@param metamethods table of a ctype, which gets those that it lacks
---@param operand fun(value: any): any turns a cdata ref into an ordinary one, and returns any other value as it is
---@return table metamethods
return function(metamethods, operand)
  -- The operands have no names, since errors would give those.
  local function define(event, expression)
    local operate
    metamethods[event] = metamethods[event]
      or function(a, b)
        operate = operate or assert(load("return (" .. expression .. ")", "=(kin operator)", "t", environment))
        local ok, result = pcall(operate, operand(a), operand(b))
        if ok then
          return result
        end
        local own_message = type(result) == "string" and result:match("^%(kin operator%):1: (.*)")
        error(own_message or result, own_message and 2 or 0)
      end
  end

  for event, symbol in ("add + sub - mul * div / mod % pow ^ concat .. lt < le <="):gmatch("(%a+) (%S+)") do
    define("__" .. event, ("(...) %s select(2, ...)"):format(symbol))
  end
  define("__unm", "-(...)")
  define("__len", "#(...)")
  define("__call", "(...)()")
  define("__pairs", "pairs((...))")
  define("__ipairs", "ipairs((...))")
  return metamethods
end
