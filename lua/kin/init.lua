-- The entry point: the functions of the C module, and the parts of kin that are written in Lua.
-- Only this module, kin.transform and kin.busted are public. The others, kin.native included, are free to change.
local native = require "kin.native"

local kin = { version = native.version }
for name, fn in pairs(native.kin) do
  kin[name] = fn
end
for _, extension in ipairs(native.extensions) do
  require(extension)(kin, native)
end

return kin --[[@as kin]]
