-- Runs the same code in two worlds, one that compiles and one that does not, and demands that nothing differs.
local kin = require "kin"
local native = require "kin.native"

local twins = {}

-- The builds of the kernels that this processor runs.
twins.levels = {}
do
  local world = kin.world { threads = 1 }
  for _, level in ipairs { "portable", "avx2", "avx512" } do
    twins.levels[#twins.levels + 1] = native.vector.use_level(world, level) and level or nil
  end
  world:close()
end

-- Returns the counts of entities that the vector tier has run, of exits, and of translations.
twins.counts = native.vector.counts

-- The tier that `explain` names for a function that the vector tier cannot run.
twins.fallback = require("spec.support").traced and "ffi" or "scalar"

local number_type = math.type or type

-- Removes the line number from the error of an integer division or modulo by zero, since Lua 5.4.0 to 5.4.4 give the
-- line of an earlier call there. Other values stay as they are, and so does every value on other runtimes.
function twins.without_stale_line(value)
  if _VERSION ~= "Lua 5.4" or type(value) ~= "string" then
    return value
  end
  return (value:gsub(":%d+: (attempt to perform 'n[%%/]+0')", ": %1"):gsub(":%d+: (attempt to divide)", ": %1"))
end

-- Tells 1 from 1.0 and 0.0 from -0.0, and takes NaN for equal to itself. Returns the path to a difference.
local function difference(a, b)
  if type(a) == "table" and type(b) == "table" then
    for key, value in pairs(a) do
      local path = difference(value, b[key])
      if path then
        return "." .. tostring(key) .. path
      end
    end
    for key in pairs(b) do
      if a[key] == nil then
        return "." .. tostring(key) .. " is missing"
      end
    end
  elseif type(a) == "number" and type(b) == "number" then
    local same = a == b and (a ~= 0 or 1 / a == 1 / b) or (a ~= a and b ~= b)
    if not same or number_type(a) ~= number_type(b) then
      return (": %.17g (%s) compiled, %.17g (%s) interpreted"):format(a, number_type(a), b, number_type(b))
    end
  elseif twins.without_stale_line(a) ~= twins.without_stale_line(b) then
    return (": %s compiled, %s interpreted"):format(tostring(a), tostring(b))
  end
end

-- Some releases of LuaJIT miscompile `pairs`.
if jit then
  jit.off(difference)
end

-- Loads a chunk with the real globals. Under busted, a spec's own come from an __index function.
function twins.load(source)
  local globals = setmetatable({ LEVEL = 4 }, { __index = package.loaded._G })
  local chunk = assert(load(source, "=system", "t", globals))
  -- Traces round x ^ 2 differently from LuaJIT's own interpreter, which is the reference.
  if jit then
    jit.off(chunk, true)
  end
  return chunk
end

local function observe(scenario, compile, level)
  local world = kin.world { threads = 1, compile = compile }
  assert(native.vector.use_level(world, level))
  native.tiers.force(world, "vector")
  local seen = { results = scenario(world, compile), entities = {} }
  for _, e in ipairs(world:query():ids()) do
    seen.entities[e] = world:dump(e)
  end
  assert(world:validate())
  world:close()
  return seen
end

-- Calls `scenario(world, compiles)` on each side, and compares its result and all entities afterwards.
function twins.agree(scenario, levels)
  local expected = observe(scenario, false, "portable")
  for _, level in ipairs(levels or twins.levels) do
    local path = difference(observe(scenario, true, level), expected)
    assert(not path, level .. " kernels: " .. tostring(path))
  end
  return expected.results
end

return twins
