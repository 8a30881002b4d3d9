-- Metamethods that a worker's traces can inline for a kin.array. The binding's own take everything else.
local ffi = require "ffi"
local core = require "kin.ffi.api"
local scalars = require "kin.ffi.scalars"

core.register_module(...)

local METAMETHODS = [[
return function(array, i)
  local view = cast(View, array)
  if $usable then
    local scalar, at = view.scalar, i - 1
    $reads
  end
  return slow_index(array, i)
end, function(array, i, value)
  local view = cast(View, array)
  if $usable and view.read_only == 0 then
    local scalar, at = view.scalar, i - 1
    $writes
  end
  return slow_assign(array, i, value)
end, function(array)
  local view = cast(View, array)
  if view.clock[0] == view.stamp then return view.length end
  return slow_length(array)
end]]

-- A kin.array's storage stays in place until the job ends, so no finalizer can invalidate it after this test.
local USABLE = 'type(i) == "number" and i >= 1 and i <= view.length and floor(i) == i and view.clock[0] == view.stamp'
local BRANCH = "if scalar == $number then local cells = cast($name, view.cells); $action end"

---@param metatable table
return function(metatable)
  local reads, writes = {}, {}
  for number = 0, core.constants.KIN_U32 do
    local name = core.constants[number]
    local read, write = scalars.statements(name, "true", "return", "return")
    reads[#reads + 1] = core.fill(BRANCH, { number = number, name = name, action = read })
    writes[#writes + 1] = core.fill(BRANCH, { number = number, name = name, action = write })
  end
  local pieces = { usable = USABLE, reads = table.concat(reads, "\n"), writes = table.concat(writes, "\n") }
  local values = scalars.with_helpers {
    View = ffi.typeof("const kin_ffi_shared_array *"),
    slow_index = metatable.__index,
    slow_assign = metatable.__newindex,
    slow_length = metatable.__len,
  }
  metatable.__index, metatable.__newindex, metatable.__len =
    core.generate("array", core.fill(METAMETHODS, pieces), values)
end
