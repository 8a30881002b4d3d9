-- The environment of a job's function: the order of keys, the standard library, and debug hooks.
local kin = require "kin"
local support = require "spec.support"

local function new_world(threads, count)
  local world = kin.world { threads = threads or 1 }
  world:component("Result", { text = "string", n = "f64" })
  return world, world:spawn_many(count or 1, { Result = {} })[1]
end

-- Returns what `fn` returns inside a job.
local function in_job(fn, world, e)
  if not world then
    world, e = new_world()
  end
  world:query("Result"):each_parallel(function(_, result)
    result.text = tostring(fn())
  end)
  return world:get(e, "Result").text
end

local function list_keys(subject)
  local keys = {}
  for key in pairs(subject) do
    keys[#keys + 1] = tostring(key)
  end
  return table.concat(keys, " ")
end

describe("pairs and next in a job", function()
  it("give numbers, strings and booleans in ascending order", function()
    local mixed = { 1, 1, [true] = 1, b = 1, [-3] = 1, ab = 1, [1.5] = 1, [false] = 1, a = 1, B = 1, [10] = 1 }
    local captured_next = next
    assert.equal(
      "-3 1 1.5 2 10 B a ab b false true",
      in_job(function()
        return list_keys(mixed)
      end)
    )
    assert.equal(
      "-3 1.5 true",
      in_job(function()
        return captured_next(mixed) .. " " .. captured_next(mixed, 1) .. " " .. tostring(captured_next(mixed, false))
      end)
    )
  end)

  it("give every thread the same order", function()
    local weights = {}
    for i = 1, 40 do
      weights["item" .. i] = i
    end
    local world = new_world(4, 3000)
    local results = world:query("Result")
    results
      :schedule(function(_, result)
        for _, weight in pairs(weights) do
          result.n = (result.n * 31 + weight) % 1000003
        end
      end, { parallel = true, min_per_thread = 10 })
      :complete()
    local names, expected = {}, 0
    for name in pairs(weights) do
      names[#names + 1] = name
    end
    for _, name in ipairs(support.sorted(names)) do
      expected = (expected * 31 + weights[name]) % 1000003
    end
    for _, result in results:iter() do
      assert.equal(expected, result.n)
    end
  end)

  it("follow a table that changes between and during traversals", function()
    assert.equal(
      "a b c, a c d, a d, aa ad da dd, e",
      in_job(function()
        local subject, seen = { c = 1, a = 1, b = 1 }, {}
        local first = list_keys(subject)
        subject.b, subject.d = nil, 1
        local second = list_keys(subject)
        for key in pairs(subject) do
          seen[#seen + 1], subject.c = key, nil
        end
        local nested = {}
        for outer in pairs(subject) do
          for inner in pairs(subject) do
            nested[#nested + 1] = outer .. inner
          end
        end
        subject.e = 1
        local added = next(subject, "d")
        for key in pairs(subject) do
          subject[key] = nil
          assert(next(subject) ~= key)
        end
        assert(next(subject) == nil)
        return table.concat({ first, second, table.concat(seen, " "), table.concat(nested, " "), added }, ", ")
      end)
    )
  end)

  it("visit keys of other types once each, last", function()
    assert.equal(
      "string table table",
      in_job(function()
        local kinds = {}
        for key in pairs { [{}] = 1, name = 1, [{}] = 1 } do
          kinds[#kinds + 1] = type(key)
        end
        return table.concat(kinds, " ")
      end)
    )
  end)

  it("treat __pairs and wrong arguments as they do elsewhere", function()
    local function with_metamethod()
      return list_keys(setmetatable({ own = 1 }, {
        __pairs = function()
          return ipairs { "a", "b" }
        end,
      }))
    end
    assert.equal(with_metamethod(), in_job(with_metamethod))
    support.fails(function()
      in_job(function()
        return list_keys(nil)
      end)
    end, "environment_spec.lua", "table expected, got nil")
  end)
end)

describe("the standard library of a job", function()
  -- Runs `fn` while `holder[key]` is `value`.
  local function with(holder, key, value, fn)
    local former = holder[key]
    holder[key] = value
    local ok, result = pcall(fn)
    holder[key] = former
    if not ok then
      error(result, 0)
    end
    return result
  end

  it("lacks a library or a function that the program has removed", function()
    local function probe()
      return in_job(function()
        return type(io) .. " " .. type(os.execute) .. " " .. type(os.time) .. " " .. type(("").dump)
      end)
    end
    assert.equal("table function function function", probe())
    assert.equal("nil function function function", with(_G, "io", nil, probe))
    assert.equal("table nil function function", with(os, "execute", nil, probe))
    assert.equal("table nil function function", with(_G, "os", { time = os.time }, probe))
    assert.equal("table function function nil", with(string, "dump", nil, probe))
  end)

  it("loses one that is removed after the world's first job", function()
    local world, e = new_world(2)
    assert.equal(
      "function",
      in_job(function()
        return type(os.remove)
      end, world, e)
    )
    assert.equal(
      "none",
      with(os, "remove", nil, function()
        return in_job(function()
          return os.remove or "none"
        end, world, e)
      end)
    )
  end)

  it("does not bypass a wrapper that restricts files or code", function()
    support.fails(function()
      with(io, "open", function() end, function()
        in_job(function()
          return io.open
        end)
      end)
    end, "io.open cannot be used in a job, since the program has replaced it")
  end)

  it("keeps a function that was taken into a local before it was removed", function()
    local time = os.time
    assert.equal(
      "number",
      with(os, "time", nil, function()
        return in_job(function()
          return type(time())
        end)
      end)
    )
  end)
end)

describe("a debug hook", function()
  local function hooked(hook, fn)
    local former, mask, count = debug.gethook()
    debug.sethook(hook, "l")
    local ok, failure = pcall(fn)
    debug.sethook(former, mask, count)
    assert(ok, failure)
  end

  -- A hook that calls `fn` at each line of `watched`.
  local function watching(watched, fn)
    local where = debug.getinfo(watched, "S")
    return function(_, line)
      if line > where.linedefined and line < where.lastlinedefined and debug.getinfo(2, "S").source == where.source then
        fn()
      end
    end
  end

  it("sees every entity of a job, with its locals, even if the function would compile", function()
    local world = new_world(4, 300)
    local function count(_, result, step)
      result.n = result.n + step
    end
    local steps = 0
    hooked(
      watching(count, function()
        steps = steps + select(2, debug.getlocal(3, 3))
      end),
      function()
        assert.equal("interpreted", world:query("Result"):schedule(count, { parallel = true, args = { 2 } }):path())
      end
    )
    assert.equal(600, steps)
  end)

  it("changes nothing that a job does", function()
    local function play()
      local world = new_world(3, 50)
      local Trail, Gone = world:buffer("Trail", { x = "f32" }), world:tag("Gone")
      local Seen = world:event("Seen", { who = "entity" })
      local receiver, commands, total = world:receiver(Seen, "seen"), world:commands(), kin.array("f64", 1)
      local order = { b = 1, a = 2, c = 3 }
      world:query("Result"):add(Trail)
      world:query("Result", Trail):schedule(function(e, result, trail)
        result.text = list_keys(order) .. tostring(world:has(e, Gone))
        trail:push { x = total[1] }
        total[1] = total[1] + 1
        world:add(e, Gone)
        world:send(Seen, { who = e })
        commands:spawn { Result = { n = trail[1].x } }
      end, { writes = { total }, reads = { Gone } })
      world:query("Result"):schedule(function(_, _, results)
        results.n[1] = 7
      end, { chunks = true })
      assert.same({ 0, 0 }, { #receiver, world:query(Gone):count() })
      world:complete()
      commands:playback()
      local _, failure = pcall(in_job, function()
        return math.random()
      end, world)
      return { world:save(), total[1], failure:match("math.random cannot be used") }
    end
    local watched
    hooked(function() end, function()
      watched = play()
    end)
    assert.same(play(), watched)
    assert.equal(3, #watched)
  end)

  it("can read the world while it is in a job, but not change its structure or start another", function()
    local world, e = new_world(2)
    local results, array, commands = world:query("Result"), kin.array("f64", 1), world:commands()
    local function job(_, result)
      result.n, array[1] = 5, 6
      commands:destroy(e)
    end
    local outcomes
    hooked(
      watching(job, function()
        collectgarbage()
        outcomes = {
          world:get(e, "Result").n + array[1],
          (pcall(world.spawn, world)),
          (pcall(world.close, world)),
          (pcall(results.each_parallel, results, job)),
          (pcall(commands.playback, commands)),
        }
        world:complete()
      end),
      function()
        results:schedule(job, { writes = { array } }):complete()
      end
    )
    assert.same({ 11, false, false, false, false }, outcomes)
    assert.equal(1, (commands:playback()))
    assert(world:validate())
  end)
end)
