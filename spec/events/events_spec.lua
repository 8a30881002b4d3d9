-- Events, their receivers, and resources.
local kin = require "kin"
local support = require "spec.support"

local raises = support.raises

local function drain(receiver)
  local events = {}
  local count = receiver:read_all(function(event)
    events[#events + 1] = event
  end)
  assert.equal(#events, count)
  return events
end

describe("events", function()
  local world, Hit

  before_each(function()
    world = kin.world()
    Hit = world:event("Hit", { damage = "i32" })
  end)

  it("reach each receiver once, in order, from its creation on", function()
    world:send(Hit, { damage = 1 })
    local early = world:receiver(Hit)
    world:send(Hit, { damage = 2 })
    local late = world:receiver("Hit")
    world:send("Hit")
    assert.equal(2, #early)
    assert.same({ { damage = 2 }, { damage = 0 } }, drain(early))
    assert.same({}, drain(early))
    assert.same({ { damage = 0 } }, drain(late))
  end)

  it("carry every type of field, or none", function()
    local All = world:event("All", { b = "bool", e = "entity", s = "string", a = "any", m = "f32[2]" })
    local Ping = world:event("Ping")
    local all, pings, e, value = world:receiver(All), world:receiver(Ping), world:spawn(), {}
    world:send(All, { b = true, e = e, s = "a\0b", a = value, m = { 1, 2 } })
    world:send(Ping)
    world:send(Ping, {})
    support.collect()
    local events = drain(all)
    assert.same({ { b = true, e = e, s = "a\0b", a = {}, m = { 1, 2 } } }, events)
    assert.equal(value, events[1].a)
    assert.same({ {}, {} }, drain(pings))
  end)

  it("that are sent while reading wait for the next time", function()
    local receiver = world:receiver(Hit)
    world:send(Hit, { damage = 1 })
    local count = receiver:read_all(function(event)
      world:send(Hit, { damage = event.damage + 1 })
    end)
    assert.equal(1, count)
    assert.same({ { damage = 2 } }, drain(receiver))
  end)

  it("keep their order in a queue that is never empty", function()
    local receiver, sent, seen = world:receiver(Hit), 0, {}
    local function send()
      sent = sent + 1
      world:send(Hit, { damage = sent })
    end
    for _ = 1, 5 do
      send()
    end
    for _ = 1, 40 do
      receiver:read_all(function(event)
        seen[#seen + 1] = event.damage
        send()
      end)
    end
    assert.same(support.counting(200), seen)
  end)

  it("stay unread after the one whose reader raised", function()
    local receiver, failure = world:receiver(Hit), {}
    world:send(Hit, { damage = 1 })
    world:send(Hit, { damage = 2 })
    local _, raised = pcall(receiver.read_all, receiver, function()
      error(failure)
    end)
    assert.equal(failure, raised)
    assert.same({ { damage = 2 } }, drain(receiver))
  end)

  it("allow a reader to read, to declare and to close", function()
    local receiver, seen = world:receiver(Hit), {}
    for damage = 1, 4 do
      world:send(Hit, { damage = damage })
    end
    local function read(event)
      seen[#seen + 1] = event
      if event.damage == 1 then
        world:event("Hit", { damage = "f64", cause = "string" })
        receiver:read_all(read)
      elseif event.damage == 3 then
        receiver:close()
      end
    end
    receiver:read_all(read)
    assert.same({ { damage = 1 }, { damage = 2, cause = "" }, { damage = 3, cause = "" } }, seen)
    assert.equal(0, #receiver)
    raises(function()
      receiver:read_all(read)
    end, "closed")
  end)

  it("have one receiver for each name, which outlives references to it", function()
    assert.equal(Hit, world:event("Hit", { damage = "i32" }))
    assert.equal(world:receiver(Hit, "log"), world:receiver("Hit", "log"))
    support.collect()
    world:send(Hit)
    assert.equal(1, #world:receiver(Hit, "log"))
    assert.equal(0, #world:receiver(world:event("Miss"), "log"))
    world:receiver(Hit, "log"):close()
    assert.same({}, drain(world:receiver(Hit, "log")))
  end)

  it("take no memory unless a receiver awaits them", function()
    world:receiver(Hit):close()
    local before = world:stats().bytes
    world:receiver(Hit)
    support.collect()
    for _ = 1, 1000 do
      world:send(Hit)
    end
    assert.equal(before, world:stats().bytes)
  end)

  it("refuse misuse and send nothing", function()
    local receiver, foreign = world:receiver(Hit), kin.world():event("Hit")
    for _, case in ipairs {
      { "Hti", {}, "did you mean 'Hit'" },
      { Hit, { damge = 1 }, "did you mean 'damage'" },
      { Hit, { damage = 0.5 }, "Hit.damage" },
      { Hit, 3, "a table" },
      { foreign, {}, "another world" },
      { world:tag("Tag"), {}, "an event" },
    } do
      raises(function()
        world:send(case[1], case[2])
      end, "world:send", case[3])
    end
    world:send(Hit, { damage = 300 })
    raises(function()
      world:event("Hit", { damage = "u8" })
    end, "Hit.damage")
    assert.same({ { damage = 300 } }, drain(receiver))
  end)
end)

describe("resources", function()
  it("hold any value under a name, until it is set to nil", function()
    local world, value = kin.world(), {}
    assert.is_nil(world:resource("r"))
    world:set_resource("r", value)
    assert.equal(value, world:resource("r"))
    world:set_resource("r", false)
    assert.is_false(world:resource("r", 3))
    world:set_resource("r", nil)
    assert.is_nil(world:resource("r"))
  end)

  it("store a default once", function()
    local world = kin.world()
    local first = world:resource("r", {})
    assert.equal(first, world:resource("r", {}))
  end)

  it("stay saved when they are set again", function()
    local world, other = kin.world(), kin.world()
    world:set_resource("score", 1, { save = true })
    world:set_resource("score", 2)
    world:resource("level", 3, { save = true })
    world:set_resource("window", 4)
    assert(other:load(world:save()))
    assert.same({ 2, 3 }, { other:resource("score"), other:resource("level"), other:resource("window") })
  end)

  it("refuse bad names and options", function()
    local world = kin.world()
    raises(function()
      world:set_resource(1, 1)
    end, "name")
    raises(function()
      world:set_resource("r", 1, { saved = true })
    end, "did you mean 'save'")
  end)

  it("do not keep their world alive", function()
    local worlds = setmetatable({}, { __mode = "k" });
    (function()
      local world = kin.world()
      world:set_resource("all", { world, world:commands(), world:receiver(world:event("E"), "named") })
      worlds[world] = true
    end)()
    support.collect()
    support.collect()
    assert.is_nil(next(worlds))
  end)
end)
