-- On LuaJIT, lookups by id and shared arrays in a form that a worker's traces can compile. Each tries the FFI, and
-- otherwise tail-calls the C API, which also raises every error.
-- The function is dumped and runs once in each worker's state, so it has no upvalues.

---What is known of a type or of a field. Neither ever changes what it stands for.
---@class kin.jobs.Entry
---@field kind "component"|"tag"|"link"|"field"|"other"
---@field type integer
---@field field integer
---@field cells? kin.jobs.Cells of a field

---@param cells_of table<string, kin.jobs.Cells> by scalar
---@param glue table<string, any> the C side (bindings/jobs/lookups.c)
---@param with_operators function kin.ffi.operators
---@return table
return function(cells_of, glue, with_operators)
  local ffi = require "ffi"
  local cast, istype, pcall, select, type = ffi.cast, ffi.istype, pcall, select, type

  ffi.cdef(glue.declarations)
  local api = cast("const kin_job_api *", glue.api) --[[@as table]]
  -- A trace cannot pass a light userdata.
  local worker = cast("void *", glue.worker)
  local api_has, api_cell, api_target = api.has, api.cell, api.target
  local C = ffi.C --[[@as table]]
  local READ, WRITE, ASK = C.KIN_JOB_READ, C.KIN_JOB_WRITE, C.KIN_JOB_ASK
  local DECLINED, YES = C.KIN_JOB_DECLINED, C.KIN_JOB_YES

  ---By handle or name, and then by the id of a component and the name of a field.
  ---@type table<any, kin.jobs.Entry>, table<integer, table<any, kin.jobs.Entry>>
  local entries, fields = {}, {}

  ---Must come before a ref to the type is made.
  ---@param type_id integer
  local function expect(type_id)
    fields[type_id] = fields[type_id] or {}
  end

  ---@param known table<any, kin.jobs.Entry>
  ---@param key any
  ---@param owner? integer
  ---@return kin.jobs.Entry?
  local function learn(known, key, owner)
    local ok, kind, type_id, field, scalar = pcall(glue.describe, key, owner)
    if ok then
      known[key] = { kind = kind, type = type_id, field = field, cells = cells_of[scalar] }
      expect(type_id)
      return known[key]
    end
  end

  ---The field's cell if the job may use it so; a field that is gone has none, and is forgotten.
  ---@param known table<any, kin.jobs.Entry>
  ---@return ffi.cdata*?
  local function find_cell(known, key, entry, e, access)
    local cell = api_cell(worker, e, entry.field, access)
    if cell ~= nil then
      return cell
    elseif api_has(worker, e, entry.type, access) == YES then
      known[key] = nil
    end
  end

  local function to_userdata(ref)
    return glue.new_ref(ref.kin_entity, ref.kin_type, ref.kin_read_only)
  end

  local function field_of(ref, key, access)
    local known = fields[ref.kin_type]
    local entry = known[key] or learn(known, key, ref.kin_type)
    if entry and entry.cells then
      return entry.cells, find_cell(known, key, entry, ref.kin_entity, access)
    end
  end

  local metamethods = {
    __index = function(ref, key)
      local cells, cell = field_of(ref, key, READ)
      if cell then
        return (cells.load(cell, 0))
      end
      return glue.get_field(to_userdata(ref), key)
    end,
    __newindex = function(ref, key, value)
      local cells, cell = field_of(ref, key, WRITE)
      if not (cell and not ref.kin_read_only and cells.store(cell, 0, value)) then
        return glue.set_field(to_userdata(ref), key, value)
      end
    end,
    __eq = function(a, b)
      return a and b and glue.refs_equal(a, b) or false
    end,
    __tostring = glue.name_ref,
  }
  with_operators(metamethods, function(value)
    return istype("kin_job_ref", value) and to_userdata(value) or value
  end)
  local Ref = ffi.metatype("kin_job_ref", metamethods)

  local methods, slow = {}, glue.methods

  ---@return kin.jobs.Entry?
  local function entry_for(world, e, T)
    if world == glue.world and type(e) == "number" then
      return entries[T] or learn(entries, T)
    end
  end

  function methods.get(world, e, T)
    local entry = entry_for(world, e, T)
    local cell = entry and entry.cells and find_cell(entries, T, entry, e, READ)
    if entry and cell then
      return (entry.cells.load(cell, 0))
    elseif entry and entry.kind ~= "other" then
      local answer = api_has(worker, e, entry.type, READ)
      if answer == YES then
        if entry.kind == "component" then
          return (Ref(e, entry.type, false))
        elseif entry.kind == "link" then
          return (api_target(worker, e, entry.type))
        elseif entry.kind == "tag" then
          return true
        end
      elseif answer ~= DECLINED and entry.kind ~= "field" then
        return nil
      end
    end
    return slow.get(world, e, T)
  end

  function methods.set(world, e, T, value)
    local entry = entry_for(world, e, T)
    local cell = entry and entry.cells and find_cell(entries, T, entry, e, WRITE)
    if not (entry and cell and entry.cells.store(cell, 0, value)) then
      return slow.set(world, e, T, value)
    end
  end

  function methods.has(world, e, ...)
    local entry = select("#", ...) == 1 and entry_for(world, e, (...))
    local answer = entry and entry.field == 0 and api_has(worker, e, entry.type, ASK) or DECLINED
    if answer == DECLINED then
      return slow.has(world, e, ...)
    end
    return answer == YES
  end

  function methods.alive(world, e)
    local answer = world == glue.world and type(e) == "number" and api_has(worker, e, 0, ASK) or DECLINED
    if answer == DECLINED then
      return slow.alive(world, e)
    end
    return answer == YES
  end

  local View = ffi.typeof "const kin_job_array *"

  ---@return table<string, any>?
  local function view_with(array, i)
    local view = cast(View, array) --[[@as table]]
    if type(i) == "number" and i >= 1 and i <= view.length and i % 1 == 0 and view.clock[0] == view.stamp then
      return view
    end
  end

  ---The metamethods of an array, by scalar.
  local arrays = {}
  for scalar, cells in pairs(cells_of) do
    arrays[scalar] = {
      __index = function(array, i)
        local view = view_with(array, i)
        if view then
          return (cells.load(view.cells, i - 1))
        end
        return glue.get_item(array, i)
      end,
      __newindex = function(array, i, value)
        local view = view_with(array, i)
        if not (view and not view.read_only and cells.store(view.cells, i - 1, value)) then
          return glue.set_item(array, i, value)
        end
      end,
      __len = function(array)
        local view = view_with(array, 1)
        return view and view.length or glue.count_items(array)
      end,
    }
  end

  return {
    methods = methods,
    arrays = arrays,
    Ref = Ref,
    expect = expect,
    ---The C API's ref for one of these, or nil for any other value.
    unwrap = function(value)
      return istype(Ref, value) and to_userdata(value) or nil
    end,
  }
end
