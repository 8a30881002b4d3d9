-- What differs between two snapshots, for assert.deterministic and the inspector.
local native = require "kin.native"

---@class kin.reflect.Difference
---@field kind "entity"|"type"|"value"|"entry"
---@field entity? kin.Entity
---@field type? string
---@field topic? string of an entry, such as "resource"
---@field name? string of an entry
---@field field? string
---@field row? integer in a list, a buffer or an entry with several rows
---@field target? kin.Entity of the link whose field differs
---@field path? string inside the field's array or table, such as "[2]" or ".bag.gold"
---@field before? string what the first snapshot has there, as short text
---@field after? string what the second has

local differences = {}

---Returns the first `limit` differences between two snapshots, and how many there are. Any open world will do.
---`only` may name an `entity` and a `type`, and give an `offset`.
---@type fun(world: kin.World, a: string, b: string, limit: integer, only?: table): kin.reflect.Difference[], integer
differences.find = native.reflect.differences

local TOPICS = {
  saved = "the systems' self.saved",
  random = "the random sequence",
  after = "a delayed buffer",
}

---Returns where a difference lies within its entity, as in `Path[2].step`, or which entry it is in.
---@param difference kin.reflect.Difference
---@return string
function differences.place(difference)
  local head, field = difference.type or "", difference.field
  if difference.topic then
    head = TOPICS[difference.topic] or difference.topic:gsub("^after:", "the delayed command's ")
    head = difference.name and ("%s '%s'"):format(head, difference.name) or head
    field = not (field == "value" and (difference.topic == "saved" or difference.topic == "resource")) and field or nil
  end
  local row = difference.row and ("[%d]"):format(difference.row) or ""
  local target = difference.target and ("[to %.0f]"):format(difference.target) or ""
  local rest = row .. target .. (field and "." .. field or "") .. (difference.path or "")
  return difference.topic and rest ~= "" and ("%s at %s"):format(head, (rest:gsub("^%.", ""))) or head .. rest
end

return differences
