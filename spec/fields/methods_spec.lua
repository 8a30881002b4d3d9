-- The option `methods` of a component.
local Game = require "spec.reload.game"
local kin = require "kin"
local native = require "kin.native"
local new_vec_class = require "spec.fields.vec"
local support = require "spec.support"

local raises = support.raises

local XY = { x = "f64", y = "f64" }

describe("a ref with methods", function()
  local world, Vec, e, pos, vel

  before_each(function()
    world, Vec = kin.world(), new_vec_class()
    world:component("Position", XY, { methods = Vec })
    world:component("Velocity", XY, { methods = Vec })
    world:component("Size", XY)
    e = world:spawn { Position = { x = 3, y = 4 }, Velocity = { x = 2, y = -2 }, Size = { x = 1, y = 1 } }
    pos, vel = world:get(e, "Position"), world:get(e, "Velocity")
  end)

  it("calls them on itself", function()
    assert.equal(5, pos:length())
    assert.is_true(pos:set(pos + vel * 0.5) == pos)
    assert.same({ x = 4, y = 3 }, kin.copy(pos))
  end)

  it("takes the arithmetic operators of either operand", function()
    local size = world:get(e, "Size")
    for result, expected in pairs {
      [-pos] = { -3, -4 },
      [2 * pos] = { 6, 8 },
      [pos / 2] = { 1.5, 2 },
      [pos - Vec.new(1, 2)] = { 2, 2 },
      [Vec.new(1, 2) - pos] = { -2, -2 },
      [{ x = 1, y = 0 } + pos] = { 4, 4 },
      [size + pos] = { 4, 5 },
      [size + Vec.new(1, 2)] = { 2, 3 },
    } do
      assert.equal(Vec, getmetatable(result))
      assert.same(expected, { result.x, result.y })
    end
    function Vec.__mod(a, b)
      return a.x % b
    end
    function Vec.__pow(a, b)
      return a.x ^ b
    end
    assert.same({ 1, 9 }, { pos % 2, pos ^ 2 })
    if not jit then
      Vec.__idiv = Vec.__mod
      assert.equal(1, assert(load "return ... // 2")(pos))
    end
  end)

  it("keeps its own equality, text and errors", function()
    function Vec.__tostring()
      return "a vector"
    end
    vel:set(pos)
    assert.is_false(pos == vel)
    assert.is_true(pos == world:get(e, "Position"))
    assert.matches("^Position of entity", tostring(pos))
    local size = world:get(e, "Size")
    -- stylua: ignore start
    raises(function() pos:lenght() end, "has no field or method 'lenght' (did you mean 'length'?)")
    raises(function() size:length() end, "has no field 'length'")
    raises(function() pos.length = 1 end, "has no field 'length'")
    raises(function() return pos % 2 end, "attempt to perform arithmetic on a ref to Position", "__mod")
    raises(function() return 2 * size end, "attempt to perform arithmetic on a ref to Size")
    -- stylua: ignore end
  end)

  it("blames the user's line for an operator's error at level 2", function()
    function Vec.__mod()
      error("no remainder", 2)
    end
    raises(function()
      return pos % 2 + 1
    end, "no remainder")
  end)

  it("gets inherited and later functions, but nothing else, and no field's name", function()
    local Derived = setmetatable({ x = 0, limit = 5 }, { __index = Vec })
    world:component("Size", XY, { methods = Derived })
    local size = world:get(e, "Size")
    function Vec:area()
      return self.x * self.y
    end
    Derived.y = Vec.length
    assert.same({ 1, 1, 1, 2 }, { size.x, size.y, size:area(), (size * 2).x })
    raises(function()
      return size.limit + 1
    end, "no field or method 'limit'")
  end)

  it("is refused a method with a field's name, and methods that are no table", function()
    support.refuses(world, function()
      world:component("Position", { length = "f32" }, { methods = Vec })
    end, "Position has both a field and a method named 'length'")
    raises(function()
      world:component("Other", XY, { methods = Vec.length })
    end, "methods")
    raises(function()
      world:buffer("Other", XY, { methods = Vec })
    end, "methods")
    assert.equal(5, pos:length())
  end)

  it("gains and loses them when its type is declared again", function()
    local size = world:get(e, "Size")
    world:component("Size", XY, { methods = Vec })
    world:component("Position", XY)
    assert.equal(2, (size * 2).x)
    assert.equal(4, size:set(pos).y)
    raises(function()
      pos:length()
    end, "has no field 'length'")
  end)

  it("is checked as ever", function()
    world:query(kin.read "Position"):each(function(_, fixed)
      support.fails(function()
        fixed:set(vel)
      end, "read-only")
    end)
    world:destroy(e)
    support.fails(function()
      pos:length()
    end, "not alive")
    world:close()
    -- stylua: ignore start
    raises(function() pos:length() end, "closed")
    raises(function() return -pos end, "closed")
    -- stylua: ignore end
  end)

  it("belongs to its own world", function()
    local other = kin.world()
    other:component("Position", XY, { methods = { length = tostring } })
    local twin = other:add(other:spawn(), "Position")
    assert.equal(tostring, twin.length)
    assert.equal(Vec.length, pos.length)
  end)
end)

