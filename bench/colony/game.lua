local kin = require "kin"
local prefab, edge, Grid = require "lib.prefab", require "lib.edge", require "lib.grid"
local W, H = 2200, 1400

return function(world)
  local G = {}
  local random = require("lib.rng").new(world)
  local named = require("lib.names").declare(world)
  local scenes = {}
  local start = require("lib.tasks").declare(world, scenes)
  local Position = world:component("Position", { x = "f32", y = "f32" })
  local Velocity = world:component("Velocity", { x = "f32", y = "f32" })
  local Health = world:component("Health", { hp = "f32", max = "f32" })
  local Stats = world:component("Stats", { speed = "f32", damage = "f32", haste = "f32" }, { defaults = { haste = 1 } })
  local Needs = world:component("Needs", { hunger = "f32", mood = "f32" })
  local Brain = world:component("Brain", { state = "string", timer = "f32" })
  local Item = world:component("Item", { count = "u16", max = "u16", weight = "f32" }, { defaults = { max = 1 } })
  local Job = world:component("Job", { work = "f32" })
  world:component("Sprite", { frame = "u8" })
  world:component("Prefab", { name = "string" })
  world:component("Weapon", { damage = "f32" })
  world:component("Container", { capacity = "u16" })
  local Unit, Disabled = world:tag("Unit"), world:tag("Disabled")
  world:tag("Building")
  world:tag("IsFaction")
  local Active = kin.none(Disabled)

  local Faction = world:link("Faction", { inverse = "Members" })
  world:links("Members")
  local In = world:link("In", {
    inverse = "Contents",
    acyclic = true,
    on_delete = function(item, holder)
      for _, slot in ipairs { "Slot_hand", "Slot_back" } do
        world:try_delete_link(holder, slot, item)
      end
    end,
  })
  local Contents = world:links("Contents", { owns = true, ordered = true, clone = "deep" })
  for _, slot in ipairs { "hand", "back" } do
    world:link("Slot_" .. slot, { on_target_destroyed = "unlink" })
  end
  local Target = world:link("Target", { on_target_destroyed = "unlink" })
  local Reserved = world:link("Reserved", { inverse = "ReservedBy" })
  local ReservedBy = world:link("ReservedBy")
  local Standing = edge.declare(world, "Standing", { value = "f32" })
  local Opinion = edge.declare(world, "Opinion", { value = "f32" })
  local Buff = world:component("Buff", { haste = "f32", dps = "f32", left = "f32" })
  local BuffOn = world:link("BuffOn", { inverse = "Buffs", on_target_destroyed = "destroy" })
  world:links("Buffs")
  world:link("BuffSource", { on_target_destroyed = "unlink" })
  world:event("Died", { who = "entity", name = "string" })

  -- factions
  function G.standing(a, b)
    if a == b then
      return 1
    end
    local s = Standing.get(a, b)
    return s and s.value or 0
  end
  function G.enemies_of_allies(f)
    local found, seen = {}, {}
    for ally, s in Standing.each(f) do
      if s.value > 0.5 then
        for enemy, t in Standing.each(ally) do
          if t.value < -0.5 and not seen[enemy] then
            seen[enemy] = true
            found[#found + 1] = enemy
          end
        end
      end
    end
    return found
  end
  -- inventory
  function G.inside(e, T)
    local found = {}
    for _, x in ipairs(world:walk(e, Contents)) do
      if world:has(x, T) then
        found[#found + 1] = x
      end
    end
    return found
  end
  function G.weight(e)
    local total = 0
    for _, x in ipairs(G.inside(e, Item)) do
      local it = world:get(x, Item)
      total = total + it.count * it.weight
    end
    return total
  end
  function G.give(holder, item)
    local box, it = world:get(holder, "Container"), world:get(item, Item)
    for _, other in ipairs(world:targets(holder, Contents)) do
      if other ~= item and world:get(other, "Prefab").name == world:get(item, "Prefab").name then
        local o = world:get(other, Item)
        local n = math.min(it.count, o.max - o.count)
        o.count, it.count = o.count + n, it.count - n
        if it.count == 0 then
          world:destroy(item)
          return true
        end
      end
    end
    if box and #world:targets(holder, Contents) >= box.capacity then
      return false
    end
    world:set(item, In, holder)
    return true
  end
  function G.buff(e, source, values)
    return world:spawn { Buff = values, BuffOn = e, BuffSource = source }
  end
  function G.disable(e, off)
    for _, x in ipairs { e, (table.unpack or unpack)(world:walk(e, Contents)) } do
      local all = { x }
      for _, L in ipairs { "Buffs", Opinion.Out } do
        for _, y in ipairs(world:targets(x, L)) do
          all[#all + 1] = y
        end
      end
      for _, y in ipairs(all) do
        if off then
          world:add(y, Disabled)
        else
          world:remove(y, Disabled)
        end
      end
    end
  end
  G.named, G.random, G.start, G.Opinion, G.Standing, G.prefab = named, random, start, Opinion, Standing, prefab
  world:set_resource("G", G)

  local grid, near = Grid.new(24), {}
  world:system("grid", {
    query = { kin.read(Position), kin.all(Unit), Active },
    update = function()
      grid:clear()
    end,
    each = function(e, p)
      grid:insert(e, p.x, p.y)
    end,
  })
  world:system("acquire", {
    every = 0.25,
    query = { kin.read(Position), Faction, kin.all(Unit), kin.none(Target, Disabled) },
    each = function(e, p, faction)
      local best, who = 24 * 24, nil
      for i = 1, grid:near(p.x, p.y, near) do
        local o = near[i]
        if G.standing(faction, world:get(o, Faction)) < -0.5 then
          local q = world:get(o, Position)
          local d = (q.x - p.x) ^ 2 + (q.y - p.y) ^ 2
          if d < best then
            best, who = d, o
          end
        end
      end
      if who then
        world:set(e, Target, who)
      end
    end,
  })
  world:system("separate", {
    query = { kin.read(Position), Velocity, kin.all(Unit), Active },
    each = function(e, p, v, dt)
      for i = 1, grid:near(p.x, p.y, near) do
        local q = world:get(near[i], Position)
        local dx, dy = p.x - q.x, p.y - q.y
        local d = dx * dx + dy * dy
        if d > 0 and d < 64 then
          v.x, v.y = v.x + dx / d * 60 * dt, v.y + dy / d * 60 * dt
        end
      end
    end,
  })
  world:system("wander", {
    query = { Velocity, kin.read(Stats), kin.none(Target, Reserved, Disabled) },
    each = function(e, v, stats, dt)
      if random() < dt then
        local a = random() * 2 * math.pi
        v.x, v.y = math.cos(a) * stats.speed, math.sin(a) * stats.speed
      end
    end,
  })
  world:system("chase", {
    query = { kin.read(Position), Velocity, kin.read(Stats), kin.via(Target, Position), Active },
    each = function(e, p, v, stats, t)
      local dx, dy = t.x - p.x, t.y - p.y
      local d = math.sqrt(dx * dx + dy * dy) + 1e-3
      v.x, v.y = dx / d * stats.speed, dy / d * stats.speed
    end,
  })
  world:system("attack", {
    query = { kin.read(Position), kin.read(Stats), Target, kin.via(Target, Position), Active },
    each = function(e, p, stats, target, t, dt)
      if (t.x - p.x) ^ 2 + (t.y - p.y) ^ 2 < 100 then
        local weapon = world:get(e, "Slot_hand")
        local h = world:get(target, Health)
        h.hp = h.hp - (stats.damage + (weapon and world:get(weapon, "Weapon").damage or 0)) * dt
      end
    end,
  })
  world:system("reset stats", {
    query = { Stats },
    each = function(e, s)
      s.haste = 1
    end,
  })
  world:system("buffs", {
    query = { Buff, BuffOn, Active },
    each = function(e, b, on, dt)
      local s, h = world:get(on, Stats), world:get(on, Health)
      s.haste, h.hp, b.left = s.haste + b.haste, h.hp - b.dps * dt, b.left - dt
      if b.left <= 0 then
        world:destroy(e)
      end
    end,
  })
  world:system("move", {
    query = { Position, kin.read(Velocity), kin.read(Stats), Active },
    each = function(e, p, v, s, dt)
      p.x = math.max(0, math.min(W, p.x + v.x * s.haste * dt))
      p.y = math.max(0, math.min(H, p.y + v.y * s.haste * dt))
    end,
  })
  world:system("needs", {
    query = { Needs, Active },
    each = function(e, n, dt)
      n.hunger = math.min(1, n.hunger + dt / 120)
    end,
  })
  world:system("chat", {
    every = 0.5,
    query = { kin.read(Position), kin.all(Needs), Active },
    each = function(e, p)
      local n = grid:near(p.x, p.y, near)
      local o = n > 0 and near[random(1, n)]
      if o and o ~= e and world:has(o, Needs) then
        local now = Opinion.get(e, o)
        Opinion.set(e, o, { value = (now and now.value or 0) + random() * 0.8 - 0.3 })
      end
    end,
  })
  world:system("opinion decay", {
    query = { Opinion.T, Active },
    each = function(e, o, dt)
      o.value = o.value * (1 - 0.05 * dt)
      if math.abs(o.value) < 0.02 then
        world:destroy(e)
      end
    end,
  })
  world:system("mood", {
    query = { Needs, Active },
    each = function(e, n)
      local sum = 0
      for _, o in Opinion.each(e) do
        sum = sum + o.value
      end
      n.mood = 0.5 + sum * 0.1 - n.hunger * 0.5
    end,
  })
  world:system("jobs", {
    query = { Brain, kin.read(Position), Velocity, kin.read(Stats), Active },
    each = function(e, brain, p, v, stats, dt)
      if brain.state == "idle" then
        brain.timer = brain.timer - dt
        if brain.timer > 0 then
          return
        end
        brain.timer = 1 + random()
        local job = world:query(kin.all(Job), kin.none(ReservedBy)):first()
        if job then
          world:set(e, Reserved, job)
          brain.state = "work"
        end
      else
        local job = world:get(e, Reserved)
        if not job then
          brain.state = "idle"
          return
        end
        local at = world:get(job, Position)
        local dx, dy = at.x - p.x, at.y - p.y
        local d = math.sqrt(dx * dx + dy * dy) + 1e-3
        v.x, v.y = dx / d * stats.speed, dy / d * stats.speed
        if d < 8 then
          local j = world:get(job, Job)
          j.work = j.work - dt
          if j.work <= 0 then
            world:destroy(job)
            G.give(e, prefab.spawn(world, "coin"))
          end
        end
      end
    end,
  })
  world:system("death", {
    query = { kin.read(Health) },
    each = function(e, h)
      if h.hp <= 0 then
        world:send("Died", { who = e, name = world:get(e, "Prefab").name })
        world:destroy(e)
      end
    end,
  })

  function G.populate(n)
    local f = {}
    for _, name in ipairs { "colony", "traders", "raiders", "wolves" } do
      f[name] = world:spawn { Name = { text = name }, IsFaction = true }
    end
    for _, s in ipairs { { "colony", "traders", 0.8 }, { "colony", "raiders", -1 }, { "traders", "wolves", -0.9 } } do
      Standing.set(f[s[1]], f[s[2]], { value = s[3] })
      Standing.set(f[s[2]], f[s[1]], { value = s[3] })
    end
    local function at()
      return { x = random() * W, y = random() * H }
    end
    local player = prefab.spawn(world, "miner", {
      Name = { text = "player" },
      Faction = f.colony,
      Position = { x = 1100, y = 700 },
      Health = { hp = 901, max = 901 },
    })
    local hall = prefab.spawn(world, "building", { Name = { text = "hall" }, Position = { x = 1000, y = 650 } })
    prefab.spawn(world, "colonist", { In = hall, Faction = f.colony, Position = { x = 1000, y = 660 } })
    for i = 1, n do
      local kind = i % 50 == 0 and "raider_chief" or i % 5 == 0 and "raider" or i % 3 == 0 and "miner" or "colonist"
      local e = prefab.spawn(world, kind, { Position = at(), Faction = kind:find("raider") and f.raiders or f.colony })
      if i % 2 == 0 then
        G.buff(e, player, { haste = 0.5, dps = 0.1, left = 5 + random() * 60 })
      end
      if i % 10 == 0 then
        world:spawn { Job = { work = 2 }, Position = at() }
      end
    end
  end
  scenes.intro = {
    function()
      world:set_resource("caption", "The raiders come...", { save = true })
      return 2
    end,
    function()
      G.buff(named("player"), nil, { haste = 2, left = 10 })
      world:set_resource("caption", "Run!")
      return 20
    end,
    function()
      world:set_resource("caption", "")
    end,
  }
  function G.intro()
    start(named("player"), "intro")
  end
  world:once("populate", function()
    local n = world:resource("units", 5000)
    if n >= 0 then
      G.populate(n)
    end
  end)
end
