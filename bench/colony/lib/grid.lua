local Grid = {}
Grid.__index = Grid
local floor = math.floor
function Grid.new(size)
  return setmetatable({ size = size, cells = {} }, Grid)
end
function Grid:clear()
  for _, c in pairs(self.cells) do
    c.n = 0
  end
end
function Grid:insert(e, x, y)
  local key = floor(x / self.size) * 4096 + floor(y / self.size)
  local c = self.cells[key]
  if not c then
    c = { n = 0 }
    self.cells[key] = c
  end
  c.n = c.n + 1
  c[c.n] = e
end
function Grid:near(x, y, out)
  local n, cx, cy = 0, floor(x / self.size), floor(y / self.size)
  for i = cx - 1, cx + 1 do
    for j = cy - 1, cy + 1 do
      local c = self.cells[i * 4096 + j]
      if c then
        for k = 1, c.n do
          n = n + 1
          out[n] = c[k]
        end
      end
    end
  end
  return n
end
return Grid
