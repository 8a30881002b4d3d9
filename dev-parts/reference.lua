-- Prints docs/reference.md, made from the annotations. Run it in the project's root.
local annotations = dofile "dev-parts/annotations.lua"

-- The names that the manual gives to values of these classes. Others go by the end of their class's name.
local HOLDERS = { ["kin.Transforms"] = "T", ["kin.love"] = "kin_love" }

---@param slot dev.Slot
---@return string
local function typed(slot)
  return ("`%s%s%s`"):format(slot.name, slot.name == "" and "" or ": ", slot.type)
end

---@param verb string
---@param slots dev.Slot[]
local function print_slots(verb, slots)
  local names = {}
  for i, slot in ipairs(slots) do
    names[i] = typed(slot) .. (slot.text == "" and "" or " (" .. slot.text:gsub("%.$", "") .. ")")
  end
  if #names > 0 then
    print(("- %s %s"):format(verb, table.concat(names, ", ")))
  end
end

---@param slots dev.Slot[]
local function print_fields(slots)
  print "| Field | Type | |\n|---|---|---|"
  for _, slot in ipairs(slots) do
    print(("| `%s` | `%s` | %s |"):format(slot.name, slot.type:gsub("|", "\\|"), (slot.text:gsub("|", "\\|"))))
  end
end

---@param item dev.Item
---@return string
local function heading(item)
  if item.kind ~= "function" then
    return item.name
  end
  local holder = HOLDERS[item.class] or item.class:match("%w+$"):lower()
  return ("%s%s%s(%s)"):format(holder, item.is_method and ":" or ".", item.name, item.arguments)
end

---@param item dev.Item
local function print_item(item)
  print(("\n### `%s`"):format(heading(item)))
  if item.text ~= "" then
    print("\n" .. item.text)
  end
  if item.definition then
    print(("\n%s `%s`."):format(item.kind == "class" and "Extends" or "Stands for", item.definition))
  end
  if #item.slots + #item.results == 0 then
    return
  end
  print ""
  if item.kind == "class" then
    print_fields(item.slots)
  else
    print_slots("Takes", item.slots)
    print_slots("Returns", item.results)
  end
end

print [[
# Lua reference

Every function of kin, and the tables that they take. A `?` marks what may be nil or left out. This page is made from
the annotations in `lua/types`, which also give editors their completions: change those, and run `./dev reference`.]]
print ""
for _, topic in ipairs(annotations.TOPICS) do
  print(("- [%s](#%s)"):format(topic[1], (topic[1]:lower():gsub(" ", "-"))))
end
local printed = {}
for _, topic in ipairs(annotations.TOPICS) do
  print("\n## " .. topic[1])
  for i = 2, #topic do
    for _, item in ipairs(annotations.read(topic[i])) do
      if not printed[heading(item)] then
        printed[heading(item)] = true
        print_item(item)
      end
    end
  end
end
