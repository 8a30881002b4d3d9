-- What a system's own query remembers over saves and declarations, and systems that snapshots leave out.
local kin = require "kin"
local support = require "spec.support"

local function declare(world, options, ...)
  local log = {}
  options.query = { "Position", kin.changed(...) }
  options.each = function(e)
    log[#log + 1] = e
  end
  local self = world:system("watch", options)
  return function()
    world:update(1)
    return support.take(log)
  end, self
end

local function open()
  local world = kin.world { threads = 2 }
  world:component("Position", { x = "f32", name = "string", state = { "idle", "busy" } })
  world:buffer("Path", { x = "i16", extra = "any" })
  world:links("Likes", { fields = { value = "f32" } })
  world:object("Brain")
  world:tag("Tag")
  return world
end

local function populate(world, count)
  local ids = world:spawn_many(count, { Position = { name = "n" }, Path = { { extra = {} }, { x = 2 } }, Brain = {} })
  world:query("Position"):add("Likes", { ids[1] })
  return ids
end

describe("a system's own query", function()
  local NAMES = { "Position", "Path", "Likes", "Brain", "Tag" }

  it("goes on after a load as it would have", function()
    local world, other = open(), open()
    local frame, self = declare(world, {}, support.unpack(NAMES))
    local other_frame, other_self = declare(other, {}, support.unpack(NAMES))
    local ids = populate(world, 12)
    assert.same(ids, frame())
    world:destroy(ids[12])
    frame()
    world:destroy(ids[11])
    world:set(ids[2], "Position", { name = "m" })
    world:get(ids[3], "Path")[2].x = 3
    world:relate(ids[4], "Likes", ids[1], { value = 1 })
    world:set(ids[5], "Brain", {})
    world:touch(ids[6], "Brain")
    world:add(ids[7], "Tag")
    world:get(ids[8], "Position").state = "busy"
    local saved = world:save()
    assert(other:load(saved))
    assert.equal(saved, other:save())
    for _, side in ipairs { { world, frame, self }, { other, other_frame, other_self } } do
      side[1]:get(ids[8], "Position").state = "idle"
      assert.same({ ids[11], ids[12] }, side[3].query:left())
      assert.same({ support.unpack(ids, 2, 7) }, side[2]())
      assert(side[1]:validate())
    end
    assert.equal(world:save(), other:save())
  end)

  it("goes back with a rollback, to before its first walk too", function()
    local world = open()
    local frame, ids = declare(world, {}, "Position"), populate(world, 3)
    local unseen = world:save()
    frame()
    local seen = world:save()
    world:get(ids[1], "Position").x = 1
    frame()
    world:load(seen)
    assert.same({}, frame())
    world:load(unseen)
    assert.same(ids, frame())
  end)

  it("compares what was saved with what a migration makes of it", function()
    local world, other = open(), open()
    local frame, ids = declare(world, {}, "Position"), populate(world, 3)
    world:get(ids[2], "Position").x = 2
    frame()
    other:component("Position", { x = "f64", name = "string", state = { "new", "idle" } }, {
      version = 2,
      migrate = function(old)
        old.x = old.x * 2
        return old
      end,
    })
    frame = declare(other, {}, "Position")
    assert(other:load(world:save()))
    assert.same({ ids[2] }, frame())
  end)

  it("stays when the system is declared again with the same terms, and only then", function()
    local world = open()
    local ids = populate(world, 3)
    declare(world, {}, "Position")()
    local saved = world:save()
    world:get(ids[2], "Position").x = 2
    assert.same({ ids[2] }, declare(world, { phase = "post_update" }, "Position")())
    local frame = declare(world, {}, "Position", "Tag")
    assert.same(ids, frame())
    world:load(saved)
    assert.same(ids, frame())
  end)

  it("stays over a reload, and over one that fails", function()
    local text = [[
      local kin = require "kin"
      return function(world)
        local P = world:component("P", { x = "%s", kind = { %s } })
        world:system("count", { query = { kin.where(P.kind, "a"), kin.changed(P.x) }, each = function()
          world:set_resource("visits", world:resource("visits", 0) + 1)
        end })
        %s
      end]]
    local source = text:format("f32", '"a"', "")
    local world = kin.world {
      read = function()
        return source
      end,
    }
    assert(world:script("game.lua"))
    world:spawn_many(5, { P = { x = 1 } })
    world:update(1)
    source = text:format("i8", '"a"', "error 'typo'")
    assert.is_nil(world:reload())
    world:update(1)
    source = text:format("f64", '"b", "a"', "")
    assert(world:reload())
    world:update(1)
    assert.equal(5, world:resource("visits"))
  end)

  it("works as a job", function()
    local world = open()
    local ids = populate(world, 100)
    world:system("copy", {
      query = { "Position", kin.changed(world:type("Position").name) },
      parallel = true,
      each = function(_, position)
        position.x = position.x + 1
      end,
    })
    world:update(1)
    world:load(world:save())
    world:get(ids[50], "Position").name = "other"
    world:update(1)
    assert.same({ 1, 2 }, { world:get(ids[49], "Position").x, world:get(ids[50], "Position").x })
  end)
end)

describe("a system with save = false", function()
  it("leaves no trace in a snapshot", function()
    local world, bare = open(), open()
    local frame, self = declare(world, { save = false, every = 0.75 }, "Position")
    self.saved.handle = print
    world:system("dice", {
      save = false,
      update = function()
        world:random()
      end,
    })
    populate(world, 3)
    populate(bare, 3)
    frame()
    bare:update(1)
    assert.equal(bare:save(), world:save())
  end)

  it("keeps its state through a load, and sees the load's differences", function()
    local world = open()
    local ids = populate(world, 3)
    declare(world, { every = 2 }, "Position")
    world:enable("watch", false)
    local saved = world:save()
    world:enable("watch", true)
    local frame, self = declare(world, { save = false, every = 2 }, "Position")
    world:get(ids[2], "Position").x = 1
    assert.same({ {}, ids, {} }, { frame(), frame(), frame() })
    self.saved.count = 1
    world:load(saved, { enabled = true })
    assert.same({ { ids[2] }, { count = 1 } }, { frame(), self.saved })
  end)
end)
