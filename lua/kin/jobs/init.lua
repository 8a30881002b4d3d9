-- Gives the binding what it needs to set up workers: the names of the standard library's values, a function that lists
-- which of them the program still has, and the code that builds a worker's globals.
local jit = package.loaded.jit
if jit then
  -- Some releases of LuaJIT miscompile `pairs`, and nothing here is hot.
  jit.off(true, true)
end

-- The standard functions are listed here, not read from the libraries, because programs add to those, often a second
-- name for a standard function. A function that has two of the listed names is known to workers by the first, so names
-- that only some runtimes have come last.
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
  select setmetatable tonumber tostring type xpcall loadstring newproxy rawlen unpack warn gcinfo
]]
local CONSTANTS = [[
  _VERSION io.stderr io.stdin io.stdout jit.arch jit.os jit.version jit.version_num math.huge math.maxinteger
  math.mininteger math.pi utf8.charpattern
]]

-- Patterns for the guarded names. A host that replaces such a function means to restrict it, so a job must not get the
-- original.
local GUARDED =
  "io%..* debug%..* dofile load.* os.execute os.exit os.getenv os.remove os.rename os.setlocale os.tmpname"

-- These are kept in locals, because the program may remove the globals later.
local globals, pcall, type = _G, pcall, type

---@param name string
---@return boolean
local function is_guarded(name)
  for pattern in GUARDED:gmatch("%S+") do
    if name:find("^" .. pattern .. "$") then
      return name ~= "debug.traceback"
    end
  end
  return false
end

---@param members table
---@param key string
---@return any
local function index(members, key)
  return members[key]
end

-- Returns the value that a script would find under a name. It uses pcall because strict globals raise for missing ones.
---@param library string?
---@param key string
---@return any
local function look_up(library, key)
  local found, members = true, globals
  if library then
    found, members = pcall(index, globals, library)
  end
  local value
  if found and members ~= nil then
    found, value = pcall(index, members, key)
  end
  return found and value or nil
end

-- Makes the survey function, which lists the names of the standard library. A sign before each says whether the program
-- still has it (+), has removed it (-), or has replaced a guarded one, which a job may then not use (!).
---@param is_c_function fun(value: any): boolean
---@return fun(): string survey
---@return table<string, any> originals the values as they are now, by name
local function new_survey(is_c_function)
  local entries, originals, concat = {}, {}, table.concat
  local function add(library, key)
    local name = library and library .. "." .. key or key
    originals[name] = look_up(library, key)
    entries[#entries + 1] = { name = name, library = library, key = key, guarded = is_guarded(name) }
  end
  for name in (BASE .. CONSTANTS):gmatch("%S+") do
    add(name:match("^(%w+)%."), name:match("[^.]+$"))
  end
  for library, keys in pairs(LIBRARIES) do
    add(nil, library)
    for key in keys:gmatch("%w+") do
      add(library, key)
    end
  end

  local function survey()
    local signed = {}
    for i = 1, #entries do
      local entry = entries[i]
      local value = look_up(entry.library, entry.key)
      local is_replaced = value ~= originals[entry.name] or (type(value) == "function" and not is_c_function(value))
      signed[i] = (value == nil and "-" or entry.guarded and is_replaced and "!" or "+") .. entry.name
    end
    return concat(signed, " ")
  end
  return survey, originals
end

---@param native table
---@return table<any, string> names each value's name, by which a worker finds its own version of it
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
    local survey, originals = new_survey(native.is_c_function)
    prepare(native.standard_names, survey, originals, require "kin.jobs.sandbox", jit and jit.status)
    native.prepare_workers = nil
  end
end
