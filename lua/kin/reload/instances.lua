-- Moving the instances that a world holds to the new classes of the modules that have run again, and of world:class.
local native = require "kin.native"

local support = native.reload

-- Some releases of LuaJIT miscompile `pairs`, and nothing here is hot.
local jit = package.loaded.jit
if jit then
  jit.off(true, true)
end

local instances = {}

---Returns the keys whose values are tables, in an order that is the same in every run.
---@param subject table
---@return any[]
local function keys_of_tables(subject)
  local keys = {}
  for key, value in next, subject do
    keys[#keys + 1] = type(value) == "table" and key or nil
  end
  local function rank(key)
    return (type(key) == "string" or type(key) == "number") and type(key) .. key or ""
  end
  table.sort(keys, function(a, b)
    return rank(a) < rank(b)
  end)
  return keys
end

---Returns those of `units` and their dependencies whose module returned a table, and has since run again and returned a
---different table. Each comes after the units that it needs.
---@param units kin.reload.Unit[]
---@return kin.reload.Unit[]
local function replaced_modules(units)
  local replaced, seen = {}, {}
  local function visit(unit)
    if seen[unit] then
      return
    end
    seen[unit] = true
    for _, name in ipairs(keys_of_tables(unit.needs)) do
      visit(unit.needs[name])
    end
    local latest = unit.lineage and unit.lineage.latest
    if latest and type(unit.value) == "table" and type(latest.value) == "table" then
      replaced[#replaced + 1] = not rawequal(unit.value, latest.value) and unit or nil
    end
  end
  for _, unit in ipairs(units) do
    visit(unit)
  end
  return replaced
end

---Returns the tables that a module's result may refer to without owning them, such as a base class. Their instances
---must keep their metatables even if the reloaded module refers to another table instead.
---@param unit kin.reload.Unit
---@return table<any, true>
local function borrowed_tables(unit)
  local borrowed = { [getmetatable(unit.value) or false] = true }
  for name, needed in pairs(unit.needs) do
    local value = needed and needed.value or package.loaded[name]
    if type(value) == "table" and needed ~= unit then
      borrowed[value] = true
      for _, member in next, value do
        borrowed[type(member) == "table" and member] = true
      end
    end
  end
  return borrowed
end

---Makes each class that world:class has declared follow its module. Then adds to `successors` the metatables that the
---declared classes had before. A class that a script has just given another metatable takes that one.
---@param classes table<string|table, string|table>
---@param successors table<table, table>
---@param remember fun(subject: table) saves a table's contents, for a load that fails
local function follow_declared_classes(classes, successors, remember)
  local following = {}
  for name, metatable in next, classes do
    following[name] = type(name) == "string" and successors[metatable] and metatable or nil
  end
  for name, old in next, following do
    remember(classes)
    local new = successors[old]
    classes[name], classes[new] = new, classes[new] or classes[old]
  end
  for metatable, name in next, classes do
    if type(name) == "string" and not rawequal(classes[name], metatable) then
      successors[metatable] = classes[name] --[[@as table]]
    end
  end
end

---Finds the instances of the old classes. Returns a function that gives them the new classes and allocates nothing.
---@param world kin.World
---@param units kin.reload.Unit[] the runs of scripts and modules that the load replaces
---@param remember fun(subject: table) saves a table's contents, for a load that fails
---@return fun()
function instances.prepare(world, units, remember)
  local replaced, successors, owners = replaced_modules(units), {}, {}
  for _, unit in ipairs(replaced) do
    successors[unit.value] = unit.lineage.latest.value
  end
  for _, unit in ipairs(replaced) do
    local old, new, borrowed = unit.value, unit.lineage.latest.value, borrowed_tables(unit)
    for _, key in ipairs(keys_of_tables(old)) do
      local class, successor = rawget(old, key), rawget(new, key)
      if type(successor) == "table" and not (successors[class] or borrowed[class] or rawequal(class, successor)) then
        successors[class], owners[class] = successor, old
      end
    end
  end
  follow_declared_classes(support.classes(world), successors, remember)
  local found = next(successors) and support.find_instances(world, successors) or {}
  return function()
    support.move_instances(found, successors, owners)
  end
end

native.hide_frames(instances.prepare)

return instances
