-- The records of links through new declarations, reloads, saves, loads and streaming.
local kin = require "kin"
local support = require "spec.support"

local refuses, state = support.refuses, support.state

local FIELDS = { value = "f32", why = "string" }

local function new_world(likes, liked_by)
  local world = kin.world()
  world:links("Likes", likes or { inverse = "LikedBy", fields = FIELDS })
  world:links("LikedBy", liked_by)
  return world
end

describe("declaring a link type again", function()
  local world, a, b
  before_each(function()
    world = new_world()
    a, b = world:spawn(), world:spawn()
    world:relate(a, "Likes", b, { value = 2, why = "kind" })
    world:relate(b, "Likes", a, { value = 3.5 })
  end)
  after_each(function()
    assert(world:validate())
  end)

  it("converts the records by name, and keeps refs working", function()
    local edge = world:edge(b, "LikedBy", a)
    assert.equal(2, edge.value)
    world:links("Likes", { inverse = "LikedBy", fields = { value = "f64", age = "u8" }, defaults = { age = 7 } })
    assert.same({ value = 2, age = 7 }, kin.copy(edge))
    refuses(world, function()
      edge.why = "x"
    end, "no field 'why'")
  end)

  it("fails, and changes nothing, if a value does not fit or migrate fails", function()
    refuses(world, function()
      world:links("Likes", { inverse = "LikedBy", fields = { value = "i32" } })
    end, "Likes.value", "does not fit")
    local before = state(world)
    support.fails(function()
      world:links("Likes", {
        fields = FIELDS,
        version = 1,
        migrate = function()
          world:spawn()
        end,
      })
    end, "not allowed inside migrate")
    assert.same(before, state(world))
  end)

  it("calls migrate once for each link", function()
    local calls = 0
    world:links("Likes", {
      inverse = "LikedBy",
      fields = { score = "i32" },
      version = 2,
      migrate = function(old, version)
        calls = calls + 1
        return { score = old.value * 10 + version + #old.why }
      end,
    })
    assert.same({ Likes = { { b, score = 24 } }, LikedBy = { { b, score = 35 } } }, world:dump(a))
    assert.equal(2, calls)
  end)

  it("drops the records with the fields, and gives links the defaults with new ones", function()
    local edge = world:edge(a, "Likes", b)
    world:links("Likes", { inverse = "LikedBy" })
    assert.same({ Likes = { b }, LikedBy = { b } }, world:dump(a))
    support.raises(function()
      edge.value = 1
    end, "no fields")
    world:links("LikedBy", { fields = { value = "f32" }, defaults = { value = 9 } })
    assert.equal(9, edge.value)
  end)

  it("keeps the records when the inverse goes, comes or becomes the type itself", function()
    world:links("Likes", { fields = FIELDS })
    assert.same({ Likes = { { b, value = 2, why = "kind" } }, LikedBy = { b } }, world:dump(a))
    world:link("Fan", { inverse = "Likes" })
    assert.equal(3.5, world:edge(a, "Fan").value)
    assert(world:validate())
    world:link "Fan"
    world:links("Likes", { inverse = "Likes", fields = FIELDS })
    assert.equal(2, world:edge(b, "Likes", a).value)
    assert(world:validate())
    world:links("Likes", { fields = FIELDS })
    world:edge(a, "Likes", b).value = 5
    assert.same({ value = 2, why = "kind" }, kin.copy(world:edge(b, "Likes", a)))
  end)

  it("passes on_delete the migrated values of a link that a new rule removes", function()
    local seen = {}
    world:link("Saw", { fields = { value = "u8" } })
    world:relate(a, "Saw", b, { value = 4 })
    world:destroy(b)
    world:link("Saw", {
      fields = { value = "f64", when = "u8" },
      on_target_destroyed = "unlink",
      on_delete = function(_, _, _, edge)
        seen[#seen + 1] = edge
      end,
    })
    assert.same({ { value = 4, when = 0 } }, seen)
  end)

  it("moves the fields to the other side in a reload, and is undone by one that fails", function()
    local path = os.tmpname()
    finally(function()
      os.remove(path)
    end)
    local function write(source)
      local file = assert(io.open(path, "w"))
      file:write("return function(world) ", source, " end")
      file:close()
    end
    local before = state(world)
    write [[world:links("Likes", { fields = { other = "u8" } }); error "stop"]]
    assert.is_nil(world:script(path))
    assert.same(before, state(world))
    write [[
      world:links("Likes", { inverse = "LikedBy" })
      world:links("LikedBy", { fields = { value = "f32", why = "string" } })]]
    assert(world:script(path))
    assert.same(before, state(world))
  end)
end)

describe("a snapshot", function()
  it("holds the records, and a loaded world goes on as the saved one does", function()
    local world = new_world()
    local people = world:spawn_many(60, {})
    for i, e in ipairs(people) do
      for j = 1, 40 do
        world:relate(e, "Likes", people[(i * 7 + j) % 60 + 1], { value = i + j / 2, why = tostring(j) })
      end
    end
    for i = 1, 45 do
      world:destroy(people[i])
    end
    local edge = world:edge(people[50], "Likes", people[55])
    local bytes, other = world:save(), new_world()
    for _, each in ipairs { other, world } do
      assert(each:load(bytes))
      assert.equal(bytes, each:save())
      each:relate(each:spawn(), "Likes", people[60], { value = 1 })
      assert(each:validate())
    end
    assert.same(state(world), state(other))
    assert.equal(world:save(), other:save())
    support.raises(function()
      edge.value = 1
    end, "a load has replaced")
  end)

  it("is the same as before while no link has a record", function()
    local with, without = new_world(), new_world { inverse = "LikedBy" }
    with:spawn { Likes = {} }
    without:spawn { Likes = {} }
    assert.equal(without:save(), with:save())
  end)

  it("holds enums, shared tables, and objects with a codec", function()
    local Note = {}
    local function declare(names)
      local world = kin.world()
      world:link("Has", { fields = { slot = names, data = "any" } })
      world:link("Wrote", {
        fields = { note = "any" },
        encode = function(note)
          return note.text
        end,
        decode = function(text)
          return setmetatable({ text = text }, Note)
        end,
      })
      return world
    end
    local world, other = declare { "pack", "hand" }, declare { "hand", "belt", "pack" }
    local a, shared = world:spawn(), { 1 }
    local b = world:spawn { Has = { a, slot = "hand", data = shared } }
    world:set(a, "Has", { b, data = shared })
    world:relate(a, "Wrote", b, { note = setmetatable({ text = "hi" }, Note) })
    assert(other:load(world:save()))
    assert.same(state(world), state(other))
    assert.equal(other:edge(a, "Has").data, other:edge(b, "Has").data)
    assert.equal(Note, getmetatable(other:edge(a, "Wrote").note))
  end)

  it("is loaded under other declarations", function()
    local world = new_world()
    local a, b = world:spawn(), world:spawn()
    world:relate(a, "Likes", b, { value = 2, why = "kind" })
    local function loaded(likes, liked_by)
      local other = new_world(likes, liked_by)
      assert(other:load(world:save()))
      assert(other:validate())
      return other
    end
    assert.same({ Likes = { b } }, loaded({ inverse = "LikedBy" }):dump(a))
    local moved = loaded({ inverse = "LikedBy" }, { fields = { value = "i8", n = "u8" } })
    assert.same({ LikedBy = { { a, value = 2, n = 0 } } }, moved:dump(b))
    local migrated = loaded {
      fields = { size = "u8" },
      version = 1,
      migrate = function(old)
        return { size = #old.why }
      end,
    }
    assert.equal(4, migrated:edge(a, "Likes", b).size)
    assert.equal(2, loaded({ inverse = "Likes", fields = FIELDS }):edge(b, "Likes", a).value)
    assert.equal(2, loaded(nil, { save = false }):edge(b, "LikedBy", a).value)
    local _, problem = new_world({ fields = { why = "u8" } }):load(world:save())
    assert.matches("Likes.why of entity %d+ does not fit", problem)

    world = loaded { inverse = "Likes", fields = FIELDS }
    assert.equal("kind", loaded({ fields = FIELDS }):edge(b, "Likes", a).why)
    world = loaded {}
    assert.equal(6, loaded({ fields = FIELDS, defaults = { value = 6 } }):edge(a, "Likes", b).value)
  end)
end)

describe("streaming", function()
  local world, home, near, far
  before_each(function()
    world = new_world()
    home, near, far = world:spawn(), world:spawn({}, { cluster = 1 }), world:spawn({}, { cluster = 1 })
    world:relate(near, "Likes", far, { value = 1, why = "inside" })
    world:relate(near, "Likes", home, { value = 2, why = "out" })
    world:relate(home, "Likes", far, { value = 3, why = "in" })
  end)
  after_each(function()
    assert(world:validate())
  end)

  it("returns the records, where that of the side which stayed wins", function()
    local bytes = world:unload { cluster = 1 }
    assert(world:validate())
    world:edge(home, "LikedBy", near).value = 20
    world:edge(home, "Likes", far).why = "changed"
    assert(world:load(bytes))
    assert.same({ { far, value = 1, why = "inside" }, { home, value = 20, why = "out" } }, world:dump(near).Likes)
    assert.equal("changed", world:edge(far, "LikedBy", home).why)
  end)

  it("keeps a record that only the inverse holds through a save of the whole world", function()
    world:unrelate(home, "Likes", far)
    local bytes = world:unload { cluster = 1 }
    world:edge(home, "LikedBy", near).value = 20
    assert(world:load(world:save()))
    assert(world:load(bytes))
    assert.equal(20, world:edge(near, "Likes", home).value)
  end)

  it("keeps a record while both ends are unloaded", function()
    local inner, outer = world:unload { cluster = 1 }, world:unload { cluster = 0 }
    assert(world:load(inner))
    world:edge(near, "Likes", home).value = 7
    assert(world:load(outer))
    assert.equal(7, world:edge(home, "LikedBy", near).value)
  end)

  it("copies the records with as_new, and redirects the ids in them", function()
    world:links("Likes", { inverse = "LikedBy", fields = { value = "f32", about = "entity" } })
    world:relate(near, "Likes", home, { about = far })
    local copies = world:load(world:save { cluster = 1 }, { as_new = true })
    assert.same(
      { { copies[far], value = 1 }, { home, value = 2, about = copies[far] } },
      world:dump(copies[near]).Likes
    )
    world:edge(home, "Likes", copies[far]).value = 30
    assert.equal(3, world:edge(home, "Likes", far).value)
  end)
end)

describe("the fixtures", function()
  local fixture = require "spec.snapshot.fixtures"

  local function declare()
    local world = new_world { inverse = "LikedBy", fields = { value = "f32", why = "string", data = "any" } }
    world:link("Wed", { inverse = "Wed", fields = { where = { "chapel", "field" }, witness = "entity" } })
    return world
  end

  local function play()
    local world = declare()
    local a, b, far = world:spawn(), world:spawn(), world:spawn({}, { cluster = 1 })
    world:set(a, "Likes", { a, { b, value = 0.5, data = { 1 } }, { far, why = "Zoë" } })
    world:relate(far, "Likes", far, { value = -2 })
    world:relate(b, "Wed", far, { where = "field", witness = a })
    world:unrelate(a, "Likes", a)
    return world
  end

  it("load, with the gap in the pool", function()
    local world, played = declare(), play()
    assert(world:load(fixture "format-2-links-world"))
    assert(world:load(fixture "format-2-links-cluster"))
    assert.same(state(played), state(world))
    assert.equal(played:save(), world:save())
  end)

  it("are shown by kin inspect", function()
    local shell = require "spec.cli.shell"
    local folder, world = shell.folder(), play()
    finally(function()
      folder:remove()
    end)
    folder:write("links.kin", world:save())
    local command = shell.kin .. " inspect links.kin"
    local text = folder:run(command).out
    assert.matches("Likes +links +2 +%d+  data: any, value: f32, why: string", text)
    assert.matches('Wed: %d+ {where: "field", witness: %d+}', text)
    local shown = require("dkjson").decode(folder:run(command .. " --json").out)
    local a, b = shown.entities[1], shown.entities[2]
    assert.same({ { target = a.id, fields = { value = 0.5, why = "", data = { ["$table"] = 0 } } } }, b.values.LikedBy)
    assert.same({ 1 }, shown.tables["0"])
  end)
end)
