-- Saving to a file replaces it whole or not at all.
local kin = require "kin"
local random = require "spec.support.random"
local shell = require "spec.cli.shell"

local LUA = os.getenv("KIN_LUA")

-- Saves a world of 20,000 entities `arg[1]` times, each time with another number on all of them.
local SAVER = [[
local world = require("kin").world()
local N = world:component("N", { n = "f64" })
world:spawn_many(20000, { N = {} })
for round = 1, tonumber(arg[1]) do
  world:query():add(N, { n = round })
  local saved, message = world:save_file("game.kin")
  if round == 1 then
    print(saved and "saving" or message)
    io.stdout:flush()
  end
end
]]

describe("save_file", function()
  local folder, world, path

  before_each(function()
    folder, world = shell.folder(), kin.world()
    path = folder.path .. "/game.kin"
    world:component("N", { n = "f64" })
    world:spawn { N = { n = -1 } }
    folder:write("saver.lua", SAVER)
    assert.is_true(world:save_file(path))
  end)

  after_each(function()
    folder:remove()
  end)

  it("writes what save returns, and load_file reads it", function()
    assert.equal(world:save(), folder:read("game.kin"))
    assert.is_true(world:save_file(path, { cluster = 0 }))
    assert.is_table(world:load_file(path, { as_new = true }))
    assert.equal(2, world:count())
  end)

  it("leaves a whole file when it is killed", function()
    random.for_seeds(4, function(generator)
      folder:start(LUA .. " saver.lua 1e9")
      folder:expect("saving")
      os.execute(("sleep 0.%03d"):format(generator:integer(0, 30)))
      folder:stop("KILL")
      assert(world:load_file(path))
      local ids = world:query():ids()
      assert.equal(20000, #ids)
      assert.equal(world:get(ids[1], "N").n, world:get(ids[#ids], "N").n)
    end)
  end)

  it("leaves the old file and gives a message when there is no room", function()
    local result = folder:run("trap '' XFSZ; ulimit -f 16; " .. LUA .. " saver.lua 1")
    assert.matches("game.kin.*too large", result.out)
    assert.equal(world:save(), folder:read("game.kin"))
    assert.equal("game.kin\nsaver.lua\n", folder:run("ls -A").out)
  end)

  it("leaves the old file and gives a message when the folder is read-only", function()
    -- Root may write anywhere.
    local user = folder:run("id -u").out == "0\n" and "chroot --skip-chdir --userspec=65534:65534 / " or ""
    local result = folder:run("chmod 555 . && " .. user .. LUA .. " saver.lua 1; chmod 700 .")
    if user ~= "" and result.out == "" then
      return pending("only root can run this build: " .. result.err)
    end
    assert.matches("^cannot write .*game.kin: Permission denied\n$", result.out)
    assert.equal(world:save(), folder:read("game.kin"))
  end)

  it("writes through symbolic links, whether or not their target exists", function()
    folder:run("mkdir cloud && ln -s new.kin cloud/hop && ln -s cloud/hop first && ln -s $PWD/game.kin second")
    world:spawn()
    for link, target in pairs { first = "cloud/new.kin", second = "game.kin" } do
      assert.is_true(world:save_file(folder.path .. "/" .. link))
      assert.equal(world:save(), folder:read(target))
    end
    assert.equal(0, folder:run("test -L first && test -L second && test -L cloud/hop").status)
  end)

  it("gives a message for a link that leads nowhere, and leaves it", function()
    folder:run("ln -s loop loop && ln -s missing/game.kin lost")
    assert.matches("^cannot write .*loop", select(2, world:save_file(folder.path .. "/loop")))
    assert.matches("^cannot write .*lost", select(2, world:save_file(folder.path .. "/lost")))
    assert.equal(0, folder:run("test -L loop && test -L lost").status)
  end)

  it("leaves a read-only file, and keeps the permissions of another", function()
    local before = world:save()
    world:spawn()
    folder:run("chmod 444 game.kin")
    assert.matches("game.kin: Permission denied", select(2, world:save_file(path)))
    assert.equal(before, folder:read("game.kin"))
    folder:run("chmod 662 game.kin")
    assert.is_true(world:save_file(path))
    assert.matches("^%-rw%-rw%-%-w%-", folder:run("ls -l game.kin").out)
  end)

  it("gives a message when the folder cannot be written", function()
    for _, bad in ipairs { folder.path .. "/missing/game.kin", path .. "/game.kin", folder.path } do
      local ok, message = world:save_file(bad)
      assert.is_nil(ok)
      assert.is_truthy(message:find(bad, 1, true))
    end
    assert.equal(world:save(), folder:read("game.kin"))
  end)

  it("leaves the old file when an object cannot be saved", function()
    local before = world:save()
    world:set_resource("f", print, { save = true })
    assert.is_false((pcall(world.save_file, world, path)))
    assert.equal(before, folder:read("game.kin"))
  end)

  it("has a load_file whose messages name the file", function()
    assert.matches("absent.kin", select(2, world:load_file(folder.path .. "/absent.kin")))
    assert.matches("saver.lua: not a kin snapshot", select(2, world:load_file(folder.path .. "/saver.lua")))
  end)
end)
