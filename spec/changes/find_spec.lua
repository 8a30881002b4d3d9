local kin = require "kin"
local support = require "spec.support"
local random = require "spec.support.random"

local raises = support.raises

describe("world:find", function()
  local world, Name, Unit
  before_each(function()
    world = kin.world { threads = 3 }
    Name = world:component("Name", { text = "string", rank = "i32" })
    Unit = world:component("Unit", { team = "u8", id = "i64", awake = "bool", boss = "entity", speed = "f32" })
  end)
  after_each(function()
    assert(world:validate())
    world:close()
  end)

  local function named(text)
    return world:spawn { Name = { text = text } }
  end

  it("gives the first entity in query order, or nil", function()
    local ids = world:spawn_many(3000, { Unit = { team = 1 } })
    world:set(ids[2900], Unit, { team = 2, id = -2 ^ 40, awake = true, boss = ids[1] })
    world:set(ids[2000], Unit.team, 2)
    assert.equal(ids[2000], world:find(Unit.team, 2))
    assert.equal(ids[2900], world:find(Unit.id, -2 ^ 40))
    assert.equal(ids[2900], world:find(Unit.awake, true))
    assert.equal(ids[2900], world:find(Unit.boss, ids[1]))
    assert.equal(ids[1], world:find(Unit.boss, nil))
    assert.is_nil(world:find(Unit.team, 3))
    world:remove(ids[2000], Unit)
    assert.equal(ids[2900], world:find(Unit.team, 2))
  end)

  it("compares all the bytes of a string, the empty one too", function()
    local a, b, empty = named "a\0b", named "a", named ""
    assert.same(
      { a, b, empty },
      { world:find(Name.text, "a\0b"), world:find(Name.text, "a"), world:find(Name.text, "") }
    )
    assert.is_nil(world:find(Name.text, "a\0"))
  end)

  it("takes an enum's names", function()
    local state = world:component("Mind", { state = { "idle", "fleeing", "asleep" } }).state
    world:spawn { Mind = {} }
    assert.equal(world:spawn { Mind = { state = "fleeing" } }, world:find(state, "fleeing"))
    assert.is_nil(world:find(state, "asleep"))
    for _, wrong in ipairs { "fleing", 1 } do
      raises(function()
        world:find(state, wrong)
      end, "Mind.state", "fleeing")
    end
  end)

  it("refuses what cannot be searched", function()
    local Path = world:buffer("Path", { step = "i32" })
    raises(function()
      world:find(Unit.speed, 1)
    end, "Unit.speed cannot be searched")
    raises(function()
      world:find(Path.step, 1)
    end, "field of a buffer")
    raises(function()
      world:find(Unit, 1)
    end, "a field")
    raises(function()
      world:find(Name.text, 1)
    end, "Name.text takes a string")
    raises(function()
      world:find(Unit.team, 1.5)
    end, "Unit.team takes")
  end)

  it("follows every way of writing a string", function()
    local e, other = named "start", named "other"
    local query, last = world:query(Name), "start"
    local ways = {
      function(text)
        world:set(e, Name.text, text)
      end,
      function(text)
        world:set(e, Name, { text = text })
      end,
      function(text)
        world:get(e, Name).text = text
      end,
      function(text)
        query:each(function(id, name)
          name.text = id == e and text or name.text
        end)
      end,
      function(text)
        query:each_chunk(function(n, ids, name)
          for i = 1, n do
            name.text[i] = ids[i] == e and text or name.text[i]
          end
        end)
      end,
      function(text)
        query:schedule(function(id, name)
          name.text = id == e and text or name.text
        end, { parallel = true })
      end,
      function(text)
        local commands = world:commands()
        commands:set(e, Name.text, text)
        commands:playback()
      end,
      function(text)
        local source = named(text)
        world:copy_to(source, e)
        world:destroy(source)
      end,
      function(text)
        world:remove(e, Name)
        world:add(e, Name, { text = text })
      end,
    }
    for round = 1, support.traced and 70 or 3 do
      for i, write in ipairs(ways) do
        assert.equal(e, world:find(Name.text, last))
        local text = ("text %d of %d"):format(i, round)
        write(text)
        assert.is_nil(world:find(Name.text, last))
        last = text
      end
    end
    assert.equal(other, world:find(Name.text, "other"))
  end)

  it("follows loads, streaming and migrations", function()
    local e, far = named "old", world:spawn({ Name = { text = "far" } }, { cluster = 1 })
    local saved = world:save()
    world:set(e, Name.text, "new")
    assert.equal(e, world:find(Name.text, "new"))
    world:load(saved)
    assert.is_nil(world:find(Name.text, "new"))
    assert.equal(e, world:find(Name.text, "old"))
    local away = world:unload { cluster = 1 }
    assert.is_nil(world:find(Name.text, "far"))
    world:load(away)
    assert.equal(far, world:find(Name.text, "far"))
    Name = world:component("Name", { text = "string" }, {
      version = 2,
      migrate = function(old)
        return { text = old.text:upper() }
      end,
    })
    assert.is_nil(world:find(Name.text, "far"))
    assert.equal(far, world:find(Name.text, "FAR"))
  end)

  it("works in jobs that read the type, and is refused in others", function()
    local Wants = world:component("Wants", { text = "string", found = "entity" })
    local text, ids = Name.text, {}
    for i = 1, 300 do
      ids[i] = named("unit " .. i)
      world:spawn { Wants = { text = "unit " .. i } }
    end
    local function look(_, wants)
      wants.found = world:find(text, wants.text)
    end
    local job = world:query(Wants):schedule(look, { parallel = true, reads = { Name }, min_per_thread = 1 })
    assert.equal(ids[7], world:find(text, "unit 7"))
    job:complete()
    for _, wants in world:query(Wants):iter() do
      assert.equal(wants.text, world:get(wants.found, text))
    end
    assert.error_matches(function()
      world:query(Wants):schedule(look):complete()
    end, "add it to `reads`")
  end)

  it("scans if the index does not fit under memory_limit", function()
    local function fill(opts)
      local small = kin.world(opts)
      local field = small:component("Name", { text = "string" }).text
      return small, field, small:spawn { Name = { text = "only" } }
    end
    local small, field, e = fill { memory_limit = fill():stats().bytes + 4096 }
    assert.equal(e, small:find(field, "only"))
    assert.is_nil(small:find(field, "none"))
  end)

  it("agrees with a scan while many entities share few texts", function()
    random.for_seeds(1, function(generator)
      local function draw(count)
        return generator:integer(1, count)
      end
      local ids = {}
      world:query():destroy()
      for step = 1, 1500 do
        local text, at = "t" .. draw(4), draw(#ids + 1)
        if not ids[at] or draw(3) == 1 then
          ids[#ids + 1] = named(text)
        elseif draw(3) == 1 then
          world:destroy(table.remove(ids, at))
        else
          world:set(world:find(Name.text, "t" .. draw(4)) or ids[at], Name.text, text)
        end
        if step % 3 == 0 then
          local first
          for e, name in world:query(Name):iter() do
            if name.text == text then
              first = e
              break
            end
          end
          assert.equal(first, world:find(Name.text, text))
        end
      end
    end)
  end)
end)
