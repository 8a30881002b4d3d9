-- Systems, pausing, stepping, rewinding and the log, through the inspector.
local Client = require "spec.inspector.client"
local kin = require "kin"

local pluck = Client.pluck

local GAME = [[
return function(world)
  world:component("Count", { n = "i32" })
  world:object("Sprite", { save = false })
  world:phase("physics", { after = "update" })
  world:system("late", { phase = "physics", update = function() end })
  world:system("count", { query = { "Count" }, each = function(e, count)
    count.n = count.n + #tostring(1)
  end })
  world:system("early", { before = "count", update = function() end })
  world:once("start", function() world:spawn { Count = {}, Sprite = print } end)
end]]

describe("time in the inspector", function()
  local world, client, source, e

  before_each(function()
    source = GAME
    world = kin.world {
      threads = 1,
      on_error = function() end,
      read = function()
        return source
      end,
    }
    client = Client.new(world, nil, function()
      world:update(0.1)
    end)
    assert(world:script "game.lua")
    e = world:query("Count"):first()
  end)

  after_each(function()
    world:close()
  end)

  local function act(action, params)
    params = params or {}
    params.action = action
    return client:post("time", params)
  end

  local function count()
    return world:get(e, "Count").n
  end

  it("pauses, steps a frame, and resumes", function()
    local frame = act("pause").frame
    assert.is_true(world:update(0.1))
    assert.same({ frame, frame }, { client:get("status").frame, count() })
    local status = act "step_frame"
    assert.same({ true, frame + 1, frame + 1 }, { status.paused, status.frame, count() })
    act "resume"
    local before = count()
    world:update(0.1)
    assert.equal(before + 1, count())
  end)

  it("records only when asked, rewinds, compares, and drops the future when it goes on", function()
    local first = act("pause").frame
    client:refused(404, "no frame", "POST", "time", { action = "rewind", frame = first })
    act("record", { budget = 2 ^ 20 })
    act "step_frame"
    local extra = world:spawn()
    assert.equal(3, act("step_frame").recording.count)
    local found = client:get("differences", { from = first, to = first + 2 })
    local spawned, counted = found.differences[1], found.differences[2]
    assert.same({ "entity", extra }, { spawned.kind, spawned.entity.id })
    assert.same({ "value", e, "Count.n" }, { counted.kind, counted.entity.id, counted.place })
    assert.same({ first, first + 2 }, { tonumber(counted.before), tonumber(counted.after) })
    for _, only in ipairs { { id = e }, { type = "Count" } } do
      only.from, only.to = first, first + 2
      assert.same(
        { from = first, to = first + 2, total = 1, differences = { counted } },
        client:get("differences", only)
      )
    end
    assert.same(
      { counted },
      client:get("differences", { from = first, to = first + 2, offset = 1, limit = 1 }).differences
    )

    assert.equal(first, act("rewind", { frame = first }).frame)
    assert.same({ first, false, print }, { count(), world:alive(extra), world:get(e, "Sprite") })
    act("rewind", { frame = first + 2 })
    assert.is_true(world:alive(extra))
    act("rewind", { frame = first })
    assert.equal(first + 1, act("step_frame").recording.last)
    assert.is_nil(act("record", { budget = 0 }).recording)
  end)

  it("records the frame at which it is paused, whatever the period", function()
    act("record", { budget = 2 ^ 20, every = 10000 })
    world:update(0.1)
    local status = act "pause"
    assert.same({ 2, status.frame }, { status.recording.count, status.recording.last })
  end)

  it("keeps the ring within its budget, and says why it cannot record", function()
    local size = #world:save()
    client:refused(422, "over the budget", "POST", "time", { action = "record", budget = 100 })
    act("record", { budget = 5 * size, every = 2 })
    for _ = 1, 30 do
      world:update(0.1)
    end
    local ring = client:get("status").recording
    assert.is_true(ring.bytes <= 5 * size and ring.count >= 3)
    assert.equal(2 * (ring.count - 1), ring.last - ring.first)
    world:set(e, world:object "Unsaveable", print)
    world:update(0.1)
    world:update(0.1)
    local status = client:get "status"
    assert.is_nil(status.recording)
    assert.matches("cannot record.*Unsaveable", status.log[1].text)
  end)

  it("lists systems with their order, times, tier and source, and turns one off", function()
    act "pause"
    act "step_frame"
    local sample = client:get("systems").sample
    act "step_frame"
    act "step_frame"
    local systems = client:get("systems", { after = sample }).systems
    assert.same({ { "late", "count", "early" }, { 1, 2, 1 } }, { pluck(systems, "name"), pluck(systems, "position") })
    assert.is_true(systems[1].phase_position > systems[2].phase_position)
    assert.equal(2, #systems[2].times)
    local shown = systems[2].source
    assert.same({ "game.lua", 7 }, { shown.file, shown.line })
    assert.matches("tostring", shown.lines[shown.line - shown.first + 1])
    assert.matches("tostring", systems[2].reason)
    assert.equal(world:stats().systems.count.path, systems[2].path)

    client:post("edit", { action = "disable", system = "count" })
    local before = count()
    act "step_frame"
    assert.same({ before, false }, { count(), client:get("systems").systems[2].enabled })
    client:post("edit", { action = "enable", system = "count" })
    assert.is_true(world:stats().systems.count.enabled)
  end)

  it("explains a system afresh once it has been reloaded", function()
    assert.equal(7, client:get("systems").systems[2].source.line)
    source = "\n" .. GAME
    assert(world:reload())
    assert.equal(8, client:get("systems").systems[2].source.line)
  end)

  it("logs reloads, their errors, warnings and the failures of systems", function()
    source = GAME .. " oops"
    assert.is_nil(world:reload())
    source = GAME:gsub('n = "i32"', 'm = "i32"')
    assert(world:reload())
    world:update(0.1)
    local log = client:get("status").log
    assert.same({ "error", "warning", "reload", "error" }, pluck(log, "level"))
    assert.matches("game.lua:11", log[1].text)
    assert.matches("system 'count' failed: game.lua:7", log[4].text)
    assert.same({ log[4] }, client:get("status", { after = log[3].number }).log)
    assert.is_true(client:get("systems").systems[2].failed)
  end)
end)
