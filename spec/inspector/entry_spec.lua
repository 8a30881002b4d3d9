-- The inspector from the command line. The manual's examples start it from Lua and from C.
local Client = require "spec.inspector.client"
local kin = require "kin"
local shell = require "spec.cli.shell"

local KIN, TOKEN = shell.kin, "0123456789abcdef"

local GAME = [[
return function(world)
  local ran = world:resource("ran", {})
  for _, name in ipairs { "first", "second", "third" } do
    world:system(name, { update = function() ran[#ran + 1] = name end })
  end
end]]

describe("the kin command", function()
  local folder

  before_each(function()
    folder = shell.folder()
  end)

  after_each(function()
    folder:remove()
  end)

  local function start(arguments)
    folder:start(("env KIN_INSPECT_TOKEN=%s %s %s"):format(TOKEN, KIN, arguments))
    return Client.at(folder:expect "kin: the inspector is at (%S+)\n")
  end

  it("serves a running game, and holds its frame between two systems", function()
    folder:write("game.lua", GAME)
    local client = start "run game.lua --inspect --dt 0.001"
    assert.equal("/" .. TOKEN .. "/", client.path)
    local frame = client:post("time", { action = "pause" }).frame
    local function step(action)
      local status = client:post("time", { action = action, budget = 2 ^ 20 })
      local ran = client:post("eval", { code = "#world:resource 'ran'" }).results[1].text
      return { status.frame - frame, tonumber(ran) - 3 * frame, status.next_system }
    end
    assert.same({ 1, 1, "second" }, step "step_system")
    assert.same({ 1, 2, "third" }, step "step_system")
    assert.same({ 1, 3 }, step "step_system")
    assert.same({ 2, 4, "second" }, step "step_system")
    assert.same({ 2, 6 }, step "step_frame")
    assert.same({ 3, 7, "second" }, step "step_system")
    assert.same({ 3, 9 }, step "record")

    local second = folder:run(("%s run game.lua --inspect --port %d"):format(KIN, client.port))
    assert.same({ 1, true }, { second.status, second.err:find "the port is in use" ~= nil })
    assert.equal(0, folder:stop "INT")
  end)

  it("serves a saved world, read-only and without its script", function()
    local world, Vector = kin.world { threads = 1 }, {}
    world:class("Vector", Vector)
    world:component("Title", { text = "string" }, { label = "text", guid = "title", version = 2 })
    world:component("Alias", { text = "string", mood = { "calm", "cross" }, at = "any" }, { label = "text" })
    world:links("Likes", { fields = { value = "f32" }, inverse = "LikedBy" })
    world:links "LikedBy"
    local ada =
      world:spawn { Title = { text = "Ada" }, Alias = { text = "A", mood = "cross", at = setmetatable({ 1 }, Vector) } }
    local bob = world:spawn({ Likes = { { ada, value = 0.5 } } }, { cluster = 3 })
    world:receiver(world:event "Ping", "pings")
    world:send "Ping"
    folder:write("world.kin", world:save())
    folder:write("part.kin", world:save { cluster = 3 })
    world:close()

    local client = start "inspect world.kin --web"
    local entity = client:get("entity", { id = ada })
    assert.equal("Ada", entity.label)
    assert.same({ "Vector { 1 }", '"cross"', '"A"' }, Client.pluck(entity.values[2].rows[1].cells, "text"))
    local like = entity.values[3].rows[1]
    assert.same({ bob, "0.5" }, { like.target.id, like.cells[1].text })
    client:refused(403, "read-only", "POST", "eval", { code = "1" })
    assert.equal(0, folder:stop "INT")

    assert.equal(1, start("inspect part.kin --web"):get("status").entities)
    assert.matches("under new ids", folder:read "process.log")
  end)

  it("leaves the game its own action for SIGPIPE", function()
    -- A child inherits an ignored signal, and this process ignores it since it has loaded LuaSocket.
    folder:write("game.lua", GAME)
    folder:start(("env --default-signal=PIPE %s run game.lua --inspect"):format(KIN))
    local client = Client.at(folder:expect "kin: the inspector is at (%S+)\n")
    -- A thread that is still starting ignores it for a moment.
    local code = "io.popen('kill -PIPE $$; echo ignored'):read '*a'"
    for _ = 1, 200 do
      if client:post("eval", { code = code }).results[1].text == '""' then
        return
      end
    end
    error "SIGPIPE is ignored"
  end)

  it("shows an integer that is too large for LuaJIT, in a saved world's rows", function()
    folder:write("large.kin", require "spec.snapshot.fixtures" "format-2-i64")
    local client, shown = start "inspect large.kin --web", {}
    for _, row in ipairs(client:get("query", { terms = "Wide" }).rows) do
      for _, cell in ipairs(row.cells) do
        shown[cell.text] = true
      end
    end
    assert.is_true(shown[jit and "<too large for LuaJIT>" or "8152436061464415727"])
  end)

  it("refuses wrong usage and a short token", function()
    folder:write("game.lua", GAME)
    for arguments, part in pairs {
      ["run game.lua --port 4000"] = "--port needs --inspect",
      ["run game.lua --inspect --port 65536"] = "from 1 to 65535",
      ["inspect a.kin --port 4000"] = "--port needs --web",
      ["inspect a.kin --web --json"] = "neither",
    } do
      local result = folder:run(KIN .. " " .. arguments)
      assert.same({ 2, true }, { result.status, result.err:find(part, 1, true) ~= nil })
    end
    local result = folder:run("KIN_INSPECT_TOKEN=short " .. KIN .. " run game.lua --inspect")
    assert.same({ 1, true }, { result.status, result.err:find "16 to 256" ~= nil })
  end)
end)
