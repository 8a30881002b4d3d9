-- A small harbour town for the inspector's tests, with something for each of its views to show.
local kin = require "kin"

local NAMES = "Ada Bram Cleo Dara Edda Finn Greta Hugo Ines Jory Kira Lars Mina Nils Olga Piet Runa Sven Tove Ulla"
local HOUSES = { "Alder", "Birch", "Cedar" }
local DRAG = 0.05

---@param world kin.World
return function(world)
  world:component("Name", { text = "string" }, { label = "text" })
  local Position = world:component("Position", { x = "f32", y = "f32" })
  local Velocity = world:component("Velocity", { x = "f32", y = "f32" })
  local Mind = world:component("Mind", { mood = "f32", state = { "idle", "working", "fleeing" }, awake = "bool" })
  local Diary = world:object "Diary"
  world:buffer("Route", { x = "f32", y = "f32" })
  world:tag "Hungry"
  local Likes = world:links("Likes", { fields = { value = "f32" }, on_target_destroyed = "unlink" })
  world:link("MarriedTo", { inverse = "MarriedTo" })
  world:link("Parent", { inverse = "Children", acyclic = true })
  world:links "Children"
  world:link("In", { inverse = "Contents" })
  world:links("Contents", { owns = true, max = 2 })
  world:link("LivesIn", { on_target_destroyed = "unlink" })

  world:prefab("Bread", {})
  world:prefab("Net", {})
  world:prefab("Fish", { Position = {}, Velocity = { x = 0.5 } })
  world:prefab("Settler", {
    Position = {},
    Velocity = {},
    Mind = { mood = 0.5, awake = true },
    Contents = { { Bread = true }, { Net = true } },
  })

  world:system("wander", {
    phase = "pre_update",
    query = { Velocity, kin.all(Mind) },
    each = function(e, vel, dt)
      vel.x = vel.x + (world:random() - 0.5) * dt
      vel.y = vel.y + (world:random() - 0.5) * dt
    end,
  })

  world:system("move", {
    query = { Position, kin.read(Velocity) },
    each = function(e, pos, vel, dt)
      pos.x = pos.x + vel.x * dt
      pos.y = pos.y + vel.y * dt
    end,
  })

  world:system("forget", {
    query = { kin.edge(Likes) },
    each = function(e, like, dt)
      like.value = like.value * (1 - DRAG * dt)
    end,
  })

  local friend = kin.var "friend"
  world:system("cheer", {
    query = { Mind, kin.read(kin.edge(Likes, friend)) },
    each = function(e, mind, like, dt)
      mind.mood = math.min(mind.mood + 0.01 * like.value * dt, 1)
    end,
  })

  world:system("chronicle", {
    phase = "post_update",
    query = { Diary, kin.read(Mind) },
    each = function(e, diary, mind, dt)
      diary.today = string.format("felt %.2f while %s", mind.mood, mind.state)
    end,
  })

  world:once("settle", function()
    local bay = world:spawn { Name = { text = "The bay" } }
    local people = {}
    for _, house in ipairs(HOUSES) do
      local home, first = world:spawn { Name = { text = house .. " House" } }, #people + 1
      for name in NAMES:gmatch "%a+" do
        local count = #people + 1 - first
        people[#people + 1] = world:spawn {
          Settler = true,
          Name = { text = name .. " " .. house },
          Mind = { state = count % 3 == 0 and "working" or "idle" },
          Hungry = count % 4 == 1 or nil,
          Diary = { born = 1900 + count, skills = { "rowing", "mending" } },
          Route = { { x = 1, y = 2 }, { x = 3.5, y = 8 } },
          LivesIn = home,
          Parent = count > 0 and people[first + math.floor((count - 1) / 3)] or nil,
        }
      end
    end
    for i, e in ipairs(people) do
      for step = 1, 3 do
        world:relate(e, Likes, people[(i + step * step * 5) % #people + 1], { value = world:random() })
      end
      if i <= 8 then
        world:relate(e, "MarriedTo", people[i + 20])
      end
    end
    world:spawn_many(10000, { Fish = true, LivesIn = bay })
  end)
end
