-- Makes a vector class of the kind that games use, whose functions also take refs.
return function()
  local Vec = {}
  Vec.__index = Vec

  local function new(x, y)
    return setmetatable({ x = x, y = y }, Vec)
  end
  Vec.new = new

  function Vec.__add(a, b)
    return new(a.x + b.x, a.y + b.y)
  end
  function Vec.__sub(a, b)
    return new(a.x - b.x, a.y - b.y)
  end
  function Vec.__mul(a, b)
    if type(a) == "number" then
      return new(a * b.x, a * b.y)
    end
    return new(a.x * b, a.y * b)
  end
  function Vec.__div(a, b)
    return new(a.x / b, a.y / b)
  end
  function Vec.__unm(a)
    return new(-a.x, -a.y)
  end
  function Vec.__eq(a, b)
    return a.x == b.x and a.y == b.y
  end
  function Vec:length()
    return math.sqrt(self.x * self.x + self.y * self.y)
  end
  function Vec:set(other)
    self.x, self.y = other.x, other.y
    return self
  end
  return Vec
end
