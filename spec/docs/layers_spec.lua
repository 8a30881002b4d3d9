-- The check of the layers, on a small tree in which core/src/high lies above core/src/low.
local shell = require "spec.cli.shell"

describe("the check of the layers", function()
  local folder

  local function check()
    return folder:run(([[
      for name in high low; do
        objects=build/core/CMakeFiles/core.dir/src/$name
        mkdir -p $objects && cc -Icore/src -c core/src/$name/$name.c -o $objects/$name.c.o
      done
      lua5.4 %s build 2>&1]]):format(shell.quote(shell.root .. "/dev-parts/check_layers.lua")))
  end

  before_each(function()
    folder = shell.folder()
    folder:run "mkdir -p docs bindings build/bindings core/src/high core/src/low"
    folder:write("docs/architecture.md", "# Page\n\n## Layers\n\n```text\ncore/src/high  a\ncore/src/low  b\n```\n")
    folder:write("core/src/high/high.h", "int high(void);\n")
    folder:write("core/src/high/high.c", "int low(void);\nint high(void) { return low(); }\n")
    folder:write("core/src/low/low.c", "int low(void) { return 1; }\n")
  end)

  after_each(function()
    folder:remove()
  end)

  it("accepts a call downwards", function()
    local result = check()
    assert.same({ 0, "" }, { result.status, result.out })
  end)

  it("refuses a call upwards that no include shows", function()
    folder:write("core/src/low/low.c", "int high(void);\nint low(void) { return high(); }\n")
    local result = check()
    assert.equal("core/src/low/low.c uses high, but core/src/high lies above core/src/low\n", result.out)
    assert.equal(1, result.status)
  end)

  it("refuses an include upwards", function()
    folder:write("core/src/low/low.h", '#include "high/high.h"\n')
    assert.equal("core/src/low/low.h includes high/high.h, but core/src/high lies above core/src/low\n", check().out)
  end)

  it("refuses a folder that is not listed", function()
    folder:run "mkdir bindings/new && touch bindings/new/new.h"
    assert.equal("bindings/new is missing from the list in docs/architecture.md\n", check().out)
  end)
end)
