-- Lua's own idioms on buffers, arrays and columns give the right result or a clear error, and never lose a record.
local kin = require "kin"
local random = require "spec.support.random"
local support = require "spec.support"

local function new_world()
  local world = kin.world { threads = 2 }
  world:buffer("Bag", { n = "i32", name = "string", rgb = "u8[3]" })
  world:component("Tint", { front = "f32[3]", back = "f32[3]" })
  world:links("Friends")
  return world
end

local function records(numbers)
  local list = {}
  for i, n in ipairs(numbers) do
    list[i] = { n = n, name = "item " .. n, rgb = { n % 256, 0, 1 } }
  end
  return list
end

-- Each of these calls `fn(e, bag, tint, other)` once. `other` is a second entity that `fn` may look up and write.
local PLACES = {
  ["on the main thread"] = function(world, e, other, fn)
    fn(e, world:get(e, "Bag"), world:get(e, "Tint"), other)
  end,
  ["inside each"] = function(world, _, other, fn)
    world:query("Bag", "Tint", kin.all("Friends")):each(fn, other)
  end,
  ["in a job"] = function(world, _, other, fn)
    local query = world:query("Bag", "Tint", kin.all("Friends"))
    query:schedule(fn, { args = { other }, writes = { "Bag", "Tint" } }):complete()
  end,
}

for place, run_there in pairs(PLACES) do
  describe(place, function()
    local world, e, other

    before_each(function()
      world = new_world()
      local tint = { front = { 1, 2, 3 }, back = { 4, 5, 6 } }
      e = world:spawn { Bag = records { 1, 2, 3 }, Tint = tint, Friends = {} }
      other = world:spawn { Bag = records { 7, 8 }, Tint = { front = { 7, 8, 9 } } }
    end)

    after_each(function()
      assert(world:validate())
      world:close()
    end)

    local function run(fn)
      run_there(world, e, other, fn)
    end

    local function expect(entity, numbers)
      assert.same(records(numbers), world:get(entity, "Bag"):to_table())
    end

    it("two records of a buffer swap", function()
      run(function(_, bag)
        bag[1], bag[3] = bag[3], bag[1]
      end)
      expect(e, { 3, 2, 1 })
    end)

    it("records of two buffers swap", function()
      run(function(_, bag, _, second)
        local theirs = world:get(second, "Bag")
        bag[1], theirs[2] = theirs[2], bag[1]
      end)
      expect(e, { 8, 2, 3 })
      expect(other, { 7, 1 })
    end)

    it("records rotate through a local, however often its position is assigned meanwhile", function()
      run(function(_, bag)
        local first = bag[1]
        bag[1] = bag[3]
        bag[1] = bag[2]
        bag[2] = bag[3]
        bag[3] = first
        bag:push(first)
      end)
      expect(e, { 2, 3, 1, 1 })
    end)

    it("a plain assignment copies, and a ref goes on reading its position", function()
      run(function(_, bag)
        local first = bag[1]
        bag[1] = bag[2]
        assert(first.n == 2 and bag[2].n == 2)
        bag[2].n = 5
        bag[3] = bag[1]
        bag[2].n = 2
      end)
      expect(e, { 2, 2, 2 })
    end)

    it("a ref gives what was written through it before its position was assigned", function()
      run(function(_, bag)
        local first = bag[1]
        first.n, first.name, first.rgb[1] = 9, "item 9", 9
        bag[1], bag[2] = bag[2], first
      end)
      expect(e, { 2, 9, 3 })
    end)

    it("a hot loop of swaps loses nothing", function()
      run(function(_, bag, tint)
        for _ = 1, 301 do
          bag[1], bag[2] = bag[2], bag[1]
          tint.front, tint.back = tint.back, tint.front
        end
      end)
      expect(e, { 2, 1, 3 })
      assert.same({ front = { 4, 5, 6 }, back = { 1, 2, 3 } }, kin.copy(world:get(e, "Tint")))
    end)

    it("arrays swap between fields, entities and records, and through world:set", function()
      local Back = world:type("Tint").back
      run(function(self, bag, tint, second)
        local theirs = world:get(second, "Tint")
        tint.front, theirs.front = theirs.front, tint.front
        bag[1].rgb, bag[2].rgb = bag[2].rgb, bag[1].rgb
        local back = world:get(self, Back)
        world:set(self, Back, theirs.back)
        world:set(second, Back, back)
      end)
      assert.same({ front = { 7, 8, 9 }, back = { 0, 0, 0 } }, kin.copy(world:get(e, "Tint")))
      assert.same({ front = { 1, 2, 3 }, back = { 4, 5, 6 } }, kin.copy(world:get(other, "Tint")))
      local bag = world:get(e, "Bag")
      assert.same({ 2, 1 }, { bag[1].rgb[1], bag[2].rgb[1] })
    end)

    it("an array reads as nil just past its end, and nowhere else", function()
      run(function(_, bag, tint)
        assert(tint.front[4] == nil and bag[1].rgb[4] == nil)
        for _, index in ipairs { 0, 5, 3.5 } do
          assert(not pcall(function()
            return tint.front[index]
          end))
        end
        assert(not pcall(function()
          tint.front[4] = 1
        end))
      end)
    end)

    it("the table library either does its work or changes nothing", function()
      local before = support.state(world)
      local function by_n(a, b)
        return a.n > b.n
      end
      run(function(_, bag, tint)
        assert(not pcall(table.sort, bag, by_n))
        for _, view in ipairs { bag, tint.front } do
          assert(not pcall(table.remove, view, 1))
          assert(not pcall(table.remove, view))
          assert(not pcall(table.insert, view, 1, view[2]))
          assert(not pcall(table.insert, view, view[2]))
        end
      end)
      assert.same(before, support.state(world))
    end)

    if not jit then
      it("ipairs, table.move and a sort of numbers work", function()
        run(function(_, bag, tint)
          local sum = 0
          for _, value in ipairs(tint.back) do
            sum = sum + value
          end
          tint.back[1] = sum
          table.sort(tint.back)
          table.move(tint.front, 1, 2, 2, tint.front)
          table.move(bag, 1, 2, 2)
        end)
        expect(e, { 1, 1, 2 })
        assert.same({ front = { 1, 1, 2 }, back = { 5, 6, 15 } }, kin.copy(world:get(e, "Tint")))
      end)
    end
  end)
