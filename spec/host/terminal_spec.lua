-- The example C host, end to end. It is built for Lua 5.4.
local shell = require "spec.cli.shell"

if _VERSION ~= "Lua 5.4" then
  return
end

describe("the terminal host", function()
  local file = assert(io.open("examples/terminal/ducks.lua"))
  local ducks = file:read("*a")
  file:close()
  local folder

  before_each(function()
    folder = shell.folder()
  end)

  after_each(function()
    folder:remove()
  end)

  local function save(old, new)
    local text, count = ducks:gsub(old, new)
    assert.equal(1, count)
    folder:write("ducks.lua", text)
  end

  it("follows edits, and keeps running after a broken one", function()
    folder:write("ducks.lua", ducks)
    folder:start "terminal_host ducks.lua"
    folder:expect "|[^\n]*D.-18 entities"

    save('"D", "o"', '"@", "o"')
    folder:expect "|[^\n]*@.-18 entities%. reloaded ducks%.lua"

    save('"D", "o"', '"#" "o" =')
    folder:expect "18 entities%. [^\n]*ducks%.lua:5:"
    folder:expect "|[^\n]*@"

    save('glyph = "u8"', 'glyph = "f64"')
    folder:expect "nothing to draw"

    save('"D", "o"', '"#", "o"')
    folder:expect "|[^\n]*#.-18 entities%. reloaded ducks%.lua"
  end)

  it("waits for a script that is broken from the start", function()
    folder:write("ducks.lua", "return =")
    folder:start "terminal_host ducks.lua"
    folder:expect "0 entities%. [^\n]*ducks%.lua:1:"
    folder:write("ducks.lua", ducks)
    folder:expect "|[^\n]*D.-18 entities"
  end)
end)
