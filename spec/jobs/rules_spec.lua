-- The errors for what a job may not do.
local kin = require "kin"
local scene = require "spec.jobs.scene"
local support = require "spec.support"

describe("the error for a broken rule names the job, the cause and the remedy", function()
  local world, entities, other

  before_each(function()
    world, entities = scene.new(50)
    other = entities[50]
    world:object("Brain")
    world:component("Label", { text = "string", extra = "any" })
    world:link("Parent")
    world:query():add("Label")
  end)

  after_each(function()
    assert(world:validate())
    world:close()
  end)

  -- The job runs on the query "A" unless the options hold other terms.
  local function breaks(options, fn, ...)
    local query = world:query(support.unpack(options.terms or { "A" }))
    options.terms, options.name = nil, "culprit"
    support.fails(function()
      query:schedule(fn, options):complete()
    end, "'culprit'", ...)
  end

  local function nothing() end

  it("for an undeclared type", function()
    breaks({}, function(e)
      return world:get(e, "B")
    end, "uses B", "`reads`")
    breaks({}, function(e)
      world:set(e, "B", { n = 1 })
    end, "uses B", "`writes`")
    breaks({ parallel = true }, function(e)
      world:set(e, "B", { n = 1 })
    end, "uses B", "query it for writing", "`add`")
    breaks({ terms = { "A", kin.all("B") } }, function(e)
      return world:has(e, "B") and world:targets(e, "Parent")
    end, "uses Parent", "`reads`")
  end)

  it("for a write to what is read-only", function()
    breaks({ terms = { kin.read("A") } }, function(_, a)
      a.n = 1
    end, "A is read-only", "kin.read")
    breaks({ reads = { "B" } }, function()
      world:get(other, "B").n = 1
    end, "B is read-only", "`writes`")
    breaks({ terms = { kin.read("A") }, chunks = true }, function(_, _, a)
      a.n[1] = 1
    end, "A is read-only")
    local array = kin.array("f32", 1)
    breaks({}, function()
      array[1] = 1
    end, "kin.array is read-only", "`writes`")
  end)

  it("for a column that is replaced, or that is not data", function()
    breaks({ chunks = true }, function(_, _, a)
      a.n = 1
    end, "cannot be replaced", "pos.x[i]")
    breaks({ chunks = true }, function(_, ids)
      ids[1] = 1
    end, "ids is not for writing")
  end)

  it("for an array that another world's job is using", function()
    local array, elsewhere = kin.array("f32", 1), scene.new(1)
    elsewhere:query("A"):schedule(nothing, { writes = { array } })
    breaks({ reads = array }, nothing, "another world", "complete that first")
    elsewhere:complete()
    world:query("A"):schedule(nothing, { reads = array }):complete()
  end)

  it("for a change to another entity", function()
    for _, call in ipairs {
      { "destroy" },
      { "add", "Mark" },
      { "remove", "B" },
      { "relate", "Parent", other },
      { "set", "A", { n = 0 } },
    } do
      breaks({}, function()
        world[call[1]](world, other, call[2], call[3])
      end, other, "not the current one", "commands or events")
    end
    breaks({}, function()
      world:spawn()
    end, "world:spawn", "command buffer")
    local commands = world:commands()
    breaks({}, function()
      commands:playback()
    end, "commands:playback", "main thread")
  end)

  it("for what would race in a parallel job", function()
    breaks({ parallel = true, writes = { "B" } }, nothing, "B in `writes`", "unsafe_writes")
    breaks({ parallel = true, writes = { kin.array("u8", 1) } }, nothing, "array in `writes`", "unsafe_writes")
    breaks({ parallel = true, reads = { "A" } }, nothing, "look up A", "unsafe_writes")
    breaks({ parallel = true, terms = { "A", kin.via("Parent", "A") } }, nothing, "look up A")
    breaks({ parallel = true }, function()
      return world:get(other, "A")
    end, "look up A")
    breaks({ parallel = true, unsafe_writes = { "Label" } }, function(e)
      world:get(e, "Label").text = "x"
    end, "only the numbers of Label", "commands")
  end)

  it("for objects and any values", function()
    breaks({ terms = { "Brain" } }, nothing, "Brain", "main thread")
    breaks({ terms = { "Label" } }, function(_, label)
      return label.extra
    end, "Label.extra", "main thread")
    breaks({}, function(e)
      world:add(e, "Brain", 1)
    end, "main thread")
    breaks({ reads = { "Brain" } }, function(e)
      return world:get(e, "Brain")
    end, "Brain", "main thread")
  end)

  it("for what cannot be sent", function()
    for _, case in ipairs {
      { io.stdout, "a userdata" },
      { coroutine.create(nothing), "a thread" },
      { setmetatable({}, {}), "a table with a metatable" },
      { world:get(other, "A"), "a ref to A" },
      { world:query(), "a query" },
      { kin.world(), "another world" },
      { kin.world():commands(), "of another world" },
      { math.random, "math.random" },
      { io.stdout.write, "a C function" },
    } do
      local thing, config = case[1], { inner = { field = case[1] } }
      breaks({}, function()
        return thing
      end, "in the function at spec/jobs/rules_spec.lua:", "the upvalue 'thing' is ", case[2], "cannot be sent")
      breaks({}, function()
        return config
      end, "the upvalue 'config'", '"field"', case[2])
      breaks({ args = { 1, thing } }, nothing, "argument 2", case[2])
    end
  end)

  it("for a global of the user's, and for math.random", function()
    rawset(_G, "gravity", 10)
    finally(function()
      rawset(_G, "gravity", nil)
    end)
    local function compile(body)
      return assert(load("return function(_, a) " .. body .. " end"))()
    end
    breaks({}, compile "a.n = a.n + gravity", "the global 'gravity'", "`args`")
    breaks({}, compile "total = a.n", "the global 'total'", "kin.array")
    breaks({}, compile "math.tau = 6", "math.tau")
    breaks({}, compile "rawset(math, 'tau', 6)", "math was changed")
    breaks({}, compile "rawset(math, 'tau', 6) error('midway')", "midway")
    breaks({}, compile "a.n = math.tau", "math.tau")
    breaks({}, compile "require 'noise'", "require", "outside the function")
    breaks({}, compile "a.n = math.random()", "math.random", "seed")
  end)

  it("for a change to a copy, and then nothing is delivered", function()
    local count, found, seen = 0, { list = {} }, world:receiver("Seen")
    breaks({ parallel = true }, function()
      count = count + 1
      world:send("Seen", { n = count })
    end, "the upvalue 'count' was changed", "events")
    breaks({}, function(e)
      table.insert(found.list, e)
    end, "a table in the upvalue 'found' was changed")
    breaks({ args = { { n = 1 } } }, function(_, _, state)
      state.n = nil
      state.m = 1
    end, "a table in argument 1 was changed")
    assert.same({ 0, { list = {} }, 0 }, { count, found, #seen })
  end)

  it("for a conflict under strict, even with a job that has finished", function()
    local writer = world:query("A", "Mark"):schedule(nothing, { name = "writer" })
    world:spawn()
    breaks({ strict = true, terms = { kin.read("A") } }, nothing, "reads A", "'writer'", "`after`")
    local between = world:query("B", "Mark"):schedule(nothing, { strict = true, after = { writer } })
    world:query("A"):schedule(nothing, { strict = true, after = { between } }):complete()
    world:query("A"):schedule(nothing, { strict = true })
  end)

  it("for a recorded change that fails", function()
    world:link("Boss", { acyclic = true })
    breaks({}, function(e)
      world:set(e, "Boss", other)
    end, "cycle", "Boss")
    assert.equal(49, world:query("Boss"):count())
  end)

  it("or the option that is wrong", function()
    local query = world:query("A")
    for _, case in ipairs {
      { { paralel = true }, "did you mean 'parallel'" },
      { { reads = { "Bb" } }, "did you mean 'B'" },
      { { reads = { B = true } }, "`reads`" },
      { { after = { 1 } }, "a job" },
      { { args = { dt = 1 } }, "`args`" },
      { { min_per_thread = 0 }, "min_per_thread" },
    } do
      support.raises(function()
        query:schedule(nothing, case[1])
      end, "query:schedule", case[2])
    end
  end)
end)
