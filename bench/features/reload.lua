-- What reloading and polling cost. Times are the least CPU time of several tries.
local kin = require "kin"

local FRAME = 1 / 60
local here = arg[0]:match("^.*/") or "./"
local temporary = {}

---@param path string
---@param text string
local function write(path, text)
  local file = assert(io.open(path, "wb"))
  assert(file:write(text))
  assert(file:close())
end

---@param text string
---@return string path
local function new_file(text)
  local path = os.tmpname()
  temporary[#temporary + 1] = path
  write(path, text)
  return path
end

---@param tries integer
---@param work fun()
---@param prepare? fun(try: integer)
---@return number seconds
local function least(tries, work, prepare)
  local best = math.huge
  for try = 1, tries do
    if prepare then
      prepare(try)
    end
    local start = os.clock()
    work()
    best = math.min(best, os.clock() - start)
  end
  return best
end

---@param label string
---@param seconds number
---@param note? string
local function report(label, seconds, note)
  print(("%-44s %10.3f ms  %s"):format(label, seconds * 1e3, note or ""))
end

---@param world kin.World
---@return fun()
local function reloading(world)
  return function()
    assert(#assert(world:reload()) > 0, "nothing was reloaded")
  end
end

local SCRIPT = [[
return function(world)
  local Position = world:component("Position", { x = "f32", y = "f32", %s })
  world:link("Parent", { inverse = "Children", acyclic = true })
  world:links("Children")
  world:system("move", { query = { Position }, each = function(e, pos, dt) pos.x = pos.x + %d * dt end })
end]]

---@param count integer
---@return kin.World world
---@return string path of its script
local function new_world(count)
  local world, path = kin.world(), new_file(SCRIPT:format("", 0))
  assert(world:script(path))
  world:spawn_many(count / 2, { Position = {}, Parent = world:spawn_many(count / 2, { Position = {} }) })
  return world, path
end

for _, count in ipairs { 1000, 100000, 1000000 } do
  local world, path = new_world(count)
  local unchanged = least(50, reloading(world), function(try)
    write(path, SCRIPT:format("", try))
  end)
  local added = least(5, reloading(world), function(try)
    write(path, SCRIPT:format("", try))
    assert(world:reload())
    write(path, SCRIPT:format("z = 'f32'", try))
  end)
  -- Above, the field's kept values are restored. Only a world that has never dropped a field has none.
  local new = least(5, function()
    reloading(world)()
  end, function(try)
    world:close()
    world, path = new_world(count)
    write(path, SCRIPT:format("z = 'f32'", try))
  end)
  report(("same fields, %d entities"):format(count), unchanged)
  report(("a new field, %d entities"):format(count), new, ("%.1f ns an entity"):format(new / count * 1e9))
  report(("a field added back, %d entities"):format(count), added, ("%.1f ns an entity"):format(added / count * 1e9))
  world:close()
end

-- The village is edited through `read`, which appends a comment to the script, or to each of its files.
do
  local path, edits = here .. "../../examples/village/village.lua", {}
  local world = kin.world {
    read = function(name)
      local file = io.open(name, "rb")
      local text = file and file:read("*a")
      if file then
        file:close()
      end
      return text and text .. "\n--" .. (edits[name:match("[^/]*$")] or "") .. (edits.all or "")
    end,
  }
  local show = print
  rawset(_G, "print", function() end) -- silences the village's output
  assert(world:script(path))
  world:update(FRAME)
  rawset(_G, "print", show)
  for _, case in ipairs { { "village.lua", "its script" }, { "all", "all its files" } } do
    local seconds = least(30, reloading(world), function(try)
      edits[case[1]] = try
    end)
    local note = ("%.1f%% of a 60 Hz frame, %d entities"):format(seconds / FRAME * 100, world:count())
    report("the village, " .. case[2] .. " changed", seconds, note)
  end
  world:close()
end

do
  local world, paths, POLLS = kin.world(), {}, 200
  for i = 1, 100 do
    paths[i] = new_file("return function() end")
    assert(world:script(paths[i]))
  end
  local poll = least(20, function()
    for _ = 1, POLLS do
      world:reload()
    end
  end)
  report("a poll of 100 unchanged files", poll / POLLS)
  -- Lua has no stat of its own. LuaFileSystem comes with busted.
  local found, lfs = pcall(require, "lfs")
  if found then
    local stat = least(20, function()
      for _ = 1, POLLS do
        for i = 1, #paths do
          lfs.attributes(paths[i], "size")
        end
      end
    end)
    report("100 calls of stat", stat / POLLS, ("the poll takes %.2f times that"):format(poll / stat))
  else
    print("100 calls of stat: skipped, since LuaFileSystem is not installed")
  end
  world:close()
end

for _, path in ipairs(temporary) do
  os.remove(path)
end
