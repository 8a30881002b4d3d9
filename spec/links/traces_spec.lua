-- Replays the recorded link traces in ../shared/traces, which are not part of the project.
local kin = require "kin"
local lfs = require "lfs"
local links = require "spec.support.links"

local FOLDER = "../shared/traces"

local function words_of(line)
  local words = {}
  for word in line:gmatch("%S+") do
    words[#words + 1] = word
  end
  return words
end

-- Runs the operations among `lines`, and returns the lines that kin would have recorded.
local function replay(lines, style)
  local ids, numbers, spawned = {}, {}, {}
  local output, hooks = {}, {}
  local world = links.declare(kin.world(), style, function(event, name, e, target)
    hooks[#hooks + 1] = table.concat({ "hook", event, name, numbers[e], numbers[target] }, " ")
  end)

  local function checkpoint()
    assert(world:validate())
    local alive, states = { "alive" }, {}
    for _, number in ipairs(spawned) do
      local e = ids[number]
      if world:alive(e) then
        alive[#alive + 1] = number
      end
      for _, type in ipairs(links.TYPES) do
        if world:has(e, type.name) then
          local state = { "state", number, type.name }
          for _, target in ipairs(world:targets(e, type.name)) do
            state[#state + 1] = numbers[target]
          end
          states[#states + 1] = table.concat(state, " ")
        end
      end
    end
    output[#output + 1] = table.concat(alive, " ")
    for _, state in ipairs(states) do
      output[#output + 1] = state
    end
    output[#output + 1] = "end"
  end

  local function perform(operation, number, T, argument, cyclic)
    local e, target = ids[number], ids[argument]
    if operation == "spawn" then
      e = world:spawn()
      ids[number], numbers[e], spawned[#spawned + 1] = e, number, number
    elseif operation == "destroy" then
      world:destroy(e)
    elseif operation == "deep_destroy" then
      world:deep_destroy(e, T)
    elseif operation == "link" then
      world:set(e, T, target)
    elseif operation == "unlink" then
      world:remove(e, T)
    elseif operation == "add" then
      return world:add(e, T):try_add(target)
    elseif operation == "remove" or operation == "remove_swap" then
      local list = world:get(e, T)
      return list["try_" .. operation](list, target)
    elseif operation == "remove_at" or operation == "remove_at_swap" then
      local list = world:get(e, T)
      list[operation](list, tonumber(argument))
    elseif operation == "clear" then
      world:get(e, T):clear()
    else
      return world[operation](world, e, T, target, cyclic == "true")
    end
  end

  for _, line in ipairs(lines) do
    local words = words_of(line)
    local operation = words[1]
    if operation == "alive" then
      checkpoint()
    elseif operation ~= "hook" and operation ~= "state" and operation ~= "end" then
      local result = perform(operation, words[2], words[3], words[4], words[5])
      output[#output + 1] = line:gsub(" = .*", "") .. (result == nil and "" or " = " .. tostring(result))
      for i = 1, #hooks do
        output[#output + 1], hooks[i] = hooks[i], nil
      end
    end
  end
  world:close()
  return output
end

local function check(path, style)
  local lines, line_numbers, line_number = {}, {}, 0
  for line in io.lines(path) do
    line_number = line_number + 1
    if line:find("^%a") and (style == "hooks" or not line:find("^hook ")) then
      lines[#lines + 1] = line
      line_numbers[#lines] = line_number
    end
  end
  assert.is_true(#lines > 0)
  local output = replay(lines, style)
  for i = 1, math.max(#lines, #output) do
    if lines[i] ~= output[i] then
      assert.equal(lines[i], output[i], ("%s:%d"):format(path, line_numbers[i] or line_number))
    end
  end
end

local function is_two_sided(path)
  local file = assert(io.open(path))
  local header = file:read(400)
  file:close()
  return header:find("Always two-sided", 1, true) ~= nil
end

describe("recorded link traces", function()
  if not lfs.attributes(FOLDER) then
    pending("are skipped, since there is no " .. FOLDER)
    return
  end
  local names = {}
  for name in lfs.dir(FOLDER) do
    names[#names + 1] = name:match(".*%.trace$")
  end
  table.sort(names)
  for _, name in ipairs(names) do
    local path = FOLDER .. "/" .. name
    it(name .. " replays with hooks", function()
      check(path, "hooks")
    end)
    if is_two_sided(path) then
      it(name .. " replays with declared inverses", function()
        check(path, "declared")
      end)
    end
  end
end)
