-- A snapshot with enums and classes keeps its bytes, keeps loading, and shows in `kin inspect`.
local fixture = require "spec.snapshot.fixtures"
local json = require "dkjson"
local kin = require "kin"
local shell = require "spec.cli.shell"

local Item, Gem = {}, {}

local function new_world(states)
  local world = kin.world()
  world:class("Item", Item)
  world:class("Gem", Gem)
  world:component("Mind", { { "state", states }, { "held", "any" } })
  world:buffer("Plan", { step = states })
  return world
end

describe("the snapshot of enums and classes", function()
  it("is what this release writes, on every runtime", function()
    local world, sword = new_world { "idle", "walk", "flee" }, setmetatable({ gem = setmetatable({ 7 }, Gem) }, Item)
    world:spawn { Mind = { state = "flee", held = sword }, Plan = { { step = "walk" }, {} } }
    world:spawn { Mind = { held = { sword } } }
    assert.equal(fixture "format-2-fields", world:save { cluster = 0 })
  end)

  it("loads by name", function()
    local world = new_world { "flee", "hide", "walk", "idle" }
    assert(world:load(fixture "format-2-fields", { as_new = true }))
    local ids = world:query("Mind"):ids()
    local first, second = world:dump(ids[1]), world:dump(ids[2])
    assert.same({ "flee", "idle" }, { first.Mind.state, second.Mind.state })
    assert.same({ { step = "walk" }, { step = "idle" } }, first.Plan)
    local sword = first.Mind.held
    assert.is_true(getmetatable(sword) == Item and getmetatable(sword.gem) == Gem and second.Mind.held[1] == sword)
  end)

  it("is shown by kin inspect", function()
    local folder, program = shell.folder(), shell.kin
    folder:write("fields.kin", fixture "format-2-fields")
    local text, report =
      folder:run(program .. " inspect fields.kin").out, folder:run(program .. " inspect --json fields.kin").out
    folder:remove()
    assert.matches('state: "flee"', text, 1, true)
    assert.matches('class "Item" {gem: class "Gem" [7]}', text, 1, true)
    local gem = { ["$class"] = "Gem", value = { 7 } }
    assert.same({ ["0"] = { ["$class"] = "Item", value = { gem = gem } } }, json.decode(report).tables)
  end)
end)
