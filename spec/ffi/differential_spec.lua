-- Random calls, good and bad, give the same results, errors and hook calls with the overlay and without it.
local kin = require "kin"
local support = require "spec.support"
local random = require "spec.support.random"

if not support.traced then
  return
end

local pack, unpack = support.pack, support.unpack

local SCALARS = { "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "bool", "entity" }
local NUMBERS = { 0, -0.0, 1, -1, 7, 0.5, 127, 128, -129, 255, 256, 65536, 2 ^ 31, -2 ^ 31, 2 ^ 32, 2 ^ 46, 2 ^ 53 }
local ODDITIES = { 2 ^ 53 + 2, 1e300, math.huge, 0 / 0, true, false, "7", "", "a\0b", {}, { 1, 2 }, print }
local TYPES = { "Plain", "Small", "Mixed", "Frozen", "Name", "Likes", "Knows", "Parent", "Children", "Bag", "Nothing" }
local MIXED = { f32 = "f32", string = "string", any = "any", array = "f32[2]", bytes = "u8[3]" }
local MIXED_NAMES = { "string", "any", "array", "bytes" }
local POSITIONS = { 1, 2, 2, 3, 0, 4, 1.5 }
local LINKS = { "Likes", "Knows", "Parent", "Children", "Frozen" }
local LINK_CALLS =
  { "relate", "unrelate", "related", "try_add_link", "try_delete_link", "try_add_item", "try_delete_item", "targets" }
local VIEW_METHODS = {}
for name in
  ([[
  first last iter to_table is_empty contains index_of try_add add add try_remove try_remove_swap remove_at
  remove_at_swap remove_first remove_first_swap remove_last clear push push push push
  insert swap reserve missing]]):gmatch("%S+")
do
  VIEW_METHODS[#VIEW_METHODS + 1] = name
end

local function show_table(value)
  local items = {}
  for k, item in pairs(value) do
    items[#items + 1] = k .. "=" .. tostring(item):gsub("0x%x+", "")
  end
  table.sort(items)
  return "{" .. table.concat(items, " ") .. "}"
end

-- LuaJIT from before April 2022 can miscompile `pairs`.
if jit then
  jit.off(show_table)
end

-- Plays one seed's calls on a world, and returns a line for each outcome.
local function play(generator, compile, steps)
  local world, lines = kin.world { compile = compile, threads = 1 }, {}
  local plain_fields = {}
  for _, scalar in ipairs(SCALARS) do
    plain_fields[scalar] = scalar
  end
  plain_fields.enum = { "7", "s", "ss" }
  local Plain = world:component("Plain", plain_fields)
  local Small = world:component("Small", { f32 = "f32", u8 = "u8" }, { defaults = { u8 = 3 } })
  local Mixed = world:component("Mixed", MIXED, { save = false })
  world:tag("Frozen")
  world:object("Name", { save = false })
  world:link("Likes")
  world:links("Knows")
  world:link("Parent", { inverse = "Children", on_target_destroyed = "destroy", acyclic = true })
  world:links("Children")
  world:buffer("Bag", { f32 = "f32", u8 = "u8", string = "string", any = "any" }, { save = false })
  local first_values = { Plain = {}, Small = {}, Mixed = {}, Name = 1, Knows = {}, Bag = { {}, { u8 = 2 } } }
  local ids, refs, observers = world:spawn_many(12, first_values), {}, {}
  local handles = { Plain, Small, Small.f32, Small.u8, Mixed, Mixed.f32, Mixed.string, Mixed.any, Mixed.array }
  handles[#handles + 1] = Plain.enum
  for _, scalar in ipairs(SCALARS) do
    handles[#handles + 1] = Plain[scalar]
  end
  local spawners = {
    world:spawner(Small.f32, "Frozen", Small.u8),
    world:spawner(Plain.i64, "Parent"),
    world:spawner(Mixed.f32, "Likes"),
  }

  local function note(...)
    local words = pack(...)
    for i = 1, words.n do
      local value = words[i]
      if type(value) == "table" then
        words[i] = show_table(value)
      else
        words[i] = type(value) == "number" and ("%a"):format(value) or tostring(value):gsub("0x%x+", "")
      end
    end
    lines[#lines + 1] = table.concat(words, " ")
    return ...
  end

  local function value()
    if generator:chance(0.3) then
      return generator:pick(ids)
    elseif generator:chance(0.95) then
      return generator:pick(generator:chance(0.75) and NUMBERS or ODDITIES)
    end
  end

  local function entity()
    if generator:chance(0.03) then
      return value()
    end
    return ids[generator:integer(math.max(1, #ids - 20), #ids)]
  end

  local function type_or_field()
    return generator:pick(generator:chance(0.5) and TYPES or handles)
  end

  -- Which of two faults a call reports depends on the order of a table's keys, so a table has one at most.
  local function record()
    local values = { f32 = generator:chance(0.5) and generator:pick(NUMBERS) or nil }
    local name = generator:pick { "u8", "string", "any", "any", "array", 1 }
    values[name] = generator:chance(0.5) and ({ u8 = 9, string = ("s"):rep(generator:integer(0, 3)) })[name] or value()
    return values
  end

  local function value_of(T)
    local usual = { Frozen = true, Name = generator:pick(ODDITIES), Likes = entity(), Parent = entity() }
    return generator:chance(0.1) and value() or usual[T] or record()
  end

  local raising = false
  local function attempt(fn, ...)
    raising = true
    local results = pack(pcall(fn, ...))
    raising = false
    return unpack(results, 1, results.n)
  end

  local function call(name, ...)
    return note(name, attempt(world[name], world, ...))
  end

  local function keep(ref)
    if type(ref) == "userdata" or type(ref) == "cdata" then
      refs[generator:integer(1, math.min(#refs + 1, 6))] = ref
    end
    return ref
  end

  -- `ref` may also be a view.
  local function use(ref, key)
    local field = key
      or generator:pick(generator:pick { { "f32", "enum" }, SCALARS, MIXED_NAMES, MIXED_NAMES, POSITIONS, ODDITIES })
    local new = generator:chance(0.1) and refs[1] or value()
    note(pcall(function()
      note(ref, keep(ref[field]), ref == refs[1])
      ref[field] = new
      note(ref[field])
    end))
    if type(field) == "number" and type(ref) ~= "number" then
      local ok, length = pcall(function()
        return #ref
      end)
      note(ok and length, pcall(kin.copy, ref))
    end
  end

  local function use_view()
    local ok, view = pcall(world.get, world, entity(), generator:pick { "Knows", "Children", "Bag", "Bag" })
    view = generator:chance(0.1) and refs[1] or ok and keep(view)
    local name = generator:pick(VIEW_METHODS)
    local first = generator:pick { entity(), entity(), generator:pick(POSITIONS), record(), value() or 1 }
    local arguments = { name == "push" and record() or first, name == "insert" and record() or entity() }
    local count = (name == "insert" or generator:chance(0.1)) and 2 or 1
    if not (view and tostring(view):find("^[KCB]")) then
      return
    end
    note(attempt(function()
      local result = view[name](view, unpack(arguments, 1, count))
      if name == "iter" then
        note(result())
        note(result())
      else
        note(name, result)
      end
      note(#view, view[generator:pick(POSITIONS)], view == refs[1])
      if tostring(view):find("^Bag") and view[1] then
        use(keep(view[#view]))
        view[1], view[#view] = view[#view], view[1]
        note(kin.copy(view[1]), kin.copy(view[#view]))
      end
    end))
  end

  local actions = {
    use_view,
    use_view,
    function()
      local T = generator:pick(TYPES)
      local e = entity()
      call(generator:pick { "set", "add" }, e, T, value_of(T))
      note(pcall(kin.copy, select(3, call("get", e, T))))
    end,
    function()
      local T = generator:pick(TYPES)
      local values = { [generator:pick { "Small", Small, Small.f32 }] = generator:chance(0.9) and {} or nil }
      values[Small.f32] = values[Small.f32] and 1
      values.Mixed, values[T] = { any = true }, value_of(T)
      values.Bag, values.Knows = generator:chance(0.2) and {} or nil, generator:chance(0.2) and {} or nil
      local _, ok, e = call("spawn", values)
      ids[#ids + 1] = ok and e or nil
    end,
    function()
      local name = generator:pick { "a", "b", "a\0", "", 1 }
      call(generator:pick { "resource", "resource", "set_resource" }, name, value())
    end,
    function()
      keep(select(3, call("get", entity(), type_or_field())))
    end,
    function()
      call("set", entity(), type_or_field(), value())
    end,
    function()
      call("set", entity(), generator:pick(TYPES), generator:chance(0.5) or refs[1] or {})
    end,
    function()
      call("has", entity(), unpack({ type_or_field(), generator:pick(TYPES), "Plain" }, 1, generator:integer(0, 3)))
    end,
    function()
      call(generator:pick { "alive", "add", "add", "remove", "remove", "destroy" }, entity(), type_or_field())
    end,
    function()
      local T, name = generator:pick { Small, Small, Mixed, Small.u8 }, generator:pick { "f32", "a", "z", "array", 1 }
      note(pcall(function()
        local field = T[name]
        return field, pcall(world.get, world, entity(), field)
      end))
    end,
    function()
      call(
        generator:pick(LINK_CALLS),
        entity(),
        generator:pick(LINKS),
        entity(),
        generator:pick { false, true, true, 1 }
      )
    end,
    function()
      local arguments = { generator:integer(0, 9), generator:chance(0.5) and entity() or value(), 1 }
      local count = generator:chance(0.9) and 2 or generator:integer(0, 3)
      local ok, e = note(attempt(generator:pick(spawners), unpack(arguments, 1, count)))
      ids[#ids + 1] = ok and e or world:spawn { Plain = {}, Mixed = {} }
    end,
    function()
      if refs[1] then
        use(generator:pick(refs))
      end
    end,
  }

  local function visit(e, ...)
    note(e, ...)
    if generator:chance(0.3) then
      generator:pick(actions)()
      use((...))
      keep(...)
    end
  end

  local function walk()
    local T = generator:pick(TYPES):gsub("Nothing", "Plain")
    local second = generator:pick { T, kin.read(T), kin.optional(T), kin.via("Likes", T), kin.none(T) }
    local query = world:query(generator:pick { Small, kin.read(Small), Plain, "Mixed" }, second)
    if generator:chance(0.5) then
      query:each(visit, 1, nil)
    else
      for e, first, other in query:iter() do
        visit(e, first, other)
      end
    end
  end

  local function walk_columns()
    world:query(generator:pick { Plain, kin.read(Plain) }):each_chunk(function(n, chunk_ids, columns)
      local field = generator:chance(0.1) and "enum" or generator:pick(SCALARS)
      local i, new = generator:pick { 1, n, n, 0, n + 1, 1.5 }, value()
      note(pcall(function()
        note(chunk_ids[i], columns[field][i])
        columns[field][i] = new
        note(columns[field][i])
      end))
    end)
  end

  -- This hook may raise, and the error could not propagate if the overlay ran the hook inside an FFI call.
  local function hook(...)
    note(...)
    if raising and generator:chance(0.5) then
      error("a hook failed", 0)
    end
  end

  local function change_declarations()
    local T = generator:pick(TYPES):gsub("Nothing", "Small")
    if observers[T] then
      observers[T]()
      observers[T] = nil
    elseif generator:chance(0.5) then
      observers[T] = world:observe(T, { on_add = hook, on_delete = hook })
    elseif generator:chance(0.3) then
      local options = { save = false, defaults = { any = generator:chance(0.5) and { 1 } or nil } }
      local array = generator:pick { "f32[2]", "f32[2]", "f32[3]" }
      call("component", "Mixed", { f32 = "f32", string = "string", any = "any", array = array }, options)
    else
      call("component", "Small", { f32 = "f32", u8 = "u8", [generator:pick { "a", "z" }] = generator:pick(SCALARS) })
    end
  end
  actions[#actions + 1] = function()
    if generator:chance(0.1) then
      change_declarations()
    end
  end

  for _ = 1, steps do
    if generator:chance(0.003) then
      local list = world:add(world:spawn { Knows = { ids[1] } }, "Knows")
      call("load", world:save())
      note(pcall(function()
        return #list
      end))
    elseif generator:chance(0.02) then
      generator:pick { walk, walk, walk_columns }()
    else
      generator:pick(actions)()
    end
  end
  assert(world:validate())
  local snapshot = world:save()
  world:close()
  -- A cdata view reports its closed world before a bad key, so it is given a good one.
  for _, ref in ipairs(refs) do
    use(ref, tostring(ref):find("^[KCB]") and 1)
  end
  return lines, snapshot
end

describe("the FFI overlay", function()
  it("gives what the C-API binding gives", function()
    random.for_seeds(6, function(generator, seed)
      local lines, snapshot = play(generator, true, 2500)
      local expected_lines, expected_snapshot = play(random.new(seed), false, 2500)
      for i = 1, math.max(#lines, #expected_lines) do
        if lines[i] ~= expected_lines[i] then
          assert.equal(expected_lines[i], lines[i], "outcome " .. i)
        end
      end
      assert(snapshot == expected_snapshot, "the worlds differ")
    end)
  end)

  it("takes and refuses the same long arrays in spawn_many", function()
    local function outcome(compile, scalar, array)
      local world = kin.world { compile = compile, threads = 1 }
      local T = scalar == "entity" and world:link("T") or world:component("T", { x = scalar })
      local ok, ids = pcall(world.spawn_many, world, #array, { [T] = scalar == "entity" and array or { x = array } })
      return ok and table.concat(ids, " ") .. world:save() or ids
    end
    local array = {}
    for i = 1, 2100 do
      array[i] = i % 100 + 1
    end
    random.for_seeds(1, function(generator)
      for _, scalar in ipairs(SCALARS) do
        for _ = 1, 6 do
          array[2000] = generator:pick(generator:chance(0.7) and NUMBERS or ODDITIES)
          assert(outcome(true, scalar, array) == outcome(false, scalar, array), scalar .. " " .. tostring(array[2000]))
        end
      end
    end)
  end)
end)
