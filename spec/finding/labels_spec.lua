-- Components whose string field names their entity.
local kin = require "kin"
local support = require "spec.support"

describe("a label", function()
  local world, Name, Kind, Position

  before_each(function()
    world = kin.world { threads = 2 }
    Name = world:component("Name", { text = "string", n = "u8" }, { label = "text" })
    Kind = world:component("Kind", { word = "string" }, { label = "word" })
    Position = world:component("Position", { x = "f32" })
  end)

  after_each(function()
    world:close()
  end)

  it("is the first that is not empty, in the order of declaration", function()
    local e = world:spawn { Kind = { word = "cat" }, Name = {} }
    assert.equal("cat", world:label(e))
    world:get(e, Name).text = "Tom"
    assert.equal("Tom", world:label(e))
    world:component("Name", { text = "string" })
    assert.equal("cat", world:label(e))
    assert.same({ "word" }, { world:describe(Kind).label, world:describe(Name).label })
    assert.is_nil(world:label(world:spawn { Name = { text = "none" } }))
    world:destroy(e)
    assert.is_nil(world:label(e))
  end)

  it("finds the first entity that has it", function()
    local tom = world:spawn { Kind = { word = "cat" }, Name = { text = "Tom" } }
    local stray, named = world:spawn { Kind = { word = "cat" } }, world:spawn { Name = { text = "cat" } }
    assert.same({ tom, stray }, { world:find "Tom", world:find "cat" })
    world:set(stray, Kind.word, "")
    assert.equal(named, world:find "cat")
    world:remove(tom, Name)
    assert.equal(tom, world:find "cat")
    assert.same({}, { world:find "Tom", world:find "", world:find "Name" })
  end)

  it("follows its entity's id in errors, on one line and cut short", function()
    local Parent = world:link("Parent", { acyclic = true })
    local e = world:spawn { Name = { text = 'T"om\n' }, Position = {} }
    local long = world:spawn { Name = { text = ("é"):rep(500) }, Parent = e }
    local name = ('entity %.0f "T\\"om\\010"'):format(e)
    support.raises(function()
      world:set(e, Position.x, "far")
    end, name .. " takes")
    support.raises(function()
      world:get(e, Position).y = 1
    end, name .. " has no field")
    local ref = world:get(e, Position)
    world:remove(e, Position)
    support.raises(function()
      ref.x = 1
    end, name .. " is gone")
    support.raises(function()
      world:set(e, Parent, long)
    end, ('\\010" -> %.0f "%s..." -> '):format(long, ("é"):rep(24)))
  end)

  it("names entities in a graph, and stays text there", function()
    local Knows = world:links("Knows")
    local b = world:spawn { Name = { text = '"];\\N&\n' } }
    local a = world:spawn { Knows = { b } }
    world:spawn { Name = { text = "unlinked" } }
    local expected = 'digraph kin {\n  %.0f -> %.0f [label="Knows"];\n  %.0f [label="\\"];\\\\N&amp;\\\\x0a"];\n}\n'
    assert.equal(expected:format(a, b, b), world:graph(Knows))
  end)

  it("names entities in failed assertions", function()
    require "kin.busted"
    local e = world:spawn { Name = { text = "Tom" } }
    local ok, failure = pcall(assert.has_component, world, e, Position)
    assert.is_false(ok)
    assert.matches(('Expected entity %.0f "Tom" to'):format(e), failure.message or failure, 1, true)
  end)

  it("is read in a job that may read it, and waits for a job that writes it", function()
    local e = world:spawn { Name = { text = "Tom" }, Position = {} }
    local function measure(entity, position)
      position.x = #world:label(entity) + (world:find "Tom" == entity and 10 or 0)
    end
    world:query(Position):schedule(measure, { reads = { Name, Kind } }):complete()
    assert.equal(13, world:get(e, Position.x))
    support.fails(function()
      world:query(Position):schedule(measure):complete()
    end, "Name")
    world:query(Name):schedule(function(_, name)
      name.text = "Tim"
    end)
    assert.same({ "Tim", e }, { world:label(e), world:find "Tim" })
  end)

  it("must be a string field of a component", function()
    for label, text in pairs { n = "not a string", txet = "no field 'txet'", [true] = "label" } do
      support.raises(function()
        world:component("Bad", { text = "string", n = "u8" }, { label = label })
      end, text)
    end
    support.raises(function()
      world:buffer("Bad", { text = "string" }, { label = "text" })
    end, "label")
  end)
end)
