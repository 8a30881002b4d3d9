-- Cutscenes as numbered steps, since a coroutine cannot be saved.
local M = {}
function M.declare(world, scenes)
  local Task = world:component("Scene", { name = "string", step = "u16", wait = "f32" })
  world:link("TaskOf", { on_target_destroyed = "destroy" })
  world:system("tasks", {
    query = { Task },
    each = function(e, task, dt)
      task.wait = task.wait - dt
      if task.wait > 0 then
        return
      end
      task.step = task.step + 1
      local step = scenes[task.name][task.step]
      if step then
        task.wait = step() or 0
      else
        world:destroy(e)
      end
    end,
  })
  return function(owner, name)
    return world:spawn { Scene = { name = name }, TaskOf = owner }
  end
end
return M
