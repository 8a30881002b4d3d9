-- Makes a copy of busted and its dependencies run on Lua 5.5. It takes their folder, and reads their files' paths from
-- its input.

---@param path string
---@param text string
local function write(path, text)
  local file = assert(io.open(path, "wb"))
  assert(file:write(text))
  assert(file:close())
end

---Lua 5.5 refuses to assign to a loop's first variable, so each loop that does gets a local of the same name.
---@param path string
local function shadow_loop_variables(path)
  local lines = {}
  for line in io.lines(path) do
    lines[#lines + 1] = line
  end
  while true do
    local _, problem = loadfile(path)
    local number, name = (problem or ""):match(":(%d+): attempt to assign to const variable '([%w_]+)'")
    if not number then
      return
    end
    local at = assert(tonumber(number))
    while not lines[at]:find("for%s+" .. name .. "[%s,].*%sdo%s*$") do
      at = at - 1
    end
    lines[at] = ("%s local %s = %s"):format(lines[at], name, name)
    write(path, table.concat(lines, "\n"))
  end
end

for path in io.lines() do
  shadow_loop_variables(path)
end

-- These replace two C modules, of which busted needs only a clock and whether to print in colour.
write(arg[1] .. "/term/core.lua", "return { isatty = function() return false end }\n")
write(
  arg[1] .. "/system/core.lua",
  'local socket = require "socket"\n'
    .. "return { gettime = socket.gettime, monotime = socket.gettime, sleep = socket.sleep }\n"
)
