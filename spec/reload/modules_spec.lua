-- Modules that require each other, that share a name, or that another searcher finds.
local Game = require "spec.reload.game"

local system = Game.system

describe("modules", function()
  local game

  before_each(function()
    game = Game.in_memory()
  end)

  after_each(function()
    game:close()
  end)

  describe("that require each other", function()
    local function member(value, ...)
      local needs = ("M[#M + 1] = require %q "):rep(select("#", ...)):format(...)
      return ("local M = { value = %d } package.loaded[...] = M require('probe')(%s) %s return M"):format(
        value,
        "(...)",
        needs
      )
    end

    it("all run again, once each, whichever is edited", function()
      game:write("a.lua", member(1, "b", "c"))
      game:write("b.lua", member(2, "a"))
      game:write("c.lua", member(3, "b"))
      game:start("local a = require 'a' " .. system("s", "a[1][1].value, a[1].value, a[2][1][1][2].value"))
      assert.equal("a b c 1 2 3", game:frame())
      game:write("a.lua", member(10, "b", "c"))
      game:reload()
      assert.equal("a b c 10 2 3", game:frame())
      game:write("c.lua", member(30, "b"))
      game:reload()
      assert.equal("a b c 10 2 30", game:frame())
      game:edit("require 'c' require 'b'")
      game:reload()
      assert.equal("", game:frame())
    end)
  end)

  describe("of one name in two scripts' folders", function()
    local COUNTER = "local n = %d; return function() n = n + 1; return n end"

    local function start_both(name)
      for _, folder in ipairs { "farm", "mine" } do
        local body = ("local top = require %q "):format(name) .. system(folder, ("top(), require(%q)()"):format(name))
        game:start(body, folder .. "/main.lua")
      end
    end

    it("are each script's own, even with the same text, and keep their state when the other is edited", function()
      game:write("farm/util.lua", COUNTER:format(0))
      game:write("mine/util.lua", COUNTER:format(0))
      start_both("util")
      assert.equal("1 2 1 2", game:frame())
      game:write("mine/util.lua", COUNTER:format(100))
      assert.equal("mine/main.lua", game:reload())
      assert.equal("3 4 101 102", game:frame())
      game:write("farm/main.lua", game.texts["farm/main.lua"] .. "-- edited")
      assert.equal("farm/main.lua", game:reload())
      assert.equal("5 6 103 104", game:frame())
      game:write("farm/util.lua", "error('typo')")
      game:reload_fails("typo")
      assert.equal("7 8 105 106", game:frame())
    end)

    it("are also told apart by a shared module, and when they are first required late", function()
      game:write("farm/util.lua", COUNTER:format(0))
      game:write("mine/util.lua", COUNTER:format(100))
      game:write("library.lua", "return require 'util'")
      start_both("library")
      assert.equal("1 2 101 102", game:frame())
      for _, folder in ipairs { "farm", "mine" } do
        game:write(folder .. "/late.lua", ("return %q"):format(folder))
        game:edit(system(folder, "require 'late'"), folder .. "/main.lua")
      end
      game:reload()
      assert.equal("farm mine farm mine", game:frame() .. " " .. game:frame())
      game:write("farm/late.lua", "return 'field'")
      assert.equal("farm/main.lua", game:reload())
      assert.equal("field mine", game:frame())
    end)

    it("are one module if two paths lead to one file", function()
      game:close()
      game = Game.new()
      assert.equal(0, game.folder:run("mkdir farm && ln -s farm mine").status)
      game:write("farm/util.lua", COUNTER:format(0))
      game:start(system("a", "require('util')()"), "farm/a.lua")
      game:start(system("b", "require('util')()"), "mine/b.lua")
      assert.equal("1 2", game:frame())
    end)
  end)

  describe("that another searcher finds", function()
    local searchers = package.searchers or package.loaders
    local hidden

    -- This searcher compiles "NAME.sum", which holds an expression. `style` says how it reports the file's name.
    local function install(style)
      table.insert(searchers, function(name)
        local path = name .. ".sum"
        local text = game.texts[path] or hidden[path]
        if not text then
          return ("\n\tno file '%s'"):format(path)
        end
        local chunk = assert(load("return " .. text, "@" .. path))
        if style == "chunk" then
          return chunk
        end
        return function()
          return chunk()
        end, path
      end)
    end

    before_each(function()
      hidden = {}
    end)

    after_each(function()
      table.remove(searchers)
    end)

    for _, style in ipairs { "chunk", "second result" } do
      it("are reloaded, with those that they require, if it names the file by its " .. style, function()
        install(style)
        local global_require = _G.require
        game:write("sky.sum", "1 + require 'sun' + require 'moon'")
        game:write("sun.sum", "10")
        game:write("moon.lua", "return 100")
        game:start("local sky = require 'sky' " .. system("s", "sky"))
        assert.equal("111", game:frame())
        game:write("sun.sum", "20")
        game:reload()
        assert.equal("121", game:frame())
        game:write("moon.lua", "return 200")
        game:reload()
        assert.equal("221", game:frame())
        game:write("sun.sum", "20 +")
        game:reload_fails("sun.sum:1:")
        assert.equal("221 20", game:frame() .. " " .. package.loaded.sun)
        game:write("sun.sum", "30")
        game:reload()
        assert.equal("231", game:frame())
        assert.equal(global_require, _G.require)
        assert.same({}, game.warnings)
      end)
    end

    it("are watched if the host required them first, or if they were missing or broken at first", function()
      install("chunk")
      game:write("sky.sum", "1")
      require "sky"
      game:edit("local sum = require 'sky' + require 'sun' " .. system("s", "sum"))
      assert.is_nil(game.world:script("game.lua"))
      game:write("sun.sum", "10 +")
      game:reload_fails("sun.sum:1:")
      game:write("sun.sum", "10")
      game:reload()
      game:write("sky.sum", "2")
      game:reload()
      assert.equal("12", game:frame())
    end)

    it("get a warning if kin cannot read the file, once the load succeeds", function()
      install("chunk")
      hidden["sky.sum"], hidden["sun.sum"] = "1", "2"
      game:edit("require 'sky' error('typo')")
      assert.is_nil(game.world:script("game.lua"))
      assert.same({}, game.warnings)
      game:edit("require 'sky' require 'string' " .. system("s", "require 'sun'"))
      game:reload()
      assert.equal("2", game:frame())
      game:reload()
      assert.equal(2, #game.warnings)
      assert.matches("^game%.lua: the module 'sky' will not be reloaded", game.warnings[1])
      assert.matches("'sun'", game.warnings[2])
    end)
  end)
end)
