-- A small game with specs of its own: run `busted` in this folder.
return function(world)
  local Purse = world:component("Purse", { gold = "i32" })
  world:tag("Outcast")

  world:links("Members", { inverse = "Guild" })
  local Guild = world:link("Guild", {
    on_delete = function(e, guild, reason)
      if reason == "removed" then
        world:add(e, "Outcast")
      end
    end,
  })

  -- Once a day each member pays a coin to the guild, or is thrown out.
  world:system("dues", {
    every = 24,
    query = { Purse, Guild },
    each = function(e, purse, guild)
      if purse.gold == 0 then
        world:remove(e, Guild)
        return
      end
      local treasury = world:add(guild, Purse)
      purse.gold, treasury.gold = purse.gold - 1, treasury.gold + 1
    end,
  })
end
