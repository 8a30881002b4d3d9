-- Combinations of link rules, hooks, clones and declarations.
local kin = require "kin"
local random = require "spec.support.random"
local support = require "spec.support"

local fails, refuses = support.fails, support.refuses

describe("links:", function()
  local world, a, b, c, d
  before_each(function()
    world = kin.world()
    a, b, c, d = support.unpack(world:spawn_many(4))
  end)
  after_each(function()
    assert(world:validate())
    world:close()
  end)

  for _, kind in ipairs { "link", "links" } do
    it("a dying entity loses a plain " .. kind .. " in its turn, and is no source of it afterwards", function()
      local seen
      world[kind](world, "Before")
      world:link("Hooked", {
        on_delete = function(e)
          seen = { world:has(e, "Before"), world:sources(b, "Before"), world:sources(b, "After") }
        end,
      })
      world[kind](world, "After")
      for _, T in ipairs(world:types()) do
        world:relate(a, T, b)
      end
      world:destroy(a)
      assert.same({ false, {}, { a } }, seen)
      assert.same({ {}, {} }, { world:sources(b, "Before"), world:sources(b, "After") })
    end)
  end

  it("an on_delete may clear its own list, however long", function()
    local targets, left = world:spawn_many(1000), {}
    world:links("Squad", {
      on_delete = function(e, target)
        left[#left + 1] = target
        world:get(e, "Squad"):clear()
      end,
    })
    world:add(a, "Squad", targets):remove_first()
    assert.same({ targets, {} }, { left, world:targets(a, "Squad") })
  end)

  describe("deep_destroy continues past an entity that", function()
    local function chain_with_shortcut(shortcut)
      world:link("Next", { inverse = "Previous" })
      world:link("Previous")
      world:link("Shortcut", shortcut)
      world:set(a, "Next", b)
      world:set(b, "Next", c)
      world:set(c, "Next", d)
      world:set(a, "Shortcut", c)
    end

    it("a rule has destroyed", function()
      chain_with_shortcut { owns = true }
      world:deep_destroy(a, "Next")
      assert.equal(0, world:count())
    end)

    it("a hook has destroyed", function()
      chain_with_shortcut {
        on_delete = function(_, target)
          world:destroy(target)
        end,
      }
      world:deep_destroy(a, "Next")
      assert.equal(0, world:count())
    end)
  end)

  it("an override of a clone stands, though the other side is cloned too", function()
    world:link("MarriedTo", { inverse = "MarriedTo" })
    world:link("Escort", { clone = "deep" })
    world:set(a, "MarriedTo", b)
    world:set(a, "Escort", b)
    local copy = world:clone(a, { MarriedTo = c })
    assert.same({ c, b }, { world:get(copy, "MarriedTo"), world:get(a, "MarriedTo") })
    assert.same({}, world:dump(world:get(copy, "Escort")))
  end)

  describe("an inverse that is declared late", function()
    it("must be a link type, and other declarations go on", function()
      world:link("Parent", { inverse = "Children" })
      refuses(world, function()
        world:tag("Children")
      end, "Children cannot be the inverse of Parent")
      world:links("Other")
      world:links("Children")
      world:set(a, "Parent", b)
      assert.same({ a }, world:targets(b, "Children"))
    end)

    it("changes no links from inside a hook or each_chunk", function()
      local function declare()
        world:links("Children")
      end
      world:set(a, world:link("Parent"), b)
      world:link("Parent", { inverse = "Children" })
      fails(function()
        world:add(c, world:tag("Trigger", { on_add = declare }))
      end, "Parent is in use")
      fails(function()
        world:query():each_chunk(declare)
      end, "each_chunk")
      declare()
      assert.same({ a }, world:targets(b, "Children"))
    end)

    it("does not keep a death from unlinking other types", function()
      world:link("Unused", { on_target_destroyed = "unlink" })
      world:link("First", {
        on_target_destroyed = "unlink",
        on_delete = function()
          world:links("UnusedBy", { inverse = "Unused" })
        end,
      })
      world:link("Second", { on_target_destroyed = "unlink" })
      local e = world:spawn { First = a, Second = a }
      world:destroy(a)
      assert.same({}, world:dump(e))
    end)
  end)

  it("can be searched in a world that is full", function()
    local full = kin.world { memory_limit = 2 ^ 19 }
    full:link("Parent", { inverse = "Children" })
    full:links("Children")
    local root = full:spawn()
    local children = full:spawn_many(10000, { Parent = root })
    repeat
    until not pcall(full.spawn_many, full, 100)
    assert.same(children, full:walk(root, "Children"))
    assert.same(children, full:sources(root, "Parent"))
    local left = full:count() - 10001
    full:deep_destroy(root, "Children")
    assert.equal(left, full:count())
  end)

  describe("acyclic", function()
    local function reaches(from, T, to)
      for _, e in ipairs(world:walk(from, T)) do
        if e == to then
          return true
        end
      end
      return from == to
    end

    for _, kinds in ipairs { { "link" }, { "links" }, { "link", "link" }, { "link", "links" }, { "links", "links" } } do
      it("refuses exactly the cycles of " .. table.concat(kinds, " and "), function()
        random.for_seeds(2, function(generator, seed)
          local names = { "Up" .. seed, kinds[2] and "Down" .. seed }
          world[kinds[1]](world, names[1], { acyclic = true, inverse = names[2] })
          if kinds[2] then
            world[kinds[2]](world, names[2])
          end
          local ids = world:spawn_many(100)
          for i = 2, #ids do
            world:relate(ids[i], names[1], ids[i - 1])
          end
          for _ = 1, 300 do
            local holder, T, target = generator:pick(ids), generator:pick(names), generator:pick(ids)
            local is_cycle = reaches(target, T, holder)
            assert(pcall(world.relate, world, holder, T, target) ~= is_cycle, "the verdict is wrong")
          end
        end)
      end)
    end

    it("sees a cycle through a dying entity that has lost the other side", function()
      world:links("Children")
      world:link("Trigger", {
        on_delete = function()
          world:set(a, "Parent", c)
        end,
      })
      world:link("Parent", { inverse = "Children", on_target_destroyed = "keep", acyclic = true })
      local top = c
      for _ = 1, 100 do
        local above = world:spawn()
        world:set(top, "Parent", above)
        top = above
      end
      world:set(top, "Parent", b)
      world:set(b, "Parent", a)
      world:set(b, "Trigger", d)
      fails(function()
        world:destroy(b)
      end, "cycle")
    end)
  end)
end)
