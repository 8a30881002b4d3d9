-- The window. LÖVE reads this before main.lua.
---@diagnostic disable: duplicate-set-field

---@param settings table
function love.conf(settings)
  settings.window.title = "kin: squads"
  settings.window.width, settings.window.height = 960, 540
  settings.window.msaa = 4
  settings.modules.audio, settings.modules.sound = false, false
end
