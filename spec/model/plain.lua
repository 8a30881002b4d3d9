-- Copying, comparing and searching plain tables.
local plain = {}

-- LuaJIT from before April 2022 can miscompile `pairs`.
if jit then
  jit.off(true, true)
end

function plain.copy(value)
  if type(value) ~= "table" then
    return value
  end
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = plain.copy(item)
  end
  return setmetatable(copy, getmetatable(value))
end

-- This comparison is much quicker than luassert's, which is then used only to describe a difference.
function plain.same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then
    return a == b
  elseif getmetatable(a) ~= getmetatable(b) then
    return false
  end
  for key, item in pairs(a) do
    if not plain.same(item, b[key]) then
      return false
    end
  end
  for key in pairs(b) do
    if a[key] == nil then
      return false
    end
  end
  return true
end

function plain.index_of(array, value)
  for i, item in ipairs(array) do
    if item == value then
      return i
    end
  end
end

return plain
