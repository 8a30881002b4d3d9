-- The annotations describe exactly what is exported, and docs/reference.md is made from them.
local annotations = dofile "dev-parts/annotations.lua"
local kin = require "kin"
local shell = require "spec.cli.shell"
local support = require "spec.support"
local transform = require "kin.transform"

local methods_of = support.methods_of

-- For each class, a table that holds its functions.
local function exports(world)
  local e = world:spawn { [world:buffer("Bag", { x = "f32" })] = {}, [world:links "Friends"] = {} }
  local At = world:component("At", { x = "f32" })
  local query, column = world:query(), nil
  query:each_chunk(function(_, ids)
    column = ids
  end)
  return {
    ["kin"] = kin,
    ["kin.World"] = methods_of(world),
    ["kin.Query"] = methods_of(query),
    ["kin.Column"] = methods_of(column),
    ["kin.Array"] = methods_of(kin.array("u8", 0)),
    ["kin.Buffer"] = methods_of(world:get(e, "Bag")),
    ["kin.List"] = methods_of(world:get(e, "Friends")),
    ["kin.Commands"] = methods_of(world:commands()),
    ["kin.Receiver"] = methods_of(world:receiver(world:event "Ping")),
    ["kin.Grid"] = methods_of(world:grid("space", { x = At.x, y = At.x, cell = 1 })),
    ["kin.Job"] = methods_of(query:schedule(function() end)),
    ["kin.love"] = require "kin.love",
    ["kin.inspector"] = require "kin.inspector",
    ["kin.transform"] = transform,
    ["kin.Transforms"] = transform.install(world),
  }
end

local function each_file(visit)
  for _, topic in ipairs(annotations.TOPICS) do
    for i = 2, #topic do
      visit(topic[i])
    end
  end
end

local function each_function(visit)
  each_file(function(path)
    for _, item in ipairs(annotations.read(path)) do
      if item.kind == "function" then
        visit(item, ("%s.%s"):format(item.class, item.name))
      end
    end
  end)
end

describe("the annotations", function()
  -- The FFI overlay wraps the __index functions, which hides their tables.
  if not support.traced then
    it("name every exported function, and no other", function()
      local world, exported, annotated = kin.world { threads = 1, compile = false }, {}, {}
      for class, functions in pairs(exports(world)) do
        for name, value in pairs(functions) do
          exported[#exported + 1] = type(value) == "function" and class .. "." .. name or nil
        end
      end
      world:close()
      each_function(function(_, name)
        annotated[#annotated + 1] = name
      end)
      assert.same(support.sorted(exported), support.sorted(annotated))
    end)
  end

  it("describe each function, and give each of its parameters a type", function()
    each_function(function(item, name)
      local typed = {}
      for i, slot in ipairs(item.slots) do
        typed[i] = slot.name:gsub("%?$", "")
      end
      assert.same({ name, item.arguments, true }, { name, table.concat(typed, ", "), item.text ~= "" })
    end)
  end)

  it("all belong to a topic of the reference", function()
    local listed = {}
    each_file(function(path)
      listed[path] = true
    end)
    for path in shell.run("ls lua/types/*.lua").out:gmatch "[^\n]+" do
      assert(listed[path], path .. " is missing from the topics in dev-parts/annotations.lua")
    end
  end)

  it("are what docs/reference.md says", function()
    local made, kept = shell.run "$KIN_LUA dev-parts/reference.lua", shell.run "cat docs/reference.md"
    assert(made.status == 0, made.err)
    assert(made.out == kept.out, "docs/reference.md is out of date: run ./dev reference")
  end)
end)
