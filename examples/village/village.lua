-- Sixty years in a village of 100,000 entities, at a season each frame. It uses all six link patterns.
-- Run it with `./dev run`, and add `--seed N` for another history. To edit it live, raise YEARS and add `--watch`.
local chronicle = require "chronicle"
local kin = require "kin"
local names = require "names"

local SEASON, YEARS, ADULT = 0.25, 60, 18
local GUILDS = { "Bakers", "Beekeepers", "Brewers", "Fiddlers", "Masons", "Millers", "Smiths", "Weavers" }

---@param world kin.World
return function(world)
  world:resource("tally", { births = 0, deaths = 0, weddings = 0, widowed = 0 }, { save = true })

  local function note(event)
    local tally = world:resource("tally")
    tally[event] = tally[event] + 1
  end

  local function between(low, high)
    return low + (high - low) * world:random()
  end

  local function pick(list)
    return list[world:random(#list)]
  end

  -- Components are typed fields, which the core stores in columns.

  local Position = world:component("Position", { x = "f32", y = "f32" })
  local Velocity = world:component("Velocity", { x = "f32", y = "f32" })
  local House = world:component("House", { x = "f32", y = "f32" })
  local Life = world:component("Life", { age = "f32", span = "f32" })
  local Family = world:component("Family", { next_birth = "f32", still_wanted = "u8" })
  local Villager = world:component("Villager", { name = "string" }, { label = "name" })
  local Guild = world:component("Guild", { name = "string" }, { label = "name" })
  local Child, Single = world:tag("Child"), world:tag("Single")

  -- kin keeps both sides of a link in step, and unlinks them when either entity is destroyed.

  local Home = world:link("Home") -- one way
  local Admires = world:links("Admires", { on_target_destroyed = "unlink" }) -- a one-way list
  local MarriedTo = world:link("MarriedTo", { -- a symmetric pair
    inverse = "MarriedTo",
    before_destroy = function()
      note "widowed"
    end,
  })
  world:link("Mount", { inverse = "Rider" }) -- one to one
  world:link("Rider")
  local Parent = world:link("Parent", { inverse = "Children", acyclic = true }) -- one to many
  world:links("Children", { ordered = true })
  local MemberOf = world:links("MemberOf", { -- many to many, with data on each link
    inverse = "Members",
    fields = { rank = { "apprentice", "master" } },
  })
  world:links("Members")

  -- These functions carry out the events of a villager's life.

  local function new_villager(age, home, parent)
    return world:spawn {
      Villager = { name = pick(names) },
      Life = { age = age, span = between(math.max(age, 62), 90) },
      Position = kin.copy(world:get(home, House)),
      Velocity = { x = between(-1, 1), y = between(-1, 1) },
      Home = home,
      Parent = parent,
    }
  end

  local function take_up_trades(e)
    for _ = 1, world:random(2) do
      local guild = assert(world:find(Guild.name, pick(GUILDS)))
      world:relate(e, MemberOf, guild, { rank = world:random(5) == 1 and "master" or "apprentice" })
    end
  end

  local function marry(e, spouse)
    world:set(e, MarriedTo, spouse)
    world:set(spouse, Home, world:get(e, Home))
    world:set(spouse, Position, world:get(e, Position))
    if world:get(e, Life.age) < 26 then
      world:set(e, Family, { next_birth = between(1, 5), still_wanted = world:random(3) })
    end
    if world:random(4) == 1 then -- a wedding present
      world:spawn { Life = { span = between(15, 30) }, Rider = spouse }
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
        note "births"
        family.next_birth, family.still_wanted = between(1, 5), family.still_wanted - 1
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
        if world:has(e, Villager) then
          note "deaths"
        end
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
        local other, parent = pick(singles), world:get(e, Parent)
        if other ~= e and not (parent and world:related(other, Parent, parent)) then
          world:relate(e, Admires, other)
        end
        local admired = world:targets(e, Admires)
        local sweetheart = #admired >= 2 and pick(admired)
        if sweetheart and world:has(sweetheart, Single) then
          marry(e, sweetheart)
          note "weddings"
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
        chronicle.decade(world, year)
      end
      if year >= YEARS then
        chronicle.epilogue(world)
        world:quit()
      end
    end,
  })

  -- A script's body only declares, so that it can be run again. Spawning goes in a block that runs only once.

  world:once("found the village", function()
    for _, name in ipairs(GUILDS) do
      world:spawn { Guild = { name = name } }
    end
    local size = world:resource("size", 100000)
    while world:count() < size do
      local home = world:spawn { House = { x = between(0, 1000), y = between(0, 1000) } }
      local age = between(ADULT, 76)
      local settler, spouse = new_villager(age, home), new_villager(age, home)
      take_up_trades(settler)
      take_up_trades(spouse)
      marry(settler, spouse)
      for _ = 1, age > 24 and age < 24 + ADULT and 2 or 0 do
        world:add(new_villager(between(0, ADULT), home, settler), Child)
      end
    end
    chronicle.prologue(world)
  end)
end
