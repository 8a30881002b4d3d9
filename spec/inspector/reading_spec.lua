-- The routes that read a world.
local Client = require "spec.inspector.client"
local kin = require "kin"

local pluck = Client.pluck

local function populate(world)
  world:component("Name", { text = "string" }, { label = "text" })
  world:component("Body", { { "x", "f32" }, { "mood", { "calm", "cross" } }, { "seen", "entity" } })
  world:object "Notes"
  world:tag("Asleep", { hides = true })
  world:links("Likes", { fields = { value = "f32" } })
  world:link("Parent", { inverse = "Children" })
  world:links "Children"
  world:link "Home"
  local town = world:spawn { Name = { text = "Town" } }
  local ada = world:spawn { Name = { text = "Ada" }, Body = { x = 0.1, seen = town }, Notes = { 1, run = true } }
  local bob = world:spawn { Name = { text = "Bob" }, Body = { mood = "cross" }, Parent = ada }
  local cy = world:spawn { Name = { text = "Cy" }, Parent = bob, Asleep = true }
  world:relate(bob, "Likes", ada, { value = 0.5 })
  return town, ada, bob, cy, world:spawn_many(5000, { Home = town })
end

describe("reading through the inspector", function()
  local world, client, town, ada, bob, cy, crowd

  setup(function()
    world = kin.world { threads = 1 }
    town, ada, bob, cy, crowd = populate(world)
    client = Client.new(world)
  end)

  teardown(function()
    world:close()
  end)

  local function ids(params)
    return pluck(client:get("entities", params).entities, "id")
  end

  it("describes types, with their memory", function()
    local found = client:get("types", { offset = 1, limit = 1 })
    local fields = {
      { name = "x", type = "f32" },
      { name = "mood", type = "enum", names = { "calm", "cross" } },
      { name = "seen", type = "entity" },
    }
    assert.same(
      { total = 8, types = { { name = "Body", kind = "component", count = 2, saved = true, fields = fields } } },
      found
    )
    local types, sum = client:get("types", { bytes = true }).types, 0
    for _, type in ipairs(types) do
      sum = sum + type.bytes
    end
    assert.is_true(types[8].bytes >= 5000 * 8 and sum <= world:stats().bytes)
  end)

  it("finds entities by label, id and type, hidden ones too, a window at a time", function()
    assert.same({ town, bob }, ids { search = "O" })
    assert.same({ cy }, ids { search = cy })
    assert.same({ cy }, ids { type = "Asleep" })
    assert.same({}, ids { search = "a&b=c" })
    assert.same({ crowd[4001], crowd[4002] }, ids { type = "Home", after = crowd[4000], limit = 2 })
    assert.is_true(client:get("entities", { after = crowd[4998], limit = 1 }).more)
    assert.is_false(client:get("entities", { after = crowd[4999], limit = 1 }).more)
    client:refused(404, "did you mean 'Home'", "GET", "entities", { type = "Hone" })
  end)

  it("gives a tree along either side of a link, and along one with no inverse", function()
    for _, tree in ipairs { "Parent", "Children" } do
      assert.same(
        { { ada }, { bob }, { cy } },
        { ids { tree = tree }, ids { tree = tree, parent = ada }, ids { tree = tree, parent = bob } }
      )
    end
    assert.same({ 5000 }, pluck(client:get("entities", { tree = "Home" }).entities, "children"))
    assert.same({ crowd[5000] }, ids { tree = "Home", parent = town, offset = 4999 })
    client:refused(400, "not a link type", "GET", "entities", { tree = "Body" })
  end)

  it("shows an entity's values as Lua source, and its links in both directions", function()
    local entity = client:get("entity", { id = ada })
    assert.same({ "Name", "Body", "Notes", "Children" }, pluck(entity.values, "type"))
    local body = entity.values[2].rows[1].cells
    assert.same({ "0.1", '"calm"', ("%d"):format(town) }, pluck(body, "text"))
    assert.equal("Town", body[3].entity.label)
    assert.same({ { text = "{ 1, run = true }", exact = true } }, entity.values[3].rows[1].cells)
    assert.equal("Bob", entity.values[4].rows[1].target.label)
    assert.is_true(client:get("entity", { id = cy }).hidden)
    assert.equal("dead", client:get("entity", { id = 1 }).state)

    local likes = client:get("sources", { id = ada }).values
    assert.same(
      { { "Likes" }, bob, "0.5" },
      { pluck(likes, "type"), likes[1].rows[1].target.id, likes[1].rows[1].cells[1].text }
    )
    local homes = client:get("sources", { id = town, offset = 4998 }).values[1]
    assert.same({ 5000, { crowd[4999], crowd[5000] } }, { homes.total, pluck(pluck(homes.rows, "target"), "id") })
  end)

  it("draws a graph to a depth, and counts the links that it leaves out", function()
    local graph = client:get("graph", { id = ada })
    assert.same(
      { { ada, bob }, { "Likes", "Parent" }, {} },
      { pluck(graph.nodes, "id"), pluck(graph.edges, "type"), graph.more }
    )
    graph = client:get("graph", { id = ada, depth = 2, types = "Children" })
    assert.same({ { 0, 1, 2 }, { bob, cy } }, { pluck(graph.nodes, "depth"), pluck(graph.edges, "from") })
    graph = client:get("graph", { id = town, depth = 6, offset = 24 })
    assert.same({ 13, crowd[25] }, { #graph.nodes, graph.nodes[2].id })
    assert.same({ { id = town, type = "Home", direction = "in", count = 4988 } }, graph.more)
    graph = client:get("graph", { terms = "Home", depth = 1 })
    assert.same({ 5000, 41, 40 }, { graph.total, #graph.nodes, #graph.edges })
  end)

  it("gives the rows and the plan of a query", function()
    local found =
      client:get("query", { terms = 'Body, $x, kin.read(edge("Likes", $x)), on($x, Name), optional(Notes)' })
    assert.same({ "Body", "Body", "Body", "$x", "Likes", "$x Name", "Notes" }, pluck(found.columns, "title"))
    assert.same(
      { "0", '"cross"', "nil", ("%d"):format(ada), "0.5", '"Ada"', "nil" },
      pluck(found.rows[1].cells, "text")
    )
    assert.matches("Likes", found.plan)
    found = client:get("query", { terms = "Home", offset = 4999 })
    assert.same({ 5000, 1, crowd[5000] }, { found.total, #found.rows, found.rows[1].entity.id })
    found = client:get("query", { terms = "Children, order(descending(Name.text)) -- both" })
    assert.same({ { bob, ada }, "1 target" }, { pluck(pluck(found.rows, "entity"), "id"), found.rows[1].cells[1].text })
    assert.equal(1, client:get("query", { terms = "where(Body.mood, 'cross'), via({ Parent }, Name)" }).total)
  end)

  it("reads a query's strings and numbers as Lua does, and refuses `changed`", function()
    for _, name in ipairs { [["\x41d\97"]], [['A\z  da']] } do
      assert.equal(1, client:get("query", { terms = "where(Name.text, " .. name .. ")" }).total)
    end
    for _, name in ipairs { [["Ada\"), error(\""]], [['Ada\\']], "'Ada\0'" } do
      assert.equal(0, client:get("query", { terms = "where(Name.text, " .. name .. ")" }).total)
    end
    assert.equal(5003, client:get("query", { terms = "cluster(0e+0)" }).total)
    client:refused(422, "unfinished string", "GET", "query", { terms = [["Name\"]] })
    client:refused(422, "invalid escape", "GET", "query", { terms = [["\q"]] })
    client:refused(422, "needs an earlier walk", "GET", "query", { terms = "Body, changed(Body)" })
  end)

  it("gives the line of a query's error", function()
    assert.equal(2, client:refused(422, "did you mean 'Body'", "GET", "query", { terms = "Name,\nBodi" }).line)
    assert.equal(3, client:refused(422, "expected ',' or ')'", "GET", "query", { terms = "none(\n\nName" }).line)
    client:refused(422, "nested too deeply", "GET", "query", { terms = ("none("):rep(500) })
  end)

  it("stops a query that would hold the game for ever, and leaves the game's own alone", function()
    local terms = "target(Home, $h), on($a, target(Home, $h)), on($b, target(Home, $h)), "
      .. "any(on($a, is(this), Body), on($b, is($a), Body))"
    local frames, poll = 0, client.turn
    finally(function()
      client.turn = poll
    end)
    function client.turn()
      frames = frames + 1
      poll()
    end
    local held = client:refused(422, "stopped after 0.1 seconds", "GET", "query", { terms = terms }).held
    assert.equal(5000, world:query(kin.target("Home", kin.var "home")):count())

    -- It runs again only when it has repaid its time, at 0.25 ms a frame beyond the first 5.5 ms.
    client:refused(422, "stopped after 0.1 seconds", "GET", "query", { terms = terms })
    assert.is_true(held > 0 and frames >= (held - 5.5) / 0.25)
  end)

  it("shows an array of f32 in a query's rows as it does in an entity", function()
    local other = kin.world { threads = 1 }
    other:spawn { [other:component("Box", { size = "f32[9]" })] = { size = { 0.1, 2, 3, 4, 5, 6, 7, 8, 9 } } }
    local cell = Client.new(other):get("query", { terms = "Box" }).rows[1].cells[1]
    assert.equal("{ 0.1, 2, 3, 4, 5, 6, 7, 8, and 1 more }", cell.text)
    other:close()
  end)

  it("keeps names, strings and errors valid in JSON, whatever their bytes", function()
    local other = kin.world { threads = 1 }
    local odd = Client.new(other)
    other:component('<b>"\255', { text = "string" }, { label = "text" })
    local e = other:spawn { ['<b>"\255'] = { text = "a\0\n\237\160\128é" } }
    local entity = odd:get("entity", { id = e })
    assert.same({ "a\0\n\\xed\\xa0\\x80é", '<b>"\\xff' }, { entity.label, entity.types[1] })
    for search, count in pairs { ["a\0\n\\xed"] = 1, ["a\0b"] = 0 } do
      assert.equal(count, #odd:get("entities", { search = search }).entities)
    end
    assert.equal(1, odd:get("query", { terms = [['<b>"\xff']] }).total)
    assert.equal("\\xfe", odd:post("eval", { code = "error('\\254', 0)" }).error)
    odd:post("edit", { action = "remove", id = e, type = entity.types[1] })
    assert.same({}, other:dump(e))
    other:close()
  end)
end)

describe("a game that is only watched", function()
  local function play(is_watched)
    local world, seen = kin.world { threads = 1, seed = 3 }, {}
    local town, ada, bob, _, crowd = populate(world)
    local Body = world:type "Body"
    world:system("stir", {
      update = function()
        world:set(world:random(2) == 1 and ada or bob, Body.x, world:random(3))
        world:destroy(table.remove(crowd, world:random(#crowd)))
        crowd[#crowd + 1] = world:spawn { Home = town }
      end,
    })
    world:system("notice", {
      query = { kin.changed(Body, "Likes", "Notes"), kin.all(Body) },
      each = function(e)
        seen[#seen + 1] = e
      end,
    })
    local client = is_watched and Client.new(world)
    for _ = 1, 3 do
      world:update(0.1)
      for _, call in
        ipairs(client and {
          { "types", { bytes = true } },
          { "entities", { search = "b" } },
          { "entity", { id = bob } },
          { "sources", { id = town } },
          { "graph", { id = ada, depth = 3 } },
          { "query", { terms = "Body, Notes" } },
          { "query", { terms = ("target(Home, %d), none(where(Name.text, 'Ada'))"):format(town), limit = 1 } },
          { "query", { terms = "edge(Likes)" } },
          { "systems" },
        } or {})
      do
        client:get(call[1], call[2])
      end
    end
    local saved = world:save()
    world:close()
    return saved, seen
  end

  it("saves the same bytes, and its `changed` queries see the same", function()
    local saved, seen = play(false)
    local watched_saved, watched_seen = play(true)
    assert.is_true(#seen > 2)
    assert.same(seen, watched_seen)
    assert.is_true(saved == watched_saved)
  end)
end)
