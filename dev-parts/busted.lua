-- busted's command line, for whichever interpreter runs this file.

-- LuaJIT from before April 2022 can miscompile a traced `pairs`, which the test framework loops with all the time.
if jit then
  local framework = { busted = true, luassert = true, mediator = true, pl = true, say = true }
  local searchers = package.loaders
  local search_files = searchers[2]
  searchers[2] = function(name)
    local chunk = search_files(name)
    if type(chunk) == "function" and framework[name:match("^[^.]*")] then
      jit.off(chunk, true)
    end
    return chunk
  end
end

require "busted.runner" { standalone = false }
