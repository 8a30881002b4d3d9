-- The example and a new project, played in the real LÖVE. `./dev test love` runs these.
local shell = require "spec.cli.shell"

describe("in LÖVE,", function()
  local folder

  before_each(function()
    folder = shell.folder()
  end)

  after_each(function()
    folder:remove()
  end)

  local function run(command)
    local result = folder:run(command)
    assert(result.status == 0, command .. " failed:\n" .. result.out .. result.err)
    return result.out
  end

  local function add_steps(steps)
    run(("cp %s/spec/love/driver.lua game/"):format(shell.quote(shell.root)))
    folder:write("game/main.lua", folder:read("game/main.lua") .. '\nrequire "driver"\n')
    folder:write("game/steps.lua", "return function(driver)\n" .. steps .. "\nend")
  end

  local function play(command)
    local out = run('XDG_DATA_HOME="$PWD/data é" ALSOFT_DRIVERS=null xvfb-run -a ' .. command)
    assert.matches("the steps passed", out)
    return out
  end

  -- A project must work with its own copy of kin alone.
  local ALONE = "env -u LUA_PATH -u LUA_CPATH "

  it("the example draws, shows errors over the running game, and takes mended scripts", function()
    run(("cp -R %s/examples/love game"):format(shell.quote(shell.root)))
    add_steps [[
      local first = driver.frames()
      assert(first.ellipse == 20 and not first.text)
      assert(driver.frames(30).line > first.line + 20)

      love.mousepressed(100, 100, 1)
      driver.edit("draw.lua", "graphics.ellipse(", "graphics.circle((")
      local broken = driver.frames()
      assert(broken.text:find("draw.lua:%d+:") and broken.ellipse == 20 and broken.circle == first.circle + 1)
      driver.edit("draw.lua", "graphics.circle((", "graphics.circle(")
      local mended = driver.frames()
      assert(not mended.text and mended.ellipse == 0 and mended.circle == broken.circle + 20)

      driver.edit("orrery.lua", "spin.speed * dt", "spin.sped * dt")
      assert(driver.frames().text:find("orrery.lua:%d+:.*sped"))
      driver.edit("draw.lua", "Nested transforms", "An orrery")
      assert(driver.frames().text:find("sped"))
      driver.edit("orrery.lua", "spin.sped", "spin.speed")
      assert(not driver.frames().text)
    ]]
    play("love game")
  end)

  it("a new project draws, reloads, shows errors and serves the inspector", function()
    run("kin-jit new game --love")
    add_steps [[
      local red, blue = driver.pixel(400, 300)
      assert(red == 1 and blue < 0.5 and driver.frames().circle == 6)
      driver.edit("game.lua", "setColor(1, 0.85, 0.3)", "setColor(0, 0, 1")
      assert(driver.frames().text:find("game.lua:%d+:") and driver.pixel(400, 300) == 1)
      driver.edit("game.lua", "setColor(0, 0, 1", "setColor(0, 0, 1)")
      red, blue = driver.pixel(400, 300)
      assert(red == 0 and blue == 1 and not driver.frames().text)
    ]]
    assert.matches("The inspector is at http://127%.0%.0%.1:%d+/", play(ALONE .. "love game"))
  end)

  it("a zipped and a fused game read their archive, and save in the save folder", function()
    run("kin-jit new game --love && mkdir game/rules")
    folder:write("game/rules/speed.lua", "return 3")
    folder:write(
      "game/rules/jobs.lua",
      [[
      local kin, speed = require "lib.kin", require "rules.speed"
      return function(world)
        local Count = world:component("Count", { n = "i32" })
        world:system("count", { parallel = true, query = { Count }, each = function(_, count)
          count.n = count.n + #tostring(count.n) * speed
        end })
        world:once("start", function() world:spawn_many(5000, { Count = {} }) end)
      end]]
    )
    add_steps [[
      local is_again = love.filesystem.getInfo("quick.kin")
      love.keypressed(is_again and "f9" or "f5")
      assert(driver.frames().circle == 6 and not driver.frames().text)

      local world = require("lib.kin.love").world { threads = 2 }
      assert(world:script("rules/jobs.lua"))
      if is_again then
        assert(world:load_file("slots/one/game.kin"))
      end
      world:update(1)
      print("count " .. select(2, world:query("Count"):first()).n)
      assert(world:save_file("slots/one/game.kin"))
      assert(select(2, world:save_file("../game.kin")):find("save folder"))
      assert(select(2, world:load_file("nothing.kin")):find("nothing.kin"))
      assert(select(2, world:load_file("main.lua")):find("main.lua: not a kin snapshot"))
      world:close()
    ]]
    run(
      '(cd game && zip -qr ../game.love .) && rm -r game && cat "$(command -v love)" game.love >fused && chmod +x fused'
    )
    local first = play(ALONE .. "love game.love")
    assert.matches("count 3", first)
    assert.is_nil(first:find("inspector"))
    assert.matches("count 6", play(ALONE .. "love game.love"))
    assert.matches("count 3", play(ALONE .. "./fused"))
    assert(folder:read("data é/love/game/slots/one/game.kin") and folder:read("data é/game/slots/one/game.kin"))
  end)
end)
