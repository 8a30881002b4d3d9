-- Evaluates a query by trying every choice of entities on plain tables. It shares no code with kin's planner.
--
-- A term is a table such as { "target", link = "Likes", x = "a" }. An `x` is an id, "this" or a variable's name.
local support = require "spec.support"

local brute_force = {}

-- LuaJIT from before April 2022 can miscompile `pairs`.
if jit then
  jit.off(true, true)
end

local function hide(state, e, hiding_links)
  if state.alive[e] and not state.hidden[e] then
    state.hidden[e] = true
    for _, T in ipairs(hiding_links) do
      for _, target in ipairs(state.links[T][e]) do
        hide(state, target, hiding_links)
      end
    end
  end
end

-- Copies what the terms can see of a world. `links[T][e]` is an array of targets, and `has[T][e]` a value. The tag
-- Paused hides, and the component Value has an enum `mood`.
function brute_force.read(world, types, link_types)
  local state = { ids = support.everything(world):ids(), alive = {}, has = {}, links = {}, records = {}, reached = {} }
  state.hidden, state.moods = {}, {}
  for _, T in ipairs(types) do
    state.has[T] = {}
  end
  for _, T in ipairs(link_types) do
    state.links[T], state.records[T], state.reached[T] = {}, {}, {}
  end
  for _, e in ipairs(state.ids) do
    state.alive[e] = true
    state.moods[e] = world:has(e, "Value") and world:get(e, "Value").mood or nil
    for _, T in ipairs(types) do
      local value = world:get(e, T)
      state.has[T][e] = value and (value == true or value.n)
    end
    for _, T in ipairs(link_types) do
      local targets, records = {}, {}
      for target, edge in world:edges(e, T) do
        targets[#targets + 1], records[target] = target, edge and edge.n or true
      end
      state.links[T][e], state.records[T][e] = targets, records
    end
  end
  for _, e in ipairs(state.ids) do
    if world:has(e, "Paused") then
      hide(state, e, world:describe("Paused").hides)
    end
  end
  return state
end

local function reached_from(state, link, start)
  local known = state.reached[link]
  if not known[start] then
    local seen, queue = {}, { start }
    for _, e in ipairs(queue) do
      for _, target in ipairs(state.links[link][e]) do
        if state.alive[target] and not seen[target] then
          seen[target], queue[#queue + 1] = true, target
        end
      end
    end
    known[start] = seen
  end
  return known[start]
end

-- Returns the value that a term finds along links, or nil.
local function look_up(state, term, e)
  if term[1] == "via" then
    for _, link in ipairs(term.path) do
      e = state.links[link][e][1]
      if not state.alive[e or 0] then
        return nil
      end
    end
    return state.has[term.type][e]
  end
  local at = e
  for _ = 1, #state.ids do
    at = state.links[term.link][at][1]
    if not state.alive[at or 0] or at == e then
      return nil
    elseif state.has[term.type][at] then
      return state.has[term.type][at]
    end
  end
end

-- Adds to `names` the variables that a term uses outside `none` and `any`, or with `deep` anywhere.
local function variables_of(term, names, deep)
  if type(term.x) == "string" and not names[term.x] then
    names[term.x], names[#names + 1] = true, term.x
  end
  for _, inner in ipairs((deep or term[1] == "on") and term.terms or {}) do
    variables_of(inner, names, deep)
  end
  return names
end

local holds

-- Calls `found` for each choice of the variables that `values` lacks, until that returns true.
local function solve(state, terms, subject, values, found)
  local names = {}
  for _, term in ipairs(terms) do
    variables_of(term, names)
  end
  local free = {}
  for _, name in ipairs(names) do
    free[#free + 1] = not values[name] and name or nil
  end
  -- A term is tried as soon as the last of its variables has a value.
  local due = {}
  for _, term in ipairs(terms) do
    local used, last = variables_of(term, {}, true), 0
    for i, name in ipairs(free) do
      last = used[name] and i or last
    end
    due[last] = due[last] or {}
    table.insert(due[last], term)
  end
  local function try(i)
    for _, term in ipairs(due[i] or {}) do
      if not holds(state, term, subject, values) then
        return false
      end
    end
    if i == #free then
      return found()
    end
    local is_done = false
    for _, e in ipairs(state.ids) do
      values[free[i + 1]] = e
      is_done = try(i + 1)
      if is_done then
        break
      end
    end
    values[free[i + 1]] = nil
    return is_done
  end
  return try(0)
end

local function always()
  return true
end

function holds(state, term, e, values)
  local op, x = term[1], values[term.x] or term.x
  if op == "has" then
    return state.has[term.type][e]
  elseif op == "target" or op == "edge" then
    return state.records[term.link][e][x]
  elseif op == "edges" then
    return state.records[term.link][e][values.target]
  elseif op == "where" then
    return state.moods[e] == term.mood
  elseif op == "order" then
    return state.moods[e]
  elseif op == "linked" then
    return state.links[term.link][e][1]
  elseif op == "reaches" then
    return reached_from(state, term.link, e)[x]
  elseif op == "is" then
    return e == x
  elseif op == "via" or op == "up" then
    return term.optional or look_up(state, term, e)
  elseif op == "on" then
    for _, inner in ipairs(state.alive[x] and term.terms or {}) do
      if not holds(state, inner, x, values) then
        return false
      end
    end
    return state.alive[x]
  elseif op == "none" or op == "any" then
    for _, inner in ipairs(term.terms) do
      if solve(state, { inner }, e, values, always) then
        return op == "any"
      end
    end
    return op == "none"
  end
  return true
end

local function add_passed(state, term, e, values, row)
  local op, x = term[1], values[term.x] or term.x
  if op == "has" or op == "optional" then
    row[#row + 1] = state.has[term.type][e] or false
  elseif op == "via" or op == "up" then
    row[#row + 1] = look_up(state, term, e) or false
  elseif op == "edge" then
    row[#row + 1] = state.records[term.link][e][x]
  elseif op == "edges" then
    row[#row + 1] = state.records[term.link][e][values.target]
  elseif op == "variable" then
    row[#row + 1] = x
  elseif op == "on" then
    for _, inner in ipairs(term.terms) do
      add_passed(state, inner, x, values, row)
    end
  end
end

-- Returns the entity and the passed values of the row with these `values`, with false for nil. Returns nil if there is
-- no such row.
function brute_force.row(state, terms, values)
  for name, e in pairs(values) do
    if not state.alive[e] and name ~= "target" then
      return nil
    end
  end
  if state.hidden[values.this] and not terms.sees_hidden then
    return nil
  end
  local row = { values.this }
  for _, term in ipairs(terms) do
    if not holds(state, term, values.this, values) then
      return nil
    end
  end
  for _, term in ipairs(terms) do
    add_passed(state, term, values.this, values, row)
  end
  return row
end

-- Returns the `values` of each row, which map "this" and the names of the variables to entities. If `terms.edges` names
-- the link type of an edge that has no target, they map "target" too.
function brute_force.choices(state, terms)
  local choices = {}
  for _, e in ipairs(state.ids) do
    local is_shown = terms.sees_hidden or not state.hidden[e]
    for _, target in ipairs(not is_shown and {} or terms.edges and state.links[terms.edges][e] or { e }) do
      local values = { this = e, target = terms.edges and target }
      solve(state, terms, e, values, function()
        local copy = {}
        for name, value in pairs(values) do
          copy[name] = value
        end
        choices[#choices + 1] = copy
      end)
    end
  end
  return choices
end

return brute_force
