local kin = require "kin"
local support = require "spec.support"

local fails, raises = support.fails, support.raises

describe("kin.changed", function()
  local world, Position, Tag, a, b, c
  before_each(function()
    world = kin.world { threads = 3 }
    Position, Tag = world:component("Position", { x = "f32", y = "f64" }), world:tag("Tag")
    a, b, c = world:spawn { Position = {} }, world:spawn { Position = {} }, world:spawn { Position = {} }
  end)
  after_each(function()
    assert(world:validate())
    world:close()
  end)

  -- Returns a query that has seen the world as it is.
  local function watch(...)
    local query = world:query(Position, kin.changed(...))
    query:ids()
    assert.same({}, query:ids())
    return query
  end

  it("visits all at first, and then newcomers and differences", function()
    local query, other = world:query(Position, kin.changed(Position)), world:query(kin.changed(Position))
    assert.same({ a, b, c }, query:ids())
    world:set(b, Position.y, 2)
    local d = world:spawn { Position = {} }
    assert.same({ b, d }, query:ids())
    assert.same({}, query:ids())
    assert.same({ a, b, c, d }, other:ids())
  end)

  it("keeps only newcomers without arguments, also one in a reused slot", function()
    local query = watch()
    world:set(a, Position.x, 1)
    world:destroy(b)
    local reborn = world:spawn { Position = {} }
    assert.same({ reborn }, query:ids())
  end)

  it("sees no difference in what was put back, in NaN, or in other fields", function()
    world:set(c, Position, { x = 0 / 0, y = 0 / 0 })
    local whole, field = watch(Position), watch(Position.x)
    world:set(a, Position.x, 5)
    world:remove(a, Position)
    world:add(a, Position)
    world:set(b, Position.y, 1)
    world:set(c, Position, { x = -(0 / 0), y = 0 / 0 })
    assert.same({ { b }, {} }, { whole:ids(), field:ids() })
  end)

  it("counts a type's presence, and does not require the type", function()
    local Health = world:component("Health", { hp = "i32" })
    local query = watch("Tag", Health.hp)
    world:add(a, Tag)
    world:add(c, Health)
    assert.same({ a, c }, query:ids())
    world:remove(c, Health)
    assert.same({ c }, query:ids())
  end)

  it("needs a difference in each of several terms", function()
    local query = world:query(kin.changed(Position.x), kin.changed(Position.y, Tag))
    query:ids()
    world:set(a, Position.x, 1)
    world:set(b, Position, { x = 1, y = 1 })
    world:add(c, Tag)
    assert.same({ b }, query:ids())
  end)

  it("finds one cell of every type among many", function()
    local values = { f32 = 0.5, f64 = 0.1, i8 = -1, u16 = 256, i32 = 65536, i64 = 2 ^ 40, bool = true, entity = a }
    values.string, values.any, values["u8[3]"], values["f32[2]"] = "text", 0, { 0, 0, 1 }, { 0, 1 }
    local fields = { state = { "idle", "busy" } }
    for scalar in pairs(values) do
      fields[scalar] = scalar
    end
    values.state = "busy"
    local All = world:component("All", fields)
    local ids, query = world:spawn_many(1200, { All = {} }), world:query(kin.changed(All))
    query:ids()
    local at = 0
    for name, value in pairs(values) do
      at = at + 89
      world:set(ids[at], All[name], value)
      assert.same({ ids[at] }, query:ids(), name)
    end
  end)

  it("sees the writes of compiled code, columns and jobs, and its own at the next walk", function()
    local ids = world:spawn_many(3000, { Position = {} })
    local query, all = watch(Position), world:query(Position)
    local function move(e, position, chosen)
      if e == chosen then
        position.x = position.x + 1
      end
    end
    for i = 1, 20 do
      all:each(move, ids[i * 100])
      assert.same({ ids[i * 100] }, query:ids())
    end
    all:schedule(move, { args = { b }, parallel = true })
    assert.equal(b, (query:single()))
    query:each(move, b)
    all:each_chunk(function(_, chunk, positions)
      positions.y[1] = chunk[1] == a and 1 or 0
    end)
    assert.same({ a, b }, query:ids())
  end)

  it("compares buffers by their records, and links by their targets and records", function()
    local Path = world:buffer("Path", { x = "i32", name = "string" })
    local Likes = world:links("Likes", { fields = { value = "f32" }, inverse = "LikedBy", ordered = true })
    local LikedBy, Boss = world:links("LikedBy"), world:link("Boss", { fields = { pay = "i32" } })
    world:set(a, Path, { { x = 1, name = "inn" }, { x = 2 } })
    world:set(a, Likes, { b, c })
    world:set(c, Boss, a)
    local paths, xs, likes, liked, bosses = watch(Path), watch(Path.x), watch(Likes), watch(LikedBy), watch(Boss)
    world:get(a, Path)[1].name = "mill"
    assert.same({ { a }, {} }, { paths:ids(), xs:ids() })
    world:get(a, Path):push {}
    assert.same({ { a }, { a } }, { paths:ids(), xs:ids() })
    world:relate(a, Likes, c, { value = 1 })
    assert.same({ { a }, { c } }, { likes:ids(), liked:ids() })
    world:unrelate(a, Likes, b)
    assert.same({ { a }, { b } }, { likes:ids(), liked:ids() })
    world:relate(c, Boss, a, { pay = 3 })
    assert.same({ c }, bosses:ids())
    world:relate(c, Boss, b, { pay = 3 })
    assert.same({ c }, bosses:ids())
  end)

  it("sees an object replaced or touched, but not one changed inside or set again", function()
    local Brain, Note = world:object("Brain"), world:component("Note", { extra = "any", n = "i32" })
    local brain = {}
    world:set(a, Brain, brain)
    world:set(b, Note, { extra = 0 / 0 })
    local query, numbers = watch(Brain, Note.extra), watch(Note.n)
    brain.mood = 1
    world:set(a, Brain, {})
    world:set(a, Brain, brain)
    world:set(b, Note.extra, 0 / 0)
    assert.same({}, query:ids())
    assert.same({ true, true, false }, { world:touch(a, Brain), world:touch(b, "Note"), world:touch(c, Brain) })
    assert.same({ { a, b }, {} }, { query:ids(), numbers:ids() })
    world:set(a, Brain, {})
    assert.same({ a }, query:ids())
    world:load(world:save())
    assert.same({ a }, query:ids())
    world:destroy(c)
    raises(function()
      world:touch(c, Brain)
    end, "not alive")
  end)

  it("only looks in count, first, single and explain", function()
    local query = watch(Position)
    world:set(b, Position.x, 1)
    query:explain(function() end)
    assert.same({ 1, b, b }, { query:count(), (query:first()), (query:single()) })
    world:set(b, Position.x, 0)
    assert.same({ 0, {} }, { query:count(), query:ids() })
  end)

  it("takes every kind of walk for one", function()
    local query = watch(Position)
    local function nothing() end
    local walks = {
      each = { nothing },
      each_chunk = { nothing },
      each_parallel = { nothing },
      schedule = { nothing },
      add = { Tag },
      remove = { Tag },
    }
    for name, arguments in pairs(walks) do
      world:get(b, Position).x = world:get(b, Position.x) + 1
      assert.equal(1, query:count(), name)
      query[name](query, arguments[1])
      assert.equal(0, query:count(), name)
    end
    world:set(c, Position.x, 1)
    assert.same({ 1, 2, { c } }, { query:destroy(), world:count(), query:left() })
  end)

  it("leaves due what a walk does not reach", function()
    local count = support.traced and 600 or 200
    world:query():destroy()
    local ids = world:spawn_many(count, { Position = { x = support.counting(count) } })
    local function stop(_, position, last)
      position.y = position.y + 1
      assert(position.x < last)
    end
    local ways = {
      function(query, last)
        for _, position in query:iter() do
          if position.x == last then
            break
          end
        end
      end,
      function(query, last)
        assert.is_false(pcall(query.each, query, stop, last))
      end,
      function(query, last)
        local job = query:schedule(stop, { args = { last }, parallel = true, min_per_thread = 8 })
        assert.is_false(pcall(job.complete, job))
      end,
    }
    for way, walk in ipairs(ways) do
      for last = 1, count - 1, 13 do
        local query = world:query(Position, kin.changed(Position.x))
        walk(query, last)
        assert.same({ count - last, ids[last + 1] }, { query:count(), (query:first()) }, "way " .. way)
      end
    end
  end)

  it("leaves due a match that is skipped at its turn", function()
    local query = world:query(Position, kin.none(Tag), kin.changed())
    query:each(function()
      world:add(b, Tag)
    end)
    assert.same({}, query:left())
    world:remove(b, Tag)
    assert.same({ b }, query:ids())
  end)

  it("counts only the differences of a load", function()
    local query, saved = watch(Position), world:save()
    world:set(a, Position.x, 1)
    world:destroy(b)
    assert.same({ a }, query:ids())
    world:load(saved)
    assert.same({ a, b }, query:ids())
    world:load(world:unload { cluster = 0 })
    assert.same({ {}, {} }, { query:ids(), query:left() })
  end)

  it("compares by value across a migration", function()
    world:set(a, Position.y, 0.1)
    world:set(b, Position.x, 2)
    world:component("Mind", { state = { "idle", "busy" } })
    world:set(c, "Mind", { state = "busy" })
    local whole, xs, minds = watch(Position), watch(Position.x), watch("Mind")
    world:component("Position", { x = "i16", y = "f32" })
    world:component("Mind", { state = { "busy", "asleep", "idle" } })
    assert.same({ { a }, {}, {} }, { whole:ids(), xs:ids(), minds:ids() })
    world:component("Position", { x = "i16", y = "f32", z = "f32" }, {
      version = 2,
      migrate = function(old)
        return { x = old.x * 2 }
      end,
    })
    assert.same({ { a, b, c }, { b } }, { whole:ids(), xs:ids() })
  end)

  it("frees its memory with the query", function()
    world:spawn_many(2000, { Position = {} })
    support.collect()
    local before = world:stats().bytes
    local held = { watch(Position) }
    assert(world:stats().bytes > before + 2000 * 12)
    table.remove(held)
    support.collect()
    assert.equal(before, world:stats().bytes)
  end)

  it("raises, and loses nothing, if its memory does not fit", function()
    local small = kin.world { memory_limit = 600000 }
    local Wide = small:component("Wide", { cells = "f64[8]" })
    small:spawn_many(6000, { Wide = {} })
    local query = small:query(kin.changed(Wide))
    fails(function()
      query:ids()
    end, "memory")
    assert.equal(6000, query:count())
    assert(small:validate())
  end)

  it("refuses variables, and a place inside another term", function()
    local Likes, x = world:links("Likes"), kin.var "x"
    raises(function()
      world:query(kin.target(Likes, x), kin.changed(Position))
    end, "variables")
    for _, outer in ipairs { kin.none, kin.any, kin.read, kin.optional } do
      fails(function()
        world:query(outer(kin.changed(Position)))
      end)
    end
    raises(function()
      world:query(kin.on(a, kin.changed(Position)))
    end, "inside")
    raises(function()
      kin.changed(1)
    end, "a type")
  end)

  describe("q:left", function()
    it("reports each visited entity that no longer matches, once", function()
      local query = watch()
      local unvisited = world:spawn { Position = {} }
      world:destroy(unvisited)
      world:destroy(c)
      world:remove(a, Position)
      assert.same({ { a, c }, {} }, { query:left(), query:left() })
      world:add(a, Position)
      assert.same({ a }, query:ids())
    end)

    it("forgets an entity at the second walk after it left", function()
      local query = watch()
      world:destroy(a)
      query:ids()
      world:destroy(b)
      query:ids()
      world:destroy(c)
      assert.same({ b, c }, query:left())
    end)

    it("does not report one that is back", function()
      local query = watch()
      world:remove(a, Position)
      query:ids()
      world:add(a, Position)
      assert.same({ {}, { a } }, { query:left(), query:ids() })
    end)

    it("needs kin.changed", function()
      raises(function()
        world:query(Position):left()
      end, "kin.changed")
    end)
  end)
end)
