-- Lua's collector knows of the memory that kin holds for dropped objects, and kin gives it no needless work.
local kin = require "kin"
local support = require "spec.support"

local function heap()
  return collectgarbage("count") * 1024
end

-- Returns how many collections end while `fn` runs.
local function count_cycles(fn)
  local cycles, counting = 0, true
  local function count()
    if counting then
      cycles = cycles + 1
      support.on_collect(count)
    end
  end
  support.collect()
  support.on_collect(count)
  fn()
  counting = false
  return cycles
end

-- Makes `rounds` objects, and returns the most that were uncollected at once. Each is kept until two more are made.
local function most_uncollected(rounds, make)
  local seen, recent, most = setmetatable({}, { __mode = "v" }), {}, 0
  for round = 1, rounds do
    recent[round % 3] = make()
    seen[round] = recent[round % 3]
    local count = 0
    for i = 1, round do
      count = count + (seen[i] and 1 or 0)
    end
    most = math.max(most, count)
  end
  return most
end

for _, mode in ipairs(jit and { "incremental" } or { "incremental", "generational" }) do
  describe("with the " .. mode .. " collector", function()
    local former, size
    before_each(function()
      former = not jit and collectgarbage(mode)
      support.collect()
      size = math.floor(heap() / 4)
    end)
    after_each(function()
      collectgarbage("restart")
      if former then
        collectgarbage(former)
      end
    end)

    local function new_world(options)
      local world = kin.world(options or { threads = 1 })
      world:component("Pose", { m = "f32[16]" })
      world:event("Moved", { m = "f32[256]" })
      return world
    end

    local function filled_world()
      local world = new_world()
      world:spawn_many(math.floor(size / 68), { Pose = {} })
      return world
    end

    it("dropped worlds do not pile up", function()
      assert.is_true(most_uncollected(100, filled_world) < 40)
    end)

    it("dropped arrays do not pile up", function()
      assert.is_true(most_uncollected(200, function()
        return kin.array("u8", size)
      end) < 60)
    end)

    it("dropped command buffers do not pile up", function()
      local world = new_world()
      world:component("Note", { text = "string" })
      local values = { Note = { text = ("x"):rep(size) } }
      assert.is_true(most_uncollected(200, function()
        local commands = world:commands()
        commands:spawn(values)
        return commands
      end) < 60)
    end)

    it("dropped command buffers do not use up memory_limit", function()
      local world = new_world { threads = 1, memory_limit = 200000 }
      local e = world:spawn()
      for _ = 1, 30 do
        local commands = world:commands()
        for _ = 1, 300 do
          commands:add(e, "Pose")
        end
        assert.equal(300, (commands:playback()))
      end
    end)

    it("a dropped receiver stops gathering events", function()
      local world = new_world()
      world:receiver("Moved")
      for _ = 1, size * 40 / 1024 do
        world:send("Moved")
      end
      assert.is_true(world:stats().bytes < size * 20)
    end)

    it("nothing is collected while it is stopped", function()
      assert.equal(
        0,
        count_cycles(function()
          collectgarbage("stop")
          for _ = 1, 15 do
            filled_world():update(1)
            kin.array("u8", size)
          end
        end)
      )
      assert.is_false(collectgarbage("isrunning"))
    end)

    it("a world that grows and shrinks every frame starts no collections", function()
      local world = new_world()
      world:component("Note", { text = "string" })
      local values = { Note = { text = ("x"):rep(size) } }
      local function play()
        for _ = 1, 100 do
          local e = world:spawn(values)
          world:update(1)
          world:destroy(e)
          world:update(1)
        end
      end
      play()
      assert.is_true(count_cycles(play) <= 1)
    end)

    it("copying large values starts no collections", function()
      local world = new_world()
      world:component("Large", { m = "f32[600]", text = "string", extra = "any" })
      local values = { text = ("x"):rep(3000), extra = print }
      local large = world:get(world:spawn { Large = values }, "Large")
      assert.is_true(count_cycles(function()
        for _ = 1, 12 do
          local copy = kin.copy(large)
          assert(#copy.m == 600 and copy.text == large.text and copy.extra == print and #kin.copy(large.m) == 600)
        end
      end) <= 1)
    end)

    it("copying defaults in a steady game starts no more collections than making the tables does", function()
      local world = new_world()
      world:component("Brain", { memory = "any" }, { defaults = { memory = {} } })
      local brains = world:query("Brain")
      local function play()
        for _ = 1, 30 do
          world:spawn_many(1100, { Brain = {} })
          brains:destroy()
          world:update(1)
        end
      end
      play()
      local kept = {}
      local plain = count_cycles(function()
        for i = 1, 30 * 1100 do
          kept[i % 1100 + 1] = {}
        end
        assert(#kept == 1100)
      end)
      assert.is_true(count_cycles(play) <= plain + 2)
    end)
  end)
end
