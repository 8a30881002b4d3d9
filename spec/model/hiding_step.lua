-- The fuzzer's step for hiding, order and gathering: hides some entities, and checks queries between other changes.
local kin = require "kin"
local schema = require "spec.model.schema"

local hiding = {}

function hiding.hidden_in(model)
  local hidden = {}
  local function hide(e)
    if model:alive(e) and not hidden[e] then
      hidden[e] = true
      for _, name in ipairs(schema.HIDING_LINKS) do
        for _, target in ipairs(model:targets(e, name)) do
          hide(target)
        end
      end
    end
  end
  for _, e in ipairs(model:ids()) do
    if model:has(e, "Veiled") then
      hide(e)
    end
  end
  return hidden
end

local function depth_of(model, e)
  local parent = model:targets(e, "Parent")[1]
  return parent and model:alive(parent) and 1 + depth_of(model, parent) or 0
end

local function look(world)
  local hp = world:type("Health").hp
  local q, array = world:query(kin.order(kin.depth "Parent", kin.descending(hp))), kin.array("f64", world:count())
  local points = {}
  for i = 1, q:gather(array, hp) do
    points[i] = array[i]
  end
  return { q:ids(), points }
end

local function look_at_model(model)
  local hidden, points = hiding.hidden_in(model), {}
  local ids = model:ids(function(e)
    return model:has(e, "Health") and not hidden[e]
  end)
  table.sort(ids, function(a, b)
    local deeper = depth_of(model, a) - depth_of(model, b)
    local weaker = model.entities[b].Health.hp - model.entities[a].Health.hp
    return (deeper ~= 0 and deeper or weaker ~= 0 and weaker or schema.slot(a) - schema.slot(b)) < 0
  end)
  for i, e in ipairs(ids) do
    points[i] = model.entities[e].Health.hp
  end
  return { ids, points }
end

-- `changes` are steps that use no query, or that know of hiding. Nothing stays hidden afterwards, since other steps
-- must see everything.
function hiding.play(match, changes)
  for _ = 1, 2 do
    local e = match:entity()
    match:play(function(world)
      world:set(e, "Veiled", true)
    end)
  end
  for _ = 1, match.random:integer(1, 12) do
    match.random:pick(changes)(match)
    match:play(look, look_at_model)
  end
  match:play(function(world)
    world:query("Veiled"):remove("Veiled")
  end, function(model)
    for _, values in pairs(model.entities) do
      values.Veiled = nil
    end
  end)
end

return hiding
