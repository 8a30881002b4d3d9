local data = require "data"
local M = {}
local function merge(into, from)
  for k, v in pairs(from) do
    if k == "items" then
      into.items = into.items or {}
      for _, it in ipairs(v) do
        table.insert(into.items, it)
      end
    elseif type(v) == "table" then
      into[k] = merge(into[k] or {}, v)
    elseif k ~= "extends" then
      into[k] = v
    end
  end
  return into
end
local function resolve(name)
  local def = assert(data[name], "no prefab " .. tostring(name))
  return merge(def.extends and resolve(def.extends) or {}, def)
end
function M.is_a(world, e, base)
  local name = world:get(e, "Prefab").name
  while name and name ~= base do
    name = data[name].extends
  end
  return name ~= nil
end
function M.spawn(world, name, overrides)
  local values = merge(resolve(name), overrides or {})
  local items = values.items
  values.items, values.Prefab = nil, { name = name }
  local e = world:spawn(values)
  for _, it in ipairs(items or {}) do
    local child = M.spawn(world, it[1], { In = e, Item = { count = it.count }, items = it.items })
    if it.slot then
      world:set(e, "Slot_" .. it.slot, child)
    end
  end
  return e
end
return M
