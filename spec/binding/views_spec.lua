-- What refs, views, handles and columns do besides reading and writing numbers.
local kin = require "kin"
local support = require "spec.support"

for _, compile in ipairs { true, false } do
  describe(("with compile = %s,"):format(compile), function()
    local world, Label, a, b
    before_each(function()
      world = kin.world { threads = 1, compile = compile }
      Label = world:component("Label", { text = "string", size = "f32[2]", x = "f32" })
      world:object("Brain")
      world:buffer("Path", { x = "f32" })
      world:links("Friends", { inverse = "Friends" })
      a, b = support.unpack(world:spawn_many(2, { Label = {}, Brain = "calm", Path = { { x = 1 } }, Friends = {} }))
    end)
    after_each(function()
      assert(world:validate())
    end)

    it("refs and views are equal when they stand for the same place, and print it", function()
      for _, name in ipairs { "Label", "Path", "Friends" } do
        assert.is_true(world:get(a, name) == world:get(a, name))
        assert.is_false(world:get(a, name) == world:get(b, name))
        assert.equal(("%s of entity %.0f"):format(name, a), tostring(world:get(a, name)))
      end
      assert.same({ "Label", "Label.x" }, { tostring(Label), tostring(Label.x) })
      assert.matches("^kin world: ", tostring(world))
    end)

    it("a buffer's record can be replaced", function()
      local path = world:get(a, "Path")
      path[1] = { x = 5 }
      assert.same({ { x = 5 } }, path:to_table())
    end)

    it("a reserve before each add grows a list only now and then", function()
      local friends, growths = world:get(a, "Friends"), 0
      for _, e in ipairs(world:spawn_many(1000)) do
        local capacity = friends:capacity()
        friends:reserve(1)
        growths = growths + (friends:capacity() > capacity and 1 or 0)
        friends:add(e)
      end
      assert.is_true(growths < 25)
    end)

    it("add without a value keeps an existing object", function()
      assert.equal("calm", world:add(a, "Brain"))
    end)

    it("try_add leaves out the dead targets that the type would refuse", function()
      local friends, dead = world:get(a, "Friends"), support.dead(world)
      assert.same({ false, true }, { friends:try_add(dead), friends:try_add(dead, b) })
      assert.same({ b }, friends:to_table())
    end)

    it("columns write strings, arrays and objects", function()
      world:query(Label, "Brain"):each_chunk(function(n, ids, labels, brains)
        assert.same({ n, n }, { #ids, #labels.text })
        labels.text[2], labels.size[2], brains[2] = "bob", { 3, 4 }, brains[1] .. "er"
        support.raises(function()
          brains[1] = nil
        end, "any value but nil")
      end)
      assert.same({ text = "bob", size = { 3, 4 }, x = 0 }, kin.copy(world:get(b, Label)))
      assert.same({ "calm", "calmer" }, { world:get(a, "Brain"), world:get(b, "Brain") })
    end)

    it("walks over many chunks nest, grow, and go on after an error", function()
      local query, count = world:query("Brain"), 2
      local function visited(inner)
        local seen = {}
        query:each(function(e)
          seen[#seen + 1] = e
          if inner and #seen == 5 then
            assert.same(query:ids(), visited())
          end
        end)
        return seen
      end
      for _, clusters in ipairs { 20, 60 } do
        for cluster = 1, clusters do
          world:spawn({ Brain = 1 }, { cluster = cluster })
        end
        count = count + clusters
        assert.same({ count, query:ids() }, { query:count(), visited(true) })
        assert.is_false(pcall(query.each, query, error))
        assert.same(query:ids(), visited())
      end
    end)
  end)
end
