-- Operators on cdata refs. One that a component has among its methods is called directly. For any other, LuaJIT would
-- not try the other operand's metamethod, as in `position - vector`, and its errors name a struct. So that operation is
-- done on ordinary refs.
local ffi = require "ffi"
local accessors = require "kin.ffi.accessors"
local core = require "kin.ffi.api"

core.register_module(...)

local assert, error, load, pcall, type = assert, error, load, pcall, type
local environment = { select = select, pairs = pairs, ipairs = ipairs }

local istype, find_method = ffi.istype, accessors.new_method_finder()

local operators = {}

---Makes the arithmetic metamethods of a component's ctype look among the component's methods first.
---@param metamethods table which `operators.add` has completed
---@param Ref ffi.ctype*
function operators.add_methods(metamethods, Ref)
  for event in ("__add __sub __mul __div __mod __pow __unm"):gmatch "%S+" do
    local slow = metamethods[event]
    -- All ctypes share this prototype. LuaJIT begins no trace in a vararg function, and so never blacklists it for one
    -- handler that cannot be traced.
    metamethods[event] = function(...)
      local a, b = ...
      -- LuaJIT has already looked for the metamethod of a first operand that is no cdata.
      local ref = type(a) ~= "cdata" and b or istype(Ref, a) and a
      return (ref and find_method(ref, event) or slow)(a, b)
    end
  end
end

---@param metamethods table of a ctype, which gets those that it lacks
---@param operand fun(value: any): any turns a cdata ref into an ordinary one, and returns any other value as it is
function operators.add(metamethods, operand)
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
end

jit.off(operators.add)
jit.off(operators.add_methods)

return operators
