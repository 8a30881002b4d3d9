-- What each term of a query matches and passes.
local kin = require "kin"
local support = require "spec.support"

local refuses, pack = support.refuses, support.pack

describe("query terms", function()
  local world, Position, a, b, c, d
  before_each(function()
    world = kin.world()
    Position = world:component("Position", { x = "f32" })
    world:tag("Red")
    world:tag("Big")
    world:link("Likes")
    world:links("Knows")
    a, b, c, d = support.unpack(world:spawn_many(4))
    world:set(a, Position.x, 1)
    world:set(b, Position.x, 2)
    world:set(b, "Red", true)
    world:set(c, "Red", true)
    world:set(c, "Big", true)
  end)

  local function matches(...)
    return world:query(...):ids()
  end

  -- Returns what `each` passes for every match, with refs and views as plain tables. `iter` must pass the same.
  local function passed(...)
    local function plain(row)
      for i = 1, row.n do
        if type(row[i]) == "userdata" or type(row[i]) == "cdata" then
          local is_ref, copy = pcall(kin.copy, row[i])
          row[i] = is_ref and copy or row[i]:to_table()
        end
      end
      return row
    end
    local query, rows = world:query(...), {}
    query:each(function(...)
      rows[#rows + 1] = plain(pack(...))
    end)
    local step, state, control = query:iter()
    for _, row in ipairs(rows) do
      assert.same(row, plain(pack(step(state, control))))
      control = row[1]
    end
    assert.is_nil((step(state, control)))
    return rows
  end

  it("match every entity when there are none", function()
    assert.same({ pack(a), pack(b), pack(c), pack(d) }, passed())
  end)

  it("pass what get returns for a type", function()
    world:object("Name")
    world:buffer("Path", { x = "f32" })
    world:set(b, "Name", "bob")
    world:set(b, "Path", { { x = 5 } })
    world:set(b, "Likes", a)
    world:set(b, "Knows", { c })
    assert.same({ pack(b, { x = 2 }, true, a) }, passed(Position, "Red", "Likes"))
    assert.same({ pack(b, "bob", { { x = 5 } }, { c }) }, passed("Name", "Path", "Knows"))
  end)

  it("pass a read-only value for kin.read and kin.via", function()
    world:component("Matrix", { m = "f32[4]" })
    world:add(a, "Matrix")
    world:set(a, "Knows", { b })
    world:set(a, "Likes", b)
    local query = world:query(kin.read(Position), kin.via("Likes", Position), kin.read("Matrix"), kin.read("Knows"))
    assert.same({ pack(a, { x = 1 }), pack(b, { x = 2 }) }, passed(kin.read(Position)))
    local _, own, liked, matrix, list = query:single()
    local refs = { own, liked }
    world:query(kin.read(Position), kin.via("Likes", Position)):each(function(_, ...)
      refs[3], refs[4] = ...
    end)
    assert.equal(4, #refs)
    for _, ref in ipairs(refs) do
      refuses(world, function()
        ref.x = 5
      end, "Position", "read-only")
    end
    refuses(world, function()
      matrix.m[1] = 5
    end, "read-only")
    refuses(world, function()
      list:add(c)
    end, "read-only")
  end)

  it("pass the value or nil for kin.optional", function()
    assert.same(
      { pack(b, { x = 2 }, nil, true), pack(c, nil, true, true) },
      passed(kin.optional(Position), kin.optional("Big"), "Red")
    )
    assert.equal(4, #matches(kin.optional(Position)))
  end)

  it("match the same with kin.via in dense runs, whether or not the link has a target rule", function()
    world:link("Ruled", { on_target_destroyed = "unlink" })
    world:link("Loose")
    local targets = world:spawn_many(640, { Position = {} })
    targets[70], targets[200] = world:spawn(), world:spawn({ Position = {} }, { cluster = 1 })
    world:spawn_many(640, { Ruled = targets, Loose = targets })
    world:unload { cluster = 1 }
    world:destroy(targets[400])
    world:spawn { Position = {} }
    local ids = world:query(kin.via("Ruled", Position)):ids()
    assert.equal(637, #ids)
    assert.same(world:query(kin.via("Loose", Position)):ids(), ids)
  end)

  it("match with kin.via while the target is alive and has the type", function()
    world:set(a, "Likes", c)
    world:set(c, "Likes", b)
    world:set(d, "Likes", a)
    assert.same({ pack(c, { x = 2 }), pack(d, { x = 1 }) }, passed(kin.via("Likes", Position)))
    assert.same({ pack(a, b), pack(d, c) }, passed(kin.via("Likes", "Likes")))
    world:destroy(b)
    world:set(world:spawn(), Position.x, 3)
    assert.same({ d }, matches(kin.via("Likes", Position)))
  end)

  it("filter with kin.all, kin.none and kin.any, and pass nothing", function()
    assert.same({ pack(c) }, passed(kin.all("Red", "Big")))
    assert.same({ pack(d) }, passed(kin.none("Red", Position)))
    assert.same({ pack(a), pack(b), pack(c) }, passed(kin.any("Big", Position)))
    assert.same({ b, c }, matches(kin.any("Big", Position), kin.any("Red", "Likes")))
    assert.same({}, matches("Red", kin.none("Red")))
  end)

  it("filter by target, by having one, and by cluster", function()
    world:set(a, "Likes", d)
    world:set(b, "Likes", c)
    world:set(a, "Knows", {})
    world:set(b, "Knows", { c, d })
    assert.same({ pack(a) }, passed(kin.target("Likes", d)))
    assert.same({ b }, matches(kin.target("Knows", d)))
    assert.same({ pack(b) }, passed(kin.linked("Knows")))
    assert.same({ a, b }, matches(kin.linked("Likes")))
    local far = world:spawn({ Red = true }, { cluster = 7 })
    assert.same({ pack(far) }, passed(kin.cluster(7)))
    assert.same({ b, c }, matches("Red", kin.cluster(0)))
  end)

  it("may be shared between worlds when they hold names", function()
    local term, other = kin.none("Red"), kin.world()
    other:tag("Blue")
    other:tag("Red")
    other:spawn { Red = true }
    local blue = other:spawn { Blue = true }
    assert.same({ { a, d }, { blue } }, { matches(term), other:query(term):ids() })
  end)

  it("are refused when they make no sense", function()
    refuses(world, function()
      world:query(kin.none("Rde"))
    end, "query", "Rde", "Red")
    for _, term in ipairs { kin.via("Knows", Position), kin.target("Red", a), kin.linked(Position), 1, {} } do
      refuses(world, function()
        world:query(term)
      end, "query")
    end
    refuses(world, function()
      world:query(Position, nil, "Red")
    end, "query")
  end)
end)
