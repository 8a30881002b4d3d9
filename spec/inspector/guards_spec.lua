-- Starting and closing the inspector's server, and what it refuses.
local Client = require "spec.inspector.client"
local inspector = require "kin.inspector"
local kin = require "kin"
local socket = require "socket"
local support = require "spec.support"

describe("the inspector's server", function()
  local world, client

  before_each(function()
    world = kin.world { threads = 1 }
    client = Client.new(world)
  end)

  after_each(function()
    world:close()
  end)

  local function status_of(...)
    return (client:send(...))
  end

  it("serves the page from the library, with a policy that lets it load nothing else", function()
    assert.matches("^/%x+/$", client.path)
    assert.equal(34, #client.path)
    local status, body, head = client:send("GET", client.path)
    assert.equal(200, status)
    assert.matches("<title>kin inspector", body, 1, true)
    assert.matches("Content-Security-Policy: default-src 'self'", head, 1, true)
    assert.matches("javascript", select(3, client:send("GET", client.path .. "main.js")))
    assert.matches("Location: " .. client.path, select(3, client:send("GET", client.path:sub(1, -2))), 1, true)
    assert.equal(404, status_of("GET", client.path .. "../CMakeLists.txt"))
    client:refused(404, "no such route", "GET", "nothing")
    client:refused(405, "takes POST", "GET", "eval", { code = "x = 1" })
    assert.equal(405, status_of("PUT", client.path .. "api/status", ""))
  end)

  it("needs the token for every request", function()
    local token = client.path:sub(2, -2)
    for _, wrong in ipairs { "", token:sub(1, -2), token .. "0", token:sub(1, -2) .. "x" } do
      assert.same(
        { 403, 403 },
        { status_of("GET", "/" .. wrong .. "/"), status_of("GET", "/" .. wrong .. "/api/status") }
      )
    end
    assert.equal(403, status_of("GET", "/main.js"))
  end)

  it("refuses a foreign Host or Origin", function()
    local path, own = client.path .. "api/status", "localhost:" .. client.port
    assert.equal(200, status_of("GET", path, nil, { Host = own, Origin = "http://" .. own }))
    for _, host in ipairs { "game.test:" .. client.port, "127.0.0.1", own .. "0", own .. ".game.test" } do
      assert.equal(403, status_of("GET", path, nil, { Host = host }))
      assert.equal(403, status_of("GET", path, nil, { Origin = "http://" .. host }))
    end
    assert.equal(403, status_of("GET", path, nil, { Host = false }))
    assert.equal(403, status_of("POST", client.path .. "api/eval", '{"code": "world:spawn()"}', { Origin = "null" }))
    assert.equal(0, world:count())
  end)

  it("refuses huge and broken requests", function()
    local path = client.path .. "api/eval"
    assert.equal(413, status_of("POST", path, nil, { ["Content-Length"] = 65537 }))
    assert.equal(200, status_of("POST", path, '{"code": "1"}' .. (" "):rep(65536 - 13)))
    assert.equal(411, status_of("POST", path, nil, { ["Transfer-Encoding"] = "chunked" }))
    for _, body in ipairs { "", "{", "[1]", '{"code": {}}', '{"code": "\255"}', '{"code": 1}', ("["):rep(5000) } do
      assert.equal(400, status_of("POST", path, body))
    end
    assert.is_not.equal(200, status_of("GET", client.path, nil, { Padding = ("x"):rep(17000) }))
    client:refused(400, "'limit' must be a whole number from 1 to 200", "GET", "entities", { limit = 201 })
    client:refused(400, "'id' must be", "GET", "entity", { id = "nan" })
  end)

  it("does not go on reading a body that it has refused", function()
    local connection, megabyte, sent = client:connect(), ("x"):rep(2 ^ 20), 0
    assert(connection:send(client:format("POST", "/wrong/api/eval", nil, { ["Content-Length"] = "1000000000" })))
    while sent < 256 and connection:send(megabyte) do
      sent = sent + 1
    end
    connection:close()
    assert.is_true(sent < 256)
  end)

  it("runs frames and answers others while a request is only half sent", function()
    local text, slow = client:format("POST", client.path .. "api/eval", '{"code": "6 * 7"}'), client:connect()
    assert(slow:send(text:sub(1, -5)))
    for _ = 1, 3 do
      world:update(0)
    end
    assert.equal(3, client:get("status").frame)
    assert(slow:send(text:sub(-4)))
    assert.matches('"42"', select(2, client:receive(slow)), 1, true)
  end)

  it("reports a port in use, and frees its own when it or the world closes", function()
    local other, options = kin.world { threads = 1 }, { port = client.port, token = "a token / with % marks" }
    support.raises(function()
      inspector.serve(other, options)
    end, client.port, "in use")
    local waiting = client:connect()
    assert(waiting:send(client:format("GET", client.path .. "api/status")))
    client.server:close()
    client.server.close()
    client.server.poll()
    waiting:close()
    assert.is_true(world:update(0))
    local again = Client.new(other, options)
    assert.same({ client.port, 0 }, { again.port, again:get("status").frame })
    other:close()
    assert(socket.bind("127.0.0.1", client.port)):close()
  end)

  it("stops when its world is collected", function()
    local port = Client.new(kin.world { threads = 1 }).port
    support.collect()
    support.collect()
    assert(socket.bind("127.0.0.1", port)):close()
  end)

  it("gives a world one server", function()
    assert.equal(client.server, inspector.serve(world, { port = client.port }))
    support.raises(function()
      inspector.serve(world, { read_only = true })
    end, "served already")
  end)

  it("checks its options", function()
    local other = kin.world { threads = 1 }
    for part, options in pairs {
      ["16 to 256"] = { token = ("x"):rep(15) },
      ["0 to 65535"] = { port = 65536 },
      ["'read_only' must be a boolean"] = { read_only = "yes" },
      ["unknown option 'readonly'"] = { readonly = true },
      ["a table of options"] = 8080,
    } do
      support.raises(function()
        inspector.serve(other, options)
      end, part)
    end
    other:close()
    support.raises(function()
      inspector.serve(other)
    end, "an open world")
  end)

  it("says what is missing from a kin that was built without it", function()
    local loaded, path = package.loaded["kin.server"], package.cpath
    package.loaded["kin.server"], package.cpath = nil, ""
    finally(function()
      package.loaded["kin.server"], package.cpath = loaded, path
    end)
    support.raises(function()
      inspector.serve(kin.world { threads = 1 })
    end, "kin.server", "CivetWeb and Jansson")
  end)

  it("changes and evaluates nothing when it is read-only", function()
    client.server.close()
    client = Client.new(world, { read_only = true })
    local e = world:spawn { [world:tag "Lit"] = true }
    local before = world:save()
    client:refused(403, "read-only", "POST", "edit", { action = "destroy", id = e })
    client:refused(403, "read-only", "POST", "eval", { code = "1" })
    client:refused(403, "read-only", "POST", "time", { action = "pause" })
    for _, terms in ipairs {
      "world:spawn()",
      "kin.world()",
      "error 'x'",
      "(function() end)()",
      "('x'):rep(9)",
      "Lit.x.y",
    } do
      assert.equal(422, (client:call("GET", "query", { terms = terms })))
    end
    assert.same({}, client:get("names", { path = "" }).names)
    assert.equal(1, client:get("query", { terms = "Lit" }).total)
    assert.equal(before, world:save())
  end)

  it("runs none of the game's code to answer a GET", function()
    local calls, Trap = {}, {}
    local function trap(name)
      return function()
        calls[#calls + 1] = name
        return 1
      end
    end
    for name in ("tostring index len pairs eq lt call concat"):gmatch "%l+" do
      Trap["__" .. name] = trap(name)
    end
    local value = setmetatable({ [setmetatable({}, Trap)] = 1, [setmetatable({}, Trap)] = 2 }, Trap)
    world:object("Notes", { encode = trap "encode", decode = trap "decode" })
    world:links("Likes", { fields = { why = "any" }, can_add = trap "can_add" })
    world:system("read", {
      query = { "Notes" },
      each = function(e, notes)
        notes.count = value.missing + #value
      end,
    })
    local e = world:spawn { Notes = value, Likes = { { world:spawn(), why = value } } }
    calls = {}
    for _, route in ipairs { "types", "entities", "entity", "sources", "graph", "query", "systems" } do
      client:get(route, { id = e, terms = "Notes, edge(Likes)", bytes = true })
    end
    assert.same({}, calls)
  end)
end)
