-- Reads the snapshots in fixtures/. They must load for ever: add new ones, and never change one of a frozen format.
return function(name)
  local file = assert(io.open("spec/snapshot/fixtures/" .. name .. ".hex"))
  local hex = file:read("*a"):gsub("%s", "")
  file:close()
  return (hex:gsub("..", function(digits)
    return string.char(tonumber(digits, 16))
  end))
end
