-- The page's changes to a world. Each goes through the call that a script would use, so hooks and rules run.
local console = require "kin.inspector.console"
local native = require "kin.native"
local params = require "kin.inspector.params"

---@class (exact) kin.inspector.Edit
---@field world kin.World
---@field survey kin.reflect.Survey
---@field given kin.inspector.Params
---@field value any

---@type table<string, fun(edit: kin.inspector.Edit): table?>
local ACTIONS = {}

---Returns the entity of an edit, which must be alive.
---@param edit kin.inspector.Edit
---@return kin.Entity
local function entity_of(edit)
  local e = params.entity(edit.given, "id")
  return edit.world:alive(e) and e or params.refuse(404, "entity %.0f is not alive", e)
end

---@param edit kin.inspector.Edit
---@return kin.Entity, kin.reflect.Type
local function subject_of(edit)
  return entity_of(edit), params.type(edit.survey, edit.given, "type")
end

---Returns the buffer's view and the position that the edit names.
---@param edit kin.inspector.Edit
---@param e kin.Entity
---@param info kin.reflect.Type
---@return kin.Buffer, integer
local function row_of(edit, e, info)
  local buffer = info.kind == "buffer" and edit.world:get(e, info.name)
  if not buffer then
    params.refuse(404, "entity %.0f has no buffer %s", e, info.name)
  end
  return buffer, params.integer(edit.given, "row", 1, #buffer)
end

function ACTIONS.set(edit)
  local world, e, info = edit.world, subject_of(edit)
  if not edit.given.field or info.kind == "object" then
    world:set(e, info.name, edit.value)
    return
  end
  local field = params.resolve(params.text(edit.given, "field"), function(name)
    return world:describe(info.name).fields[name]
  end)
  local record
  if info.kind == "buffer" then
    local buffer, row = row_of(edit, e, info)
    record = buffer[row]
  elseif edit.survey.is_link(info) then
    record = world:edge(e, info.name, params.entity(edit.given, "target"))
  elseif info.kind == "component" then
    record = world:get(e, info.name)
  end
  if not record then
    params.refuse(404, "entity %.0f has no such record of %s", e, info.name)
  end
  record[field] = edit.value
end

function ACTIONS.add(edit)
  local e, info = subject_of(edit)
  if info.kind == "buffer" and edit.world:has(e, info.name) then
    edit.world:get(e, info.name):push(edit.value or {})
  else
    edit.world:add(e, info.name, edit.value)
  end
end

function ACTIONS.remove(edit)
  local e, info = subject_of(edit)
  if edit.given.row then
    local buffer, row = row_of(edit, e, info)
    buffer:remove_at(row)
  else
    edit.world:remove(e, info.name)
  end
end

-- `relate` would only return false for a refused link. These calls raise an error that names the rule.
function ACTIONS.link(edit)
  local e, target = entity_of(edit), params.entity(edit.given, "target")
  local world, info = edit.world, params.link_named(edit.survey, params.text(edit.given, "type"))
  if info.kind == "link" then
    world:set(e, info.name, target)
  elseif world:has(e, info.name) then
    world:get(e, info.name):add(target)
  else
    world:set(e, info.name, { target })
  end
end

function ACTIONS.unlink(edit)
  local info = params.link_named(edit.survey, params.text(edit.given, "type"))
  edit.world:unrelate(entity_of(edit), info.name, params.entity(edit.given, "target"))
end

function ACTIONS.spawn(edit)
  local values = edit.value or {}
  if edit.given.type and type(values) == "table" then
    local info = params.type(edit.survey, edit.given, "type")
    values[info.name] = values[info.name] or info.kind == "tag" or {}
  end
  return { id = edit.world:spawn(values) }
end

function ACTIONS.destroy(edit)
  edit.world:destroy(entity_of(edit))
end

---@param edit kin.inspector.Edit
---@param on boolean
local function switch_system(edit, on)
  local name = params.resolve(params.text(edit.given, "system"), function(text)
    return select(2, native.monitor.system(edit.world, text))
  end)
  edit.world:enable(name, on)
end

function ACTIONS.enable(edit)
  switch_system(edit, true)
end

function ACTIONS.disable(edit)
  switch_system(edit, false)
end

---@param session kin.inspector.Session
---@param survey kin.reflect.Survey
---@param given kin.inspector.Params
---@return table
local function apply(session, survey, given)
  local action = params.choice(given, "action", ACTIONS)
  local edited = given.id ~= nil and params.entity(given, "id") or nil
  local evaluate = given.value ~= nil and console.expression(session, params.text(given, "value"), edited)
  local result = console.limited(session.world, function()
    local edit = { world = session.world, survey = survey, given = given }
    if evaluate then
      edit.value = evaluate()
    end
    return action(edit)
  end, console.SECONDS)
  return result or { done = true }
end

native.hide_frames(apply)

return apply
