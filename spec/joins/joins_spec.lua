local kin = require "kin"
local native = require "kin.native"
local support = require "spec.support"

local raises = support.raises
local x, y = kin.var "x", kin.var "y"
local TIERS = { "vector", "scalar", "interpreted", support.traced and "ffi" or nil }

describe("joins", function()
  local world, Mind, Evil, Likes, Friends, Parent

  before_each(function()
    world = kin.world { threads = 3 }
    Mind, Evil = world:component("Mind", { mood = "f64" }), world:tag "Evil"
    Likes = world:links("Likes", { inverse = "LikedBy", fields = { value = "f64" } })
    world:links "LikedBy"
    Friends = world:links("Friends", { inverse = "Friends", fields = { value = "f64" } })
    Parent = world:link("Parent")
  end)

  after_each(function()
    assert(world:validate())
    world:close()
  end)

  -- Each of `n` people likes the next three, and has the one before as parent. Every third is evil.
  local function populate(n)
    local people = {}
    for i = 1, n do
      people[i] = world:spawn { Mind = { mood = i }, Evil = i % 3 == 0 or nil, Parent = people[i - 1] }
    end
    for i = 1, n do
      for step = 1, 3 do
        world:relate(people[i], Likes, people[(i + step - 1) % n + 1], { value = i + step / 4 })
      end
    end
    return people
  end

  local function values_of(query)
    local rows = {}
    for e, edge in query:iter() do
      rows[#rows + 1] = { e, edge.value }
    end
    return rows
  end

  describe("of every record", function()
    it("give a row to the holder of each, from either side", function()
      local a, b, c = world:spawn(), world:spawn { Evil = true }, world:spawn()
      world:relate(b, Likes, a, { value = 1 })
      world:relate(a, Likes, c, { value = 2 })
      world:relate(b, Likes, c, { value = 3 })
      assert.same({ { b, 1 }, { a, 2 }, { b, 3 } }, values_of(world:query(kin.edge(Likes))))
      assert.same({ { a, 1 }, { c, 2 }, { c, 3 } }, values_of(world:query(kin.edge "LikedBy")))
      assert.same({ { b, 1 }, { b, 3 } }, values_of(world:query(kin.edge(Likes), kin.all(Evil))))
      assert.same({ a, b }, world:query(kin.edge(Likes)):ids())
      assert.equal(3, world:query(kin.edge(Likes)):count())
      assert.equal(2, world:query(kin.edge(Likes)):destroy())
    end)

    it("give a symmetric pair one row if either end matches", function()
      local a, b, c = world:spawn(), world:spawn { Evil = true }, world:spawn { Evil = true }
      world:relate(a, Friends, b, { value = 1 })
      world:relate(c, Friends, b, { value = 2 })
      world:relate(a, Friends, a, { value = 3 })
      assert.same({ { a, 1 }, { c, 2 }, { a, 3 } }, values_of(world:query(kin.edge(Friends))))
      assert.same({ { b, 1 }, { c, 2 } }, values_of(world:query(kin.edge(Friends), kin.all(Evil))))
      assert.same({ { b, 1 }, { c, 2 } }, values_of(world:query(kin.edge(Friends), Evil)))
      assert.same({ { a, 3 }, { a, 1 }, { c, 2 } }, values_of(world:query(kin.edge(Friends), kin.this)))
    end)

    it("skip a link that has gone, and a new one that has taken its record", function()
      for _, tier in ipairs(TIERS) do
        native.tiers.force(world, tier)
        local a, b, c, seen = world:spawn(), world:spawn(), world:spawn(), {}
        world:relate(a, Likes, b, { value = 1 })
        world:relate(a, Likes, c, { value = 2 })
        world:relate(b, Likes, c, { value = 3 })
        world:query(kin.edge(Likes)):each(function(_, like)
          seen[#seen + 1] = like.value
          if like.value == 1 then
            world:unrelate(a, Likes, c)
            world:relate(c, Likes, a, { value = 4 })
            world:unrelate(b, Likes, c)
            world:relate(b, Likes, c, { value = 5 })
          end
        end)
        assert.same({ 1, 5 }, seen)
        world:query():destroy()
      end
    end)
  end)

  it("give the same sums and writes on every tier and in jobs", function()
    local people, sum = populate(1500), 0
    local start = world:save()
    local cases = {
      { Mind, kin.edge(Likes, x), kin.on(x, Evil, Mind) },
      { Mind, kin.edge(Likes), kin.up(Parent, Evil), kin.via({ Parent, Parent }, Mind) },
      { Mind, kin.edge(Likes, people[5]), kin.this, kin.on(people[2], Mind) },
    }
    local function visit(e, mind, like, _, other)
      like.value = like.value * 2 + e % 7
      mind.mood = mind.mood + like.value + other.mood
    end
    local function read(e, mind, like, _, other)
      sum = sum + e % 7 + mind.mood * like.value + other.mood
    end
    for _, terms in ipairs(cases) do
      local query, expected = world:query(support.unpack(terms)), nil
      for i = 1, #TIERS + 1 do
        world:load(start)
        sum = 0
        native.tiers.force(world, TIERS[i] or "scalar")
        query:each(read)
        if TIERS[i] then
          query:each(visit)
        else
          query:schedule(visit):complete()
        end
        expected = expected or { sum, world:save() }
        assert(sum > 0 and expected[2] ~= start)
        assert.equal(expected[1], sum)
        assert(expected[2] == world:save(), "the worlds differ")
      end
    end
  end)

  it("run on the vector tier when each entity has one row, or nothing is written", function()
    populate(10)
    local sum = 0
    local function inherit(_, mind, above, parent)
      mind.mood = above and parent % 10 or 0
    end
    local function add(e, mind, other)
      sum = sum + mind.mood * other + e
    end
    assert.equal("vector", world:query(Mind, kin.up(Parent, Evil), x, kin.target(Parent, x)):explain(inherit))
    assert.equal("vector", world:query(Mind, x, kin.target(Likes, x)):explain(add))
  end)

  it("give all the rows of an entity to one thread of a parallel job", function()
    local people = populate(3000)
    local options = { parallel = true, min_per_thread = 1 }
    local function add(_, mind, like)
      mind.mood = mind.mood + like.value
    end
    world:query(Mind, kin.read(kin.edge(Likes, x))):schedule(add, options):complete()
    world:query(Mind, kin.edge(Likes)):schedule(add, options):complete()
    world
      :query(kin.edge(Likes))
      :schedule(function(_, like)
        like.value = -like.value
      end, options)
      :complete()
    for i, e in ipairs(people) do
      assert(world:get(e, Mind.mood) == 7 * i + 3 and world:edge(e, Likes, people[i % 3000 + 1]).value == -i - 0.25)
    end
  end)

  it("count as look-ups in a parallel job", function()
    local function schedule(...)
      world:query(...):schedule(function() end, { parallel = true }):complete()
    end
    for _, term in ipairs { kin.up(Parent, Mind), kin.via({ Parent, Parent }, Mind), kin.on(kin.this, Mind) } do
      support.fails(function()
        schedule(Mind, term)
      end, "may not look up Mind")
      schedule(kin.read(Mind), term)
    end
    support.fails(function()
      schedule(kin.edge(Friends, x))
    end, "may not write the records of Friends")
    support.fails(function()
      schedule(kin.edge(Likes, x), kin.read(kin.edge("LikedBy", x)))
    end, "Likes")
    schedule(kin.read(kin.edge(Friends, x)))
  end)

  it("pass what lies on other entities read-only", function()
    local people = populate(4)
    local _, like, mind, theirs =
      world:query(kin.read(kin.edge(Likes, x)), kin.on(x, Mind, kin.edge(Likes, people[1]))):first()
    for _, ref in ipairs { like, theirs, mind } do
      raises(function()
        ref[ref == mind and "mood" or "value"] = 1
      end, "read-only")
    end
  end)

  it("give each_chunk the columns of ancestors, and refuse it for rows", function()
    local people, seen = populate(6), {}
    world
      :query(kin.all(Mind), kin.optional(kin.up(Parent, Evil)), kin.optional(kin.via({ Parent, Parent }, Mind)))
      :each_chunk(function(n, ids, is_below_evil, grandparent)
        for i = 1, n do
          seen[ids[i]] = ("%s %s"):format(
            tostring(is_below_evil),
            grandparent and ("%g"):format(grandparent.mood[i]) or "-"
          )
        end
      end)
    for i, expected in ipairs { "nil -", "nil -", "nil 1", "true 2", "true 3", "true 4" } do
      assert.equal(expected, seen[people[i]])
    end
    for _, term in ipairs { kin.edge(Likes), kin.edge(Likes, people[1]), kin.target(Parent, x) } do
      raises(function()
        world:query(term):each_chunk(print)
      end, "use each")
      raises(function()
        world:query(term):schedule(function() end, { chunks = true })
      end, "use each")
    end
    world:query(kin.none(kin.target(Likes, x))):each_chunk(error)
  end)

  it("follow a long chain while the walk changes other things", function()
    local Next, Seen = world:links "Next", world:tag "Seen"
    local chain = world:spawn_many(20000, {})
    world:set(chain[#chain], Mind.mood, 1)
    for i = 1, #chain - 1 do
      world:set(chain[i], Parent, chain[i + 1])
      world:relate(chain[i], Next, chain[i + 1])
    end
    local terms =
      { kin.up(Parent, Mind), kin.reaches(Next, chain[#chain]), kin.on(chain[1], kin.reaches(Next, kin.this)) }
    assert.equal(#chain - 2, world:query(support.unpack(terms)):add(Seen))
  end)

  it("reach an entity once it has been loaded", function()
    local far = world:spawn({}, { cluster = 1 })
    local near = world:spawn { Parent = far }
    local saved = world:unload { cluster = 1 }
    local ancestors = world:query(kin.on(near, kin.reaches(Parent, kin.this)))
    local others = world:query(kin.none(kin.on(near, kin.reaches(Parent, kin.this))))
    assert.same({ {}, { near } }, { ancestors:ids(), others:ids() })
    assert(world:load(saved))
    assert.same({ { far }, { near } }, { ancestors:ids(), others:ids() })
  end)

  it("find some end of a path, by tests that are the same for all rows or are not", function()
    local people = populate(9)
    local function ids_of(test)
      return world:query(kin.any(kin.on(kin.this, kin.reaches(Parent, x), kin.on(x, test)))):ids()
    end
    assert.same({ support.unpack(people, 4) }, ids_of(Evil))
    for _, e in ipairs(people) do
      world:remove(e, Likes)
    end
    world:set(people[1], Likes, { people[3], people[7] })
    world:set(people[2], Likes, { people[1] })
    assert.same({ people[3], people[7] }, ids_of(kin.any(kin.target(Likes, kin.this))))
  end)

  it("find the mutual friends of a popular entity", function()
    local hub, people = world:spawn(), world:spawn_many(40, {})
    world:set(hub, Friends, people)
    world:set(hub, Likes, people)
    world:relate(people[1], Friends, people[2])
    world:relate(people[1], Likes, people[2])
    world:relate(people[3], Likes, world:spawn())
    for _, T in ipairs { Friends, Likes } do
      local query = world:query(x, y, kin.target(T, x), kin.target(T, y), kin.on(x, kin.target(T, y)))
      assert.equal(T == Friends and 6 or 1, query:count())
      assert.same({ hub, people[1], people[2] }, { query:first() })
    end
  end)

  it("start from the cheapest term, wherever it stands", function()
    local people = populate(200)
    local Rare = world:tag "Rare"
    world:add(people[50], Rare)
    local plan = world:query(Mind, kin.target(Likes, x), kin.on(x, Rare)):plan()
    assert.equal(plan, world:query(kin.on(x, Rare), kin.target(Likes, x), Mind):plan())
    assert.equal(
      "scan for each 'x' that has Rare (1)\nfollow Likes back from 'x' to each this, through LikedBy\n"
        .. "test that this has Mind\nsort the rows by entity",
      plan
    )
    assert.matches(
      "^scan for each entity that has Rare",
      world:query(kin.target(Likes, x), kin.on(x, Mind), Rare):plan()
    )
    assert.matches("^follow Parent back", world:query(kin.reaches(Parent, people[195])):plan())
    assert.matches("^scan for each entity", world:query(kin.reaches(Parent, people[5])):plan())
  end)

  it("work inside a hook, where no index can be built", function()
    local people, found = populate(100), nil
    local Rare = world:tag("Rare", {
      on_add = function()
        found = world:query(kin.target(Parent, x), kin.on(x, "Rare")):ids()
      end,
    })
    world:add(people[40], Rare)
    assert.same({ people[41] }, found)
  end)

  it("name a variable that is not tied", function()
    for _, terms in ipairs {
      { Mind, y },
      { kin.on(y, Evil) },
      { kin.on(x, kin.target(Likes, y)), kin.on(y, Evil), kin.target(Likes, kin.var "z") },
      { y, kin.none(kin.target(Likes, y)) },
      { kin.target(Likes, x), kin.any(Evil, kin.on(y, Evil)) },
    } do
      local message = raises(function()
        world:query(support.unpack(terms))
      end, "is not tied")
      assert.matches("'[xy]'", message)
    end
  end)

  it("refuse terms that cannot be, and those past the limits", function()
    local variables, nested, doubled = {}, kin.all(Evil), kin.all(Evil)
    for i = 1, 17 do
      variables[i] = kin.target(Likes, kin.var("v" .. i))
    end
    for _ = 1, 16 do
      nested, doubled = kin.none(nested), kin.on(kin.this, doubled, doubled, doubled, doubled)
    end
    assert.equal(0, world:query(nested, support.unpack(variables, 2)):count())
    for _, case in ipairs {
      { "at most 16 variables", world.query, world, support.unpack(variables) },
      { "at most 16 levels", kin.any, nested },
      { "at most 256 terms", world.query, world, doubled },
      { "Parent has no fields", world.query, world, kin.edge(Parent) },
      { "stands once", world.query, world, kin.edge(Likes), kin.edge(Friends) },
      { "cannot stand inside", kin.none, kin.edge(Likes) },
      { "kin.order cannot stand inside", kin.on, x, kin.order(Mind.mood) },
      { "Likes", world.query, world, kin.up(Likes, Mind) },
      { "Likes", world.query, world, kin.via({ Parent, Likes }, Mind) },
      { "a path is an array", kin.via, {}, Mind },
      { "an entity or a variable", kin.target, Likes, "x" },
      { "an entity or a variable", kin.edge, Likes, false },
      { "kin.via or kin.up", kin.optional, kin.edge(Likes) },
      { "a variable's name", kin.var, 1 },
    } do
      raises(function()
        case[2](support.unpack(case, 3))
      end, case[1])
    end
  end)
end)
