-- Links with data: one entity for each (from, to), which dies with either end.
local M = {}
function M.declare(world, name, fields)
  local T = world:component(name, fields)
  local From = world:link(name .. "From", { inverse = name .. "Out", on_target_destroyed = "destroy" })
  local To = world:link(name .. "To", { inverse = name .. "In", on_target_destroyed = "destroy" })
  local Out, In = world:links(name .. "Out", { clone = "deep" }), world:links(name .. "In")
  local R = { T = T, From = From, To = To, Out = Out, In = In }
  function R.find(a, b)
    for _, edge in ipairs(world:targets(a, Out)) do
      if world:get(edge, To) == b then
        return edge
      end
    end
  end
  function R.get(a, b)
    local edge = R.find(a, b)
    return edge and world:get(edge, T)
  end
  function R.set(a, b, values)
    local edge = R.find(a, b)
    if edge then
      world:set(edge, T, values)
      return edge
    end
    return world:spawn { [T] = values, [From] = a, [To] = b }
  end
  function R.each(a)
    local edges, i = world:targets(a, Out), 0
    return function()
      i = i + 1
      if edges[i] then
        return world:get(edges[i], To), world:get(edges[i], T)
      end
    end
  end
  return R
end
return M
