-- Tracks which runs of each module are active. A run, or unit, is one execution of a module's text. package.loaded
-- holds one value for a name, but scripts in different folders may each have a module of that name. The active runs of
-- one name form a family, which lasts until the host changes that name's entry in package.loaded.
local native = require "kin.native"

---@class (exact) kin.reload.Family
---@field members kin.reload.Unit[] the latest first; the array is replaced, never changed

---The runs of one file, each of which has replaced the one before.
---@class (exact) kin.reload.Lineage
---@field latest kin.reload.Unit

local shared = native.reload.shared
shared.units = shared.units or {}

local module_runs = {}

---@type kin.reload.Unit[]
local NONE = {}

---Returns the active runs of a module, the latest first.
---@param name string
---@return kin.reload.Unit[]
function module_runs.members(name)
  local latest = shared.units[name]
  return latest and rawequal(package.loaded[name], latest.value) and latest.family.members or NONE
end

---@param name string
---@param unit kin.reload.Unit
---@return boolean
function module_runs.is_active(name, unit)
  local members = module_runs.members(name)
  for i = 1, #members do
    if members[i] == unit then
      return true
    end
  end
  return false
end

---Returns the module's current value for code that once required `unit`. Since then another world may have reloaded the
---module, or the host may have replaced it.
---@param name string
---@param unit kin.reload.Unit
---@return any
function module_runs.value_of(name, unit)
  local latest = unit.lineage.latest
  if module_runs.is_active(name, latest) then
    return latest.value
  end
  return package.loaded[name]
end

---Prepares to make a new run of a module active, in place of the runs in `replaced`.
---@param name string
---@param unit kin.reload.Unit
---@param replaced kin.reload.Unit[]
---@return fun() install call it when the unit has its value
---@return fun() undo restores the previous state, and allocates nothing
function module_runs.prepare(name, unit, replaced)
  local loaded, old_latest, old_value = package.loaded, shared.units[name], package.loaded[name]
  local old_members, members, ends = module_runs.members(name), { unit }, {}
  for _, old in ipairs(replaced) do
    ends[old] = true
  end
  for _, member in ipairs(old_members) do
    members[#members + 1] = not ends[member] and member or nil
  end
  unit.family = old_members[1] and old_members[1].family or { members = NONE }
  unit.lineage = replaced[1] and replaced[1].lineage or { latest = unit }

  local function install()
    unit.family.members, shared.units[name], loaded[name] = members, unit, unit.value
    for i = 1, #replaced do
      replaced[i].lineage.latest = unit
    end
  end
  local function undo()
    unit.family.members, shared.units[name], loaded[name] = old_members, old_latest, old_value
    for i = 1, #replaced do
      replaced[i].lineage.latest = replaced[i]
    end
  end
  return install, undo
end

native.hide_frames(module_runs.members)

return module_runs
