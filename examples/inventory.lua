-- An inventory: items belong to whatever holds them, die with it, and come back from a saved game.
-- Run it with `kin run examples/inventory.lua`.

---@param world kin.World
return function(world)
  local Name = world:component("Name", { text = "string" })
  local Stack = world:component("Stack", { count = "u16", weight = "f32" }, { defaults = { count = 1 } })
  local Hero = world:tag("Hero")

  -- A bag is an item that holds items. `acyclic` keeps it from being put inside itself.
  local Holds = world:links("Holds", { inverse = "HeldBy", owns = true, ordered = true, acyclic = true })
  local HeldBy = world:link("HeldBy")
  local Wields = world:link("Wields", { on_target_destroyed = "unlink" })

  local function item(name, stack, holder)
    return world:spawn { Name = { text = name }, Stack = stack, HeldBy = holder }
  end

  local function contents(holder)
    local parts = {}
    for i, e in world:get(holder, Holds):iter() do
      local count = world:get(e, Stack.count)
      parts[i] = (count > 1 and count .. " " or "") .. world:get(e, Name.text)
      if world:has(e, Holds) then
        parts[i] = ("%s (%s)"):format(parts[i], contents(e))
      end
    end
    return table.concat(parts, ", ")
  end

  local function show(event)
    local hero = world:singleton(Hero)
    local weight = 0
    for _, e in ipairs(world:walk(hero, Holds)) do
      local stack = world:get(e, Stack)
      weight = weight + stack.count * stack.weight
    end
    local weapon = world:get(hero, Wields)
    print(event)
    print(("  carries %s: %.1f kg"):format(contents(hero), weight))
    print(("  wields %s"):format(weapon and world:get(weapon, Name.text) or "nothing"))
  end

  world:once("story", function()
    local hero = world:spawn { Hero = true }
    local chest = world:spawn { Name = { text = "chest" } }
    local sword = item("sword", { weight = 3 }, chest)
    local bag = item("bag", { weight = 0.5 }, hero)
    local purse = item("purse", { weight = 0.1 }, bag)
    item("coins", { count = 40, weight = 0.01 }, purse)
    item("apples", { count = 5, weight = 0.2 }, bag)
    item("lantern", { weight = 1 }, hero)

    world:set(sword, HeldBy, hero) -- this also takes it out of the chest
    world:set(hero, Wields, sword)
    show("The hero takes a sword from a chest, and saves the game.")
    local saved = world:save() -- world:save_file(path) would write it to disk

    local fits = pcall(world.set, world, bag, HeldBy, purse)
    print(fits and "The bag goes into its own purse." or "The bag will not go into its own purse.")

    local before = world:count()
    world:destroy(bag)
    world:destroy(sword)
    show(("A dragon burns the bag and the sword: %d items are gone."):format(before - world:count()))

    assert(world:load(saved))
    show("The hero loads the game.")
    world:quit()
  end)
end
