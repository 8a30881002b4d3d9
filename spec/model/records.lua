-- The model's records of links. `model.records` has one for each link, under a key that both of its sides share.
local plain = require "spec.model.plain"

local records = {}

-- LuaJIT from before April 2022 can miscompile `pairs`.
if jit then
  jit.off(true, true)
end

-- Returns the type that declares the fields of a link type, or nil.
function records.declarer(T)
  return T.is_link and (T.options.fields and T or T.inverse and T.inverse.options.fields and T.inverse) or nil
end

local function key_of(e, T, target)
  local declarer = records.declarer(T)
  return declarer
    and ("%s %.0f %.0f"):format(declarer.name, declarer == T and e or target, declarer == T and target or e)
end

function records.of(model, e, T, target)
  local key = key_of(e, T, target)
  return key and model.records[key]
end

function records.reset(model, e, T, target)
  local key = key_of(e, T, target)
  if key then
    model.records[key] = plain.copy(records.declarer(T).options.defaults)
  end
end

-- Writes the named values of `fields`, which may be nil, if the link exists.
function records.write(model, e, T, target, fields)
  for name, value in pairs(fields and model:related(e, T.name, target) and fields or {}) do
    if name ~= 1 then
      records.of(model, e, T, target)[name] = value
    end
  end
end

-- Splits a link type's value into its targets, and for each the table that gives its fields, if any.
function records.split(T, value)
  local targets, fields = {}, {}
  for i, item in ipairs(T.kind == "link" and { value } or value) do
    targets[i], fields[i] = type(item) == "table" and item[1] or item, type(item) == "table" and item or nil
  end
  return targets, fields
end

-- Converts the records to the fields that the types have now.
function records.migrate(model)
  local old = model.records
  model.records = {}
  for e in pairs(model.entities) do
    for _, T in ipairs(model.types) do
      for _, target in ipairs(records.declarer(T) == T and model:targets(e, T.name) or {}) do
        records.reset(model, e, T, target)
        local record = records.of(model, e, T, target)
        for name, value in pairs(old[key_of(e, T, target)] or {}) do
          record[name] = record[name] and value
        end
      end
    end
  end
end

-- Returns what `dump` should give for an entity.
function records.dump(model, e)
  local dump = {}
  for name, value in pairs(model.entities[e]) do
    local T = model.by_name[name]
    if records.declarer(T) then
      value = model:targets(e, name)
      for i, target in ipairs(value) do
        value[i] = plain.copy(records.of(model, e, T, target))
        value[i][1] = target
      end
      value = T.kind == "link" and value[1] or value
    end
    dump[name] = value
  end
  return dump
end

return records
