-- world:random and world:time give exactly the interpreter's numbers on every tier, in walks and in parallel jobs.
local kin = require "kin"
local native = require "kin.native"
local random = require "spec.support.random"
local support = require "spec.support"

local TIERS = support.traced and { "vector", "ffi", "scalar" } or { "vector", "scalar" }
local COUNT = 300

local function new_world(options)
  local world = kin.world(options)
  local Roll = world:component("Roll", { x = "f64", y = "f32", n = "i64", k = "u8" })
  local Likes = world:links("Likes", { fields = { value = "f64" } })
  local ids = world:spawn_many(COUNT, { Roll = {} })
  for i, e in ipairs(ids) do
    world:set(e, Roll.k, i % 7)
    for j = 1, i % 4 do
      world:relate(e, Likes, ids[(i * 5 + j) % COUNT + 1])
    end
  end
  return world
end

-- Plays three frames of a system whose `each` is `source`, and returns the snapshot and the rows that the tier ran.
local function play(source, terms, tier, parallel, level)
  local world = new_world { compile = tier ~= nil, threads = 3, seed = 5 }
  if tier then
    native.tiers.force(world, tier)
    native.vector.use_level(world, level or "avx2")
  end
  local each = assert((loadstring or load)("local world = ...; return " .. source, "=each"))(world)
  local job = parallel and { parallel = true, min_per_thread = 16 } or nil
  world:system("roll", { query = terms(world), each = each, job = job })
  for _ = 1, 3 do
    world:update(0.25)
  end
  local saved, rows = world:save(), tier and native.tiers.counts(world)[tier]
  world:close()
  return saved, rows
end

local function plain()
  return { "Roll" }
end

local function compare(source, terms, least_rows)
  local expected = play(source, terms)
  for _, tier in ipairs(TIERS) do
    for _, parallel in ipairs { false, true } do
      local actual, rows = play(source, terms, tier, parallel)
      local way = ("%s%s: %s"):format(tier, parallel and " in a job" or "", source)
      if actual ~= expected then
        local difference = native.reflect.differences(kin.world(), expected, actual, 1)[1]
        assert.same({}, difference, way)
      end
      assert(actual == expected, way)
      assert(rows >= (least_rows or 0), ("only %d rows on %s"):format(rows, way))
    end
  end
  return expected
end

describe("world:random and world:time on the tiers", function()
  it("run whole, with draws in branches, loops and helpers", function()
    compare(
      [[function(e, roll)
        local function_of_time = math.sin(world:time())
        roll.x = roll.x + world:random() * function_of_time
        if world:random() < 0.5 then
          roll.y = world:random(6)
        elseif roll.k > 3 then
          for _ = 1, 3 do roll.y = roll.y + world:random() end
        end
        roll.n = world:random(-roll.k, roll.k) + world:random(2 ^ 40)
      end]],
      plain,
      3 * COUNT
    )
  end)

  it("agree with each instruction set", function()
    local source = "function(e, roll) roll.x = world:random(); roll.n = world:random(1000) end"
    for _, level in ipairs { "portable", "avx2", "avx512" } do
      assert.equal(play(source, plain), (play(source, plain, "vector", false, level)))
    end
  end)

  it("start a row again when it exits half way", function()
    compare(
      [[function(e, roll)
        roll.x = world:random()
        if world:random(10) == 1 then roll.y = #("%d"):format(world:random(1000)) end
        roll.n = world:random(-2 ^ 53, 2 ^ 53)
      end]],
      plain,
      2 * COUNT
    )
  end)

  it("count a draw whose result is unused, and nothing where no entity draws", function()
    compare("function(e, roll) if roll.k == 6 then world:random() end end", plain, 3 * COUNT)
    local saved = compare("function(e, roll) if roll.k == 7 then roll.x = world:random() end end", plain, 3 * COUNT)
    assert.equal(play("function() end", plain), saved)
  end)

  it("give each row of one entity its own numbers", function()
    local friend = kin.var "friend"
    local function joined()
      return { "Roll", kin.target("Likes", friend), friend }
    end
    local function edges()
      return { kin.edge "Likes" }
    end
    compare("function(e, roll, other) roll.x = roll.x + world:random() * other end", joined)
    compare("function(e, other) if world:random() < 0 then error 'no' end end", function()
      return { kin.target("Likes", friend), friend }
    end, 3 * COUNT)
    local world = new_world()
    assert(world:load(compare("function(e, like) like.value = world:random() end", edges)))
    local seen, count = {}, 0
    world:query(kin.edge "Likes"):each(function(_, like)
      assert.is_nil(seen[like.value])
      seen[like.value], count = true, count + 1
    end)
    assert.equal(COUNT * 1.5, count)
  end)

  it("raise the interpreter's error for an empty range", function()
    for _, tier in ipairs(TIERS) do
      support.fails(function()
        play("function(e, roll)\n roll.n = world:random(roll.k) end", plain, tier)
      end, "each:2:", "1..0 is empty")
    end
  end)

  it("agree on random functions", function()
    random.for_seeds(6, function(generator)
      local function number()
        return generator:pick {
          "world:random()",
          "world:random(5)",
          "world:random(-3, roll.k)",
          "world:time()",
          "roll.k",
          "roll.x % 3",
          "(world:random(2) == 1 and world:random() or 2)",
        }
      end
      local function block(depth)
        local lines = {}
        for i = 1, generator:integer(1, 3) do
          local kind = generator:integer(1, depth < 2 and 7 or 3)
          local test = ("%s < %s"):format(number(), number())
          lines[i] = kind <= 2 and ("roll.x = roll.x / 2 + %s"):format(number())
            or kind == 3 and ("if %s then %s end"):format(test, generator:pick { "return", "roll.n = #tostring(e)" })
            or kind <= 5 and ("if %s then %s else %s end"):format(test, block(depth + 1), block(depth + 1))
            or kind == 6 and ("for _ = 1, %s do %s end"):format(
              generator:pick { "2", "world:random(3)" },
              block(depth + 1)
            )
            or ("while world:random() < 0.3 do %s end"):format(block(depth + 1))
        end
        return table.concat(lines, "\n")
      end
      compare(("function(e, roll) %s\nroll.y = world:random() end"):format(block(0)), plain)
    end)
  end)
end)
