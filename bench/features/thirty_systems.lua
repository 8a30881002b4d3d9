-- Thirty systems as a game would have them, and a world to run them in. systems.lua times them, and a spec checks that
-- they give the interpreter's results.
local kin = require "kin"

local abs, ceil, floor, max, min = math.abs, math.ceil, math.floor, math.max, math.min
local cos, exp, pi, sin, sqrt = math.cos, math.exp, math.pi, math.sin, math.sqrt
local atan2 = rawget(math, "atan2") or math.atan
local read, optional, via = kin.read, kin.optional, kin.via

local IDLE, CHASE, ATTACK, FLEE = 1, 2, 3, 4

local config = {
  gravity = -9.81,
  world = { width = 1024, height = 768, cell = 32 },
  units = { { speed = 3, armor = 0.1 }, { speed = 1.5, armor = 0.5 }, { speed = 6, armor = 0 } },
  weather = { rain = 0.6, snow = 0.3, clear = 1 },
  wells = { { x = 100, y = 100, pull = 900 }, { x = 800, y = 300, pull = 400 }, { x = 400, y = 700, pull = 650 } },
}

local function clamp(x, low, high)
  return max(low, min(high, x))
end

local function lerp(a, b, t)
  return a + (b - a) * t
end

local function normalize(x, y)
  local length = sqrt(x * x + y * y)
  if length < 1e-6 then
    return 0, 0, 0
  end
  return x / length, y / length, length
end

local gameplay = {}

