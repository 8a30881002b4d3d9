-- The model's methods for cloning.
local plain = require "spec.model.plain"
local records = require "spec.model.records"

local Model = {}

-- LuaJIT from before April 2022 can miscompile `pairs`.
if jit then
  jit.off(true, true)
end

local function shares(T)
  if T.options.clone then
    return T.options.clone == "share"
  elseif T.inverse then
    return T.inverse.kind == "links"
  end
  return not T.options.on_add
end

function Model:copy_link(original, T, copies, redirected)
  local targets, copied = {}, {}
  for _, target in ipairs(T.options.clone == "drop" and {} or self:targets(original, T.name)) do
    copied[#targets + 1] = plain.copy(records.of(self, original, T, target))
    targets[#targets + 1] = redirected[target] or (shares(T) and target or nil)
  end
  if T.kind == "link" and targets[1] then
    self:join(copies[original], T, targets[1])
  elseif T.kind == "links" and (targets[1] or shares(T) or T.options.clone == "deep") then
    self:assign(copies[original], T, targets, true)
  end
  for i, target in ipairs(targets) do
    records.write(self, copies[original], T, target, copied[i])
  end
end

function Model:clone(e)
  assert(self:alive(e), "the entity is dead")
  return self:change(function()
    local originals, copies = { e }, {}
    for _, original in ipairs(originals) do
      copies[original] = self:create()
      for _, child in ipairs(self:targets(original, "Children")) do
        originals[#originals + 1] = child
      end
    end
    local redirected = #originals > 1 and copies or {}
    -- can_add sees the values of all the copies.
    for _, original in ipairs(originals) do
      for name, value in pairs(self.entities[original]) do
        self.entities[copies[original]][name] = not self.by_name[name].is_link and plain.copy(value) or nil
      end
    end
    self.cloning = true
    for _, original in ipairs(originals) do
      for _, T in ipairs(self.types) do
        local value = self.entities[original][T.name]
        if value and T.is_link then
          self:copy_link(original, T, copies, redirected)
        elseif value then
          self.entities[copies[original]][T.name] = nil
          self:store(
            copies[original],
            T,
            T.name == "Bomb" and { victim = redirected[value.victim] or value.victim } or value
          )
        end
      end
    end
    return copies[e]
  end, true)
end

return Model
