-- Five thousand colonists and raiders work, chat and fight. Run it with `kin run examples/colony/colony.lua`.
local kin = require "kin"

local WIDTH, HEIGHT = 2200, 1400

---@param world kin.World
return function(world)
  world:component("Name", { text = "string" }, { label = "text" })
  world:component("Sprite", { frame = "u8" })
  local Position = world:component("Position", { x = "f32", y = "f32" })
  local Velocity = world:component("Velocity", { x = "f32", y = "f32" })
  local Health = world:component("Health", { hp = "f32", max = "f32" })
  local Stats = world:component("Stats", { speed = "f32", damage = "f32" })
  local Bonus = world:component("Bonus", { haste = "f32", dps = "f32", damage = "f32" })
  local Buff = world:component("Buff", { haste = "f32", dps = "f32", left = "f32" })
  local Needs = world:component("Needs", { hunger = "f32", mood = "f32" })
  local Brain = world:component("Brain", { timer = "f32" })
  local Job = world:component("Job", { work = "f32" })
  local Weapon = world:component("Weapon", { damage = "f32" })
  local Container = world:component("Container", { capacity = "u16" })
  local Item = world:component(
    "Item",
    { kind = { "bread", "coin", "pick", "pouch", "backpack" }, count = "u16", max = "u16", weight = "f32" },
    { defaults = { count = 1, max = 1 } }
  )
  local Caption = world:component("Caption", { text = "string" })
  local Died = world:event("Died", { who = "entity" })
  -- This tag takes a unit out of every system, with its belongings and its buffs.
  world:tag("Disabled", { hides = { "Contents", "Buffs" } })

  local Faction = world:link("Faction", { inverse = "Members" })
  world:links("Members")
  local Standing = world:links("Standing", { inverse = "Standing", fields = { value = "f32" } })
  local Opinion = world:links("Opinion", { fields = { value = "f32" }, on_target_destroyed = "unlink" })
  local Target = world:link("Target", { on_target_destroyed = "unlink" })
  local Reserved = world:link("Reserved", { inverse = "ReservedBy" })
  world:link("ReservedBy")
  local Buffs = world:links("Buffs", { inverse = "BuffOn", owns = true })
  world:link("BuffOn")
  world:link("BuffSource", { on_target_destroyed = "unlink" })
  world:link("In", { inverse = "Contents", acyclic = true })
  local Contents = world:links("Contents", {
    owns = true,
    ordered = true,
    clone = "deep",
    fields = { slot = { "pack", "hand", "back" } },
    can_add = function(holder)
      local box = world:get(holder, Container)
      return not box or #world:targets(holder, "Contents") < box.capacity
    end,
  })
  require("prefabs")(world)

  local units = world:grid("grid", { x = Position.x, y = Position.y, cell = 16, query = { "Unit" } })

  ---Adds `item` to the stacks that `holder` has, and what is left to its contents.
  ---@param holder kin.Entity
  ---@param item kin.Entity
  ---@return boolean given false if there is no room
  local function give(holder, item)
    local new = world:get(item, Item)
    for held in world:edges(holder, Contents) do
      local stack = world:get(held, Item)
      if held ~= item and stack and stack.kind == new.kind then
        local moved = math.min(new.count, stack.max - stack.count)
        stack.count, new.count = stack.count + moved, new.count - moved
      end
    end
    return new.count == 0 and world:destroy(item) or world:relate(holder, Contents, item)
  end

  ---Heads for `goal` at full speed, and returns the distance to it.
  ---@return number
  local function head_for(goal, pos, vel, stats)
    local dx, dy = goal.x - pos.x, goal.y - pos.y
    local distance = math.sqrt(dx * dx + dy * dy) + 1e-3
    vel.x, vel.y = dx / distance * stats.speed, dy / distance * stats.speed
    return distance
  end

  -- A unit's bonus is added up again only when its buffs or its belongings change.
  world:system("bonus", {
    query = { Bonus, kin.changed(Buffs, Contents) },
    each = function(e, bonus)
      bonus.haste, bonus.dps, bonus.damage = 0, 0, 0
      for buff in world:edges(e, Buffs) do
        bonus.haste, bonus.dps = bonus.haste + world:get(buff, Buff.haste), bonus.dps + world:get(buff, Buff.dps)
      end
      for item, held in world:edges(e, Contents) do
        if held.slot == "hand" and world:has(item, Weapon) then
          bonus.damage = world:get(item, Weapon.damage)
        end
      end
    end,
  })

  world:system("acquire", {
    every = 0.25,
    query = { kin.read(Position), Faction, kin.none(Target) },
    each = function(e, pos, ours)
      local least, enemy = math.huge, nil
      for unit, d2 in units:near(pos.x, pos.y, 24) do
        local standing = world:edge(ours, Standing, world:get(unit, Faction))
        if d2 < least and standing and standing.value < -0.5 then
          least, enemy = d2, unit
        end
      end
      if enemy then
        world:set(e, Target, enemy)
      end
    end,
  })

  world:system("separate", {
    query = { kin.read(Position), Velocity },
    each = function(_, pos, vel, dt)
      local x, y = 0, 0
      for unit, d2 in units:near(pos.x, pos.y, 8) do
        if d2 > 0 then
          local at = world:get(unit, Position)
          x, y = x + (pos.x - at.x) / d2, y + (pos.y - at.y) / d2
        end
      end
      vel.x, vel.y = vel.x + x * 60 * dt, vel.y + y * 60 * dt
    end,
  })

  world:system("wander", {
    query = { Velocity, kin.read(Stats), kin.none(Target, Reserved) },
    each = function(_, vel, stats, dt)
      if world:random() < dt then
        local angle = world:random() * 2 * math.pi
        vel.x, vel.y = math.cos(angle) * stats.speed, math.sin(angle) * stats.speed
      end
    end,
  })

  world:system("chase", {
    query = { kin.read(Position), Velocity, kin.read(Stats), kin.via(Target, Position) },
    each = function(_, pos, vel, stats, at)
      head_for(at, pos, vel, stats)
    end,
  })

  world:system("attack", {
    query = { kin.read(Position), kin.read(Stats), kin.read(Bonus), Target, kin.via(Target, Position) },
    each = function(_, pos, stats, bonus, enemy, at, dt)
      local dx, dy = at.x - pos.x, at.y - pos.y
      if dx * dx + dy * dy < 100 then
        local health = world:get(enemy, Health)
        health.hp = health.hp - (stats.damage + bonus.damage) * dt
      end
    end,
  })

  world:system("expire", {
    query = { Buff },
    each = function(e, buff, dt)
      buff.left = buff.left - dt
      if buff.left <= 0 then
        world:destroy(e)
      end
    end,
  })

  world:system("move", {
    query = { Position, kin.read(Velocity), kin.read(Bonus) },
    each = function(_, pos, vel, bonus, dt)
      pos.x = math.max(0, math.min(WIDTH, pos.x + vel.x * (1 + bonus.haste) * dt))
      pos.y = math.max(0, math.min(HEIGHT, pos.y + vel.y * (1 + bonus.haste) * dt))
    end,
  })

  -- Each colonist picks one of the units around it at random, and thinks a little better or worse of it.
  world:system("chat", {
    every = 0.5,
    query = { kin.read(Position), kin.all(Needs) },
    each = function(e, pos)
      local seen, partner = 0, e
      for unit in units:within(pos.x - 36, pos.y - 36, pos.x + 36, pos.y + 36) do
        seen = seen + 1
        partner = world:random(seen) == 1 and unit or partner
      end
      if partner ~= e and world:has(partner, Needs) then
        world:relate(e, Opinion, partner)
        local opinion = assert(world:edge(e, Opinion, partner))
        opinion.value = opinion.value + world:random() * 0.8 - 0.3
      end
    end,
  })

  world:system("fade", {
    query = { kin.edge(Opinion) },
    each = function(_, opinion, dt)
      opinion.value = opinion.value * (1 - 0.05 * dt)
    end,
  })

  world:system("mood", {
    query = { Needs },
    each = function(e, needs, dt)
      local sum = 0
      for whom, opinion in world:edges(e, Opinion) do
        if math.abs(opinion.value) < 0.02 then
          world:unrelate(e, Opinion, whom)
        else
          sum = sum + opinion.value
        end
      end
      needs.hunger = math.min(1, needs.hunger + dt / 120)
      needs.mood = 0.5 + sum * 0.1 - needs.hunger * 0.5
    end,
  })

  -- A job is reserved by one colonist at a time, and is free again if that one dies.
  local open_jobs = world:query(Job, kin.none("ReservedBy"))
  world:system("seek work", {
    query = { Brain, kin.none(Reserved) },
    each = function(e, brain, dt)
      brain.timer = brain.timer - dt
      if brain.timer <= 0 then
        brain.timer = 1 + world:random()
        world:set(e, Reserved, (open_jobs:first()))
      end
    end,
  })

  world:system("work", {
    query = { kin.read(Position), Velocity, kin.read(Stats), Reserved, kin.via(Reserved, Position) },
    each = function(e, pos, vel, stats, job, at, dt)
      if head_for(at, pos, vel, stats) < 8 then
        local task = world:get(job, Job)
        task.work = task.work - dt
        if task.work <= 0 then
          world:destroy(job)
          give(e, world:spawn { Coin = true })
        end
      end
    end,
  })

  world:system("health", {
    query = { Health, kin.read(Bonus) },
    each = function(e, health, bonus, dt)
      health.hp = health.hp - bonus.dps * dt
      if health.hp <= 0 then
        world:send(Died, { who = e })
        world:destroy(e)
      end
    end,
  })

  require("report")(world)

  world:once("populate", function()
    local function anywhere()
      return { x = world:random() * WIDTH, y = world:random() * HEIGHT }
    end
    local function faction(name, standings)
      return world:spawn { Name = { text = name }, Standing = standings }
    end
    local raiders = faction("raiders")
    local traders = faction("traders", { { faction("wolves"), value = -0.9 } })
    local colony = faction("colony", { { traders, value = 0.8 }, { raiders, value = -1 } })

    local player = world:spawn {
      Miner = true,
      Name = { text = "player" },
      Faction = colony,
      Position = { x = 1100, y = 700 },
      Health = { hp = 901, max = 901 },
    }
    world:spawn {
      Building = true,
      Name = { text = "hall" },
      Position = { x = 1000, y = 650 },
      Contents = { { Colonist = true, Faction = colony, Position = { x = 1000, y = 660 } } },
    }
    for i = 1, world:resource("units", 5000) do
      local kind = i % 50 == 0 and "Chief" or i % 5 == 0 and "Raider" or i % 3 == 0 and "Miner" or "Colonist"
      local e = world:spawn { [kind] = true, Position = anywhere(), Faction = i % 5 == 0 and raiders or colony }
      if i % 2 == 0 then
        local buff = { haste = 0.5, dps = 0.1, left = 5 + world:random() * 60 }
        world:spawn { Buff = buff, BuffOn = e, BuffSource = player }
      end
      if i % 10 == 0 then
        world:spawn { Job = { work = 2 }, Position = anywhere() }
      end
    end

    -- The opening scene is part of a saved game, and ends if the player dies.
    world:set(player, Caption.text, "The raiders come...")
    local alarm = world:after(2)
    alarm:set(player, Caption.text, "Run!")
    alarm:spawn { Buff = { haste = 2, left = 10 }, BuffOn = player }
    world:after(22):remove(player, Caption)
  end)
end
