-- A world and the model side by side: each step is played on both, and then they must agree.
local Model = require "spec.model.model"
local assert = require "luassert"
local kin = require "kin"
local plain = require "spec.model.plain"
local schema = require "spec.model.schema"
local support = require "spec.support"

local Match = {}
Match.__index = Match

local SCRIPT = "-- edit %d\nreturn function(world) world:resource('declare')() %s end"

local function declare(world, types)
  world:class("Purse", schema.Purse)
  for _, T in ipairs(types) do
    if T.fields then
      world[T.kind](world, T.name, T.fields, T.options)
    else
      world[T.kind](world, T.name, T.options)
    end
  end
end

-- The model cannot know how ids are placed, so it takes those that kin has just issued. Entities that a hook spawns are
-- counted separately, since their hooks run before those of entities that were spawned earlier.
local function issue_from(new_ids)
  return function(model)
    local by = schema.spawner
    model.issued = plain.copy(model.issued)
    model.issued[by] = model.issued[by] + 1
    return new_ids[by][model.issued[by]] or -model.issued[by]
  end
end

function Match:open_world()
  local world = kin.world {
    threads = self.random:integer(1, 3),
    compile = self.random:chance(0.8),
    read = function()
      return self.text
    end,
  }
  world:set_resource("declare", function()
    declare(world, schema.types(world, self.variant, self.log))
  end)
  self:edit("")
  assert(world:script("fuzz.lua"))
  world:observe("Born", {
    on_add = function(e)
      table.insert(self.new_ids[schema.spawner], e)
    end,
  })
  self.world = world
end

function Match:edit(ending)
  self.edits = self.edits + 1
  self.text = SCRIPT:format(self.edits, ending)
end

function Match:pick_variant()
  local variant = {}
  for _, key in ipairs { "armour", "ordered", "forgetful", "chatty", "marked" } do
    variant[key] = self.random:chance(0.5)
  end
  return variant
end

function Match.new(random)
  local self = setmetatable({ random = random, log = {}, model_log = {}, new_ids = {}, edits = 0, gone = {} }, Match)
  self.variant = self:pick_variant()
  self:open_world()
  self.model = Model.new(issue_from(self.new_ids))
  self.model:declare(self:model_types())
  return self
end

function Match:model_types()
  return schema.types(self.model, self.variant, self.model_log)
end

local function agree(what, expected, actual)
  if not plain.same(expected, actual) then
    assert.same(expected, actual, what)
  end
end

-- Runs `on_world`, then `on_model` (or the same function), and compares results, hooks and all entities.
function Match:play(on_world, on_model)
  self.new_ids.step, self.new_ids.hook = {}, {}
  self.model.issued = { step = 0, hook = 0 }
  local ok, result = pcall(on_world, self.world)
  local expected_ok, expected = pcall(on_model or on_world, self.model)
  if ok ~= expected_ok then
    error(("kin: %s, the model: %s"):format(tostring(result), tostring(expected)), 0)
  end
  agree("results", ok and expected, ok and result)
  agree("hooks", support.take(self.model_log), support.take(self.log))
  assert(self.world:validate())
  local ids, state = self.model:ids(), support.state(self.world)
  for _, e in ipairs(ids) do
    agree(("entity %.0f"):format(e), self.model:dump(e), state[e])
  end
  agree("ids", ids, support.everything(self.world):ids())
end

-- Picks an entity: mostly a live one, sometimes a dead one.
function Match:entity()
  local ids = self.model:ids()
  local e = self.random:chance(0.92) and ids[1] and self.random:pick(ids)
  if e then
    self.gone[self.random:integer(1, math.min(#self.gone + 1, 50))] = e
  end
  return e or self.gone[1] and self.random:pick(self.gone) or 1
end

return Match
