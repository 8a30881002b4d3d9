-- The model's methods for destroying entities.
local Model = {}

-- Marks an entity that has a before_destroy hook, and leaves its dependants for later.
function Model:hold_back(e, cause, link)
  for _, T in ipairs(self.types) do
    if T.options.before_destroy and self:has(e, T.name) and not self.dying[e] and not self.reordering then
      self.dying[e] = true
      table.insert(self.undecided, { e = e, cause = cause, link = link })
      return true
    end
  end
  return false
end

function Model:mark_dependants(e)
  local dependants = {}
  for _, rule in ipairs {
    { "Parent", self:targets(e, "Children") },
    { "Owns", self:targets(e, "Owns") },
    { "Packs", self:targets(e, "Packs") },
    { "Serves", self:sources(e, "Serves") },
  } do
    for _, dependant in ipairs(rule[2]) do
      table.insert(dependants, { e = dependant, held = self:hold_back(dependant, e, rule[1]) })
    end
  end
  for _, dependant in ipairs(dependants) do
    if dependant.held then
      table.insert(self.queue, dependant.e)
    else
      self:mark_dying(dependant.e)
    end
  end
end

function Model:mark_dying(e)
  if not self:alive(e) or self.dying[e] then
    return false
  end
  if not self:hold_back(e) then
    self.dying[e] = true
    self:mark_dependants(e)
  end
  table.insert(self.queue, e)
  return true
end

-- Runs before_destroy hooks, and then puts dependants first again among the entities queued after the first `settled`.
function Model:decide(settled)
  if not self.undecided[1] then
    return
  end
  for _, death in ipairs(self.undecided) do
    for _, T in ipairs(self.types) do
      if self:has(death.e, T.name) then
        self:call(T.options.before_destroy, death.e, death.cause, death.link)
      end
    end
    self:mark_dependants(death.e)
  end
  local queued = {}
  while self.queue[settled + 1] do
    table.insert(queued, table.remove(self.queue, settled + 1))
    self.dying[queued[#queued]] = nil
  end
  self.undecided, self.reordering = {}, true
  for _, e in ipairs(queued) do
    self:mark_dying(e)
  end
  self.reordering = false
end

function Model:die(e)
  for _, T in ipairs(self.types) do
    if not T.is_link and self:has(e, T.name) then
      self:call(T.options.on_delete, e, self.entities[e][T.name], "destroyed")
    end
  end
  for _, T in ipairs(self.types) do
    if T.is_link and self:has(e, T.name) then
      self:then_notify(function()
        self:cut_all(e, T, "destroyed")
        self.entities[e][T.name] = nil
      end)
    end
  end
  for _, T in ipairs(self.types) do
    for _, holder in ipairs(T.rule ~= "keep" and not T.inverse and self:sources(e, T.name) or {}) do
      self:leave(holder, T, e, "tidy", "target_destroyed")
    end
  end
  self.entities[e], self.dying[e] = nil, nil
end

function Model:free_dying()
  self:decide(0)
  while self.queue[1] do
    local settled = #self.queue - 1
    self:die(table.remove(self.queue, 1))
    self:decide(settled)
  end
end

function Model:destroy(e)
  return self:operation(function()
    return self:mark_dying(e)
  end)
end

function Model:deep_destroy(start, name)
  self:operation(function()
    local stack = { start }
    for _, reached in ipairs(self:walk(start, name)) do
      table.insert(stack, 1, reached)
    end
    while stack[1] do
      local e = table.remove(stack)
      for _, target in ipairs(self:targets(e, name)) do
        stack[#stack + 1] = target
      end
      self:mark_dying(e)
      self:free_dying()
    end
  end)
end

return Model
