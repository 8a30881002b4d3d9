-- The overlay's two ways into C: `api` through the FFI (bindings/ffi/shared.h), and `glue` through the C API.
local ffi = require "ffi"
local native = require "kin.native"

local glue = native.ffi
-- Declarations cannot be repeated, and `glue` outlasts package.loaded.
if not glue.declared then
  ffi.cdef(glue.declarations)
  glue.declared = true
end

---@class kin.ffi.Api
---@field api table<string, function>
---@field C table<string, integer> the constants of shared.h
---@field glue table<string, any>
local module = {
  api = ffi.cast("const kin_ffi_api *", glue.api) --[[@as table]],
  C = ffi.C --[[@as table]],
  glue = glue,
}

---Runs generated source with the given values as its locals. It sees no globals, and errors do not blame it.
---@param name string
---@param source string
---@param values table<string, any>
---@return any ...
function module.generate(name, source, values)
  local declarations = { "local values = ..." }
  for key in pairs(values) do
    declarations[#declarations + 1] = ("local %s = values.%s"):format(key, key)
  end
  local chunk = assert(load(table.concat(declarations, "; ") .. "\n" .. source, "=(kin " .. name .. ")", "t", {}))
  native.hide_frames(chunk)
  return chunk(values)
end

---Prepares a function that makes a closure, and returns it. LuaJIT ties a trace to the very closure that it met unless
---several have been made, and the next closure would then run in a slower side trace.
---@param maker function
---@return function
function module.sharing(maker)
  jit.off(maker)
  for _ = 1, 4 do
    maker()
  end
  return maker
end

-- Older LuaJITs can miscompile `pairs`.
jit.off(module.generate)

---`prefix .. 1`, `prefix .. 2`, ...
---@param prefix string
---@param count integer
---@return string[]
function module.names(prefix, count)
  local names = {}
  for i = 1, count do
    names[i] = prefix .. i
  end
  return names
end

return module
