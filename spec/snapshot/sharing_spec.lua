-- An instance that goes through encode and decode is still one after a load, wherever it is held.
local kin = require "kin"
local support = require "spec.support"

local Node = {}

local function node(fields)
  return setmetatable(fields, Node)
end

local function copy(from)
  local to = {}
  for key, value in pairs(from) do
    to[key] = value
  end
  return to
end

local function copy_as_node(data)
  return node(copy(data))
end

-- The names put types without a codec both before and after those with one.
local function new_world(decode, encode)
  local world, calls = kin.world(), { encode = 0, decode = 0 }
  local codec = {
    encode = function(value)
      calls.encode = calls.encode + 1
      return (encode or copy)(value)
    end,
    decode = function(data)
      calls.decode = calls.decode + 1
      return (decode or copy_as_node)(data)
    end,
  }
  world:object("Early")
  world:object("Node", codec)
  world:component("Pair", { left = "any", right = "any" }, codec)
  world:buffer("Stack", { item = "any" }, codec)
  world:object("Tardy")
  return world, calls
end

local function reload(world)
  local data = world:save()
  assert(world:load(data))
  assert(world:validate())
  assert.equal(data, world:save())
end

describe("a shared instance", function()
  it("stays one in types, fields, resources, events and systems", function()
    local world = new_world()
    local shared, twin = node { gold = 5 }, node { gold = 5 }
    local a = world:spawn { Early = shared, Node = shared, Pair = { left = shared, right = twin } }
    local b = world:spawn { Node = shared, Stack = { { item = twin }, { item = shared } }, Tardy = { at = { shared } } }
    world:set_resource("chest", shared, { save = true })
    local system = world:system("guard", { update = function() end })
    system.saved.post = shared
    world:event("Opened", { what = "any" })
    local opened = world:receiver("Opened", "opened")
    world:send("Opened", { what = shared })

    reload(world)
    local loaded, sent = world:get(a, "Node"), nil
    opened:read_all(function(event)
      sent = event.what
    end)
    assert.are_not.equal(shared, loaded)
    assert.same({ Node, 5 }, { getmetatable(loaded), loaded.gold })
    assert.equal(loaded, world:get(a, "Early"))
    assert.equal(loaded, world:get(a, "Pair").left)
    assert.equal(loaded, world:get(b, "Node"))
    assert.equal(loaded, world:get(b, "Stack")[2].item)
    assert.equal(loaded, world:get(b, "Tardy").at[1])
    assert.equal(loaded, world:resource("chest"))
    assert.equal(loaded, system.saved.post)
    assert.equal(loaded, sent)
    assert.equal(world:get(a, "Pair").right, world:get(b, "Stack")[1].item)
    assert.are_not.equal(loaded, world:get(a, "Pair").right)
  end)

  it("is encoded once for each type, and decoded once", function()
    local world, calls = new_world()
    local shared = node {}
    world:spawn_many(2000, { Node = shared, Pair = { left = shared, right = shared } })
    assert(world:load(world:save()))
    assert.same({ encode = 2, decode = 1 }, calls)
  end)

  it("may be a plain table, a function or a userdata", function()
    for _, value in ipairs { {}, print, io.stdout } do
      local world = new_world(function()
        return node {}
      end, type)
      local a, b = world:spawn { Node = value }, world:spawn { Node = value, Early = { value } }
      assert(world:load(world:save()))
      assert.equal(Node, getmetatable(world:get(a, "Node")))
      assert.equal(world:get(a, "Node"), world:get(b, "Node"))
      assert.equal(world:get(a, "Node"), world:get(b, "Early")[1])
    end
  end)

  it("is decoded before the instances that hold it, at any depth", function()
    local world = new_world(function(data)
      return node { next = data.next, depth = getmetatable(data.next) == Node and data.next.depth + 1 or 1 }
    end)
    local ids, last = world:spawn_many(5000, {}), nil
    for i = #ids, 1, -1 do
      last = node { next = last }
      world:set(ids[i], "Node", last)
    end
    assert(world:load(world:save()))
    assert.equal(5000, world:get(ids[1], "Node").depth)
    assert.equal(world:get(ids[2], "Node"), world:get(ids[1], "Node").next)
  end)

  it("keeps its cycles, whether decode copies its data or not", function()
    for _, decode in ipairs { copy_as_node, node } do
      local world = new_world(decode)
      local ada, bob = node { name = "Ada" }, node { name = "Bob" }
      ada.spouse, bob.spouse, ada.self, bob.family = bob, ada, ada, { ada, bob }
      local a, b = world:spawn { Node = ada }, world:spawn { Node = bob }
      reload(world)
      ada, bob = world:get(a, "Node"), world:get(b, "Node")
      assert.is_true(ada.spouse == bob and bob.spouse == ada and ada.self == ada)
      assert.is_true(bob.family[1] == ada and bob.family[2] == bob)
    end
  end)

  it("is found in a cycle where decode has made it a key or an upvalue", function()
    local world = new_world(function(data)
      local other = data.other
      local function name_of_other()
        return other.name
      end
      return node { name = data.name:upper(), knows = { [other] = other.name }, name_of_other = name_of_other }
    end)
    local ada, bob = node { name = "ada" }, node { name = "bob" }
    ada.other, bob.other = bob, ada
    local a, b = world:spawn { Node = ada }, world:spawn { Node = bob }
    assert(world:load(world:save()))
    ada, bob = world:get(a, "Node"), world:get(b, "Node")
    assert.same({ "BOB", "ada" }, { ada.knows[bob], bob.knows[ada] })
    assert.is_nil(next(bob.knows, ada))
    assert.same({ "BOB", "ADA" }, { ada.name_of_other(), bob.name_of_other() })
  end)

  it("may be a plain table that its codec passes on, whole or wrapped", function()
    local function same(value)
      return value
    end
    local function wrap(value)
      return { value }
    end
    local function unwrap(data)
      return data[1]
    end
    for _, codec in ipairs { { same, same }, { unwrap, wrap } } do
      local world = new_world(codec[1], codec[2])
      local first, second = { n = 1 }, { n = 2 }
      first.other, second.other = second, first
      local a, b = world:spawn { Node = first }, world:spawn { Node = second, Early = first }
      reload(world)
      first, second = world:get(a, "Node"), world:get(b, "Node")
      assert.is_true(first.other == second and second.other == first and world:get(b, "Early") == first)
      assert.same({ 1, 2 }, { first.n, second.n })
    end
  end)

  it("is made by another type if its first is left out, and is its data if all are", function()
    local world = new_world()
    local shared = node { gold = 5 }
    local e = world:spawn { Early = shared, Node = shared, Pair = { left = shared } }
    local data, other = world:save(), kin.world()
    other:object("Early")
    assert(other:load(data, { skip_unknown = true }))
    assert.same({ gold = 5 }, other:get(e, "Early"))
    assert.is_nil(getmetatable(other:get(e, "Early")))
    other:component("Pair", { left = "any" }, { decode = node })
    assert(other:load(data, { skip_unknown = true }))
    assert.equal(Node, getmetatable(other:get(e, "Early")))
    assert.equal(other:get(e, "Early"), other:get(e, "Pair").left)
  end)

  it("is shared among copies, and not with their originals", function()
    local world = new_world()
    local shared = node {}
    local ids = world:spawn_many(2, { Node = shared })
    local copies = assert(world:load(world:save { cluster = 0 }, { as_new = true }))
    assert.equal(world:get(copies[ids[1]], "Node"), world:get(copies[ids[2]], "Node"))
    assert.are_not.equal(shared, world:get(copies[ids[1]], "Node"))
  end)

  it("cannot be saved where no type with a codec holds it", function()
    local world = new_world()
    local shared = node {}
    world:spawn({ Node = shared }, { cluster = 1 })
    local e = world:spawn({ Early = { shared } }, { cluster = 2 })
    support.fails(function()
      world:save { cluster = 2 }
    end, "Early of entity", e, "a table with a metatable")
  end)

  it("leaves the world untouched if its decode fails", function()
    local world = new_world(function()
      error("no way")
    end)
    local shared = node {}
    local e = world:spawn_many(2, { Node = shared })[1]
    assert.matches(("no way.*decode of Node of entity %d"):format(e), select(2, world:load(world:save())))
    assert.equal(shared, world:get(e, "Node"))
  end)
end)
