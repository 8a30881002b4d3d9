local M = {}
function M.declare(world)
  local index = world:resource("names", {})
  local function add(e, name)
    index[name.text] = e
  end
  local function drop(e, name)
    if index[name.text] == e then
      index[name.text] = nil
    end
  end
  world:component("Name", { text = "string" }, { on_add = add, on_load = add, on_delete = drop, on_unload = drop })
  return function(text)
    local e = index[text]
    if e and world:get(e, "Name").text == text then
      return e
    end
    for x, name in world:query("Name"):iter() do
      if name.text == text then
        index[text] = x
        return x
      end
    end
  end
end
return M
