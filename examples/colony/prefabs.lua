-- What the colony's units and goods are made of. Under `kin run --watch`, those that exist follow an edit.

---@param world kin.World
return function(world)
  world:prefab("Bread", { Item = { kind = "bread", weight = 0.2, max = 10 } })
  world:prefab("Coin", { Item = { kind = "coin", weight = 0.01, max = 100 } })
  world:prefab("Pick", { Item = { kind = "pick", weight = 3 }, Weapon = { damage = 4 } })
  world:prefab("Pouch", { Item = { kind = "pouch", weight = 0.1 }, Container = { capacity = 2 } })
  world:prefab("Backpack", { Item = { kind = "backpack", weight = 1 }, Container = { capacity = 8 } })
  world:prefab("Building", { Position = {}, Sprite = { frame = 5 }, Container = { capacity = 50 } })

  local pouch = { Pouch = true, Contents = { { Coin = true, Item = { count = 12 } } } }
  local backpack = { { Backpack = true, Contents = { { Bread = true, Item = { count = 3 } }, pouch } }, slot = "back" }
  local pick = { { Pick = true }, slot = "hand" }

  world:prefab("Unit", {
    Position = {},
    Velocity = {},
    Health = { hp = 100, max = 100 },
    Stats = { speed = 20, damage = 5 },
    Bonus = {},
    Sprite = { frame = 1 },
  })
  world:prefab("Colonist", { Needs = { mood = 0.5 }, Brain = {}, Contents = { backpack } }, { extends = "Unit" })
  world:prefab("Miner", {
    Stats = { speed = 15 },
    Sprite = { frame = 2 },
    Contents = { backpack, pick },
  }, { extends = "Colonist" })
  world:prefab("Raider", {
    Health = { hp = 60, max = 60 },
    Stats = { speed = 27, damage = 9 },
    Sprite = { frame = 3 },
  }, { extends = "Unit" })
  world:prefab("Chief", {
    Health = { hp = 200, max = 200 },
    Sprite = { frame = 4 },
    Contents = { pick },
  }, { extends = "Raider" })
end
