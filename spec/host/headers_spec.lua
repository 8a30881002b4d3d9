-- The installed headers stand alone, in C and in C++, and the core knows nothing of Lua.
local shell = require "spec.cli.shell"

if jit then
  return -- nothing here depends on the runtime
end

describe("the public headers", function()
  for language, compiler in pairs { c = "${CC:-cc} -std=c11", ["c++"] = "${CXX:-c++} -std=c++11" } do
    it("each compile alone as " .. language, function()
      local result = shell.run(
        ("%s -x %s -fsyntax-only -Wall -Wextra -Wpedantic -Werror %s %s"):format(
          compiler,
          language,
          "-Icore/include -Ibindings/include",
          "core/include/kin/*.h bindings/include/kin/*.h"
        )
      )
      assert(result.status == 0, result.err)
    end)
  end

  it("include nothing that is not installed", function()
    assert.equal("", shell.run("grep -l 'unstable/' core/include/kin/*.h bindings/include/kin/*.h").out)
  end)

  it("are all part of kin.h", function()
    local included = shell.run("${CC:-cc} -MM -Icore/include core/include/kin/kin.h").out
    for header in shell.run("ls core/include/kin/*.h").out:gmatch("%S+") do
      assert.matches(header, included, 1, true)
    end
  end)
end)

describe("the core", function()
  it("exports nothing unstable from its shared library", function()
    assert.equal("", shell.run("grep -rl KIN_API core/include/kin/unstable core/src").out)
  end)

  it("includes nothing of Lua", function()
    assert.equal("", shell.run([[grep -rlE '#include *["<](lua|lauxlib)' core]]).out)
  end)
end)
