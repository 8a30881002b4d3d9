-- Wraps a host's pure C functions, so that a trace calls them directly.
local ffi = require "ffi"
local core = require "kin.ffi.api"

core.register_module(...)

local Caller = ffi.typeof("double (*)(uintptr_t, double, double, double, double, double, double)")
local MAX_ARITY = 6

-- The function's address is a constant, so that each wrapper has its own bytecode, by which the vector tier knows it.
local WRAPPER = [[
return function($parameters)
  if true$tests then
    local result = call($address$arguments)
    return result
  end
  return plain($parameters)
end]]

---@param plain function the C function, which raises the errors
---@param caller_address number
---@param address number of the kin_pure_function
---@param arity integer
---@return function
return function(plain, caller_address, address, arity)
  local names, tests, arguments = core.names("a", arity), "", ""
  for i = 1, MAX_ARITY do
    tests = tests .. (names[i] and (' and type(%s) == "number"'):format(names[i]) or "")
    arguments = arguments .. ", " .. (names[i] or "0")
  end
  local pieces = { parameters = table.concat(names, ", "), tests = tests, arguments = arguments }
  pieces.address = ("%.0f"):format(address)
  local values = { plain = plain, call = ffi.cast(Caller, caller_address), type = type }
  return core.generate("pure", core.fill(WRAPPER, pieces), values)
end
