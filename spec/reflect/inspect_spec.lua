-- world:inspect.
local kin = require "kin"
local support = require "spec.support"

describe("world:inspect", function()
  local world

  local function id(e)
    return ("%d"):format(e)
  end

  local function text_of(value, limit)
    return world:inspect(world:spawn { Notes = value }, limit):match "Notes = (.*)"
  end

  before_each(function()
    world = kin.world()
    world:component("Name", { text = "string" }, { label = "text" })
    world:object "Notes"
    world:links "Friends"
  end)

  it("shows every kind of type and field, with the labels of targets", function()
    world:component("Body", { at = "f32[2]", mood = { "calm", "cross" }, seen = "entity", tag = "any", up = "bool" })
    world:tag "Asleep"
    world:buffer("Path", { x = "i16" })
    world:link "Boss"
    local bob, gone, far = world:spawn { Name = { text = "Bob" } }, world:spawn(), world:spawn({}, { cluster = 2 })
    local ada = world:spawn({
      Name = { text = "Ada" },
      Notes = { 1.5, "two", deep = { true }, ["not a name"] = print },
      Friends = { bob, gone, far },
      Body = { at = { 0.1, 1 / 0 }, mood = "cross", seen = bob, tag = { 7 } },
      Asleep = true,
      Path = { { x = -1 }, { x = 2 } },
      Boss = bob,
    }, { cluster = 1 })
    world:destroy(gone)
    world:unload { cluster = 2 }
    local expected = [[
entity ADA "Ada" in cluster 1
  Name = { text = "Ada" }
  Notes = { 1.5, "two", deep = { true }, ["not a name"] = <function> }
  Friends = { BOB "Bob", GONE (dead), FAR (not loaded) }
  Body = { at = { 0.1, inf }, mood = "cross", seen = BOB "Bob", tag = { 7 }, up = false }
  Asleep = true
  Path = {
    { x = -1 },
    { x = 2 }
  }
  Boss = BOB "Bob"]]
    local ids = { ADA = id(ada), BOB = id(bob), GONE = id(gone), FAR = id(far) }
    assert.equal(expected:gsub("%u%u+", ids), world:inspect(ada))
    assert.equal("entity " .. id(gone) .. " (dead)", world:inspect(gone))
  end)

  it("shows the records of links from both sides, and the classes of instances", function()
    world:links("Likes", { fields = { value = "f32" }, inverse = "LikedBy" })
    world:links "LikedBy"
    local ada, bob = world:spawn { Name = { text = "Ada" } }, world:spawn()
    world:relate(bob, "Likes", ada, { value = 0.1 })
    assert.equal(('{ { %s "Ada", value = 0.1 } }'):format(id(ada)), world:inspect(bob):match "Likes = (.*)")
    assert.equal(("{ { %s, value = 0.1 } }"):format(id(bob)), world:inspect(ada):match "LikedBy = (.*)")
    local Vector = {}
    world:class("Vector", Vector)
    assert.equal("{ at = Vector { x = 1 } }", text_of { at = setmetatable({ x = 1 }, Vector) })
  end)

  it("tells floats from integers as the runtime does", function()
    assert.equal(("{ 2, %s, 0.1, nan }"):format(tostring(2.0)), text_of { 2, 2.0, 0.1, 0 / 0 })
  end)

  it("escapes what a terminal would act on", function()
    local e = world:spawn { Name = { text = 'a"\n\0\27[0m\255é' } }
    assert.equal([[{ text = "a\"\n\x00\x1b[0m\xffé" }]], world:inspect(e):match "Name = (.*)")
    assert.equal([[{ ["\x00"] = "\x00" }]], text_of { ["\0"] = "\0" })
  end)

  it("shows all of a long list, unless it is given a limit", function()
    local friends = world:spawn_many(3000, {})
    local e = world:spawn { Friends = friends }
    assert.matches(id(friends[3000]) .. " }$", world:inspect(e))
    assert.matches(id(friends[2]) .. ", and 2998 more }$", world:inspect(e, 2))
    assert.equal("{ 1, 2, and 8 more }", text_of(support.counting(10), 2))
    assert.equal('"' .. ("x"):rep(128) .. '"...', text_of(("x"):rep(1000), 2))
  end)

  it("ends on cyclic, shared and deep tables, and runs no metamethod", function()
    local cyclic, shared, deep = {}, { 1 }, {}
    cyclic.self = cyclic
    for _ = 1, 500 do
      deep = { deep, deep }
    end
    assert.equal("{ self = <cycle> }", text_of(cyclic))
    assert.equal("{ { 1 }, <shown above> }", text_of { shared, shared })
    assert.matches("{ ... }", text_of(deep), 1, true)
    local touchy = { __index = error, __pairs = error, __len = error, __tostring = error, __lt = error }
    assert.equal("{ hp = 3 }", text_of(setmetatable({ hp = 3 }, touchy)))
  end)

  it("refuses what is not an entity or a limit", function()
    support.raises(function()
      world:inspect "Ada"
    end, "expected an entity")
    support.raises(function()
      world:inspect(world:spawn(), 0)
    end, "a limit")
  end)
end)
