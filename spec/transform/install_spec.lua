-- Installing transforms beside the user's own types, in scripts, and across saves.
local kin = require "kin"
local support = require "spec.support"
local transform = require "kin.transform"

local function x_of(world, e)
  return world:get(e, "LocalToWorld").m[13]
end

local function spawn_pair(world)
  local parent = world:spawn { LocalTransform = { x = 1 } }
  return parent, world:spawn { LocalTransform = { x = 2 }, Parent = parent }
end

describe("installing transforms", function()
  it("uses the user's pair as it is", function()
    local world = kin.world()
    local Parent = world:link("Parent", { inverse = "Children", on_target_destroyed = "destroy" })
    world:links("Children")
    assert.equal(Parent, transform.install(world).Parent)
    local parent, child = spawn_pair(world)
    world:update(0)
    assert.equal(3, x_of(world, child))
    world:destroy(parent)
    assert.is_false(world:alive(child))
  end)

  it("from Lua leaves its system for Lua to remove or replace", function()
    local world = kin.world()
    transform.install(world)
    world:remove_system("local_to_world")
    transform.install(world)
    world:system("local_to_world", {})
    assert.equal("interpreted", world:stats().systems.local_to_world.path)
    transform.install(world)
    assert.equal("native", world:stats().systems.local_to_world.path)
  end)

  it("reports a cycle that the user's hooks allow", function()
    local world = kin.world()
    require("spec.support.links").declare(world, "hooks")
    local T = transform.install(world)
    local parent, child = spawn_pair(world)
    world:set(parent, "Parent", child)
    support.fails(function()
      world:update(0)
    end, "local_to_world", "cycle", parent, child)
    support.raises(function()
      T.world_position(child)
    end, "cycle", parent, child)
    world:remove(parent, "Parent")
    world:update(0)
    assert.equal(3, x_of(world, child))
  end)

  it("says what is wrong with a type of the same name", function()
    local world = kin.world()
    world:links("Parent")
    support.raises(function()
      transform.install(world)
    end, "Parent", "link")
    assert.is_nil(world:type("LocalTransform"))
  end)

  it("follows a LocalTransform that is declared again, for as long as it fits", function()
    local world = kin.world()
    local T = transform.install(world)
    local _, child = spawn_pair(world)
    T.update()
    local fields = { age = "f64" }
    for _, name in ipairs { "x", "y", "z", "qx", "qy", "qz", "qw", "scale" } do
      fields[name] = "f32"
    end
    world:component("LocalTransform", fields)
    world:set(child, "LocalTransform", { x = 4, age = 9 })
    T.update()
    assert.equal(5, x_of(world, child))

    fields.x = "f64"
    world:component("LocalTransform", fields)
    support.fails(T.update, 'x = "f32"')
    fields.x = "f32"
    world:component("LocalTransform", fields)
    assert.equal(5, (T.world_position(child)))
  end)

  it("passes on the error of a LocalToWorld hook", function()
    local world = kin.world()
    local T = transform.install(world)
    world:observe(T.LocalToWorld, {
      on_add = function()
        error("no room")
      end,
    })
    local _, child = spawn_pair(world)
    support.fails(T.update, "no room")
    assert.equal(3, x_of(world, child))
    spawn_pair(world)
    support.fails(function()
      world:update(0)
    end, "no room")
  end)

  it("works in a world that loads a save", function()
    local first, second = kin.world(), kin.world()
    transform.install(first)
    local parent, child = spawn_pair(first)
    first:update(0)
    transform.install(second)
    assert(second:load(first:save()))
    assert.equal(3, x_of(second, child))
    second:get(parent, "LocalTransform").x = 10
    second:update(0)
    assert.equal(12, x_of(second, child))
  end)

  it("makes a root of a child whose parent is unloaded", function()
    local world = kin.world()
    local T = transform.install(world)
    local parent = world:spawn({ LocalTransform = { x = 1 } }, { cluster = 1 })
    local child = world:spawn { LocalTransform = { x = 2 }, Parent = parent }
    local snapshot = world:unload { cluster = 1 }
    T.update()
    assert.equal(2, x_of(world, child))
    assert(world:load(snapshot))
    T.update()
    assert.equal(3, x_of(world, child))
  end)

  describe("in a script", function()
    local files, world

    local function write(path, body)
      files[path] = ('return function(world) local T = require("kin.transform").install(world); %s end'):format(body)
    end

    before_each(function()
      files = {}
      world = kin.world {
        read = function(path)
          return files[path]
        end,
      }
    end)

    it("works in several, across reloads", function()
      write("a.lua", "")
      write("b.lua", "")
      assert(world:script("a.lua"))
      assert(world:script("b.lua"))
      local _, child = spawn_pair(world)
      write("a.lua", 'world:system("slide", { query = { T.LocalTransform }, each = function(e, t) t.x = 5 end })')
      assert.same({ "a.lua" }, world:reload())
      world:update(0)
      assert.equal(10, x_of(world, child))
    end)

    it("is undone with a load that fails, and done again when it is mended", function()
      write("a.lua", 'error("broken")')
      assert.is_nil((world:script("a.lua")))
      assert.is_nil(world:type("LocalTransform"))
      assert.is_true(world:update(0))
      write("a.lua", "")
      assert.same({ "a.lua" }, world:reload())
      local _, child = spawn_pair(world)
      world:update(0)
      assert.equal(3, x_of(world, child))
    end)

    it("leaves the script free to declare the pair afterwards", function()
      write("a.lua", 'world:link("Parent", { inverse = "Children", on_target_destroyed = "destroy" })')
      assert(world:script("a.lua"))
      files["a.lua"] = files["a.lua"] .. "\n"
      assert.same({ "a.lua" }, world:reload())
      local parent, child = spawn_pair(world)
      world:destroy(parent)
      assert.is_false(world:alive(child))
    end)
  end)
end)
