-- The module, and making, closing and collecting worlds.
local kin = require "kin"
local support = require "spec.support"

local raises, fails = support.raises, support.fails

describe("the module", function()
  it("sets no globals", function()
    local shell = require "spec.cli.shell"
    local program = [[
      setmetatable(_G, { __newindex = function(_, name) error("set " .. name) end })
      local world = require("kin").world()
      world:spawn { [world:component("P", { x = "f32" })] = {} }
      world:query("P"):each(function(_, p) p.x = 1 end)
      io.write("clean")]]
    local result = shell.run(os.getenv("KIN_LUA") .. " -e " .. shell.quote(program))
    assert.equal("clean", result.out, result.err)
  end)
end)

describe("kin.world", function()
  it("takes no options, or any of them", function()
    assert.equal(0, kin.world():count())
    local world = kin.world { threads = 2, memory_limit = 2 ^ 24, compile = false, on_error = print, read = print }
    assert.is_true(world:alive(world:spawn()))
  end)

  it("refuses an unknown option and suggests the nearest", function()
    raises(function()
      kin.world { treads = 2 }
    end, "treads", "threads")
  end)

  it("refuses options of the wrong type", function()
    for key, value in pairs { threads = "2", memory_limit = -1, compile = 1, on_error = 1, read = "file" } do
      raises(function()
        kin.world { [key] = value }
      end, key)
    end
  end)

  it("keeps to its memory limit, and stays usable", function()
    local world = kin.world { memory_limit = 2 ^ 20 }
    world:component("Big", { values = "f64[8]" })
    local kept = world:spawn { Big = {} }
    support.refuses(world, function()
      world:spawn_many(100000, { Big = {} })
    end, "memory")
    assert.is_true(world:alive(kept))
    assert.is_true(world:alive(world:spawn { Big = {} }))
  end)

  it("makes independent worlds", function()
    local a, b = kin.world(), kin.world()
    a:component("Position", { x = "f32" })
    b:component("Position", { x = "i32", y = "i32" })
    local in_a, in_b = a:spawn { Position = { x = 1.5 } }, b:spawn { Position = { x = 2 } }
    a:destroy(in_a)
    assert.same({ 0, 1 }, { a:count(), b:count() })
    a:close()
    assert.same({ x = 2, y = 0 }, kin.copy(b:get(in_b, "Position")))
  end)

  it("refuses the handles of another world", function()
    local world, other = kin.world(), kin.world()
    world:component("Position", { x = "f32" })
    local Foreign = other:component("Position", { x = "f32" })
    local e = world:spawn { Position = { x = 1 } }
    other:get(other:spawn { Position = {} }, Foreign.x)
    local calls = {
      get = { e, Foreign.x },
      set = { e, Foreign.x, 2 },
      add = { e, Foreign },
      has = { e, Foreign },
      remove = { e, Foreign },
      spawn = { { [Foreign] = {} } },
      spawner = { Foreign.x },
      query = { Foreign },
      describe = { Foreign },
    }
    for name, arguments in pairs(calls) do
      support.refuses(world, function()
        world[name](world, support.unpack(arguments))
      end, name, "another world")
    end
  end)

  it("gives the same ids, order and hook calls on every runtime", function()
    local world, log = kin.world(), {}
    world:tag("A")
    world:link("Next", support.logging(log, "Next", { on_target_destroyed = "unlink" }))
    local first, second, third = world:spawn { A = true }, world:spawn { A = true }, world:spawn { A = true }
    world:set(third, "Next", second)
    world:set(first, "Next", second)
    support.take(log)
    world:destroy(second)
    local fourth = world:spawn { A = true }
    assert.same({ 2 ^ 26, 2 ^ 26 + 1, 2 ^ 26 + 2, 2 ^ 27 + 1 }, { first, second, third, fourth })
    assert.same({ first, fourth, third }, world:query("A"):ids())
    assert.same({
      { "delete", "Next", first, second, "target_destroyed" },
      { "delete", "Next", third, second, "target_destroyed" },
    }, log)
  end)
end)

