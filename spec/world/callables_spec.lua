local kin = require "kin"
local support = require "spec.support"

describe("a table with __call", function()
  local world, calls

  -- Returns a callable table that counts its calls under `name`, and then calls `fn`.
  local function callable(name, fn)
    return setmetatable({}, {
      __call = function(_, ...)
        calls[name] = (calls[name] or 0) + 1
        if fn then
          return fn(...)
        end
      end,
    })
  end

  local function same(value)
    return value
  end

  before_each(function()
    calls = {}
    world = kin.world { threads = 2, on_error = callable("on_error") }
    world:component("Count", { n = "i32" })
  end)

  after_each(function()
    world:close()
  end)

  it("works as a hook or an observer", function()
    local hooks = {}
    for _, name in ipairs { "on_add", "on_delete", "copy_to", "on_load", "on_unload" } do
      hooks[name] = callable(name)
    end
    world:tag("Hurt", hooks)
    world:observe("Hurt", { on_add = callable("added"), on_delete = callable("deleted") })
    local e = world:spawn({ Hurt = true }, { cluster = 1 })
    world:clone(e)
    assert(world:load(world:unload { cluster = 1 }))
    world:destroy(e)
    local once = { on_add = 1, on_delete = 1, copy_to = 1, on_load = 1, on_unload = 1, added = 1, deleted = 1 }
    assert.same(once, calls)
  end)

  it("works for migrate, encode and decode", function()
    world:object("Brain", { encode = callable("encode", same), decode = callable("decode", same) })
    local e = world:spawn { Brain = "calm", Count = { n = 2 } }
    assert(world:load(world:save()))
    world:component("Count", { n = "i32" }, { version = 2, migrate = callable("migrate", same) })
    assert.same({ encode = 1, decode = 1, migrate = 1 }, calls)
    assert.same({ Brain = "calm", Count = { n = 2 } }, world:dump(e))
  end)

  it("works in walks, sorts, receivers and once", function()
    local ids, query = world:spawn_many(300, { Count = {} }), world:query("Count")
    query:each(
      callable("each", function(_, count, step)
        count.n = count.n + step
      end),
      2
    )
    assert.equal(2, world:get(ids[300], "Count").n)
    assert.is_string((query:explain(callable("explain"))))
    query:destroy()
    world:spawn { Count = {} }
    query:each_chunk(callable("each_chunk"))
    world:links("Friends")
    world:add(world:spawn(), "Friends", { world:spawn(), world:spawn() }):sort(callable("sort"))
    local hits = world:receiver(world:event("Hit"))
    world:send("Hit")
    hits:read_all(callable("read_all"))
    world:once("setup", callable("once"))
    assert.same({ each = 300, each_chunk = 1, sort = 1, read_all = 1, once = 1 }, calls)
  end)

  it("works for a system's functions, and for on_error", function()
    local e = world:spawn { Count = {} }
    world:system("whole", { init = callable("init"), update = callable("update"), destroy = callable("destroy") })
    world:system("walker", { query = { "Count" }, each = callable("each") })
    local function store(_, count, value)
      count.n = value
    end
    local function seven()
      return { 7 }
    end
    world:system("worker", { query = { "Count" }, each = store, job = { args = callable("args", seven) } })
    world:system("broken", { update = callable("broken", error) })
    world:update(1)
    assert.is_table(world:stats())
    world:remove_system("whole")
    assert.same({ init = 1, update = 1, destroy = 1, args = 1, each = 1, broken = 1, on_error = 1 }, calls)
    assert.equal(7, world:get(e, "Count").n)
  end)

  it("works as a job's function, and the job gets a copy of it", function()
    local e = world:spawn { Count = {} }
    local adder = setmetatable({ step = 2 }, {
      __call = function(self, _, count, extra)
        count.n = count.n + self.step + extra
      end,
    })
    world:query("Count"):each_parallel(adder, 10)
    world:system("add", { query = { "Count" }, parallel = true, each = adder })
    adder.step = 3
    world:update(100)
    assert.equal(115, world:get(e, "Count").n)

    getmetatable(adder).__index = {}
    support.raises(function()
      world:query("Count"):each_parallel(adder, 10)
    end, "metatable")
  end)

  it("is refused if __call is no function", function()
    support.raises(function()
      world:query("Count"):each(setmetatable({}, { __call = 1 }))
    end, "expected a function")
  end)
end)
