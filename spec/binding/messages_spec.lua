-- The error messages for misuse that the other specs do not reach.
local kin = require "kin"
local support = require "spec.support"

describe("the error for", function()
  local world, Shape, e
  before_each(function()
    world = kin.world { threads = 1 }
    Shape = world:component("Shape", { size = "f32[3]", label = "string", x = "f32" })
    world:links("Friends")
    world:tag("Red")
    world:object("Brain")
    e = world:spawn { Shape = {}, Friends = {} }
  end)

  local function many(value, count)
    local values = {}
    for i = 1, count do
      values[i] = value
    end
    return support.unpack(values)
  end

  local function in_chunk(fn)
    world:query(Shape, "Friends"):each_chunk(fn)
  end

  -- stylua: ignore
  local cases = {
    { "an array of 3 numbers, got one of 2", function() world:set(e, Shape.size, { 1, 2 }) end },
    { "an array of 3 numbers, got 5", function() world:set(e, Shape.size, 5) end },
    { "an array of entities, got a table with gaps", function() world:set(e, "Friends", { [2] = e }) end },
    { "needs a value, since the type has no default", function() world:add(e, "Brain") end },
    { "Brain needs a value", function() world:query(Shape):add("Brain") end },
    { "Shape is given twice", function() world:spawn { [Shape.x] = 1, Shape = { x = 2 } } end },
    { "but the type Shape has no key", function() world:spawn { Shape } end },
    { "expected 1 argument, got 2", function() world:spawner(Shape.x)(1, 2) end },
    { "the field Shape.x is given twice", function() world:spawner(Shape.x, Shape.x) end },
    { "no method 'ad' (did you mean 'add'?)", function() world:get(e, "Friends"):ad(e) end },
    { "call its methods with ':'", function() world.get(e, Shape) end },
    { "the field Shape.x cannot be indexed", function() e = Shape.x.y end },
    { "the type Shape cannot be assigned to", function() Shape.x = 1 end },
    { "a list view cannot be assigned to", function() world:get(e, "Friends")[1] = e end },
    { "passes at most 64 values", function() world:query(many(Shape, 65)) end },
    { "at most 256 terms", function() world:query(kin.all(many("Red", 257))) end },
    { "cannot be optional", function() kin.via("Friends", kin.optional(Shape)) end },
    { "a column cannot be replaced", function() in_chunk(function(_, _, shapes) shapes.x = {} end) end },
    { "the column of Friends cannot be written", function() in_chunk(function(_, _, _, lists) lists[1] = {} end) end },
    { "takes a string, got 1", function() in_chunk(function(_, _, shapes) shapes.label[1] = 1 end) end },
  }
  for _, case in ipairs(cases) do
    it(case[1], function()
      support.refuses(world, case[2], case[1])
    end)
  end
end)
