-- Cloning and copying entities, with their links.
local kin = require "kin"
local support = require "spec.support"
local links = require "spec.support.links"

describe("cloning", function()
  local world
  before_each(function()
    world = kin.world()
    world:component("Position", { x = "f32", y = "f32" })
    world:component("Aim", { at = "entity", label = "string" })
    world:tag("Frozen")
    world:buffer("Path", { x = "f32" })
  end)
  after_each(function()
    assert(world:validate())
  end)

  it("copies everything, and then the overrides", function()
    local values = { Position = { x = 1, y = 2 }, Aim = { label = "home" }, Frozen = true, Path = { { x = 3 } } }
    local e = world:spawn(values, { cluster = 4 })
    local clone = world:clone(e)
    assert.same(values, world:dump(clone))
    assert.equal(4, select(3, world:location(clone)))
    world:get(clone, "Path")[1].x = 0
    world:get(clone, "Aim").label = "away"
    assert.same({ x = 1, y = 5 }, world:dump(world:clone(e, { Position = { y = 5 } })).Position)
    assert.same(values, world:dump(e))
  end)

  it("copies onto an entity, which keeps its other types", function()
    local other = world:spawn { Position = { x = 7, y = 7 }, Frozen = true, Path = { {}, {} } }
    world:copy_to(world:spawn { Position = { x = 1 }, Path = { { x = 3 } } }, other)
    assert.same({ Position = { x = 1, y = 0 }, Frozen = true, Path = { { x = 3 } } }, world:dump(other))
  end)

  it("is refused for a dead entity or a bad override", function()
    local e, dead = world:spawn { Frozen = true }, support.dead(world)
    support.refuses(world, function()
      world:clone(dead)
    end, "clone", dead)
    support.refuses(world, function()
      world:copy_to(e, dead)
    end, "copy_to", dead)
    support.refuses(world, function()
      world:clone(e, { Position = { x = "far" } })
    end, "clone", "Position")
  end)

  it("runs a type's copy_to hook in place of its copying", function()
    local calls = {}
    world:component("Serial", { n = "i32" }, {
      copy_to = function(e, other, serial)
        calls[#calls + 1] = { e, other, serial.n, world:has(other, "Serial") }
        world:set(other, "Serial", { n = serial.n + 1 })
      end,
    })
    local e = world:spawn { Serial = { n = 1 } }
    local clone = world:clone(e)
    assert.same({ { e, clone, 1, false } }, calls)
    assert.equal(2, world:get(clone, "Serial").n)
  end)

  it("lets a link's copy_to hook copy each target with try_clone", function()
    world:links("Items", {
      copy_to = function(_, other, item)
        local status, copy = world:try_clone(item)
        if status == "ok" then
          world:try_add_item(other, "Items", copy)
        end
      end,
    })
    local sword, dead = world:spawn { Position = { x = 3 } }, support.dead(world)
    local items = world:targets(world:clone(world:spawn { Items = { dead, sword } }), "Items")
    assert.equal(1, #items)
    assert.not_equal(sword, items[1])
    assert.same(world:dump(sword), world:dump(items[1]))
    assert.same({ "not_actual" }, { world:try_clone(dead) })
  end)

  for _, style in ipairs(links.STYLES) do
    it("a spouse or a parent takes no target from the original, with " .. style .. " links", function()
      links.declare(world, style)
      local spouse, horse, child = world:spawn(), world:spawn(), world:spawn()
      local e = world:spawn { MarriedTo = spouse, Mount = horse, Children = { child }, FollowTarget = horse }
      local before = support.state(world)
      local clone = world:clone(e)
      before[clone] = { FollowTarget = horse }
      assert.same(before, support.state(world))
    end)
  end

  it("shares the targets where the original does not lose them", function()
    links.declare(world, "declared")
    local parent, guild = world:spawn(), world:spawn()
    local e = world:spawn { Parent = parent, Memberships = { guild }, Targets = { guild, parent } }
    local clone = world:clone(e)
    assert.same(world:dump(e), world:dump(clone))
    assert.same({ e, clone }, world:targets(parent, "Children"))
    assert.same({ e, clone }, world:targets(guild, "Owners"))
  end)

  it("shares or drops as the clone option says", function()
    world:link("Dropped", { clone = "drop" })
    world:link("Shared", { clone = "share", on_add = function() end })
    local target = world:spawn()
    assert.same({ Shared = target }, world:dump(world:clone(world:spawn { Dropped = target, Shared = target })))
  end)

  describe('with clone = "deep"', function()
    before_each(function()
      world:link("Parent", { inverse = "Children" })
      world:links("Children", { clone = "deep" })
      world:link("Likes")
    end)

    it("redirects links and entity fields among the copies", function()
      local root, outsider = world:spawn(), world:spawn()
      local a = world:spawn { Parent = root, Likes = outsider, Aim = { at = root } }
      world:spawn { Parent = root, Likes = a, Aim = { at = outsider } }
      local expected = support.state(world)
      local copy = world:clone(root)
      local children = world:targets(copy, "Children")
      expected[copy] = { Children = children }
      expected[children[1]] = { Parent = copy, Likes = outsider, Aim = { at = copy, label = "" } }
      expected[children[2]] = { Parent = copy, Likes = children[1], Aim = { at = outsider, label = "" } }
      assert.same(expected, support.state(world))
    end)

    it("copies each entity once, in a diamond and in a ring", function()
      world:links("Next", { clone = "deep" })
      local bottom = world:spawn()
      local top = world:spawn { Next = world:spawn_many(2, { Next = { bottom } }) }
      world:set(bottom, "Next", { top })
      local copy = world:clone(top)
      assert.equal(8, world:count())
      local reached = world:walk(copy, "Next")
      assert.equal(3, #reached)
      assert.same({ copy }, world:targets(reached[2], "Next"))
    end)
  end)
end)
