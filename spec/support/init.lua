-- Helpers that specs share.
local assert = require "luassert"

local support = {}

support.unpack = table.unpack or unpack

-- Packs its arguments with their count, so that nils show in a comparison.
function support.pack(...)
  return { n = select("#", ...), ... }
end

-- Whether the FFI overlay is in use.
support.traced = jit ~= nil and jit.status()

-- Runs two full collections, since the second frees what the first only finalized.
function support.collect()
  collectgarbage()
  collectgarbage()
end

-- Calls `fn(...)` with the collector stopped, and returns how many kilobytes Lua allocated.
function support.garbage_of(fn, ...)
  collectgarbage "stop"
  local before = collectgarbage "count"
  local ok, message = pcall(fn, ...)
  local grown = collectgarbage "count" - before
  collectgarbage "restart"
  assert(ok, message)
  return grown
end

-- Asserts that, after a warm-up, calls of `frame(...)` allocate nothing in Lua and do not grow the world.
function support.assert_steady(world, frame, ...)
  local function frames(...)
    local before = collectgarbage "count"
    for _ = 1, 10 do
      frame(...)
    end
    return collectgarbage "count" - before
  end
  -- Compiling a trace would allocate.
  if jit then
    jit.off(frames)
  end
  -- The collector stays stopped throughout, since it could shrink the stack that the warm-up has grown.
  support.garbage_of(function(...)
    frames(...)
    local bytes = world:stats().bytes
    assert.equal(0, frames(...))
    assert.equal(bytes, world:stats().bytes)
  end, ...)
end

-- Overwrites a record of `slots`, an empty buffer with the field `thing`, and asserts that a ref to the record keeps
-- the old object through collections. Returns a weak table that holds that object.
function support.overwrite_behind_ref(slots)
  slots:push { thing = { "sword" } }
  local first, weak = slots[1], setmetatable({}, { __mode = "v" })
  weak[1], slots[1] = first.thing, {}
  support.collect()
  support.collect()
  slots:push(first)
  assert.same({ "sword" }, slots:remove_at(2).thing)
  return weak
end

-- Leaves garbage behind whose finalizer calls `fn`.
function support.on_collect(fn)
  if newproxy then
    getmetatable(newproxy(true)).__gc = fn
  else
    setmetatable({}, { __gc = fn })
  end
end

-- Asserts that `fn` raises a message that holds each of the plain `...`, and returns the message.
function support.fails(fn, ...)
  local ok, message = pcall(fn)
  assert(not ok, "expected an error")
  assert(type(message) == "string", "expected a message, got " .. tostring(message))
  for i = 1, select("#", ...) do
    local part = select(i, ...)
    part = type(part) == "number" and ("%.0f"):format(part) or part
    assert(message:find(part, 1, true), ("expected %q in: %s"):format(part, message))
  end
  return message
end

-- As `fails`, and the message blames a line of `fn`, which therefore must not end in a tail call.
function support.raises(fn, ...)
  local message = support.fails(fn, ...)
  local where = debug.getinfo(fn, "S")
  local file, line = message:match("^(.-):(%d+): ")
  line = tonumber(line)
  assert(
    file == where.short_src and line >= where.linedefined and line <= where.lastlinedefined,
    ("expected an error at %s:%d, got: %s"):format(where.short_src, where.linedefined, message)
  )
  return message
end

-- Returns the methods of one of kin's objects: its __index table, or the upvalue of the __index function in C. The FFI
-- overlay may have wrapped that function, and then keeps it as `slow_index`.
function support.methods_of(object)
  local index = (debug.getmetatable(object) or {}).__index
  for i = 1, type(index) == "function" and debug.getinfo(index, "u").nups or 0 do
    local name, value = debug.getupvalue(index, i)
    if name == "slow_index" then
      index = value
      break
    end
  end
  if type(index) == "function" and debug.getinfo(index, "S").what == "C" then
    index = select(2, debug.getupvalue(index, 1))
  end
  return type(index) == "table" and index or {}
end

-- Returns a query that matches every entity, hidden ones too.
function support.everything(world)
  local terms = {}
  for _, T in ipairs(world:types()) do
    terms[#terms + 1] = world:describe(T).hides and require("kin").optional(T) or nil
  end
  return world:query(support.unpack(terms))
end

-- Returns every entity's dump, by id.
function support.state(world)
  local state = {}
  for _, e in ipairs(support.everything(world):ids()) do
    state[e] = world:dump(e)
  end
  return state
end

-- As `raises`, and the world is valid and unchanged afterwards.
function support.refuses(world, fn, ...)
  local before = support.state(world)
  local message = support.raises(fn, ...)
  assert.same(before, support.state(world))
  assert(world:validate())
  return message
end

function support.sorted(array)
  local copy = {}
  for i, value in ipairs(array) do
    copy[i] = value
  end
  table.sort(copy)
  return copy
end

-- Reads a receiver's unread events, and returns them, or one field of each.
function support.drain(receiver, field)
  local events = {}
  receiver:read_all(function(event)
    if field then
      event = event[field]
    end
    events[#events + 1] = event
  end)
  return events
end

-- Returns { 1, 2, ... n }.
function support.counting(n)
  local numbers = {}
  for i = 1, n do
    numbers[i] = i
  end
  return numbers
end

-- Returns the id of a destroyed entity.
function support.dead(world)
  local e = world:spawn()
  world:destroy(e)
  return e
end

-- Adds to `options` hooks that append { "add", name, e, target } and { "delete", name, e, target, reason } to `log`.
function support.logging(log, name, options)
  options = options or {}
  function options.on_add(e, target)
    log[#log + 1] = { "add", name, e, target }
  end
  function options.on_delete(e, target, reason)
    log[#log + 1] = { "delete", name, e, target, reason }
  end
  return options
end

-- Empties `log` and returns what it held.
function support.take(log)
  local entries = {}
  for i = 1, #log do
    entries[i], log[i] = log[i], nil
  end
  return entries
end

return support
