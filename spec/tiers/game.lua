-- A small game in which the features meet: joins, records, hiding, `changed`, `order`, prefabs, grids, enums, classes,
-- timers and random numbers. Each system leaves a mark that depends on which rows it visited, and in what order.
local kin = require "kin"

local Vec = {}
Vec.__index = Vec
function Vec.__add(a, b)
  return setmetatable({ x = a.x + b.x, y = a.y + b.y }, Vec)
end
function Vec:set(other)
  self.x, self.y = other.x, other.y
end

local floor = math.floor

local function declare_types(world, edition)
  -- The second edition reorders an enum, adds fields and changes a prefab.
  local states = edition == 1 and { "idle", "work", "flee" } or { "sleep", "flee", "idle", "work" }
  local bond = { value = "f32", kind = states, gift = "any", since = edition == 2 and "f64" or nil }
  world:class("Vec", Vec)
  world:component("Position", { x = "f32", y = "f32" }, { methods = Vec })
  world:component("Mind", { mood = "f64", state = states, age = edition == 2 and "u8" or nil })
  world:component("Name", { text = "string" }, { label = "text" })
  world:component("Mark", { sum = "i32", crowd = "i32" })
  world:component("Style", { shade = "i32" })
  world:tag("Paused", { hides = { "Contents" } })
  world:event("Born", { who = "entity", state = states })
  world:links("Likes", { inverse = "LikedBy", fields = bond, max = 4, defaults = { kind = "idle" } })
  world:links "LikedBy"
  world:links("Friends", { inverse = "Friends", fields = { value = "f32" } })
  world:link("In", { inverse = "Contents", acyclic = true })
  world:links("Contents", {
    owns = true,
    max = 3,
    fields = { slot = { "pack", "hand" } },
    can_add = function(e, item)
      return world:get(e, "Mind") == nil or not world:has(item, "Paused")
    end,
    before_destroy = function(e)
      local item = world:targets(e, "Contents")[1]
      if item and world:random(2) == 1 then
        world:unrelate(e, "Contents", item)
      end
    end,
  })
  world:prefab("Thing", { Mark = {}, Position = {}, Mind = { state = "idle", mood = edition } })
  world:prefab("Pouch", { Contents = { { Thing = true } } }, { extends = "Thing" })
  local settler = { Name = { text = "settler" }, Style = { shade = edition } }
  settler.Mind, settler.Contents = { state = "work" }, { { { Pouch = true }, slot = "hand" } }
  world:prefab("Settler", settler, { extends = "Thing" })
end

-- These may run as jobs.
local function declare_workers(world, parallel)
  local Position, Mind = world:type "Position", world:type "Mind"
  local friend = kin.var "friend"
  local workers =
    world:grid("workers", { x = Position.x, y = Position.y, cell = 4, query = { kin.where(Mind.state, "work") } })
  local function system(name, query, each)
    world:system(
      name,
      { query = query, each = each, job = parallel and { parallel = true, min_per_thread = 8 } or nil }
    )
  end
  system("wander", { Position, kin.where(Mind.state, "work") }, function(_, pos)
    pos:set(pos + { x = world:random(-2, 2), y = world:random() - 0.5 })
  end)
  system("crowd", { kin.read(Position), "Mark", kin.changed(Position) }, function(e, pos, mark)
    local crowd = 0
    for other, d2 in workers:near(pos.x, pos.y, 3) do
      crowd = (crowd * 3 + (other == e and 0 or floor(d2))) % 1000
    end
    mark.crowd = crowd
  end)
  system("fade", { kin.edge "Likes" }, function(_, like, dt)
    like.value = like.value * (1 - dt) + world:random()
    if like.value > 2 then
      like.kind = like.kind == "idle" and "flee" or "idle"
    end
  end)
  system("bond", { kin.edge "Friends", kin.none(kin.where(Mind.state, "flee")) }, function(_, bond)
    bond.value = bond.value + world:random(3)
  end)
  system(
    "worry",
    { "Mark", kin.read(kin.edge("Likes", friend)), kin.on(friend, kin.where(Mind.state, "flee"), Position) },
    function(_, mark, like, pos)
      mark.sum = (mark.sum * 7 + floor(like.value + pos.x) + world:random(5)) % 10007
    end
  )
  system("inherit", { "Mark", kin.up("In", "Style"), kin.changed("In", Mind.state) }, function(_, mark, style)
    mark.sum = (mark.sum * 5 + style.shade + world:random(9)) % 10007
  end)
  system("notice", { "Mark", kin.read(kin.edge "LikedBy"), kin.changed "LikedBy" }, function(_, mark, like)
    mark.sum = (mark.sum * 3 + (like.kind == "flee" and 1 or 2)) % 10007
  end)
  system("think", { Mind, kin.optional "Paused" }, function(_, mind)
    local roll = world:random(12)
    if roll == 1 then
      mind.state, mind.mood = "flee", mind.mood - 1
    elseif roll == 2 then
      mind.state = "work"
    end
  end)
end

local function declare_ranking(world)
  local Mind = world:type "Mind"
  local rank = 0
  world:system("rank", {
    query = {
      "Mark",
      kin.all "Thing",
      kin.changed(Mind, "Contents"),
      kin.order(Mind.state, kin.depth "In", kin.descending(Mind.mood)),
    },
    update = function(self)
      rank = #self.query:left()
    end,
    each = function(_, mark)
      rank = rank + 1
      mark.sum = (mark.sum + rank * world:random(3)) % 10007
    end,
  })
end

local function declare_fate(world)
  local everyone = world:query(kin.all "Thing", kin.optional "Paused")
  local function settler(friend)
    local gift = setmetatable({ x = world:random(9), y = 0 }, Vec)
    return { Settler = true, Position = { x = world:random(20) }, Likes = { { friend, kind = "flee", gift = gift } } }
  end
  local events = {
    function(a, b)
      world:relate(a, "Likes", b, { value = world:random() })
    end,
    function(a, b)
      world:relate(a, "Friends", b)
    end,
    function(a, b)
      pcall(world.relate, world, a, "In", b, { slot = "hand" })
    end,
    function(a, b)
      world:after(world:random()):relate(a, "Likes", b, { kind = "work", gift = setmetatable({ x = 1 }, Vec) })
    end,
    function(a)
      local later = world:after(world:random())
      later:send("Born", { who = later:spawn(settler(a)), state = "flee" })
    end,
    function(a)
      world:add(a, "Paused")
      world:after(world:random()):remove(a, "Paused")
    end,
    function(a)
      world:remove(a, "Likes")
    end,
    function(a)
      world:destroy(a)
    end,
    function(a)
      pcall(world.clone, world, a)
    end,
  }
  world:phase("fate", { fixed = 0.1 })
  world:system("fate", {
    phase = "fate",
    update = function()
      local ids = everyone:ids()
      for _ = 1, 8 do
        local a, b = ids[world:random(#ids)], ids[world:random(#ids)]
        if world:alive(a) and world:alive(b) then
          events[world:random(#events)](a, b)
        end
      end
    end,
  })
end

return function(world, edition, parallel)
  declare_types(world, edition)
  declare_workers(world, parallel)
  declare_ranking(world)
  declare_fate(world)
end
