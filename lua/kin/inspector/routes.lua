-- The routes of the HTTP API, which docs/inspector-api.md describes. A GET never changes the world.
local Survey = require "kin.reflect.survey"
local apply_edit = require "kin.inspector.edits"
local console = require "kin.inspector.console"
local differences = require "kin.reflect.differences"
local native = require "kin.native"
local neighbourhood = require "kin.reflect.neighbourhood"
local params = require "kin.inspector.params"
local query_rows = require "kin.reflect.query_rows"

local monitor = native.monitor

local jit = package.loaded.jit
if jit then
  jit.off(true, true)
end

local MAX_CENTRES, MAX_VALUES = 40, 200
local MAX_NUMBER = 2 ^ 53

---@alias kin.inspector.Route fun(session: kin.inspector.Session, survey: kin.reflect.Survey, given: table): table

---@type table<string, kin.inspector.Route>, table<string, kin.inspector.Route>
local GET, POST = {}, {}

function GET.status(session, _, given)
  local after, log, timeline = params.integer(given, "after", 0, MAX_NUMBER, 0), {}, session.timeline
  for _, entry in ipairs(session.log) do
    log[#log + 1] = entry.number > after and entry or nil
  end
  local frame, entities, bytes, schema = monitor.counts(session.world)
  local scripts = monitor.scripts(session.world).scripts
  local oldest, newest = timeline.snapshots[timeline.first], timeline.snapshots[timeline.last]
  return {
    run = session.run,
    script = scripts and scripts[1] and scripts[1].path,
    read_only = session.read_only,
    frame = frame,
    entities = entities,
    bytes = bytes,
    lua_bytes = math.floor((collectgarbage "count" or 0) * 1024),
    schema = schema,
    paused = timeline.paused,
    next_system = timeline.next_system,
    recording = oldest and {
      budget = timeline.budget,
      every = timeline.every,
      bytes = timeline.bytes,
      count = timeline.last - timeline.first + 1,
      first = oldest.frame,
      last = newest.frame,
    },
    log = log,
  }
end

function GET.types(session, survey, given)
  local offset, limit = params.window(given, 200)
  local handles, types = session.world:types(), {}
  for i = 1, math.min(limit, #handles - offset) do
    types[i] = survey:type(handles[offset + i])
    types[i].bytes = params.flag(given, "bytes") and survey:bytes(types[i]) or nil
    survey.breathe()
  end
  return { types = types, total = #handles }
end

---Gives each row the number of its own children in a tree along a link type.
---@param survey kin.reflect.Survey
---@param info kin.reflect.Type
---@param ids kin.Entity[]
---@param refs table[]
local function count_children(survey, info, ids, refs)
  local found = survey:neighbours(ids, info, Survey.downwards(info), 0, 0)
  for _, ref in ipairs(refs) do
    ref.children = found[ref.id].total
  end
end

function GET.entities(session, survey, given)
  local offset, limit = params.window(given, 50)
  local after = given.after and params.entity(given, "after")
  local tree = given.tree and params.link_named(survey, params.text(given, "tree"))
  local ids
  if tree and given.parent then
    local parent = params.entity(given, "parent")
    ids = survey:neighbours({ parent }, tree, Survey.downwards(tree), offset, limit + 1)[parent].ids
  elseif tree then
    ids = survey:roots(tree, after, limit + 1)
  else
    local search = params.unescape(params.text(given, "search", ""))
    local id = #search <= 13 and search:find "^%d+$" and tonumber(search)
    local filter = { label = search, after = after, has = given.type and params.type(survey, given, "type").name }
    ids = id and not after and session.world:alive(id) and { id } or survey:search(filter, limit + 1)
  end
  local more = #ids > limit
  ids[limit + 1] = nil
  local refs = survey:refs(ids)
  if tree then
    count_children(survey, tree, ids, refs)
  end
  return { entities = refs, more = more }
end

function GET.entity(session, survey, given)
  local e, offset, limit = params.entity(given, "id"), params.window(given, 10)
  local result = survey:ref(e) --[[@as table]]
  result.hidden = session.world:hidden(e) or nil
  result.values, result.cluster = {}, select(3, session.world:location(e))
  for i, info in ipairs(given.type and { params.type(survey, given, "type") } or survey:types_of(e)) do
    result.values[i] = i <= MAX_VALUES and survey:value(e, info, offset, limit) or nil
    result.more = i > MAX_VALUES or nil
  end
  return result
end

function GET.sources(_, survey, given)
  local e, offset, limit = params.entity(given, "id"), params.window(given, 10)
  local values = {}
  local only = given.type and params.link_named(survey, params.text(given, "type"))
  for _, info in ipairs(only and { only } or survey:link_types()) do
    local value = (given.type or not info.inverse)
      and #values < MAX_VALUES
      and survey:links(e, info, "in", offset, limit)
    values[#values + 1] = value and (given.type or value.total > 0) and value or nil
  end
  return { values = values }
end

---Returns how long a query may hold the game.
---@param session kin.inspector.Session
---@return number
local function query_seconds(session)
  return session.is_resting and 2 or 0.1
end

function GET.graph(session, survey, given)
  local depth, offset = params.integer(given, "depth", 0, 6, 1), params.window(given, 1)
  local types = given.types and {} or survey:link_types()
  for name in params.text(given, "types", ""):gmatch "[^\n]+" do
    types[#types + 1] = params.link_named(survey, name)
  end
  local centres, total
  if given.terms then
    centres, total = query_rows.entities(survey, params.text(given, "terms"), query_seconds(session), MAX_CENTRES)
  else
    centres = { params.entity(given, "id") }
  end
  local graph = neighbourhood(survey, centres, types, depth, offset) --[[@as table]]
  graph.total = total
  return graph
end

function GET.query(session, survey, given)
  return query_rows.read(survey, params.text(given, "terms"), query_seconds(session), params.window(given, 50))
end

function GET.systems(session, survey, given)
  local after = params.integer(given, "after", 0, MAX_NUMBER, 0)
  return session.profile:describe(survey.breathe, after, params.window(given, 200))
end

function GET.names(session, _, given)
  return { names = session.read_only and {} or console.complete(session, params.text(given, "path")) }
end

---@param session kin.inspector.Session
---@param given kin.inspector.Params
---@param key string
---@return kin.inspector.Snapshot
local function recorded(session, given, key)
  local frame = params.integer(given, key, 0, MAX_NUMBER)
  return session.timeline:find(frame) or params.refuse(404, "no frame up to %.0f is recorded", frame)
end

function GET.differences(session, survey, given)
  local from, to = recorded(session, given, "from"), recorded(session, given, "to")
  local offset, limit = params.window(given, 100)
  local found, total = differences.find(session.world, from.data, to.data, limit, {
    entity = given.id and params.entity(given, "id"),
    type = given.type and params.type(survey, given, "type").name,
    offset = offset,
  })
  local window = {}
  for i, difference in ipairs(found) do
    window[i] = {
      kind = difference.kind,
      entity = difference.entity and survey:ref(difference.entity),
      place = differences.place(difference),
      before = difference.before,
      after = difference.after,
    }
    survey.breathe()
  end
  return { from = from.frame, to = to.frame, differences = window, total = total }
end

POST.edit = apply_edit

function POST.eval(session, survey, given)
  local seconds = params.integer(given, "milliseconds", 1, 5000, 1000 * console.SECONDS) / 1000
  return console.run(
    session,
    survey,
    params.text(given, "code"),
    seconds,
    given.entity and params.entity(given, "entity")
  )
end

---Takes a step, and waits for its end.
---@param timeline kin.inspector.Timeline
---@param step "frame"|"system"
local function take_step(timeline, step)
  while timeline.step do
    coroutine.yield()
  end
  timeline:start_step(step)
  while timeline.step do
    coroutine.yield()
  end
end

---Lets a frame that is being held run to its end, since a world cannot be saved or loaded in the middle of one.
---@param timeline kin.inspector.Timeline
local function finish_frame(timeline)
  while timeline.next_system do
    take_step(timeline, "frame")
  end
end

---@type table<string, fun(session: kin.inspector.Session, survey: kin.reflect.Survey, given: table): string?>
local TIME_ACTIONS = {
  pause = function(session)
    session.timeline:pause_and_record()
  end,
  resume = function(session)
    session.timeline:pause(false)
  end,
  step_frame = function(session)
    take_step(session.timeline, "frame")
  end,
  step_system = function(session)
    take_step(session.timeline, "system")
  end,
  record = function(session, _, given)
    local budget, every = params.integer(given, "budget", 0, 2 ^ 40), params.integer(given, "every", 1, 10000, 1)
    if budget == 0 then
      return session.timeline:stop_recording()
    end
    finish_frame(session.timeline)
    return session.timeline:start_recording(budget, every)
  end,
  rewind = function(session, survey, given)
    local snapshot, keep = recorded(session, given, "frame"), {}
    finish_frame(session.timeline)
    for _, T in ipairs(session.world:types()) do
      local info = survey:type(T)
      keep[#keep + 1] = not info.saved and not Survey.is_link(info) and info.name or nil
    end
    return session.timeline:rewind(snapshot, keep)
  end,
}

function POST.time(session, survey, given)
  local problem = params.choice(given, "action", TIME_ACTIONS)(session, survey, given)
  return problem and params.refuse(422, "%s", problem) or GET.status(session, survey, { after = MAX_NUMBER })
end

local routes = {}

---Returns the body of a request's answer, or raises. It runs as a coroutine.
---@param session kin.inspector.Session
---@param request kin.inspector.Request
---@return table
function routes.answer(session, request)
  local route = (request.method == "GET" and GET or POST)[request.route]
  if not route and (GET[request.route] or POST[request.route]) then
    params.refuse(405, "this route takes %s", GET[request.route] and "GET" or "POST")
  elseif not route then
    params.refuse(404, "there is no such route")
  elseif request.method ~= "GET" and session.read_only then
    params.refuse(403, "the inspector is read-only")
  end
  return route(session, Survey.new(session.world, session.breathe), request.params)
end

---Returns the HTTP status and the body for an error of `routes.answer`.
---@param problem any
---@return integer, table
function routes.describe_error(problem)
  if type(problem) ~= "table" then
    return 422, { error = tostring(problem) }
  end
  return params.is_refusal(problem) and problem.status or 422, { error = problem.message, line = problem.line }
end

native.hide_frames(routes.answer)

return routes
