-- Copies the overlay to the workers' states: the main state packs its modules, and each worker loads and installs them.
local core = require "kin.ffi.api"
local calls = require "kin.ffi.calls"
local loops = require "kin.ffi.loops"
local refs = require "kin.ffi.refs"
local overlay_shared_arrays = require "kin.ffi.shared_arrays"

core.register_module(...)

-- Nothing here is hot, and older LuaJITs can miscompile `pairs`.
jit.off(true, true)

local glue = core.glue

-- A worker runs this chunk. Its `require` is private, and sees the packed modules and LuaJIT's own.
local LOADER = [[
local native, globals, methods, array_metatable = ...
local dumps = { %s }
local loaded, environment = { ["kin.native"] = native }, globals.setmetatable({}, { __index = globals })
function environment.require(name)
  if not loaded[name] then
    loaded[name] = dumps[name] and globals.load(dumps[name], name, "b", environment)(name) or globals.require(name)
  end
  return loaded[name]
end
native.world = {}
for name, method in globals.pairs(methods) do native.world[name] = method end
environment.require("kin.ffi.workers").install(methods, array_metatable)]]

local workers = {}

local packed

---Returns the text of the chunk that installs the overlay in a worker's state.
---@return string
function workers.pack()
  if not packed then
    local members = {}
    for name, chunk in pairs(glue.modules) do
      members[#members + 1] = ("[%q] = %q"):format(name, string.dump(chunk))
    end
    packed = LOADER:format(table.concat(members, ", "))
  end
  return packed
end

---Installs the overlay in the current worker's state. Only a few methods are replaced, since a job's other calls record
---changes or are rare.
---@param methods table the methods of the worker's guest world
---@param array_metatable table of a kin.array
function workers.install(methods, array_metatable)
  -- Raises LuaJIT's limits, since each job function has its own loop and so its own traces. A LuaJIT built without its
  -- compiler has no jit.opt.
  if jit.opt then
    pcall(jit.opt.start, "maxtrace=16000", "maxmcode=32768")
  end
  for _, name in ipairs { "alive", "has", "get", "set", "time", "random" } do
    methods[name] = calls[name]
  end
  require("kin.ffi.edges")(methods)
  overlay_shared_arrays(array_metatable)
  require "kin.ffi.grids"
  glue.wrap_pure = require "kin.ffi.pure"
  glue.traits, glue.loops_of, glue.new_loop = refs.traits, loops.loops_of, loops.new_loop
end

return workers
