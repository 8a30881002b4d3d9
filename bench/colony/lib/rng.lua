local M = {}
function M.new(world)
  world:resource("rng", { seed = 12345 }, { save = true })
  return function(lo, hi)
    local s = world:resource("rng")
    s.seed = s.seed * 16807 % 2147483647
    local r = s.seed / 2147483647
    if lo then
      return lo + math.floor(r * (hi - lo + 1))
    end
    return r
  end
end
return M
