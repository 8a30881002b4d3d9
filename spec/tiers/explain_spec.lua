-- What `explain`, `world:stats()` and the report say of a function.
local kin = require "kin"
local native = require "kin.native"
local report = require "kin.report"
local support = require "spec.support"
local twins = require "spec.vector.twins"

local COUNT = 1000

-- The first exit is never taken, the second by 1 in 100, and the third by 5 in 100 while `armed` is set.
local SOURCE = [[local world, seen = ...
return function(e, b)
  if b.n < 0 then world:destroy(e) end
  if b.n % 100 == 1 then b.name = "n" .. e end
  if b.n % 20 == 0 and b.armed then b.armed = false; world:add(e, "Hit") end
end]]

describe("explaining", function()
  local world, query, fn
  before_each(function()
    world = kin.world { threads = 2 }
    world:tag("Hit")
    query = world:query(world:component("Body", { n = "i32", armed = "bool", name = "string" }))
    world:spawn_many(COUNT, { Body = { n = support.counting(COUNT), armed = true } })
    fn = twins.load(SOURCE)(world)
  end)
  after_each(function()
    world:close()
  end)

  it("names the line that most entities would leave by, and their share, without running anything", function()
    local before = world:save()
    assert.same({ "mixed", 5, "calls world:add", 0.06 }, { query:explain(fn) })
    assert.is_true(before == world:save())
  end)

  it("follows the data", function()
    query:each(fn)
    local _, line, _, share = query:explain(fn)
    assert.same({ 4, 0.01 }, { line, share })
  end)

  it("names the exit that earlier walks took, if no entity would take one now", function()
    local function once(e, b)
      if b.n < 0 then
        world:destroy(e)
      end
      if b.armed and b.n <= 10 then
        b.armed = false
        world:add(e, "Hit")
      end
    end
    query:each(once)
    local _, _, reason, share = query:explain(once)
    assert.same({ "calls world:add", 0.01 }, { reason, share })
  end)

  it("gives the first place that could exit, and a share of 0, while none has", function()
    query:each(function(_, b)
      b.n = 2
    end)
    assert.same({ "mixed", 3, "calls world:destroy", 0 }, { query:explain(fn) })
  end)

  it("gives only the path for a function that is compiled whole", function()
    assert.equal(
      1,
      select(
        "#",
        query:explain(function(_, b)
          b.n = 1
        end)
      )
    )
  end)

  it("names the tier that then runs", function()
    for _, tier in ipairs { "vector", "ffi", "scalar", "interpreted" } do
      native.tiers.force(world, tier)
      local path = query:explain(fn)
      local name = path == "mixed" and "vector" or path
      local before = native.tiers.counts(world)[name]
      query:each(fn)
      assert.is_true(native.tiers.counts(world)[name] - before >= COUNT * 0.9, tier)
    end
  end)

  it("says so where the vector tier could run a function, but does not", function()
    native.tiers.force(world, "interpreted")
    local function set(_, b)
      b.n = 1
    end
    assert.same({ "interpreted", nil, "was measured to be slower on the vector path", 0 }, { query:explain(set) })
  end)

  it("gives a share of 1 where nothing is compiled", function()
    local plain = kin.world { compile = false }
    assert.same({ "interpreted", nil, "the world has compile = false", 1 }, { plain:query():explain(fn) })
    plain:close()
    assert.same({ "interpreted", nil, "it is not a Lua function", 1 }, { query:explain(print) })
  end)

  describe("systems", function()
    local function summary(name)
      local system = world:stats().systems[name]
      return { system.path, system.line, system.reason, system.share }
    end

    before_each(function()
      native.tiers.force(world, "vector")
      world:system("hit", { query = { "Body" }, each = fn })
      world:system("idle", { query = { "Body" }, each = function() end })
      world:system("plain", { update = function() end })
      world:update(1)
    end)

    it("says what has happened, rather than what would", function()
      assert.same({ "mixed", 5, "calls world:add", 0.06 }, summary "hit")
      assert.same({ "vector", nil, nil, 0 }, summary "idle")
      assert.same({ "interpreted", nil, "has no `each`", 1 }, summary "plain")
    end)

    it("says why a job is not compiled where `each` would be", function()
      local function read_back(e, b)
        b.n = world:get(e, "Body").n
      end
      world:system("job", { query = { "Body" }, each = read_back, job = {} })
      world:update(1)
      local said = summary "job"
      assert.is_true(said[1] ~= "vector" and said[1] ~= "mixed", said[1])
      assert.matches("in a job", said[3])
    end)

    it("prints the reason beside each that is not on the vector path", function()
      local text = report(world)
      assert.matches("\nhit [^\n]* mixed +line 5: calls world:add %(6%% of entities leave the vector path%)\n", text)
      assert.matches("\nidle [^\n]* vector\n", text)
      assert.matches("\nplain [^\n]* interpreted +has no `each`\n", text)
    end)
  end)
end)
