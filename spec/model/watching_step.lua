-- The fuzzer's steps for `kin.changed`, `q:left`, `kin.where` and `world:find`. The model of a query's memory is a copy
-- of each match's values.
local kin = require "kin"
local hiding_step = require "spec.model.hiding_step"
local plain = require "spec.model.plain"
local schema = require "spec.model.schema"
local support = require "spec.support"

local watching = {}

if jit then
  jit.off(true, true)
end

-- Objects are left out, since the model does not keep their identity.
local function some_name(random)
  return random:pick(random:chance(0.5) and { "Health", "Bomb", "Cursed", "Path" } or schema.LINKS)
end

local function new_watch(match)
  local random, names = match.random, {}
  for i = 1, random:integer(0, 3) do
    names[i] = some_name(random)
  end
  local required, by_hp = random:pick { "Born", "Born", "Health", "Parent", "Goblin" }, random:chance(0.3)
  local given = plain.copy(names)
  given[#given + 1] = by_hp and match.world:type("Health").hp or nil
  local watch = { world = match.world, required = required, names = names, by_hp = by_hp }
  local terms = { kin.all(required), kin.changed(support.unpack(given)) }
  watch.is_ordered = random:chance(0.4)
  terms[3] = watch.is_ordered and kin.order(kin.descending(match.world:type("Health").hp)) or nil
  watch.query = match.world:query(support.unpack(terms))
  watch.seen, watch.due, watch.visited, watch.departed = {}, {}, {}, {}
  return watch
end

local function values_of(watch, entity)
  local values = { hp = watch.by_hp and entity.Health and entity.Health.hp or nil }
  for _, name in ipairs(watch.names) do
    values[name] = plain.copy(entity[name])
  end
  return values
end

local function by_slot(a, b)
  return schema.slot(a) < schema.slot(b) or (schema.slot(a) == schema.slot(b) and a < b)
end

-- Returns the entities that match the query's other terms, in its order, and the same as a set.
local function matches(watch, model)
  local hidden, set = hiding_step.hidden_in(model), {}
  local ids = model:ids(function(e)
    set[e] = model:has(e, watch.required) and not hidden[e] and (not watch.is_ordered or model:has(e, "Health"))
    return set[e]
  end)
  table.sort(ids, function(a, b)
    local lead = watch.is_ordered and model.entities[a].Health.hp - model.entities[b].Health.hp or 0
    return lead > 0 or lead == 0 and by_slot(a, b)
  end)
  return ids, set
end

local function left(watch, model)
  local gone, _, staying = {}, matches(watch, model)
  for _, set in ipairs { watch.visited, watch.departed } do
    for e in pairs(set) do
      if not staying[e] then
        gone[#gone + 1] = e
      end
    end
  end
  for _, e in ipairs(gone) do
    watch.seen[e], watch.due[e], watch.visited[e], watch.departed[e] = nil, nil, nil, nil
  end
  table.sort(gone, by_slot)
  return gone
end

-- Returns how many are due, and those that a walk visits if it stops after `limit`.
local function walk(watch, model, limit)
  local seen, due, visited, count, reached = {}, {}, {}, 0, {}
  for _, e in ipairs((matches(watch, model))) do
    seen[e], visited[e] = values_of(watch, model:dump(e)), watch.visited[e] or watch.departed[e]
    if watch.due[e] or not plain.same(seen[e], watch.seen[e]) then
      count = count + 1
      if count <= limit then
        reached[count], visited[e] = e, true
      else
        due[e] = true
      end
    end
  end
  watch.departed = {}
  for e in pairs(watch.visited) do
    watch.departed[e] = not seen[e] or nil
  end
  watch.seen, watch.due, watch.visited = seen, due, visited
  return { count, reached }
end

function watching.watch(match)
  local random, place = match.random, match.random:integer(1, 3)
  match.watches = match.watches or {}
  local watch = match.watches[place]
  if not watch or watch.world ~= match.world or random:chance(0.05) then
    watch = new_watch(match)
    match.watches[place] = watch
  end
  if random:chance(0.3) then
    match:play(function()
      return watch.query:left()
    end, function(model)
      return left(watch, model)
    end)
    return
  end
  local limit, uses_iter = random:chance(0.3) and random:integer(1, 4) or math.huge, random:chance(0.5)
  match:play(function()
    local count, reached = watch.query:count(), {}
    if uses_iter then
      for e in watch.query:iter() do
        reached[#reached + 1] = e
        if #reached == limit then
          break
        end
      end
    else
      pcall(watch.query.each, watch.query, function(e)
        reached[#reached + 1] = e
        assert(#reached < limit)
      end)
    end
    return { count, reached }
  end, function(model)
    return walk(watch, model, limit)
  end)
end

-- Looks for a value that some entity probably has.
function watching.search(match)
  local values = match.model.entities[match:entity()]
  local hp = values and values.Health and values.Health.hp or 0
  match:play(function(world)
    local field = world:type("Health").hp
    return { world:query(kin.where(field, hp)):ids(), world:find(field, hp) }
  end, function(model)
    local ids = model:ids(function(e)
      return model:has(e, "Health") and model.entities[e].Health.hp == hp
    end)
    return { ids, ids[1] }
  end)
end

return watching
