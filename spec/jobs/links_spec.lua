-- Changing links from parallel jobs.
local kin = require "kin"
local scene = require "spec.jobs.scene"

describe("links in parallel", function()
  -- Makes a tree of the entities, cuts every other one off in a job, and returns the ones that should be cut.
  local function cut_in_a_job(world, entities)
    local cut = {}
    for i = 11, #entities do
      world:set(entities[i], "Parent", entities[i % 10 + 1])
      cut[#cut + 1] = i % 20 < 10 and entities[i] or nil
    end
    world:query(kin.read("A"), kin.all("Parent")):each_parallel(function(e, a)
      if a.n % 20 < 10 then
        world:remove(e, "Parent")
      end
    end)
    return cut
  end

  local function count_children(world)
    local count = 0
    world:query("Children"):each(function(parent, children)
      for _, child in children:iter() do
        count = count + 1
        assert.equal(parent, world:get(child, "Parent") or parent)
      end
    end)
    return count
  end

  it("are mended by hand through an event and a receiver that is a resource", function()
    local world, entities = scene.new(410, { threads = 4 })
    local Detached, received = world:event("Detached", { child = "entity", parent = "entity" }), {}
    world:links("Children")
    world:link("Parent", {
      on_add = function(child, parent)
        world:try_add_item(parent, "Children", child)
      end,
      on_delete = function(child, parent)
        world:send(Detached, { child = child, parent = parent })
      end,
    })
    world:set_resource("detached", world:receiver(Detached))

    local cut = cut_in_a_job(world, entities)
    assert.equal(400, count_children(world))
    world:resource("detached"):read_all(function(event)
      received[#received + 1] = event.child
      assert.equal("ok", world:try_delete_item(event.parent, "Children", event.child))
    end)
    assert.same(cut, received)
    assert.equal(200, count_children(world))
    assert.equal(200, world:query("Parent"):count())
  end)

  it("need no event with a declared inverse", function()
    local world, entities = scene.new(410, { threads = 4 })
    world:link("Parent", { inverse = "Children" })
    world:links("Children")
    cut_in_a_job(world, entities)
    assert.equal(200, count_children(world))
    assert(world:validate())
  end)

  it("agree in the example, frame by frame", function()
    local lines = {}
    local function record(line)
      lines[#lines + 1] = line
    end
    local environment = setmetatable({ print = record }, { __index = _G })
    local world = kin.world { threads = 3 }
    assert(loadfile("examples/parallel_links.lua", "t", environment))()(world)
    repeat
    until not world:update(1 / 60) or #lines > 20
    assert.equal(8, #lines)
    assert.equal("hanging: 8760 by hand, 8760 declared", lines[1])
    for _, line in ipairs(lines) do
      assert.matches("^hanging: (%d+) by hand, %1 declared$", line)
    end
  end)
end)
