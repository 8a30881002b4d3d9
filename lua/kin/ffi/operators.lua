-- Operators on cdata refs. Refs define no operators, but with a cdata operand LuaJIT does not try the other operand's
-- metamethod, as in `position - vector`, and its errors name a struct. So each operation is done on ordinary refs.
require("kin.ffi.api").register_module(...)

local assert, error, load, pcall, type = assert, error, load, pcall, type
local environment = { select = select, pairs = pairs, ipairs = ipairs }

---@param metamethods table of a ctype, which gets those that it lacks
---@param operand fun(value: any): any turns a cdata ref into an ordinary one, and returns any other value as it is
---@return table metamethods
return function(metamethods, operand)
  -- The generated code leaves its operands unnamed, since error messages would show the names.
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
