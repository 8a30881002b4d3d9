-- Runs a script until it quits, with whichever kin is on the search paths. Usage: play.lua SCRIPT
local kin = require "kin"

package.path = arg[1]:match("^(.*/)") .. "?.lua;" .. package.path
local world = kin.world()
assert(world:script(arg[1]))
repeat
until not world:update(1 / 60)
print(world:count() .. " entities")
world:close()
