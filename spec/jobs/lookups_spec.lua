-- The world and shared arrays as a job sees them.
local kin = require "kin"
local scene = require "spec.jobs.scene"
local support = require "spec.support"

describe("inside a job", function()
  local FIELDS = {
    f32 = "f32",
    f64 = "f64",
    i8 = "i8",
    i16 = "i16",
    i32 = "i32",
    i64 = "i64",
    u8 = "u8",
    u16 = "u16",
    u32 = "u32",
    bool = "bool",
    entity = "entity",
    string = "string",
    array = "i16[3]",
  }

  local function build(compile)
    local world, entities = scene.new(200, { threads = 3, compile = compile })
    world:component("All", FIELDS)
    world:buffer("Path", { x = "f32", name = "string" })
    world:link("Parent", { inverse = "Children" })
    world:links("Children")
    for i, e in ipairs(entities) do
      world:set(e, "All", { i8 = i % 100, string = "s" .. i })
      world:set(e, "Path", { { x = i }, { x = -i, name = "back" } })
      world:set(e, "Parent", entities[math.floor(i / 3)])
      if i % 7 == 0 then
        world:remove(e, "B")
        world:add(e, "Mark")
      end
    end
    return world, entities
  end

  -- Asserts that a job changes the world as `each` does. `make(world)` gives a query, a function and the job's options.
  -- Returns the job's path in a world with `compile` on.
  local function assert_as_each(make)
    local expected = build(false)
    local query, fn, options = make(expected)
    query[options and options.chunks and "each_chunk" or "each"](query, fn)
    local job
    for _, compile in ipairs { false, true } do
      local world = build(compile)
      local job_query, job_fn, job_options = make(world)
      job = job_query:schedule(job_fn, job_options or { parallel = true })
      job:complete()
      assert.same(support.state(expected), support.state(world))
      assert(world:validate())
    end
    return job:path()
  end

  it("every type of field is read and written as each does it", function()
    assert_as_each(function(world)
      local query = world:query("All", kin.optional("B"), kin.optional("Mark"), kin.optional("Parent"))
      return query,
        function(e, all, b, mark, parent)
          all.f32, all.f64, all.i16, all.i32 = all.i8 / 3, all.i8 / 7, -all.i8, -2 ^ 31
          all.i64, all.u8, all.u16, all.u32 = -2 ^ 53, 255, all.i8, 2 ^ 32 - 1
          all.bool, all.entity = mark or all.bool, parent
          all.array = { 1, 2, #all.array }
          all.array[2] = all.array[3] + all.i8
          all.string = ("%s %s %.0f %.0f %.0f %s"):format(
            all.string,
            tostring(all.bool),
            all.u32,
            all.i64,
            all.entity or e,
            all.f32
          )
          if b then
            b.n = kin.copy(all).array[2]
          end
        end
    end)
  end)

  it("a value that does not fit is refused on every path", function()
    for _, compile in ipairs { true, false } do
      local world = build(compile)
      for field, value in pairs {
        f32 = "1",
        i8 = 128,
        u8 = -1,
        i32 = 0.5,
        i64 = 2 ^ 63,
        bool = 1,
        entity = 0,
        string = 1,
        array = {},
      } do
        local store = assert(load(("return function(_, all, value) all.%s = value end"):format(field)))()
        support.fails(function()
          world:query("All"):each_parallel(store, value)
        end, "All." .. field)
      end
    end
  end)

  it("buffers can be walked and changed", function()
    assert_as_each(function(world)
      return world:query("Path", "A"),
        function(_, path, a)
          for i = 1, a.n % 9 do
            path:push { x = i, name = "stop " .. i }
          end
          path:reserve(20)
          path:insert(1, path[2])
          path[2] = path:remove_at(3)
          path:push(path:remove_at_swap(1))
          path[1].name = path[2].name .. #path:to_table()
          for i, stop in path:iter() do
            a.n = a.n + i * stop.x
          end
          if path[8] then
            path:clear()
          end
        end
    end)
  end)

  it("every kind of column is as each_chunk gives it", function()
    assert_as_each(function(world)
      local query = world:query("All", kin.via("Parent", "A"), "Parent", "Path", kin.optional("Mark"))
      local function fill(n, ids, all, inherited, parents, paths, mark)
        for i = 1, n do
          all.f64[i], all.entity[i], all.bool[i] = inherited.n[i] + #paths[i], parents[i], mark == true
          all.string[i] = all.string[i] .. ("%.0f"):format(ids[i])
          all.array[i][2] = all.i8[i]
          paths[i]:push { x = #all.f64 }
        end
      end
      return query, fill, { chunks = true, parallel = true }
    end)
  end)

  it("other entities are looked up by id, through links and with kin.via", function()
    assert_as_each(function(world)
      local A = world:type("A")
      local query = world:query("All", kin.via("Parent", A), "Parent", kin.optional("Children"))
      local function gather(e, all, inherited, parent, children)
        local chunk, index, cluster = world:location(parent)
        all.f64 = inherited.n + world:get(parent, A.n) + world:get(parent, "Path")[2].x + chunk + index + cluster
        all.u8 = #world:targets(parent, "Children") + (children and children:index_of(children:last()) or 0)
        all.bool = world:has(parent, "Mark", A) and world:related(parent, "Children", e) and world:alive(parent)
        all.string = world:status(parent) .. world:status(5) .. tostring(world:get(5, A)) .. world:get(e, "All").i8
      end
      return query, gather, { parallel = true, reads = { A, "Path", "Mark" } }
    end)
  end)

  it("every type of field is read and written on other entities", function()
    assert_as_each(function(world)
      local All, B = world:type("All"), world:type("B")
      local i8, bool, n = All.i8, All.bool, B.n
      local function exchange(e, inherited, parent)
        local own, above = world:get(e, All), world:get(parent, "All")
        above.f32, above.f64, above.i16, above.i32 = own.i8 / 3, above.f64 + inherited.n, -own.i8, -2 ^ 31
        above.i64, above.u8, above.u16, above.u32 = -2 ^ 53, 255, world:get(e, i8), 2 ^ 32 - 1
        above.entity = world:get(parent, "Parent")
        above.array[1] = kin.copy(inherited).n + (world:get(e, n) or -1)
        world:set(parent, bool, world:get(e, "Mark") or not world:has(e, B) or world:alive(5))
        world:set(parent, i8, above.i8 % 7)
        local same = above == world:get(parent, All) and above ~= own and above ~= nil and above ~= parent
        own.string = ("%s %s %.0f %.0f %s"):format(above.string, above.bool, above.i64, above.entity or 0, same)
      end
      local query = world:query(kin.via("Parent", "A"), "Parent")
      return query, exchange, { reads = { B, "Mark" }, writes = { All } }
    end)
  end)

  it("lookups of what it does not write run as vector code", function()
    local paths = {}
    for _, writes in ipairs { false, true } do
      paths[#paths + 1] = assert_as_each(function(world)
        local A, root = world:type("A"), world:query("A"):first()
        local function gather(_, all, parent)
          local grandparent = world:get(parent, "Parent")
          all.f64 = world:get(parent, A).n + world:get(root, A).n + (grandparent and world:get(grandparent, A).n or 0)
          all.bool = world:has(parent, "Mark") and world:alive(parent)
          if writes and all.i8 == 50 then
            world:get(root, A).n = all.f64
          end
        end
        local options = { reads = { A, "Mark" }, writes = { writes and A or nil }, parallel = not writes }
        return world:query("All", "Parent"), gather, options
      end)
    end
    assert.same({ "mixed", support.traced and "ffi" or "scalar" }, paths)
  end)

  it("a lookup that is misused is refused on every path", function()
    for _, compile in ipairs { true, false } do
      local world, entities = build(compile)
      for body, says in pairs {
        ["world:get(other, 'All').u8 = 256"] = "All.u8",
        ["world:get(other, 'All').u7 = 1"] = "no field 'u7'",
        ["return world:get(other, 'All')[nil]"] = "All",
        ["world:get(other, 'Alll')"] = "did you mean 'All'",
        ["world:get(0.5, 'All')"] = "an entity",
        ["world:has(-1, 'All')"] = "an entity",
        ["world:alive(0 / 0)"] = "an entity",
        ["world.get(array, other, 'All')"] = "a world",
        ["inherited.n = 1"] = "A is read-only",
        ["array[3] = 1"] = "out of range",
        ["return array[1.5]"] = "out of range",
        ["array[1] = 256"] = "u8",
      } do
        local source = "local world, other, array = ... return function(_, inherited) %s end"
        local array = kin.array("u8", 2)
        local misuse = assert(load(source:format(body), "=misuse"))(world, entities[1], array)
        support.fails(function()
          world:query(kin.via("Parent", "A")):schedule(misuse, { writes = { "All", array } }):complete()
        end, "misuse:1:", says)
      end
    end
  end)

  it("a ref may be the left operand of a table's metamethod", function()
    assert_as_each(function(world)
      return world:query("B", kin.via("Parent", "A")),
        function(_, b, inherited)
          local offset = setmetatable({ n = 3 }, {
            __sub = function(left, right)
              return left.n - right.n
            end,
          })
          b.n = (inherited - offset) * (b - offset)
        end
    end)
  end)

  it("lookups follow a type that is declared again", function()
    local world, entities = build(true)
    local function copy(e, b)
      b.n = tonumber(tostring(world:get(e, "A").n))
    end
    for _, scalar in ipairs { "f64", "i16", "f32" } do
      world:component("A", { a = "u8", n = scalar })
      world:query():add("B", { n = 0 })
      world:query("B"):schedule(copy, { reads = { "A" } }):complete()
      assert.same(support.counting(200), scene.numbers(world, entities, "B"))
    end
  end)

  it("refs and views can be printed, compared, copied and stored", function()
    local function use(world, e, all, parent)
      local above, path, children = world:get(parent, "All"), world:get(parent, "Path"), world:get(parent, "Children")
      world:set(e, "All", { array = above.array, u32 = kin.compact(e), i16 = #kin.copy(children) })
      world:set(e, "Path", path)
      all.array[1] = #kin.copy(path) + #kin.copy(above.array)
      local parts = { all, above, above.array, path, all == world:get(e, "All"), path[1] == path[2], path == path[1] }
      parts[#parts + 1] = path == world:get(parent, "Path") and path[2] == path[2]
      for i, part in ipairs(parts) do
        parts[i] = tostring(part)
      end
      all.string = table.concat(parts, ", ")
    end
    assert_as_each(function(world)
      local function run(e, all, parent)
        use(world, e, all, parent)
      end
      return world:query("All", "Parent"), run, { reads = { "Children" }, writes = { "All", "Path" } }
    end)
  end)

  it("a job that is not split writes other entities", function()
    assert_as_each(function(world)
      local function push_up(e, a, parent)
        local above = world:get(parent, "A")
        above.n = above.n + a.n
        world:set(parent, "All", world:get(e, "All"))
        world:set(parent, "Path", { { name = "from " .. a.n } })
      end
      return world:query("A", "Parent"), push_up, { writes = { "A", "All", "Path" } }
    end)
  end)

  it("the current entity's structure is changed", function()
    assert_as_each(function(world)
      local function change(e, a, b)
        local choice = a.n % 5
        if choice == 0 then
          world:set(e, "B", b or a.n % 2 == 0 and { n = 1 } or {})
        elseif choice == 1 then
          world:add(e, "Mark")
          world:remove(e, "Path")
        elseif choice == 2 then
          world:set(e, "Parent", nil)
          world:relate(e, "Parent", e)
        elseif choice == 3 then
          world:unrelate(e, "Parent", e)
        else
          world:destroy(e)
        end
      end
      return world:query("A", kin.optional("B")), change
    end)
  end)

  it("unsafe_writes lets threads write numbers that they do not share", function()
    local world, entities = build(true)
    local squares = kin.array("i32", 200)
    local function scatter(_, a)
      squares[a.n] = a.n * a.n
      world:get(entities[201 - a.n], "All").i32 = a.n
    end
    local query = world:query(kin.read("A"))
    query:schedule(scatter, { parallel = true, unsafe_writes = { squares, "All" } })
    query:schedule(scatter, { parallel = true, writes = { squares, "All" }, unsafe_writes = true })
    world:complete()
    assert.same({ 200, 40000, 200 }, { #squares, squares[200], world:get(entities[1], "All").i32 })
  end)

  if jit then
    it("a column gives its raw array", function()
      local world, entities = scene.new(1500)
      world
        :query(kin.read("A"), "B")
        :schedule(function(n, _, a, b)
          local from, to = a.n:pointer(), b.n:pointer()
          for i = 0, n - 1 do
            to[i] = from[i]
          end
        end, { chunks = true, parallel = true })
        :complete()
      assert.same(support.counting(1500), scene.numbers(world, entities, "B"))
    end)
  end
end)

describe("kin.array", function()
  it("of any type is shared with jobs", function()
    local world = scene.new(100)
    for type in ("f32 f64 i8 i16 i32 i64 u8 u16 u32"):gmatch("%S+") do
      local array = kin.array(type, 101)
      array[1] = 7
      world:query(kin.read("A")):schedule(function(_, a)
        array[a.n + 1] = array[a.n] + #array - 100
      end, { writes = { array } })
      assert.equal(107, array[101])
    end
  end)

  it("checks its type, its bounds and its values", function()
    local array = kin.array("u8", 2)
    array[2] = 255
    assert.same({ 2, 0, 255 }, { #array, array[1], array[2] })
    for _, case in ipairs {
      { 0, 1, "out of range" },
      { 3, 1, "out of range" },
      { "n", 1, "out of range" },
      { 1, 256, "u8" },
    } do
      support.raises(function()
        array[case[1]] = case[2]
      end, case[3])
    end
    support.raises(function()
      kin.array("string", 1)
    end, "f32")
    support.raises(function()
      kin.array("f32", -1)
    end, "length")
  end)
end)
