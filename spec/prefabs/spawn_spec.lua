-- Prefabs: what their instances get, however the tag is added.
local kin = require "kin"
local support = require "spec.support"

local refuses = support.refuses

describe("a prefab", function()
  local world, Health
  before_each(function()
    world = kin.world { threads = 2 }
    Health = world:component(
      "Health",
      { hp = "i32", armour = "u8", mood = { "calm", "angry" } },
      { defaults = { armour = 1 } }
    )
    world:component("Name", { text = "string", notes = "any" })
    world:tag("Marked")
    world:object("Brain")
    world:buffer("Path", { x = "f32", stop = "string" })
    world:link("In", { inverse = "Contents" })
    world:links("Contents", { owns = true })
    world:prefab("Club", {})
    world:prefab("Goblin", {
      Health = { hp = 10, mood = "angry" },
      Name = { text = "goblin" },
      Contents = { { Club = true } },
    })
  end)
  after_each(function()
    assert(world:validate())
  end)

  local function assert_goblin(e)
    local club = world:targets(e, "Contents")[1]
    local dump = world:dump(e)
    dump.Marked = nil
    assert.same({
      Goblin = true,
      Health = { hp = 10, armour = 1, mood = "angry" },
      Name = { text = "goblin" },
      Contents = { club },
    }, dump)
    assert.same({ Club = true, In = e }, world:dump(club))
  end

  -- stylua: ignore
  local ways = {
    spawn = function() return world:spawn { Goblin = true } end,
    spawn_many = function() return world:spawn_many(3, { Goblin = true })[2] end,
    spawner = function() return world:spawner("Goblin", Health.hp)(10) end,
    set = function() local e = world:spawn(); world:set(e, "Goblin", true); return e end,
    add = function() local e = world:spawn(); world:add(e, "Goblin"); return e end,
    ["a bulk add"] = function()
      local e = world:spawn { Marked = true }
      world:query("Marked"):add("Goblin")
      return e
    end,
    ["commands:spawn"] = function()
      local commands = world:commands()
      local placeholder = commands:spawn { Goblin = true }
      commands:playback()
      return commands:resolve(placeholder)
    end,
    ["commands:add"] = function()
      local commands, e = world:commands(), world:spawn()
      commands:add(e, "Goblin")
      commands:playback()
      return e
    end,
    ["a job"] = function()
      local e, w = world:spawn { Marked = true }, world
      world:query("Marked", kin.none("Goblin")):schedule(function(own) w:add(own, "Goblin") end):complete()
      return e
    end,
  }
  for name, make in pairs(ways) do
    it("is applied by " .. name .. ", with and without hooks", function()
      local rounds, added = name == "a job" and 2 or 80, 0 -- often enough for LuaJIT to trace it
      local function play()
        local e
        for _ = 1, rounds do
          e = make()
        end
        assert_goblin(e)
      end
      play()
      local before = world:query("Club"):count()
      world:observe("Club", {
        on_add = function(club)
          added = added + (world:get(world:get(club, "In"), Health.hp) == 10 and 1 or 0)
        end,
      })
      play()
      assert.same({ before, before * 2 }, { added, world:query("Club"):count() })
    end)
  end

  it("gives way to what is given: by field in a component, and whole in other kinds", function()
    world:prefab("Scout", { Brain = { a = 1 }, Path = { { x = 1 }, { x = 2 } } }, { extends = "Goblin" })
    local e =
      world:spawn { Scout = true, Health = { hp = 5 }, Brain = { b = 2 }, Path = { { stop = "inn" } }, Contents = {} }
    assert.same({
      Scout = true,
      Goblin = true,
      Health = { hp = 5, armour = 1, mood = "angry" },
      Name = { text = "goblin" },
      Brain = { b = 2 },
      Path = { { x = 0, stop = "inn" } },
      Contents = {},
    }, world:dump(e))
    assert.equal(1, world:count())
    local many = world:spawn_many(2, { Scout = true, Health = { hp = { 3, 4 } } })
    assert.same({ 3, 4 }, { world:get(many[1], Health.hp), world:get(many[2], Health.hp) })
    assert.same({ { x = 1, stop = "" }, { x = 2, stop = "" } }, world:dump(many[2]).Path)
  end)

  it("wins over the one that it extends, and otherwise if it was declared later", function()
    world:prefab("Chief", { Health = { hp = 50, armour = 5 } }, { extends = "Goblin" })
    world:prefab("Shaman", { Health = { armour = 0 } }, { extends = "Goblin" })
    local e = world:spawn { Shaman = true, Chief = true }
    assert.same({ hp = 50, armour = 0, mood = "angry" }, world:dump(e).Health)
    world:prefab("Monster", { Health = { hp = 1, armour = 9 } })
    world:prefab("Goblin", { Health = { hp = 10 } }, { extends = "Monster" })
    assert.same({ hp = 10, armour = 9, mood = "calm" }, world:dump(world:spawn { Goblin = true }).Health)
    assert.is_true(world:has(world:spawn { Chief = true }, "Goblin", "Monster"))
    assert.same(
      { name = "Chief", kind = "tag", fields = {}, prefab = true, extends = "Goblin" },
      world:describe("Chief")
    )
  end)

  it("gives an existing entity only the types that it lacks, and leaves them when it is removed", function()
    local e = world:spawn({ Health = { hp = 3 }, Contents = {} }, { cluster = 2 })
    world:add(e, "Goblin")
    world:remove(e, "Goblin")
    assert.same(
      { Health = { hp = 3, armour = 1, mood = "calm" }, Name = { text = "goblin" }, Contents = {} },
      world:dump(e)
    )
    assert.equal(1, world:count())
    world:remove(e, "Contents")
    world:add(e, "Goblin")
    assert.equal(2, select(3, world:location(world:targets(e, "Contents")[1])))
    world:remove(e, "Name")
    world:add(e, "Goblin")
    assert.is_false(world:has(e, "Name"))
  end)

  it("is not applied by clone, copy_to or load", function()
    local e, other = world:spawn { Goblin = true, Contents = {} }, world:spawn()
    world:remove(e, "Name")
    world:copy_to(e, other)
    local copies = { world:clone(e), other, assert(world:load(world:save(), { as_new = true }))[e], e }
    assert(world:load(world:save()))
    for _, copy in ipairs(copies) do
      assert.is_true(world:has(copy, "Goblin") and not world:has(copy, "Name"))
    end
  end)

  it("is applied as it is at playback", function()
    local commands = world:commands()
    local placeholder = commands:spawn { Goblin = true }
    world:prefab("Goblin", { Marked = true })
    commands:playback()
    assert.same({ Goblin = true, Marked = true }, world:dump(commands:resolve(placeholder)))
  end)

  it("copies its tables and class instances for each instance", function()
    local Vector, image = {}, setmetatable({}, {})
    world:class("Vector", Vector)
    local brain = { goal = setmetatable({ x = 1 }, Vector), image = image }
    world:prefab("Thinker", { Brain = brain, Name = { notes = { "a" } } })
    brain.goal.x = 2
    local last
    for _ = 1, 100 do
      local e = world:spawn { Thinker = true }
      local own = world:get(e, "Brain")
      assert(own ~= last and own.goal.x == 1 and getmetatable(own.goal) == Vector and own.image == image)
      assert(#world:get(e, "Name").notes == 1)
      own.goal.x, last = 3, own
      table.insert(world:get(e, "Name").notes, "b")
    end
    assert.equal(brain, world:get(world:spawn { Thinker = true, Brain = brain }, "Brain"))
  end)

  it("keeps its values by name when their types are declared again", function()
    local warnings = {}
    world = kin.world {
      on_warning = function(message)
        warnings[#warnings + 1] = message
      end,
    }
    world:component("Stats", { a = "u8", b = "f32", c = { "x", "y" }, gone = "f32" })
    world:buffer("Path", { x = "i16" })
    world:prefab("P", { Stats = { a = 7, b = 0.5, c = "y", gone = 1 }, Path = { { x = 3 } } })
    world:destroy(world:spawn { P = true })
    world:component("Stats", { a = "f64", b = "i8", c = { "y", "x" }, new = "bool" }, { defaults = { b = 4, c = "x" } })
    world:buffer("Path", { x = "f64", y = "u8" })
    assert.same(
      { P = true, Stats = { a = 7, b = 4, c = "y", new = false }, Path = { { x = 3, y = 0 } } },
      world:dump(world:spawn { P = true })
    )
    assert.same({ "the prefab P has a value that no longer fits Stats.b, and is left out" }, warnings)
  end)

  it("takes a tag's options", function()
    local seen
    world:prefab("Ghost", { Health = { hp = 2 } }, {
      hides = true,
      on_add = function(e)
        seen = world:get(e, Health.hp)
      end,
    })
    assert.same({ true, 2 }, { world:hidden(world:spawn { Ghost = true }), seen })
  end)

  it("changes nothing if one of its links is refused", function()
    world:link("Camp", { inverse = "Campers" })
    world:links("Campers", { max = 1 })
    world:prefab("Raider", { Camp = world:spawn() }, { extends = "Goblin" })
    world:spawn_many(2, { Marked = true })
    -- stylua: ignore
    for _, call in ipairs {
      function() world:query("Marked"):add("Raider") end,
      function() world:spawn_many(2, { Raider = true }) end,
    } do
      refuses(world, call, "max of 1")
    end
  end)

  it("refuses a faulty declaration", function()
    world:prefab("Chief", {}, { extends = "Goblin" })
    -- stylua: ignore
    for part, call in pairs {
      ["the prefab Nest contains itself"] = function() world:prefab("Nest", { Contents = { { Nest = true } } }) end,
      ["contains itself"] = function() world:prefab("Club", { Contents = { { Chief = true } } }) end,
      ["extends or contains itself"] = function() world:prefab("Goblin", {}, { extends = "Chief" }) end,
      ["Marked, which is not a prefab"] = function() world:prefab("X", {}, { extends = "Marked" }) end,
      ["Health.hp"] = function() world:prefab("X", { Health = { hp = "many" } }) end,
      ["a table that maps types to values"] = function() world:prefab("X", 3) end,
      ["cannot change"] = function() world:prefab("Health", {}) end,
    } do
      refuses(world, call, part)
    end
    assert_goblin(world:spawn { Goblin = true })
  end)

  it("refuses to multiply at each level without end", function()
    local last = "Club"
    support.fails(function()
      for i = 1, 30 do
        local copies = {}
        for j = 1, i < 3 and 128 or 64 do
          copies[j] = { [last] = true }
        end
        last = world:prefab("Level" .. i, { Contents = copies })
      end
    end, "more than 1048576 entities are nested in Level3")
  end)
end)
