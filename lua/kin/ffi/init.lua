-- The LuaJIT overlay: versions of the hot calls that traces can compile. They replace those of the C-API binding, which
-- is complete without them. The overlay is installed once in each Lua state, and only while the JIT is on, since the
-- FFI is slow otherwise. It supports only 64-bit little-endian targets.
--
-- The overlay's fast paths make no tail calls. A trace has room for only 15 tail calls, and a trace that begins in a
-- metamethod cannot return through a tail call. After a few aborted traces LuaJIT would never compile the function.

---@param native table
return function(_, native)
  local glue = native.ffi
  if glue.new_loop or not jit.status() then
    return
  end
  local has_ffi, ffi = pcall(require, "ffi")
  if not (has_ffi and ffi.abi("64bit") and ffi.abi("le")) then
    return
  end
  local loops = require "kin.ffi.loops"
  for name, call in pairs(require "kin.ffi.calls") do
    native.methods.world[name] = call
  end
  require("kin.ffi.edges")(native.methods.world)
  native.methods.world.spawner = require "kin.ffi.spawners"
  require "kin.ffi.commands"()
  require "kin.ffi.grids"
  local column, columns = glue.column_metatables()
  require "kin.ffi.columns"(column, columns)
  local arrays = require "kin.ffi.arrays"
  glue.read_array, glue.fill_entities = arrays.read, arrays.fill_entities
  glue.wrap_pure = require "kin.ffi.pure"
  glue.pack_modules = require("kin.ffi.workers").pack
  glue.traits, glue.jit_status = require("kin.ffi.refs").traits, jit.status
  glue.loops_of, glue.new_step_maker, glue.new_loop = loops.loops_of, loops.new_step_maker, loops.new_loop
end