describe("methods in a job", function()
  local world, Vec, ids

  local function move(_, pos, vel, dt)
    pos:set(pos + vel * dt)
  end

  local function last_x()
    return world:get(ids[#ids], "Position").x
  end

  before_each(function()
    world, Vec = kin.world { threads = 2 }, new_vec_class()
    world:component("Position", XY, { methods = Vec })
    world:component("Velocity", XY, { methods = Vec })
    ids = world:spawn_many(1100, { Position = { x = 1 }, Velocity = { x = 6, y = 8 } })
  end)

  for _, tier in ipairs { "vector", "scalar", "interpreted", support.traced and "ffi" or nil } do
    it("are copied for each job, on the " .. tier .. " tier", function()
      native.tiers.force(world, tier)
      local query = world:query("Position", kin.read "Velocity")
      local job = query:schedule(move, { args = { 0.5 }, parallel = true })
      Vec.__mul = Vec.__div
      assert.equal(tier, job:path())
      job:complete()
      assert.equal(4, last_x())
      query:each_parallel(move, 0.5)
      assert.equal(16, last_x())
    end)
  end

  it("come with the types that it looks up, and may use what upvalues may", function()
    local commands, totals, leader = world:commands(), kin.array("f64", 1), ids[1]
    function Vec:report()
      totals[1] = self:length()
      commands:destroy(leader)
    end
    local guest = world
    world
      :query(kin.all "Position")
      :schedule(function(e)
        if e == leader then
          guest:get(e, "Velocity"):report()
        end
      end, { reads = { "Velocity" }, writes = { totals } })
      :complete()
    commands:playback()
    assert.equal(10, totals[1])
    assert.is_false(world:alive(leader))
  end)

  it("cannot keep state", function()
    local calls = 0
    function Vec.count()
      calls = calls + 1
    end
    support.fails(function()
      world:query("Position"):each_parallel(function(_, pos)
        pos:count()
      end)
    end, "the upvalue 'calls' was changed")
  end)

  it("that cannot be copied stop only a job that uses one", function()
    local query, padding = world:query("Position", "Velocity"), support.counting(500)
    query:each_parallel(move, 1)
    local file = io.stdout
    function Vec.print()
      return padding, { file }
    end
    query:each_parallel(function(_, pos, vel)
      pos.x = pos.x + vel.x + padding[500]
    end)
    assert.equal(513, last_x())
    support.fails(function()
      query:each_parallel(move, 1)
    end, "this job has no methods", "the upvalue 'file'", "cannot be sent to another thread")
    Vec.print = nil
    setmetatable(Vec, {})
    support.fails(function()
      query:each_parallel(move, 1)
    end, "the option `methods`", "a table with a metatable")
    assert.equal(513, last_x())
  end)

  it("work under a debug hook", function()
    debug.sethook(function() end, "r")
    local query = world:query("Position", "Velocity")
    local ok, message = pcall(query.each_parallel, query, move, 1)
    debug.sethook()
    assert(ok, message)
    assert.equal(7, last_x())
  end)
end)

describe("methods in a script", function()
  it("follow a reload, and stay after one that fails", function()
    local game = Game.in_memory()
    local function body(result, rest)
      local methods = ("{ methods = { get = function() return %d end } }"):format(result)
      return ("world:component('C', { x = 'f32' }, %s) %s"):format(methods, rest or "")
    end
    game:start(body(1))
    local ref = game.world:add(game.world:spawn(), "C")
    game:edit(body(2))
    game:reload()
    assert.equal(2, ref:get())
    game:edit(body(3, "error 'no'"))
    game:reload_fails "no"
    assert.equal(2, ref:get())
    game:close()
  end)
end)
