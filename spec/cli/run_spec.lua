-- The `kin` command, end to end: `kin` on Lua 5.4, and `kin-jit` on LuaJIT.
local shell = require "spec.cli.shell"

if jit and not jit.status() then
  return -- the same program as with the JIT on
end
local kin = shell.kin

-- Counts frames on one entity, and runs `statement` (line 7) after each.
local function counter(statement)
  return ([[
return function(world)
  world:component("Counter", { n = "i32" })
  world:system("count", {
    query = { "Counter" },
    each = function(e, counter, dt)
      counter.n = counter.n + 1
      %s
    end,
  })
  world:once("start", function() print("starting"); world:spawn { Counter = {} } end)
end
]]):format(statement)
end

describe(kin, function()
  local folder

  before_each(function()
    folder = shell.folder()
    folder:write("game.lua", counter "print(counter.n)")
  end)

  after_each(function()
    folder:remove()
  end)

  -- The command must not need the search paths that the specs run with.
  local function run(arguments)
    return folder:run(("LUA_PATH= LUA_CPATH= %s %s"):format(kin, arguments))
  end

  local function assert_fails(status, message, arguments)
    local result = run(arguments)
    assert.matches(message, result.err, 1, true)
    assert.equal(status, result.status)
    return result
  end

  it("prints its help and its version", function()
    for _, arguments in ipairs { "--help", "-h", "help", "run --help" } do
      local result = run(arguments)
      assert.same({ 0, "" }, { result.status, result.err })
      assert.matches(kin .. " run SCRIPT", result.out, 1, true)
    end
    assert.matches("^kin %d+%.%d+%.%d+ %(" .. (jit and "LuaJIT 2" or _VERSION), run("--version").out)
  end)

  it("exits with 2 after wrong usage", function()
    for arguments, message in pairs {
      [""] = "usage:",
      ["walk"] = "unknown command 'walk'",
      ["run"] = "run needs a script",
      ["run game.lua other.lua"] = "'other.lua' is a second",
      ["run game.lua --fast"] = "unknown option '--fast'",
      ["run game.lua --frames"] = "--frames needs a whole number",
      ["run game.lua --frames -1"] = "not '-1'",
      ["run game.lua --frames 1.5"] = "not '1.5'",
      ["run game.lua --frames 99999999999999999999"] = "a whole number",
      ["run game.lua --dt 0"] = "above 0",
      ["run game.lua --dt nan"] = "above 0",
      ["run game.lua --dt 1/0"] = "above 0",
      ["run game.lua --threads 0"] = "from 1 to 256",
      ["run game.lua --save --stats"] = "--save needs a file",
      ["run game.lua --load="] = "--load needs a file",
    } do
      assert.equal("", assert_fails(2, message, arguments).out)
    end
  end)

  it("runs the given number of frames", function()
    assert.same({ status = 0, out = "starting\n1\n2\n3\n", err = "" }, run "run game.lua --frames 3")
    assert.equal("starting\n", run("run --frames=0 --threads 2 -- game.lua").out)
  end)

  it("seeds the world's random numbers", function()
    folder:write("game.lua", counter "print(world:random(1000000))")
    local function expected(seed)
      local world, drawn = require("kin").world { seed = seed }, nil
      world:spawn()
      world:system("count", {
        query = {},
        each = function()
          drawn = world:random(1000000)
        end,
      })
      world:update(0)
      return ("starting\n%d\n"):format(drawn)
    end
    assert.equal(expected(0), run("run game.lua --frames 1").out)
    assert.equal(expected(-5), run("run game.lua --frames 1 --seed=-5").out)
    assert_fails(2, "--seed", "run game.lua --seed 1.5")
  end)

  it("passes dt, and does not wait for it with --frames", function()
    folder:write("game.lua", counter "print(('%g'):format(1 / dt))")
    assert.equal("starting\n60\n", run("run game.lua --frames 1").out)
    assert.equal("starting\n50\n", run("run game.lua --frames 1 --dt 1/50").out)
    assert.equal("starting\n1e-06\n1e-06\n", run("run game.lua --frames 2 --dt 1e6").out)
  end)

  it("stops when the script quits", function()
    folder:write("game.lua", counter "print(counter.n); if counter.n == 2 then world:quit() end")
    assert.same({ status = 0, out = "starting\n1\n2\n", err = "" }, run "run game.lua")
    assert.equal("starting\n1\n2\n", run("run game.lua --frames 9").out)
  end)

  it("finds a module beside a script in another folder", function()
    folder:run "mkdir 'mon jeu é'"
    folder:write("mon jeu é/word.lua", "return 'hello'")
    folder:write("mon jeu é/game.lua", "local word = require 'word'\n" .. counter "print(word)")
    assert.equal("starting\nhello\n", run("run 'mon jeu é/game.lua' --frames 1").out)
  end)

  it("exits with 1 after a script's error, and shows where it was", function()
    assert_fails(1, "missing.lua", "run missing.lua")
    for text, message in pairs {
      [counter "= 1"] = "game.lua:7:",
      ["return 1"] = "function(world)",
    } do
      folder:write("game.lua", text)
      assert_fails(1, message, "run game.lua")
      assert_fails(1, message, "run game.lua --watch")
    end
    for text, message in pairs {
      [counter "error('boom')"] = "game.lua:7: boom",
      [counter "error({})"] = "game.lua:7:",
      ["return function(world)\nworld.nothing() end"] = "game.lua:2:",
      ["return function(world)\nworld:once('x', function() error('boom') end) end"] = "game.lua:2: boom",
    } do
      folder:write("game.lua", text)
      assert.matches("stack traceback", assert_fails(1, message, "run game.lua").err)
    end
  end)

  it("runs no further system after one has failed", function()
    local later = "world:system('later', { after = 'count', update = function() print('later') end })\nworld:once"
    folder:write("game.lua", (counter("assert(counter.n < 2, 'boom')"):gsub("world:once", later)))
    assert.equal("starting\nlater\n", assert_fails(1, "boom", "run game.lua").out)
  end)

  it("prints each system's calls and path with --stats", function()
    folder:write("game.lua", counter "")
    local out = run("run game.lua --frames 5 --stats").out
    assert.matches("frames: 5, entities: 1,", out)
    local row = "\ncount +5 +[%d.]+ +[%d.]+ +(%a+)"
    assert.is_true(({ vector = true, ffi = true, scalar = true })[out:match(row)])
    assert.equal("interpreted", run("run game.lua --frames 5 --stats --no-compile").out:match(row))
  end)

  it("writes each system's runs as JSON with --trace, whatever its name", function()
    folder:write("game.lua", (counter(""):gsub('"count"', [['a "b" \\ é']])))
    assert.equal(0, run("run game.lua --frames 3 --trace out.json").status)
    local counts, depth = {}, 0
    for _, event in ipairs(require("dkjson").decode(folder:read("out.json"))) do
      depth = depth + (({ B = 1, E = -1 })[event.ph] or 0)
      if event.cat == "system" or event.cat == "reload" then
        counts[event.name] = (counts[event.name] or 0) + 1
      end
    end
    assert.same({ { ['a "b" \\ é'] = 3, ["game.lua"] = 1 }, 0 }, { counts, depth })
    assert.equal("", assert_fails(1, "cannot write missing/out.json", "run game.lua --trace missing/out.json").out)
  end)

  describe("with saves", function()
    it("goes on from one exactly, without running `once` again", function()
      assert.equal(0, run("run game.lua --frames 4 --save straight.kin").status)
      assert.equal(0, run("run game.lua --frames 2 --save halves.kin").status)
      assert.equal("3\n4\n", run("run game.lua --frames 2 --load halves.kin --save halves.kin").out)
      assert.equal(assert(folder:read("straight.kin")), folder:read("halves.kin"))
    end)

    it("loads what the other runtime saved", function()
      if shell.run("command -v kin && command -v kin-jit").status ~= 0 then
        return pending("only one of the commands is built")
      end
      folder:run((jit and "kin" or "kin-jit") .. " run game.lua --frames 2 --save world.kin")
      assert.equal("3\n", run("run game.lua --frames 1 --load world.kin").out)
    end)

    it("says when one cannot be read or written", function()
      assert.equal("", assert_fails(1, "missing.kin", "run game.lua --load missing.kin").out)
      assert_fails(1, "not a kin snapshot", "run game.lua --load game.lua")
      assert_fails(1, "missing/world.kin", "run game.lua --frames 1 --save missing/world.kin")
    end)

    it("keeps the old one after an error", function()
      folder:write("world.kin", "old")
      folder:write("game.lua", counter "error('boom')")
      assert_fails(1, "boom", "run game.lua --save world.kin")
      assert.equal("old", folder:read("world.kin"))
    end)

    for _, signal in ipairs { "INT", "TERM" } do
      it("waits between frames, and saves on SIG" .. signal, function()
        folder:start(kin .. " run game.lua --dt 1000 --save world.kin")
        folder:expect "starting\n1\n"
        assert.equal(0, folder:stop(signal))
        assert.equal("2\n", run("run game.lua --frames 1 --load world.kin").out)
      end)
    end
  end)

  it("ends a script that is stuck on a second Ctrl-C", function()
    folder:write("game.lua", counter "print('stuck'); io.stdout:flush(); while true do end")
    folder:start(kin .. " run game.lua")
    folder:expect "stuck"
    for _ = 1, 200 do
      if not folder:read("process.status") then
        folder:signal "INT"
      end
    end
    assert.equal(130, folder:stop())
  end)

  it("stops a loop at --time-limit, and prints warnings", function()
    local body = "return function(world) world:component('P', { %s = 'i32' }) %s end"
    folder:write("game.lua", body:format("gold", "world:once('p', function() world:spawn { P = {} } print('up') end)"))
    folder:start(kin .. " run game.lua --watch --time-limit 0.5")
    folder:expect "up\n"
    folder:write("game.lua", body:format("gold", "while true do end"))
    folder:expect "kin: game.lua:1: the time limit was reached"
    folder:write("game.lua", body:format("glod", ""))
    folder:expect "kin: warning: P.gold is no longer declared[^\n]*\nkin: reloaded game.lua\n"
    assert.equal(0, folder:stop "INT")
    assert.equal(2, folder:run(kin .. " run game.lua --time-limit -1").status)
  end)

  it("follows edits with --watch, and keeps running after a broken one", function()
    local function save(word)
      folder:write("game.lua", counter(("print(%s .. ' ' .. e .. ' ' .. counter.n)"):format(word)))
    end
    save "'first'"
    folder:start(kin .. " run game.lua --watch")
    local entity = folder:expect "first (%d+) 2\n"

    save "'second'"
    folder:expect "kin: reloaded game.lua\n"
    assert.is_true(tonumber(folder:expect("^second " .. entity .. " (%d+)\n")) > 2)

    save "= 'typo'"
    folder:expect "kin: [^\n]*game.lua:7:[^\n]*\n"
    folder:expect("^second " .. entity)

    save "error('boom')"
    folder:expect "kin: [^\n]*game.lua:7: boom\n"

    save "'mended'"
    folder:expect "^kin: reloaded game.lua\n"
    folder:expect("^mended " .. entity)
    assert.equal(0, folder:stop "INT")

    local log = folder:read("process.log")
    assert.equal(1, select(2, log:gsub("starting", "")))
    assert.equal(5, select(2, log:gsub("kin: ", "")))
  end)
end)
