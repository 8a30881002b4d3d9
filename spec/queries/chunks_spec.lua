-- each_chunk and its columns.
local kin = require "kin"
local support = require "spec.support"

local fails = support.fails

for _, compile in ipairs { true, false } do
  describe(("each_chunk with compile = %s"):format(compile), function()
    local N = 1500
    local world, Position, ids, query
    before_each(function()
      world = kin.world { compile = compile }
      Position = world:component("Position", { x = "f32", steps = "u8" })
      world:tag("Frozen")
      ids = world:spawn_many(N, { Position = { x = support.counting(N) } })
      query = world:query(Position, kin.none("Frozen"))
    end)
    after_each(function()
      assert(world:validate())
    end)

    it("passes each run of adjacent matches, with its ids, columns and the further arguments", function()
      world:set(ids[3], "Frozen", true)
      local lengths, seen = {}, {}
      query:each_chunk(function(n, run, position, step)
        lengths[#lengths + 1] = n
        for i = 1, n do
          seen[#seen + 1] = run[i]
          position.x[i] = position.x[i] + step
        end
      end, 0.5)
      assert.same({ 2, 1021, N - 1024 }, lengths)
      assert.same(query:ids(), seen)
      assert.same(
        { 2.5, 3, N + 0.5 },
        { world:get(ids[2], Position.x), world:get(ids[3], Position.x), world:get(ids[N], Position.x) }
      )
    end)

    it("passes nil for an optional type that a run lacks", function()
      local Health = world:component("Health", { hp = "i32" })
      world:set(ids[2], Health.hp, 7)
      local runs = {}
      world:query(kin.optional(Health)):each_chunk(function(n, _, health)
        runs[#runs + 1] = { n, health and health.hp[1] }
      end)
      assert.same({ { 1 }, { 1, 7 }, { 1022 }, { N - 1024 } }, runs)
    end)

    it("checks bounds, values and field names", function()
      local before = support.state(world)
      query:each_chunk(function(n, run, position)
        for _, index in ipairs { 0, n + 1, 1.5, -1, 0 / 0, "1" } do
          support.raises(function()
            position.x[index] = 1
          end)
          support.raises(function()
            local _ = position.x[index]
          end)
        end
        support.raises(function()
          position.steps[1] = 256
        end, "steps")
        support.raises(function()
          local _ = position.step
        end, "step", "steps")
        support.raises(function()
          run[1] = 1
        end)
      end)
      assert.same(before, support.state(world))
    end)

    it("keeps kin.read columns read-only", function()
      fails(function()
        world:query(kin.read(Position)):each_chunk(function(_, _, position)
          position.x[1] = 0
        end)
      end, "read-only")
      assert.equal(1, world:get(ids[1], Position.x))
    end)

    it("refuses structural changes until it ends, even by an error", function()
      local spawn = world:spawner(Position.x)
      query:each_chunk(function(_, run)
        local changes = {
          { world.spawn, world },
          { spawn, 1 },
          { world.destroy, world, run[1] },
          { world.remove, world, run[1], Position },
          { world.set, world, run[1], "Frozen", true },
        }
        for _, change in ipairs(changes) do
          support.raises(function()
            change[1](support.unpack(change, 2))
          end, "structural")
        end
        world:set(run[1], Position.steps, 1)
      end)
      assert.same({ N, 1 }, { query:count(), world:get(ids[1], Position.steps) })
      assert.is_false(pcall(query.each_chunk, query, error))
      assert.is_true(world:destroy(ids[1]))
    end)

    it("invalidates its columns when the call returns", function()
      local kept
      query:each_chunk(function(_, run, position)
        kept = { run, position.x }
      end)
      query:destroy()
      for _, column in ipairs(kept) do
        support.raises(function()
          local _ = column[1]
        end)
      end
    end)

    if jit then
      it("gives the raw array, counted from 0", function()
        world:destroy(ids[1])
        query:each_chunk(function(n, _, position)
          local x = position.x:pointer()
          for i = 0, n - 1 do
            x[i] = -x[i]
          end
        end)
        assert.same({ -2, -N }, { world:get(ids[2], Position.x), world:get(ids[N], Position.x) })
      end)
    end
  end)
end
