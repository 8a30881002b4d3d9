-- What a world should do, as plainly as it can be said: tables, recursion and linear searches. Its methods have the
-- names of a world's, and each entity is the table that `dump` should give.
local clones = require "spec.model.clones"
local deaths = require "spec.model.deaths"
local plain = require "spec.model.plain"
local prefabs = require "spec.model.prefabs"
local records = require "spec.model.records"
local schema = require "spec.model.schema"

local Model = {}
Model.__index = Model

for _, methods in ipairs { clones, deaths } do
  for name, method in pairs(methods) do
    Model[name] = method
  end
end

-- LuaJIT from before April 2022 can miscompile `pairs`.
if jit then
  jit.off(true, true)
end

-- `issue(model)` gives the id that kin gave to the next new entity.
function Model.new(issue)
  return setmetatable({
    entities = {},
    records = {},
    kept_armour = {},
    dying = {},
    queue = {},
    undecided = {},
    due = {},
    depth = 0,
    issue = issue,
  }, Model)
end

function Model:declare(types)
  self.types, self.by_name = types, {}
  for _, T in ipairs(types) do
    self.by_name[T.name] = T
    T.is_link = T.kind == "link" or T.kind == "links"
  end
  for _, T in ipairs(types) do
    T.inverse = self.by_name[T.options.inverse]
    T.rule = T.options.on_target_destroyed or (T.inverse and "unlink" or "keep")
    T.acyclic = T.options.acyclic or (T.inverse and T.inverse.options.acyclic)
  end
end

-- Reading

function Model:alive(e)
  return self.entities[e] ~= nil
end

function Model:has(e, name)
  return self:alive(e) and self.entities[e][name] ~= nil
end

