-- The vector tier runs over the records of links, and looks them up, with the interpreter's results.
local kin = require "kin"
local support = require "spec.support"
local twins = require "spec.vector.twins"

local COUNT = 40

-- Each person likes up to three others, and the records have holes. Every other one has a boss and a friend.
local function scene(world, count)
  local Mind = world:component("Mind", { mood = "f64", friend = "entity" })
  local fields = { value = "f32", rank = "u8", on = "bool", note = "string", kind = { "calm", "wild" }, m = "f64[2]" }
  local Likes = world:links("Likes", { fields = fields, inverse = "LikedBy" })
  world:links("LikedBy")
  world:links("Knows", { fields = { value = "f64" }, inverse = "Knows" })
  world:link("Boss", { fields = { value = "f64" } })
  world:tag("Odd")
  local ids = world:spawn_many(count, { Mind = { mood = support.counting(count) } })
  for i, e in ipairs(ids) do
    world:set(e, Mind.friend, ids[i % count + 1])
    for j = 1, i == 1 and count or i % 4 do
      local values = { value = i + j / 8, rank = j % 7, note = j == 2 and "two" or "", m = { i, j } }
      world:relate(e, Likes, ids[(i + j - 1) % count + 1], values)
    end
    if i % 2 == 0 then
      world:relate(e, "Boss", ids[i - 1], { value = i })
      world:relate(e, "Knows", ids[i / 2], { value = -i })
    else
      world:add(e, "Odd")
    end
  end
  for i = 5, count, 9 do
    world:unrelate(ids[i], Likes, ids[i % count + 1])
  end
  return ids
end

local SOURCE = [[local world, kin, ids = ...
local Likes, Mind, x, total = world:type "Likes", world:type "Mind", kin.var "x", 0
return world:query(%s), function(%s) %s end, function() return total end]]

-- Returns how many rows the vector tier ran, how many the query had, and whether the walk raised.
local function agree(terms, parameters, body, options)
  options = options or {}
  local ran, rows
  local results = twins.agree(function(world)
    local ids = scene(world, options.count or COUNT)
    local query, fn, total = twins.load(SOURCE:format(terms, parameters, body))(world, kin, ids)
    rows = query:count()
    local ok, failure = pcall(function()
      if options.in_job then
        return query:schedule(fn, { parallel = true }):complete()
      end
      query:each(fn)
    end)
    ran = twins.counts(world)
    return { total(), not ok and failure }
  end, options.levels or { twins.levels[#twins.levels] })
  return ran, rows, results[2]
end

local LIKES = "kin.edge(Likes)"

local WHOLE = {
  { LIKES, "_, like", "like.value = like.value * 0.9" },
  { LIKES, "e, like", "like.value, like.on = e % 7 + world:get(e, Mind).mood, like.rank > 1" },
  { LIKES, "_, like", "like.rank, like.m[1] = like.rank + 1, like.m[2] + like.m[1] total = total + like.value" },
  { LIKES, "_, like", "if like.note == 'two' and like.kind == 'calm' then like.kind = 'wild' end" },
  { "kin.edge 'LikedBy'", "e, like", "like.value = e % 100" },
  { "kin.edge 'Knows'", "e, edge", "edge.value = edge.value + e % 100" },
  { "kin.edge 'Boss'", "e, edge", "edge.value = edge.value + world:get(e, 'Boss') % 100" },
  { LIKES .. ", kin.all 'Odd'", "_, like", "like.value = -like.value" },
  { "Mind, kin.read(kin.edge(Likes))", "_, mind, like", "total = total + mind.mood * like.value" },
  { "x, kin.edge(Likes, x)", "_, x, like", "if like.note == 'two' then total = total + x % 9 * like.m[2] end" },
  { "Mind, kin.edge(Likes, ids[7])", "_, mind, like", "mind.mood = like.value" },
  { "Mind", "e, mind", "local like = world:edge(e, Likes, mind.friend) mind.mood = like and like.value or -1" },
  { "Mind", "e, mind", "local like = world:edge(mind.friend, 'LikedBy', e) mind.mood = like and like.m[1] or -1" },
  { "Mind", "e, mind", "local edge = world:edge(e, 'Boss') if edge then mind.mood = edge.value end" },
  { "Mind", "e, mind", "mind.mood = (world:edge(e, 'Boss', e - 1) or world:edge(ids[1], Likes, e)) and 1 or 0" },
  { "Mind", "e, mind", "if world:edge(e + 2 ^ 26, Likes, e) == nil then mind.mood = 0 end" },
}

local IN_PART = {
  { LIKES, "e, like", "like.value = like.value + 1 if like.rank == 6 then world:unrelate(e, Likes, e + 9) end" },
  { LIKES, "e, like", "like.value = 1 if like.m[2] == 9 then world:destroy(e + 1) world:relate(e + 2, Likes, e) end" },
  { LIKES, "e, like", "like.value = like.value + world:edge(ids[1], Likes, e).value" },
  { LIKES, "_, like", "like.note = like.rank == 1 and 'one' or like.note" },
  { "Mind, kin.edge(Likes)", "_, mind, like", "if like.rank == 1 then like.value = mind.mood end" },
  { "Mind", "e, mind", "local like = world:edge(e, Likes, mind.friend) if like then like.value = 0 end" },
}

local MISTAKES = {
  { LIKES, "_, like", "like.rank = like.rank * 50" },
  { LIKES, "_, like", "like.value = like.rank < 6 and 1 or like.valve" },
  { "kin.read(kin.edge(Likes))", "_, like", "if like.rank == 6 then like.value = 1 end" },
  { "Mind", "e, mind", "mind.mood = world:edge(e, Likes, mind.friend).value" },
  { "Mind", "e, mind", "mind.mood = world:edge(e, Likes, mind.mood < 9 and e or nil) and 1 or 0" },
  { "Mind", "e, mind", "mind.mood = world:edge(e, Mind, e) and 1 or 0" },
}

describe("the vector tier agrees with the interpreter on the records of links:", function()
  for _, case in ipairs(WHOLE) do
    it(case[1] .. ": " .. case[3], function()
      local ran, rows, failure = agree(case[1], case[2], case[3])
      assert.is_false(failure)
      assert.equal(rows, ran)
    end)
  end

  for _, case in ipairs(IN_PART) do
    it(case[1] .. ": " .. case[3], function()
      assert.is_false((select(3, agree(case[1], case[2], case[3]))))
    end)
  end

  for _, case in ipairs(MISTAKES) do
    it(case[1] .. ": " .. case[3], function()
      assert.is_string((select(3, agree(case[1], case[2], case[3]))))
    end)
  end

  it("over several blocks, with each set of kernels, and in a job", function()
    local body = "like.value = like.value / 3 + e % 5"
    assert.is_false((select(3, agree(LIKES, "e, like", body, { count = 1800, levels = twins.levels }))))
    assert.is_false((select(3, agree(LIKES, "e, like", body, { count = 1800, in_job = true }))))
  end)

  it("after the other side has declared the fields again", function()
    twins.agree(function(world)
      scene(world, COUNT)
      local source = SOURCE:format("kin.edge 'LikedBy'", "_, like", "like.value = like.value / 3")
      local query, fn = twins.load(source)(world, kin)
      query:each(fn)
      world:links("Likes", { fields = { first = "i64", value = "f64" }, inverse = "LikedBy" })
      query:each(fn)
    end)
  end)
end)
