-- kin.transform from Lua. The arithmetic is checked against a model in core/tests/transform_test.c.
local kin = require "kin"
local support = require "spec.support"
local transform = require "kin.transform"

local QUARTER = math.pi / 2
local WIDE = { m = { 2, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1 } }

local function assert_near(expected, ...)
  assert.equal(#expected, select("#", ...))
  for i, value in ipairs { ... } do
    assert.near(expected[i], value, 1e-5)
  end
end

describe("transforms", function()
  local world, T

  before_each(function()
    world = kin.world()
    T = transform.install(world)
  end)

  local function spawn(pose, parent)
    return world:spawn { LocalTransform = pose, Parent = parent }
  end

  local function placed(e)
    local m = world:get(e, T.LocalToWorld).m
    return m[13], m[14], m[15]
  end

  it("start as the identity", function()
    local e = world:spawn { LocalTransform = {}, PostTransformMatrix = {} }
    world:update(0)
    local identity = { m = { 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1 } }
    assert.same({
      LocalTransform = { x = 0, y = 0, z = 0, qx = 0, qy = 0, qz = 0, qw = 1, scale = 1 },
      PostTransformMatrix = identity,
      LocalToWorld = identity,
    }, world:dump(e))
  end)

  it("are computed after the update phase, and go with the LocalTransform", function()
    local parent = world:spawn { LocalTransform = {}, PostTransformMatrix = WIDE }
    local child = spawn({ x = 1 }, parent)
    world:system("rise", {
      update = function()
        T.translate(world:get(parent, T.LocalTransform), 0, 3)
      end,
    })
    world:update(0)
    assert_near({ 2, 3, 0 }, placed(child))
    world:remove_system("rise")
    world:remove(parent, T.LocalTransform)
    T.update()
    assert.is_false(world:has(parent, T.LocalToWorld))
    assert_near({ 1, 0, 0 }, placed(child))
  end)

  it("answer from the current locals, with no update", function()
    local parent = spawn { x = 10, scale = 2 }
    local child = spawn({ x = 1 }, parent)
    T.set_angle(world:get(parent, T.LocalTransform), QUARTER)
    assert_near({ 10, 2, 0 }, T.world_position(child))
    assert_near({ 10, 2, QUARTER, 2, 2 }, T.world_2d(child))
    assert_near({ 8, 4, 2 }, T.transform_point(child, 1, 1, 1))
    assert_near({ 1, 1, 0 }, T.inverse_transform_point(child, 8, 4))
  end)

  it("return nil where there is no transform to compute", function()
    local flat = spawn({}, spawn { scale = 0 })
    assert.is_nil(T.inverse_transform_point(flat, 1, 2, 3))
    for _, e in ipairs { support.dead(world), world:spawn() } do
      assert.is_nil(T.world_position(e))
      assert.is_nil(T.world_2d(e))
      assert.is_nil(T.transform_point(e, 1, 2, 3))
    end
  end)

  it("keep the world pose when asked to", function()
    local parent = world:spawn { LocalTransform = { x = 5, scale = 2 }, PostTransformMatrix = WIDE }
    T.rotate_z(world:get(parent, T.LocalTransform), 0.5)
    local child = spawn { x = 1, y = 2 }
    assert.is_true(T.set_parent(child, parent, true))
    assert.same({ child }, world:targets(parent, T.Children))
    assert_near({ 2, 3, 1 }, T.transform_point(child, 1, 1, 1))
    assert.is_true(T.set_parent(child, nil, true))
    assert_near({ 1, 2, 0, 1, 1 }, T.world_2d(child))

    assert.is_false(T.set_parent(child, spawn { scale = 0 }, true))
    assert.is_false(T.set_parent(child, support.dead(world)))
    assert.is_false(world:has(child, T.Parent))
  end)

  it("still place a dying entity, but link nothing to it", function()
    local other, seen = spawn { x = 1 }, nil
    world:tag("Fuse", {
      on_delete = function(e)
        seen = { T.set_parent(other, e, true), T.set_parent(e, nil, true), (T.world_position(e)) }
      end,
    })
    world:destroy(world:spawn { LocalTransform = { x = 5 }, Parent = other, Fuse = true })
    assert.same({ false, false, 6 }, seen)
    assert_near({ 1, 0, 0 }, T.world_position(other))
  end)

  it("refuse a cycle, and show its path", function()
    local top = spawn {}
    local middle = spawn({ x = 1 }, top)
    local bottom = spawn({ x = 1 }, middle)
    support.refuses(world, function()
      T.set_parent(top, bottom, true)
    end, "T.set_parent", top, middle, bottom)
  end)

  it("name the call that is misused", function()
    local e = spawn {}
    support.raises(function()
      T.transform_point(e, 1, "2")
    end, "T.transform_point", "coordinate")
    support.raises(function()
      T.world_position(world:get(e, T.LocalTransform))
    end, "T.world_position", "entity")
    for _, wrong in ipairs { e, "LocalTransform", true, false, print } do
      support.refuses(world, function()
        T.rotate_y(wrong, 1)
      end, "T.rotate_y", "LocalTransform")
    end
    support.refuses(world, function()
      world:query(kin.read(T.LocalTransform)):each(function(_, t)
        T.rotate_y(t, 1)
      end)
    end, "read-only")
    support.refuses(world, function()
      T.translate(world:get(e, T.LocalTransform), 1)
    end, "T.translate", "number")
    support.refuses(world, function()
      T.look_at(world:get(e, T.LocalTransform), 1, {}, 3)
    end, "T.look_at", "coordinate")
    support.raises(function()
      transform.install {}
    end, "install", "world")
    world:close()
    support.raises(function()
      T.update()
    end, "closed")
  end)

  it("let their world be collected", function()
    local weak = setmetatable({ world }, { __mode = "v" })
    world, T = nil, nil
    support.collect()
    assert.is_nil(weak[1])
  end)

  describe("turn", function()
    it("about their own axes", function()
      local e = spawn { qw = 0 }
      local t = world:get(e, T.LocalTransform)
      T.rotate_z(t, QUARTER)
      assert_near({ 0, 1, 0 }, T.transform_point(e, 1, 0, 0))
      T.rotate_x(t, QUARTER)
      assert_near({ 0, 0, 1 }, T.transform_point(e, 0, 1, 0))
      T.rotate_y(t, QUARTER)
      assert_near({ -3, 1, 2 }, T.transform_point(e, 3, 2, 1))
    end)

    it("to look at a point", function()
      local e = spawn { x = 1 }
      local t = world:get(e, T.LocalTransform)
      assert.is_true(T.look_at(t, 4, 0, 4))
      assert.is_false(T.look_at(t, 1, 0, 0))
      assert_near({ 4, 1, 4 }, T.transform_point(e, 0, 1, 5))
      T.look_at(t, 2, 0, 0, 0, 0, 1)
      assert_near({ 1, 0, 1 }, T.transform_point(e, 0, 1, 0))
    end)

    it("a million times, and keep a unit quaternion", function()
      local t = world:get(spawn {}, T.LocalTransform)
      local function turn_twenty_times(e, own)
        for _ = 1, 5 do
          T.rotate_x(own, 1e-3)
          T.rotate_y(own, 2e-3)
          T.rotate_z(own, 3e-3)
          T.rotate_x(own, 4e-3)
        end
      end
      local query = world:query(T.LocalTransform)
      for _ = 1, 1e6 / 20 do
        query:each(turn_twenty_times)
      end
      assert.is_true(math.abs(t.qw) < 0.999)
      assert.near(1, t.qx ^ 2 + t.qy ^ 2 + t.qz ^ 2 + t.qw ^ 2, 2e-7)
    end)

    it("on the fast path as they do without it", function()
      local function run(options)
        local own = kin.world(options)
        local helpers = transform.install(own)
        local rotate_x, rotate_y, translate = helpers.rotate_x, helpers.rotate_y, helpers.translate
        own:spawn_many(300, { LocalTransform = { qz = support.counting(300) } })
        local function turn(e, t, dt)
          rotate_x(t, dt)
          rotate_y(t, t.qz * dt)
          translate(t, t.qx, t.qy)
        end
        local query = own:query("LocalTransform")
        query:each(turn, 0.25)
        return support.state(own), (query:explain(turn, 0.25))
      end
      local fast, path = run()
      assert.equal("vector", path)
      assert.same((run { compile = false }), fast)
    end)

    it("in a job", function()
      local ids = world:spawn_many(100, { LocalTransform = {} })
      local query = world:query(T.LocalTransform)
      query:schedule(function(e, t)
        T.rotate_z(t, QUARTER)
      end, { parallel = true })
      assert_near({ 0, 1, 0 }, T.transform_point(ids[100], 1, 0, 0))
      support.fails(function()
        query:each_parallel(function(e)
          T.world_position(e)
        end)
      end, "T.world_position", "job")
      world:close()
    end)
  end)
end)
