-- Reads the LuaLS annotations of the public API, as far as kin uses their syntax.
local annotations = {}

---Each topic's title, and then its files.
annotations.TOPICS = {
  { "Worlds and types", "lua/types/kin.lua" },
  { "Entities", "lua/types/entities.lua" },
  { "Links", "lua/types/links.lua" },
  { "Prefabs", "lua/types/prefabs.lua" },
  { "Queries", "lua/types/queries.lua" },
  { "Systems and scripts", "lua/types/systems.lua" },
  { "Time and chance", "lua/types/time.lua" },
  { "Commands", "lua/types/commands.lua" },
  { "Events and resources", "lua/types/events.lua" },
  { "Jobs", "lua/types/jobs.lua" },
  { "Labels and order", "lua/types/visibility.lua" },
  { "Snapshots", "lua/types/snapshot.lua" },
  { "Grids", "lua/types/grids.lua" },
  { "LÖVE", "lua/kin/love.lua" },
  { "Transforms", "lua/types/transform.lua", "lua/kin/transform.lua" },
  { "Inspecting", "lua/types/inspector.lua", "lua/kin/inspector/init.lua" },
}

---@class dev.Slot A field, a parameter or a result.
---@field name string
---@field type string
---@field text string

---@class dev.Item A class, an alias or a function.
---@field kind "class"|"alias"|"function"
---@field name string
---@field text string
---@field definition? string The parent of a class, or what an alias stands for.
---@field class? string Whose function it is.
---@field is_method? boolean
---@field arguments? string
---@field slots dev.Slot[] Fields or parameters.
---@field results dev.Slot[]

---Splits off the type that `text` starts with. A space ends it, unless it is in brackets or follows `:` or `,`.
---@param text string
---@return string type
---@return string rest
local function split_type(text)
  local depth = 0
  for at, letter in text:gmatch "()(.)" do
    depth = depth + (letter:find "[(<{[]" and 1 or letter:find "[]>})]" and -1 or 0)
    if letter == " " and depth == 0 and not text:sub(at - 1, at - 1):find "[:,]" then
      return text:sub(1, at - 1), text:sub(at + 1)
    end
  end
  return text, ""
end

---@param item dev.Item
---@param tag string
---@param text string
local function add_tag(item, tag, text)
  local name, rest = text:match "^([^%s:]+):?%s*(.*)"
  if tag == "class" or tag == "alias" then
    item.kind, item.name, item.definition = tag, name, rest ~= "" and rest or nil
  elseif tag == "field" or tag == "param" then
    local type, description = split_type(rest)
    table.insert(item.slots, { name = name, type = type, text = description })
  elseif tag == "return" then
    local type, description = split_type(text)
    name, description = description:match "^(%S*)%s*(.*)"
    table.insert(item.results, { name = name, type = type, text = description })
  end
end

---@param path string
---@return dev.Item[]
function annotations.read(path)
  local items, classes, item = {}, {}, nil
  local function take_line(line)
    local comment = line:match "^%-%-%-(.*)"
    if comment then
      item = item or { text = "", slots = {}, results = {} }
      local tag, text = comment:match "^@(%a+)%s+(.*)"
      if tag then
        add_tag(item, tag, text)
      elseif comment:sub(1, 1) ~= "@" then
        item.text = item.text .. (item.text == "" and "" or "\n") .. comment
      end
      return
    end
    local holder, separator, name, arguments = line:match "^function ([%w_]+)([.:])([%w_]+)%((.-)%)"
    if holder then
      item = assert(item, ("%s: %s has no annotations"):format(path, name))
      item.kind, item.name, item.arguments = "function", name, arguments
      item.class, item.is_method = classes[holder], separator == ":"
    elseif item and item.kind == "class" then
      classes[line:match "^local ([%w_]+) = {}" or ""] = item.name
    end
    -- A class that is declared again only to add functions is left out.
    if item and item.kind and (item.kind ~= "class" or item.text ~= "" or #item.slots > 0) then
      items[#items + 1] = item
    end
    item = nil
  end
  for line in io.lines(path) do
    take_line(line)
  end
  take_line ""
  return items
end

return annotations
