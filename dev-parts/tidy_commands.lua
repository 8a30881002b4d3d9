-- Prints the compile commands that clang-tidy needs. The binding is compiled once for each runtime, and clang-tidy
-- follows every command that it finds for a file. So only files that ask which runtime they have keep more than one.
-- Usage: tidy_commands.lua COMPILE_COMMANDS
local json = require "dkjson"

---@param path string
---@return string
local function read(path)
  local file = assert(io.open(path))
  local text = file:read "a"
  file:close()
  return text
end

local path = assert(arg[1], "usage: tidy_commands.lua COMPILE_COMMANDS")
local commands = json.decode(read(path)) --[[@as { file: string }[] ]]
local kept, seen = {}, {}
for _, command in ipairs(commands) do
  if not seen[command.file] or read(command.file):find "LUAJIT" then
    kept[#kept + 1] = command
  end
  seen[command.file] = true
end
print(json.encode(kept))
