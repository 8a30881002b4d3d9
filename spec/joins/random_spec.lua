-- Compares joins with a brute-force evaluator, on random worlds and queries.
local kin = require "kin"
local native = require "kin.native"
local brute_force = require "spec.joins.brute_force"
local random = require "spec.support.random"
local support = require "spec.support"

local TYPES = { "A", "B", "Rare", "Value" }
local SEEN_TYPES = { "Paused", support.unpack(TYPES) }
local SINGLE = { "Next", "Parent", "Spouse", "Wields" }
local WITH_FIELDS = { "Likes", "LikedBy", "Friends", "Spouse", "Wields" }
local LINKS = { "Next", "Parent", "Children", "Knows", "Likes", "LikedBy", "Friends", "Spouse", "Wields" }
local MOODS = { "calm", "angry", "sad" }
local WAYS = { "iter", "interpreted", "scalar", "vector", support.traced and "ffi" or nil }

local function new_scene(generator)
  local world, fields = kin.world { threads = 2 }, { n = "i32" }
  world:tag "A"
  world:tag "B"
  world:tag "Rare"
  world:tag("Paused", { hides = { "Children", "Wields" } })
  local Value = world:component("Value", { n = "i32", mood = MOODS })
  world:link "Next"
  world:link("Parent", { inverse = "Children" })
  world:links "Children"
  world:links "Knows"
  world:links("Likes", { inverse = "LikedBy", fields = fields })
  world:links "LikedBy"
  world:links("Friends", { inverse = "Friends", fields = fields })
  world:link("Spouse", { inverse = "Spouse", fields = fields })
  world:link("Wields", { fields = fields, on_target_destroyed = "unlink" })
  local scene, count = { world = world, ids = {} }, 0

  local function number()
    count = count + 1
    return { n = count }
  end
  local function value()
    return { n = number().n, mood = generator:pick(MOODS) }
  end
  local function spawn()
    local values = { A = generator:chance(0.6) or nil, B = generator:chance(0.4) or nil }
    values.Rare, values.Value = generator:chance(0.05) or nil, generator:chance(0.6) and value() or nil
    table.insert(scene.ids, world:spawn(values, { cluster = generator:integer(0, 2) }))
  end
  local function link(e, other)
    local T = generator:pick(LINKS)
    world:relate(e, T, other, world:describe(T).fields and number() or nil)
  end
  local changes = {
    spawn,
    link,
    link,
    link,
    function(e)
      world:destroy(e)
    end,
    function(e)
      world:remove(e, generator:pick(generator:chance(0.5) and TYPES or LINKS))
    end,
    function(e)
      local T = generator:pick(TYPES)
      world:set(e, T, T ~= "Value" or value())
    end,
    function(e)
      if generator:chance(0.3) then
        world:add(e, "Paused")
      else
        world:query("Paused"):remove "Paused"
      end
    end,
  }
  -- This is no structural change, so nothing tells a walk of it.
  function scene.change_mood(e)
    if world:has(e, Value) then
      world:set(e, Value.mood, generator:pick(MOODS))
    end
  end
  changes[#changes + 1] = scene.change_mood
  function scene.change(how)
    local e, other = generator:pick(scene.ids), generator:pick(scene.ids)
    if world:alive(e) and world:alive(other) then
      (how or generator:pick(changes))(e, other)
    end
  end

  -- The planner compares its choices only above 32 entities.
  local size = generator:pick { 6, 10, 16, 44 }
  for _ = 1, size do
    spawn()
  end
  for _ = 1, size * generator:integer(3, 9) do
    scene.change(link)
  end
  -- A long list makes a join look for a shorter one to go through.
  for i = 1, 3 do
    local T = generator:pick { "Knows", "Likes", "Friends" }
    for _, other in ipairs(scene.ids) do
      world:relate(scene.ids[i], T, other)
    end
  end
  for _ = 1, size / 2 do
    scene.change()
  end
  return scene
end

-- Makes random terms about a subject. `scope.known` has the variables that are tied so far.
local function random_terms(generator, scene, scope, depth)
  local function pick_x(may_be_new)
    local name = generator:pick { "a", "b", "c" }
    if may_be_new and scope.room > 0 and not scope.known[name] and generator:chance(0.75) then
      scope.room, scope.known[name], scope.known[#scope.known + 1] = scope.room - 1, true, name
      return name
    end
    return generator:chance(0.25) and generator:pick(scene.ids) or generator:pick(scope.known)
  end
  local function subquery()
    local known = { support.unpack(scope.known) }
    for _, name in ipairs(known) do
      known[name] = true
    end
    local terms
    -- The search for some end of a path is shared between rows, unless its tests differ for them.
    if not known.e and generator:chance(0.25) then
      known.e, known[#known + 1] = true, "e"
      local tests = random_terms(generator, scene, { known = known, room = 0, subject = "e" }, depth + 1)
      terms = { { "reaches", link = generator:pick(LINKS), x = "e" }, { "on", x = "e", terms = tests } }
    else
      terms = random_terms(generator, scene, { known = known, room = 1 }, depth + 1)
    end
    return #terms == 1 and terms[1] or { "on", x = scope.subject or "this", terms = terms }
  end

  local terms = {}
  for i = 1, generator:integer(1, depth == 0 and 4 or 2) do
    local roll, T = generator:integer(1, depth < 2 and 20 or 14), generator:pick(TYPES)
    if generator:chance(0.12) then
      terms[i] = { "where", mood = generator:pick(MOODS) }
    elseif roll <= 2 then
      terms[i] = { generator:pick { "has", "has", "optional" }, type = T }
    elseif roll <= 7 then
      terms[i] = { "target", link = generator:pick(LINKS), x = pick_x(true) }
    elseif roll <= 9 then
      terms[i] = { "edge", link = generator:pick(WITH_FIELDS), x = pick_x(true) }
    elseif roll <= 11 then
      terms[i] = { "reaches", link = generator:pick(LINKS), x = pick_x(true) }
    elseif roll == 12 then
      terms[i] = generator:chance(0.5) and { "is", x = pick_x(true) } or { "linked", link = generator:pick(LINKS) }
    elseif roll <= 14 then
      local path = { generator:pick(SINGLE), generator:chance(0.5) and generator:pick(SINGLE) or nil }
      terms[i] = { generator:pick { "via", "up" }, path = path, link = path[1], type = T }
      terms[i].optional = generator:chance(0.4)
    elseif roll <= 17 then
      local outer = scope.subject
      scope.subject = pick_x(false)
      terms[i] = { "on", x = scope.subject, terms = random_terms(generator, scene, scope, depth + 1) }
      scope.subject = outer
    else
      terms[i] =
        { generator:pick { "none", "any" }, terms = { subquery(), generator:chance(0.4) and subquery() or nil } }
    end
  end
  -- This turns a link round, so that a variable is tied as the subject of its term.
  if scope.room > 0 and not scope.known.d and generator:chance(0.2) then
    local link = { generator:pick { "target", "target", "reaches" }, link = generator:pick(LINKS), x = pick_x(false) }
    scope.room, scope.known.d, scope.known[#scope.known + 1] = scope.room - 1, true, "d"
    terms[#terms + 1] = { "on", x = "d", terms = { link } }
  end
  return terms
end

local function to_kin(terms, mood)
  local result = {}
  for i, term in ipairs(terms) do
    local op, x = term[1], term.x
    x = x == "this" and kin.this or type(x) == "string" and kin.var(x) or x
    if op == "has" or op == "variable" then
      result[i] = term.type or x
    elseif op == "where" then
      result[i] = kin.where(mood, term.mood)
    elseif op == "order" then
      result[i] = kin.order(kin.descending(mood))
    elseif op == "edges" then
      result[i] = kin.edge(term.link)
    elseif op == "via" or op == "up" then
      result[i] = op == "via" and kin.via(term.path, term.type) or kin.up(term.link, term.type)
      result[i] = term.optional and kin.optional(result[i]) or result[i]
    elseif op == "on" then
      result[i] = kin.on(x, to_kin(term.terms, mood))
    elseif term.terms then
      result[i] = kin[op](to_kin(term.terms, mood))
    elseif term.link and x then
      result[i] = kin[op](term.link, x)
    else
      result[i] = kin[op](term.type or term.link or x)
    end
  end
  return support.unpack(result)
end

local function shuffled(generator, terms)
  local copy = { edges = terms.edges, sees_hidden = terms.sees_hidden }
  for i, term in ipairs(terms) do
    table.insert(copy, generator:integer(1, i), term)
  end
  return copy
end

local function as_row(...)
  local row = { ... }
  for i = 1, select("#", ...) do
    local value = row[i]
    row[i] = value ~= nil and ((value == true or type(value) == "number") and value or value.n)
  end
  return row
end

local function walk(world, query, way, visit)
  if way == "iter" then
    local step = query:iter()
    local function go_on(e, ...)
      return e and (visit(e, ...) or true)
    end
    repeat
    until not go_on(step())
  else
    native.tiers.force(world, way)
    query:each(visit)
  end
end

-- Sorts choices as kin sorts rows: by `moods` if given, and then by the slots of the entity, of the variables in the
-- order of their names, and of the edge's target.
local function sort(choices, moods)
  local ranks = { sad = 1, angry = 2, calm = 3 }
  table.sort(choices, function(left, right)
    if moods and moods[left.this] ~= moods[right.this] then
      return ranks[moods[left.this]] < ranks[moods[right.this]]
    end
    for _, name in ipairs { "this", "a", "b", "c", "d", "target" } do
      if left[name] ~= right[name] then
        local a, b = left[name] % 2 ^ 26, right[name] % 2 ^ 26
        return a < b or a == b and left[name] < right[name]
      end
    end
    return false
  end)
  return choices
end

local function check_query(generator, scene)
  local world, scope = scene.world, { known = { "this" }, room = 2 }
  local terms = random_terms(generator, scene, scope, 0)
  for _, name in ipairs(scope.known) do
    terms[#terms + 1] = generator:chance(name == "this" and 0.1 or 0.7) and { "variable", x = name } or nil
  end
  -- An order keeps the rows of an edge from coming in the order of their records.
  terms.edges = generator:chance(0.15) and generator:pick { "Likes", "LikedBy", "Wields" } or nil
  local is_ordered = terms.edges or generator:chance(0.2)
  terms.sees_hidden = generator:chance(0.2)
  terms[#terms + 1] = terms.edges and { "edges", link = terms.edges }
  terms[#terms + 1] = is_ordered and { "order" } or nil
  terms[#terms + 1] = terms.sees_hidden and { "optional", type = "Paused" } or nil
  local state = brute_force.read(world, SEEN_TYPES, LINKS)
  local choices = sort(brute_force.choices(state, terms), is_ordered and state.moods)
  terms = shuffled(generator, terms)
  local query = world:query(to_kin(terms, world:type("Value").mood))

  local ids = {}
  for _, choice in ipairs(choices) do
    ids[#ids + 1] = ids[#ids] ~= choice.this and choice.this or nil
  end
  assert.equal(#choices, query:count(), query:plan())
  assert.same(ids, query:ids())
  assert.same(choices[1] and brute_force.row(state, terms, choices[1]) or { false }, as_row(query:first()))

  local next_choice, changes_left = 1, generator:pick { 0, 6 }
  local function next_row()
    for i = next_choice, #choices do
      local row = brute_force.row(state, terms, choices[i])
      next_choice = i + 1
      if row then
        return row
      end
    end
  end
  walk(world, query, generator:pick(WAYS), function(...)
    local expected, row = next_row(), as_row(...)
    for i = 1, #row do
      if not expected or expected[i] ~= row[i] then
        assert.same(expected, row)
      end
    end
    if changes_left > 0 and generator:chance(4 / #choices) then
      changes_left = changes_left - 1
      local how = generator:chance(0.3) and scene.change_mood or nil
      for _ = 1, 5 do
        scene.change(how)
      end
      state = brute_force.read(world, SEEN_TYPES, LINKS)
    end
  end)
  assert.is_nil(next_row())
  return #choices
end

describe("a join", function()
  it("gives the rows that brute force gives, whatever the order of its terms and whatever changes meanwhile", function()
    local rows = 0
    random.for_seeds(8, function(generator)
      local scene = new_scene(generator)
      for _ = 1, 12 do
        rows = rows + check_query(generator, scene)
        if generator:chance(0.1) then
          local saved = scene.world:unload { cluster = 1 }
          rows = rows + check_query(generator, scene)
          scene.world:load(saved)
        end
      end
      assert(scene.world:validate())
      scene.world:close()
    end)
    assert(rows > 100, "too few queries had rows")
  end)
end)