function Model:ids(matches)
  local ids = {}
  for e in pairs(self.entities) do
    if not matches or matches(e) then
      ids[#ids + 1] = e
    end
  end
  table.sort(ids, function(a, b)
    return schema.slot(a) < schema.slot(b)
  end)
  return ids
end

function Model:targets(e, name)
  local value = self:alive(e) and self.entities[e][name] or {}
  return type(value) == "table" and plain.copy(value) or { value }
end

Model.dump = records.dump

function Model:related(e, name, target)
  return self:has(e, name) and plain.index_of(self:targets(e, name), target) ~= nil
end

function Model:sources(e, name)
  local inverse = self.by_name[name].inverse
  return inverse and self:targets(e, inverse.name)
    or self:ids(function(holder)
      return self:related(holder, name, e)
    end)
end

function Model:walk(start, name)
  local reached, seen = {}, { [start] = true }
  local function visit(e)
    for _, target in ipairs(self:targets(e, name)) do
      if self:alive(target) and not seen[target] then
        seen[target], reached[#reached + 1] = true, target
        visit(target)
      end
    end
  end
  visit(start)
  return reached
end

-- Operations and hooks

function Model:call(hook, ...)
  if hook and not pcall(hook, ...) then
    self.failed = true
  end
end

-- Hooks that are still due for the same link or value run first.
function Model:catch_up(T, e, value, last)
  for i = 1, last or #self.due do
    local note = self.due[i]
    if note.T == T and note.e == e and note.value == value and note.hook then
      local hook = note.hook
      note.hook = nil
      self:call(hook, e, value, note.reason, note.record)
    end
  end
end

-- Hooks wait until `store` is done. If it raises, nothing has happened.
function Model:then_notify(store, can_fail)
  local first, before, issued = #self.due + 1, can_fail and plain.copy(self.entities), self.issued
  local records_before = can_fail and plain.copy(self.records)
  local ok, result = pcall(store)
  self.cloning = false
  for i = first, ok and #self.due or 0 do
    self:catch_up(self.due[i].T, self.due[i].e, self.due[i].value, i)
  end
  for i = #self.due, first, -1 do
    self.due[i] = nil
  end
  if not ok then
    self.entities, self.issued = assert(before, result), issued
    self.records = records_before
    error(result, 0)
  end
  return result
end

function Model:note(T, hook, e, value, reason)
  local record = reason and plain.copy(records.of(self, e, T, value))
  table.insert(self.due, { T = T, hook = hook, e = e, value = value, reason = reason, record = record })
end

function Model:operation(body)
  local outer_failed = self.failed
  self.failed, self.depth = false, self.depth + 1
  local ok, result = pcall(body)
  if self.depth == 1 then
    self:free_dying()
  end
  local failed = self.failed
  self.failed, self.depth = outer_failed, self.depth - 1
  assert(not failed, "a hook failed")
  if not ok then
    error(result, 0)
  end
  return result
end

function Model:change(store, can_fail)
  return self:operation(function()
    return self:then_notify(store, can_fail)
  end)
end

-- Links

function Model:put(e, T, target, quiet)
  local values = self.entities[e]
  if T.kind == "link" then
    values[T.name] = target
  else
    values[T.name] = values[T.name] or {}
    table.insert(values[T.name], target)
  end
  self:note(T, not quiet and T.options.on_add, e, target)
end

-- `how` is "ordered", "swap", or "tidy". "tidy" removes as an inverse does, which also drops a list that becomes empty.
function Model:take(e, T, target, how)
  local list = T.kind == "links" and self.entities[e][T.name]
  if list then
    local index = plain.index_of(list, target)
    if how == "swap" or (how == "tidy" and not T.options.ordered) then
      list[index] = list[#list]
      index = #list
    end
    table.remove(list, index)
  end
  if not list or (how == "tidy" and #list == 0) then
    self.entities[e][T.name] = nil
  end
end

function Model:cut(e, T, target, how, reason, quiet)
  self:take(e, T, target, how)
  self:note(T, not quiet and T.options.on_delete, e, target, reason)
  if T.inverse and self:related(target, T.inverse.name, e) then
    self:take(target, T.inverse, e, "tidy")
    self:note(
      T.inverse,
      T.inverse.options.on_delete,
      target,
      e,
      reason == "destroyed" and "target_destroyed" or "removed"
    )
  end
end

function Model:cut_all(e, T, reason)
  for _, target in ipairs(self:targets(e, T.name)) do
    self:cut(e, T, target, "ordered", reason)
  end
end

function Model:check_link(e, T, target)
  assert(self:alive(target) or T.rule == "keep", "the target is dead")
  assert(not (T.acyclic and (e == target or plain.index_of(self:walk(target, T.name), e))), "a cycle")
end

local function is_full(model, e, T)
  return T.options.max and #model:targets(e, T.name) >= T.options.max
end

-- Whether a rule refuses a new link. With `max_later`, the caller checks the lists once it has stored everything.
function Model:refuses(e, T, target, max_later)
  local sides = { { e, T, target }, T.inverse and { target, T.inverse, e } }
  for _, side in ipairs(sides) do
    local taken = side[2].options.replace == false and self:alive(self:targets(side[1], side[2].name)[1])
    if taken or (not max_later and is_full(self, side[1], side[2])) then
      return true
    end
  end
  for _, side in ipairs(sides) do
    if side[2].options.can_add then
      local ok, allowed = pcall(side[2].options.can_add, side[1], side[3])
      assert(ok or self.cloning, "can_add failed")
      self.failed = self.failed or not ok
      if not (ok and allowed) then
        return true
      end
    end
  end
  return false
end

function Model:check_lengths()
  for _, T in ipairs(self.types) do
    for e in pairs(T.options.max and self.entities or {}) do
      if #self:targets(e, T.name) > T.options.max then
        error("refused", 0)
      end
    end
  end
end

function Model:join(e, T, target, quiet, allowed)
  if self:related(e, T.name, target) or self.dying[target] then
    return
  end
  self:check_link(e, T, target)
  if not allowed and self:refuses(e, T, target, not self.cloning) then
    return self.cloning or error("refused", 0)
  end
  if T.kind == "link" then
    self:cut_all(e, T, "replaced")
  end
  if T.inverse and T.inverse.kind == "link" then
    self:cut_all(target, T.inverse, "replaced")
  end
  records.reset(self, e, T, target)
  self:put(e, T, target, quiet)
  if T.inverse then
    self:put(target, T.inverse, e)
  end
end

-- Without an inverse, on_delete sees a list item or a replaced link still in place.
function Model:leave(e, T, target, how, reason, quiet)
  if T.inverse or quiet or (T.kind == "link" and reason ~= "replaced") then
    return self:then_notify(function()
      self:cut(e, T, target, how, reason, quiet)
    end)
  end
  if T.options.on_delete then
    self:catch_up(T, e, target)
    self:call(T.options.on_delete, e, target, reason, records.of(self, e, T, target))
  end
  if self:related(e, T.name, target) then
    self:take(e, T, target, how)
  end
end

function Model:link(e, name, target, quiet, fields)
  local T = self.by_name[name]
  if not self:alive(e) or self.dying[e] or self.dying[target] then
    return "not_actual"
  elseif self:related(e, name, target) then
    records.write(self, e, T, target, fields)
    return "already_exists"
  end
  self:check_link(e, T, target)
  if self:refuses(e, T, target) then
    return "refused"
  end
  self:operation(function()
    if T.kind == "link" and not T.inverse and self:has(e, name) then
      self:leave(e, T, self.entities[e][name], "ordered", "replaced")
    end
    self:then_notify(function()
      self:join(e, T, target, quiet, true)
      records.write(self, e, T, target, fields)
    end)
  end)
  return "ok"
end

function Model:unlink(e, name, target, how, quiet)
  if not self:alive(e) then
    return "not_actual"
  elseif not self:related(e, name, target) then
    if how == "tidy" and #self:targets(e, name) == 0 then
      self.entities[e][name] = nil
    end
    return "not_exists"
  end
  self:operation(function()
    self:leave(e, self.by_name[name], target, how, "removed", quiet)
  end)
  return "ok"
end

function Model:try_add_link(e, name, target, cyclic)
  if not self:alive(target) and self.by_name[name].rule ~= "keep" then
    return "not_actual"
  end
  return self:link(e, name, target, not cyclic)
end
Model.try_add_item = Model.try_add_link

function Model:try_delete_link(e, name, target, cyclic)
  return self:unlink(e, name, target, "tidy", not cyclic)
end
Model.try_delete_item = Model.try_delete_link

function Model:relate(e, name, target, fields)
  return self:alive(target) and self:link(e, name, target, false, fields) == "ok"
end

function Model:unrelate(e, name, target)
  return self:unlink(e, name, target, "tidy") == "ok"
end

function Model:clear(e, name)
  local T = self.by_name[name]
  self:operation(function()
    if T.inverse then
      return self:then_notify(function()
        self:cut_all(e, T, "removed")
      end)
    end
    for _, target in ipairs(self:targets(e, name)) do
      if self:related(e, name, target) then
        self:leave(e, T, target, "ordered", "removed")
      end
    end
  end)
end

-- Values

function Model:assign(e, T, targets, keep_others)
  -- A duplicate is an error even if a rule would refuse an earlier target, for which a command is only skipped.
  for i, target in ipairs(targets) do
    assert(plain.index_of(targets, target) == i, "a duplicate")
  end
  for _, target in ipairs(keep_others and {} or self:targets(e, T.name)) do
    if not plain.index_of(targets, target) then
      self:cut(e, T, target, "ordered", "removed")
    end
  end
  self.entities[e][T.name] = self.entities[e][T.name] or {}
  local ordered = {}
  for _, target in ipairs(targets) do
    self:join(e, T, target)
    ordered[#ordered + 1] = self:related(e, T.name, target) and target or nil
  end
  for _, target in ipairs(self:targets(e, T.name)) do
    ordered[#ordered + 1] = not plain.index_of(targets, target) and target or nil
  end
  self.entities[e][T.name] = ordered
end

function Model:store(e, T, value)
  local values = self.entities[e]
  if T.is_link then
    local targets, fields = records.split(T, value)
    if T.kind == "link" then
      self:join(e, T, targets[1])
    else
      self:assign(e, T, targets)
    end
    for i, target in ipairs(targets) do
      records.write(self, e, T, target, fields[i])
    end
    return
  elseif values[T.name] == nil then
    self:note(T, T.options.on_add, e, true)
  end
  if T.name == "Health" then
    self.kept_armour[e] = values.Health and self.kept_armour[e]
    local old = values.Health or { hp = 0, armour = T.fields.armour and 0 }
    value = { hp = value.hp or old.hp, armour = value.armour or old.armour }
  end
  values[T.name] = plain.copy(value)
end

function Model:create()
  local e = self:issue()
  self.entities[e] = {}
  return e
end

function Model:spawn_many(count, values)
  return self:change(function()
    local ids = {}
    for i = 1, count do
      ids[i] = prefabs.spawn(self, values)
    end
    self:check_lengths()
    return ids
  end, true)
end

function Model:spawn(values)
  return self:spawn_many(1, values)[1]
end

function Model:set(e, name, value)
  assert(self:alive(e), "the entity is dead")
  local T = self.by_name[name]
  if T.kind == "link" then
    local targets, fields = records.split(T, value)
    if self:link(e, name, targets[1], false, fields[1]) == "refused" then
      error("refused", 0)
    end
  elseif T.kind == "prefab" then
    self:change(function()
      prefabs.add(self, e, name)
    end)
  else
    self:change(function()
      self:store(e, T, value)
      self:check_lengths()
    end, T.is_link)
  end
end

function Model:remove(e, name)
  local T = self.by_name[name]
  if not self:has(e, name) then
    return false
  end
  self:change(function()
    if T.is_link then
      self:cut_all(e, T, "removed")
    else
      self:catch_up(T, e, true)
      self:call(T.options.on_delete, e, self.entities[e][name], "removed")
    end
    self.entities[e][name] = nil
  end)
  return true
end

-- Models a reload: fields are added and dropped, instances follow their prefabs,
-- and a new target rule is applied to the stale links.
function Model:redeclare(types)
  local spawned = prefabs.survey(self)
  self:declare(types)
  records.migrate(self)
  local Watches = self.by_name.Watches
  self:change(function()
    prefabs.follow(self, spawned)
    for _, e in ipairs(self:ids()) do
      local health, watched = self.entities[e].Health, self:targets(e, "Watches")
      if health then
        -- A field that a reload drops is kept aside until one brings it back.
        self.kept_armour[e] = health.armour or self.kept_armour[e]
        health.armour = self.by_name.Health.fields.armour and (self.kept_armour[e] or 0)
      end
      for i = #watched, 1, -1 do
        if Watches.rule == "unlink" and not self:alive(watched[i]) then
          self:cut(e, Watches, watched[i], "tidy", "target_destroyed")
        end
      end
    end
  end)
end

return Model
