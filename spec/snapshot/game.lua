-- A script with every kind of type and of saved state. The format 1 fixture was saved from it, so it must not change.
return function(world)
  local Body = world:component("Body", {
    x = "f32",
    mass = "f64",
    i8 = "i8",
    i16 = "i16",
    i32 = "i32",
    i64 = "i64",
    u8 = "u8",
    u16 = "u16",
    u32 = "u32",
    awake = "bool",
    near = "entity",
    name = "string",
    extra = "any",
    axis = "f32[3]",
  }, { guid = "body-1", version = 3 })
  local Age = world:component("Age", { frames = "i32", distance = "f64" })
  world:tag("Hero")
  world:object("Notes")
  world:buffer("Path", { step = "u8", label = "string" })
  world:link("Parent", { inverse = "Children", on_target_destroyed = "destroy", acyclic = true })
  world:links("Children", { ordered = true })
  world:link("Sees")
  world:links("Holds", { owns = true })
  local Born = world:event("Born", { who = "entity", word = "string" })
  local births = world:receiver(Born, "births")

  world:once("populate", function()
    local shared = { "shared", 2, 0.5, true }
    local notes = { list = shared, again = shared, [false] = -7, [2.5] = "\0\255" }
    notes.self = notes
    local hero = world:spawn { Hero = true, Notes = notes, Path = { { step = 1, label = "a" }, { step = 2 } } }
    local child = world:spawn { Parent = hero, Path = {} }
    world:set(child, Body, {
      x = 1.5,
      mass = 0.1,
      i8 = -128,
      i16 = -32768,
      i32 = -2147483648,
      i64 = -9007199254740992,
      u8 = 255,
      u16 = 65535,
      u32 = 4294967295,
      awake = true,
      near = hero,
      name = "Zoë",
      extra = shared,
      axis = { 0, -1, 2 },
    })
    local gone = world:spawn()
    world:set(hero, "Sees", gone)
    world:destroy(gone)
    world:spawn({ Parent = hero }, { cluster = 4 })
    world:set_resource("heard", { count = 0 }, { save = true })
  end)

  world:system("breed", {
    init = function(self)
      self.saved.seed = 1
    end,
    update = function(self)
      self.saved.seed = self.saved.seed * 48271 % 2147483647
      local living = world:query(Age):ids()
      local pick = living[self.saved.seed % (#living + 1)]
      if pick and self.saved.seed % 7 == 0 then
        world:destroy(pick)
      else
        world:send(Born, { who = world:spawn { Age = {}, Parent = pick }, word = "hello" })
      end
    end,
  })

  world:system("age", {
    query = { Age },
    fixed = 0.04,
    each = function(_, age, dt)
      age.frames = age.frames + 1
      age.distance = age.distance + age.frames * dt
    end,
  })

  world:system("listen", {
    every = 0.45,
    update = function()
      local heard = world:resource("heard")
      heard.count = heard.count + births:read_all(function(birth)
        heard.last = birth.who
      end)
    end,
  })
end
