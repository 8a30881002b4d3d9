-- Drawing, as systems of the phase "draw". Other scripts declare the types, so this one goes by their names.
local kin = require "kin"

local graphics = love.graphics

local HORSE, INK = { 0.62, 0.42, 0.26 }, { 0.8, 0.83, 0.88 }
-- `gather` gives an enum as its position from 0, so BANNERS and SHAPES are in the order of Look's names.
local BANNERS = { [0] = { 0.6, 0.63, 0.68 }, { 1, 0.42, 0.42 }, { 0.35, 0.75, 1 }, { 1, 0.8, 0.3 }, { 0.5, 0.9, 0.5 } }

---@param colour number[]
---@param alpha number?
local function use(colour, alpha)
  graphics.setColor(colour[1], colour[2], colour[3], alpha or 1)
end

---@param x number
---@param y number
local function horse(x, y)
  use(HORSE)
  graphics.ellipse("fill", x, y, 10, 4.5)
  graphics.line(x - 7, y + 9, x - 6, y, x + 6, y, x + 7, y + 9)
  graphics.polygon("fill", x + 5, y, x + 9, y - 10, x + 16, y - 5, x + 10, y + 1)
end

---@param x number
---@param y number
local function soldier(x, y)
  graphics.circle("fill", x, y, 5.5, 16)
end

---@param x number
---@param y number
local function captain(x, y)
  graphics.circle("fill", x, y, 8, 20)
  graphics.line(x, y, x, y - 26)
  graphics.polygon("fill", x, y - 26, x + 15, y - 21, x, y - 16)
end

local SHAPES = { [0] = horse, soldier, captain }

---@param world kin.World
return function(world)
  local Position, Look = assert(world:type("Position")), assert(world:type("Look"))

  local function draw(name, query, each)
    world:system("draw " .. name, { phase = "draw", query = query, each = each })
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

  for _, link in ipairs { { "Leader", width = 1, alpha = 0.15 }, { "Follows", width = 3, alpha = 0.35 } } do
    draw(link[1], { kin.read(Position), kin.via(link[1], Position) }, function(_, from, to)
      use(INK, link.alpha)
      graphics.setLineWidth(link.width)
      graphics.line(from.x, from.y, to.x, to.y)
    end)
  end

  -- The units are copied into one array, horses first and then from the back of the field to its front.
  world:system("draw the units", {
    phase = "draw",
    query = { kin.order(Look.shape, Position.y) },
    update = function(self)
      local needed = 4 * self.query:count()
      if not self.units or #self.units < needed then
        self.units = kin.array("f32", 2 * needed)
      end
      local units = self.units
      graphics.setLineWidth(2)
      for i = 1, 4 * self.query:gather(units, Position.x, Position.y, Look.shape, Look.banner), 4 do
        use(BANNERS[units[i + 3]])
        SHAPES[units[i + 2]](units[i], units[i + 1])
      end
    end,
  })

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
