-- `each` and `iter`, also while the world changes.
local kin = require "kin"
local support = require "spec.support"

local fails, pack = support.fails, support.pack

local walks = {
  each = function(query, fn)
    query:each(fn)
  end,
  iter = function(query, fn)
    for e, value in query:iter() do
      fn(e, value)
    end
  end,
}

for _, compile in ipairs { true, false } do
  describe(("walking a query with compile = %s"):format(compile), function()
    local N = 2100
    local world, Position, ids, query
    before_each(function()
      world = kin.world { compile = compile }
      Position = world:component("Position", { x = "f32" })
      world:tag("Frozen")
      ids = world:spawn_many(N, { Position = { x = support.counting(N) } })
      query = world:query(Position, kin.none("Frozen"))
    end)
    after_each(function()
      assert(world:validate())
    end)

    for name, walk in pairs(walks) do
      describe("by " .. name, function()
        -- The x of each entity that is visited.
        local function visit(fn)
          local seen = {}
          walk(query, function(e, position)
            seen[#seen + 1] = position.x
            fn(e, position)
          end)
          return seen
        end

        it("visits each match once, in order, and writes in place", function()
          local seen = visit(function(e, position)
            position.x = ids[position.x] == e and -1 or 0
          end)
          assert.same(support.counting(N), seen)
          assert.same({ -1, -1 }, { world:get(ids[1], Position.x), world:get(ids[N], Position.x) })
        end)

        it("nests", function()
          local pairs_seen, few = 0, world:query(kin.cluster(1))
          world:spawn_many(5, nil, { cluster = 1 })
          local function count()
            pairs_seen = pairs_seen + 1
          end
          walk(few, function()
            walk(few, count)
            walk(query, count)
          end)
          assert.equal(5 * (5 + N), pairs_seen)
        end)

        it("lets each entity destroy itself at once", function()
          local seen = visit(function(e)
            world:destroy(e)
            assert(not world:alive(e))
          end)
          assert.same({ N, 0 }, { #seen, world:count() })
        end)

        it("skips those that no longer match at their turn", function()
          local seen = visit(function(_, position)
            if position.x == 1 then
              world:destroy(ids[2])
              world:remove(ids[3], Position)
              world:set(ids[4], "Frozen", true)
              world:set(ids[N], "Frozen", true)
            end
          end)
          assert.same({ N - 4, 1, 5, N - 1 }, { #seen, seen[1], seen[2], seen[#seen] })
        end)

        it("visits those that stopped matching and match again", function()
          local seen = visit(function(_, position)
            if position.x == 1 then
              world:remove(ids[5], Position)
            elseif position.x == 3 then
              world:set(ids[5], Position.x, -5)
            end
          end)
          assert.same({ N, -5 }, { #seen, seen[5] })
        end)

        it("visits an entity that stopped matching, and matches again by its turn", function()
          for gap = 2, 12 do
            local seen = visit(function(_, position)
              local turn = position.x
              if turn % 16 == 1 and ids[turn + gap] then
                world:add(ids[turn + gap], "Frozen")
              elseif turn % 16 == gap and ids[turn + 1] then
                world:remove(ids[turn + 1], "Frozen")
              end
            end)
            assert.equal(N, #seen)
          end
        end)

        it("leaves out entities that are spawned meanwhile, also in a slot that is reused", function()
          world:set(ids[7], "Frozen", true)
          local seen = visit(function(_, position)
            if position.x == 1 then
              world:remove(ids[7], "Frozen")
              world:destroy(ids[5])
              world:spawn { Position = { x = -1 } }
              world:spawn_many(3000, { Position = { x = -1 } })
            end
          end)
          assert.same({ N - 2, 1 }, { #seen, support.sorted(seen)[1] })
        end)

        it("sees what an earlier turn wrote to a later entity", function()
          local turn = 0
          local seen = visit(function(_, position)
            turn = turn + 1
            if turn < N then
              world:set(ids[turn + 1], Position.x, position.x + 2)
            end
          end)
          assert.equal(2 * N - 1, seen[N])
        end)

        it("goes on when its type's fields change meanwhile", function()
          local seen = visit(function(_, position)
            if position.x == 1500 then
              world:component("Position", { a = "f64", x = "f32" })
            end
          end)
          assert.same(support.counting(N), seen)
        end)

        it("stops at an error, keeping what was done", function()
          local failure = {}
          local _, raised = pcall(visit, function(_, position)
            if position.x == 1500 then
              error(failure)
            end
            position.x = 0
          end)
          assert.equal(failure, raised)
          assert.same({ 0, 1500 }, { world:get(ids[1499], Position.x), world:get(ids[1500], Position.x) })
          assert.is_true(world:destroy(ids[1]))
        end)
      end)
    end

    it("passes each's further arguments, nils too", function()
      local last
      query:each(function(_, _, ...)
        last = pack(...)
      end, 1, nil, "three", nil)
      assert.same(pack(1, nil, "three", nil), last)
    end)

    it("blames the function's line for misuse inside each", function()
      local function misspell(_, position)
        position.y = 1
      end
      local line = debug.getinfo(misspell, "S").linedefined + 1
      fails(function()
        query:each(misspell)
      end, "iteration_spec.lua:" .. line .. ":", "Position", "y")
      support.raises(function()
        query:each("move")
      end, "each")
    end)

    it("stops endless recursion with an error, and forgets the walks that errors have left", function()
      for _, method in ipairs { "each", "each_chunk" } do
        local function recurse()
          query[method](query, recurse)
        end
        for _ = 1, 3 do
          local message = fails(recurse)
          assert(message:find("nested more than 100") or message:find("stack overflow"), message)
        end
      end
      for _ = 1, 300 do
        assert.equal(
          "stop",
          select(
            2,
            pcall(query.each, query, function()
              error("stop", 0)
            end)
          )
        )
      end
      world:clone(ids[1])
      assert.equal(N + 1, query:destroy())
    end)

    it("cannot yield inside each", function()
      local ok, message = coroutine.resume(coroutine.create(query.each), query, function()
        coroutine.yield()
      end)
      assert.is_false(ok)
      assert.matches("yield", message)
    end)

    it("holds no lock after a break from iter", function()
      for e in query:iter() do
        if e == ids[3] then
          break
        end
      end
      assert.equal(N, query:destroy())
    end)

    it("yields inside iter, while the world changes", function()
      local next_x = coroutine.wrap(function()
        for _, position in query:iter() do
          coroutine.yield(position.x)
        end
      end)
      assert.equal(1, next_x())
      world:destroy(ids[2])
      support.collect()
      assert.equal(3, next_x())
      query:destroy()
      assert.is_nil((next_x()))
    end)

    it("explains the path that each takes", function()
      local path = query:explain(function(_, position)
        position.x = position.x + 1
      end)
      assert.equal(compile and "vector" or "interpreted", path)
      assert.equal(1, world:get(ids[1], Position.x))
    end)
  end)
end
