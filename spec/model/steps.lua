-- The fuzzer's random steps. Each draws all its choices first, so that kin and the model are given the same.
local choices = require "spec.model.choices"
local grid_step = require "spec.model.grid_step"
local hiding_step = require "spec.model.hiding_step"
local kin = require "kin"
local plain = require "spec.model.plain"
local random_step = require "spec.model.random_step"
local records = require "spec.model.records"
local schema = require "spec.model.schema"
local support = require "spec.support"
local watching_step = require "spec.model.watching_step"

local MOST_ENTITIES = choices.MOST_ENTITIES

local function call(method, a, b, c, d)
  return function(world)
    if d ~= nil then
      return world[method](world, a, b, c, d)
    elseif c ~= nil then
      return world[method](world, a, b, plain.copy(c))
    elseif b ~= nil then
      return world[method](world, a, plain.copy(b))
    end
    return world[method](world, plain.copy(a))
  end
end

local steps = {}

function steps.change(match)
  match:play(call(choices.some_change(match)))
end

steps.random = random_step

function steps.grid(match)
  grid_step(match, steps.change)
end

function steps.by_hand(match)
  local suffix = match.random:pick { "link", "item" }
  local e, name, target = choices.some_link(match, suffix == "link" and schema.SINGLES or schema.LISTS)
  match:play(call(match.random:pick { "try_add_", "try_delete_" } .. suffix, e, name, target, match.random:chance(0.7)))
end

function steps.list_view(match)
  local e, name, target = choices.some_link(match, schema.LISTS)
  local method = match.random:pick { "try_add", "try_remove", "try_remove_swap", "clear", "sort" }
  if not match.model:has(e, name) then
    return
  end
  match:play(function(world)
    local list = world:get(e, name)
    return list[method](list, method:find("try") and target or nil) or false
  end, function(model)
    if method == "try_add" then
      return model:try_add_item(e, name, target, true) == "ok"
    elseif method == "clear" then
      model:clear(e, name)
    elseif method == "sort" then
      table.sort(model.entities[e][name])
    else
      return model:unlink(e, name, target, method == "try_remove" and "ordered" or "swap") == "ok"
    end
    return false
  end)
end

