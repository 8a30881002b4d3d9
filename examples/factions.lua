-- Three factions meet at a market. People hold opinions of each other, and carry goods in slots.
-- Run it with `kin run examples/factions.lua`.
local kin = require "kin"

---@param world kin.World
return function(world)
  local Name = world:component("Name", { text = "string" }, { label = "text" })
  local Hungry, Food = world:tag("Hungry"), world:tag("Food")

  local Likes = world:links("Likes", { fields = { value = "f32" }, on_target_destroyed = "unlink" })
  local Faction = world:link("Faction", { inverse = "Members" })
  world:links("Members")
  local AlliedWith = world:links("AlliedWith", { inverse = "AlliedWith", fields = { trust = "f32" } })

  -- A person carries at most three things. The slot is a fact about the pair, so it lies on the link.
  local Carries = world:links("Carries", {
    inverse = "CarriedBy",
    owns = true,
    max = 3,
    fields = { slot = { "pack", "hand", "belt" } },
  })
  world:link("CarriedBy")

  local other, ours, theirs, item = kin.var "other", kin.var "ours", kin.var "theirs", kin.var "item"

  ---@param e kin.Entity
  ---@return string
  local function name(e)
    return world:get(e, Name.text)
  end

  world:system("forget", {
    query = { kin.edge(Likes) },
    each = function(_, like)
      like.value = like.value * 0.75
    end,
  })

  -- People warm to those whose faction is allied with their own, by the trust between the factions.
  world:system("fraternise", {
    query = {
      kin.edge(Likes, other),
      kin.target(Faction, ours),
      kin.on(other, kin.target(Faction, theirs)),
      kin.on(ours, kin.edge(AlliedWith, theirs)),
    },
    each = function(_, like, pact)
      like.value = like.value + pact.trust
    end,
  })

  -- A row stops matching once its food is gone or its friend is fed, so nothing is given twice.
  world:system("share", {
    query = {
      other,
      item,
      kin.read(kin.edge(Likes, other)),
      kin.on(other, kin.all(Hungry)),
      kin.read(kin.edge(Carries, item)),
      kin.on(item, kin.all(Food)),
    },
    each = function(giver, friend, food, like, carried)
      if like.value < 1 then
        return
      end
      local offer = ("%s offers %s the %s from the %s"):format(name(giver), name(friend), name(food), carried.slot)
      -- A full inventory refuses the link, and the food then stays with the giver.
      if world:relate(friend, Carries, food, { slot = "hand" }) then
        print(offer .. ".")
        world:remove(friend, Hungry)
        world:relate(friend, Likes, giver, { value = 2 })
      else
        print(offer .. ", but there is no room for it.")
      end
    end,
  })

  world:system("report", {
    update = function(self)
      self.days = (self.days or 0) + 1
      if self.days < 3 then
        return
      end
      for e, liked, like in world:query(other, kin.edge(Likes, other)):iter() do
        print(("%s likes %s by %.2f"):format(name(e), name(liked), like.value))
      end
      local is_liked = kin.on(other, kin.target(Likes, kin.this))
      for e in world:query(kin.all(Faction), kin.none(is_liked)):iter() do
        print("Nobody likes " .. name(e))
      end
      world:quit()
    end,
  })

  world:once("market", function()
    ---@param text string
    ---@param values? kin.Values
    ---@return kin.Entity
    local function spawn(text, values)
      values = values or {}
      values.Name = { text = text }
      return world:spawn(values)
    end
    local hill, river, marsh = spawn "Hill", spawn "River", spawn "Marsh"
    world:relate(hill, AlliedWith, river, { trust = 0.5 })

    local bread, cheese = spawn("bread", { Food = true }), spawn("cheese", { Food = true })
    local ada = spawn("Ada", { Faction = hill, Carries = { { bread, slot = "belt" }, cheese } })
    local bram = spawn("Bram", { Faction = river, Hungry = true })
    local load = { spawn "net", spawn "oar", spawn "rope" }
    local cora = spawn("Cora", { Faction = river, Hungry = true, Carries = load })
    local dirk = spawn("Dirk", { Faction = marsh, Hungry = true })
    local elsa = spawn("Elsa", { Faction = marsh })
    world:set(ada, Likes, { { bram, value = 0.5 }, cora, { dirk, value = 1 } })
    world:relate(elsa, Likes, dirk, { value = 1 })
  end)
end
