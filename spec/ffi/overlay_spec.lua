-- Behaviour particular to the FFI overlay: a compiled trace must notice every change to the world.
local kin = require "kin"
local support = require "spec.support"
local shell = require "spec.cli.shell"

if not support.traced then
  return
end

local ffi = require "ffi"

-- More than enough for LuaJIT to compile a loop.
local HOT = 500

local function run(program)
  local result = shell.run(os.getenv("KIN_LUA") .. " -e " .. shell.quote(program))
  assert.equal(0, result.status, result.err)
  return result.out
end

describe("the FFI overlay", function()
  local world, Position, e
  before_each(function()
    world = kin.world { threads = 2 }
    Position = world:component("Position", { x = "f32" })
    e = world:spawn_many(HOT, { Position = {} })[1]
  end)

  it("hands out cdata refs, unless the world has compile = false", function()
    for compile, expected in pairs { [true] = "cdata", [false] = "userdata" } do
      local own = kin.world { compile = compile }
      local query, kinds = own:query(own:component("Position", { x = "f32" })), {}
      kinds[1] = type(own:get(own:spawn_many(HOT, { Position = {} })[1], "Position"))
      kinds[2] = type(select(2, query:iter()()))
      local function note(_, position)
        kinds[3] = type(position)
      end
      assert.equal(compile and "ffi" or "interpreted", (query:explain(note)))
      query:each(note)
      assert.same({ expected, expected, expected }, kinds)
    end
  end)

  it("leaves each to the interpreter under a debug hook", function()
    local kinds = {}
    debug.sethook(function() end, "", 1e6)
    world:query(Position):each(function(_, position)
      kinds[type(position)] = true
    end)
    debug.sethook()
    assert.same({ userdata = true }, kinds)
  end)

  it("lets a ref or an array be the left operand of another value's metamethod", function()
    local Shape = world:component("Shape", { sides = "f32[2]" })
    world:set(e, Position.x, 7)
    world:set(e, Shape, { sides = { 3, 4 } })
    local position, sides = world:get(e, Position), world:get(e, Shape).sides
    local function first(a)
      return a.x
    end
    local methods = { __concat = first }
    for _, name in ipairs { "add", "sub", "mul", "div", "mod", "pow" } do
      methods["__" .. name] = first
    end
    local Vector = ffi.metatype(ffi.typeof("struct { double operand; }"), methods)
    for _, v in ipairs { setmetatable({}, methods), Vector() } do
      local results = { position + v, position - v, position * v, position / v, position % v, position ^ v }
      assert.same({ 7, 7, 7, 7, 7, 7 }, results)
      assert.equal(7, position .. v)
    end
    local scale = setmetatable({}, {
      __mul = function(array)
        return array[2] * #array
      end,
      __add = function(ref)
        ref.x = 1
      end,
    })
    assert.same({ "cdata", "cdata", 8 }, { type(position), type(sides), sides * scale })
    local _, read_only = world:query(kin.read(Position)):iter()()
    assert.error_matches(function()
      return read_only + scale
    end, "read%-only")
    world:close()
    local _, message = pcall(function()
      return position + scale
    end)
    assert.matches("overlay_spec.lua:%d+: .*the world is closed", message)
  end)

  it("reports an operator on a ref as it does for an ordinary one", function()
    local plain = kin.world { compile = false }
    plain:component("Position", { x = "f32" })
    local refs = { world:get(e, Position), plain:get(plain:spawn { Position = {} }, "Position") }
    local misuses = { "p + 1", "2 * p", "p - p", "-p", "#p", "p()", "'at ' .. p", "p < p", "p >= 0", "pairs(p)" }
    for _, misuse in ipairs(misuses) do
      local chunk = assert(load("local p = ...; return (" .. misuse .. ")", "=game"))
      local expected = select(2, pcall(chunk, refs[2])):gsub("local 'p' %((.*)%)", "%1")
      assert.same({ false, expected }, { pcall(chunk, refs[1]) })
    end
  end)

  it("takes no other cdata for a number, an entity or a ref", function()
    local strangers = { ffi.new("double", 1), ffi.new("int64_t", e), ffi.new("void *"), ffi.new("char[40]") }
    local ref = world:get(e, Position)
    strangers[#strangers + 1] = ffi.typeof(ref)
    for _, stranger in ipairs(strangers) do
      assert.is_false(pcall(world.set, world, e, Position.x, stranger))
      assert.is_false(pcall(world.set, world, e, Position, stranger))
      assert.is_false(pcall(world.get, world, stranger, Position))
      assert.is_false(pcall(world.alive, stranger, e))
      assert.is_false(ref == stranger)
      support.raises(function()
        ref.x = stranger
      end, "Position.x")
    end
  end)

  local endings = {
    ["the entity dies"] = function()
      world:destroy(e)
      world:spawn { Position = {} }
    end,
    ["the field goes"] = function()
      world:component("Position", { y = "f32" })
    end,
    ["a load replaces the entities"] = function()
      assert(world:load(world:save()))
    end,
    ["the world closes"] = function()
      world:close()
    end,
  }
  for name, ending in pairs(endings) do
    it("ends a ref in a hot loop when " .. name, function()
      local ref, done = world:get(e, Position), 0
      support.raises(function()
        for i = 1, 2 * HOT do
          ref.x = ref.x + 1
          done = i
          if i == HOT then
            ending()
          end
        end
      end, "Position")
      assert.equal(HOT, done)
    end)
  end

  it("follows a field's name to its new handle, and refuses it once it is gone", function()
    local first = Position.x
    world:component("Position", { x = "f64" })
    assert.is_false(rawequal(first, Position.x))
    world:component("Position", { y = "f64" })
    support.raises(function()
      return Position.x and nil
    end, "no field 'x'")
  end)

  it("ends an iterator when a load replaces the entities", function()
    local snapshot, visited = world:save(), 0
    for _ in world:query(Position):iter() do
      visited = visited + 1
      if visited == HOT - 10 then
        assert(world:load(snapshot))
      end
    end
    assert.equal(HOT - 10, visited)
  end)

  it("keeps a ref's collected world apart from the next one", function()
    local ref = world:get(e, Position)
    world, Position = nil, nil
    jit.flush()
    support.collect()
    for _ = 1, 20 do
      local heir = kin.world()
      heir:component("Position", { x = "f32" })
      assert.equal(e, heir:spawn { Position = {} })
      support.raises(function()
        ref.x = 1
      end, "closed")
    end
  end)

  it("runs an on_delete hook that only a cascade reaches, from a hot loop", function()
    local Owner, seen = world:link("Owner", { on_target_destroyed = "destroy" }), {}
    local Watched = world:tag("Watched", {
      on_delete = function(dying)
        seen[#seen + 1] = dying
      end,
    })
    local ids = world:query(Position):ids()
    local watched = world:spawn { [Watched] = true, [Owner] = world:spawn { [Owner] = ids[HOT] } }
    for i = 1, HOT do
      assert(world:destroy(ids[i]))
    end
    assert.same({ { watched }, 0 }, { seen, world:count() })
    assert(world:validate())
  end)

  it("keeps each object that a hot loop stores, while the table of objects grows", function()
    local Holder, Sprite = world:component("Holder", { first = "any", second = "any" }), world:object("Sprite")
    local ids = {}
    for i = 1, 4 * HOT do
      ids[i] = world:spawn { [Holder] = { first = { i } }, [Sprite] = i }
      world:get(ids[i], Holder).second = -i
    end
    for i, id in ipairs(ids) do
      local holder = world:get(id, Holder)
      assert(holder.first[1] == i and holder.second == -i and world:get(id, Sprite) == i, i)
    end
  end)

  it("gives a nested walk of the same function refs of its own", function()
    require("kin.native").tiers.force(world, "ffi")
    local query, last = world:query(Position), {}
    -- This function makes garbage, which makes the loop reuse refs after a few walks.
    local function visit(id, position, round)
      last[1] = { id }
      if round and id == e then
        query:each(visit, false)
        position.x = round
      end
    end
    for round = 1, 30 do
      query:each(visit, round)
      assert.same({ round, true }, { world:get(e, Position.x), world:alive(last[1][1]) })
    end
  end)

  it("waits for a job that writes what it reads", function()
    local ref, query = world:get(e, Position), world:query(Position)
    local readers = {
      function()
        return ref.x
      end,
      function()
        return world:get(e, Position.x)
      end,
      function()
        return select(2, query:iter()()).x
      end,
      function()
        local seen = {}
        query:each(function(id, position)
          seen[id] = position.x
        end)
        return seen[e]
      end,
    }
    for round = 1, 100 do
      query:schedule(function(_, position)
        position.x = position.x + 1
      end)
      assert.equal(round, readers[round % #readers + 1]())
      world:complete()
    end
  end)

  it("passes any number of components, with any number of fields", function()
    local fields, types = {}, {}
    for i = 1, 300 do
      fields["f" .. i] = i % 3 == 0 and "i16[2]" or "i16"
    end
    for count = 1, 18 do
      types[count] =
        world:component("T" .. count, count == 1 and fields or { f1 = "i16" }, { defaults = { f1 = count } })
      world:query(Position):add(types[count])
      local query, seen = world:query(unpack(types)), {}
      query:each(function(id, ...)
        seen[id] = select(count, ...).f1
      end)
      assert.same({ count, count }, { seen[e], select(count + 1, query:iter()()).f1 })
    end
    world:get(e, types[1]).f300[2] = 7
    assert.same({ 0, 7 }, world:dump(e).T1.f300)
  end)

  it("gives ordinary refs once there are too many layouts for ctypes", function()
    local program = [[
      local world = require("kin").world()
      local e, kinds = world:spawn(), {}
      for i = 1, 1100 do
        local T = world:component("T" .. i, { x = "i32" })
        world:set(e, T.x, i)
        local ref = world:get(e, T)
        assert(ref.x == i)
        kinds[type(ref)] = true
      end
      local seen = {}
      world:spawn_many(100, { T1100 = { x = 1100 } })
      world:query("T1100"):each(function(_, ref) seen[ref.x] = type(ref) end)
      io.write(seen[1100], " ")
      io.write(tostring(kinds.cdata and kinds.userdata))]]
    assert.equal("userdata true", run(program))
  end)

  it("goes on working after jit.off(), and through thousands of fresh requires", function()
    local program = [[
      local total = 0
      for i = 1, 2000 do
        for name in pairs(package.loaded) do
          if name:find("^kin") then package.loaded[name] = nil end
        end
        local world = require("kin").world { threads = 1 }
        if i == 1900 then jit.off(); jit.flush() end
        local Position = world:component("Position", { x = "f32" })
        local e = world:spawner(Position.x)(1)
        for _, position in world:query(Position):iter() do position.x = position.x + 1 end
        total = total + world:get(e, Position).x
        world:close()
      end
      io.write(total)]]
    assert.equal("4000", run(program))
  end)

  it("lets go of a traced function when its script is reloaded", function()
    local program = [[
      local text = "return function(world) local t = {}; KEPT[t] = true; world:component('P', { x = 'f32' }) "
        .. "world:system('s', { query = { 'P' }, each = function(_, p) t.x = p.x + math.random() end }) end"
      KEPT = setmetatable({}, { __mode = "k" })
      local world = require("kin").world { read = function() return text end }
      assert(world:script("main.lua"))
      world:spawn_many(1000, { P = {} })
      world:update(1)
      text = "return function() end"
      assert(world:reload())
      for _ = 1, 4 do collectgarbage() end
      io.write(tostring(next(KEPT)), " ", world:count())]]
    assert.equal("nil 1000", run(program))
  end)

  it("visits each entity once while the walk tries an interpreted copy of its loop", function()
    world:spawn_many(20000, { Position = {} })
    local query, getters = world:query(Position), {}
    -- LuaJIT cannot trace the making of a closure.
    query:each(function(_, position)
      position.x = position.x + 1
      getters[#getters + 1] = function()
        return position.x
      end
    end)
    local total = 0
    for _, get in ipairs(getters) do
      total = total + get()
    end
    assert.same({ query:count(), query:count() }, { #getters, total })
  end)
end)
