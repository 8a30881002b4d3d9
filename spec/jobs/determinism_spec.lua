-- Random schedules of jobs give the same results on any number of threads.
local kin = require "kin"
local random = require "spec.support.random"
local scene = require "spec.jobs.scene"
local support = require "spec.support"

-- More than two chunks, since vector code is split between those.
local COUNT = 2100

-- Each kind of job is a query, a function, and what it must declare.
local function kinds_of_job(world, entities, commands, sums)
  local function mix(_, to, from, salt)
    to.n = (to.n * 31 + from.n + salt) % 1009
  end
  local function look_up(_, b, salt)
    local a = world:get(entities[(b.n + salt) % COUNT + 1], "A")
    b.n = (b.n + (a and a.n or 7)) % 1009
  end
  local function restructure(e, a, salt)
    local roll = (a.n + salt) % 199
    if roll == 0 then
      world:destroy(e)
    elseif roll < 4 then
      world:relate(e, "Parent", entities[a.n % 20 + 1])
    elseif roll < 6 then
      world:remove(e, "Parent")
    elseif roll < 8 then
      commands:set(commands:spawn { A = a, B = {} }, "Parent", e)
    elseif roll < 12 then
      world:send("Seen", { e = e, n = a.n })
    end
  end
  local function scatter(_, b, salt)
    sums[b.n % 8 + 1] = (sums[b.n % 8 + 1] * 3 + salt) % 1009
  end
  local function announce(n, ids, a, salt)
    world:send("Seen", { e = ids[n], n = a.n[1] + sums[salt % 8 + 1] })
  end
  return {
    { world:query("A", kin.read("B")), mix },
    { world:query("B", kin.read("A")), mix },
    { world:query("B"), look_up, reads = { "A" } },
    { world:query(kin.read("A")), restructure },
    { world:query(kin.read("B")), scatter, writes = { sums } },
    { world:query(kin.read("A")), announce, chunks = true },
  }
end

local function play(seed, options)
  local rng, log = random.new(seed), {}
  local world, entities = scene.new(COUNT, options)
  world:link("Parent", support.logging(log, "Parent", { inverse = "Children" }))
  world:links("Children", support.logging(log, "Children"))
  local commands, seen, sums = world:commands(), world:receiver("Seen"), kin.array("i32", 8)
  local kinds, jobs = kinds_of_job(world, entities, commands, sums), {}
  local interferences = {
    function()
      log[#log + 1] = { world:get(rng:pick(entities), world:type("A").n), sums[1], #seen, #commands }
    end,
    function()
      world:destroy(rng:pick(entities))
    end,
    function()
      rng:pick(jobs):done()
    end,
    function()
      rng:pick(jobs):complete()
    end,
    function()
      log[#log + 1] = { commands:playback() }
    end,
  }
  for i = 1, 24 do
    local kind = rng:pick(kinds)
    jobs[i] = kind[1]:schedule(kind[2], {
      args = { rng:integer(0, 1000) },
      parallel = not kind.writes and rng:chance(0.8),
      min_per_thread = rng:pick { 1, 100 },
      after = { jobs[rng:integer(1, 24)] },
      chunks = kind.chunks,
      reads = kind.reads,
      writes = kind.writes,
    })
    if rng:chance(0.5) then
      rng:pick(interferences)()
    end
  end
  world:complete()
  commands:playback()
  seen:read_all(function(event)
    log[#log + 1] = event
  end)
  assert(world:validate())
  local result = { log = support.take(log), snapshot = world:save() }
  world:close()
  return result
end

describe("a random schedule", function()
  it("gives the same state, events and hooks on 1, 2 and 8 threads, compiled or not", function()
    random.for_seeds(3, function(_, seed)
      local expected = play(seed, { threads = 1, compile = false })
      assert.is_true(#expected.log > 0)
      for _, threads in ipairs { 1, 2, 8 } do
        local result = play(seed, { threads = threads })
        assert.same(expected.log, result.log)
        assert(expected.snapshot == result.snapshot, "the snapshots differ")
      end
    end)
  end)
end)
