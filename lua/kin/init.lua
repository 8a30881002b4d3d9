-- The entry point: the functions of the C module, and the parts of kin that are written in Lua. Only this module,
-- kin.transform, kin.busted, kin.inspector and kin.love are public. The others are free to change.
local runtime = tonumber(_VERSION:match("%d+%.%d+"))
if runtime < 5.4 and not package.loaded.jit then
  error(
    ("kin runs on Lua 5.4, 5.5 and LuaJIT, but this is %s. Start the program with one of those. "):format(_VERSION)
      .. 'For specs, run `busted --lua=lua5.4`, or put `lua = "lua5.4"` in the project\'s .busted',
    0
  )
end

-- A game may carry its own copy, as in `require "lib.kin"`.
local root = (... or "kin"):gsub("%.init$", "")
local is_carried = root ~= "kin" or rawget(_G, "love")
if is_carried and not (package.loaded["kin.native"] or package.preload["kin.native"]) then
  require(root .. ".relocate")(root)
end
local native = require "kin.native"

local kin = { version = native.version }
for name, fn in pairs(native.kin) do
  kin[name] = fn
end
for _, extension in ipairs(native.extensions) do
  require(extension)(kin, native)
end
if root ~= "kin" then
  package.loaded.kin = package.loaded.kin or kin
end

return kin --[[@as kin]]
