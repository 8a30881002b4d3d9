---@diagnostic disable: duplicate-set-field

---@param settings table
function love.conf(settings)
  settings.identity = "@IDENTITY@" -- names the save folder
  settings.window.title = "@NAME@"
end
