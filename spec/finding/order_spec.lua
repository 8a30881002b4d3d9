-- Queries that visit their matches in the order of keys.
local kin = require "kin"
local random = require "spec.support.random"
local support = require "spec.support"

describe("an ordered query", function()
  local world, Key, Parent

  before_each(function()
    world = kin.world { threads = 2 }
    Key = world:component("Key", { y = "f32", rank = "i32", name = "string", mood = { "sad", "calm", "glad" } })
    Parent = world:link("Parent", { acyclic = true })
  end)

  after_each(function()
    assert(world:validate())
    world:close()
  end)

  local function spawn_all(field, values)
    local ids = {}
    for i, value in ipairs(values) do
      ids[i] = world:spawn { Key = { [field] = value } }
    end
    return ids
  end

  local function picked(ids, positions)
    local result = {}
    for i, position in ipairs(positions) do
      result[i] = ids[position]
    end
    return result
  end

  it("puts NaN last in both directions, and keeps ties in query order", function()
    local ids = spawn_all("y", { 0 / 0, 0, 1 / 0, -1, -1 / math.huge, -(0 / 0), 2, -1 / 0 })
    world:spawn()
    assert.same(picked(ids, { 8, 4, 2, 5, 7, 3, 1, 6 }), world:query(kin.order(Key.y)):ids())
    assert.same(picked(ids, { 3, 7, 2, 5, 4, 8, 1, 6 }), world:query(kin.order(kin.descending(Key.y))):ids())
    assert.equal(ids[8], world:query(kin.order(kin.descending(kin.descending(Key.y)))):first())
    assert.equal(8, world:query(kin.order(Key.y)):count())
  end)

  it("orders enums as declared and strings by their bytes", function()
    local ids = spawn_all("mood", { "glad", "sad", "calm" })
    assert.same(picked(ids, { 2, 3, 1 }), world:query(kin.order(Key.mood)):ids())
    world:query():destroy()
    ids = spawn_all("name", { "é", "a\0", "", "a", "Z", "long prefix b", "long prefix a" })
    assert.same(picked(ids, { 3, 5, 4, 2, 7, 6, 1 }), world:query(kin.order(Key.name)):ids())
  end)

  it("visits roots first by depth, at any depth", function()
    local ids = world:spawn_many(5000, {})
    local reversed = {}
    for i = 1, #ids do
      reversed[i] = ids[#ids + 1 - i]
      world:set(ids[i], Parent, ids[i + 1])
    end
    assert.same(reversed, world:query(kin.order(kin.depth(Parent))):ids())
    assert.same(ids, world:query(kin.order(kin.descending(kin.depth "Parent"))):ids())
    world:destroy(ids[2])
    assert.same({ ids[1], ids[5000] }, { support.unpack(world:query(kin.order(kin.depth(Parent))):ids(), 1, 2) })
  end)

  it("agrees with a plain sort for every type of key", function()
    local limits = { i8 = 2 ^ 7, i16 = 2 ^ 15, i32 = 2 ^ 31, i64 = 2 ^ 52, f32 = 2 ^ 20, f64 = 2 ^ 52 }
    local names, fields = { "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "string" }, {}
    for _, name in ipairs(names) do
      fields[name] = name
    end
    local All = world:component("All", fields)
    random.for_seeds(20, function(rng, seed)
      world:query():destroy()
      local keys, terms, rows = {}, {}, {}
      for i = 1, rng:integer(1, 3) do
        keys[i] = { name = i == 1 and names[seed % #names + 1] or rng:pick(names), descending = rng:chance(0.5) }
        terms[i] = keys[i].descending and kin.descending(All[keys[i].name]) or All[keys[i].name]
      end
      local steps = rng:pick { 3, 100, 2 ^ 30 }
      for i = 1, rng:pick { 20, 200, 1200 } do
        rows[i] = {}
        for _, key in ipairs(keys) do
          local unit, limit = rng:next() % steps / steps, limits[key.name]
          local value = limit and (2 * unit - 1) * limit or unit * 2 ^ (tonumber(key.name:sub(2)) or 20)
          rows[i][key.name] = key.name == "string" and ("%.0f"):format(value) or math.floor(value)
        end
        rows[i].e = world:spawn { All = rows[i] }
      end
      table.sort(rows, function(a, b)
        for _, key in ipairs(keys) do
          if a[key.name] ~= b[key.name] then
            return (a[key.name] < b[key.name]) ~= key.descending
          end
        end
        return a.e % 2 ^ 26 < b.e % 2 ^ 26
      end)
      for i, e in ipairs(world:query(kin.order(support.unpack(terms))):ids()) do
        assert(e == rows[i].e, "the order differs at " .. i)
      end
    end)
  end)

  it("gives the same results in each, iter, systems and jobs, compiled or not", function()
    local function play(compile, way)
      local other = kin.world { compile = compile, threads = 2 }
      local Unit = other:component("Unit", { y = "f32", rank = "f64" })
      for i = 1, 3000 do
        other:spawn { Unit = { y = i * 37 % 1009 } }
      end
      local counter = kin.array("f64", 1)
      local function number(_, unit)
        counter[1] = counter[1] + 1
        unit.rank, unit.y = unit.rank * 7 + counter[1], -unit.y
      end
      local terms = { Unit, kin.order(Unit.y) }
      local q = other:query(support.unpack(terms))
      other:system("number", { query = terms, each = number })
      for _ = 1, 4 do
        if way == "each" then
          q:each(number)
        elseif way == "system" then
          other:update(0)
        elseif way == "job" then
          q:schedule(number, { writes = { counter } }):complete()
        else
          for e, unit in q:iter() do
            number(e, unit)
          end
        end
      end
      local ranks = {}
      for _, unit in other:query(Unit):iter() do
        ranks[#ranks + 1] = ("%.0f"):format(unit.rank)
      end
      other:close()
      return table.concat(ranks, " ")
    end
    local expected = play(false, "iter")
    for _, way in ipairs { "each", "system", "job" } do
      assert(expected == play(true, way), way)
    end
    assert(expected == play(false, "each"))
  end)

  it("runs on a compiled tier", function()
    spawn_all("rank", support.counting(2000))
    local total = 0
    local function add(_, key)
      total = total + key.rank
    end
    local q = world:query(kin.read(Key), kin.order(kin.descending(Key.rank)))
    assert.is_not.equal("interpreted", (q:explain(add)))
    q:each(add)
    assert.equal(2001000, total)
    assert.matches("sort the rows by descending Key.rank", q:plan(), 1, true)
  end)

  it("keeps the order of its start, and skips what stops matching", function()
    local ids, seen = spawn_all("rank", { 4, 3, 2, 1 }), {}
    world:query(kin.order(Key.rank)):each(function(e)
      seen[#seen + 1] = e
      world:set(ids[1], Key.rank, -5)
      world:remove(ids[3], Key)
      world:spawn { Key = { rank = 2 } }
    end)
    assert.same(picked(ids, { 4, 2, 1 }), seen)
  end)

  it("orders bulk changes", function()
    local ids, log = spawn_all("rank", { 2, 3, 1 }), {}
    local Mark = world:tag("Mark", support.logging(log, "Mark"))
    local q = world:query(kin.order(Key.rank))
    local function noted()
      local entities = {}
      for i, entry in ipairs(support.take(log)) do
        entities[i] = entry[3]
      end
      return entities
    end
    q:add(Mark)
    assert.same(picked(ids, { 3, 1, 2 }), noted())
    assert.equal(3, q:destroy())
    assert.same(picked(ids, { 3, 1, 2 }), noted())
  end)

  it("combines with joins, changes and hiding", function()
    local Likes, Paused = world:links("Likes"), world:tag("Paused", { hides = true })
    local a, b, c = support.unpack(spawn_all("rank", { 3, 2, 1 }))
    world:set(a, Likes, { b, c })
    world:set(b, Likes, { a })
    local friend, rows = kin.var "friend", {}
    for e, other in world:query(friend, kin.target(Likes, friend), kin.order(Key.rank)):iter() do
      rows[#rows + 1] = { e, other }
    end
    assert.same({ { b, a }, { a, b }, { a, c } }, rows)
    local changed = world:query(kin.changed(Key), kin.order(Key.rank))
    assert.same({ { c, b, a }, {} }, { changed:ids(), changed:ids() })
    world:add(b, Paused)
    world:query(Key, kin.optional(Paused)):each(function(_, key)
      key.y = 1
    end)
    assert.same({ c, a }, changed:ids())
    assert.same({ b }, changed:left())
  end)

  it("waits for a job that writes its key", function()
    local ids = spawn_all("rank", { 1, 2, 3 })
    local function negate(_, key)
      key.rank = -key.rank
    end
    world:query(Key):schedule(negate)
    assert.same(picked(ids, { 3, 2, 1 }), world:query(kin.order(Key.rank)):ids())
    local first = kin.array("f64", 1)
    world:query(Key):schedule(negate)
    local job = world:query(kin.order(Key.rank)):schedule(function(e)
      first[1] = first[1] == 0 and e or first[1]
    end, { writes = { first } })
    job:complete()
    assert.equal(ids[1], first[1])
  end)

  it("follows a key whose type changes, and says when the key is gone", function()
    local ids = spawn_all("rank", { 2, 1 })
    local q, by_depth = world:query(kin.order(Key.rank)), world:query(kin.order(kin.depth(Parent)))
    world:component("Key", { rank = "f64" })
    assert.same({ ids[2], ids[1] }, q:ids())
    world:component("Key", { y = "f32" })
    support.raises(function()
      q:ids()
    end, "Key", "rank")
    world:link("Parent")
    support.raises(function()
      by_depth:each(print)
    end, "acyclic")
  end)

  it("refuses other keys, each_chunk and parallel jobs", function()
    local Odd = world:component("Odd", { on = "bool", data = "any", many = "f32[2]" })
    local Path = world:buffer("Path", { x = "f32" })
    local function refused(text, ...)
      local keys = { ... }
      support.raises(function()
        world:query(kin.order(support.unpack(keys)))
      end, text)
    end
    refused("Odd.data", Odd.data)
    refused("Odd.many", Odd.many)
    refused("Odd.on", Odd.on)
    refused("Path.x", Path.x)
    refused("key", Key)
    refused("key")
    refused("acyclic", kin.depth(world:link("Next")))
    refused("Kids", kin.depth(world:links("Kids", { acyclic = true })))
    for _, term in ipairs { kin.depth(Parent), kin.descending(Key.y) } do
      support.raises(function()
        world:query(term)
      end, "kin.order")
    end
    support.raises(function()
      world:query(kin.none(kin.order(Key.y)))
    end, "order")
    local q = world:query(Key, kin.order(Key.y))
    support.raises(function()
      q:each_chunk(print)
    end, "order")
    support.raises(function()
      q:schedule(function() end, { parallel = true })
    end, "order")
    support.raises(function()
      world:system("sorted", { query = { Key, kin.order(Key.y) }, parallel = true, each = function() end })
    end, "order")
  end)
end)
