-- The entry point: the functions of the C module, and the parts of kin that are written in Lua.
local native = require "kin.native"

local kin = { version = native.version }
for name, fn in pairs(native.kin) do
  kin[name] = fn
end
for _, extension in ipairs(native.extensions) do
  require(extension)(kin, native)
end

return kin --[[@as kin]]
