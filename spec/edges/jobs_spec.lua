-- The records of links in jobs.
local kin = require "kin"
local support = require "spec.support"

local fails = support.fails

describe("a job", function()
  local world, people
  before_each(function()
    world = kin.world { threads = 3 }
    world:component("Mind", { mood = "f64" })
    world:links("Likes", { inverse = "LikedBy", fields = { value = "f64", why = "string", data = "any" } })
    world:links "LikedBy"
    people = world:spawn_many(200, { Mind = {} })
    for i, e in ipairs(people) do
      world:set(e, "Likes", { { people[i % 200 + 1], value = i }, { people[(i + 6) % 200 + 1], value = 1 } })
    end
  end)
  after_each(function()
    assert(world:validate())
    world:close()
  end)

  local function add_up(e, mind)
    for _, like in world:edges(e, "LikedBy") do
      mind.mood = mind.mood + like.value
    end
  end

  local function double(e)
    for _, like in world:edges(e, "Likes") do
      like.value, like.why = like.value * 2, "doubled"
    end
  end

  local function run(terms, fn, options)
    world:query(support.unpack(terms)):schedule(fn, options):complete()
  end

  it("reads the records of a type that it names on either side, in parallel", function()
    run({ "Mind" }, add_up, { reads = { "Likes" }, parallel = true, min_per_thread = 8 })
    run({ "Mind", "LikedBy" }, add_up)
    assert.equal(2 * (4 + 1), world:get(people[5], "Mind").mood)
    fails(function()
      run({ "Mind" }, add_up)
    end, "LikedBy", "reads")
  end)

  it("writes them only by `writes` or a kin.edge term", function()
    fails(function()
      run({ "Likes" }, double)
    end, "records of Likes are read-only")
    run({ "Mind" }, double, { writes = { "LikedBy" } })
    run({ kin.edge "Likes" }, function(_, like)
      like.value, like.why = like.value + 1, like.why .. "!"
    end, { parallel = true, min_per_thread = 8 })
    assert.same({ value = 11, why = "doubled!" }, kin.copy(world:edge(people[5], "Likes", people[6])))
  end)

  it("cannot race for them", function()
    fails(function()
      run({ "Mind" }, double, { writes = { "Likes" }, parallel = true })
    end, "may not have Likes in `writes`")
    fails(function()
      run({ kin.edge "Likes" }, double, { reads = { "LikedBy" }, parallel = true })
    end, "may not look up Likes")
    fails(function()
      run({ kin.edge "Likes" }, function(e)
        add_up(e, { mood = 0 })
      end, { parallel = true })
    end, "may not look up LikedBy")
    fails(function()
      run({ "Mind" }, double, { unsafe_writes = { "Likes" }, parallel = true })
    end, "only the numbers of Likes")
  end)

  it("conflicts with one that writes the inverse, and is waited for by a ref", function()
    local edge = world:edge(people[6], "LikedBy", people[5])
    world:query(kin.read "Likes"):schedule(double, { writes = { "Likes" }, name = "double" })
    fails(function()
      world:query("Mind"):schedule(add_up, { reads = { "LikedBy" }, strict = true })
    end, "reads Likes", "'double' writes")
    world:query("Mind"):schedule(add_up, { reads = { "LikedBy" } })
    assert.equal(10, edge.value)
    edge.value = 0
    assert.equal(12, world:get(people[6], "Mind").mood)
  end)

  it("records relate with its values, and is refused `any` fields", function()
    run({ "Mind" }, function(e)
      world:relate(e, "Likes", e, { why = "self" })
    end, { parallel = true, min_per_thread = 8 })
    assert.equal("self", world:edge(people[9], "LikedBy", people[9]).why)
    fails(function()
      run({ "Likes" }, function(e)
        return world:edge(e, "Likes", e).data
      end)
    end, "Likes.data", "main thread")
  end)
end)
