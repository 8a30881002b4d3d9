-- The kin command on saved worlds.
local json = require "dkjson"
local kin = require "kin"
local shell = require "spec.cli.shell"

local KIN = shell.kin
local GAME = shell.quote(shell.root .. "/spec/snapshot/game.lua")

describe("the kin command", function()
  local folder

  local function output(arguments, program)
    local result = folder:run((program or KIN) .. " " .. arguments)
    assert.same({ 0, "" }, { result.status, result.err })
    return result.out
  end

  local function decode(text)
    local value, position, message = json.decode(text)
    assert(value, message)
    assert.equal("\n", text:sub(position))
    return value
  end

  setup(function()
    folder = shell.folder()
    output("run " .. GAME .. " --frames 100 --save 100.kin")
  end)

  teardown(function()
    folder:remove()
  end)

  it("ends in the same bytes whether or not a new process took over halfway", function()
    output("run " .. GAME .. " --frames 200 --save straight.kin")
    for _, program in ipairs { "kin", "kin-jit" } do
      if program == KIN or shell.run("command -v " .. program).status == 0 then
        output("run " .. GAME .. " --load 100.kin --frames 100 --save resumed.kin", program)
        assert.equal(folder:read("straight.kin"), folder:read("resumed.kin"))
      end
    end
  end)

  it("shows types, counts, sizes and entities", function()
    local text = output("inspect 100.kin")
    assert.matches("^a snapshot of a whole world: %d+ entities, " .. #folder:read("100.kin") .. " bytes", text)
    assert.matches('\nBody +component +1 +%d+  awake: bool, axis: f32%[3%],[^\n]*guid "body%-1"  version 3\n', text)
    assert.matches('\nonce "populate"\n', text)
    assert.matches("\n  Hero: true\n", text)
    assert.matches("\nand %d+ more", text)
  end)

  it("gives the same as JSON", function()
    local world = kin.world()
    require("spec.snapshot.game")(world)
    assert(world:load_file(folder.path .. "/100.kin"))
    local report = decode(output("inspect --json 100.kin"))
    assert.same({ "world", world:count(), world:count() }, { report.scope, report.count, #report.entities })
    for _, type in ipairs(report.types) do
      assert.same({ world:describe(type.name).kind, world:query(type.name):count() }, { type.kind, type.count })
    end
    for _, entity in ipairs(report.entities) do
      local expected, values = world:dump(entity.id), entity.values
      if values.Body then
        values.Body.extra = report.tables[tostring(values.Body.extra["$table"])]
      end
      expected.Notes, values.Notes = nil, nil
      assert.same(expected, values)
    end

    local last = report.entities[#report.entities - 1]
    assert.same({ last }, decode(output(("inspect 100.kin --json --entity %d"):format(last.id))).entities)
    assert.matches(("^entity %d\n  Age: {"):format(last.id), output(("inspect 100.kin --entity=%d"):format(last.id)))
  end)

  it("numbers only the keys that would collide in JSON", function()
    local world = kin.world()
    local notes = { "item", "second", ["[1]"] = "string", ["[1] (2)"] = "taken", [true] = "yes", ["\255"] = "ff" }
    notes["\254"], notes["\239\191\189"], notes["a\255"] = "fe", "real", "alone"
    world:object("Notes")
    world:component("T\254", { ["f\254"] = "u8", ["f\255"] = "u8" })
    world:tag("T\255")
    world:spawn { Notes = notes, ["T\254"] = { ["f\254"] = 1, ["f\255"] = 2 }, ["T\255"] = true }
    folder:write("keys.kin", world:save())
    local report, unknown = decode(output("inspect --json keys.kin")), "\239\191\189"
    assert.same({
      Notes = {
        ["[1]"] = "string",
        ["[1] (2)"] = "taken",
        ["[1] (3)"] = "item",
        ["[2]"] = "second",
        ["[true]"] = "yes",
        [unknown] = "real",
        [unknown .. " (2)"] = "fe",
        [unknown .. " (3)"] = "ff",
        ["a" .. unknown] = "alone",
      },
      ["T" .. unknown] = { ["f" .. unknown] = 1, ["f" .. unknown .. " (2)"] = 2 },
      ["T" .. unknown .. " (2)"] = true,
    }, report.entities[1].values)
    assert.same({ ["f" .. unknown] = "u8", ["f" .. unknown .. " (2)"] = "u8" }, report.types[2].fields)
  end)

  it("shows a shared instance as its data", function()
    folder:write("shared.kin", require("spec.snapshot.fixtures")("format-2-world"))
    local report, chests = decode(output("inspect --json shared.kin")), {}
    for _, entity in ipairs(report.entities) do
      chests[#chests + 1] = entity.values.Chest
    end
    assert.same({ chests[1], chests[1] }, chests)
    assert.same({ gold = 3, next = chests[1] }, report.tables[tostring(chests[1]["$table"])])
  end)

  it("leaves out unknown types with --skip-unknown", function()
    folder:write("heroes.lua", 'return function(world) world:tag("Hero") end')
    local run = "run heroes.lua --frames 0 --load 100.kin --save heroes.kin"
    assert.matches("unknown type", folder:run(KIN .. " " .. run).err)
    output(run .. " --skip-unknown")
    local types = decode(output("inspect --json heroes.kin")).types
    assert.same({ 1, "Hero", 1 }, { #types, types[1].name, types[1].count })
    assert.equal(2, folder:run(KIN .. " run heroes.lua --skip-unknown").status)
  end)

  it("finds out before the first frame that it cannot save", function()
    folder:write("loud.lua", 'return function(world) world:system("s", { update = function() print(1) end }) end')
    folder:run("touch locked.kin && chmod 444 locked.kin")
    for _, path in ipairs { "missing/game.kin", "locked.kin", "." } do
      local result = folder:run(KIN .. " run loud.lua --frames 1 --save " .. path)
      assert.same({ 1, "" }, { result.status, result.out })
      assert.matches("kin: cannot write " .. path, result.err, 1, true)
    end
    assert.equal("1\n", output("run loud.lua --frames 1 --save loud.kin"))
    assert.is_nil(folder:run("ls -A").out:find("tmp"))
  end)

  it("draws the links", function()
    local world = kin.world()
    world:link("Parent")
    world:links("Knows")
    local a = world:spawn()
    local b = world:spawn { Parent = a, Knows = { a } }
    folder:write("links.kin", world:save())
    local edge = '  %d -> %d [label="%s"];\n'
    local edges = edge:format(b, a, "Knows") .. edge:format(b, a, "Parent")
    assert.equal("digraph kin {\n" .. edges .. "}\n", output("graph links.kin"))
  end)

  it("draws the fields of links as text, as world:graph does", function()
    local world = kin.world()
    local fields = { { "n", "f32" }, { "note", "string" }, { "extra", "any" }, { "mood", { "sad", "glad" } } }
    world:links("Likes", { fields = fields, inverse = "Suitors" })
    world:links("Suitors")
    local a, b = world:spawn(), world:spawn()
    world:relate(a, "Likes", b, { n = 0.5, note = '"];&\n', extra = 1, mood = "glad" })
    folder:write("fields.kin", world:save())
    local link = [[  %.0f -> %.0f [label="%s\nn = 0.5\nnote = \"\\\"];&amp;\\x0a\"\nmood = \"glad\""];]] .. "\n"
    local expected = "digraph kin {\n" .. link:format(a, b, "Likes") .. link:format(b, a, "Suitors") .. "}\n"
    assert.same({ expected, expected }, { output("graph fields.kin"), world:graph() })
  end)

  it("draws the links of some types, within a depth of a root, with labels", function()
    local world = kin.world()
    world:component("Title", { text = "string" }, { label = "text" })
    world:component("Name", { n = "u8", text = "string" }, { label = "text" })
    world:link("Next")
    world:links("Knows")
    local ids = {}
    for i, name in ipairs { "a", "b", "c", 'd"&' } do
      ids[i] = world:spawn({ Name = { text = name }, Title = { text = i == 2 and "B" or "" } }, { cluster = i % 2 })
      world:set(ids[i], "Next", ids[i - 1])
    end
    world:set(ids[1], "Knows", { ids[3], ids[4] })
    folder:write("chain.kin", world:save())
    local function drawn(options)
      local text, names, links = output("graph chain.kin " .. options), {}, {}
      for id, name in text:gmatch '\n  (%d+) %[label="([^\n]*)"%];' do
        names[id] = name
      end
      for holder, target in text:gmatch "(%d+) %-> (%d+)" do
        links[#links + 1] = names[holder] .. ">" .. names[target]
      end
      table.sort(links)
      return (table.concat(links, " "):gsub('\\"&amp;', ""))
    end
    assert.equal("B>a a>c a>d c>B d>c", drawn "")
    assert.equal("a>c a>d", drawn "--link Knows")
    assert.equal("B>a a>c a>d c>B d>c", drawn "--link=Knows --link Next --root c")
    assert.equal("B>a c>B", drawn(("--root %.0f --depth 2"):format(ids[3])))
    assert.equal("", drawn "--root c --depth 0")
    assert.equal("c>B d>c", drawn "--link Next --root B --direction in")
    assert.equal("B>a c>B", drawn "--root B --direction both --depth 1")
    assert.matches(('^entity %.0f "B"\n'):format(ids[2]), output(("inspect chain.kin --entity %.0f"):format(ids[2])))
    assert.equal("a", decode(output("inspect chain.kin --json")).entities[1].label)
  end)

  it("keeps names and strings from a file as text", function()
    local nasty = '"];\\\27[2J\n\194\155&\226\128\174é'
    local world = kin.world()
    world:component(nasty, { [nasty] = "string", n = "f32" }, { guid = nasty })
    world:link("L" .. nasty)
    world:object("Data")
    world:set_resource(nasty, nasty, { save = true })
    local e = world:spawn { [nasty] = { [nasty] = nasty, n = 1 / 0 }, Data = { [nasty] = "\255\0" } }
    world:set(e, "L" .. nasty, e)
    folder:write("nasty.kin", world:save())

    local refusal = select(2, kin.world():load(world:save()))
    local as_json, graph = output("inspect nasty.kin --json"), output("graph nasty.kin")
    for _, text in ipairs { output("inspect nasty.kin"), as_json, graph, refusal } do
      assert.is_nil(text:gsub("é", ""):find("[^\n -~]"))
    end
    local values = decode(as_json).entities[1].values
    assert.same({ { [nasty] = nasty, n = "inf" }, { [nasty] = "\239\191\189\0" } }, { values[nasty], values.Data })
    local label = [[L\"];\\\\x1b[2J\\x0a\\xc2\\x9b&amp;\\xe2\\x80\\xaeé]]
    assert.equal(('digraph kin {\n  %d -> %d [label="%s"];\n}\n'):format(e, e, label), graph)
  end)

  it("prints deep and shared tables once", function()
    local world, value = kin.world(), {}
    for level = 1, 900 do
      value = level > 100 and { value } or { value, value }
    end
    world:set_resource("knot", value, { save = true })
    folder:write("knot.kin", world:save())
    local text = output("inspect knot.kin --json")
    assert.is_table(decode(text).tables)
    assert.is_true(#text < 20000)
  end)

  it("says what is wrong", function()
    folder:write("short.kin", folder:read("100.kin"):sub(1, 500))
    for arguments, expected in pairs {
      ["inspect short.kin"] = { 1, "short.kin: the snapshot is cut short" },
      ["graph " .. GAME] = { 1, "not a kin snapshot" },
      ["graph absent.kin"] = { 1, "absent.kin" },
      ["inspect 100.kin --entity 5"] = { 1, "entity 5 is not in the snapshot" },
      ["inspect 100.kin --entity"] = { 2, "--entity takes" },
      ["inspect 100.kin --jsno"] = { 2, "unknown option" },
      ["inspect"] = { 2, "needs a file" },
      ["graph a b"] = { 2, "one file" },
      ["graph 100.kin --link Nope"] = { 1, "no links of the type 'Nope'" },
      ["graph 100.kin --root 5"] = { 1, "no entity with the id or label '5'" },
      ["graph 100.kin --depth 2"] = { 2, "need --root" },
      ["graph 100.kin --root 5 --depth -1"] = { 2, "--depth takes" },
      ["graph 100.kin --root"] = { 2, "--root takes" },
      ["graph 100.kin --root 5 --direction up"] = { 2, "--direction takes" },
    } do
      local result = folder:run(KIN .. " " .. arguments)
      assert.same({ expected[1], "" }, { result.status, result.out })
      assert(result.err:find(expected[2], 1, true), result.err)
    end
  end)
end)
