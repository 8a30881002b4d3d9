-- Values that a reload would lose are kept aside, and return with a later one.
local Game = require "spec.reload.game"
local random = require "spec.support.random"
local support = require "spec.support"

describe("a reload", function()
  local game, world

  local function declare(fields, options)
    game:edit(("world:component('P', { %s }, { %s })"):format(fields, options or ""))
    assert(world:script("game.lua"))
  end

  before_each(function()
    game = Game.in_memory()
    world = game.world
  end)

  after_each(function()
    game:close()
  end)

  describe("that drops a field", function()
    it("keeps values of every type until the name is back", function()
      local fields = "n = 'i32', s = 'string', a = 'any', v = 'f32[2]', b = 'bool', e = 'entity'"
      declare(fields)
      local held = {}
      local e = world:spawn { P = { n = 7, s = "seven", a = held, v = { 1, 2 }, b = true, e = world:spawn() } }
      local before = world:dump(e)
      declare("other = 'u8'")
      assert.same({ P = { other = 0 } }, world:dump(e))
      declare("another = 'string'")
      declare(fields)
      assert.same(before, world:dump(e))
      assert.equal(held, world:get(e, "P").a)
    end)

    it("gives them only to entities that have had the component all along", function()
      declare("gold = 'i32'")
      local function rich()
        return world:spawn { P = { gold = 9 } }
      end
      local stays, readded, dies = rich(), rich(), rich()
      declare("glod = 'i32'")
      world:remove(readded, "P")
      world:add(readded, "P")
      world:destroy(dies)
      local newcomer, clone = world:spawn { P = {} }, world:clone(stays)
      world:set(stays, "P", { glod = 1 })
      declare("gold = 'i32'", "defaults = { gold = 2 }")
      for e, gold in pairs { [stays] = 9, [readded] = 2, [newcomer] = 2, [clone] = 2 } do
        assert.equal(gold, world:get(e, "P").gold)
      end
    end)

    it("keeps nothing if the version changes too, or outside a script", function()
      declare("x = 'i32', y = 'i32'")
      local e = world:spawn { P = { x = 1, y = 2 } }
      world:component("P", { x = "i32" })
      declare("z = 'i32'", "version = 1")
      declare("x = 'i32', y = 'i32'", "version = 1")
      assert.same({ x = 0, y = 0 }, world:dump(e).P)
    end)

    it("lets a later migrate override them", function()
      declare("x = 'i32', y = 'i32', z = 'i32'")
      local e = world:spawn { P = { x = 1, y = 2, z = 3 } }
      declare("z = 'i32'")
      declare("x = 'i32', y = 'i32', z = 'i32'", "version = 1, migrate = function(old) old.y = 20 return old end")
      assert.same({ x = 1, y = 20, z = 3 }, world:dump(e).P)
    end)

    it("converts them, and goes on keeping those that do not fit", function()
      declare("n = 'i32'")
      local small, large = world:spawn { P = { n = 5 } }, world:spawn { P = { n = 300 } }
      declare("")
      declare("n = 'u8'")
      assert.same({ 5, 0 }, { world:get(small, "P").n, world:get(large, "P").n })
      declare("n = 'i16'")
      assert.same({ 5, 300 }, { world:get(small, "P").n, world:get(large, "P").n })
    end)

    it("leaves them out of snapshots, and loses them in a load but not in one that fails", function()
      declare("x = 'f32', secret = 'string'")
      local e = world:spawn { P = { secret = "xyzzy" } }
      declare("x = 'f32'")
      local snapshot = world:save()
      assert.is_nil(snapshot:find("xyzzy"))
      assert.is_nil(world:load(snapshot:sub(1, -2)))
      declare("x = 'f32', secret = 'string'")
      assert.equal("xyzzy", world:get(e, "P").secret)
      declare("x = 'f32'")
      assert(world:load(snapshot))
      declare("x = 'f32', secret = 'string'")
      assert.equal("", world:get(e, "P").secret)
    end)

    it("loses them for the entities that are unloaded, and no others", function()
      declare("n = 'i32'")
      local near, far = world:spawn { P = { n = 1 } }, world:spawn({ P = { n = 2 } }, { cluster = 3 })
      declare("m = 'i32'")
      assert(world:load(assert(world:unload { cluster = 3 })))
      declare("n = 'i32'")
      assert.same({ 1, 0 }, { world:get(near, "P").n, world:get(far, "P").n })
    end)

    it("still has them after a reload that takes them back and then fails", function()
      declare("n = 'i32'")
      local e = world:spawn { P = { n = 4 } }
      declare("m = 'i32'")
      game:edit("world:component('P', { n = 'i32' }) error('typo')")
      game:reload_fails("typo")
      declare("n = 'i32'")
      assert.equal(4, world:get(e, "P").n)
    end)

    it("releases a kept object when its entity is destroyed", function()
      declare("a = 'any'")
      local watch = setmetatable({ {} }, { __mode = "v" })
      local e = world:spawn { P = { a = watch[1] } }
      declare("n = 'i32'")
      support.collect()
      assert.is_table(watch[1])
      world:destroy(e)
      support.collect()
      assert.is_nil(watch[1])
    end)
  end)

  describe("that changes a field's type", function()
    it("gives the precision back wherever the number is untouched", function()
      declare("x = 'f64', v = 'f64[2]', n = 'i32'")
      local values = { x = 0.1, v = { 0.1, 0.7 }, n = 2147483647 }
      local still, moved = world:spawn { P = values }, world:spawn { P = values }
      declare("x = 'f32', v = 'f32[2]', n = 'f32'")
      assert.are_not.equal(0.1, world:get(still, "P").x)
      local p = world:get(moved, "P")
      p.x, p.v[1], p.n = 0.5, 0.25, 8
      declare("x = 'f64', v = 'f64[2]', n = 'i32'")
      assert.same(values, world:dump(still).P)
      assert.same({ x = 0.5, v = { 0.25, 0.7 }, n = 8 }, world:dump(moved).P)
    end)

    it("still fails if a value does not fit", function()
      declare("x = 'f64'")
      local e = world:spawn { P = { x = 0.1 } }
      game:edit("world:component('P', { x = 'i32' })")
      game:reload_fails("P.x", "does not fit i32")
      assert.equal(0.1, world:get(e, "P").x)
    end)
  end)

  -- The model holds one exact value for each field name. Declaring the field as f32 only rounds what is read.
  it("loses no value in random drops, returns and changes of precision", function()
    local names = { "a", "b", "c" }
    random.for_seeds(3, function(rng)
      local model, entities, types = {}, {}, {}
      game:close()
      game = Game.in_memory()
      world = game.world
      declare("")
      for i = 1, 6 do
        entities[i] = world:spawn { P = {} }
        model[entities[i]] = {}
      end
      for _ = 1, 80 do
        local e, name = rng:pick(entities), rng:pick(names)
        if rng:chance(0.1) then
          world:remove(e, "P")
          world:add(e, "P")
          model[e] = {}
        elseif types[name] and rng:chance(0.7) then
          world:get(e, "P")[name] = rng:integer(1, 1e6) / 7 + 1e-3
          model[e][name] = world:get(e, "P")[name]
        end
        local fields = {}
        types[name] = rng:pick { "f32", "f64", false }
        for _, field in ipairs(names) do
          fields[#fields + 1] = types[field] and ("%s = %q"):format(field, types[field]) or nil
        end
        declare(table.concat(fields, ", "))
        for holder, values in pairs(model) do
          local expected, actual = values[name] or 0, types[name] and world:get(holder, "P")[name]
          assert(not actual or math.abs(actual - expected) <= (types[name] == "f32" and expected * 2 ^ -24 or 0))
        end
      end
    end)
  end)
end)
