-- Calls every public function with junk, with things of another world or a closed one, from coroutines and from
-- finalizers. A call may raise, but the process must survive and the world must stay valid.
local collector = require "spec.support.collector"
local lfs = require "lfs"
local support = require "spec.support"
local random = require "spec.support.random"
local shell = require "spec.cli.shell"
local subjects = require "spec.junk.subjects"

local function junk_values()
  local cyclic, finished = {}, coroutine.create(function() end)
  cyclic[1], cyclic.Position, cyclic.x = cyclic, cyclic, cyclic
  coroutine.resume(finished)
  local numbers = { 0, 1, 2, -1, 1.5, 0 / 0, math.huge, -math.huge, 2 ^ 31, 2 ^ 40, 2 ^ 53, 2 ^ 63, -2 ^ 63 }
  local others = {
    true,
    false,
    "",
    "x",
    "a\0b",
    "%s%n",
    ("long"):rep(1000),
    {},
    { x = 1 },
    { x = "f32" },
    { cluster = 0 },
    { 0 / 0, "x", {} },
    cyclic,
    setmetatable({}, { __index = error, __newindex = error, __len = error, __call = error, __pairs = error }),
    function() end,
    error,
    coroutine.yield,
    finished,
    io.stdout,
  }
  for _, number in ipairs(numbers) do
    others[#others + 1] = number
  end
  return others
end

local function is_open(world)
  return (pcall(world.count, world))
end

-- Makes random calls on a world, which it replaces once it has been closed or has seen many.
local Caller = {}
Caller.__index = Caller

local function new_caller(generator)
  local self = setmetatable({ generator = generator, junk = junk_values(), made = 0, succeeded = 0 }, Caller)
  local closed
  closed, self.closed_things = subjects.populate()
  closed:close()
  self:renew()
  self.calls = subjects.calls(self.things)
  return self
end

function Caller:check()
  for _, world in ipairs { self.world, self.other } do
    if is_open(world) then
      assert(world:validate())
    end
  end
end

function Caller:renew()
  self:check()
  -- The oldest world is left to the collector, with whatever it has pending.
  self.other, self.other_things = self.world, self.things
  self.world, self.things = subjects.populate()
  self.other_things = self.other_things or self.things
end

function Caller:argument()
  local generator = self.generator
  if generator:chance(0.05) then
    return nil
  elseif generator:chance(0.03) then
    -- This callback makes another random call, which re-enters kin.
    return function()
      if not self.nested then
        self.nested = true
        self:call(generator:pick(self.calls))
        self.nested = false
      end
    end
  end
  local own, junk = self.things, self.junk
  return generator:pick(generator:pick { own, own, own, junk, junk, self.other_things, self.closed_things })
end

function Caller:call(call)
  local generator, things = self.generator, self.things
  local fn = call.fn or call.key and things[call.thing][call.key] or things[call.thing]
  local arguments = { self:argument(), self:argument(), self:argument(), self:argument(), self:argument() }
  if call.self and (call.operator or generator:chance(0.9)) then
    arguments[1] = (generator:chance(0.9) and things or self.closed_things)[call.self]
  end
  -- Most methods take an entity and a type first, and check nothing else until they have them.
  if generator:chance(0.4) then
    arguments[2] = things[generator:integer(subjects.FIRST_ENTITY, subjects.FIRST_ENTITY + 2)]
    arguments[3] = things[generator:integer(subjects.FIRST_TYPE, subjects.FIRST_ENTITY - 1)]
  end
  if os.getenv("KIN_VERBOSE") then
    io.stderr:write(call.name, "\n")
  end
  self.made = self.made + 1
  if pcall(fn, support.unpack(arguments, 1, generator:integer(call.operator and 3 or 0, 5))) then
    self.succeeded = self.succeeded + 1
  end
end

-- Makes each call `times` times through `via`, which must call the function that it is given.
function Caller:run(times, via)
  for _, call in ipairs(self.calls) do
    for _ = 1, times do
      via(function()
        self:call(call)
      end)
    end
    if not is_open(self.world) or self.generator:chance(0.15) then
      self:renew()
    end
  end
  self:check()
  assert(self.made >= times * #self.calls, "some calls were not made")
  assert(self.succeeded > self.made / 50, "hardly any call got past its checks")
end

describe("every public function survives junk", function()
  local home, folder
  -- Some calls take any string for the path of a file to write.
  setup(function()
    home, folder = lfs.currentdir(), shell.folder()
    subjects.populate():close()
    assert(lfs.chdir(folder.path))
  end)
  teardown(function()
    support.collect()
    assert(lfs.chdir(home))
    folder:remove()
  end)

  local function survives(times, via)
    random.for_seeds(1, function(generator)
      local caller = new_caller(generator)
      assert.is_true(#caller.calls > 200)
      caller:run(times, function(call)
        via(call, caller)
      end)
    end)
  end

  it("when called directly", function()
    survives(60, function(call)
      call()
    end)
  end)

  it("from coroutines that then end, stay suspended or are collected", function()
    local suspended = {}
    survives(10, function(call, caller)
      local thread = coroutine.create(function()
        call()
        coroutine.yield()
      end)
      assert(coroutine.resume(thread))
      if caller.generator:chance(0.3) then
        assert(coroutine.resume(thread))
      else
        suspended[caller.generator:integer(1, 8)] = thread
      end
    end)
    support.collect()
    for _, thread in pairs(suspended) do
      assert(coroutine.resume(thread))
    end
  end)

  it("from hooks and from inside each", function()
    survives(6, function(call, caller)
      local world, called = caller.world, false
      local function once()
        if not called then
          called = true
          call()
        end
      end
      pcall(function()
        local way = caller.generator:pick { "each", "each_chunk", "on_add", "on_delete" }
        local query = world:query("Position")
        if query[way] then
          return query[way](query, once)
        end
        local stop = world:observe("Position", { [way] = once })
        pcall(world.destroy, world, world:spawn { Position = {} })
        stop()
      end)
      once()
    end)
  end)

  it("from finalizers that run in the middle of other calls", function()
    local pause = collector.set("pause", 0)
    -- The collector's new pause takes effect with the next cycle.
    collectgarbage()
    local pending, running = 0, true
    finally(function()
      running = false
      collector.set("pause", pause)
    end)
    local finalized = 0
    survives(6, function(call, caller)
      if pending < 200 then
        pending = pending + 1
        support.on_collect(function()
          pending, finalized = pending - 1, finalized + 1
          if running then
            caller:call(caller.generator:pick(caller.calls))
          end
        end)
      end
      call()
    end)
    assert.is_true(finalized > 0)
  end)
end)
