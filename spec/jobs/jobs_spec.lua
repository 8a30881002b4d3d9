-- Scheduling, ordering and completing jobs.
local kin = require "kin"
local scene = require "spec.jobs.scene"
local support = require "spec.support"

local counting, drain, numbers = support.counting, support.drain, scene.numbers

for _, options in ipairs { { threads = 1 }, { threads = 4 }, { threads = 4, compile = false } } do
  describe(
    ("a job on %d threads%s"):format(options.threads, options.compile == false and ", not compiled" or ""),
    function()
      local world, entities, both

      before_each(function()
        world, entities = scene.new(1500, options)
        both = world:query(kin.read("A"), "B")
      end)

      after_each(function()
        assert(world:validate())
        world:close()
      end)

      local function copy(_, a, b)
        b.n = a.n
      end

      it("calls its function as each does", function()
        both:each_parallel(function(e, a, b, scale, absent, offset)
          b.n = a.n * scale + (absent or offset) + e % 1
        end, 2, nil, -1)
        assert.equal(2999, world:get(entities[1500], "B").n)
        local job = both:schedule(copy, { parallel = true, min_per_thread = 100 })
        job:complete()
        job:complete()
        assert.is_true(job:done())
        assert.same(counting(1500), numbers(world, entities, "B"))
      end)

      it("finishes while it is only polled, but delivers nothing then", function()
        local seen = world:receiver("Seen")
        local job = both:schedule(function(e)
          world:send("Seen", { e = e })
          world:add(e, "Mark")
        end, { parallel = true })
        repeat
        until job:done()
        world:spawn()
        assert.equal(0, #seen + world:query("Mark"):count())
        world:complete()
        assert.same(both:ids(), drain(seen, "e"))
        assert.equal(1500, world:query("Mark"):count())
      end)

      it("comes after those whose data it uses", function()
        both:schedule(copy, { parallel = true })
        world:query("A"):schedule(function(_, a)
          a.n = 0
        end, { parallel = true })
        world:query("A"):schedule(function(e, a)
          a.n = a.n + world:get(e, "B").n
        end, { parallel = true, reads = { "B" } })
        assert.same(counting(1500), numbers(world, entities, "A"))
      end)

      it("is awaited by refs, walks and arrays on the main thread", function()
        local last, total = world:get(entities[1500], "B"), kin.array("f64", 1)
        assert.equal(0, last.n)
        both:schedule(copy)
        assert.equal(1500, last.n)
        world:query(kin.read("B")):schedule(function(_, b)
          total[1] = total[1] + b.n
        end, { writes = { total } })
        world:query("B"):each(function(_, b)
          b.n = 0
        end)
        assert.equal(1500 * 1501 / 2, total[1])
      end)

      it("is awaited by the walk that scheduled it", function()
        local sum = 0
        world:query(kin.read("B")):each(function(e, b)
          if e == entities[1] then
            both:schedule(copy, { parallel = true })
          end
          sum = sum + b.n
        end)
        assert.equal(1500 * 1501 / 2, sum)
      end)

      it("is given the same runs as each_chunk", function()
        for i = 1, 1500, 97 do
          world:remove(entities[i], "B")
        end
        local query, lengths, seen = world:query("A", kin.optional("B")), {}, world:receiver("Seen")
        query:each_chunk(function(n)
          lengths[#lengths + 1] = n
        end)
        query
          :schedule(function(n, ids, a, b, step)
            world:send("Seen", { n = #ids })
            for i = 1, n do
              a.n[i] = b and step or 0
              world:add(ids[i], "Mark")
            end
          end, { chunks = true, parallel = true, args = { 7 } })
          :complete()
        assert.same(lengths, drain(seen, "n"))
        assert.same({ 0, 7 }, numbers(world, { entities[98], entities[99] }, "A"))
        assert.equal(1500, world:query("Mark"):count())
      end)

      it("records commands in scheduling order and then query order", function()
        local commands, order = world:commands(), {}
        world:component("Copy", { n = "f64" }, {
          on_add = function(_, value)
            order[#order + 1] = value.n
          end,
        })
        local function spawn(e, a, offset)
          commands:set(commands:spawn(), "Copy", { n = a.n + offset })
        end
        local query = world:query(kin.read("A"))
        query:schedule(spawn, { parallel = true, args = { 0 } })
        query:schedule(spawn, { parallel = true, args = { 1500 } })
        assert.equal(6000, (commands:playback()))
        assert.same(counting(3000), order)
      end)

      it("raises its first error with a traceback, after what came before it", function()
        local seen = world:receiver("Seen")
        local function inspect(a)
          if a.n % 700 == 0 then
            error(("bad %d"):format(a.n))
          end
        end
        local failing = both:schedule(function(_, a)
          inspect(a)
          world:send("Seen", { n = a.n })
        end, { parallel = true, name = "inspector" })
        both:schedule(copy):complete()
        support.fails(function()
          failing:complete()
        end, "job 'inspector'", "jobs_spec.lua:", "bad 700", "stack traceback:", "inspect")
        assert.same(counting(699), drain(seen, "n"))
        world:complete()
      end)

      it("can be completed inside a hook and inside each_chunk", function()
        world:observe("Mark", {
          on_add = function()
            both:each_parallel(copy)
          end,
        })
        world
          :query("A")
          :schedule(function(e, a)
            if a.n == 3 then
              world:add(e, "Mark")
            end
          end)
          :complete()
        assert.same(counting(1500), numbers(world, entities, "B"))
        world:query("Mark"):each_chunk(function()
          world:query("B"):each_parallel(function(_, b)
            b.n = 0
          end)
        end)
        assert.equal(0, world:get(entities[9], "B").n)
      end)

      it("runs as a system, whose commands are played back at the end of the phase", function()
        local counts = {}
        world:system("cull", {
          query = { kin.read("A") },
          job = {
            parallel = true,
            args = function(self, dt)
              return { self.commands, dt }
            end,
          },
          each = function(e, a, commands, dt)
            if a.n > dt then
              commands:destroy(e)
            end
          end,
        })
        for _, phase in ipairs { "update", "post_update" } do
          world:system("count in " .. phase, {
            phase = phase,
            update = function()
              counts[#counts + 1] = world:count()
            end,
          })
        end
        world:update(10)
        assert.same({ 1500, 10 }, counts)
      end)
    end
  )
end

describe("a world with jobs pending", function()
  local function busy_world()
    local world = scene.new(300, { threads = 3 })
    local array, commands = kin.array("f32", 1000), world:commands()
    for _ = 1, 4 do
      world:query("A"):schedule(function(e, a)
        commands:spawn { A = { n = array[1] } }
        world:add(e, "Mark")
        assert(a.n < 200)
      end, { parallel = true })
    end
    return world, array
  end

  it("delivers them when it is closed", function()
    local world, array = busy_world()
    local marks = 0
    world:observe("Mark", {
      on_add = function()
        marks = marks + 1
      end,
    })
    world:close()
    array[1] = 1
    assert.equal(200, marks)
  end)

  it("is collected", function()
    local worlds = setmetatable({}, { __mode = "k" })
    for _ = 1, 5 do
      worlds[busy_world()] = true
    end
    support.collect()
    support.collect()
    assert.is_nil(next(worlds))
  end)

  it("drops them when it is loaded", function()
    local empty, world = scene.new(0):save(), busy_world()
    assert(world:load(empty))
    world:complete()
    assert.equal(0, world:count())
  end)

  it("is reloaded, or fails to be, and what they recorded follows the fields", function()
    local SCRIPT = [[return function(world)
      world:component("Note", { text = "string", %s })
      world:event("Said", { text = "string", %s })
      %s
    end]]
    for _, ending in ipairs { "", "error('broken')" } do
      local text = SCRIPT:format("", "", "")
      local world, entities = scene.new(300, {
        threads = 3,
        read = function()
          return text
        end,
      })
      assert(world:script("notes.lua"))
      local said = world:receiver("Said")
      world:query(kin.read("A")):schedule(function(e, a)
        world:add(e, "Note", { text = ("%d"):format(a.n) })
        world:send("Said", { text = "done" })
      end, { parallel = true })
      text = SCRIPT:format("age = 'u8'", "age = 'u8'", ending)
      local age = world:reload() and 0 or nil
      assert.equal(ending == "", age ~= nil)
      world:complete()
      assert.same({ text = "300", age = age }, world:dump(entities[300]).Note)
      assert.equal(300, #said)
      said:read_all(function(event)
        assert.same({ text = "done", age = age }, event)
      end)
      world:close()
    end
  end)

  it("keeps its memory flat over many of them", function()
    local world = scene.new(10)
    local function run(count)
      for i = 1, count do
        world:query("A"):each_parallel(assert(load(("return function(_, a) a.n = #tostring(%d) end"):format(i)))())
      end
      return world:stats().bytes
    end
    assert.equal(run(5), run(600))
  end)
end)
