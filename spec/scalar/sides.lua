-- Runs one source on the scalar tier and in the interpreter, and demands the same log, errors and world of both.
local kin = require "kin"
local native = require "kin.native"
local support = require "spec.support"
local twins = require "spec.vector.twins"

local sides = {}

local without_stale_line = twins.without_stale_line

-- It shares the source's first line. `emit` is a Lua function, so that the machine can run it without leaving.
local HEADER = "local world, ids, log = ...; local unpack = table.unpack or unpack; "
  .. "local function emit(v) if v == nil then v = 'nil' end log[#log + 1] = v end "

-- Writes a value as text. Objects are numbered in `seen`, so that the text shows which of them are the same.
local function describe(value, seen)
  local kind = type(value)
  if kind == "number" then
    return value ~= value and "nan" or ("%.17g %s"):format(value, tostring(value))
  elseif kind == "string" then
    return '"' .. value:gsub("0x%x+", "ADDRESS"):gsub("%-nan", "nan") .. '"'
  elseif kind == "nil" or kind == "boolean" then
    return tostring(value)
  elseif kind == "userdata" or kind == "cdata" then
    -- Whether two look-ups give the same ref or only equal ones is up to the binding's cache.
    return describe(tostring(value), seen)
  elseif seen[value] then
    return seen[value]
  end
  seen.count = (seen.count or 0) + 1
  seen[value] = kind .. seen.count
  if kind ~= "table" then
    return seen[value]
  end
  local keys, order, parts = {}, {}, {}
  for key in next, value do
    keys[#keys + 1], order[key] = key, type(key) == "table" and "table" or describe(key, {})
  end
  table.sort(keys, function(a, b)
    return order[a] < order[b]
  end)
  for i, key in ipairs(keys) do
    parts[i] = describe(key, seen) .. " = " .. describe(rawget(value, key), seen)
  end
  return ("%s{%s} of %s"):format(seen[value], table.concat(parts, ", "), describe(debug.getmetatable(value), seen))
end

-- Some releases of LuaJIT miscompile `next`.
if jit then
  jit.off(describe, true)
end

-- Returns a world on one tier, a query of its `count` bodies, and their ids.
function sides.scene(tier, count, threads)
  local world = kin.world { threads = threads or 1, compile = tier ~= "interpreted" }
  if tier ~= "interpreted" then
    native.tiers.force(world, tier)
  end
  local fields = { n = "i32", x = "f64", y = "f32", small = "u8", on = "bool", name = "string", peer = "entity" }
  local Body = world:component("Body", fields)
  world:component("Fixed", { w = "f64" })
  world:component("Extra", { v = "f64" })
  world:tag("Mark")
  world:object("Thing")
  world:links("Friends")
  world:buffer("Path", { x = "f64" })
  world:event("Seen", { text = "string" })
  local numbers = support.counting(count)
  local ids = world:spawn_many(count, { Body = { n = numbers, x = 1.5, name = "idle" }, Fixed = { w = numbers } })
  for i, e in ipairs(ids) do
    world:set(e, Body.peer, ids[i % count + 1])
    world:add(e, "Thing", { x = i, y = 2 })
    world:add(e, "Path", { { x = i }, { x = 0.5 } })
    world:add(e, "Friends", { ids[i % count + 1] })
  end
  return world, world:query(Body), ids
end

-- Returns the function that a source returns. The source may also return a query to walk in place of the bodies.
function sides.load(source, world, ids, log, is_stripped)
  local chunk = twins.load(HEADER .. source)
  if is_stripped then
    chunk = assert(load(string.dump(chunk, true), "=system", "b", setmetatable({}, { __index = package.loaded._G })))
    if jit then
      jit.off(chunk, true)
    end
  end
  return chunk(world, ids, log)
end

local function walk(query, fn, options)
  if options.in_job then
    local reads, writes = options.reads or { "Fixed", "Friends" }, options.writes or { "Path" }
    query:schedule(fn, { args = { 0.25, "extra" }, reads = reads, writes = writes }):complete()
  else
    query:each(fn, 0.25, "extra")
  end
end

local function observe(tier, source, options, hot_visits)
  local world, query, ids = sides.scene(tier, options.count or 3, options.threads)
  if hot_visits then
    native.scalar.record_after(world, hot_visits)
  end
  local log, events = {}, world:receiver("Seen")
  for _, name in ipairs { "Mark", "Extra" } do
    world:observe(name, support.logging(log, name))
  end
  local fn, own_query = sides.load(source, world, ids, log, options.is_stripped)
  if options.is_traced then
    jit.on(fn, true)
  end
  local failures = 0
  math.randomseed(7)
  for _ = 1, options.walks or 1 do
    local ok, failure = pcall(walk, own_query or query, fn, options)
    if not ok then
      failures = failures + 1
      log[#log + 1] = type(failure) == "string" and failure:gsub("\nstack traceback:.*", "") or failure
    end
    events:read_all(function(event)
      log[#log + 1] = event.text
    end)
  end
  local lines, seen = {}, {}
  for i, value in ipairs(log) do
    lines[i] = describe(value, seen)
  end
  for _, e in ipairs(world:query():ids()) do
    lines[#lines + 1] = describe(world:dump(e), seen)
  end
  assert(world:validate())
  local counts, paths = native.tiers.counts(world), native.scalar.path_count(world)
  world:close()
  return { lines = lines, log = log, failures = failures, counts = counts, paths = paths }
end

local function compare(expected, actual, side, normalise)
  for i = 1, math.max(#expected.lines, #actual.lines) do
    local ours, theirs = actual.lines[i], expected.lines[i]
    if ours ~= theirs and normalise(without_stale_line(ours)) ~= normalise(without_stale_line(theirs)) then
      error(("entry %d differs\n%s: %s\ninterpreted: %s"):format(i, side, tostring(ours), tostring(theirs)), 0)
    end
  end
  assert(actual.counts.interpreted == 0 or side == "ffi", "the scalar tier left rows to the interpreter")
  -- A walk that raises counts no rows.
  assert(actual.counts[side == "ffi" and side or "scalar"] > 0 or actual.failures > 0, "the tier did not run")
end

-- Walks both sides, and returns the scalar tier's log, how many of its walks raised, and how many paths it recorded.
-- The options are `count`, `walks`, `in_job` with its `reads` and `writes`, `threads`, `is_stripped`, and `normalise`,
-- which rewrites a line before it is compared.
function sides.agree(source, options)
  options = options or {}
  local expected, actual = observe("interpreted", source, options), observe("scalar", source, options)
  local normalise = options.normalise or tostring
  assert(expected.counts.scalar == 0, "the reference ran on the scalar tier")
  compare(expected, actual, "scalar", normalise)
  -- Few specs run long enough for a path, so they run again with paths that are recorded at once. Workers ignore that.
  for visits = 1, options.in_job and 0 or 2 do
    compare(expected, observe("scalar", source, options, visits), "paths after " .. visits, normalise)
  end
  return actual.log, actual.failures, actual.paths
end

-- Works like `agree`, asserts that no walk raised, and returns only the log.
function sides.agree_without_errors(source, options)
  local log, failures = sides.agree(source, options)
  assert(failures == 0, log[#log])
  return log
end

-- Works like `agree`, and on LuaJIT also compares the ffi tier, over enough walks for the function to be traced.
function sides.agree_with_traces(source, options)
  if support.traced then
    local traced = setmetatable({ is_traced = true, walks = 3 }, { __index = options })
    compare(observe("interpreted", source, traced), observe("ffi", source, traced), "ffi", tostring)
  end
  return sides.agree(source, options)
end

-- Returns the least garbage of a walk on a tier, in whole bytes for each body.
function sides.garbage(tier, source)
  local count, least = 400, math.huge
  local world, query, ids = sides.scene(tier, count)
  local fn, own_query = assert(load(HEADER .. source))(world, ids)
  for _ = 1, tier == "ffi" and 25 or 3 do
    least = math.min(least, support.garbage_of(query.each, own_query or query, fn))
  end
  world:close()
  return math.floor(least * 1024 / count)
end

return sides
