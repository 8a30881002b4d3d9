return {
  unit = {
    Position = {},
    Velocity = {},
    Health = { hp = 100, max = 100 },
    Stats = { speed = 20, damage = 5 },
    Sprite = { frame = 1 },
    Unit = true,
  },
  colonist = {
    extends = "unit",
    Needs = { hunger = 0, mood = 0.5 },
    Brain = { state = "idle" },
    items = {
      {
        "backpack",
        slot = "back",
        items = { { "bread", count = 3 }, { "pouch", items = { { "coin", count = 12 } } } },
      },
    },
  },
  miner = {
    extends = "colonist",
    Stats = { speed = 15 },
    Sprite = { frame = 2 },
    items = { { "pick", slot = "hand" } },
  },
  raider = {
    extends = "unit",
    Health = { hp = 60, max = 60 },
    Stats = { speed = 27, damage = 9 },
    Sprite = { frame = 3 },
  },
  raider_chief = {
    extends = "raider",
    Health = { hp = 200, max = 200 },
    Sprite = { frame = 4 },
    items = { { "pick", slot = "hand" } },
  },
  building = { Position = {}, Sprite = { frame = 5 }, Building = true, Container = { capacity = 50 } },
  item = { Item = { count = 1, weight = 1 } },
  bread = { extends = "item", Item = { weight = 0.2, max = 10 } },
  coin = { extends = "item", Item = { weight = 0.01, max = 100 } },
  pick = { extends = "item", Item = { weight = 3 }, Weapon = { damage = 4 } },
  backpack = { extends = "item", Container = { capacity = 8 } },
  pouch = { extends = "item", Item = { weight = 0.1 }, Container = { capacity = 2 } },
}