-- Adds to the marks of an entity's links through refs.
function steps.edges(match)
  local e, name, target = choices.some_link(match, schema.LINKS)
  local T = match.model.by_name[name]
  match:play(function(world)
    local seen = {}
    for other, edge in world:edges(e, name) do
      seen[#seen + 1] = other
      if edge then
        edge.mark = edge.mark + #seen
      end
    end
    local edge = records.declarer(T) and world:edge(e, name, target)
    return { seen, edge and kin.copy(edge) or false }
  end, function(model)
    for i, other in ipairs(model:targets(e, name)) do
      local record = records.of(model, e, T, other)
      records.write(model, e, T, other, record and { mark = record.mark + i })
    end
    return { model:targets(e, name), model:related(e, name, target) and records.of(model, e, T, target) or false }
  end)
end

function steps.swap_records(match)
  local a, b = match:entity(), match:entity()
  if not (match.model:has(a, "Path") and match.model:has(b, "Path")) then
    return
  end
  local i, j = match.random:integer(1, 2), match.random:integer(1, 2)
  local function swap(first, second)
    if first[i] and second[j] then
      first[i], second[j] = second[j], first[i]
    end
  end
  match:play(function(world)
    swap(world:get(a, "Path"), world:get(b, "Path"))
  end, function(model)
    swap(model.entities[a].Path, model.entities[b].Path)
  end)
end

function steps.reorder_records(match)
  local e, sorts = match:entity(), match.random:chance(0.5)
  if not match.model:has(e, "Path") or #match.model.entities[e].Path < 2 then
    return
  end
  local function less(a, b)
    return a.gait < b.gait
  end
  match:play(function(world)
    local path = world:get(e, "Path")
    if sorts then
      path:sort(less)
    else
      path:swap(1, 2)
    end
  end, function(model)
    local path = model.entities[e].Path
    if not sorts or less(path[2], path[1]) then
      path[1], path[2] = path[2], path[1]
    end
  end)
end

function steps.multiply(match)
  local e = match:entity()
  if #match.model:ids() > MOST_ENTITIES then
    match:play(call("deep_destroy", e, match.random:pick(schema.LINKS)))
  elseif match.random:chance(0.5) then
    match:play(call("spawn_many", match.random:integer(0, 4), choices.some_values(match)))
  else
    match:play(call("clone", e))
  end
end

function steps.read(match)
  local e, name = match:entity(), match.random:pick(schema.LINKS)
  match:play(function(world)
    return { world:targets(e, name), world:sources(e, name), world:walk(e, name), world:has(e, name) }
  end)
end

-- Every visit makes a change, which may spawn, destroy, or stop an unvisited entity from matching.
function steps.iterate(match)
  local term, matches = choices.some_query(match)
  local changes, uses_iter = {}, match.random:chance(0.5)
  for i = 1, 5 do
    changes[i] = call(choices.some_change(match))
  end
  local function visitor(world, visited)
    return function(e)
      visited[#visited + 1] = e
      if changes[#visited] then
        pcall(changes[#visited], world)
      end
    end
  end
  match:play(function(world)
    local visited = {}
    local visit = visitor(world, visited)
    if uses_iter then
      for e in world:query(term):iter() do
        visit(e)
      end
    else
      world:query(term):each(visit)
    end
    return visited
  end, function(model)
    local visited = {}
    local visit = visitor(model, visited)
    for _, e in ipairs(model:ids(matches)) do
      if matches(e) then
        visit(e)
      end
    end
    return visited
  end)
end

function steps.destroy_matches(match)
  local term, matches = choices.some_query(match)
  if #match.model:ids(matches) > 6 then
    return
  end
  match:play(function(world)
    world:query(term):destroy()
  end, function(model)
    model:operation(function()
      for _, e in ipairs(model:ids(matches)) do
        model:mark_dying(e)
      end
      for _, death in ipairs(model.undecided) do
        if matches(death.e) then
          death.cause, death.link = nil, nil
        end
      end
    end)
  end)
end

-- Runs a compiled function that has an exit, with `each` or as a job. The job records the exit's change.
function steps.wound(match)
  local damage, as_job = match.random:integer(1, 30), match.random:chance(0.5)
  match:play(function(world)
    local function wound(e, health, amount)
      health.hp = health - amount
      if health:is_gone() then
        world:remove(e, "Health")
      end
    end
    if as_job then
      world:query("Health"):schedule(wound, { args = { damage }, parallel = true, min_per_thread = 4 }):complete()
    else
      world:query("Health"):each(wound, damage)
    end
  end, function(model)
    for _, e in ipairs(model:ids()) do
      local values = model.entities[e]
      if values.Health then
        values.Health.hp = values.Health.hp - damage
        values.Health = values.Health.hp >= -20 and values.Health or nil
      end
    end
  end)
end

local function names_the_dead(model, method, a, b, c)
  local values = method == "spawn" and a or (method == "set" or method == "relate") and { [b] = c } or {}
  for _, name in ipairs(schema.LINKS) do
    local T = method == "relate" and { kind = "link" } or model.by_name[name]
    for _, target in ipairs(values[name] and records.split(T, values[name]) or {}) do
      local is_nested = type(target) == "table"
      if is_nested and names_the_dead(model, "spawn", target) or not is_nested and not model:alive(target) then
        return true
      end
    end
  end
  return method ~= "spawn" and not model:alive(a)
end

-- Records some changes into the buffer that `open(world)` returns, which `finish(world, buffer)` must play back.
local function play_commands(match, open, finish)
  local changes = {}
  for i = 1, match.random:integer(1, 6) do
    changes[i] = { choices.some_change(match) }
  end
  local accepted = {}
  match:play(function(world)
    local commands = open(world)
    for i, change in ipairs(changes) do
      accepted[i] = pcall(call(change[1], change[2], change[3], change[4], change[5]), commands)
    end
    finish(world, commands)
  end, function(model)
    local all_ok = true
    for i, change in ipairs(changes) do
      if accepted[i] and not names_the_dead(model, change[1], change[2], change[3], change[4]) then
        local ok, failure = pcall(call(change[1], change[2], change[3], change[4], change[5]), model)
        all_ok = (ok or failure == "refused") and all_ok
      end
    end
    assert(all_ok, "a command failed")
  end)
end

function steps.commands(match)
  play_commands(match, match.world.commands, function(_, commands)
    commands:playback()
  end)
end

function steps.after(match)
  local delay, reloads = match.random:integer(1, 8) / 4, match.random:chance(0.6)
  if reloads then
    match.model.kept_armour = {}
  end
  play_commands(match, function(world)
    return world:after(delay)
  end, function(world)
    world:update(delay / 2)
    if reloads then
      assert(world:load(world:save()))
    end
    world:update(delay / 2)
  end)
end

local function nothing() end

-- Runs enough frames for empty columns to be freed, and for lists to shrink.
function steps.idle(match)
  local frames = match.random:integer(1, 300)
  match:play(function(world)
    for _ = 1, frames do
      world:update(0)
    end
  end, nothing)
end

-- Leaves so many empty columns in a chunk that it keeps hints of each entity's types.
function steps.crowd(match)
  local e = match:entity()
  match:play(function(world)
    for i = 1, world:alive(e) and 70 or 0 do
      local Filler = world:type("Filler" .. i) or world:tag("Filler" .. i)
      world:add(e, Filler)
      world:remove(e, Filler)
    end
  end, nothing)
end

function steps.save(match)
  match.saved = { match.world:save(), plain.copy(match.model.entities), match.variant, plain.copy(match.model.records) }
  match:play(function(world)
    assert(world:load(world:unload { cluster = 0 }))
  end, function(model)
    model.kept_armour = {}
  end)
end

-- Loads copies into a world that has other entities. The ids that the copies hold must name other copies or no entity.
function steps.copy_elsewhere(match)
  local other = kin.world { threads = 1 }
  other:component("Bomb", { victim = "entity" })
  other:link("Follows")
  other:spawn_many(match.random:integer(0, 2 * MOST_ENTITIES), {})
  local data = match.world:save { cluster = match.random:chance(0.5) and 0 or nil }
  local copies = assert(other:load(data, { as_new = true, skip_unknown = true }))
  other:spawn_many(MOST_ENTITIES, {})
  for e, values in pairs(match.model.entities) do
    local copy = other:dump(copies[e])
    assert(copy.Follows == copies[values.Follows], "a copy follows a stranger")
    local victim = copy.Bomb and copy.Bomb.victim
    local live_victim = victim and other:alive(victim) and victim or nil
    assert(live_victim == copies[values.Bomb and values.Bomb.victim], "a copy aims at a stranger")
  end
  other:close()
end

-- Loads into this world or a new one. An id issued after the save may then name another entity, so it is forgotten.
function steps.roll_back(match)
  local saved, old_world = match.saved, match.world
  if not saved or saved[3] ~= match.variant then
    return
  end
  local is_new_world, kept = match.random:chance(0.3), match.random:chance(0.4) and match.random:pick(schema.VALUES)
  if is_new_world then
    match:open_world()
    pcall(old_world.close, old_world)
    support.take(match.log)
  end
  match.gone = {}
  match:play(function(world)
    assert(world:load(saved[1], { keep = { kept or nil }, enabled = true }))
    assert(kept or world:save() == saved[1], "the loaded world saves differently")
  end, function(model)
    local before = is_new_world and {} or model.entities
    model.entities, model.records = plain.copy(saved[2]), plain.copy(saved[4])
    model.kept_armour = {}
    for e, values in pairs(model.entities) do
      if kept and before[e] and before[e][kept] then
        values[kept] = before[e][kept]
      end
    end
  end)
end

function steps.reload(match)
  local running, broken = match.variant, match.random:chance(0.4)
  match.variant = match:pick_variant()
  match:edit(broken and match.random:pick { "error('typo')", "if", "world:spawn()" } or "")
  match:play(function(world)
    return world:reload() ~= nil
  end, function(model)
    if not broken then
      model:redeclare(match:model_types())
    end
    return not broken
  end)
  match.variant = broken and running or match.variant
end

function steps.hide(match)
  -- A snapshot that has hidden entities is good only for a rollback within this step.
  local saved = match.saved
  steps.save(match)
  local changes = { steps.change, steps.change, steps.by_hand, steps.multiply, steps.commands, steps.reload }
  for _, step in ipairs { steps.save, steps.roll_back, steps.roll_back, steps.watch, steps.watch, steps.watch } do
    changes[#changes + 1] = step
  end
  hiding_step.play(match, changes)
  match.saved = saved
end

steps.watch, steps.search = watching_step.watch, watching_step.search

-- The deck holds each step's name as many times as the step's weight.
local deck = {}
for _, entry in ipairs {
  { "change", 50 },
  { "by_hand", 10 },
  { "list_view", 10 },
  { "edges", 5 },
  { "swap_records", 4 },
  { "reorder_records", 3 },
  { "multiply", 6 },
  { "read", 5 },
  { "iterate", 6 },
  { "destroy_matches", 1 },
  { "wound", 3 },
  { "grid", 2 },
  { "hide", 2 },
  { "watch", 12 },
  { "search", 2 },
  { "commands", 5 },
  { "after", 3 },
  { "random", 1 },
  { "idle", 2 },
  { "crowd", 1 },
  { "save", 2 },
  { "copy_elsewhere", 1 },
  { "roll_back", 1 },
  { "reload", 1 },
} do
  for _ = 1, entry[2] do
    deck[#deck + 1] = entry[1]
  end
end

return function(match)
  local name = match.random:pick(deck)
  local ok, failure = pcall(steps[name], match)
  if not ok then
    error(("in the step %q: %s"):format(name, type(failure) == "table" and failure.message or tostring(failure)), 0)
  end
end
