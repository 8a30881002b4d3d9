-- The routes that change a world: edits and the console.
local Client = require "spec.inspector.client"
local kin = require "kin"
local support = require "spec.support"

describe("changing through the inspector", function()
  local world, client, ada, bob, log

  before_each(function()
    world, log = kin.world { threads = 1 }, {}
    world:component("Body", { hp = "u8", mood = { "calm", "cross" } })
    world:object "Notes"
    world:buffer("Path", { x = "f32" })
    world:links("Likes", support.logging(log, "Likes", { fields = { value = "f32" }, max = 1 }))
    world:link("Parent", { acyclic = true })
    world:prefab("Goblin", { Body = { hp = 7 } })
    ada, bob = world:spawn { Body = {} }, world:spawn()
    client = Client.new(world)
  end)

  after_each(function()
    world:close()
  end)

  local function edit(action, params)
    params.action, params.id = action, params.id or ada
    return client:post("edit", params)
  end

  local function eval(code, params)
    params = params or {}
    params.code = code
    return client:post("eval", params)
  end

  it("sets, adds and removes values", function()
    edit("set", { type = "Body", field = "hp", value = "world:get(e, Body).hp + 5" })
    edit("set", { type = "Body", field = "mood", value = "'cross'" })
    edit("add", { type = "Notes", value = "{ 1 }" })
    edit("set", { type = "Notes", field = "value", value = "{ inf }" })
    edit("add", { type = "Path" })
    edit("add", { type = "Path" })
    edit("add", { type = "Path", value = "{ x = 2 }" })
    edit("set", { type = "Path", row = 2, field = "x", value = "4" })
    edit("remove", { type = "Path", row = 1 })
    assert.same({ Body = { hp = 5, mood = "cross" }, Notes = { math.huge }, Path = { { x = 4 } } }, world:dump(ada))
    edit("remove", { type = "Body" })
    assert.is_false(world:has(ada, "Body"))
  end)

  it("links, unlinks, spawns and destroys, and runs the hooks", function()
    edit("link", { type = "Likes", target = bob })
    edit("set", { type = "Likes", target = bob, field = "value", value = "0.25" })
    assert.equal(0.25, world:edge(ada, "Likes", bob).value)
    edit("unlink", { type = "Likes", target = bob })
    assert.same({ { "add", "Likes", ada, bob }, { "delete", "Likes", ada, bob, "removed" } }, log)
    local goblin = client:post("edit", { action = "spawn", type = "Goblin" }).id
    assert.equal(7, world:get(goblin, "Body").hp)
    assert.is_true(world:has(client:post("edit", { action = "spawn", type = "Body" }).id, "Body"))
    edit("destroy", { id = goblin })
    assert.is_false(world:alive(goblin))
  end)

  it("says why a change is refused, and changes nothing", function()
    world:relate(ada, "Likes", bob)
    world:relate(bob, "Parent", ada)
    local before = world:save()
    local function refused(status, part, params)
      params.id = params.id or ada
      assert.not_matches("%.lua:", client:refused(status, part, "POST", "edit", params).error)
    end
    refused(422, "max", { action = "link", type = "Likes", target = ada })
    refused(422, "cycle", { action = "link", type = "Parent", target = bob })
    refused(422, "300", { action = "set", type = "Body", field = "hp", value = "300" })
    refused(422, "did you mean 'cross'", { action = "set", type = "Body", field = "mood", value = "'cros'" })
    refused(422, "near", { action = "set", type = "Body", field = "hp", value = "1 +" })
    refused(422, "'word' is not defined", { action = "set", type = "Notes", value = "{ word }" })
    refused(422, "expected a value", { action = "set", type = "Notes", value = " " })
    refused(404, "no such record", { action = "set", id = bob, type = "Body", field = "hp", value = "1" })
    refused(404, "not alive", { action = "destroy", id = 5 })
    refused(400, "no action 'melt'", { action = "melt" })
    assert.equal(before, world:save())
  end)

  it("evaluates expressions and statements, with globals of its own", function()
    assert.same(
      { { text = "2" }, { text = "nil" }, { text = '{ hp = 0, mood = "calm" }' } },
      eval("1 + 1, nil, world:get(e, Body)", { entity = ada }).results
    )
    assert.same({ output = { "made\t{ 1 }" }, results = {} }, eval "made = world:spawn()\nprint('made', { 1 })")
    assert.equal(3, world:count())
    assert.is_true(world:alive(eval("made").results[1].entity.id))
    assert.is_nil(rawget(_G, "made"))
    assert.same({ "spawn", "spawn_many", "spawner" }, client:get("names", { path = "world:spa" }).names)
    assert.same({ "made", "math" }, client:get("names", { path = "ma" }).names)
    assert.equal(200, #eval("for i = 1, 1000 do print(i) end").output)
  end)

  it("gives the line of an error", function()
    assert.equal(2, eval("x = 1\nx = = 2").line)
    local result = eval "print 'first'\n\nworld:set(1, Body, {})"
    assert.same({ { "first" }, 3 }, { result.output, result.line })
    assert.same({ output = {}, results = {}, error = "{ status = 200 }", line = 1 }, eval "error { status = 200 }")
    assert.equal("told", eval("error(setmetatable({}, { __tostring = function() return 'told' end }))").error)
    assert.matches("yield", eval("coroutine.yield()").error)
  end)

  it("stops an endless loop, even in a function of the game's that LuaJIT has traced", function()
    world:set_resource("count", function(limit)
      local n = 0
      while n < limit do
        n = n + 1
      end
    end)
    world:resource "count"(1000)
    local result = eval("\nwhile true do pcall(world:resource 'count', inf) end", { milliseconds = 20 })
    assert.matches("time limit", result.error)
    assert.equal(2, result.line)
    assert.equal(support.traced, jit ~= nil and jit.status())
  end)

  it("survives code that closes the server", function()
    world:set_resource("server", client.server)
    client:refused(503, "not answering", "POST", "eval", { code = "world:resource('server').close()" })
    assert.is_true(world:update(0))
  end)

  it("survives code that updates or closes the world", function()
    client:post("time", { action = "pause" })
    eval "world:update(0)"
    assert.equal(1, world:stats().frame)
    client:refused(503, "not answering", "POST", "eval", { code = "world:close()" })
  end)
end)
