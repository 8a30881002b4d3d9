-- The examples in README.md and docs/ run. One page: ./dev test specs spec/docs --filter=NAME
local shell = require "spec.cli.shell"

local function run_page(path)
  local folder = shell.folder()
  local result =
    folder:run(("$KIN_LUA %s %s"):format(shell.quote(shell.root .. "/dev-parts/run_page.lua"), shell.quote(path)))
  folder:remove()
  return result
end

describe("the examples in", function()
  for page in shell.run("ls README.md docs/*.md").out:gmatch("[^\n]+") do
    it(page, function()
      local result = run_page(shell.root .. "/" .. page)
      assert(result.status == 0, result.out .. result.err)
    end)
  end
end)

describe("a page", function()
  local function run_text(text)
    local folder = shell.folder()
    finally(function()
      folder:remove()
    end)
    return run_page(folder:write("page.md", (text:gsub("~~~", "```"))))
  end

  it("shares locals between its blocks, and fails at its own line", function()
    local result = run_text "Prose.\n~~~lua\nlocal x = 'boom'\n~~~\nMore.\n~~~lua\nerror(x)\n~~~\n"
    assert.equal(1, result.status)
    assert.matches("page.md:7: boom", result.err, 1, true)
  end)

  it("writes each version of a file in its turn", function()
    local version = '~~~lua\n-- file: a/b.lua\nreturn %d\n~~~\n~~~lua\nprint(dofile("a/b.lua"))\n~~~\n'
    assert.equal("1\n2\n", run_text(version:format(1) .. version:format(2)).out)
  end)

  it("fails with a spec that fails", function()
    assert.equal(1, run_text("~~~lua\n-- file: a_spec.lua\nit('x', function() error() end)\n~~~\n").status)
  end)

  if not jit then
    it("fails with a C program that fails", function()
      assert.equal(0, run_text("~~~c\nint main(void) { return 0; }\n~~~\n").status)
      assert.equal(1, run_text("~~~c\nint main(void) { return 3; }\n~~~\n").status)
    end)
  end
end)