---Declares the components and spawns `n` actors, the same ones each time.
---@param world kin.World
---@param n integer
function gameplay.populate(world, n)
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:component("Heading", { angle = "f32", turn = "f32" })
  world:component("Health", { hp = "f32", max = "f32", poison = "u8", burning = "bool" })
  world:component("Shield", { energy = "f32" })
  world:component("Weapon", { cooldown = "f32", ammo = "i16", ready = "bool", slots = "f32[4]" })
  world:component(
    "Brain",
    { state = "u8", timer = "f32", kind = "u8", seed = "u32", target = "entity", zone = "string" }
  )
  world:component(
    "Sprite",
    { frame = "u8", clock = "f32", alpha = "f32", cell = "i32", visible = "bool", m = "f32[6]" }
  )
  world:component("Life", { age = "f32", span = "f32", xp = "i32", level = "u8" })
  world:component("Base", { x = "f32", y = "f32", supply = "f32" })
  world:link("Home")

  local state = 12345
  local function random(limit)
    state = state * 48271 % 2147483647
    return state % limit
  end
  local bases, zones = {}, { "rain", "snow", "clear", "cave" }
  for i = 1, ceil(n / 50) do
    bases[i] = world:spawn { Base = { x = random(1024), y = random(768), supply = random(10) } }
  end
  for _ = 1, n do
    local actor = world:spawn {
      Position = { x = random(1024), y = random(768) },
      Velocity = { x = random(41) - 20, y = random(41) - 20 },
      Heading = { angle = random(628) / 100, turn = random(9) - 4 },
      Health = { hp = 1 + random(100), max = 100, poison = random(4), burning = random(10) == 0 },
      Weapon = { cooldown = random(30) / 10, ammo = random(50), slots = { random(5), random(5), 0, 1 } },
      Brain = {
        state = 1 + random(4),
        kind = 1 + random(3),
        seed = 1 + random(1000000),
        zone = zones[1 + random(4)],
        target = random(3) > 0 and bases[1 + random(#bases)] or nil,
      },
      Sprite = { alpha = 1, clock = random(100) / 1000 },
      Life = { age = random(6000) / 100, span = 60, xp = random(900), level = 3 },
      Home = bases[1 + random(#bases)],
    }
    if random(3) == 0 then
      world:set(actor, "Shield", { energy = random(50) })
    end
  end
end

---@class bench.GameplaySystem
---@field name string
---@field terms any[]
---@field each function takes the entity, the terms' values and dt

---The systems, and the table in which they leave their totals.
---@param world kin.World
---@return bench.GameplaySystem[], table
function gameplay.systems(world)
  local systems = {}
  local totals = { alive = 0, energy = 0, left = math.huge, right = -math.huge, nearest = math.huge, cells = {} }
  local camera, player, Base = { x = 500, y = 400, reach = 300 }, { x = 512, y = 384 }, assert(world:type("Base"))
  local function system(name, terms, each)
    systems[#systems + 1] = { name = name, terms = terms, each = each }
  end

  system("gravity and drag", { "Position", "Velocity" }, function(_, pos, vel, dt)
    local drag = exp(-0.1 * dt)
    vel.x, vel.y = vel.x * drag, (vel.y + config.gravity * dt) * drag
    pos.x, pos.y = pos.x + vel.x * dt, pos.y + vel.y * dt
  end)

  system("bounce off walls", { "Position", "Velocity" }, function(_, pos, vel, dt)
    pos.x = pos.x + vel.x * dt
    if pos.x < 0 or pos.x > config.world.width then
      pos.x = clamp(pos.x, 0, config.world.width)
      vel.x = -vel.x * 0.8
    end
  end)

  system("wrap around", { "Position", read "Velocity" }, function(_, pos, vel, dt)
    pos.x = (pos.x + vel.x * dt) % config.world.width
    pos.y = (pos.y + vel.y * dt) % config.world.height
  end)

  system("seek the player", { read "Position", "Velocity" }, function(_, pos, vel, dt)
    local dx, dy, distance = normalize(player.x - pos.x, player.y - pos.y)
    local speed = distance < 50 and distance / 50 * 20 or 20
    vel.x, vel.y = lerp(vel.x, dx * speed, dt), lerp(vel.y, dy * speed, dt)
  end)

  system("limit speed", { "Velocity", read "Brain" }, function(_, vel, brain)
    local limit, speed = config.units[brain.kind].speed * 5, sqrt(vel.x ^ 2 + vel.y ^ 2)
    if speed > limit then
      vel.x, vel.y = vel.x / speed * limit, vel.y / speed * limit
    end
  end)

  system("steer by heading", { "Heading", "Velocity" }, function(_, heading, vel, dt)
    heading.angle = (heading.angle + heading.turn * dt) % (2 * pi)
    vel.x, vel.y = cos(heading.angle) * 10, sin(heading.angle) * 10
  end)

  system("turn to face", { "Heading", read "Velocity" }, function(_, heading, vel, dt)
    local turn = atan2(vel.y, vel.x) - heading.angle
    while turn > pi do
      turn = turn - 2 * pi
    end
    while turn < -pi do
      turn = turn + 2 * pi
    end
    heading.angle = heading.angle + clamp(turn, -3 * dt, 3 * dt)
  end)

  system("gravity wells", { read "Position", "Velocity" }, function(_, pos, vel, dt)
    for _, well in ipairs(config.wells) do
      local dx, dy, distance = normalize(well.x - pos.x, well.y - pos.y)
      local pull = well.pull / max(distance * distance, 25) * dt
      vel.x, vel.y = vel.x + dx * pull, vel.y + dy * pull
    end
  end)

  system("spring in substeps", { "Position", "Velocity" }, function(_, pos, vel, dt)
    local x, v, h = pos.x, vel.x, dt / 4
    for _ = 1, 4 do
      v = v + (-40 * (x - 512) - 2 * v) * h
      x = x + v * h
    end
    pos.x, vel.x = x, v
  end)

  system("wander", { "Brain", "Heading" }, function(_, brain, heading)
    brain.seed = brain.seed * 16807 % 2147483647
    heading.turn = brain.seed / 2147483647 * 8 - 4
  end)

  system("return home", { read "Position", "Velocity", via("Home", "Base") }, function(_, pos, vel, home)
    local dx, dy = normalize(home.x - pos.x, home.y - pos.y)
    vel.x, vel.y = dx * home.supply, dy * home.supply
  end)

  system("aim at a target", { read "Position", read "Brain", "Weapon" }, function(_, pos, brain, weapon)
    local base = brain.target and world:get(brain.target, Base)
    weapon.ready = base ~= nil and abs(base.x - pos.x) + abs(base.y - pos.y) < 200
  end)

  system("cooldowns", { "Weapon" }, function(_, weapon, dt)
    weapon.cooldown = max(weapon.cooldown - dt, 0)
    weapon.ready = weapon.cooldown == 0 and weapon.ammo > 0
  end)

  system("ability slots", { "Weapon" }, function(_, weapon, dt)
    local slots = weapon.slots
    for i = 1, #slots do
      slots[i] = slots[i] > dt and slots[i] - dt or 5
    end
  end)

  system("fire and reload", { "Weapon" }, function(_, weapon, dt)
    weapon.cooldown = weapon.cooldown - dt
    if weapon.cooldown > 0 then
      return
    elseif weapon.ammo > 0 then
      weapon.ammo, weapon.cooldown = weapon.ammo - 1, 0.25
    else
      weapon.ammo, weapon.cooldown = 30, 2
    end
  end)

  system("damage over time", { "Health", read "Brain" }, function(_, health, brain, dt)
    local damage = health.poison * 0.5 + (health.burning and 4 or 0)
    health.hp = clamp(health.hp + (1 - damage * (1 - config.units[brain.kind].armor)) * dt, 0, health.max)
  end)

  system("shields absorb", { "Health", optional "Shield" }, function(_, health, shield, dt)
    local damage = 3 * dt
    if shield then
      local absorbed = min(shield.energy, damage)
      shield.energy, damage = shield.energy - absorbed, damage - absorbed
    end
    health.hp = health.hp - damage
  end)

  system("state machine", { "Brain", read "Position", read "Health" }, function(_, brain, pos, health, dt)
    local state, distance = brain.state, abs(pos.x - player.x) + abs(pos.y - player.y)
    brain.timer = brain.timer + dt
    if health.hp < 20 then
      state = FLEE
    elseif state == IDLE and distance < 300 then
      state = CHASE
    elseif state == CHASE then
      state = distance < 40 and ATTACK or distance > 400 and IDLE or CHASE
    elseif brain.timer > 2 then
      state = IDLE
    end
    if state ~= brain.state then
      brain.state, brain.timer = state, 0
    end
  end)

  local behaviours = {
    [IDLE] = function(vel)
      vel.x, vel.y = vel.x * 0.9, vel.y * 0.9
    end,
    [CHASE] = function(vel, pos)
      vel.x, vel.y = normalize(player.x - pos.x, player.y - pos.y)
    end,
    [ATTACK] = function(vel)
      vel.x, vel.y = 0, 0
    end,
    [FLEE] = function(vel, pos)
      vel.x, vel.y = normalize(pos.x - player.x, pos.y - player.y)
    end,
  }
  system("a table of behaviours", { read "Brain", "Velocity", read "Position" }, function(_, brain, vel, pos)
    behaviours[brain.state](vel, pos)
  end)

  system("weather by zone", { read "Brain", "Position", read "Velocity" }, function(_, brain, pos, vel, dt)
    pos.x = pos.x + vel.x * (config.weather[brain.zone] or 0.8) * dt
  end)

  system("animate sprites", { "Sprite" }, function(_, sprite, dt)
    sprite.clock = sprite.clock + dt
    if sprite.clock >= 0.1 then
      sprite.clock, sprite.frame = sprite.clock - 0.1, (sprite.frame + 1) % 6
    end
  end)

  system("fade particles", { read "Life", "Sprite" }, function(_, life, sprite)
    local t = clamp(life.age / life.span, 0, 1)
    sprite.alpha = 1 - t * t * (3 - 2 * t)
  end)

  system("cull and bin", { read "Position", "Sprite" }, function(_, pos, sprite)
    local cell = config.world.cell
    sprite.visible = abs(pos.x - camera.x) < camera.reach and abs(pos.y - camera.y) < camera.reach
    sprite.cell = floor(pos.y / cell) * ceil(config.world.width / cell) + floor(pos.x / cell)
  end)

  system("sprite matrices", { read "Position", read "Heading", "Sprite" }, function(_, pos, heading, sprite)
    local m, c, s = sprite.m, cos(heading.angle), sin(heading.angle)
    m[1], m[2], m[3], m[4], m[5], m[6] = c, s, -s, c, pos.x - camera.x, pos.y - camera.y
  end)

  system("census and bounds", { read "Position", read "Velocity", read "Health" }, function(_, pos, vel, health)
    if health.hp > 0 then
      totals.alive = totals.alive + 1
      totals.energy = totals.energy + 0.5 * (vel.x * vel.x + vel.y * vel.y)
      totals.left, totals.right = min(totals.left, pos.x), max(totals.right, pos.x)
    end
  end)

  system("nearest to the player", { read "Position" }, function(e, pos)
    local distance = (pos.x - player.x) * (pos.x - player.x) + (pos.y - player.y) * (pos.y - player.y)
    if distance < totals.nearest then
      totals.nearest, totals.who = distance, e
    end
  end)

  system("expire", { "Life" }, function(e, life, dt)
    life.age = life.age + dt
    if life.age >= life.span then
      world:destroy(e)
    end
  end)

  system("level up", { "Life" }, function(_, life)
    life.xp = life.xp + 1
    if life.xp >= 100 * life.level * life.level then
      life.level = life.level + 1
      totals.news = ("level %d"):format(life.level)
    end
  end)

  system("fill a spatial hash", { read "Position" }, function(e, pos)
    totals.cells[floor(pos.x / 32) + 32 * floor(pos.y / 32)] = e
  end)

  system("jitter with math.random", { "Position" }, function(_, pos)
    pos.x = pos.x + math.random() - 0.5
  end)

  return systems, totals
end

return gameplay
