-- world:random: its numbers, and which sequence a draw comes from.
local kin = require "kin"
local support = require "spec.support"

local function draw(world, count)
  local numbers = {}
  for i = 1, count do
    numbers[i] = world:random()
  end
  return numbers
end

local function assert_distinct(numbers)
  local seen = {}
  for _, number in ipairs(numbers) do
    assert.is_nil(seen[number])
    seen[number] = true
  end
  assert.is_true(#numbers > 1)
end

describe("world:random", function()
  it("gives the same numbers on every runtime and in every release", function()
    local world = kin.world { seed = 42 }
    local text = ("%.17g %d %d"):format(world:random(), world:random(1000), world:random(-2 ^ 53, 2 ^ 53))
    world:spawn()
    world:system("rolls", {
      query = {},
      each = function()
        text = ("%s %d"):format(text, world:random(1000000))
      end,
    })
    world:update(0)
    assert.equal("0.75172266417486244 981 4488439149463009 678529", text)
  end)

  it("depends on the seed, which is 0 by default", function()
    assert.same(draw(kin.world(), 3), draw(kin.world { seed = 0 }, 3))
    assert_distinct { kin.world():random(), kin.world({ seed = 1 }):random(), kin.world({ seed = -1 }):random() }
    support.raises(function()
      kin.world { seed = 0.5 }
    end, "seed")
  end)

  it("spreads evenly over its range, with both ends", function()
    local world, counts, sum = kin.world(), { [-1] = 0, [0] = 0, 0, 0 }, 0
    for _ = 1, 4000 do
      local integer, float = world:random(-1, 2), world:random()
      counts[integer], sum = counts[integer] + 1, sum + float
      assert(float >= 0 and float < 1)
    end
    for integer = -1, 2 do
      assert.near(1000, counts[integer], 100)
    end
    assert.near(2000, sum, 90) -- five standard deviations
    assert.same({ 1, 7 }, { world:random(1), world:random(7, 7.0) })
    if math.type then
      assert.same({ "integer", "float" }, { math.type(world:random(3.0)), math.type(world:random()) })
      assert_distinct { world:random(math.mininteger, math.maxinteger), world:random(0, math.maxinteger) }
    end
  end)

  it("refuses an empty range and a fraction, and then has not moved on", function()
    local world = kin.world()
    for _, case in ipairs {
      { "1..0 is empty", 0 },
      { "3..2 is empty", 3, 2 },
      { "a whole number", 1.5 },
      { "a whole number", 0.5, 2 },
      { "a whole number", "2" },
      { "a whole number", 0 / 0 },
      { "a whole number", 2 ^ 63 },
      { "at most 2 arguments", 1, 2, 3 },
    } do
      support.raises(function()
        world:random(support.unpack(case, 2))
      end, case[1])
    end
    support.raises(function()
      world:random(nil)
    end, "a whole number")
    assert.equal(kin.world():random(), world:random())
  end)

  it("is refused in a script's body, but not in its once blocks or after a reload", function()
    local text = "return function(world) world:query():each(function() world:random() end) end"
    local world = kin.world {
      read = function()
        return text
      end,
    }
    world:spawn()
    assert.matches("game.lua:1: .*draw in world:once", select(2, world:script "game.lua"))
    text = "return function(world) world:random() end"
    assert.matches("draw in world:once", select(2, world:reload()))
    text = "return function(world) world:once('roll', function() world:set_resource('roll', world:random()) end) end"
    assert(world:reload())
    assert.same(draw(kin.world(), 2), { world:resource "roll", world:random() })
  end)

  describe("in systems", function()
    -- Returns what the system "dice" draws in three frames, in `update`, in `each` and in a hook.
    local function play(set_up, options)
      local world, numbers = kin.world { threads = 3 }, {}
      local Roll = world:component("Roll", { a = "f64", b = "i32" })
      local Seen = world:tag("Seen", {
        on_add = function()
          numbers[#numbers + 1] = world:random()
        end,
      })
      local ids = world:spawn_many(5, { Roll = {} })
      options = options or {}
      options.query = { Roll }
      function options.update()
        numbers[#numbers + 1] = world:random()
      end
      function options.each(e, roll)
        roll.a = world:random()
        world:add(e, Seen)
        roll.b = world:random(1000000)
      end
      world:system("dice", options)
      for frame = 1, 3 do
        if set_up then
          set_up(world, frame, options)
        end
        world:update(1)
        for _, e in ipairs(ids) do
          numbers[#numbers + 1] = world:get(e, Roll.a)
          numbers[#numbers + 1] = world:get(e, Roll.b)
        end
      end
      return numbers
    end

    it("never repeats between entities, frames and hooks", function()
      assert_distinct(play())
    end)

    it("gives each name its own numbers", function()
      local world, numbers = kin.world(), {}
      for _, name in ipairs { "a", "b" } do
        world:system(name, {
          update = function()
            numbers[#numbers + 1] = world:random()
          end,
        })
      end
      world:update(1)
      numbers[3] = world:random()
      assert_distinct(numbers)
      assert.equal(kin.world():random(), numbers[3])
    end)

    it("is not changed by parallel = true, even if another system completes the job", function()
      assert.same(play(), play(nil, { parallel = true }))
      assert.same(
        play(),
        play(function(world)
          world:system("impatient", {
            after = "dice",
            update = function()
              world:complete()
              world:random()
            end,
          })
        end, { job = { parallel = true, min_per_thread = 1 } })
      )
    end)

    it("is not changed by other systems, draws outside, a new declaration or a load", function()
      assert.same(
        play(),
        play(function(world, _, options)
          world:system("noise", {
            before = "dice",
            query = {},
            each = function()
              world:random()
            end,
          })
          world:random()
          world:remove_system "dice"
          world:system("dice", options)
          local saved = world:save()
          world:enable("dice", false)
          world:update(1)
          world:enable("dice", true)
          assert(world:load(saved))
        end)
      )
    end)

    it("uses a system's numbers when another walk or system runs it", function()
      local function first_draw(run)
        local world, number = kin.world(), nil
        world:spawn()
        world:system("inner", {
          phase = "inner",
          update = function()
            number = world:random()
          end,
        })
        run(world)
        return number
      end
      local alone = first_draw(function(world)
        world:run "inner"
      end)
      assert.equal(
        alone,
        first_draw(function(world)
          world:query():each(function()
            world:random()
            world:run "inner"
          end)
        end)
      )
    end)
  end)

  describe("in walks", function()
    local world, Roll, rolls

    local function start()
      world = kin.world { threads = 2 }
      Roll = world:component("Roll", { a = "f64" })
      rolls = world:query(Roll)
      world:spawn_many(4, { Roll = {} })
    end

    local function roll(_, value)
      value.a = world:random()
    end

    local function results()
      local numbers = { world:random() }
      for _, value in rolls:iter() do
        numbers[#numbers + 1] = value.a
      end
      return numbers
    end

    before_each(start)

    it("moves on only by drawing", function()
      rolls:each(roll)
      local expected = results()
      start()
      local blank = world:save()
      local function never(_, value)
        if value.a > 1 then
          value.a = world:random()
        end
      end
      rolls:each(never)
      rolls:schedule(never, { parallel = true }):complete()
      assert.equal(blank, world:save())
      world:query():schedule(function(e)
        world:alive(e)
      end)
      rolls:schedule(roll)
      assert.same(expected, results())
    end)

    it("gives jobs that are pending together the numbers of walks in turn", function()
      local function add(_, value)
        value.a = value.a * 2 + world:random()
      end
      for _ = 1, 4 do
        rolls:each(add)
      end
      local expected = results()
      start()
      rolls:schedule(add)
      rolls:schedule(add, { parallel = true })
      rolls:each(add)
      world:complete()
      rolls:schedule(add)
      assert.same(expected, results())
    end)

    it("keeps a row's numbers through a nested walk, an error, a coroutine and the entity's death", function()
      local function collect(interrupt)
        start()
        local numbers = {}
        rolls:each(function(e)
          numbers[#numbers + 1] = world:random()
          numbers[#numbers + 1] = interrupt(e) or world:random()
          numbers[#numbers + 1] = world:random()
        end)
        numbers[#numbers + 1] = world:random()
        return numbers
      end
      local function recurse(depth)
        return (depth == 0 and world:random() or recurse(depth - 1))
      end
      local function fail()
        world:random()
        error "stop"
      end
      local expected = collect(function() end)
      assert_distinct(expected)
      for _, interrupt in ipairs {
        function()
          rolls:each(roll)
        end,
        function()
          pcall(rolls.each, rolls, fail)
        end,
        function()
          coroutine.resume(coroutine.create(rolls.each), rolls, fail)
        end,
        function()
          return coroutine.wrap(recurse)(0)
        end,
        function()
          return recurse(100)
        end,
        function(e)
          world:destroy(e)
        end,
      } do
        assert.same(expected, collect(interrupt))
      end
    end)

    it("goes back to the shared sequence after an error has ended a walk", function()
      local expected = draw(kin.world(), 300)
      world:spawn_many(300, { Roll = {} })
      require("kin.native").tiers.force(world, "ffi")
      for i = 1, 300, 100 do
        local left = 250
        assert.is_false(pcall(rolls.each, rolls, function()
          world:random()
          left = left - 1
          assert(left > 0)
        end))
        assert.same({ support.unpack(expected, i, i + 99) }, draw(world, 100))
      end
    end)

    it("gives each_chunk the same numbers as a job over chunks", function()
      local function fill(count, _, columns)
        for i = 1, count do
          columns.a[i] = world:random()
        end
      end
      world:spawn_many(2000, { Roll = {} })
      rolls:each_chunk(fill)
      local expected = results()
      assert_distinct(expected)
      start()
      world:spawn_many(2000, { Roll = {} })
      rolls:schedule(fill, { chunks = true, parallel = true, min_per_thread = 1 })
      assert.same(expected, results())
    end)
  end)

  it("is restored with the seed by a whole-world load, and by no other", function()
    local world, other = kin.world { seed = 9 }, kin.world { seed = 1 }
    world:random()
    local saved = world:save()
    local expected = draw(world, 2)
    draw(other, 5)
    assert(other:load(saved))
    local first = other:random()
    assert(other:load(saved, { as_new = true }))
    assert.is_nil(other:load(saved .. "x"))
    assert.same(expected, { first, other:random() })
    assert(other:load(kin.world():save()))
    assert.equal(kin.world():random(), other:random())
  end)
end)
