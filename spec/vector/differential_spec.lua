-- Random functions do the same when compiled as when interpreted.
local generate = require "spec.vector.generator"
local kin = require "kin"
local random = require "spec.support.random"
local twins = require "spec.vector.twins"

local A_FIELDS = { x = "f32", y = "f32", d = "f64", on = "bool", target = "entity" }
for _, scalar in ipairs { "i8", "u8", "i16", "u16", "i32", "u32", "i64" } do
  A_FIELDS[scalar] = scalar
end

local EXTREMES = { 0.0, -1 / math.huge, 1 / 0, -1 / 0, 0 / 0, 1e30, -1e-40, 2 ^ 53, 2 ^ 63, 0.5, 2, 10 }

local function populate(world, rng)
  local env = { A = world:component("A", A_FIELDS), C = world:component("C", { x = "f32", m = "f64[2]" }) }
  world:component("B", { x = "f32", out = "f64", m = "f32[4]", k = "i16[2]", state = "string" })
  env.O = world:component("O", { x = "f64" })
  world:link("Link")
  world:tag("Flag")
  world:object("Thing")

  local extreme_rate = rng:pick { 0, 0, 0.01, 0.1 }
  local function float()
    return rng:chance(extreme_rate) and rng:pick(EXTREMES) or rng:integer(-4000, 4000) / rng:pick { 1, 8, 100, 777 }
  end
  local function integer(low, high)
    return rng:chance(0.1) and rng:pick { low, high } or rng:integer(math.max(low, -20), math.min(high, 200))
  end

  local hubs = world:spawn_many(rng:integer(1, 3), { C = { x = float(), m = { float(), float() } } })
  env.kept = world:get(hubs[1], "C")
  -- These put the matches across the end of a word, a block or a chunk.
  local fillers = world:spawn_many(rng:pick { 0, 50, 240, 1000 }, {})
  local all = {}
  for i = 1, rng:pick { 1, 9, 9, 20, 20, 40, 40, 170 } do
    all[i] = world:spawn {
      A = {
        x = float(),
        y = float(),
        d = float(),
        on = rng:chance(0.5),
        target = rng:chance(0.3) and all[1] or nil,
        i8 = integer(-128, 127),
        u8 = integer(0, 255),
        i16 = integer(-32768, 32767),
        u16 = integer(0, 65535),
        i32 = integer(-2147483648, 2147483647),
        u32 = integer(0, 4294967295),
        i64 = integer(-9007199254740992, 9007199254740992),
      },
      B = rng:chance(0.9) and {
        x = float(),
        m = { float(), float(), float(), float() },
        k = { integer(-9, 9), integer(-99, 99) },
        state = rng:pick { "idle", "run", "rut", "" },
      } or nil,
      C = { x = float() },
      O = rng:chance(0.5) and { x = float() } or nil,
      Flag = rng:chance(0.5) or nil,
      Thing = ({ false, true, 0, "thing" })[rng:integer(1, 6)],
      Link = i > 1 and rng:chance(0.2) and rng:pick(all) or rng:pick(hubs),
    }
  end
  for _, e in ipairs(fillers) do
    world:destroy(e)
  end
  return env
end

describe("random functions", function()
  it("give the interpreter's results, errors and order of effects", function()
    local functions, compiled, in_engine = 0, 0, 0
    random.for_seeds(150, function(rng, seed)
      local source = generate(rng)
      local chunk = twins.load(source)
      local path, ran
      local ok, failure = pcall(twins.agree, function(world, compiles)
        local env, record = populate(world, random.new(seed)), {}
        function env.log(...)
          record[#record + 1] = { ... }
        end
        local fn, report, tally, change = chunk(world, env)
        local query = world:query(
          "A",
          "B",
          kin.read("C"),
          kin.optional("O"),
          kin.via("Link", "C"),
          "Link",
          kin.optional("Flag"),
          kin.optional("Thing")
        )
        path = query:explain(fn, 0.25, 3)
        for _, arguments in ipairs { { 0.25, 3 }, { 1.1, 3, change }, { 1.1, 3 }, { 2, 1.0 } } do
          env.log(pcall(query.each, query, fn, arguments[1], arguments[2]))
          env.log(report())
          if arguments[3] then
            arguments[3]()
          end
        end
        env.log(tally)
        ran = compiles and twins.counts(world) > 0
        return record
      end)
      assert(ok, tostring(failure) .. "\n" .. source:match("return function%(e.*"))
      functions = functions + 1
      compiled = compiled + ((path == "vector" or path == "mixed") and 1 or 0)
      in_engine = in_engine + (ran and 1 or 0)
    end)
    -- A single seed, picked to chase a failure, may well be one that raises at once.
    if functions >= 50 then
      assert.is_true(compiled >= 0.9 * functions, ("%d of %d were compiled"):format(compiled, functions))
      assert.is_true(in_engine >= 0.8 * functions, ("%d of %d ran in the engine"):format(in_engine, functions))
    end
  end)
end)
