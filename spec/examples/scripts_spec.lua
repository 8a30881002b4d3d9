-- The outcome of each script in examples.
local kin = require "kin"
local play = require "spec.examples.play"
local shell = require "spec.cli.shell"

local function example(name, world)
  return play("examples/" .. name .. ".lua", world)
end

describe("the example", function()
  it("of reparenting lets the cube go round, rest, and go round again", function()
    local game = example "reparenting"
    local world = game.world
    local cube, rotator = world:singleton("Cube"), world:singleton("RotationSpeed")
    local function assert_at(angle)
      local m = world:get(cube, "LocalToWorld").m
      assert.near(2 * math.cos(angle), m[13], 1e-4)
      assert.near(-2 * math.sin(angle), m[15], 1e-4)
    end

    local states = {}
    for frame = 1, 140 do
      game:frames(1)
      local parent = world:get(cube, "Parent")
      assert_at(parent and frame / 60 * math.pi / 2 or 0)
      states[frame] = parent == rotator
    end
    assert.same({ false, true, true, false, false, true }, {
      states[40],
      states[44],
      states[82],
      states[86],
      states[124],
      states[128],
    })

    world:destroy((world:singleton("Reparenting")))
    game:frames(1)
    assert.equal(3, world:stats().systems.reparent.calls)
    for _ = 1, 60 do
      game:frames(1)
      assert.equal(rotator, world:get(cube, "Parent"))
    end
    assert.matches("rests.*goes round.*rests.*goes round", game.output)
  end)

  it("of health reports who died, in order", function()
    local game = example("health"):to_the_end()
    assert.equal("the goblin has died\nthe ogre has died\nthe knight is left, with 100 health\n", game.output)
  end)

  it("of links tells the same story with hooks and with declarations", function()
    local output = example("links"):to_the_end().output
    local hooks, declarations = output:match("^== With hooks ==\n(.*)== With declarations ==\n(.*)$")
    assert.equal(hooks, declarations)
    local results = {}
    for result in hooks:gmatch("  " .. ("."):rep(34) .. " ([^\n]*)") do
      results[#results + 1] = result
    end
    assert.same({
      "Hound.Follows = Fox",
      "Hound.Follows = nobody",
      "Bob.MarriedTo = Ann",
      "Bob.MarriedTo = nobody",
      "Horse.Rider = Ann",
      "Ann.Mount = nobody",
      "Ship.Children = Mast, Rudder",
      "the roots are Ship, Twin",
      "below Twin are Mast, Sail, Rudder",
      "Archer.Targets = Cal, Ann, Hound, Bob",
      "Archer.Targets = Ann, Bob, Cal, Hound",
      "Archer.Targets = Hound, Bob, Cal",
      "Archer.Targets = Cal, Bob",
      "Ann.Memberships = Choir, Guild",
      "Choir.Members = Bob",
    }, results)
  end)

  it("of seeking ends in the same world on one thread and on three", function()
    local one = example("seek", kin.world { threads = 1 }):to_the_end()
    local three = example("seek", kin.world { threads = 3 }):to_the_end()
    assert.equal("50 couriers left 150 parcels\n1000 hounds caught up and barked\n", one.output)
    assert.is_true(one.world:save() == three.world:save())
    three.world:close()
  end)

  it("of an inventory gets its items back from the saved game", function()
    local everything = "  carries bag (purse (40 coins), 5 apples), lantern, sword: 6.0 kg\n  wields sword\n"
    assert.equal(
      "The hero takes a sword from a chest, and saves the game.\n"
        .. everything
        .. "The bag will not go into its own purse.\n"
        .. "A dragon burns the bag and the sword: 5 items are gone.\n"
        .. "  carries lantern: 1.0 kg\n  wields nothing\n"
        .. "The hero loads the game.\n"
        .. everything,
      example("inventory"):to_the_end().output
    )
  end)

  it("of factions shares food between allies, where there is room for it", function()
    assert.equal(
      "Ada offers Bram the bread from the belt.\n"
        .. "Ada offers Cora the cheese from the pack, but there is no room for it.\n"
        .. "Ada likes Bram by 1.37\nAda likes Cora by 1.16\nAda likes Dirk by 0.42\n"
        .. "Bram likes Ada by 2.00\nElsa likes Dirk by 0.42\nNobody likes Elsa\n",
      example("factions"):to_the_end().output
    )
  end)

  for _, name in ipairs { "reparenting", "health", "links", "seek", "inventory", "factions" } do
    it(name .. ".lua prints the same under `kin run`", function()
      local result = shell.run(("%s run examples/%s.lua --frames 1000"):format(shell.kin, name))
      assert.same({ status = 0, err = "", out = example(name):to_the_end().output }, result)
    end)
  end
end)
