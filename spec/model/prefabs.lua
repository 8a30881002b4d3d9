-- The model's prefabs and nested entities. A prefab's values are in its type's `fields`.
local plain = require "spec.model.plain"
local records = require "spec.model.records"

local prefabs = {}

-- LuaJIT from before April 2022 can miscompile `pairs`.
if jit then
  jit.off(true, true)
end

local function overlay(model, merged, values)
  for name, value in pairs(values) do
    if model.by_name[name].kind == "component" and merged[name] then
      for field, item in pairs(value) do
        merged[name][field] = item
      end
    else
      merged[name] = plain.copy(value)
    end
  end
end

-- Returns the values together with those of their prefabs. The schema declares each base before its variants.
local function resolve(model, values)
  local named, merged = plain.copy(values), {}
  for i = #model.types, 1, -1 do
    local T = model.types[i]
    if named[T.name] and T.options.extends then
      named[T.options.extends] = true
    end
  end
  for _, T in ipairs(model.types) do
    if T.kind == "prefab" and named[T.name] then
      overlay(model, merged, T.fields)
    end
  end
  overlay(model, merged, named)
  return merged
end

-- Gives `e` the values that are not links, and makes the nested entities. Appends each entity to `made`.
local function fill(model, e, values, made)
  local fields = {}
  made[#made + 1] = { e = e, values = values, fields = fields }
  for _, T in ipairs(model.types) do
    local value = values[T.name]
    if value and T.is_link then
      local targets, given = records.split(T, value)
      for i, target in ipairs(targets) do
        if type(target) == "table" then
          targets[i], given[i] = model:create(), given[i] ~= target and given[i] or nil
          fill(model, targets[i], resolve(model, target), made)
        end
      end
      values[T.name], fields[T.name] = targets, given
    elseif value then
      model.entities[e][T.name] = value
    end
  end
end

-- Stores values that `e` lacks. Each entity has its values before any is linked, and then they are noted in order.
local function store(model, e, values)
  local made = {}
  fill(model, e, values, made)
  for _, entity in ipairs(made) do
    for _, T in ipairs(model.types) do
      local value = entity.values[T.name]
      if value and T.kind == "links" then
        model:assign(entity.e, T, value, true)
      elseif value and T.is_link then
        model:join(entity.e, T, value[1])
      elseif value then
        model.entities[entity.e][T.name] = nil
        model:store(entity.e, T, value)
      end
      for i, target in ipairs(T.is_link and value or {}) do
        records.write(model, entity.e, T, target, entity.fields[T.name][i])
      end
    end
  end
end

function prefabs.spawn(model, values)
  local e = model:create()
  store(model, e, resolve(model, values))
  return e
end

function prefabs.add(model, e, name)
  local values = model:has(e, name) and {} or resolve(model, { [name] = true })
  for held in pairs(model.entities[e]) do
    values[held] = nil
  end
  store(model, e, values)
end

-- Returns, for each entity, what its prefabs would spawn.
function prefabs.survey(model)
  local spawned = {}
  for e, values in pairs(model.entities) do
    local own = {}
    for name in pairs(values) do
      own[name] = model.by_name[name].kind == "prefab" or nil
    end
    spawned[e] = resolve(model, own)
  end
  return spawned
end

-- Makes the instances follow. `before` is the survey from before the prefabs were declared again.
function prefabs.follow(model, before)
  local after = prefabs.survey(model)
  for _, e in ipairs(model:ids()) do
    local values, old, new = model.entities[e], before[e], after[e]
    for _, T in ipairs(model.types) do
      local name = T.name
      if T.kind == "component" and old[name] and new[name] and values[name] then
        for field, value in pairs(new[name]) do
          values[name][field] = values[name][field] == old[name][field] and value or values[name][field]
        end
      elseif not T.is_link and T.kind ~= "object" and new[name] and not old[name] and not values[name] then
        model:store(e, T, new[name])
      end
    end
  end
end

return prefabs
