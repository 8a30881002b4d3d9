-- Tags that hide their holders, and what those reach.
local kin = require "kin"
local random = require "spec.support.random"
local support = require "spec.support"

describe("a hiding tag", function()
  local world, Item, Paused, Contents, Buffs

  before_each(function()
    world = kin.world { threads = 2 }
    Item = world:component("Item", { n = "i32" })
    Paused = world:tag("Paused", { hides = { "Contents", "Buffs" } })
    Contents, Buffs = world:links("Contents"), world:link("Buffs")
  end)

  after_each(function()
    assert(world:validate())
    world:close()
  end)

  local function items(count)
    return support.unpack(world:spawn_many(count, { Item = {} }))
  end

  it("leaves its holders out of every kind of walk", function()
    local Off = world:tag("Off", { hides = true })
    local a, b = items(2)
    local q = world:query(Item)
    assert.equal(2, q:count())
    world:add(a, Off)
    assert.same({ { b }, 1, b, b, 1 }, { q:ids(), q:count(), q:first(), (q:single()), world:query():count() })
    local function bump(_, item)
      item.n = item.n + 1
    end
    q:each(bump)
    q:schedule(bump):complete()
    for e, item in q:iter() do
      bump(e, item)
    end
    q:each_chunk(function(count)
      assert.equal(1, count)
    end)
    assert.same({ 0, 3 }, { world:get(a, Item.n), world:get(b, Item.n) })
    assert.equal(1, q:destroy())
    assert.same({ true, false, false }, { world:hidden(a), world:hidden(b), world:hidden(0) })
    world:remove(a, Off)
    assert.same({ a }, q:ids())
  end)

  it("hides nothing from a query that names it", function()
    local Off, Other = world:tag("Off", { hides = true }), world:tag("Other")
    local chest, coin, off, free = items(4)
    world:set(chest, Contents, { coin })
    world:add(chest, Paused)
    world:add(off, Off)
    world:add(coin, Other)
    assert.same({ chest }, world:query(Item, Paused):ids())
    assert.same({ chest }, world:query(kin.all(Paused)):ids())
    assert.same({ chest, coin }, world:query(kin.any(Paused, Other)):ids())
    assert.same({ chest, coin, free }, world:query(kin.optional(Paused)):ids())
    assert.same({ off, free }, world:query(kin.optional(Off)):ids())
    assert.same({ free }, world:query(kin.none(Paused)):ids())
  end)

  it("tests only the row's entity", function()
    local Next = world:link("Next")
    local a, b = items(2)
    world:set(a, Next, b)
    world:add(b, Paused)
    local x = kin.var "x"
    assert.same({ a }, world:query(kin.via(Next, Item)):ids())
    assert.same({ a }, world:query(kin.up(Next, Item)):ids())
    assert.same({ a }, world:query(kin.target(Next, x), kin.on(x, Item)):ids())
    world:add(a, Paused)
    assert.same({}, world:query(kin.target(Next, x), kin.on(x, Paused)):ids())
    assert.same({}, world:query(kin.via(Next, Paused)):ids())
    assert.same({ a }, world:query(kin.any(Paused, kin.linked(Contents)), kin.target(Next, x)):ids())
  end)

  it("follows any mix of its links, for as long as they last", function()
    local a, b, c, d = items(4)
    world:add(a, Paused)
    world:relate(a, Contents, b)
    world:set(b, Buffs, c)
    world:relate(c, Contents, b)
    local q = world:query(Item)
    assert.same({ d }, q:ids())
    world:set(b, Buffs, d)
    assert.same({ c }, q:ids())
    world:set(b, Buffs, c)
    world:unrelate(a, Contents, b)
    assert.same({ b, c, d }, q:ids(), "a cycle does not keep itself hidden")
    world:relate(a, Contents, b)
    assert.is_true(world:hidden(c))
    world:destroy(b)
    local newcomer = items(1)
    assert.same({ newcomer, c, d }, q:ids())
  end)

  it("takes effect during a walk", function()
    local a, b, c = items(3)
    world:set(a, Contents, { b })
    local seen = {}
    world:query(Item):each(function(e)
      seen[#seen + 1] = e
      world:add(e, Paused)
    end)
    assert.same({ a, c }, seen)
  end)

  it("hides an entity that a link named before it was spawned", function()
    local a = items(1)
    world:add(a, Paused)
    world:set(a, Buffs, a + 1)
    assert.is_false(world:hidden(a + 1))
    assert.equal(a + 1, (items(1)))
    assert.is_true(world:hidden(a + 1))
  end)

  it("leaves calls by id, counts, searches, requirements and saves as they are", function()
    local Name = world:component("Name", { text = "string" }, { label = "text" })
    local a, b = items(2)
    world:set(a, Name.text, "chest")
    world:set(a, Contents, { b })
    world:add(a, Paused)
    local runs = 0
    world:system("needs", {
      requires = { Name },
      update = function()
        runs = runs + 1
      end,
    })
    world:update(0)
    assert.same(
      { 1, 2, 2, a, a },
      { runs, world:count(), world:count(Item), world:find "chest", world:find(Item.n, 0) }
    )
    assert.same({ a, { a } }, { world:singleton(Name), world:sources(b, Contents) })
    assert.matches("->", world:graph(), 1, true)
    local saved = world:save()
    world:remove(a, Paused)
    assert.is_false(world:hidden(b))
    assert(world:load(saved))
    assert.is_true(world:hidden(b))
  end)

  it("follows streaming, clones and new declarations", function()
    local inner = world:spawn { Item = {} }
    local middle = world:spawn({ Buffs = inner }, { cluster = 1 })
    local outer = world:spawn { Paused = true, Buffs = middle }
    assert.is_true(world:hidden(inner))
    local away = world:unload { cluster = 1 }
    assert.same({ false, false }, { world:hidden(inner), world:hidden(middle) })
    assert(world:load(away))
    assert.same({ true, true }, { world:hidden(inner), world:hidden(world:clone(outer)) })
    local q = world:query(Item)
    world:tag("Paused", { hides = true })
    assert.same({ { inner }, true }, { q:ids(), world:hidden(outer) })
    world:tag("Paused")
    assert.is_false(world:hidden(outer))
    world:tag("Paused", { hides = { Buffs } })
    assert.same({ {}, { "Buffs" } }, { q:ids(), world:describe(Paused).hides })
  end)

  it("applies to the records of links and to grids, but not to transforms", function()
    local Likes = world:links("Likes", { fields = { value = "f32" } })
    local a, b = items(2)
    world:relate(a, Likes, b, { value = 1 })
    world:relate(b, Likes, a, { value = 1 })
    world:add(a, Paused)
    world:query(kin.edge(Likes)):each(function(_, like)
      like.value = 0
    end)
    assert.same({ 1, 0 }, { world:edge(a, Likes, b).value, world:edge(b, Likes, a).value })
    local grid = world:grid("space", { x = Item.n, y = Item.n, cell = 1 })
    grid:update()
    assert.equal(b, (grid:nearest(0, 0, 1)))
    require("kin.transform").install(world)
    world:add(a, "LocalTransform")
    world:update(0)
    assert.is_true(world:has(a, "LocalToWorld"))
  end)

  it("works on prefab instances in a changed, ordered query, across a reload and a rollback", function()
    local text = "return function(world) world:prefab('Ghost', { Item = { n = %d } }, { hides = %s }) end"
    local source = text:format(5, "true")
    local game = kin.world {
      read = function()
        return source
      end,
    }
    local n = game:component("Item", { n = "i32" }).n
    assert(game:script "ghost.lua")
    local ghost, low = game:spawn { Ghost = true }, game:spawn { Item = { n = 3 } }
    local q, saved = game:query(kin.changed(n), kin.order(n)), game:save()
    assert.same({ low }, q:ids())
    source = text:format(1, "false")
    assert(game:reload())
    game:set(low, n, 2)
    assert.same({ ghost, low }, q:ids())
    assert(game:load(saved))
    assert.same({ low, ghost }, q:ids())
    source = text:format(1, "true")
    assert(game:reload())
    assert.same({ { ghost }, {} }, { q:left(), q:ids() })
    game:close()
  end)

  it("can be tested in a job", function()
    local a, b = items(2)
    world:add(a, Paused)
    world:set(a, Buffs, b)
    local function note(e, item)
      item.n = world:hidden(e) and 1 or -1
    end
    world:query(Item, kin.optional(Paused)):schedule(note, { parallel = true }):complete()
    assert.equal(1, world:get(b, Item.n))
  end)

  it("uncovers a long chain", function()
    local ids = world:spawn_many(20000, { Item = {} })
    for i = 2, #ids do
      world:set(ids[i - 1], Buffs, ids[i])
    end
    world:add(ids[1], Paused)
    assert.equal(0, world:query(Item):count())
    world:remove(ids[5000], Buffs)
    assert.equal(15000, world:query(Item):count())
  end)

  it("refuses what is not a link type", function()
    local cases = { [{ "Item" }] = "not a link type", [{ Item }] = "Item", [{ 1 }] = "hides", x = "hides" }
    for hides, text in pairs(cases) do
      support.raises(function()
        world:tag("Bad", { hides = hides })
      end, text)
    end
    support.raises(function()
      world:component("Bad", {}, { hides = true })
    end, "hides")
    assert.is_nil(world:type "Bad")
  end)

  it("warns at a frame if one of its link types has not been declared", function()
    local warnings = {}
    local other = kin.world {
      on_warning = function(message)
        warnings[#warnings + 1] = message
      end,
    }
    other:tag("Paused", { hides = { "Contents", "Bufs" } })
    other:links("Contents")
    other:update(0)
    other:update(0)
    other:close()
    assert.same({ "Paused hides through 'Bufs', which is not a declared link type" }, warnings)
  end)

  it("agrees with a search from the holders after random changes", function()
    world:link("In", { inverse = "Holds" })
    world:links("Holds", { owns = true, max = 3 })
    world:tag("Stored", { hides = { "Holds", "Buffs" } })
    local through = { Paused = { "Contents", "Buffs" }, Stored = { "Holds", "Buffs" } }
    local all = world:query(kin.optional(Paused), kin.optional "Stored")

    local function visible(tags)
      local hidden, ids = {}, {}
      for _, tag in ipairs(tags) do
        local reached = {}
        local function visit(e)
          if world:alive(e) and not reached[e] then
            reached[e], hidden[e] = true, true
            for _, link in ipairs(through[tag]) do
              for _, target in ipairs(world:targets(e, link)) do
                visit(target)
              end
            end
          end
        end
        for _, e in ipairs(all:ids()) do
          visit(world:has(e, tag) and e or 0)
        end
      end
      for _, e in ipairs(all:ids()) do
        ids[#ids + 1] = not hidden[e] and e or nil
      end
      return table.concat(ids, " ")
    end

    random.for_seeds(4, function(rng)
      all:destroy()
      for _ = 1, 400 do
        local ids = all:ids()
        local a, b, roll = ids[1] and rng:pick(ids), ids[1] and rng:pick(ids), rng:integer(1, 20)
        local link, tag = rng:pick { "Contents", "Buffs", "In", "Holds" }, rng:pick { "Paused", "Stored" }
        if #ids < 16 then
          world:spawn({ Buffs = a, Contents = { b } }, { cluster = roll % 2 })
        elseif roll <= 8 then
          pcall(world.relate, world, a, link, b)
        elseif roll <= 11 then
          world:unrelate(a, link, world:targets(a, link)[1] or b)
        elseif roll <= 13 then
          world:add(a, tag)
        elseif roll <= 15 then
          world:query(tag, kin.optional(Paused), kin.linked(link)):remove(tag)
        elseif roll <= 17 then
          world:destroy(a)
        elseif roll <= 18 then
          world:remove(a, link)
        else
          pcall(world.set, world, a, "Holds", { ids[1], ids[2], b, ids[3] })
        end
        if rng:chance(0.4) then
          assert.equal(visible { "Paused", "Stored" }, table.concat(world:query():ids(), " "))
          assert.equal(visible { "Stored" }, table.concat(world:query(kin.optional(Paused)):ids(), " "))
        end
      end
      assert(world:validate())
    end)
  end)
end)
