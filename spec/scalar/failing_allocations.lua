-- Walks with Lua's first allocation failing, then its second, and so on. The next walk must then be right.
-- It runs in a process of its own, since each failure takes a full collection.
package.path = "./?/init.lua;" .. package.path
local faults = require "spec.support.faults"
local native = require "kin.native"
local sides = require "spec.scalar.sides"

-- Older LuaJITs crash when an allocation fails inside a trace.
if jit and jit.opt then
  jit.opt.start("maxrecord=0")
  jit.flush()
end

local COUNTS = { once = jit and 1 or 2, for_good = 1e9 }

local SOURCE = [[
local Class = { __concat = function(a, b) return a.name .. b end, __close = function() end }
local function pass(...) return ... end
return function(e, b)
  local made %s = setmetatable({ name = b.name, { b } }, Class)
  local n = 0
  local function add(k) n = n + k end
  for _, k in pairs { pass(("x"):rep(20):byte(1, -1)) } do add(k) end
  for _, id in ipairs(world:targets(e, "Friends")) do add(world:get(id, "Path")[1].x) end
  world:set(e, "Thing", made)
  log[b.n] = (made .. ":") .. math.floor(n)
end]]

local turn, compiled = 0, 0
repeat
  turn = turn + 1
  local world, query, ids = sides.scene("scalar", 2)
  local log = {}
  local fn = sides.load(SOURCE:format(jit and "" or "<close>"), world, ids, log)
  local failed, ok, message = faults.call(turn, COUNTS[arg[1]], query.each, query, fn)
  assert(ok or (failed and tostring(message):find("memory")), turn .. ": " .. tostring(message))
  assert(world:validate())
  log[1], log[2] = nil, nil
  local rows = native.tiers.counts(world).scalar
  query:each(fn)
  assert(log[1] == "idle:2402" and log[2] == "idle:2401", turn)
  compiled = compiled + (native.tiers.counts(world).scalar == rows + 2 and 1 or 0)
  world:close()
until not failed
assert(turn > 50, "the walk allocated too little")
-- LuaJIT allocates while it dumps a function, and one that could not be dumped stays interpreted.
assert(compiled >= turn - (jit and 10 or 0), "the tier gave up after a failure")
