-- Sixty years in a village of 100,000 entities, at a season each frame. It uses all six link patterns.
-- Run it with `./dev run`. To edit it while it runs, raise YEARS and use `./dev run --watch`.
local chance = require "chance"
local chronicle = require "chronicle"
local kin = require "kin"

local SEASON, YEARS, ADULT = 0.25, 60, 18
local GUILDS = { "Bakers", "Beekeepers", "Brewers", "Fiddlers", "Masons", "Millers", "Smiths", "Weavers" }

---@param world kin.World
return function(world)
  local tally = world:resource("tally", { births = 0, deaths = 0, weddings = 0, widowed = 0 })

  -- Components are typed fields, which the core stores in columns.

  local Position = world:component("Position", { x = "f32", y = "f32" })
  local Velocity = world:component("Velocity", { x = "f32", y = "f32" })
  local House = world:component("House", { x = "f32", y = "f32" })
  local Life = world:component("Life", { age = "f32", span = "f32" })
  local Family = world:component("Family", { next_birth = "f32", still_wanted = "u8" })
  local Villager = world:component("Villager", { name = "string" })
  local Guild = world:component("Guild", { name = "string" })
  local Child, Single = world:tag("Child"), world:tag("Single")

  -- Links can be declared. kin then keeps both sides in step, and unlinks them when either entity is destroyed.

  local Home = world:link("Home") -- one way
  local Admires = world:links("Admires", { on_target_destroyed = "unlink" }) -- a one-way list
  local Parent = world:link("Parent", { inverse = "Children", acyclic = true }) -- parent and children
  world:links("Children", { ordered = true })
  local MemberOf = world:links("MemberOf", { inverse = "Members" }) -- many to many
  world:links("Members")

  -- Links can also be kept in step by hooks, which may do anything else besides.

  local MarriedTo = world:link("MarriedTo", { -- a symmetric pair
    on_add = function(e, spouse)
      world:try_add_link(spouse, "MarriedTo", e)
    end,
    on_delete = function(e, spouse, reason)
      world:try_delete_link(spouse, "MarriedTo", e)
      if reason == "destroyed" then
        tally.widowed = tally.widowed + 1
      end
    end,
  })

  local function mirrored_by(other_side)
    return {
      on_add = function(e, target)
        world:try_add_link(target, other_side, e)
      end,
      on_delete = function(e, target)
        world:try_delete_link(target, other_side, e)
      end,
    }
  end
  world:link("Mount", mirrored_by "Rider") -- mount and rider
  world:link("Rider", mirrored_by "Mount")

  -- These functions carry out the events of a villager's life.

  local function new_villager(age, home, parent)
    local house = world:get(home, House)
    return world:spawn {
      Villager = { name = chance.name() },
      Life = { age = age, span = chance.between(math.max(age, 62), 90) },
      Position = { x = house.x, y = house.y },
      Velocity = { x = chance.between(-1, 1), y = chance.between(-1, 1) },
      Home = home,
      Parent = parent,
    }
  end

  local guilds = world:query(kin.all(Guild))

  local function take_up_trades(e)
    for _ = 1, chance.integer(1, 2) do
      world:relate(e, MemberOf, chance.pick(guilds:ids()))
    end
  end

  local function marry(e, spouse)
    world:set(e, MarriedTo, spouse)
    world:set(spouse, Home, world:get(e, Home))
    world:set(spouse, Position, world:get(e, Position))
    if world:get(e, Life.age) < 26 then
      world:set(e, Family, { next_birth = chance.between(1, 5), still_wanted = chance.integer(1, 3) })
    end
    if chance.integer(1, 4) == 1 then -- a wedding present
      world:spawn { Life = { span = chance.between(15, 30) }, Rider = spouse }
    end
  end

  -- Systems are ordinary Lua. kin compiles these to vector code over the columns.

  world:system("stay near home", {
    query = { Velocity, kin.read(Position), kin.via(Home, House) },
    each = function(e, velocity, position, house)
      velocity.x = velocity.x + (house.x - position.x) * SEASON
      velocity.y = velocity.y + (house.y - position.y) * SEASON
    end,
  })

  world:system("stroll", {
    query = { Position, kin.read(Velocity) },
    each = function(e, position, velocity)
      position.x = position.x + velocity.x * SEASON
      position.y = position.y + velocity.y * SEASON
    end,
  })

  world:system("age", {
    query = { Life },
    each = function(e, life)
      life.age = life.age + SEASON
    end,
  })

  -- These systems stay fast too: only the few entities whose branch changes the world leave the vector code.

  world:system("come of age", {
    query = { kin.read(Life), kin.all(Child) },
    each = function(e, life)
      if life.age >= ADULT then
        world:remove(e, Child)
        world:add(e, Single)
        take_up_trades(e)
      end
    end,
  })

  world:system("have children", {
    query = { Family, kin.all(MarriedTo) },
    each = function(e, family)
      family.next_birth = family.next_birth - SEASON
      if family.next_birth <= 0 then
        world:add(new_villager(0, world:get(e, Home), e), Child)
        tally.births = tally.births + 1
        family.next_birth, family.still_wanted = chance.between(1, 5), family.still_wanted - 1
        if family.still_wanted == 0 then
          world:remove(e, Family)
        end
      end
    end,
  })

  world:system("pass away", {
    query = { kin.read(Life) },
    each = function(e, life)
      if life.age >= life.span then
        tally.deaths = tally.deaths + (world:has(e, Villager) and 1 or 0)
        world:destroy(e) -- this also unlinks the spouse, horse, children, guilds and admirers
      end
    end,
  })

  -- Any change is allowed in the middle of a query. Whoever gets married here is not visited afterwards.

  world:system("court", {
    query = { kin.all(Single) },
    update = function(self)
      local singles = self.query:ids()
      for e in self.query:iter() do
        local other, parent = chance.pick(singles), world:get(e, Parent)
        if other ~= e and not (parent and world:related(other, Parent, parent)) then
          world:relate(e, Admires, other)
        end
        local admired = world:targets(e, Admires)
        local sweetheart = #admired >= 2 and chance.pick(admired)
        if sweetheart and world:has(sweetheart, Single) then
          marry(e, sweetheart)
          tally.weddings = tally.weddings + 1
          for _, newlywed in ipairs { e, sweetheart } do
            world:remove(newlywed, Single)
            world:remove(newlywed, Admires)
          end
        end
      end
    end,
  })

  world:system("chronicle", {
    phase = "post_update",
    update = function(self)
      local year = (self.saved.year or 0) + SEASON
      self.saved.year = year
      if year % 10 == 0 then
        chronicle.decade(world, year, tally)
      end
      if year >= YEARS then
        chronicle.epilogue(world)
        world:quit()
      end
    end,
  })

  -- A script's body only declares, so that it can be run again. Spawning goes in a block that runs only once.

  world:once("found the village", function()
    chance.seed(1066)
    for _, name in ipairs(GUILDS) do
      world:spawn { Guild = { name = name } }
    end
    local size = world:resource("size", 100000)
    while world:count() < size do
      local home = world:spawn { House = { x = chance.between(0, 1000), y = chance.between(0, 1000) } }
      local age = chance.between(ADULT, 76)
      local settler, spouse = new_villager(age, home), new_villager(age, home)
      take_up_trades(settler)
      take_up_trades(spouse)
      marry(settler, spouse)
      for _ = 1, age > 24 and age < 24 + ADULT and 2 or 0 do
        world:add(new_villager(chance.between(0, ADULT), home, settler), Child)
      end
    end
    chronicle.prologue(world)
  end)
end
