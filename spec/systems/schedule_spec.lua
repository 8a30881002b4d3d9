-- Declaring systems, and their phases, order and timers.
local kin = require "kin"
local support = require "spec.support"

describe("systems", function()
  local world, Position, Velocity, log

  -- Declares a system that logs its name.
  local function logger(name, options)
    options = options or {}
    function options.update()
      log[#log + 1] = name
    end
    return world:system(name, options)
  end

  local function frame(dt)
    world:update(dt or 1)
    return table.concat(support.take(log), " ")
  end

  local function times(name, options)
    local seen = {}
    function options.update(_, dt)
      seen[#seen + 1] = dt
    end
    world:system(name, options)
    return seen
  end

  before_each(function()
    world, log = kin.world(), {}
    Position = world:component("Position", { x = "f32" })
    Velocity = world:component("Velocity", { x = "f32" })
  end)

  after_each(function()
    world:close()
  end)

  it("run `update` and then `each`, with dt", function()
    local e = world:spawn { Position = {}, Velocity = { x = 1 } }
    local self = world:system("move", {
      query = { Position, kin.read(Velocity) },
      update = function(self, dt)
        world:get(e, Velocity).x = self.speed + dt
      end,
      each = function(_, pos, vel, dt)
        pos.x = pos.x + vel.x * dt
      end,
    })
    self.speed = 3.5
    assert.is_true(world:update(0.5))
    assert.equal(2, world:get(e, Position.x))
    assert.same({ e }, self.query:ids())
    assert.same({}, self.saved)
  end)

  it("take a query that exists, and follow self.query", function()
    local still, moving = world:spawn { Position = {} }, world:spawn { Velocity = {} }
    local self = world:system("s", {
      query = world:query(Position),
      each = function(e)
        log[#log + 1] = e
      end,
    })
    world:update(1)
    self.query = world:query(Velocity)
    world:update(1)
    assert.same({ still, moving }, log)
  end)

  it("run by phase, then by before and after, then as declared", function()
    logger("late", { phase = "post_update" })
    logger("held", { after = { "b", "absent" } })
    logger("a")
    logger("b")
    logger("pulled", { before = "a" })
    logger("early", { phase = "pre_update" })
    logger("paint", { phase = "draw" })
    assert.equal("early pulled a b held late", frame())
    logger("a")
    assert.equal("early pulled a b held late", frame())
  end)

  it("refuse a cycle, and show it", function()
    logger("a", { before = "b" })
    local self = logger("b")
    support.raises(function()
      world:system("b", { before = "a", query = { Position } })
    end, "world:system", "cycle", "'a' after 'b' after 'a'")
    assert.equal("a b", frame())
    assert.is_nil(self.query)
  end)

  it("get the arguments of world:run in place of dt", function()
    local e, canvas = world:spawn { Position = {} }, {}
    world:system("paint", {
      phase = "draw",
      query = { Position },
      update = function(_, ...)
        log[#log + 1] = support.pack(...)
      end,
      each = function(id, _, ...)
        log[#log + 1] = support.pack(id, ...)
      end,
    })
    world:run("draw", canvas, nil, 3)
    world:run("draw")
    world:run("no systems")
    assert.same({ { canvas, nil, 3, n = 3 }, { e, canvas, nil, 3, n = 4 }, { n = 0 }, { e, n = 1 } }, log)
    assert.equal(canvas, log[1][1])
    assert.equal(0, world:stats().frame)
  end)

  it("may run another phase, but not their own or a frame", function()
    local steps = times("step", { phase = "physics" })
    world:system("outer", {
      update = function(_, dt)
        world:run("physics", dt / 2)
        support.raises(function()
          world:run("update", dt)
        end, "running already")
        support.raises(function()
          world:update(dt)
        end, "another frame")
        support.raises(function()
          world:close()
        end, "inside a system")
      end,
    })
    local after = times("after", {})
    world:update(1)
    assert.same({ { 0.5 }, { 1 } }, { steps, after })
  end)

  it("keep to `every` without drift, at most once a frame", function()
    local seen = times("tick", { every = 1 })
    for _, dt in ipairs { 0.75, 0.75, 0.25, 0.25, 5.5, 0.25, 0.25 } do
      world:update(dt)
    end
    assert.same({ 1.5, 0.5, 5.5, 0.5 }, seen)
  end)

  it("count ten tenths as a second", function()
    local seen = times("tick", { every = 1 })
    for _ = 1, 1000 do
      world:update(0.1)
    end
    assert.equal(100, #seen)
  end)

  it("catch up in `fixed` steps, up to max_steps", function()
    local seen, capped = times("default", { fixed = 0.25 }), times("capped", { fixed = 0.25, max_steps = 2 })
    world:update(0.875)
    assert.same({ { 0.25, 0.25, 0.25 }, { 0.25, 0.25 } }, { support.take(seen), support.take(capped) })
    world:update(100)
    assert.equal(8, #support.take(seen))
    world:update(0.125)
    assert.equal(1, #seen)
  end)

  it("need the time for a timer in a phase of the user's", function()
    local seen = times("step", { phase = "physics", fixed = 0.5 })
    world:run("physics", 1)
    assert.same({ 0.5, 0.5 }, seen)
    support.raises(function()
      world:run("physics")
    end, "'step' has a timer")
  end)

  it("wait for what they require, and so does their timer", function()
    logger("s", { requires = { Position, "Velocity" }, every = 2 })
    world:spawn { Position = {} }
    assert.equal("", frame(5))
    world:spawn { Velocity = {} }
    assert.equal("", frame())
    assert.equal("s", frame())
  end)

  it("can be disabled, and stay so when declared again", function()
    logger("s")
    world:enable("s", false)
    logger("s")
    assert.equal("", frame())
    assert.is_false(world:stats().systems.s.enabled)
    world:enable("s", true)
    assert.equal("s", frame())
  end)

  it("keep `self` from init to destroy", function()
    local function declare()
      local options = {}
      for _, key in ipairs { "init", "reload", "destroy" } do
        options[key] = function(self)
          self.count = (self.count or 0) + 1
          log[#log + 1] = key .. self.count
        end
      end
      return logger("s", options)
    end
    local self = declare()
    assert.equal("init1 s", frame())
    assert.equal(self, declare())
    assert.equal("reload2 s", frame())
    world:remove_system("s")
    assert.equal("destroy3", frame())
    assert.not_equal(self, declare())
    assert.equal("init1 s", frame())
    world:close()
    assert.same({ "destroy2" }, log)
    world = kin.world()
  end)

  it("may add and remove systems during a frame", function()
    world:system("first", {
      update = function(self)
        self.commands:spawn { Position = {} }
        world:remove_system("first")
        world:remove_system("second")
        logger("third")
      end,
    })
    logger("second")
    assert.equal("", frame())
    assert.equal("third", frame())
    assert.equal(1, world:count())
  end)

  it("may replace themselves, and what they had recorded is still played back", function()
    local new
    local old = world:system("phoenix", {
      update = function(self)
        self.commands:spawn {}
        world:remove_system("phoenix")
        new = world:system("phoenix", {})
      end,
    })
    world:update(1)
    assert.is_false(rawequal(old, new))
    assert.equal(1, world:count())
  end)

  it("run the functions that their `init` has declared", function()
    world:spawn { Velocity = { x = 7 } }
    world:system("lazy", {
      init = function()
        world:system("lazy", {
          query = { Velocity },
          each = function(_, vel)
            log[#log + 1] = ("%d"):format(vel.x)
          end,
        })
      end,
    })
    assert.equal("7", frame())
  end)

  it("follow self.commands, also to a buffer that was filled between frames", function()
    local self = logger("s")
    frame()
    self.commands = world:commands()
    self.commands:spawn {}
    frame()
    assert.equal(1, world:count())
  end)

  it("take callable tables", function()
    world:spawn { Position = {} }
    local function callable(name)
      return setmetatable({}, {
        __call = function()
          log[#log + 1] = name
          return {}
        end,
      })
    end
    world:system(
      "s",
      { query = { Position }, init = callable "init", update = callable "update", each = callable "each" }
    )
    world:system("job", { query = { Position }, each = function() end, job = { args = callable "args" } })
    assert.equal("init update each args", frame())
  end)

  it("end the loop with quit, after the frame", function()
    world:system("quitter", {
      update = function()
        world:quit()
      end,
    })
    logger("next")
    assert.is_false(world:update(1))
    assert.is_false(world:update(1))
    assert.same({ "next", "next" }, log)
  end)

  it("report their calls, time and path", function()
    world:spawn_many(100, { Position = {} })
    local function each(_, pos, dt)
      pos.x = pos.x + dt
    end
    local self = world:system("move", { query = { Position }, each = each })
    logger("slow", { every = 2, phase = "post_update" })
    frame()
    frame()
    local stats = world:stats()
    assert.same({ 100, 2 }, { stats.entities, stats.frame })
    assert.same({ 2, 1 }, { stats.systems.move.calls, stats.systems.slow.calls })
    assert.is_true(stats.bytes > 400 and stats.systems.move.seconds > 0)
    assert.equal(self.query:explain(each, 0.5), stats.systems.move.path)
    assert.same({ "interpreted", "post_update" }, { stats.systems.slow.path, stats.systems.slow.phase })
  end)

  it("report the path that the arguments of world:run lead to", function()
    world:spawn { Position = {} }
    local function push(_, pos, _, wind)
      pos.x = pos.x + wind.speed
    end
    local query, wind = world:query(Position), { speed = 2 }
    world:system("blow", { phase = "weather", query = query, each = push })
    world:run("weather", 1, wind, "more")
    world:run("weather", 1, wind)
    assert.equal((query:explain(push, 1, wind)), world:stats().systems.blow.path)
  end)

  it("allocate nothing in a steady frame", function()
    world:spawn_many(100, { Position = {}, Velocity = { x = 1 } })
    world:system("move", {
      query = { Position, kin.read(Velocity) },
      update = function(self, dt)
        self.time = dt
      end,
      each = function(_, pos, vel, dt)
        pos.x = pos.x + vel.x * dt
      end,
    })
    world:system("paint", { phase = "draw", update = function() end })
    local function garbage()
      local before = collectgarbage("count")
      for _ = 1, 300 do
        world:update(0.5)
        world:run("draw", 1, 2)
      end
      return collectgarbage("count") - before
    end
    collectgarbage("stop")
    local least = math.huge
    for _ = 1, 8 do
      least = math.min(least, garbage())
    end
    collectgarbage("restart")
    assert.equal(0, least)
  end)

  it("do not keep their world from being collected", function()
    local worlds = setmetatable({}, { __mode = "k" })
    local function abandon()
      local other = kin.world()
      other:system("s", {
        update = function()
          other:count()
        end,
      })
      other:update(1)
      worlds[other] = true
    end
    abandon()
    support.collect()
    assert.is_nil(next(worlds))
  end)

  it("refuse misuse, and change nothing", function()
    logger("move")
    local nothing, other = function() end, kin.world()
    for expected, options in pairs {
      ["did you mean 'update'"] = { updat = nothing },
      ["'each' needs a 'query'"] = { each = nothing },
      ["'update'"] = { update = 1 },
      ["'query' must be a list"] = { query = Position },
      ["item 1 is nil"] = { query = { nil, Position } },
      ["did you mean 'Position'"] = { requires = { "Positon" } },
      ["another world"] = { query = other:query() },
      ["'every' must be a positive"] = { every = 0 },
      ["'fixed' must be a positive"] = { fixed = 0 / 0 },
      ["both"] = { every = 1, fixed = 1 },
      ["needs `fixed`"] = { max_steps = 2 },
      ["a system's name"] = { after = { 1 } },
      ["a phase"] = { phase = "" },
      ["'parallel' needs an 'each'"] = { parallel = true },
      ["did you mean 'reads'"] = { query = {}, each = nothing, job = { read = {} } },
    } do
      support.raises(function()
        world:system("move", options)
      end, "world:system", expected)
    end
    support.raises(function()
      world:enable("moev", true)
    end, "did you mean 'move'")
    support.raises(function()
      world:remove_system("moev")
    end, "no system 'moev'")
    for _, dt in ipairs { -1, 0 / 0, math.huge, "1" } do
      support.raises(function()
        world:update(dt)
      end, "world:update", "dt")
    end
    assert.equal("move", frame())
  end)
end)
