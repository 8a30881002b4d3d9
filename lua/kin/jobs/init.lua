-- Tells the binding which values are the standard library's, and gives it the code that sets up a worker's state.
local jit = package.loaded.jit
if jit then
  -- Some releases of LuaJIT miscompile `pairs`, and nothing here is hot.
  jit.off(true, true)
end

-- Programs add to the libraries, often under a second name for a standard function. Where one has two of these names,
-- the first counts, so those that only some runtimes have come last.
local LIBRARIES = {
  table = "concat insert remove sort unpack pack move maxn getn foreach foreachi",
  bit = "arshift band bnot bor bswap bxor lshift rol ror rshift tobit tohex",
  coroutine = "create resume running status wrap yield close isyieldable",
  debug = [[
    debug gethook getinfo getlocal getmetatable getregistry getupvalue sethook setlocal setmetatable setupvalue
    traceback upvalueid upvaluejoin getuservalue setuservalue
  ]],
  io = "close flush input lines open output popen read tmpfile type write",
  jit = "flush off on status",
  math = [[
    abs acos asin atan ceil cos deg exp floor fmod log max min modf rad random randomseed sin sqrt tan
    atan2 cosh frexp ldexp log10 pow sinh tanh tointeger type ult
  ]],
  os = "clock date difftime execute exit getenv remove rename setlocale time tmpname",
  string = "byte char dump find format gmatch gsub len lower match rep reverse sub upper pack packsize unpack",
  utf8 = "char codepoint codes len offset",
}
local BASE = [[
  assert collectgarbage dofile error getmetatable ipairs load loadfile next pairs pcall print rawequal rawget rawset
  select setmetatable tonumber tostring type xpcall loadstring newproxy rawlen unpack warn
]]

---@param native table
---@return table<any, string> names by which a worker finds its own version of each value
local function name_standard_values(native)
  local names = setmetatable({ [native.kin.copy] = "kin.copy", [native.kin.compact] = "kin.compact" }, { __mode = "k" })
  local function name_functions(members, prefix, keys)
    for key in keys:gmatch("%w+") do
      local value = rawget(members, key)
      if type(value) == "function" then
        names[value] = names[value] or prefix .. key
      end
    end
  end
  name_functions(_G, "", BASE)
  for library, keys in pairs(LIBRARIES) do
    local members = package.loaded[library]
    if type(members) == "table" then
      names[members] = library
      name_functions(members, library .. ".", keys)
    end
  end
  return names
end

---@param native table
return function(_, native)
  local prepare = native.prepare_workers
  if prepare then
    native.standard_names = name_standard_values(native)
    prepare(native.standard_names, require "kin.jobs.sandbox", jit and jit.status)
    native.prepare_workers = nil
  end
end
