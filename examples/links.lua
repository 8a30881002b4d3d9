-- A cookbook of the six link patterns. Each is set up twice, with hooks and with a declaration, and behaves the same.
-- Run it with `kin run examples/links.lua`.
local kin = require "kin"

---Sets up the patterns with hooks, which run in Lua and can do anything.
---@param world kin.World
local function with_hooks(world)
  ---Returns hooks that keep the target's single link `inverse` pointing back.
  local function keeping_link(inverse)
    return {
      on_add = function(e, target)
        world:try_add_link(target, inverse, e)
      end,
      on_delete = function(e, target)
        world:try_delete_link(target, inverse, e)
      end,
    }
  end

  ---Returns hooks that keep the target's list `inverse` pointing back.
  local function keeping_list(inverse)
    return {
      on_add = function(e, target)
        world:try_add_item(target, inverse, e)
      end,
      on_delete = function(e, target)
        world:try_delete_item(target, inverse, e)
      end,
    }
  end

  -- A one-way link has no other side, but a hook on its target can remove the link when the target is destroyed.
  world:object("Name", {
    on_delete = function(e)
      for _, link in ipairs { "Follows", "Targets" } do
        for _, source in ipairs(world:sources(e, link)) do
          world:unrelate(source, link, e)
        end
      end
    end,
  })
  world:link("Follows")
  world:links("Targets")

  world:link("MarriedTo", keeping_link("MarriedTo"))

  world:link("Mount", keeping_link("Rider"))
  world:link("Rider", keeping_link("Mount"))

  local children = keeping_link("Parent")
  function children.copy_to(e, other, child)
    local _, copy = world:try_clone(child)
    if copy then
      world:relate(other, "Children", copy)
    end
  end
  world:link("Parent", keeping_list("Children"))
  world:links("Children", children)

  world:links("Memberships", keeping_list("Members"))
  world:links("Members", keeping_list("Memberships"))
end

---Sets up the patterns with declared rules, which kin enforces without calling Lua.
---@param world kin.World
local function with_declarations(world)
  world:object("Name")
  world:link("Follows", { on_target_destroyed = "unlink" })
  world:links("Targets", { on_target_destroyed = "unlink" })

  world:link("MarriedTo", { inverse = "MarriedTo" })

  world:link("Mount", { inverse = "Rider" })
  world:link("Rider")

  world:link("Parent", { inverse = "Children", acyclic = true, clone = "drop" })
  world:links("Children", { clone = "deep" })

  world:links("Memberships", { inverse = "Members" })
  world:links("Members")
end

---@param world kin.World
local function cook(world)
  local function named(name, values)
    values = values or {}
    values.Name = name
    return world:spawn(values)
  end

  local function names(entities)
    local list = {}
    for i, e in ipairs(entities) do
      list[i] = world:get(e, "Name") or "a ghost"
    end
    return #list > 0 and table.concat(list, ", ") or "nobody"
  end

  local function show(event, e, link)
    print(("  %-34s %s.%s = %s"):format(event, world:get(e, "Name"), link, names(world:targets(e, link))))
  end

  print("One-way link")
  local fox = named("Fox")
  local hound = named("Hound", { Follows = fox })
  show("Hound follows Fox", hound, "Follows")
  world:destroy(fox)
  show("Fox is destroyed", hound, "Follows")

  print("Symmetric pair")
  local ann, bob, cal = named("Ann"), named("Bob"), named("Cal")
  world:set(ann, "MarriedTo", bob)
  show("Ann marries Bob", bob, "MarriedTo")
  world:set(ann, "MarriedTo", cal)
  show("Ann marries Cal", bob, "MarriedTo")

  print("Mount and rider")
  local horse = named("Horse")
  world:set(ann, "Mount", horse)
  show("Ann mounts Horse", horse, "Rider")
  world:set(bob, "Mount", horse)
  show("Bob mounts Horse", ann, "Mount")

  print("Parent and children")
  local ship = named("Ship")
  local mast = named("Mast", { Parent = ship })
  named("Sail", { Parent = mast })
  world:get(ship, "Children"):add(named("Rudder"))
  show("Ship is built", ship, "Children")
  local twin = world:clone(ship, { Name = "Twin" })
  local roots = world:query(kin.linked("Children"), kin.none("Parent"))
  print(("  %-34s the roots are %s"):format("Ship is cloned with all its parts", names(roots:ids())))
  world:deep_destroy(ship, "Children")
  print(("  %-34s below Twin are %s"):format("Ship is destroyed with its parts", names(world:walk(twin, "Children"))))

  print("One-way list")
  local archer = named("Archer", { Targets = { cal, ann } })
  local targets = world:get(archer, "Targets")
  targets:add(hound, bob)
  show("Archer adds two targets", archer, "Targets")
  targets:sort(function(a, b)
    return world:get(a, "Name") < world:get(b, "Name")
  end)
  show("and sorts them by name", archer, "Targets")
  targets:remove_first_swap()
  show("and swap-removes the first", archer, "Targets")
  world:destroy(hound)
  show("Hound is destroyed", archer, "Targets")

  print("Many to many")
  local choir, guild = named("Choir", { Members = { ann, bob } }), named("Guild")
  world:relate(ann, "Memberships", guild)
  show("Ann sings, and joins Guild", ann, "Memberships")
  world:destroy(ann)
  show("Ann is destroyed", choir, "Members")

  assert(world:validate())
end

---@param world kin.World
return function(world)
  world:once("cook", function()
    for _, style in ipairs { { "With hooks", with_hooks }, { "With declarations", with_declarations } } do
      print(("== %s =="):format(style[1]))
      local kitchen = kin.world()
      style[2](kitchen)
      cook(kitchen)
      kitchen:close()
    end
    world:quit()
  end)
end
