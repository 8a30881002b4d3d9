-- world:time, world:phase and world:alpha.
local kin = require "kin"
local support = require "spec.support"

describe("world:time", function()
  it("grows by dt as update begins, and not in world:run", function()
    local world, seen = kin.world(), {}
    world:system("early", {
      phase = "pre_update",
      update = function()
        seen[#seen + 1] = world:time()
      end,
    })
    assert.equal(0, world:time())
    world:update(0.25)
    world:update(0.5)
    world:run("pre_update", 8)
    support.fails(function()
      world:update(-1)
    end)
    assert.same({ 0.25, 0.75, 0.75 }, seen)
    assert.equal(0.75, world:time())
  end)

  it("is restored by a whole-world load, even if nothing has read it, and by no other load", function()
    local world, other = kin.world(), kin.world()
    local fresh = world:save()
    world:spawn({}, { cluster = 1 })
    world:update(1.5)
    assert(other:load(world:save()))
    assert.equal(1.5, other:time())
    local cluster = world:unload { cluster = 1 }
    world:update(1)
    assert(world:load(cluster))
    assert(world:load(other:save(), { as_new = true }))
    assert.equal(2.5, world:time())
    assert(world:load(fresh))
    assert.equal(0, world:time())
  end)

  it("gives a job the time at which it was scheduled", function()
    local world = kin.world { threads = 1 }
    local Stamp = world:component("Stamp", { at = "f64" })
    local e = world:spawn { Stamp = {} }
    world:update(2)
    world:query(Stamp):schedule(function(_, stamp)
      stamp.at = world:time()
    end)
    world:update(3)
    assert.equal(2, world:get(e, Stamp.at))
  end)
end)

describe("world:phase", function()
  local world, log

  local function logger(name, phase, options, shows_dt)
    options = options or {}
    options.phase = phase
    options.update = function(_, dt)
      log[#log + 1] = shows_dt and name .. "=" .. dt or name
    end
    world:system(name, options)
  end

  local function phase(name, options)
    world:phase(name, options)
    logger(name, name)
  end

  local function frame(dt)
    world:update(dt or 1)
    return table.concat(support.take(log), " ")
  end

  before_each(function()
    world, log = kin.world(), {}
    logger("PRE", "pre_update")
    logger("UP", "update")
    logger("POST", "post_update")
  end)

  it("runs just before update by default, in declaration order", function()
    phase "a"
    phase("b", {})
    assert.equal("PRE a b UP POST", frame())
  end)

  it("follows before and after", function()
    phase "plain"
    phase("last", { after = "post_update" })
    phase("first", { before = "pre_update" })
    phase("late", { after = "update" })
    phase("later", { before = "post_update" })
    phase("sooner", { before = { "first", "unknown" } })
    phase("tail", { after = { "late", "plain" } })
    phase("ahead", { before = "plain" })
    phase "plain2"
    assert.equal("sooner first PRE ahead plain plain2 UP late later tail POST last", frame())
  end)

  it("heeds a name that is declared later, and moves a phase that has no rules", function()
    phase "free"
    phase("a", { after = "b" })
    phase("b", { after = "update", before = "free" })
    assert.equal("PRE UP b free a POST", frame())
  end)

  it("refuses a cycle, and keeps the old order", function()
    phase("a", { before = "b" })
    phase "b"
    support.raises(function()
      world:phase("b", { before = "a" })
    end, "the order of phases has a cycle", "'a' before 'b' before 'a'")
    support.raises(function()
      world:phase("c", { before = "pre_update", after = "update" })
    end, "cycle", "'c'")
    support.raises(function()
      world:phase("d", { after = "d" })
    end, "'d' before 'd'")
    logger("c", "c")
    assert.equal("PRE a b UP POST", frame())
  end)

  it("refuses bad options", function()
    for part, options in pairs {
      ["positive number"] = { fixed = 0 },
      ["needs `fixed`"] = { max_steps = 2 },
      ["list of phase names"] = { before = 3 },
      ["fixd"] = { fixd = 1 },
    } do
      support.raises(function()
        world:phase("p", options)
      end, part)
    end
    for i = 1, 253 do
      world:phase("p" .. i)
    end
    support.raises(function()
      world:phase "one too many"
    end, "at most 256 phases")
  end)

  it("runs all its systems for each fixed step, whose timers get the step", function()
    world:phase("sim", { fixed = 0.25 })
    logger("a", "sim", {}, true)
    logger("b", "sim", { every = 0.5 }, true)
    logger("c", "sim", { fixed = 0.125 }, true)
    assert.equal("PRE UP POST", frame(0.125))
    assert.equal(0.5, world:alpha "sim")
    assert.equal("PRE a=0.25 c=0.125 c=0.125 a=0.25 b=0.5 c=0.125 c=0.125 UP POST", frame(0.4375))
    assert.equal(0.25, world:alpha "sim")
  end)

  it("rounds as a system's timer does, and drops the time beyond max_steps", function()
    phase("sim", { fixed = 1, max_steps = 2 })
    for _ = 1, 9 do
      assert.equal("PRE UP POST", frame(0.1))
    end
    assert.equal("PRE sim UP POST", frame(0.1))
    assert.equal(0, world:alpha "sim")
    assert.equal("PRE sim sim UP POST", frame(7.5))
    assert.near(0.5, world:alpha "sim", 1e-9)
  end)

  it("completes jobs and plays back commands after each step", function()
    local Tick = world:tag "Tick"
    local counts = {}
    world:spawn { Tick = true }
    world:phase("sim", { fixed = 1 })
    world:system("count", {
      phase = "sim",
      update = function()
        counts[#counts + 1] = world:count(Tick)
      end,
    })
    world:system("double", {
      phase = "sim",
      query = { kin.all(Tick) },
      each = function(_, commands)
        commands:spawn { Tick = true }
      end,
      job = {
        parallel = true,
        args = function(self)
          return { self.commands }
        end,
      },
    })
    world:update(3)
    assert.same({ 1, 2, 4 }, counts)
  end)

  it("can give a built-in phase a fixed step", function()
    world:phase("update", { fixed = 0.5 })
    assert.equal("PRE UP UP POST", frame())
  end)

  it("may be declared by a system, and then runs from the next frame on", function()
    world:phase "other"
    world:system("maker", {
      phase = "pre_update",
      init = function()
        phase "made"
      end,
    })
    assert.equal("PRE UP POST", frame())
    assert.equal("PRE made UP POST", frame())
  end)

  it("keeps its timer when it is declared again, and in snapshots", function()
    phase("sim", { fixed = 1 })
    frame(0.25)
    world:phase("sim", { fixed = 0.5 })
    assert.equal(0.5, world:alpha "sim")
    local saved = world:save()
    frame(0.125)
    assert(world:load(saved))
    assert.equal("PRE sim UP POST", frame(0.25))
    frame(0.25)
    assert(world:load(kin.world():save()))
    assert.equal(0, world:alpha "sim")
  end)

  it("has an alpha only with a fixed step", function()
    world:phase("physics", { fixed = 1 })
    support.raises(function()
      world:alpha "update"
    end, "the phase 'update' has no fixed step")
    support.raises(function()
      world:alpha "physcs"
    end, "there is no phase 'physcs' (did you mean 'physics'?)")
  end)

  it("warns of a misspelt name", function()
    local warnings = {}
    world = kin.world {
      on_warning = function(message)
        warnings[#warnings + 1] = message
      end,
    }
    world:phase("physics", { after = "postupdate" })
    logger("a", "physcs")
    assert.equal(2, #warnings)
    assert.matches("'postupdate' has nearly the name of the phase 'post_update'", warnings[1], 1, true)
    assert.matches("'physcs' has nearly the name of the phase 'physics'", warnings[2], 1, true)
  end)

  it("follows a reload, all or nothing", function()
    local text
    local function write(body)
      text = "return function(world) " .. body .. " end"
    end
    world = kin.world {
      read = function()
        return text
      end,
    }
    for _, name in ipairs { "a", "b", "c" } do
      logger(name, name)
    end
    write "world:phase('a', { fixed = 2 }); world:phase 'c'"
    assert(world:script "game.lua")
    assert.equal("c", frame())

    write "world:phase 'b'; world:phase('a', { fixed = 4 }); error 'no'"
    assert.is_nil(world:reload())
    write "world:phase('a', { before = 'b' }); world:phase('b', { before = 'a' })"
    assert.matches("cycle", select(2, world:reload()))
    write "world:phase 'a'; world:phase 'a'"
    assert.matches("the phase 'a' is declared twice", select(2, world:reload()))
    assert.equal(0.5, world:alpha "a")

    write "world:phase 'b'; world:phase('a', { fixed = 2 })"
    assert(world:reload())
    assert.equal("b a", frame())
  end)
end)
