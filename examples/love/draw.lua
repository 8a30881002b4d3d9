-- Drawing, as systems of the phase "draw". The types are named as strings, since other scripts declare them.
local kin = require "kin"

local graphics = love.graphics

local BANNERS = { { 1, 0.42, 0.42 }, { 0.35, 0.75, 1 }, { 1, 0.8, 0.3 }, { 0.5, 0.9, 0.5 } }
local STRAY, HORSE, INK = { 0.6, 0.63, 0.68 }, { 0.62, 0.42, 0.26 }, { 0.8, 0.83, 0.88 }

---@param colour number[]
---@param alpha number?
local function use(colour, alpha)
  graphics.setColor(colour[1], colour[2], colour[3], alpha or 1)
end

---@param world kin.World
return function(world)
  local Position = kin.read("Position")

  local function draw(name, query, each)
    world:system("draw " .. name, { phase = "draw", query = query, each = each })
  end

  local function colour_of(e)
    local captain = world:get(world:get(e, "Leader") or e, "Captain")
    return captain and BANNERS[(captain.banner - 1) % #BANNERS + 1] or STRAY
  end

  world:system("draw the ground", {
    phase = "draw",
    update = function()
      graphics.clear(0.1, 0.13, 0.14)
      graphics.setColor(0.05, 0.06, 0.1)
      graphics.rectangle("fill", 660, 0, 300, 540)
      use(INK)
      graphics.print("Links: thick for Follows, thin for Leader. Horses go with their Rider.", 12, 10)
      graphics.print("Left click: recruit.   Right click: remove.   Edit a script and save it.", 12, 516)
      graphics.print("Nested transforms", 672, 10)
    end,
  })

  for _, link in ipairs { { "Leader", width = 1, alpha = 0.3 }, { "Follows", width = 3, alpha = 0.7 } } do
    draw(link[1], { Position, kin.via(link[1], "Position") }, function(e, from, to)
      use(colour_of(e), link.alpha)
      graphics.setLineWidth(link.width)
      graphics.line(from.x, from.y, to.x, to.y)
    end)
  end

  draw("horses", { Position, kin.all("Horse") }, function(e, at)
    use(HORSE)
    graphics.ellipse("fill", at.x, at.y, 10, 4.5)
    graphics.setLineWidth(2)
    graphics.line(at.x - 7, at.y + 9, at.x - 6, at.y, at.x + 6, at.y, at.x + 7, at.y + 9)
    graphics.polygon("fill", at.x + 5, at.y, at.x + 9, at.y - 10, at.x + 16, at.y - 5, at.x + 10, at.y + 1)
  end)

  draw("soldiers", { Position, kin.all("Soldier") }, function(e, at)
    use(colour_of(e))
    graphics.circle("fill", at.x, at.y, 5.5, 16)
  end)

  draw("captains", { Position, kin.all("Captain") }, function(e, at)
    use(colour_of(e))
    graphics.circle("fill", at.x, at.y, 8, 20)
    graphics.setLineWidth(1.5)
    graphics.line(at.x, at.y, at.x, at.y - 26)
    graphics.polygon("fill", at.x, at.y - 26, at.x + 15, at.y - 21, at.x, at.y - 16)
  end)

  -- A body's parent is its arm, whose position is the centre of the body's orbit.
  draw(
    "orbits",
    { kin.read("LocalToWorld"), kin.via("Parent", "LocalToWorld"), kin.all("Body") },
    function(e, body, arm)
      local x, y, centre_x, centre_y = body.m[13], body.m[14], arm.m[13], arm.m[14]
      use(INK, 0.2)
      graphics.setLineWidth(1)
      graphics.circle("line", centre_x, centre_y, math.sqrt((x - centre_x) ^ 2 + (y - centre_y) ^ 2), 64)
      graphics.line(centre_x, centre_y, x, y)
    end
  )

  draw("bodies", { kin.read("LocalToWorld"), kin.read("Body") }, function(e, placed, body)
    use(body.colour)
    graphics.circle("fill", placed.m[13], placed.m[14], body.radius, 32)
  end)
end
