-- The types that the fuzzer plays with. Their hooks are written once, for kin and for the model alike.
local schema = { spawner = "step" }

schema.HIDING_LINKS = { "Children", "Follows", "Likes", "Guilds", "Members", "Owns", "Packs" }

-- A declared class, whose instances are in each Bag.
schema.Purse = {}

local HEALTH_METHODS = {}
function HEALTH_METHODS.__sub(health, damage)
  return health.hp - damage
end
function HEALTH_METHODS:is_gone()
  return self.hp < -20
end

-- A reload may reorder the names of this enum, or make it a string.
local function gait_type(variant)
  return variant.chatty and variant.ordered and "string"
    or variant.armour and { "run", "fly", "walk" }
    or { "walk", "run" }
end

function schema.slot(e)
  return e % 2 ^ 26
end

local function keeps_other_side(world, inverse, suffix)
  return {
    on_add = function(e, target)
      world["try_add_" .. suffix](world, target, inverse, e)
    end,
    on_delete = function(e, target)
      world["try_delete_" .. suffix](world, target, inverse, e)
    end,
  }
end

local function unruly_hooks(world)
  return {
    Bomb = {
      on_delete = function(_, bomb)
        if bomb.victim then
          world:destroy(bomb.victim)
        end
      end,
    },
    Cursed = {
      on_add = function()
        error("cursed")
      end,
    },
    Nest = {
      on_add = function(e)
        schema.spawner = "hook"
        world:spawn { Born = true, Parent = e }
        schema.spawner = "step"
      end,
    },
    Likes = {
      on_delete = function(e, target)
        world:remove(e, "Cursed")
        if schema.slot(target) % 5 == 0 then
          error({ "heartbroken" })
        end
      end,
    },
    Packs = {
      before_destroy = function(e)
        local first = world:targets(e, "Packs")[1]
        if first then
          world:unrelate(e, "Packs", first)
        end
      end,
    },
    Bag = {
      before_destroy = function(e)
        local boss = world:targets(e, "Boss")[1]
        if boss then
          world:destroy(boss)
        end
      end,
    },
    Spouse = keeps_other_side(world, "Spouse", "link"),
    Boss = keeps_other_side(world, "Staff", "item"),
    Staff = keeps_other_side(world, "Boss", "link"),
  }
end

local function declarations(variant, world)
  local function is_light(_, item)
    return not world:has(item, "Path")
  end
  local function is_sane(e, target)
    assert(not world:has(target, "Bomb"), "too dangerous")
    return not world:has(e, "Bag")
  end
  return {
    { "Born", "tag" },
    { "Health", "component", { methods = HEALTH_METHODS }, { hp = "i32", armour = variant.armour and "u8" or nil } },
    { "Bomb", "component", {}, { victim = "entity" } },
    { "Cursed", "tag" },
    { "Nest", "tag" },
    { "Veiled", "tag", { hides = schema.HIDING_LINKS } },
    { "Bag", "object" },
    { "Path", "buffer", {}, { x = "i16", name = "string", gait = gait_type(variant) } },
    { "Follows", "link" },
    { "Likes", "links" },
    { "Spouse", "link" },
    { "Boss", "link" },
    { "Staff", "links" },
    { "Parent", "link", { inverse = "Children", on_target_destroyed = "destroy", acyclic = true } },
    { "Children", "links", { inverse = "Parent", clone = "deep", ordered = variant.ordered } },
    { "Guilds", "links", { inverse = "Members" } },
    { "Members", "links", { inverse = "Guilds", clone = "drop" } },
    { "Mount", "link", { inverse = "Rider" } },
    { "Rider", "link", { inverse = "Mount" } },
    { "Watches", "links", { on_target_destroyed = variant.forgetful and "unlink" or "keep" } },
    { "Serves", "link", { on_target_destroyed = "destroy" } },
    { "Owns", "links", { owns = true, acyclic = true } },
    { "PackedIn", "link", { inverse = "Packs", replace = not variant.ordered } },
    { "Packs", "links", { inverse = "PackedIn", owns = true, max = 2, can_add = is_light } },
    { "Trusts", "links", { max = 3, clone = "share", can_add = is_sane } },
    { "Sworn", "link", { replace = false, can_add = is_sane } },
    {
      "Goblin",
      "prefab",
      {},
      {
        Health = { hp = variant.forgetful and 7 or 8 },
        Nest = variant.ordered or nil,
        Packs = { { Born = true, Bag = { coins = { 1 } } } },
      },
    },
    {
      "Chief",
      "prefab",
      { extends = "Goblin" },
      {
        Health = { hp = variant.armour and 50 or 7 },
        Children = { { Born = true, Goblin = true }, { Born = true } },
      },
    },
  }
end

local function logged(log, name, event, hook)
  return function(e, value, reason, record)
    local target = type(value) == "number" and ("%.0f"):format(value) or ""
    -- The on_add of a link with fields gets a ref in that place.
    log[#log + 1] = ("%s %s %.0f %s %s"):format(event, name, e, target, type(reason) == "string" and reason or "")
    log[#log + 1] = record and ("%d %s"):format(record.mark, record.note)
    if hook then
      hook(e, value, reason)
    end
  end
end

-- With `variant.marked`, these link types declare fields, which their inverses share.
local MARKED = { Guilds = true, Parent = true, Rider = true, Watches = true, Likes = true, Sworn = true, Packs = true }

function schema.default_record(variant)
  return { mark = -1, note = "new", spare = variant.armour and 0 or nil }
end

-- Each type as { name, kind, options, fields }, in declaration order. With `variant.chatty`, every link type has hooks.
function schema.types(world, variant, log)
  local types, hooks = {}, unruly_hooks(world)
  for i, declaration in ipairs(declarations(variant, world)) do
    local name, kind, options = declaration[1], declaration[2], declaration[3] or {}
    for _, event in ipairs { "on_add", "on_delete", "before_destroy" } do
      local hook = hooks[name] and hooks[name][event]
      if hook or (variant.chatty and kind:find("link") and (event ~= "before_destroy" or name == "Parent")) then
        options[event] = logged(log, name, event, hook)
      end
    end
    if variant.marked and MARKED[name] then
      options.fields = { mark = "i32", note = "string", spare = variant.armour and "u8" or nil }
      options.defaults = schema.default_record(variant)
    end
    types[i] = { name = name, kind = kind, options = options, fields = declaration[4] }
  end
  return types
end

schema.VALUES = { "Goblin", "Chief", "Health", "Bomb", "Cursed", "Nest", "Bag", "Path" }
schema.SINGLES, schema.LISTS, schema.LINKS = {}, {}, {}
for _, declaration in ipairs(declarations {}) do
  local names = ({ link = schema.SINGLES, links = schema.LISTS })[declaration[2]]
  if names then
    table.insert(names, declaration[1])
    table.insert(schema.LINKS, declaration[1])
  end
end

return schema
