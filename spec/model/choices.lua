-- Draws the random values, links, changes and queries that the fuzzer's steps use.
local kin = require "kin"
local plain = require "spec.model.plain"
local records = require "spec.model.records"
local schema = require "spec.model.schema"

local choices = { MOST_ENTITIES = 40 }

-- Some fields for a link, or nil, which it always is for a type that has none.
local function some_fields(match, name)
  local number = match.random:integer(0, 99)
  local has_fields = number < 70 and records.declarer(match.model.by_name[name])
  return has_fields
      and { mark = number % 2 == 0 and number or nil, note = number % 3 == 0 and ("n"):rep(number) or nil }
    or nil
end

local function with_fields(match, name, target)
  local written = some_fields(match, name)
  if written then
    written[1] = target
  end
  -- A table with no named field would be an array of targets to spawn_many.
  return written and (written.mark or written.note) and written or target
end

local function some_targets(match)
  local targets = {}
  for _ = 1, match.random:chance(0.05) and 60 or match.random:integer(0, 3) do
    local target = match:entity()
    local fits = match.model:alive(target) and not plain.index_of(targets, target)
    targets[#targets + 1] = (fits or match.random:chance(0.01)) and target or nil
  end
  return targets
end

local function some_value(match)
  local random = match.random
  local name = random:pick(random:chance(0.4) and schema.VALUES or schema.LINKS)
  local kind, number = match.model.by_name[name].kind, random:integer(0, 99)
  if kind == "link" then
    return name, with_fields(match, name, match:entity())
  elseif kind == "links" then
    local targets = some_targets(match)
    for i, target in ipairs(targets) do
      targets[i] = with_fields(match, name, target)
    end
    return name, targets
  end
  local values = {
    Health = { hp = number, armour = match.variant.armour and random:chance(0.5) and number or nil },
    Bomb = { victim = match:entity() },
    Bag = { coins = setmetatable({ number }, schema.Purse) },
    Path = number % 3 == 0 and {}
      or { { x = number, name = "inn", gait = "run" }, { x = -number, name = ("x"):rep(number), gait = "walk" } },
  }
  return name, values[name] or true
end

function choices.some_values(match)
  local values = { Born = true, Health = match.random:chance(0.7) and { hp = match.random:integer(0, 99) } or nil }
  for _ = 1, match.random:integer(0, 3) do
    local name, value = some_value(match)
    values[name] = value
  end
  return values
end

-- Values in which some targets may be new entities.
local function some_nested_values(match)
  local values = choices.some_values(match)
  while match.random:chance(0.25) do
    local name = match.random:pick(schema.LINKS)
    if match.model.by_name[name].kind == "link" then
      values[name] = with_fields(match, name, some_nested_values(match))
    else
      values[name] = values[name] or {}
      table.insert(values[name], with_fields(match, name, some_nested_values(match)))
    end
  end
  return values
end

function choices.some_link(match, names)
  local e, name = match:entity(), match.random:pick(names)
  local targets = match.model:targets(e, name)
  return e, name, targets[1] and match.random:chance(0.5) and match.random:pick(targets) or match:entity()
end

-- One call that a command buffer takes too, as its method and arguments.
function choices.some_change(match)
  local roll, crowded = match.random:integer(1, 20), #match.model:ids() > choices.MOST_ENTITIES
  if roll <= (crowded and 6 or 1) then
    return "destroy", match:entity()
  elseif roll <= 6 then
    return "spawn", some_nested_values(match)
  elseif roll <= 11 then
    return "set", match:entity(), some_value(match)
  elseif roll <= 13 then
    return "remove", match:entity(), (some_value(match))
  end
  local e, name, target = choices.some_link(match, schema.LINKS)
  return roll <= 18 and "relate" or "unrelate", e, name, target, roll <= 18 and some_fields(match, name) or nil
end

-- A term for kin, and the same test for the model.
function choices.some_query(match)
  local model, random, target = match.model, match.random, match:entity()
  local name, link, single = some_value(match), random:pick(schema.LINKS), random:pick(schema.SINGLES)
  local terms = { kin.all(name), kin.none(name), kin.target(link, target), kin.linked(link), kin.via(single, "Health") }
  local choice = random:integer(1, #terms)
  return terms[choice],
    function(e)
      local has = model:has(e, name)
      local answers = {
        has,
        model:alive(e) and not has,
        model:related(e, link, target),
        #model:targets(e, link) > 0,
        model:has(model:targets(e, single)[1], "Health"),
      }
      return answers[choice]
    end
end

return choices
