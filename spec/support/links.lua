-- The six link patterns, with their two-sided types either written as hooks or declared.
local links = {}

links.TYPES = {
  { name = "FollowTarget", kind = "link" },
  { name = "Targets", kind = "links" },
  { name = "MarriedTo", kind = "link", inverse = "MarriedTo" },
  { name = "Mount", kind = "link", inverse = "Rider" },
  { name = "Rider", kind = "link", inverse = "Mount" },
  { name = "Parent", kind = "link", inverse = "Children" },
  { name = "Children", kind = "links", inverse = "Parent" },
  { name = "Memberships", kind = "links", inverse = "Owners" },
  { name = "Owners", kind = "links", inverse = "Memberships" },
}

links.STYLES = { "hooks", "declared" }

local kinds = {}
for _, type in ipairs(links.TYPES) do
  kinds[type.name] = type.kind
end

local function hooks(world, type, on_hook)
  local suffix = kinds[type.inverse] == "link" and "link" or "item"
  local add, delete = "try_add_" .. suffix, "try_delete_" .. suffix
  return {
    on_add = function(e, target)
      on_hook("on_add", type.name, e, target)
      world[add](world, target, type.inverse, e)
    end,
    on_delete = function(e, target)
      on_hook("on_delete", type.name, e, target)
      world[delete](world, target, type.inverse, e)
    end,
  }
end

-- `style` is one of STYLES. Hooks first call `on_hook(event, name, e, target)`, if it is given.
function links.declare(world, style, on_hook)
  for _, type in ipairs(links.TYPES) do
    local options
    if type.inverse then
      options = style == "hooks" and hooks(world, type, on_hook or function() end) or { inverse = type.inverse }
    end
    world[type.kind](world, type.name, options)
  end
  return world
end

return links
