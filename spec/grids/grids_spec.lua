-- Declaring and updating grids, and how they meet loops, jobs, loads and reloads.
local kin = require "kin"
local support = require "spec.support"

local function list(...)
  local ids = {}
  for e in ... do
    ids[#ids + 1] = e
  end
  return support.sorted(ids)
end

describe("a grid", function()
  local world, At, grid, ids

  local function open(options)
    world = kin.world(options or { threads = 2 })
    At = world:component("At", { x = "f32", y = "f32", name = "string", m = "f32[2]" })
    grid = world:grid("space", { x = At.x, y = At.y, cell = 2 })
    ids = world:spawn_many(5, { At = { x = { 0, 1, 2, 3, 4 } } })
    grid:update()
  end

  local function everything(of)
    return list((of or grid):near(0, 0, math.huge))
  end

  before_each(open)

  after_each(function()
    world:close()
  end)

  it("notes each entity of any query once", function()
    local x, Likes = kin.var "x", world:links("Likes", { fields = { value = "f32" } })
    for _, pair in ipairs { { 4, 1 }, { 4, 2 }, { 2, 1 } } do
      world:relate(ids[pair[1]], Likes, ids[pair[2]])
    end
    world:set(ids[2], At.name, "two")
    local function noted(...)
      local own = world:grid("own", { x = At.x, y = At.y, cell = 1, query = { ... } })
      own:update()
      return everything(own)
    end
    assert.same({ ids[2], ids[4] }, noted(kin.edge(Likes)))
    assert.same({ ids[2], ids[4] }, noted(x, kin.target(Likes, x), kin.order(kin.descending(At.x))))
    assert.same({ ids[4] }, noted(kin.edge(Likes, x), kin.on(x, kin.where(At.name, "two"))))
    assert.same({ ids[2] }, noted(kin.where(At.name, "two")))
    world:add(ids[4], world:tag("Asleep", { hides = { "Likes" } }))
    assert.same({ ids[3], ids[5] }, noted())
    assert.same(support.sorted(ids), noted(kin.optional "Asleep"))
    assert.error_matches(function()
      noted(kin.changed(At))
    end, "cannot use changed")
  end)

  it("is updated by a native system, in pre_update or where the options say", function()
    local late = world:grid("late", { x = At.x, y = At.y, cell = 1, phase = "update", after = "move" })
    local early = world:grid("early", { x = At.x, y = At.y, cell = 1, phase = "update", before = { "move" } })
    -- stylua: ignore
    world:system("move", { query = { At }, each = function(_, at) at.y = at.y + 10 end })
    assert.same({}, everything(late))
    world:update(1)
    assert.same({ ids[1], 0 }, { grid:nearest(0, 0, 99) })
    assert.same({ ids[1], 0 }, { early:nearest(0, 0, 99) })
    assert.same({ ids[1], 100 }, { late:nearest(0, 0, 99) })
    local system = world:stats().systems.space
    assert.same({ "pre_update", "native" }, { system.phase, system.path })
    world:enable("space", false)
    world:update(1)
    assert.same({ ids[1], 0 }, { grid:nearest(0, 0, 99) })
  end)

  it("notes the matches of its query that have the fields, of any number type", function()
    local Floor, Mark = world:component("Floor", { level = "u8" }), world:tag("Mark")
    world:set(ids[2], Floor.level, 200)
    world:set(ids[3], Floor.level, 1)
    world:add(ids[3], Mark)
    for _, query in ipairs { { kin.none(Mark) }, world:query(kin.none(Mark)) } do
      local tower = world:grid("tower", { x = At.x, y = At.y, z = Floor.level, cell = 1, query = query })
      tower:update()
      assert.same({ ids[2], 200 * 200 + 1 }, { tower:nearest(0, 0, 0, math.huge) })
      assert.same({ ids[2] }, list(tower:within(9, 9, 255, -9, -9, 0)))
    end
  end)

  it("skips entities that die or are unloaded, before a loop or during it", function()
    local far = world:spawn({ At = { x = 9 } }, { cluster = 1 })
    grid:update()
    local saved = world:unload { cluster = 1 }
    assert.same(ids, everything())
    assert(world:load(saved))
    assert.equal(far, grid:nearest(9, 0, 0))
    local visits = 0
    for _ in grid:near(0, 0, 99) do
      visits = visits + 1
      world:query(At):destroy()
      world:spawn_many(6, { At = {} })
    end
    assert.equal(1, visits)
    assert.is_nil(grid:nearest(0, 0, 99))
  end)

  it("nests its loops, which keep what they found through updates, breaks and yields", function()
    local visited = {}
    local walk = coroutine.wrap(function()
      for e in grid:within(0, 0, 4, 0) do
        coroutine.yield(e)
      end
    end)
    for e in grid:near(0, 0, 99) do
      assert.equal(e, walk())
      world:set(e, At.x, 1000)
      grid:update()
      for other in grid:near(1000, 0, 0) do
        if other == e then
          visited[#visited + 1] = other
          break
        end
      end
    end
    assert.same(ids, support.sorted(visited))
  end)

  it("is updated by a whole-world load, before on_load, and its loops end there", function()
    local saved, seen, visits = world:save(), nil, 0
    world:observe(At, {
      on_load = function()
        seen = everything()
      end,
    })
    world:destroy(ids[1])
    world:spawn { At = {} }
    grid:update()
    for _ in grid:near(0, 0, 99) do
      visits = visits + 1
      assert(world:load(saved))
    end
    assert.equal(1, visits)
    assert.same(ids, seen)
    assert.same(ids, everything())
  end)

  it("works in jobs that write the positions, and waits for them", function()
    local function results(threads, compile)
      world:close()
      open { threads = threads, compile = compile }
      world:spawn_many(300, { At = { x = support.counting(300), y = 1 } })
      grid:update()
      local query, space = world:query(At), grid
      for _ = 1, 3 do
        query:schedule(function(e, at, given)
          local push = 0
          for other, d2 in space:near(at.x, at.y, 3) do
            push = push + (other == e and 0 or d2)
          end
          for _ in given:within(at.x, 0, at.x + 2, 9) do
            push = push + 1
          end
          at.y = (push + (select(2, space:nearest(at.x, at.y, 9, e)) or 0)) % 4
        end, { parallel = true, min_per_thread = 16, args = { grid } })
        grid:update()
      end
      world:complete()
      assert(select(2, grid:nearest(50, 0, 0.5)) ~= 1)
      return support.state(world)
    end
    local expected = results(1, false)
    assert.same(expected, results(1, true))
    assert.same(expected, results(3, true))
  end)

  it("is not updated by a job, nor sent to another world's", function()
    local space, other = grid, kin.world { threads = 1 }
    -- stylua: ignore start
    support.fails(function() world:query():schedule(function() space:update() end):complete() end, "job cannot update")
    support.fails(function() other:query():schedule(function() space:near(0, 0, 1) end) end, "of another world")
    -- stylua: ignore end
    other:close()
  end)

  it("keeps its identity and notes when it is declared again, and ends with its system", function()
    local Mark = world:tag("Mark")
    assert.equal(grid, world:grid("space", { x = At.y, y = At.x, cell = 7, query = { Mark } }))
    assert.equal(grid, world:grid("space"))
    assert.equal("grid space", tostring(grid))
    assert.same(ids, everything())
    grid:update()
    assert.same({}, everything())
    -- stylua: ignore
    local endings = {
      function() world:remove_system("space") end,
      function() world:system("space", { update = function() end }) end,
      function() world:grid("space", { x = At.x, y = At.y, z = At.y, cell = 1 }) end,
    }
    for _, finish in ipairs(endings) do
      assert.equal(grid, world:grid("space", { x = At.x, y = At.y, cell = 1 }))
      assert.equal("native", world:stats().systems.space.path)
      finish()
      -- stylua: ignore start
      support.raises(function() grid:near(0, 0, 1) end, "grid:near", "'space' is gone")
      support.raises(function() grid:nearest(0, 0, 1) end, "'space' is gone")
      support.raises(function() grid:update() end, "'space' is gone")
      -- stylua: ignore end
    end
  end)

  it("follows a field that changes its type, and names one that is gone", function()
    world:component("At", { x = "f64", y = "i16" })
    world:set(ids[1], "At", { x = 0.1, y = -3 })
    grid:update()
    assert.same({ ids[1], 0 }, { grid:nearest(0.1, -3, 0) })
    world:component("At", { x = "f64" })
    -- stylua: ignore start
    support.raises(function() grid:update() end, "At no longer has a number field 'y'")
    support.fails(function() world:update(1) end, "space", "At no longer has a number field 'y'")
    assert.same(ids, everything())
    assert(world:load(world:save()))
    support.raises(function() grid:near(0, 0, 1) end, "the last load could not update")
    -- stylua: ignore end
  end)

  it("follows its script through reloads that succeed, fail and drop it", function()
    local path = os.tmpname()
    local function write(options, rest)
      local file = assert(io.open(path, "w"))
      local call = options and ("world:grid('own', { x = At.x, y = At.y, cell = 1, %s })"):format(options) or ""
      file:write(
        "return function(world) local At, Mark = world:type('At'), world:tag('Mark') ",
        call,
        rest or "",
        " end"
      )
      file:close()
    end
    finally(function()
      os.remove(path)
    end)
    write ""
    world:script(path)
    local own = world:grid("own")
    world:add(ids[2], "Mark")
    write("query = { Mark }", " error('no')")
    assert.falsy(world:reload())
    world:update(1)
    assert.same(ids, everything(own))
    write "query = { Mark }"
    assert(world:reload())
    assert.same(ids, everything(own))
    world:update(1)
    assert.same({ ids[2] }, everything(own))
    write()
    assert(world:reload())
    -- stylua: ignore
    support.raises(function() own:update() end, "'own' is gone")
  end)

  it("counts against memory_limit, keeps its notes when memory runs out, and is steady", function()
    support.assert_steady(world, grid.update, grid)
    world:close()
    open { threads = 1, memory_limit = 2 ^ 20 }
    world:component("Small", { x = "u8" })
    local Small = world:type("Small")
    local small = world:grid("small", { x = Small.x, y = Small.x, cell = 1 })
    world:add(ids[1], Small)
    small:update()
    world:spawn_many(45000, { Small = {} })
    -- stylua: ignore
    support.raises(function() small:update() end, "memory")
    assert.same({ ids[1] }, everything(small))
  end)

  it("refuses misuse at the caller's line", function()
    local Path = world:buffer("Path", { x = "f32" })
    local foreign = kin.world():component("At", { x = "f32" })
    local function declaring(changes)
      local options = { x = At.x, y = At.y, cell = 1 }
      for key, value in pairs(changes) do
        options[key] = value or nil
      end
      return function()
        world:grid("bad", options)
      end
    end
    -- stylua: ignore
    local cases = {
      { declaring { y = false }, "'y' must be a field, such as Position.y, not nil" },
      { declaring { x = At }, "'x' must be a field" },
      { declaring { z = At.name }, "`z` must be a component's field that holds one number" },
      { declaring { x = At.m }, "`x` must be" },
      { declaring { x = Path.x }, "`x` must be" },
      { declaring { x = foreign.x }, "another world" },
      { declaring { cell = false }, "'cell' is required" },
      { declaring { cell = 0 }, "positive, finite" },
      { declaring { cell = 0 / 0 }, "positive, finite" },
      { declaring { cell = math.huge }, "positive, finite" },
      { declaring { cel = 1 }, "did you mean 'cell'" },
      { declaring { query = { "Nothing" } }, "Nothing" },
      { declaring { before = "space", after = "space" }, "space" },
      { function() world:grid("bad") end, "there is no grid 'bad'" },
      { function() grid:near(0, 0) end, "takes (x, y, radius), but argument 3 is nil" },
      { function() grid:near(0, 0, 0, 5) end, "argument 4 is 5, which is one too many" },
      { function() grid:within(0, "0", 1, 1) end, 'argument 2 is "0", not a number' },
      { function() grid:nearest(0, 0, 1, 0.5) end, "expected an entity" },
      { function() grid.near(0, 0, 1) end, "call its methods with ':'" },
    }
    for _, case in ipairs(cases) do
      support.refuses(world, case[1], case[2])
    end
    assert.is_nil(world:stats().systems.bad)
    support.raises(function()
      for _ in grid:near(0, 0, 9) do
        world:close()
      end
    end, "the world is closed")
  end)
end)
