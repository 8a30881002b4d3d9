-- Every kind of call, disturbed at its allocations in turn; a long call at only some, unless KIN_SWEEP=full. That takes
-- thousands of full collections, so each sweep runs in a process of its own, without busted's heap.
local shell = require "spec.cli.shell"

local function sweep(name, variant)
  local result = shell.run(("$KIN_LUA spec/binding/sweeps/%s.lua %s"):format(name, variant))
  assert(result.status == 0, result.out .. result.err)
end

describe("a finalizer in the middle of a call", function()
  it("may close the world, destroy its entities or declare its types again", function()
    sweep("finalizers", "")
  end)
end)

describe("a call in which Lua's allocations fail", function()
  for _, variant in ipairs { "once", "for_good" } do
    it(variant:gsub("_", " ") .. " raises, and leaves a valid world that has leaked no value", function()
      sweep("allocations", variant)
    end)
  end
end)

describe("a call at the end of a Lua stack", function()
  it("runs the right callback as the stack grows, and leaves a usable world if it cannot", function()
    sweep("stack", 5)
  end)
end)
