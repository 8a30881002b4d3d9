-- Tells the binding which values are the standard library's, and gives it the code that sets up a worker's state.
if jit then
  -- Some releases of LuaJIT miscompile `pairs`, and nothing here is hot.
  jit.off(true, true)
end

local LIBRARIES = { "bit", "coroutine", "debug", "io", "jit", "math", "os", "string", "table", "utf8" }
local BASE = [[
  assert collectgarbage dofile error getmetatable ipairs load loadfile loadstring newproxy next pairs pcall print
  rawequal rawget rawlen rawset select setmetatable tonumber tostring type unpack warn xpcall
]]

---@param native table
---@return table<any, string> names by which a worker finds its own version of each value
local function name_standard_values(native)
  local names = { [native.kin.copy] = "kin.copy", [native.kin.compact] = "kin.compact" }
  for _, library in ipairs(LIBRARIES) do
    local members = package.loaded[library]
    if type(members) == "table" then
      names[members] = library
      for key, value in pairs(members) do
        if type(key) == "string" and type(value) == "function" then
          names[value] = library .. "." .. key
        end
      end
    end
  end
  for name in BASE:gmatch("%a+") do
    local value = rawget(_G, name)
    if type(value) == "function" then
      names[value] = name
    end
  end
  return names
end

---@param native table
return function(_, native)
  local prepare = native.prepare_workers
  if prepare then
    local jit = package.loaded.jit
    local sandbox, traced, lookups = require "kin.jobs.sandbox", require "kin.jobs.traced", require "kin.jobs.lookups"
    prepare(name_standard_values(native), sandbox, traced, lookups, jit and jit.status)
    native.prepare_workers = nil
  end
end
