-- Which upvalues of a job's function are copied to the workers, and how.
local kin = require "kin"
local native = require "kin.native"
local scene = require "spec.jobs.scene"
local support = require "spec.support"

describe("a job's closure", function()
  local world, entities, query

  before_each(function()
    world, entities = scene.new(400)
    query = world:query("A")
  end)

  after_each(function()
    world:close()
  end)

  local function result_of(fn, ...)
    query:each_parallel(fn, ...)
    return world:get(entities[400], "A").n
  end

  it("takes plain data with it, shared, cyclic and deep", function()
    local shared, deep = { n = 2, [true] = "a\0b", nan = 0 / 0 }, {}
    local data = { left = shared, right = shared, [shared] = 5 }
    data.self = data
    for _ = 1, 5000 do
      deep = { deep }
    end
    local result = result_of(function(_, a, given)
      assert(data.left == data.right and data.self == data and given == data.left and given.nan ~= given.nan)
      a.n = data[given] + #given[true] + #deep[1][1]
    end, shared)
    assert.equal(9, result)
  end)

  it("takes Lua functions, with the upvalues that they share", function()
    local depth = 0
    local function current()
      return depth
    end
    local function descend(n)
      depth = depth + 1
      local deepest = n > 1 and descend(n - 1) or current()
      depth = depth - 1
      return deepest
    end
    local helpers = { descend = descend }
    local result = result_of(function(_, a)
      a.n = helpers.descend(6)
    end)
    assert.equal(6, result)
  end)

  it("has the standard library, as globals and as upvalues", function()
    local floor, strings, globals = math.floor, string, _G
    local result = result_of(function(_, a)
      local first = (table.unpack or unpack) { floor(2.5), 0 }
      a.n = first + #strings.rep("x", 3) + #("y"):rep(4) + globals.tonumber("10") + select("#", pcall(error))
    end)
    assert.equal(21, result)
  end)

  it("sees the same standard library on every path, whatever the program has done to its own", function()
    local shell = require "spec.cli.shell"
    local program = [[
      local floor, remove = math.floor, table.remove
      for _, alias in ipairs { "down", "round", "trunc", "whole", "int", "entier" } do
        math[alias], table[alias] = floor, remove
      end
      function math.clamp(x) return x < 1 and x or 1 end
      math.atan2 = math.atan2 or math.atan
      local kin = require "kin"
      local library, clamp = math, math.clamp
      math.tau, math.pi, math.abs, math.ceil = 6, 3, function() return -1 end, floor
      local cases = {
        function(_, a) a.n = floor(a.n) + remove { 1 } end,
        function(_, a) a.n = clamp(a.n) end,
        function(_, a) a.n = math.sqrt(a.n) + math.atan2(0, a.n) + 1 / math.huge end,
        function(_, a) a.n = math.clamp(a.n) end,
        function(_, a) a.n = library.clamp(a.n) end,
        function(_, a) a.n = _G.math.round(a.n) end,
        function(_, a) a.n = math.tau end,
        function(_, a) a.n = math.pi end,
        function(_, a) a.n = math.abs(a.n) end,
        function(_, a) a.n = math.ceil(a.n) end,
      }
      for _, compile in ipairs { true, false } do
        for _, fn in ipairs(cases) do
          local world = kin.world { compile = compile }
          local e = world:spawn { [world:component("A", { n = "f64" })] = { n = 2.25 } }
          local job = world:query("A"):schedule(fn)
          local ok, message = pcall(job.complete, job)
          io.write(ok and ("%.3g"):format(world:get(e, "A").n) or message:match("global '(.-)'"))
          io.write(job:path() == "vector" and "v " or " ")
        end
      end]]
    local result = shell.run(os.getenv("KIN_LUA") .. " -e " .. shell.quote(program))
    local rest = "math.clamp math.clamp math.round math.tau 3.14 2.25 3 "
    assert.equal("3 1v 1.5v " .. rest .. "3 1 1.5 " .. rest, result.out, result.err)
  end)

  it("takes handles, which keep their identity", function()
    local A, Named = world:type("A"), world:event("Named", { text = "string" })
    local handles, named = { [A] = A.n, [Named] = world }, world:receiver(Named)
    query:each_parallel(function(e, a, event)
      if a.n == 400 then
        handles[event]:send(Named, { text = ("%s %s %d"):format(event, handles[A], world:get(e, handles[A])) })
      end
    end, Named)
    assert.same({ "Named A.n 400" }, support.drain(named, "text"))
  end)

  it("takes tables that hold kin's own C functions, but cannot call those", function()
    local library = { array = kin.array, floor = math.floor }
    local function run(name)
      return result_of(function(_, a)
        a.n = library[name](2.5)
      end)
    end
    assert.equal(2, run("floor"))
    support.fails(function()
      run("array")
    end, "kin.array cannot be called in a job", "main thread")
  end)

  it("sees the upvalues as they were when it was scheduled, each time", function()
    local function make(step, apply)
      return function(_, a)
        a.n = apply(#tostring(a.n) * 0 + step)
      end
    end
    local function traceable(step)
      return function(_, a)
        a.n = step
      end
    end
    for step = 1, 6 do
      assert.equal(step, result_of(traceable(step)))
      assert.equal(step % 2 == 0 and -step or step, result_of(make(-step, step % 2 == 0 and math.floor or math.abs)))
    end

    local scale = { 2 }
    local job = query:schedule(function(_, a)
      a.n = tonumber(scale[1])
    end)
    scale[1] = 3
    job:complete()
    assert.equal(2, world:get(entities[1], "A").n)
  end)

  it("is loaded once on each worker", function()
    local alone = scene.new(1, { threads = 1 })
    local addresses = alone:receiver(alone:event("Address", { text = "string" }))
    for i = 1, 2 do
      local function report()
        alone:send("Address", { text = tostring(report) .. (i * 0) })
      end
      alone:query("A"):each_parallel(report)
    end
    local texts = support.drain(addresses, "text")
    assert.equal(2, #texts)
    assert.equal(texts[1], texts[2])
  end)

  it("is loaded again when the worker has seen too many others", function()
    local alone, all = scene.new(100, { threads = 1 })
    local function add(amount)
      local source = "return function(_, _, b) local boxed = { %d } b.n = b.n + boxed[1] end"
      alone:query("A", "B"):each_parallel(assert(load(source:format(amount)))())
    end
    for amount = 1, 550 do
      add(amount)
    end
    add(1)
    assert.equal(550 * 551 / 2 + 1, alone:get(all[100], "B").n)
  end)

  it("follows a type that is declared again", function()
    local function bump(_, a)
      a.n = a.n + 1
    end
    assert.equal(401, result_of(bump))
    world:component("A", { extra = "u8", n = "i16" })
    assert.equal(402, result_of(bump))
  end)

  it("runs on the fastest path that can take it", function()
    local function move(_, a, dt)
      a.n = a.n + dt
    end
    local path = query:schedule(move, { args = { 1 } }):path()
    assert.equal("vector", path)
    assert.equal(401, world:get(entities[400], "A").n)
    assert.equal(0, native.count_worker_states(world))

    local job = query:schedule(function(e)
      world:send("Seen", { e = e })
    end)
    assert.equal(support.traced and "ffi" or "scalar", job:path())
    assert.equal(1, native.count_worker_states(world))
    assert.equal("interpreted", scene.new(1, { compile = false }):query("A"):schedule(move, { args = { 1 } }):path())
  end)

  it("runs as vector code on many threads, over chunks with gaps, as each does", function()
    local function mix(_, a, b, scale)
      b.n = a.n > 500 and b.n + a.n * scale or -a.n
    end
    local function play(options, run)
      local big, all = scene.new(9000, options)
      for i = 1, #all, 7 do
        big:remove(all[i], "A")
      end
      for scale = 1, 5 do
        run(big:query(kin.read("A"), "B"), scale)
      end
      assert.equal(0, native.count_worker_states(big))
      return table.concat(scene.numbers(big, all, "B"), " ")
    end
    local expected = play({ compile = false }, function(both, scale)
      both:each(mix, scale)
    end)
    local result = play({ threads = 4 }, function(both, scale)
      assert.equal("vector", both:schedule(mix, { args = { scale }, parallel = true, min_per_thread = 1 }):path())
    end)
    assert.is_true(expected == result)
  end)

  it("leaves compiled code for Lua where it must, rarely or often", function()
    for _, every in ipairs { 150, 2 } do
      local big, all = scene.new(3000)
      native.tiers.force(big, "vector")
      local seen, expected = big:receiver("Seen"), {}
      local job = big:query(kin.read("A"), "B"):schedule(function(_, a, b)
        b.n = b.n + a.n
        if a.n % every == 0 then
          big:send("Seen", { n = b.n })
        end
      end, { parallel = true, min_per_thread = 1 })
      job:complete()
      assert.equal("mixed", job:path())
      for n = every, 3000, every do
        expected[#expected + 1] = n
      end
      assert.same(expected, support.drain(seen, "n"))
      assert.same(support.counting(3000), scene.numbers(big, all, "B"))
    end
  end)

  it("cannot use a ref that it hid from an earlier job", function()
    local alone = scene.new(1, { threads = 1 })
    alone:query("A"):each_parallel(function(_, a)
      debug.getregistry().hidden = a
    end)
    support.fails(function()
      alone:query("B"):each_parallel(function()
        debug.getregistry().hidden.n = "anything"
      end)
    end, "has ended")
  end)
end)
