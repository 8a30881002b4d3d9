-- Random edits to scripts and modules, checked against what a fresh start on the same texts would do.
local kin = require "kin"
local random = require "spec.support.random"

-- Some releases of LuaJIT miscompile `pairs`, and nothing here is hot.
if jit then
  jit.off(true, true)
end

local SCRIPTS, MODULES, SYSTEMS = { "a", "b", "c" }, 4, 8
local FAULTS = { "local = 1", "error('typo')", "require 'edited.absent'" }

local function module_name(index)
  return "edited.m" .. index
end

-- The files are 1 to MODULES, the SCRIPTS, and "inner", which any of them may run.
local function draft(rng, key, drafts)
  local file = { value = rng:integer(0, 999), needs = {}, systems = {} }
  file.fault = rng:chance(0.2) and rng:pick(FAULTS) or nil
  for index = (tonumber(key) or 0) + 1, MODULES do
    file.needs[#file.needs + 1] = rng:chance(0.3) and index or nil
  end
  if type(key) == "number" then
    return file
  end
  local taken = {}
  for other, rival in pairs(drafts) do
    for _, name in ipairs(other ~= key and rival.systems or {}) do
      taken[name] = true
    end
  end
  for _ = 1, rng:integer(0, 3) do
    local name = "s" .. rng:integer(1, SYSTEMS)
    if not taken[name] or rng:chance(0.1) then
      taken[name] = true
      table.insert(file.systems, name)
    end
  end
  file.inner_at = key ~= "inner" and rng:chance(0.3) and rng:integer(0, #file.systems) or nil
  return file
end

local function text_of(key, file)
  local sum = tostring(file.value)
  for _, index in ipairs(file.needs) do
    sum = ("%s + require %q"):format(sum, module_name(index))
  end
  if type(key) == "number" then
    return ("local value = %s; %s return value"):format(sum, file.fault or "")
  end
  local lines = {}
  for i, name in ipairs(file.systems) do
    lines[i] = ([[world:system(%q, { update = function()
      table.insert(world:resource("log"), %q .. "=" .. value) end })]]):format(name, name)
  end
  if file.inner_at then
    table.insert(lines, file.inner_at + 1, "world:script('inner.lua')")
  end
  return ("local value = %s return function(world) %s %s end"):format(sum, table.concat(lines, " "), file.fault or "")
end

-- What a frame logs after a fresh start, or nil if that would fail.
local function expected_log(drafts)
  local log, seen, broken = {}, {}, false
  local function value_of(key)
    local value = drafts[key].value
    broken = broken or drafts[key].fault
    for _, index in ipairs(drafts[key].needs) do
      value = value + value_of(index)
    end
    return value
  end
  local function run(key)
    local value, file = value_of(key), drafts[key]
    for i = 0, #file.systems do
      local name = file.systems[i]
      if name then
        broken, seen[name] = broken or seen[name], true
        log[#log + 1] = name .. "=" .. value
      end
      if file.inner_at == i and not seen.inner then
        seen.inner = true
        run("inner")
      end
    end
  end
  for _, key in ipairs(SCRIPTS) do
    run(key)
  end
  return not broken and table.concat(log, " ") or nil
end

-- Returns how many steps left a sound project, and how many reloads failed.
local function edit_at_random(rng)
  local drafts, texts = {}, {}
  local keys = { "inner", "a", "b", "c", 1, 2, 3, 4 }
  local function save(key, file)
    drafts[key] = file
    texts[type(key) == "number" and "edited/m" .. key .. ".lua" or key .. ".lua"] = text_of(key, file)
  end
  for _, key in ipairs(keys) do
    save(key, { value = 0, needs = {}, systems = {} })
  end
  local world = kin.world {
    read = function(path)
      return texts[path]
    end,
  }
  for _, key in ipairs(SCRIPTS) do
    assert(world:script(key .. ".lua"))
  end

  local last, sound, failed = "", 0, 0
  for step = 1, 60 do
    for _ = 0, rng:integer(0, 1) do
      local key = rng:pick(keys)
      for _, other in ipairs(keys) do
        key = drafts[other].fault and rng:chance(0.5) and other or key
      end
      save(key, draft(rng, key, drafts))
    end
    local paths, message = world:reload()
    world:set_resource("log", {})
    world:update(1)
    local log, expected = table.concat(world:resource("log"), " "), expected_log(drafts)
    local where = ("step %d: %s"):format(step, message or "reloaded " .. table.concat(paths, " "))
    if expected then
      assert.same({ expected }, { log, message }, where)
      sound = sound + 1
    elseif not paths then
      assert.equal(last, log, where)
      failed = failed + 1
    end
    assert.same({}, world:reload(), where)
    last = log
  end
  return sound, failed
end

describe("after random edits", function()
  it("a sound project runs as if started afresh, and a failed reload changes nothing", function()
    local sound, failed = 0, 0
    random.for_seeds(5, function(rng)
      local more_sound, more_failed = edit_at_random(rng)
      sound, failed = sound + more_sound, failed + more_failed
    end)
    assert.is_true(sound > 0 and failed > 0)
  end)
end)
