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
-- A module may also require earlier ones, its peers, which closes cycles. The last two are found by a searcher.
local function draft(rng, key, drafts)
  local file = { value = rng:integer(0, 999), needs = {}, peers = {}, systems = {} }
  file.fault = rng:chance(0.2) and rng:pick(FAULTS) or nil
  for index = (tonumber(key) or 0) + 1, MODULES do
    file.needs[#file.needs + 1] = rng:chance(0.3) and index or nil
  end
  if type(key) == "number" then
    file.peers[1] = key > 1 and rng:chance(0.3) and rng:integer(1, key - 1) or nil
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

local function path_of(key)
  if type(key) ~= "number" then
    return key .. ".lua"
  end
  return "edited/m" .. key .. (key > MODULES - 2 and ".src" or ".lua")
end

-- Each module is a class. A script reaches it only through an instance that the world has held since its first use.
local function text_of(key, file)
  local is_module, sum, requires = type(key) == "number", tostring(file.value), ""
  local term = is_module and "m%d.sum()" or "world:resource('m%d', setmetatable({}, m%d)).sum()"
  local function add(index, text)
    requires = ("%s local m%d = require %q"):format(requires, index, module_name(index))
    sum = sum .. " + " .. text:format(index, index)
  end
  for _, index in ipairs(file.needs) do
    add(index, term)
  end
  for _, index in ipairs(file.peers) do
    add(index, "m%d.own")
  end
  if is_module then
    return ([[local M = { own = %d }; M.__index, package.loaded[...] = M, M %s
      function M.sum() return %s end %s return M]]):format(file.value, requires, sum, file.fault or "")
  end
  local lines = {}
  for i, name in ipairs(file.systems) do
    lines[i] = ([[world:system(%q, { update = function()
      table.insert(world:resource("log"), %q .. "=" .. %s) end })]]):format(name, name, sum)
  end
  if file.inner_at then
    table.insert(lines, file.inner_at + 1, "world:script('inner.lua')")
  end
  return ("%s return function(world) %s %s end"):format(requires, table.concat(lines, " "), file.fault or "")
end

-- What a frame logs after a fresh start, or nil if that would fail.
local function expected_log(drafts)
  local log, seen, broken = {}, {}, false
  local function load(key)
    if not seen[key] then
      seen[key], broken = true, broken or drafts[key].fault
      for _, list in ipairs { drafts[key].needs, drafts[key].peers } do
        for _, index in ipairs(list) do
          load(index)
        end
      end
    end
  end
  local function value_of(key)
    local value = drafts[key].value
    for _, index in ipairs(drafts[key].peers) do
      value = value + drafts[index].value
    end
    for _, index in ipairs(drafts[key].needs) do
      value = value + value_of(index)
    end
    return value
  end
  local function run(key)
    load(key)
    local value, file = value_of(key), drafts[key]
    for i = 0, #file.systems do
      local name = file.systems[i]
      if name then
        broken, seen[name] = broken or seen[name], true
        log[#log + 1] = name .. "=" .. value
      end
      if file.inner_at == i and not seen.inner then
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
local function edit_at_random(rng, texts)
  local drafts = {}
  local keys = { "inner", "a", "b", "c", 1, 2, 3, 4 }
  local function save(key, file)
    drafts[key] = file
    texts[path_of(key)] = text_of(key, file)
  end
  for _, key in ipairs(keys) do
    save(key, { value = 0, needs = {}, peers = {}, systems = {} })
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
  local searchers, texts = package.searchers or package.loaders, {}

  setup(function()
    table.insert(searchers, function(name)
      local path = name:gsub("%.", "/") .. ".src"
      return texts[path] and assert(load(texts[path], "@" .. path))
    end)
  end)

  teardown(function()
    table.remove(searchers)
  end)

  it("a sound project runs as if started afresh, and a failed reload changes nothing", function()
    local sound, failed = 0, 0
    random.for_seeds(5, function(rng)
      local more_sound, more_failed = edit_at_random(rng, texts)
      sound, failed = sound + more_sound, failed + more_failed
    end)
    assert.is_true(sound > 0 and failed > 0)
  end)
end)
