-- Cutting links from a parallel job: ripe fruit falls from its tree. A job may change only its current entity, so the
-- other side of a link is updated on the main thread: by hand through an event, or by a declared inverse.
-- Run it with `kin run examples/parallel_links.lua`.
local TREES, FRUIT_EACH = 40, 250

---@param world kin.World
return function(world)
  local Fruit = world:component("Fruit", { ripeness = "f32" })

  -- The first way is by hand. The hook runs on the main thread when the job is completed, in the order of the query.
  local Detached = world:event("Detached", { child = "entity", parent = "entity" })
  local Children = world:links("Children")
  local Parent = world:link("Parent", {
    on_add = function(child, parent)
      world:try_add_item(parent, Children, child)
    end,
    on_delete = function(child, parent)
      world:send(Detached, { child = child, parent = parent })
    end,
  })
  world:set_resource("detached", world:receiver(Detached, "mend"))

  world:system("mend", {
    phase = "post_update",
    update = function()
      world:resource("detached"):read_all(function(event)
        world:try_delete_item(event.parent, Children, event.child)
      end)
    end,
  })

  -- The second way is a declared inverse. Both sides change together when the job is completed.
  local Branch = world:link("Branch", { inverse = "Crop" })
  local Crop = world:links("Crop")

  for _, Link in ipairs { Parent, Branch } do
    world:system("ripen on " .. tostring(Link), {
      query = { Fruit, Link },
      parallel = true,
      each = function(e, fruit)
        fruit.ripeness = fruit.ripeness + 1 / 8
        if fruit.ripeness >= 1 then
          world:remove(e, Link)
        end
      end,
    })
  end

  world:once("plant", function()
    for _, Link in ipairs { Parent, Branch } do
      for _ = 1, TREES do
        local tree = world:spawn()
        for i = 1, FRUIT_EACH do
          world:spawn { Fruit = { ripeness = i / (FRUIT_EACH + 1) }, [Link] = tree }
        end
      end
    end
  end)

  ---@param List kin.TypeLike
  ---@return integer
  local function count_hanging(List)
    local count = 0
    world:query(List):each(function(_, list)
      count = count + #list
    end)
    return count
  end

  world:system("report", {
    phase = "post_update",
    after = "mend",
    update = function()
      local by_hand, declared = count_hanging(Children), count_hanging(Crop)
      print(("hanging: %d by hand, %d declared"):format(by_hand, declared))
      if by_hand + declared == 0 then
        world:quit()
      end
    end,
  })
end
