-- assert.deterministic, and the comparison of snapshots behind it.
require "kin.busted"
local differences = require "kin.reflect.differences"
local kin = require "kin"

-- Returns a `new_world` for a small game. `extend(world, options)` may add to it.
local function game(extend)
  return function(options)
    local world = kin.world(options)
    local Body = world:component("Body", { x = "f64", name = "string" }, { label = "name" })
    world:spawn_many(40, { Body = {} })
    world:spawn { Body = { name = "Ada" } }
    world:phase("physics", { fixed = 0.3 })
    world:system("wander", {
      phase = "physics",
      query = { Body },
      parallel = true,
      each = function(_, body, dt)
        body.x = body.x + world:random() * dt
      end,
    })
    world:system("births", {
      update = function()
        world:after(world:random() * 3):spawn { Body = { x = world:time() } }
      end,
    })
    if extend then
      extend(world, options)
    end
    return world
  end
end

local function failure(...)
  local ok, problem = pcall(function(...)
    assert.deterministic(...)
  end, ...)
  assert.is_false(ok)
  return type(problem) == "table" and problem.message or tostring(problem)
end

-- Returns a game in which Ada's x is `value(world, options)` after each frame.
local function game_with(value)
  return game(function(world, options)
    local get = value(options)
    world:system("meddle", {
      update = function()
        world:set(world:find "Ada", world:type("Body").x, get(world))
      end,
    })
  end)
end

describe("assert.deterministic", function()
  it("passes a game that keeps all its state in the world", function()
    assert.deterministic(game(), 12, 0.5)
    assert.deterministic(game(), 1, 0.5)
  end)

  it("names the way, the first frame, the entity and the field", function()
    local message = failure(
      game_with(function()
        local frames = 0
        return function()
          frames = frames + 1
          return frames
        end
      end),
      10,
      0.1
    )
    assert.matches('half way %(load%) it differs at frame 6:\n  Body.x of entity %d+ "Ada" is 1, not 6', message)

    for way, is_odd in pairs {
      compile = function(options)
        return options.compile == false
      end,
      threads = function(options)
        return options.threads > 1
      end,
    } do
      message = failure(
        game_with(function(options)
          return function(world)
            return is_odd(options) and world:time() >= 3 and 1 or 0
          end
        end),
        4,
        1
      )
      assert.matches(("(%s) it differs at frame 3:"):format(way), message, 1, true)
    end

    local count = 0
    message = failure(
      game_with(function()
        return function()
          count = count + 1
          return count
        end
      end),
      4,
      1
    )
    assert.matches("(straight) it differs at frame 1:", message, 1, true)
  end)

  it("reports an error that only one way raises, and closes its worlds", function()
    local worlds = {}
    local function new_world(options)
      worlds[#worlds + 1] = game_with(function()
        return function()
          return assert(options.compile ~= false and 0, "too slow")
        end
      end)(options)
      return worlds[#worlds]
    end
    assert.matches("%(compile%) it fails at frame 1:.*too slow", failure(new_world, 4, 1))
    for _, world in ipairs(worlds) do
      assert.equal("kin world (closed)", tostring(world))
    end
  end)

  it("refuses bad arguments, and can be negated", function()
    local world = kin.world()
    assert.matches(
      "a new world each time",
      failure(function()
        return world
      end, 2, 1)
    )
    assert.matches("number of frames", failure(game(), 0, 1))
    assert.is_not.deterministic(
      game_with(function(options)
        return function()
          return options.threads
        end
      end),
      2,
      1
    )
  end)
end)

describe("the differences between two snapshots", function()
  local world, a, b, before

  local function lines()
    local found, total = differences.find(world, before, world:save(), 20)
    local names = { [a] = "a ", [b] = "b " }
    for i, item in ipairs(found) do
      local subject = (item.entity and (names[item.entity] or "new ") or "") .. differences.place(item)
      found[i] = ("%s: %s > %s"):format(subject:gsub("%d%d%d%d%d+", "ID"), item.before or "-", item.after or "-")
    end
    assert.equal(#found, total)
    return found
  end

  before_each(function()
    world = kin.world()
    world:component("Body", { x = "f32", axis = "i8[3]", name = "string", state = { "idle", "walk" } })
    world:tag "Lit"
    world:object "Notes"
    world:buffer("Path", { step = "u8" })
    world:links("Likes", { fields = { value = "f32" } })
    local notes = { 1, 2, bag = { gold = 3, ["odd key"] = true } }
    notes.self = notes
    a = world:spawn { Body = { x = 0 / 0 }, Notes = notes, Path = { {}, {}, {} } }
    b = world:spawn { Body = {}, Lit = true, Likes = { a } }
    world:set_resource("score", { best = 1 }, { save = true })
    before = world:save()
  end)

  it("are none for equal worlds", function()
    assert.same({}, lines())
  end)

  it("name fields, elements, rows and the records of links", function()
    world:set(b, "Body", { x = 0.1, axis = { 0, 5, 6 }, name = "Bo", state = "walk" })
    world:get(a, "Path")[2].step = 9
    world:get(a, "Path"):push {}
    world:edge(b, "Likes", a).value = 2
    assert.same({
      "b Body.axis[2]: 0 > 5",
      'b Body.name: "" > "Bo"',
      'b Body.state: "idle" > "walk"',
      "b Body.x: 0 > 0.1",
      "a Path[2].step: 0 > 9",
      "a Path: 3 items > 4 items",
      "b Likes[to ID].value: 0 > 2",
    }, lines())
  end)

  it("name the entities and types that have come and gone", function()
    world:add(a, "Lit")
    world:remove(a, "Path")
    world:destroy(b)
    world:spawn { Body = { x = 1 } }
    assert.same({ "b : alive > -", "new : - > alive", "a Lit: - > present", "a Path: present > -" }, lines())
  end)

  it("follow tables, also cyclic ones, in objects and entries", function()
    local notes = world:get(a, "Notes")
    notes[3], notes[0], notes.bag.gold, notes.bag["odd key"] = "x", {}, 3.5, nil
    world:resource("score").best = 2
    world:once("key", function() end)
    assert.same({
      "a Notes[0]: nil > {...}",
      'a Notes[3]: nil > "x"',
      "a Notes.bag.gold: 3 > 3.5",
      'a Notes.bag["odd key"]: true > nil',
      "once 'key': - > present",
      "resource 'score' at best: 1 > 2",
    }, lines())
  end)

  it("name the first delayed command that differs", function()
    local commands = world:after(1)
    commands:set(a, "Body", { x = 1 })
    before = world:save()
    commands:clear()
    commands:set(a, "Body", { x = 2 })
    commands:destroy(b)
    assert.same({ "the delayed command's field 'Body' at x: 1 > 2" }, lines())
  end)

  it("are counted beyond the limit, and refuse what is no snapshot", function()
    world:spawn_many(2000, {})
    local found, total = differences.find(world, before, world:save(), 3)
    assert.same({ 3, 2000 }, { #found, total })
    assert.has_error(function()
      differences.find(world, before, "junk", 1)
    end)
  end)
end)
