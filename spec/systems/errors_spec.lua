-- Where a system's error goes, and what runs afterwards.
local kin = require "kin"
local support = require "spec.support"

local function explode()
  error("boom")
end

describe("an error in a system", function()
  local world, messages, runs

  local function open(options)
    world, runs = kin.world(options), 0
    world:tag("Unit")
    world:spawn { Unit = true }
    world:system("bad", { query = { "Unit" }, each = explode })
    world:system("good", {
      update = function()
        runs = runs + 1
      end,
    })
  end

  local function open_with_handler()
    messages = {}
    open {
      on_error = function(message)
        messages[#messages + 1] = message
      end,
    }
  end

  local function update()
    world:update(1)
  end

  after_each(function()
    assert(world:validate())
    world:close()
  end)

  it("is raised with its name, line and traceback, and ends the frame", function()
    open()
    support.fails(update, "system 'bad'", "errors_spec.lua:6: boom", "stack traceback")
    support.fails(update, "boom")
    assert.equal(0, runs)
    world:remove_system("bad")
    update()
    assert.equal(1, runs)
  end)

  it("is raised as it is unless it is a string", function()
    open()
    local no_value = _VERSION ~= "Lua 5.5" and {} or nil -- Lua 5.5 cannot raise nil
    for _, case in ipairs { { {} }, { 7 }, no_value } do
      world:system("bad", {
        update = function()
          error(case[1], 0)
        end,
      })
      local ok, raised = pcall(update)
      assert.is_false(ok)
      assert.equal(case[1], raised)
    end
  end)

  it("goes to on_error, and pauses the system until it is enabled or declared again", function()
    open_with_handler()
    update()
    update()
    assert.same({ 1, 2, true }, { #messages, runs, world:stats().systems.bad.paused })
    assert.matches("^system 'bad' failed: .*errors_spec.lua:6: boom\nstack traceback:", messages[1])
    world:enable("bad", true)
    update()
    world:system("bad", { update = explode })
    update()
    assert.equal(3, #messages)
  end)

  it("reaches on_error as text, whatever was raised and however long", function()
    open_with_handler()
    local long = ("x"):rep(5000)
    local printable = setmetatable({}, {
      __tostring = function()
        return "printed"
      end,
    })
    for expected, value in pairs { [long] = long, printed = printable, ["a table"] = {} } do
      world:system("bad", {
        update = function()
          error(value)
        end,
      })
      update()
      assert.is_truthy(table.remove(messages):find(expected, 1, true))
    end
  end)

  it("in on_error itself is raised", function()
    open { on_error = error }
    support.fails(update, "system 'bad'", "boom")
    update()
    assert.equal(1, runs)
  end)

  it("in init has it tried again, and keeps destroy from running", function()
    open_with_handler()
    world:system("bad", {})
    world:system("new", { init = explode, update = explode, destroy = explode })
    update()
    world:enable("new")
    update()
    world:remove_system("new")
    assert.equal(2, #messages)
  end)

  it("in reload or destroy is raised once the change is made", function()
    open()
    support.fails(function()
      world:system("bad", { reload = explode, destroy = explode })
    end, "system 'bad'", "boom")
    update()
    support.fails(function()
      world:remove_system("bad")
    end, "system 'bad'", "boom")
    assert.is_nil(world:stats().systems.bad)
  end)

  it("is raised if self.query is not a query, or self.job is not a job", function()
    open()
    for _, key in ipairs { "query", "job" } do
      world:system("bad", { query = { "Unit" }, each = function() end })[key] = io.stdout
      support.fails(update, "system 'bad'", ("self.%s is not a %s"):format(key, key))
    end
  end)

  it("has a traceback of the user's frames alone", function()
    open()
    local message = support.fails(coroutine.wrap(function()
      world:update(1)
    end))
    local here = "spec/systems/errors_spec.lua"
    assert.equal(
      here .. " " .. here,
      (message:match("traceback:(.*)"):gsub("\n\t%[C[^\n]*", ""):gsub("\n\t([^:]*)[^\n]*", " %1"):sub(2))
    )
  end)

  it("for an update inside a hook does not repeat the message of an earlier call", function()
    open()
    local Tag = world:tag("Tag", {
      on_add = function()
        pcall(world.tag, world, "Tag")
        world:update(1)
      end,
    })
    support.fails(function()
      world:spawn { [Tag] = true }
    end, "world:update: not allowed inside a hook")
  end)

  it("is raised for a yield or endless recursion", function()
    open()
    world:system("bad", { update = coroutine.yield })
    support.fails(coroutine.wrap(update), "system 'bad'", "yield")
    local function redeclare()
      world:system("bad", { reload = redeclare })
    end
    support.fails(redeclare, "system 'bad'")
  end)

  for _, how in ipairs { "raised", "handled" } do
    it("leaves memory flat when it is " .. how .. " 20,000 times", function()
      local count = 0
      local function note()
        count = count + 1
      end
      open { on_error = how == "handled" and note or nil }
      world:system("bad", { update = explode })
      -- A coroutine keeps the tracebacks short.
      local run = coroutine.wrap(function(times)
        while true do
          for _ = 1, times do
            world:enable("bad", true)
            if not pcall(update) then
              note()
            end
          end
          support.collect()
          times = coroutine.yield(collectgarbage("count"), world:stats().bytes)
        end
      end)
      local lua_before, core_before = run(100)
      local lua_after, core_after = run(20000)
      assert.equal(20100, count)
      assert.equal(core_before, core_after)
      assert.is_true(lua_after - lua_before < 64, lua_after - lua_before)
    end)
  end
end)
