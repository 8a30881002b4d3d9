-- The overlay's two ways into C: `api` through the FFI (bindings/ffi/shared.h), and `glue` through the C API.
local ffi = require "ffi"
local native = require "kin.native"

local glue = native.ffi
glue.register_module(...)
-- ffi.cdef fails if it is repeated, and this module runs again if package.loaded is cleared. So the flag is kept in
-- `glue`, which lasts as long as the Lua state.
if not glue.declared then
  ffi.cdef(glue.declarations)
  glue.declared = true
end

---@class kin.ffi.Api
---@field api table<string, function>
---@field C table<string, integer> the constants of shared.h
---@field constants table<string|integer, any> the constants of the core's headers
---@field glue table<string, any>
---@field register_module fun(name: string) hides the caller's frames from errors, and keeps its chunk for workers
---@field in_worker boolean
local module = {
  api = ffi.cast("const kin_ffi_api *", glue.api) --[[@as table]],
  C = ffi.C --[[@as table]],
  constants = glue.constants,
  glue = glue,
  register_module = glue.register_module,
  in_worker = native.in_worker or false,
}

---Replaces each `$name` in the template with `pieces[name]`. Other names stay, for a later call.
---@param template string
---@param pieces table<string, string|integer>
---@return string
function module.fill(template, pieces)
  local text = template:gsub("%$([%w_]+)", function(name)
    local piece = pieces[name]
    return type(piece) == "number" and ("%.0f"):format(piece) or piece
  end)
  return text
end

---Runs generated source with the given values as its locals. The source sees no globals, and errors skip its frames.
---Any remaining `$NAME` is replaced by `constants[NAME]`.
---@param name string
---@param source string
---@param values table<string, any>
---@return any ...
function module.generate(name, source, values)
  local declarations = { "local values = ..." }
  for key in pairs(values) do
    declarations[#declarations + 1] = ("local %s = values.%s"):format(key, key)
  end
  source = module.fill(source, glue.constants)
  local chunk = assert(load(table.concat(declarations, "; ") .. "\n" .. source, "=(kin " .. name .. ")", "t", {}))
  native.hide_frames(chunk)
  return chunk(values)
end

---Calls `maker`, a function that creates a closure, a few times, and returns `maker`. Until several closures of a
---prototype exist, LuaJIT specialises a trace to one of them, and any later closure would run in a slower side trace.
---@param maker function
---@return function
function module.warm_up_maker(maker)
  jit.off(maker)
  for _ = 1, 4 do
    maker()
  end
  return maker
end

-- Older LuaJITs can miscompile `pairs`.
jit.off(module.generate)
-- Tracing `fill` gains nothing.
jit.off(module.fill, true)

---Returns the names from `prefix .. 1` to `prefix .. count`.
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
