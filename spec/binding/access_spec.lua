-- Cached refs and other short cuts to the data give the same results as the general code, also in jobs.
local kin = require "kin"
local support = require "spec.support"

describe("without the fast paths", function()
  local world, Label

  before_each(function()
    world = kin.world { threads = 2, compile = false }
    Label = world:component("Label", { text = "string", extra = "any", n = "i32" })
    world:buffer("Bag", { n = "i32", text = "string" })
    world:object("Brain")
  end)

  after_each(function()
    world:close()
  end)

  local function bytes_made_by(fn)
    collectgarbage("stop")
    local before = collectgarbage("count")
    fn()
    local bytes = (collectgarbage("count") - before) * 1024
    collectgarbage("restart")
    return bytes
  end

  it("asking for the same refs again makes no garbage", function()
    local ids = world:spawn_many(500, { Label = {}, Bag = { { n = 1 } } })
    local function read_all()
      for i = 1, #ids do
        assert(world:get(ids[i], Label).n + world:get(ids[i], "Bag")[1].n == 1)
      end
    end
    read_all()
    support.collect()
    assert.is_true(bytes_made_by(read_all) < 500 * 16)
  end)

  it("the refs that a world keeps for that are limited in number", function()
    local ids = world:spawn_many(200000, { Label = {} })
    local function kilobytes_after(first, last)
      for i = first, last do
        world:get(ids[i], Label).n = i
      end
      support.collect()
      return collectgarbage("count")
    end
    local before = kilobytes_after(1, 100000)
    assert.is_true(kilobytes_after(100001, 200000) - before < 500)
    assert.equal(200000, world:get(ids[200000], Label).n)
  end)

  it("a ref that is handed out again is never another entity's, or writable where it should not be", function()
    local e = world:spawn { Label = { n = 1 }, Bag = { { n = 5 } } }
    local old, bag = world:get(e, Label), world:get(e, "Bag")
    assert.equal(5, bag[1].n)
    assert.equal(1, #world:get(e, "Bag"))
    local _, read_only = world:query(kin.read(Label)):first()
    support.raises(function()
      read_only.n = 2
    end, "read-only")
    world:get(e, Label).n = 3

    assert(world:load(world:save()))
    assert.equal(3, world:get(e, Label).n)
    support.raises(function()
      old.n = 4
    end, "a load")
    world:destroy(e)
    assert.equal(6, world:get(world:spawn { Label = { n = 6 } }, Label).n)
  end)

  it("a replaced object is released, and runs no hook", function()
    local log, weak = {}, setmetatable({}, { __mode = "v" })
    world:object("Brain", support.logging(log, "Brain"))
    local e = world:spawn { Brain = "first", Label = {} }
    local label = world:get(e, Label)
    local function store(key)
      weak[key], weak[key + 1] = {}, {}
      world:set(e, "Brain", weak[key])
      label.extra = weak[key + 1]
    end
    collectgarbage("stop")
    store(1)
    store(3)
    collectgarbage("restart")
    support.collect()
    assert.same({ [3] = {}, [4] = {} }, weak)
    assert.equal(weak[3], world:get(e, "Brain"))
    assert.equal(weak[4], world:get(e, Label.extra))
    world:set(e, Label.extra, nil)
    support.collect()
    assert.same({ [3] = {} }, weak)
    assert.equal(1, #log)
    assert(world:validate())
  end)

  it("the object of an overwritten record lasts only while a ref could ask for it", function()
    world:buffer("Slots", { thing = "any" })
    local slots = world:add(world:spawn(), "Slots")
    local weak = support.overwrite_behind_ref(slots)
    support.collect()
    assert.same({}, weak)
  end)

  it("strings of every length replace each other, in jobs too", function()
    local e = world:spawn { Label = {}, Bag = { {} } }
    local Text, before = Label.text, world:stats().bytes
    local function rewrite(self, label, bag)
      for _, text in ipairs { "a", "b", "", "", ("long\0"):rep(99), "two", "" } do
        label.text, bag[1].text = text, text
        assert(world:get(self, Text) == text and bag[1].text == text)
        world:set(self, Text, text .. "!")
        assert(label.text == text .. "!")
      end
      label.text = ""
    end
    rewrite(e, world:get(e, Label), world:get(e, "Bag"))
    assert.equal(before, world:stats().bytes)
    world:query(Label, "Bag"):each_parallel(rewrite)
    assert(world:validate())
  end)

  it("a string that passes the memory limit leaves the old one", function()
    local small = kin.world { threads = 1, memory_limit = 2 ^ 20, compile = false }
    small:component("Label", { text = "string" })
    local label = small:add(small:spawn(), "Label", { text = "old" })
    assert.equal("old", label.text)
    support.refuses(small, function()
      label.text = ("x"):rep(2 ^ 21)
    end, "memory")
  end)

  it("Type.field follows declarations, in jobs too, and ends with the world", function()
    local e = world:spawn { Label = { n = 1 } }
    local function bump(self)
      world:set(self, Label.n, world:get(self, Label.n) + 1)
      return Label.text
    end
    local old = Label.n
    assert.equal(old, Label.n)
    world:query(Label):each_parallel(bump)
    assert.is_not_nil(Label.text)

    world:component("Label", { n = "f64" })
    assert.is_false(rawequal(old, Label.n))
    support.raises(function()
      return Label.text
    end, "no field 'text'")
    support.fails(function()
      world:query(Label):each_parallel(bump)
    end, "no field 'text'")
    assert.equal(3, world:get(e, Label.n))
    world:close()
    support.raises(function()
      return Label.n
    end, "closed")
  end)

  it("a job has the main thread's refs, down to their errors", function()
    local e = world:spawn { Label = {}, Bag = { {} } }
    local function complain(_, label, bag)
      local _, first = pcall(function()
        return label.txet
      end)
      local _, second = pcall(bag.remove_at, bag, 2)
      local _, third = pcall(function()
        return bag.psuh
      end)
      label.text = table.concat({ first, second, third, tostring(label), getmetatable(bag) }, "\n")
    end
    complain(e, world:get(e, Label), world:get(e, "Bag"))
    local on_main_thread = world:get(e, Label.text)
    world:set(e, Label.text, "")
    world:query(Label, "Bag"):each_parallel(complain)
    assert.equal(on_main_thread, world:get(e, Label.text))
  end)
end)
