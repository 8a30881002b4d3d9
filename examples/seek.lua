-- Couriers walk their routes while hounds chase them, in two jobs that look other entities up by id.
-- Run it with `kin run examples/seek.lua`.
local sqrt = math.sqrt
local COURIERS, HOUNDS_EACH = 50, 20

---Moves a point at most `reach` towards `goal`. Returns the new point, and whether it is the goal.
---@return number x, number y, boolean arrived
local function step_towards(x, y, goal, reach)
  local dx, dy = goal.x - x, goal.y - y
  local distance = sqrt(dx * dx + dy * dy)
  if distance <= reach then
    return goal.x, goal.y, true
  end
  return x + dx / distance * reach, y + dy / distance * reach, false
end

---@param world kin.World
return function(world)
  -- Hounds keep their position in a type of their own: a parallel job may not look up a type that it writes.
  local Position = world:component("Position", { x = "f32", y = "f32" })
  local Courier = world:component("Courier", { route = "entity", next_stop = "i32", speed = "f32" })
  local Hound = world:component("Hound", { x = "f32", y = "f32", quarry = "entity", speed = "f32" })
  local Waypoints = world:buffer("Waypoints", { x = "f32", y = "f32" })
  local Parcel = world:component("Parcel", { x = "f32", y = "f32" })
  local Bark = world:component("Bark", { at = "entity" })

  local couriers = world:query(Position, Courier)
  local hounds = world:query(Hound)

  -- A chunk job gets columns. Each courier leaves a parcel at every stop of its route.
  local function deliver(count, ids, position, courier, commands, dt)
    for i = 1, count do
      local stop = world:get(courier.route[i], Waypoints)[courier.next_stop[i]]
      if stop then
        local x, y, arrived = step_towards(position.x[i], position.y[i], stop, courier.speed[i] * dt)
        position.x[i], position.y[i] = x, y
        if arrived then
          commands:spawn { Parcel = { x = x, y = y } }
          courier.next_stop[i] = courier.next_stop[i] + 1
        end
      end
    end
  end

  -- An entity job gets refs. A hound that has caught up barks, and goes home.
  local function chase(e, hound, commands, dt)
    local x, y, arrived = step_towards(hound.x, hound.y, world:get(hound.quarry, Position), hound.speed * dt)
    hound.x, hound.y = x, y
    if arrived then
      commands:spawn { Bark = { at = hound.quarry } }
      commands:destroy(e)
    end
  end

  world:system("seek", {
    update = function(self, dt)
      local args = { self.commands, dt }
      couriers:schedule(deliver, { chunks = true, parallel = true, reads = { Waypoints }, args = args })
      -- This job reads what the first one writes, so kin starts it when that one has ended.
      hounds:schedule(chase, { parallel = true, reads = { Position }, args = args }):complete()
    end,
  })

  world:system("report", {
    phase = "post_update",
    update = function()
      if hounds:count() == 0 then
        print(("%d couriers left %d parcels"):format(couriers:count(), world:query(Parcel):count()))
        print(("%d hounds caught up and barked"):format(world:query(Bark):count()))
        world:quit()
      end
    end,
  })

  world:once("populate", function()
    for lane = 1, COURIERS do
      local route = world:spawn { Waypoints = { { x = 4, y = lane }, { x = 4, y = lane + 3 }, { x = 8, y = lane } } }
      local courier = world:spawn { Position = { y = lane }, Courier = { route = route, next_stop = 1, speed = 12 } }
      world:spawn_many(HOUNDS_EACH, { Hound = { x = -6, y = lane, quarry = courier, speed = 10 } })
    end
  end)
end
