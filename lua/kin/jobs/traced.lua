-- On LuaJIT, a worker's loop and the fields of its refs, written so that they trace to plain loads and stores.
-- The function is dumped and runs once in each worker's state, so it has no upvalues.

---@class kin.jobs.Field
---@field name string
---@field scalar string
---@field column integer its place among the pointers to the current run's columns

---@class kin.jobs.Argument
---@field fields? kin.jobs.Field[] of a component
---@field read_only? boolean
---@field column? integer of a single link, or of the link of a kin.via
---@field via? integer the component that the link's target has
---@field accessors? table the metamethods of its ref

---@class kin.jobs.Cells
---@field load fun(cells: ffi.cdata*, i: integer): any
---@field store fun(cells: ffi.cdata*, i: integer, value: any): boolean? whether the value fits

---@param open_lookups function kin.jobs.lookups
---@param glue table what that needs of C
---@param methods table the methods of the world in a traced job
---@param with_operators function kin.ffi.operators
---@return table
return function(open_lookups, glue, methods, with_operators)
  local ffi, jit = require "ffi", require "jit"
  -- Until the first job asks for it: some releases of LuaJIT miscompile the `pairs` loops that set a worker up.
  jit.off()
  pcall(jit.opt.start, "maxtrace=16000", "maxmcode=32768")

  local function integers(ctype, low, high)
    local test = "type(value) == 'number' and value >= %.0f and value <= %.0f and floor(value) == value"
    return { ctype = ctype, load = "tonumber(%s)", test = test:format(low, high) }
  end
  -- What fails its test goes to the C API, which stores it or says why not.
  local scalars = {
    f32 = { ctype = "float", load = "%s", test = "type(value) == 'number' and value == value" },
    f64 = { ctype = "double", load = "%s", test = "type(value) == 'number' and value == value" },
    i8 = integers("int8_t", -2 ^ 7, 2 ^ 7 - 1),
    i16 = integers("int16_t", -2 ^ 15, 2 ^ 15 - 1),
    i32 = integers("int32_t", -2 ^ 31, 2 ^ 31 - 1),
    i64 = integers("int64_t", -2 ^ 53, 2 ^ 53),
    u8 = integers("uint8_t", 0, 2 ^ 8 - 1),
    u16 = integers("uint16_t", 0, 2 ^ 16 - 1),
    u32 = integers("uint32_t", 0, 2 ^ 32 - 1),
    bool = { ctype = "bool", load = "%s", test = "type(value) == 'boolean'" },
    entity = integers("int64_t", 1, 2 ^ 46 - 1),
  }
  scalars.entity.load = "entity_or_nil(tonumber(%s))"

  local pointers = {}
  for name, scalar in pairs(scalars) do
    pointers[name] = ffi.typeof(scalar.ctype .. " *")
  end
  local helpers = {
    cast = ffi.cast,
    floor = math.floor,
    rshift = require("bit").rshift,
    tonumber = tonumber,
    type = type,
    entity_or_nil = function(id)
      return id ~= 0 and id or nil
    end,
  }

  local preamble = { "local helpers, pointers, columns, index, slow_get, slow_set, arguments, Ref = ..." }
  for name in pairs(helpers) do
    preamble[#preamble + 1] = ("local %s = helpers.%s"):format(name, name)
  end
  for name in pairs(scalars) do
    preamble[#preamble + 1] = ("local %s = pointers.%s"):format(name, name)
  end

  local CELLS = [[
    return {
      load = function(cells, i) return (%s) end,
      store = function(cells, i, value) if %s then %s = value return true end end,
    }
  ]]
  ---@type table<string, kin.jobs.Cells>
  local cells_of = {}
  for name, scalar in pairs(scalars) do
    local cell = ("cast(%s, cells)[i]"):format(name)
    local source = table.concat(preamble, "\n") .. "\n" .. CELLS:format(scalar.load:format(cell), scalar.test, cell)
    cells_of[name] = assert(load(source, "=(kin's cells)"))(helpers, pointers)
  end

  local lookups = open_lookups(cells_of, glue, with_operators)
  for name, method in pairs(lookups.methods) do
    methods[name] = method
  end

  ---@param lines string[]
  ---@param position integer
  ---@param argument kin.jobs.Argument
  local function write_accessors(lines, position, argument)
    argument.accessors = {}
    local getter = { ("arguments[%d].accessors.__index = function(ref, key)"):format(position) }
    local setter = { ("arguments[%d].accessors.__newindex = function(ref, key, value)"):format(position) }
    for _, field in ipairs(argument.fields) do
      local scalar = scalars[field.scalar]
      local cell = ("cast(%s, columns[%d])[index[0]]"):format(field.scalar, field.column)
      getter[#getter + 1] = ("if key == %q then return (%s) end"):format(field.name, scalar.load:format(cell))
      if not argument.read_only then
        setter[#setter + 1] = ("if key == %q and %s then %s = value return end"):format(field.name, scalar.test, cell)
      end
    end
    lines[#lines + 1] = table.concat(getter, "\n") .. "\nreturn slow_get(ref, key) end"
    lines[#lines + 1] = table.concat(setter, "\n") .. "\nreturn slow_set(ref, key, value) end"
  end

  local traced = { arrays = lookups.arrays, unwrap = lookups.unwrap, flush = jit.flush }

  ---Gives each component's argument its accessors, and returns the loop over one run.
  ---@param arguments kin.jobs.Argument[]
  ---@param extra_count integer
  ---@param columns lightuserdata the first points to the states of the run's slots
  ---@param index lightuserdata where the loop keeps its place
  ---@param slow_get function
  ---@param slow_set function
  ---@return function
  function traced.build(arguments, extra_count, columns, index, slow_get, slow_set)
    local lines = { table.concat(preamble, "\n") }
    local parameters = { "fn", "first_slot", "count" }
    local passed = { "rshift(cast(i32, columns[0])[i], 3) * 2^26 + first_slot + i" }
    for position = 1, #arguments + extra_count do
      local name, argument = "a" .. position, arguments[position] or {}
      parameters[#parameters + 1] = name
      local target = argument.column and ("tonumber(cast(i64, columns[%d])[i])"):format(argument.column)
      if argument.via then
        lookups.expect(argument.via)
        passed[#passed + 1] = ("Ref(%s, %d, true)"):format(target, argument.via)
      else
        passed[#passed + 1] = target and name .. " and " .. target or name
      end
      if argument.fields then
        write_accessors(lines, position, argument)
      end
    end
    lines[#lines + 1] = ("return function(%s) for i = 0, count - 1 do index[0] = i fn(%s) end end"):format(
      table.concat(parameters, ", "),
      table.concat(passed, ", ")
    )
    local chunk = assert(load(table.concat(lines, "\n"), "=(kin's loop)"))
    return chunk(
      helpers,
      pointers,
      ffi.cast("void **", columns),
      ffi.cast("int32_t *", index),
      slow_get,
      slow_set,
      arguments,
      lookups.Ref
    )
  end

  ---@param scalar string
  ---@param column lightuserdata
  ---@param read_only boolean
  ---@return ffi.cdata*
  function traced.pointer(scalar, column, read_only)
    return ffi.cast(read_only and "const " .. scalars[scalar].ctype .. " *" or pointers[scalar], column)
  end

  ---@param on boolean
  function traced.set_jit(on)
    pcall(on and jit.on or jit.off)
  end

  return traced
end
