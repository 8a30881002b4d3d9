local shell = require "spec.cli.shell"

local KIN = shell.kin

describe("kin new", function()
  local folder

  before_each(function()
    folder = shell.folder()
  end)

  after_each(function()
    folder:remove()
  end)

  -- A sanitizer's library loads only into an interpreter that is started in its own way.
  local busted = os.getenv("KIN_LUA"):find("^lua") and "busted" or '$KIN_LUA "$(command -v busted)"'

  local function assert_specs_pass(project)
    local result = folder:run(("cd %s && env -u LUA_PATH -u LUA_CPATH %s"):format(shell.quote(project), busted))
    assert.matches("%d success%a* / 0 failures / 0 errors", result.out .. result.err)
    assert.equal(0, result.status)
  end

  it("makes a project that runs, passes its specs and finds the annotations", function()
    local name = [[deep/my "game" é]]
    assert.equal(0, folder:run(("%s new %s"):format(KIN, shell.quote(name))).status)
    local played = folder:run(("cd %s && %s run game.lua --frames 60"):format(shell.quote(name), KIN))
    assert.same({ status = 0, out = "duck is at 2.0\nduckling is at 0.8\n", err = "" }, played)
    assert_specs_pass(name)
    local settings = require("dkjson").decode(folder:read(name .. "/.luarc.json"))
    assert(io.open(settings["workspace.library"][1] .. "/queries.lua")):close()
  end)

  if jit then
    it("gives a LÖVE game its own copy of kin, and specs that need no LÖVE", function()
      assert.equal(0, folder:run([[kin-jit new --love 'a "b\/']]).status)
      assert_specs_pass([[a "b\]])
      assert.matches([[identity = "a _b"]], folder:read([[a "b\/conf.lua]]), 1, true)
      assert.matches([[title = "a \"b"]], folder:read([[a "b\/conf.lua]]), 1, true)
      assert(folder:read([[a "b\/lib/kin/types/queries.lua]]))

      local command =
        [[cd a*/ && rm lib/kin/native.so && LUA_PATH='?.lua;?/init.lua' LUA_CPATH= $KIN_LUA -l lib.kin -v]]
      assert.matches("no file 'lib/kin/native.so' in the game or beside it", folder:run(command).err)
    end)
  end

  it("fills a folder that is there, and never overwrites a file", function()
    folder:run("mkdir spec")
    folder:write("spec/game_spec.lua", "mine")
    local result = folder:run(KIN .. " new .")
    assert.same(
      { 1, "kin: ./spec/game_spec.lua is there already, so nothing was written\n" },
      { result.status, result.err }
    )
    assert.same({ "mine" }, { folder:read("spec/game_spec.lua"), folder:read("game.lua"), (folder:read(".busted")) })

    folder:run("mv spec/game_spec.lua spec/my_spec.lua && ln -s elsewhere game.lua")
    assert.matches("cannot create ./game.lua", folder:run(KIN .. " new .").err)
    assert.is_nil(folder:read("elsewhere"))
  end)

  it("writes nothing if a file has the name of one of its folders", function()
    folder:write("spec", "mine")
    assert.equal("kin: ./spec is there already, so nothing was written\n", folder:run(KIN .. " new .").err)
    assert.is_nil(folder:read("game.lua"))
  end)

  it("refuses wrong usage, and a folder that cannot be made", function()
    for _, arguments in ipairs { "", "''", "a b", "a --lov" } do
      assert.equal(2, folder:run(KIN .. " new " .. arguments).status)
    end
    folder:write("file", "")
    assert.matches("cannot create file/game/", folder:run(KIN .. " new file/game").err)
  end)
end)

describe("an unsupported runtime", function()
  it("is told what to do", function()
    local result = shell.run([[$KIN_LUA -e '_VERSION, package.loaded.jit = "Lua 5.1", nil; require "kin"']])
    assert.matches("this is Lua 5.1.*busted %-%-lua=lua5.4", result.err)
  end)
end)
