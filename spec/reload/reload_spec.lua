-- What a reload keeps and replaces, what a failed one undoes, and world:once.
local Game = require "spec.reload.game"
local shell = require "spec.cli.shell"
local support = require "spec.support"

local system = Game.system

describe("a reload", function()
  local game, world

  before_each(function()
    game = Game.new()
    world = game.world
  end)

  after_each(function()
    game:close()
  end)

  it("runs only the scripts that changed", function()
    assert.equal("", game:reload())
    game:start(system("a"), "a.lua")
    game:start(system("b"), "b.lua")
    assert.equal("", game:reload())
    game:edit(system("b", "2"), "b.lua")
    game:edit(system("a"), "a.lua")
    assert.equal("b.lua", game:reload())
    assert.equal("a 2", game:frame())
  end)

  it("keeps entities, links, self, and handles and queries held outside", function()
    local body = [[
      world:component("Health", { hp = "i32" })
      world:link("Friend", { inverse = "Friend" })
      world:system("heal", {
        query = { "Health" },
        init = function(self) self.runs = 0 end,
        reload = function(self) probe("reload", self.runs) end,
        update = function(self) self.runs = self.runs + 1 end,
        each = function(e, health) health.hp = health.hp + %d end,
      })]]
    game:start(body:format(1))
    local Health = world:type("Health")
    local ada = world:spawn { Health = {} }
    local bob, query, ref = world:spawn { Friend = ada }, world:query(Health), world:get(ada, Health)
    game:frame()
    game:edit(body:format(10))
    assert.equal("game.lua", game:reload())
    assert.equal("reload 1", game:frame())
    assert.same({ 11, 11, bob }, { ref.hp, world:get(ada, Health.hp), world:get(ada, "Friend") })
    assert.same({ ada }, query:ids())
  end)

  it("replaces hooks and observers, and leaves the host's", function()
    local body = [[
      world:tag("Lit", { on_add = function() probe("hook%d") end })
      world:observe("Lit", { on_add = function() probe("observer%d") end })]]
    game:start(body:format(1, 1))
    world:observe("Lit", {
      on_add = function()
        table.insert(game.log, "host")
      end,
    })
    game:edit(body:format(2, 2))
    game:reload()
    world:spawn { Lit = true }
    assert.equal("hook2 host observer2", game:take())
  end)

  it("orders systems as a fresh start would", function()
    game:start(system("a") .. system("b"), "first.lua")
    game:start(system("z"), "second.lua")
    game:edit(system("b") .. system("new") .. system("a"), "first.lua")
    game:reload()
    assert.equal("b new a z", game:frame())
  end)

  it("removes the systems that are no longer declared, and keeps such types' data but not their hooks", function()
    game:start [[
      world:component("Old", { n = "i32" }, { on_delete = function() probe("hook") end })
      world:system("gone", { destroy = function() probe("destroyed") end })
      world:system("removed", {})]]
    world:remove_system("removed")
    world:system("host", {})
    local e = world:spawn { Old = { n = 4 } }
    game:edit ""
    game:reload()
    assert.equal("destroyed", game:take())
    assert.same({ "host" }, { next(world:stats().systems), nil })
    assert.is_nil(world:stats().systems.gone)
    assert.same({ Old = { n = 4 } }, world:dump(e))
    world:destroy(e)
    assert.equal("", game:take())
  end)

  it("migrates fields", function()
    game:start [[world:component("Body", { mass = "i32", dropped = "bool" })]]
    local e = world:spawn { Body = { mass = 3 } }
    game:edit [[world:component("Body", { mass = "f64", added = "i8" }, { defaults = { added = 7 } })]]
    game:reload()
    assert.same({ mass = 3, added = 7 }, world:dump(e).Body)
    game:edit [[world:component("Body", { grams = "f64" }, {
      version = 2, migrate = function(old) return { grams = old.mass * 1000 } end })]]
    game:reload()
    assert.same({ grams = 3000 }, world:dump(e).Body)
  end)

  it("gives a hot loop the new code and the new fields", function()
    local body = [[
      world:component("P", { %s })
      world:system("s", { query = { "P" }, each = function(e, p) p.x = p.x + %d end })]]
    game:start(body:format("x = 'f32'", 1))
    local ids = world:spawn_many(500, { P = {} })
    for _ = 1, 20 do
      game:frame()
    end
    local path = world:stats().systems.s.path
    assert.not_equal("interpreted", path)
    game:edit(body:format("a = 'i8', x = 'f64'", 100))
    game:reload()
    game:frame()
    assert.same({ a = 0, x = 120 }, world:dump(ids[500]).P)
    assert.equal(path, world:stats().systems.s.path)
  end)

  it("gives workers the new code", function()
    local body = [[
      world:component("P", { x = "f64" })
      world:system("s", { query = { "P" }, parallel = true, each = function(e, p) p.x = p.x + #("a"):rep(%d) end })]]
    game:start(body:format(1))
    local ids = world:spawn_many(5000, { P = {} })
    game:frame()
    game:edit(body:format(10))
    game:reload()
    game:frame()
    assert.same({ 11, 11 }, { world:get(ids[1], "P").x, world:get(ids[5000], "P").x })
  end)

  it("applies new link rules to the links that exist, or fails", function()
    game:start [[world:link("Boss")]]
    local ada = world:spawn()
    local bob = world:spawn { Boss = ada }
    world:set(ada, "Boss", bob)
    game:edit [[world:links("Staff")
      world:link("Boss", { inverse = "Staff", acyclic = true })]]
    game:reload_fails("game.lua:2:", "Boss", "cycle")
    assert.is_nil(world:type("Staff"))
    world:remove(ada, "Boss")
    assert(world:script(game:path("game.lua")))
    assert.same({ bob }, world:targets(ada, "Staff"))
  end)

  it("is complete by the time that the hooks of new link rules run", function()
    local body = [[
      local Loss = world:event("Loss", {})
      world:receiver(Loss, "mourner")
      world:link("Owner", { on_target_destroyed = %q, on_delete = function() world:send(Loss, {}) end })
      world:observe("Owner", { on_delete = function() probe(%q) end })]]
    game:start(body:format("keep", "old"))
    local owner = world:spawn()
    world:spawn { Owner = owner }
    world:destroy(owner)
    game:edit(body:format("unlink", "new"))
    game:reload()
    assert.equal("new", game:take())
    assert.equal(1, #world:receiver("Loss", "mourner"))
  end)

  it("stands though a hook of new link rules raises, and returns that error", function()
    local body = "world:link('Owner', { on_target_destroyed = %q, on_delete = function() error('sulk') end }) %s"
    game:start(body:format("keep", system("s", "'old'")))
    local e = world:spawn { Owner = support.dead(world) }
    game:edit(body:format("unlink", system("s", "'new'")))
    game:reload_fails("game.lua:1: sulk", "on_delete of Owner")
    assert.same({ "new", false }, { game:frame(), world:has(e, "Owner") })
  end)

  it("keeps resources and named receivers, and closes a receiver that is no longer declared", function()
    local body = [[
      local Ping = world:event("Ping", { n = "i32" })
      world:resource("receivers", {}).kept = world:receiver(Ping, "kept")
      probe(world:resource("first", %d))]]
    game:start(body:format(1) .. " world:receiver(Ping, 'dropped')")
    world:receiver("Ping", "host")
    world:send("Ping", { n = 5 })
    game:edit(body:format(2))
    game:reload()
    assert.equal("1 1", game:take())
    assert.same(
      { 1, 1, 0 },
      { #world:resource("receivers").kept, #world:receiver("Ping", "host"), #world:receiver("Ping", "dropped") }
    )
  end)

  describe("that fails", function()
    local BEFORE = [[
      world:component("Health", { hp = "i32" }, { on_add = function() probe("old hook") end })
      world:observe("Health", { on_add = function() probe("old observer") end })
      world:receiver(world:event("Ping", { n = "i32" }), "inbox")
      world:set_resource("speed", 1)
      world:system("kept", { query = { "Health" }, update = function(self) probe(self.word, self.query:count()) end })
        .word = "old"
      world:system("doomed", { update = function() probe("doomed") end, destroy = function() probe("destroy") end })]]
    local AFTER = [[
      world:component("Health", { hp = "f32", max = "f32" }, { on_add = function() probe("new hook") end })
      world:observe("Health", { on_add = function() probe("new observer") end })
      world:event("Ping", { other = "f32" })
      world:set_resource("speed", 2) world:set_resource("extra", 3)
      world:system("kept", { query = { world:tag("New") }, reload = function() probe("reload") end }).word = "new"
      world:system("added", { update = function() probe("added") end })
      world:once("never", function() probe("once") end)
    ]]

    for fault, case in pairs {
      ["a syntax error"] = { "local = 1", "game.lua:8:" },
      ["a runtime error"] = { "local x = nil + 1", "game.lua:8:", "stack traceback" },
      ["a table as the error"] = { "error({})", "game.lua:8:" },
      ["endless recursion"] = { "local function f() return 1 + f() end f()", "game.lua", "stack overflow" },
      ["a yield"] = { "coroutine.yield()", "game.lua:8:", "yield" },
      ["a failed migration"] = {
        "world:component('Ammo', { n = 'u8' }, { version = 2, migrate = function() error('no way') end })",
        "game.lua:8:",
        "no way",
      },
      ["data that does not fit"] = { "world:component('Ammo', { n = 'u8' })", "game.lua:8:", "Ammo" },
      ["another kind"] = { "world:tag('Ammo')", "game.lua:8:", "Ammo" },
      ["a cycle of systems"] = { "world:system('x', { before = 'added', after = 'added' })", "game.lua:", "cycle" },
      ["a spawn"] = { "world:spawn()", "game.lua:8:", "world:once" },
      ["a write"] = { "world:get(world:query('Ammo'):first(), 'Ammo').n = 0", "game.lua:8:", "world:once" },
      ["a command"] = { "world:commands():spawn()", "game.lua:8:", "world:once" },
      ["a command with no values"] = { "world:commands():destroy(1)", "game.lua:8:", "world:once" },
      ["an update"] = { "world:update(1)", "game.lua:8:", "world:once" },
      ["a close"] = { "world:close()", "game.lua:8:" },
      ["an unnamed receiver"] = { "world:receiver('Ping')", "game.lua:8:", "name" },
    } do
      it("with " .. fault .. " leaves everything as it was", function()
        game:start(BEFORE)
        world:component("Ammo", { n = "i32" })
        world:spawn { Health = { hp = 3 }, Ammo = { n = 1000 } }
        world:send("Ping", { n = 9 })
        game:take()
        local state = support.state(world)

        game:edit(AFTER .. case[1])
        coroutine.wrap(function()
          game:reload_fails(support.unpack(case, 2))
        end)()
        assert.same(state, support.state(world))
        world:spawn { Health = {} }
        assert.equal("old hook old observer old 2 doomed", game:frame())
        assert.same({ 1 }, { world:resource("speed"), world:resource("extra"), (world:type("New")) })
        world:receiver("Ping", "inbox"):read_all(function(ping)
          game.log[1] = ping.n
        end)
        assert.equal(9, tonumber(game:take()))

        game:edit(AFTER)
        assert.equal("game.lua", game:reload())
        assert.equal("destroy reload once added", game:frame())
      end)
    end
  end)

  it("that fails takes back a quit, and what it put in self.saved", function()
    local body = "local self = world:system('s', { update = function(self) probe(self.saved.word) end }) "
    game:start(body .. "self.saved.word = 'old'")
    game:edit(body .. "self.saved.word = 'new' world:quit() error('typo')")
    game:reload_fails("typo")
    assert.is_true(world:update(1))
    assert.equal("old", game:take())
  end)

  it("lets a job take a module that has a `require` in a function, but not call that", function()
    game:write("rules.lua", "return { step = function(x) return x + 1 end, load = function() require 'a' end }")
    local body = [[local rules = require "rules"
      world:system("s", { query = { world:component("P", { x = "i32" }) }, parallel = true, each = function(_, p)
        p.x = rules.%s(p.x)
      end })]]
    game:start(body:format("step"))
    local e = world:spawn { P = {} }
    world:update(1)
    assert.equal(1, world:get(e, "P").x)
    game:edit(body:format("load"))
    game:reload()
    support.fails(function()
      world:update(1)
    end, "rules.lua:1:", "require cannot be called in a job", "outside the function")
  end)

  it("works in a program that forbids reading undefined globals", function()
    game:write("rules.lua", "return 2")
    game:write(
      "game.lua",
      [[local step = require "rules"
      return function(world)
        local P = require("kin.transform").install(world).LocalTransform
        world:once("a", function() world:spawn { [P] = {} } end)
        world:system("s", { query = { P }, parallel = true, each = function(_, p) p.x = #tostring(step) end })
      end]]
    )
    local program = ([[
      setmetatable(_G, { __index = function(_, name) error("read " .. name) end })
      local world = require("kin").world()
      assert(world:script(%q) and world:update(1) and world:reload())
      io.write(("%%d"):format(select(2, world:singleton("LocalTransform")).x))]]):format(game:path("game.lua"))
    local result = shell.run(os.getenv("KIN_LUA") .. " -e " .. shell.quote(program))
    assert.equal("1", result.out, result.err)
  end)

  it("is refused by memory_limit like any other failure", function()
    game:close()
    game = Game.new { memory_limit = 1000000 }
    game:start("world:component('P', { x = 'f32' }) " .. system("s", "'old'"))
    local ids = game.world:spawn_many(10000, { P = { x = 3 } })
    game:edit("world:component('P', { x = 'f32', m = 'f64[16]' }) " .. system("s", "'new'"))
    game:reload_fails("game.lua:1:", "memory")
    assert.same({ "old", { x = 3 } }, { game:frame(), game.world:dump(ids[10000]).P })
  end)

  it("is all or nothing whichever of Lua's allocations fails", function()
    local result = shell.run("$KIN_LUA spec/reload/allocations.lua")
    assert(result.status == 0, result.out .. result.err)
  end)

  it("takes two changed scripts together or not at all", function()
    game:start(system("a", "1"), "a.lua")
    game:start(system("b", "1"), "b.lua")
    game:edit(system("a", "2"), "a.lua")
    game:edit("error('typo')", "b.lua")
    game:reload_fails("b.lua:1: typo")
    assert.equal("1 1", game:frame())
    game:edit(system("b", "2"), "b.lua")
    assert.equal("a.lua b.lua", game:reload())
    assert.equal("2 2", game:frame())
  end)

  it("is not blocked by another script that was broken before", function()
    game:start(system("a", "1"), "a.lua")
    game:start(system("b", "1"), "b.lua")
    game:edit("error('typo')", "a.lua")
    game:reload_fails("typo")
    game:edit(system("b", "2"), "b.lua")
    assert.equal("b.lua", game:reload())
    assert.equal("1 2", game:frame())
  end)

  for kind, declaration in pairs {
    type = "world:tag('Twin')",
    system = "world:system('Twin', {})",
    event = "world:event('Twin', {})",
  } do
    it("names both declarations of one " .. kind .. ", and lets it move", function()
      game:start(declaration, "a.lua")
      game:start("", "b.lua")
      game:edit("\n" .. declaration, "b.lua")
      game:reload_fails(kind .. " 'Twin' is declared twice", "a.lua:1", "b.lua:2")
      game:edit("", "a.lua")
      assert.equal("a.lua b.lua", game:reload())
      game:edit(declaration .. "\n\n" .. declaration, "b.lua")
      game:reload_fails("twice", "b.lua:1", "b.lua:3")
    end)
  end

  it("waits for the end of an update", function()
    world:system("poll", {
      update = function()
        local paths, message = world:reload()
        game.log[#game.log + 1] = paths and #paths or message:match("typo")
      end,
    })
    game:start(system("s", "'old'"))
    game:edit(system("s", "'new'"))
    assert.equal("0 old", game:frame())
    assert.equal("0 new", game:frame())
    game:edit("error('typo')")
    assert.equal("0 new", game:frame())
    assert.equal("typo new", game:frame())
    assert.equal("0 new", game:frame())
  end)

  it("happens at the end of an update that raises, so that it can mend the cause", function()
    local poll = "world:system('poll', { update = function() world:reload() end }) "
    game:start(poll .. system("s", "error('typo')"))
    game:edit(poll .. system("s", "'mended'"))
    support.fails(function()
      game:frame()
    end, "system 's'", "typo")
    assert.equal("mended", game:frame())
  end)

  it("that had to wait gives its failure to on_error", function()
    game:close()
    game = Game.new {
      on_error = function(message)
        table.insert(game.log, message:match("game.lua:1: typo"))
      end,
    }
    game:start "world:system('poll', { update = function() world:reload() end })"
    game:edit "error('typo')"
    assert.equal("game.lua:1: typo", game:frame())
    assert.equal("", game:frame())
  end)

  it("looks at the files no more often than min_interval", function()
    game:start ""
    assert.same({}, world:reload { min_interval = 3600 })
    game:edit "--"
    assert.same({}, world:reload { min_interval = 3600 })
    assert.equal(1, #world:reload { min_interval = 0 })
    support.raises(function()
      world:reload { min_interval = -1 }
    end, "min_interval")
  end)

  it("follows scripts that a script runs", function()
    local include = ("assert(world:script(%q))\n"):format(game:path("inner.lua"))
    game:edit(system("inner", "1"), "inner.lua")
    game:start(system("a") .. include .. system("z"))
    assert.equal("a 1 z", game:frame())
    game:edit(system("inner", "2"), "inner.lua")
    assert.equal("inner.lua", game:reload())
    game:edit(system("b") .. include .. system("y"))
    assert.equal("game.lua inner.lua", game:reload())
    assert.equal("b 2 y", game:frame())
    game:edit("error('typo')", "inner.lua")
    game:reload_fails("inner.lua:1: typo")
    game:edit(system("b"))
    assert.equal("game.lua", game:reload())
    game:edit("", "inner.lua")
    assert.equal("", game:reload())
    assert.equal("b", game:frame())
  end)

  it("can happen with a job pending", function()
    local body = "world:component('P', { x = 'f32', %s })"
    game:start(body:format(""))
    local ids = world:spawn_many(5000, { P = {} })
    local job = world:query("P"):schedule(function(_, p)
      p.x = 2
    end, { parallel = true })
    game:edit(body:format("y = 'f32'"))
    game:reload()
    job:complete()
    assert.same({ x = 2, y = 0 }, world:dump(ids[5000]).P)
  end)
end)

describe("world:once", function()
  local game

  before_each(function()
    game = Game.new()
  end)

  after_each(function()
    game:close()
  end)

  it("runs after the load, once in the world's life", function()
    local body = [[
      world:once("a", function() world:spawn { Late = true } probe("a") end)
      world:tag("Late")
      probe("body")]]
    game:start(body)
    game:edit(body .. " world:once('b', function() probe('b') end)")
    game:reload()
    game.world:once("b", error)
    game.world:once("c", package.loaded.probe)
    assert.equal("body a body b", game:take())
    assert.equal(1, game.world:count())
  end)

  it("counts as run if it raises, and undoes nothing", function()
    game:start ""
    local body = system("s")
      .. "world:once('a', function() error('boom') end) world:once('b', function() probe('b') end)"
    game:edit(body)
    game:reload_fails("game.lua:2: boom")
    game:edit(body .. " ")
    game:reload()
    assert.equal("b s", game:frame())
  end)

  it("lets before_once load a save first", function()
    game:edit "world:once('a', function() probe('a') end) world:once('b', function() probe('b') end)"
    game.world:once("a", function() end)
    local data = game.world:save()
    local function load(bytes)
      return game.world:script(game:path("game.lua"), {
        before_once = function()
          return game.world:load(bytes)
        end,
      })
    end
    assert.matches("snapshot", select(2, load("junk")))
    assert.equal("", game:take())
    assert.is_true(load(data))
    assert.equal("b", game:take())
  end)

  it("refuses a key that is not a string", function()
    for _, key in ipairs { 1, "", "a\0b" } do
      support.raises(function()
        game.world:once(key, print)
      end, "world:once", "a key")
    end
  end)
end)