describe("world:close", function()
  local world, log
  before_each(function()
    world, log = kin.world(), {}
    world:component("Position", { x = "f32" })
    world:link("Likes", support.logging(log, "Likes"))
  end)

  it('runs on_delete hooks with the reason "closed"', function()
    local b = world:spawn()
    local a = world:spawn { Likes = b }
    local last_x
    world:observe("Position", {
      on_delete = function(_, position, reason)
        last_x = { position.x, reason }
      end,
    })
    world:set(b, "Position", { x = 4 })
    support.take(log)
    world:close()
    assert.same({ { "delete", "Likes", a, b, "closed" } }, log)
    assert.same({ 4, "closed" }, last_x)
  end)

  it("makes any later use an error", function()
    world:links("Friends")
    local Position = world:type("Position")
    local x, e = Position.x, world:spawn { Position = {}, Friends = {} }
    local ref, list, query = world:get(e, Position), world:get(e, "Friends"), world:query(Position)
    local spawn, step, state, control = world:spawner(x), query:iter()
    world:set(e, x, world:get(e, x))
    world:close()
    local uses = {
      { world.count, world },
      { world.spawn, world },
      { world.alive, world, e },
      { world.get, world, e, x },
      { world.set, world, e, x, 1 },
      { world.has, world, e, Position },
      { world.remove, world, e, Position },
      { world.destroy, world, e },
      { world.tag, world, "Late" },
      { list.to_table, list },
      { query.count, query },
      { query.each, query, print },
      { kin.copy, ref },
      { spawn, 1 },
      { step, state, control },
    }
    for _, use in ipairs(uses) do
      raises(function()
        use[1](support.unpack(use, 2))
      end, "closed")
    end
    raises(function()
      ref.x = ref.x + 1
    end, "closed")
  end)

  it("is an error inside a hook and inside each", function()
    world:tag("Doom", {
      on_add = function()
        world:close()
      end,
    })
    fails(function()
      world:spawn { Doom = true, Position = {} }
    end, "close")
    for _, method in ipairs { "each", "each_chunk" } do
      local query = world:query("Position")
      fails(function()
        query[method](query, function()
          world:close()
        end)
      end, "close")
    end
    assert.equal(1, world:count())
    world:close()
  end)

  it("finishes when a hook raises", function()
    local calls = 0
    world:tag("Bad", {
      on_delete = function()
        calls = calls + 1
        error("no")
      end,
    })
    world:spawn_many(3, { Bad = true })
    fails(function()
      world:close()
    end, "no")
    assert.equal(3, calls)
    raises(function()
      world:count()
    end, "closed")
  end)

  if _VERSION ~= "Lua 5.1" then
    it("runs at the end of a <close> variable's scope", function()
      local a = world:spawn { Likes = world:spawn() }
      assert(load("local world <close> = ..."))(world)
      assert.same({ "delete", "Likes", a }, { support.unpack(log[2], 1, 3) })
    end)
  end
end)

describe("a world that is no longer referenced", function()
  it("is collected whatever its hooks and objects capture, and runs no hooks", function()
    local watch, calls = setmetatable({}, { __mode = "v" }), 0
    local function make()
      local world = kin.world()
      local Position = world:component("Position", { x = "f32" }, {
        on_delete = function()
          calls = calls + world:count()
        end,
      })
      world:object("Self")
      local witness = { world, Position, world:query(Position) }
      local e = world:spawn { Position = {}, Self = witness }
      world:set(e, Position.x, world:get(e, Position).x + 1)
      world:query(Position):each(function(_, position)
        position.x = #witness
      end)
      watch.world, watch.witness = world, witness
    end
    make()
    if jit then
      jit.flush()
    end
    support.collect()
    support.collect()
    assert.is_nil(next(watch))
    assert.equal(0, calls)
  end)
end)