end

describe("a buffer", function()
  local world

  before_each(function()
    world = new_world()
  end)

  after_each(function()
    world:close()
  end)

  it("ends as a table does that is given the same random assignments", function()
    random.for_seeds(2, function(rng)
      local plain = { records(support.counting(20)), records { 21, 22, 23 } }
      local bags, kept_plain, kept = {}, {}, {}
      for i, list in ipairs(plain) do
        bags[i] = world:add(world:spawn(), "Bag", list)
      end
      for _ = 1, 2000 do
        local a, b = rng:integer(1, 2), rng:integer(1, 2)
        local i, j, pocket = rng:integer(1, #plain[a]), rng:integer(1, #plain[b]), rng:integer(1, 4)
        if rng:chance(0.8) then
          plain[a][i], plain[b][j] = plain[b][j], plain[a][i]
          bags[a][i], bags[b][j] = bags[b][j], bags[a][i]
        elseif kept[pocket] then
          plain[a][i], kept_plain[pocket] = kept_plain[pocket], plain[a][i]
          bags[a][i], kept[pocket] = kept[pocket], bags[a][i]
        else
          kept_plain[pocket], kept[pocket] = plain[a][i], bags[a][i]
        end
      end
      assert.same(plain, { bags[1]:to_table(), bags[2]:to_table() })
    end)
  end)

  it("of any length can be rearranged through an array of its refs", function()
    local count = 20000
    local bag, refs = world:add(world:spawn(), "Bag", records(support.counting(count))), {}
    for i = 1, count do
      refs[count + 1 - i] = bag[i]
    end
    for i = 1, count do
      bag[i] = refs[i]
    end
    for i = 1, count do
      assert(bag[i].n == count + 1 - i and bag[i].name == "item " .. count + 1 - i)
    end
  end)

  it("keeps the objects of swapped records, and a nil where the default is not", function()
    world:buffer("Slots", { thing = "any" }, { defaults = { thing = "default" } })
    local sword = {}
    local slots = world:add(world:spawn(), "Slots", { { thing = sword }, {} })
    slots[2].thing = nil
    slots[1], slots[2] = slots[2], slots[1]
    assert.is_nil(slots[1].thing)
    assert.equal(sword, slots[2].thing)
    slots[1], slots[2] = slots[2], slots[1]
    assert.equal(sword, slots[1].thing)
    assert.is_nil(slots[2].thing)
  end)

  it("keeps an overwritten object through collections, and releases it after a structural change", function()
    world:buffer("Slots", { thing = "any" })
    local slots = world:add(world:spawn(), "Slots")
    local weak = support.overwrite_behind_ref(slots)
    world:spawn()
    support.collect()
    assert.same({}, weak)
  end)

  it("gives a command the record that a ref had", function()
    local e, commands = world:spawn { Bag = records { 1, 2 } }, world:commands()
    local bag = world:get(e, "Bag")
    local first = bag[1]
    bag[1] = bag[2]
    commands:set(e, "Bag", { bag[1], first })
    commands:playback()
    assert.same(records { 2, 1 }, bag:to_table())
  end)

  it("refuses a ref that was overwritten very long ago, but not one that never was", function()
    local bag = world:add(world:spawn(), "Bag", records { 1, 2, 3 })
    local stale, template = bag[1], bag[2]
    for _ = 1, 20000 do
      bag[1] = template
    end
    support.refuses(world, function()
      bag[3] = stale
    end, "too long ago", "kin.copy")
    assert.same(records { 2, 2, 3 }, bag:to_table())
  end)

  it("says what to use in place of table.sort", function()
    local bag = world:add(world:spawn(), "Bag", records { 2, 1 })
    support.fails(function()
      table.sort(bag, function(a, b)
        return a.n < b.n
      end)
    end, jit and "table expected" or "table.sort cannot change a buffer")
  end)
end)

describe("swaps over many entities and frames", function()
  for _, compile in ipairs { true, false } do
    it("give the same with compile = " .. tostring(compile), function()
      local world = kin.world { threads = 2, compile = compile }
      local Tint = world:component("Tint", { front = "f32[2]", back = "f32[2]" })
      world:buffer("Bag", { n = "i32" })
      local ids =
        world:spawn_many(300, { Tint = { front = { 1, 2 }, back = { 3, 4 } }, Bag = { { n = 1 }, { n = 2 } } })
      local function swap(_, tint, bag)
        tint.front, tint.back = tint.back, tint.front
        bag[1], bag[2] = bag[2], bag[1]
        assert(tint.front[3] == nil)
      end
      local query = world:query(Tint, "Bag")
      for _ = 1, 11 do
        query:each(swap)
        query:each_parallel(swap)
        for e, tint, bag in query:iter() do
          swap(e, tint, bag)
        end
      end
      for _, e in ipairs(ids) do
        assert.same({ Tint = { front = { 3, 4 }, back = { 1, 2 } }, Bag = { { n = 2 }, { n = 1 } } }, world:dump(e))
      end
      world:close()
    end)
  end
end)

describe("the other views", function()
  it("let a kin.array end in nil, and keep table.remove off it", function()
    local array = kin.array("i32", 2)
    array[1], array[2] = 5, 6
    assert.is_nil(array[3])
    assert.is_false(pcall(table.remove, array, 1))
    support.raises(function()
      return array[4]
    end, "out of range")
    assert.same({ 5, 6 }, { array[1], array[2] })
  end)

  it("swap the arrays of a column, and keep the table library off columns and lists", function()
    local world = new_world()
    local a, b = world:spawn { Tint = { front = { 2, 2, 2 } } }, world:spawn { Tint = { front = { 1, 1, 1 } } }
    local friends = world:add(world:spawn(), "Friends", { b, a })
    world:query("Tint"):each_chunk(function(_, ids, tint)
      assert.is_false(pcall(table.remove, tint.front, 1))
      assert.is_false(pcall(table.sort, tint.front, function(left, right)
        return left[1] < right[1]
      end))
      tint.front[1], tint.front[2] = tint.front[2], tint.front[1]
      if not jit then
        local seen = {}
        for i, id in ipairs(ids) do
          seen[i] = id
        end
        assert.same({ a, b }, seen)
      end
    end)
    assert.same({ 1, 2 }, { world:get(a, "Tint").front[1], world:get(b, "Tint").front[1] })
    assert.is_false(pcall(table.sort, friends))
    assert.is_false(pcall(table.remove, friends, 1))
    assert.same({ b, a }, friends:to_table())
  end)
end)
