-- Tunes Lua's collector, whose parameters each runtime sets in its own way.
local collector = {}

-- Sets "pause", "stepmul" or "stepsize", and returns the value that it had.
function collector.set(name, value)
  if _VERSION == "Lua 5.5" then
    return collectgarbage("param", name, value)
  elseif name ~= "stepsize" then
    return collectgarbage("set" .. name, value)
  elseif not jit then
    collectgarbage("incremental", 0, 0, value)
    return 13 -- the default, since Lua 5.4 does not tell
  end
end

-- Makes each allocation run a whole collection from the next cycle on, and returns a function that undoes that.
function collector.hurry()
  local is_lua54 = _VERSION == "Lua 5.4"
  if not jit then
    collectgarbage("incremental")
  end
  local pause, speed = collector.set("pause", 0), collector.set("stepmul", is_lua54 and 1000 or 0)
  local size = collector.set("stepsize", is_lua54 and 40 or 0)
  return function()
    collector.set("pause", pause)
    collector.set("stepmul", speed)
    collector.set("stepsize", size)
  end
end

return collector
