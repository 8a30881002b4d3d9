-- The command buffer and the job of a system.
local kin = require "kin"
local support = require "spec.support"

describe("a system's commands and job", function()
  local world, Value, ids, messages

  local function add(_, value, amount)
    value.n = value.n + amount
  end

  before_each(function()
    messages = {}
    world = kin.world {
      threads = 4,
      on_error = function(message)
        messages[#messages + 1] = message
      end,
    }
    Value = world:component("Value", { n = "f64" })
    ids = world:spawn_many(3000, { Value = {} })
  end)

  after_each(function()
    world:close()
    assert.same({}, messages)
  end)

  it("are played back before the next system", function()
    local counts = {}
    for _, name in ipairs { "first", "second" } do
      world:system(name, {
        update = function(self)
          self.commands:spawn {}
          counts[#counts + 1] = world:count()
        end,
      })
    end
    world:update(1)
    assert.same({ 3000, 3001 }, counts)
    assert.equal(3002, world:count())
  end)

  it("are played back after an error too, as direct changes would stay", function()
    world:system("bad", {
      update = function(self)
        self.commands:destroy(ids[1])
        error("boom")
      end,
    })
    world:update(1)
    assert.matches("boom", table.remove(messages))
    assert.is_false(world:alive(ids[1]))
  end)

  it("are pending until the end of the phase", function()
    local self = world:system("grow", { query = { Value }, each = add, parallel = true })
    local pending = {}
    for _, phase in ipairs { "update", "post_update" } do
      world:system(phase, {
        phase = phase,
        update = function()
          pending[phase] = self.job ~= nil
        end,
      })
    end
    world:update(0.5)
    assert.same({ update = true, post_update = false }, pending)
    assert.equal(0.5, world:get(ids[3000], Value.n))
    assert.equal(self.query:schedule(add, { args = { 0.5 } }):path(), world:stats().systems.grow.path)
  end)

  it("take `args` as a table or from a function", function()
    world:system("table", { query = { Value }, each = add, job = { args = { 1 } } })
    world:system("array", {
      query = { Value },
      each = add,
      job = {
        args = function(self, dt)
          return { self.factor * dt }
        end,
      },
    }).factor =
      20
    world:system("values", {
      query = { Value },
      each = add,
      job = {
        args = function()
          return 100
        end,
      },
    })
    world:update(0.5)
    assert.equal(111, world:get(ids[1], Value.n))
  end)

  it("include what the job records, at each fixed step", function()
    world:system("split", {
      fixed = 1,
      query = { kin.read(Value) },
      each = function(_, _, commands)
        commands:spawn { Value = {} }
      end,
      job = {
        parallel = true,
        args = function(self)
          return { self.commands }
        end,
      },
    })
    world:update(2)
    assert.equal(12000, world:count())
  end)

  it("include what a job records that has only been waited for", function()
    local seen
    world:system("unnamed", {
      query = { Value },
      update = function(self)
        self.query:schedule(function(e, _, commands)
          commands:destroy(e)
        end, { args = { self.commands } })
        world:spawn()
      end,
    })
    world:system("next", {
      update = function()
        seen = world:count()
      end,
    })
    world:update(1)
    assert.equal(1, seen)
  end)

  it("may be a job that `update` has scheduled", function()
    local seen
    world:system("by hand", {
      query = { Value },
      update = function(self)
        self.job = self.query:schedule(add, { args = { 1 } })
        self.commands:destroy(ids[1])
      end,
    })
    world:system("next", {
      update = function()
        seen = world:alive(ids[1])
      end,
    })
    world:update(1)
    assert.same({ true, false }, { seen, world:alive(ids[1]) })
  end)

  it("blame and pause the system whose job failed", function()
    world:system("good", { query = { Value }, each = add, parallel = true })
    world:system("bad", {
      query = { Value },
      parallel = true,
      each = function()
        error("boom")
      end,
    })
    world:update(1)
    world:update(1)
    local message = table.remove(messages)
    assert.matches("^system 'bad' failed: .*jobs_spec.lua:%d+: boom", message)
    assert.matches("traceback:\n\t%[C%]: in function 'error'\n\t[^\n]*jobs_spec.lua:%d+: in [^\n]*$", message)
    assert.equal(2, world:get(ids[1], Value.n))
  end)

  it("blame no other system for an error in a hook that an earlier job's change runs", function()
    world:tag("Cursed", {
      on_add = function()
        error("curse")
      end,
    })
    local function curse(e)
      world:add(e, "Cursed")
    end
    world:system("guilty", { query = { Value }, each = curse, parallel = true })
    world:system("stepped", { query = { Value }, each = add, parallel = true, fixed = 0.5 })
    world:update(1)
    assert.matches("^system 'guilty' failed: .*curse", table.remove(messages))

    world:query():remove("Cursed")
    world:query(Value):schedule(curse)
    world:update(0.5)
    assert.matches("^job .*curse", table.remove(messages))
    local systems = world:stats().systems
    assert.same({ true, false, 1.5 }, { systems.guilty.paused, systems.stepped.paused, world:get(ids[1], Value.n) })
  end)

  for name, act in pairs {
    complete = function()
      world:complete()
    end,
    save = function()
      world:save()
    end,
    run = function()
      world:run("other")
    end,
  } do
    it("keep a job's failure for its system when a later one calls " .. name, function()
      world:system("bad", {
        query = { Value },
        parallel = true,
        each = function()
          error("boom")
        end,
      })
      world:system("later", { update = act })
      world:update(1)
      assert.matches("^system 'bad' failed: .*boom", table.remove(messages))
      local systems = world:stats().systems
      assert.same({ true, false }, { systems.bad.paused, systems.later.paused })
    end)
  end

  it("get all the arguments of world:run, nil too", function()
    world:system("count", {
      phase = "own",
      query = { Value },
      parallel = true,
      each = function(_, value, ...)
        value.n = select("#", ...)
      end,
    })
    world:run("own", 1, nil, nil)
    assert.equal(3, world:get(ids[1], Value.n))
  end)

  it("have their options checked by the declaration", function()
    for _, case in ipairs {
      { { paralel = true }, "did you mean 'parallel'" },
      { { reads = { "Valeu" } }, "did you mean 'Value'" },
      { { writes = { Value = true } }, "`writes`" },
      { { after = { "other" } }, "a job" },
      { { args = { dt = 1 } }, "`args`" },
      { { strict = 1 }, "strict" },
      { { min_per_thread = 0 }, "min_per_thread" },
    } do
      support.raises(function()
        world:system("s", { query = { Value }, each = add, job = case[1] })
      end, "world:system", case[2])
    end
    support.raises(function()
      world:system("s", { query = { Value }, each = print, parallel = true })
    end, "a Lua function")
    assert.same({}, world:stats().systems)
  end)

  it("show a chunk job's path before it has run", function()
    world:system("chunks", { query = { Value }, each = function() end, job = { chunks = true } })
    assert.equal("interpreted", world:stats().systems.chunks.path)
  end)

  it("leave other jobs to the end of the phase, and their errors to on_error", function()
    world:query(Value):schedule(function()
      error("stray")
    end)
    world:update(1)
    assert.matches("stray", support.take(messages)[1])
  end)
end)
