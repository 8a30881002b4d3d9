-- How a reload finds changes in scripts and modules.
local Game = require "spec.reload.game"
local kin = require "kin"
local support = require "spec.support"

local system = Game.system

describe("reloading", function()
  local game, world

  local function says(value)
    return Game.script(system("s", value))
  end

  -- Starts a script that logs what a module returns.
  local function start_with(name)
    game:start(("local value = require %q "):format(name) .. system("s", "value"))
  end

  local function expect_reload(log)
    assert.equal("game.lua", game:reload())
    assert.equal(log, game:frame())
  end

  before_each(function()
    game = Game.new()
    world = game.world
  end)

  after_each(function()
    game:close()
  end)

  describe("sees a file that is", function()
    before_each(function()
      game:start(system("s", "1"))
    end)

    it("renamed over the old one", function()
      game.folder:write("game.lua", says "2")
      expect_reload "2"
    end)

    it("truncated, polled, and then written", function()
      game:write("game.lua", "")
      assert.equal("", game:reload())
      assert.equal("1", game:frame())
      game:write("game.lua", says "2")
      expect_reload "2"
    end)

    it("saved again and again at the same size", function()
      for digit = 2, 9 do
        game:write("game.lua", says(digit))
        expect_reload(tostring(digit))
      end
    end)

    it("changed with its time put back, long after the last save", function()
      game.folder:run("cp -p game.lua old; sleep 0.06")
      assert.equal("", game:reload())
      game:write("game.lua", says "2")
      game.folder:run("touch -r old game.lua")
      expect_reload "2"
    end)

    it("gone for a moment", function()
      os.remove(game:path("game.lua"))
      assert.equal("", game:reload())
      game:write("game.lua", says "1")
      assert.equal("", game:reload())
      game:write("game.lua", says "2")
      expect_reload "2"
    end)

    it("broken and then put back", function()
      game:write("game.lua", "return function(")
      game:reload_fails("game.lua:1:")
      game:write("game.lua", says "1")
      expect_reload "1"
    end)

    it("written with a byte-order mark, a #! line and CRLF, and counts its lines", function()
      local start = "\239\187\191#!/usr/bin/env kin\r\n-- comment\r\n"
      game:write("game.lua", start .. says("2"):gsub("\n", "\r\n"))
      expect_reload "2"
      game:write("game.lua", start .. "error('here')\r\n")
      game:reload_fails("game.lua:3: here")
    end)

    it("no script, and says what is wrong", function()
      for text, expected in pairs {
        ["local x = 1\nx = 2\n"] = "game.lua:2: a script must end with `return function(world) ... end`",
        ["return {}"] = "returns a table",
        ["\255\254r\0e\0"] = "save it as UTF-8",
        [string.dump(function() end)] = "bytecode",
      } do
        game:write("game.lua", text)
        game:reload_fails(expected)
      end
      assert.equal("1", game:frame())
    end)
  end)

  it("takes paths with spaces and other scripts", function()
    game.folder:run("mkdir 'мои игры 100%'")
    local name = "мои игры 100%/村 a?.lua"
    game:write("мои игры 100%/rules.lua", "return 1")
    game:start("probe((require 'rules'))", name)
    game:write("мои игры 100%/rules.lua", "return 2")
    assert.equal(name, game:reload())
    assert.equal("1 2", game:take())
  end)

  it("takes two spellings of a path as one script", function()
    game:start(system("s"))
    assert(world:script(game.folder.path .. "/.//game.lua"))
    game:edit(system("t"))
    expect_reload "t"
  end)

  it("watches a script that is missing, empty or broken at first", function()
    local ok, message = world:script(game:path("game.lua"))
    assert.is_nil(ok)
    assert.matches("game.lua", message, 1, true)
    assert.equal("", game:reload())
    game:write("game.lua", "")
    game:reload_fails("return function(world)")
    game:write("game.lua", says "1")
    expect_reload "1"
  end)

  describe("a module", function()
    it("runs again with those that require it, and no others", function()
      game:write("leaf.lua", "require 'probe'('leaf') return 1")
      game:write("other.lua", "require 'probe'('other')")
      game:write("branch.lua", "require 'other' return 10 + require 'leaf'")
      start_with "branch"
      game:start("require 'other'", "unrelated.lua")
      assert.equal("other leaf 11", game:frame())
      game:write("leaf.lua", "return 2")
      expect_reload "12"
      assert.same({ 12, true }, { package.loaded.branch, package.loaded.other })
    end)

    it("gets the arguments that the runtime's require would give it", function()
      game:write("rules.lua", "return table.concat({ ... }, ' ')")
      start_with "rules"
      assert.equal(jit and "rules" or "rules " .. game:path("rules.lua"), game:frame())
    end)

    it("runs once for all the scripts that share it", function()
      game:write("shared.lua", "return 1")
      game:start("require 'shared'", "a.lua")
      game:start("require 'shared'", "b.lua")
      game:write("shared.lua", "require 'probe'((...))")
      assert.equal("a.lua b.lua", game:reload())
      assert.equal("shared", game:take())
    end)

    it("is shared with another world, which reloads in its turn", function()
      game:write("rules.lua", "return 1")
      start_with "rules"
      local other = kin.world()
      assert(other:script(game:path("game.lua")))
      game:write("rules.lua", "require 'probe'('ran') return 2")
      expect_reload "ran 2"
      assert.equal(1, #other:reload())
      other:update(1)
      assert.equal("2", game:take())
    end)

    it("is found as name/init.lua, also after moving there", function()
      game:write("rules.lua", "return 1")
      start_with "rules"
      game.folder:run("mkdir rules; rm rules.lua")
      assert.equal("", game:reload())
      game:write("rules/init.lua", "return require 'rules.part'")
      game:reload_fails("init.lua", "'rules.part' not found")
      game:write("rules/part.lua", "\239\187\191return 2")
      expect_reload "2"
    end)

    it("keeps its text while it is truncated or gone", function()
      game:write("rules.lua", "return 1")
      start_with "rules"
      game:write("rules.lua", "")
      assert.equal("", game:reload())
      os.remove(game:path("rules.lua"))
      game:edit("local value = require 'rules' " .. system("s", "value + 1"))
      expect_reload "2"
    end)

    it("is put back when the load fails", function()
      game:write("rules.lua", "return {}")
      game:start "assert(not require('rules').bad, 'refused')"
      local old = package.loaded.rules
      game:write("extra.lua", "return 1")
      game:write("rules.lua", "require 'extra' return { bad = true }")
      game:reload_fails("game.lua:1: refused")
      game:write("rules.lua", "\nreturn {")
      game:reload_fails("rules.lua:2:")
      assert.equal(old, package.loaded.rules)
      assert.is_nil(package.loaded.extra)
    end)

    it("is watched though the host required it first", function()
      local path = package.path
      package.path = game:path("?.lua")
      finally(function()
        package.path = path
      end)
      game:write("leaf.lua", "return 1")
      game:write("branch.lua", "require 'probe'('ran') return (require 'leaf')")
      require "branch"
      start_with "branch"
      assert.equal("ran 1", game:frame())
      game:write("leaf.lua", "return 2")
      expect_reload "ran 2"
    end)

    it("is watched though a system requires it later, and a typo there fails the reload", function()
      game:write("late.lua", "return 1")
      game:start(system("s", "require 'late'"))
      assert.equal("1", game:frame())
      game:write("late.lua", "return return")
      game:reload_fails("late.lua:1:")
      assert.equal("1", game:frame())
      game:write("late.lua", "return 2")
      expect_reload "2"
      game:write("late.lua", "return 3")
      expect_reload "3"
    end)

    it("is no longer watched once nothing requires it", function()
      game:write("rules.lua", "return 1")
      start_with "rules"
      game:edit ""
      game:reload()
      game:write("rules.lua", "return 2")
      assert.equal("", game:reload())
    end)

    it("may not require itself, nor stand in for a library", function()
      game:write("math.lua", "error('not this one')")
      game:start "assert(require 'math' == math)"
      game:write("loop.lua", "require 'loop'")
      game:edit "require 'loop'"
      game:reload_fails("loop.lua:1:", "requires itself")
    end)
  end)

  describe("through `read`", function()
    local texts

    before_each(function()
      texts = {}
      world:close()
      world = kin.world {
        read = function(path)
          return assert(texts[path], "not in the archive")
        end,
      }
      game.world = world
    end)

    it("takes scripts and modules from the host", function()
      texts["game/main.lua"] = Game.script("probe(require 'near', require 'lib.far')")
      texts["game/near.lua"], texts["lib/far/init.lua"] = "return 1", "return 2"
      assert(world:script("game/main.lua"))
      assert.same({}, world:reload())
      texts["lib/far/init.lua"] = "return 3"
      assert.same({ "game/main.lua" }, world:reload())
      assert.equal("1 2 1 3", game:take())
      assert.matches("absent.lua.*not in the archive", select(2, world:script("absent.lua")))
    end)

    it("leaves memory flat over 2,000 reloads, failed ones among them", function()
      texts["main.lua"] = Game.script [[
        local rules = require "rules"
        world:component("P", rules.fields, { on_add = function() end })
        world:observe("P", { on_add = function() end })
        world:system(rules.system, { query = { "P" }, each = function(e, p) p.x = p.x + 1 end })
        world:once("start", function() world:spawn_many(100, { P = {} }) end)
        assert(rules.ok)]]
      local function write(round)
        texts["rules.lua"] = ("return { fields = { x = 'f64', y = %q }, system = 's%04d', ok = %s }"):format(
          round % 100 < 50 and "f32" or "f64",
          round,
          tostring(round % 10 ~= 5)
        )
      end
      local failures = 0
      local run = coroutine.wrap(function(first, last)
        while true do
          for round = first, last do
            write(round)
            failures = failures + (world:reload() and 0 or 1)
            world:update(1)
          end
          if jit then
            jit.flush()
          end
          support.collect()
          first, last = coroutine.yield(collectgarbage("count"), world:stats().bytes)
        end
      end)
      write(0)
      assert(world:script("main.lua"))
      local lua_before, core_before = run(1, 200)
      local lua_after, core_after = run(201, 2200)
      assert.equal(2200, world:get(world:query("P"):first(), "P").x)
      assert.equal(220, failures)
      assert.equal(core_before, core_after)
      assert.is_true(lua_after - lua_before < 40, lua_after - lua_before)
    end)
  end)

  it("does not keep the world from being collected", function()
    game:write("rules.lua", "return {}")
    game:edit("require 'rules' " .. system("s", "world:count()"))
    local worlds = setmetatable({}, { __mode = "k" })
    local function abandon()
      local other = kin.world()
      worlds[other] = assert(other:script(game:path("game.lua")))
    end
    abandon()
    if jit then
      jit.flush()
    end
    support.collect()
    assert.is_nil(next(worlds))
  end)

  it("goes on when kin is required afresh, thousands of times", function()
    game:start(system("s", "1"))
    local original = {}
    local function forget()
      for name, module in pairs(package.loaded) do
        if name == "kin" or name:find("^kin%.") then
          original[name], package.loaded[name] = original[name] or module, nil
        end
      end
    end
    -- Compiling the sources each time would only slow this down.
    forget()
    for name in pairs(original) do
      local path = package.searchpath(name, package.path)
      package.preload[name] = path and assert(loadfile(path))
    end
    finally(function()
      for name, module in pairs(original) do
        package.loaded[name], package.preload[name] = module, nil
      end
    end)
    for _ = 1, 2000 do
      forget()
      local fresh = require("kin").world()
      fresh:component("P", { x = "f32" })
      assert(fresh:get(fresh:spawn { P = { x = 2 } }, "P").x == 2)
      fresh:close()
    end
    game:edit(system("s", "2"))
    expect_reload "2"
  end)
end)
