-- The records of links give the same results and errors on the scalar tier and in traces as in the interpreter.
local sides = require "spec.scalar.sides"
local support = require "spec.support"

local TIER = support.traced and "ffi" or "scalar"

-- Each body likes the next few, and the first likes all, so that its list is a long one. Every other has a boss.
local SCENE = [[
local fields = { value = "f64", rank = "u8", on = "bool", note = "string", mood = { "calm", "wild" }, m = "f32[2]" }
local Likes = world:links("Likes", { fields = fields, inverse = "LikedBy" })
local LikedBy, Friends = world:links("LikedBy"), world:type("Friends")
local Boss = world:link("Boss", { fields = { pay = "f32", who = "entity", thing = "any" } })
for i, e in ipairs(ids) do
  for j = 1, i == 1 and #ids or i %% 4 do
    world:relate(e, Likes, ids[(i + j - 1) %% #ids + 1], { value = i + j / 8 })
  end
  if i %% 2 == 0 then world:relate(e, Boss, ids[i - 1], { pay = i }) end
end
local kin, kept = require "kin"
]]
local PROGRAM = SCENE .. "return function(e, b) local sum = 0 %s b.x = sum end"
local WALK = SCENE .. "local x = kin.var 'x' return function(e, like, b) %s end, world:query(%s)"

local READS = {
  ["a loop"] = "for target, like in world:edges(e, Likes) do sum = sum * 2 + like.value + target % 8 end",
  ["a loop over the inverse"] = "for _, like in world:edges(e, LikedBy) do sum = sum * 2 + like.value end",
  ["a loop over a single link"] = "for _, job in world:edges(e, 'Boss') do sum = sum + job.pay end",
  ["a loop without fields"] = "for target, none in world:edges(e, Friends) do sum = sum + (none or target % 8) end",
  ["nested loops"] = [[for target, like in world:edges(e, Likes) do
    for _, next in world:edges(target, Likes) do sum = sum + like.value * next.value end end]],
  ["a look-up"] = "local like = world:edge(e, Likes, b.peer) sum = like and like.value or -1",
  ["a look-up of a single link"] = [[local job, same = world:edge(e, Boss), world:edge(e, Boss, e - 1)
    sum = job and job.pay + same.pay or world:edge(e, Boss, e) or -1]],
  ["writes"] = [[for _, like in world:edges(e, Likes) do
    like.value, like.rank, like.on = like.value / 2, b.n % 9, not like.on sum = sum + like.value + like.rank end]],
}

local CHANGES = {
  ["fields of every kind"] = [[for _, like in world:edges(e, Likes) do
    like.note, like.mood = like.note .. "x", like.mood == "calm" and "wild" or "calm"
    like.m[2] = b.n emit(like.m[2]) end
    local job = world:edge(e, Boss) if job then emit(job.thing) job.who, job.thing = job.who or e, { job } end]],
  ["a record that both sides write"] = [[local like, back = world:edge(e, Likes, b.peer), world:edge(b.peer, LikedBy, e)
    if like then like.value = like.value + 1 back.value = back.value * 2 sum = like.value end]],
  ["unlinking during a loop"] = [[for target, like in world:edges(e, Likes) do sum = sum + like.value
    world:unrelate(e, Likes, target + 1) world:relate(e, Likes, target + 9) end]],
  ["deaths during a loop"] = [[for target, like in world:edges(e, Likes) do sum = sum + like.value
    if b.n % 9 == 7 and b.n < 60 then world:destroy(target + 1) end end]],
  ["a ref whose link returns"] = [[local like = world:edge(e, Likes, b.peer) if like then sum = like.value
    world:unrelate(e, Likes, b.peer) world:relate(e, Likes, e, { value = 7 })
    world:relate(e, Likes, b.peer, { value = 3 }) sum = sum + like.value end]],
  ["a ref whose link is gone"] = [[for target, like in world:edges(e, Likes) do sum = like.value
    if b.n > 60 then world:unrelate(e, Likes, target) end sum = sum + like.value end]],
  ["a ref whose single link has another target"] = [[local job = world:edge(e, Boss)
    if job then if b.n > 60 then world:relate(e, Boss, e) end job.pay = 1 end]],
  ["refs that escape"] = [[for target, like in world:edges(e, Likes) do
    local seen = { [like] = 1 } emit(seen[like]) emit(like)
    emit(like == world:edge(e, Likes, target)) emit(like == kept)
    emit(like == b) emit(kept and kept.value) emit(require("kin").copy(like)) kept = like end]],
  ["a ref as a value"] = "local like = world:edge(e, Likes, b.peer) if like then world:relate(e, Likes, e, like) end",
  ["many refs at once"] = [[local all = {} for i = 1, 12 do local step, state = world:edges(ids[1], Likes)
    all[i] = select(2, step(state)) end
    local first = world:edge(ids[1], Likes, e) for _, like in world:edges(ids[1], Likes) do sum = sum + like.value end
    sum = sum + first.value + all[12].value]],
  ["fields that are declared again"] = [[for _, like in world:edges(e, LikedBy) do sum = sum + like.value
    if b.n == 60 then world:links("Likes", { fields = { a = "i64", value = "f32" }, inverse = "LikedBy" }) end
    like.value = like.value + 0.1 end]],
  ["fields that are taken away"] = [[for _, like in world:edges(e, Likes) do
    if b.n == 62 then world:links("Likes", { inverse = "LikedBy" }) end sum = sum + like.value end]],
  ["relate"] = [[emit(world:relate(e, Likes, b.peer, { value = b.n, on = true })) emit(world:relate(e, Friends, e))
    emit(world:relate(e, LikedBy, e, { rank = 3, note = "own", mood = "wild" })) emit(world:relate(e, Boss, e, {}))
    emit(world:relate(e, Likes, e + 2 ^ 26, { value = 1 })) emit(world:relate(e, Boss, b.peer, { thing = { e } }))]],
  ["relate with hooks"] = [[if b.n == 60 then
      world:observe(LikedBy, { on_add = function(_, _, like) emit(like.value) end }) end
    world:relate(e, Likes, e, { value = b.n })]],
}

local ERRORS = {
  ["a ref whose link is gone"] = "they are not linked",
  ["a ref whose single link has another target"] = "they are not linked",
  ["fields that are taken away"] = "has no fields",
}

-- Each goes wrong only for the last bodies, once there are paths and traces.
local MISTAKES = {
  "world:edge(e, Likes, b.n < 60 and b.peer or nil)",
  "world:edge(b.n < 60 and e or 0.5, Likes, e)",
  "world:edge(e, b.n < 60 and Likes or Friends, e)",
  "for _ in world:edges(e, b.n < 60 and Likes or 'Body') do end",
  "for _, like in world:edges(e, Likes) do sum = like[b.n < 60 and 'value' or 'valve'] end",
  "for _, like in world:edges(e, Likes) do like.rank = b.n * 4 end",
  "for _, like in world:edges(e, Likes) do like.mood = b.n < 60 and 'calm' or 'clam' end",
  "world:relate(e, Likes, e, { rank = b.n * 4 })",
  "world:relate(e, Likes, e, b.n < 60 and { value = 1 } or { valve = 1 })",
  "for _, like in world:edges(e, Likes) do sum = like.value + (b.n < 60 and 0 or world:get(e, Likes).value) end",
  "for _, like in world:edges(e, Likes) do sum = like.value + (b.n < 60 and 0 or world:get(e, Likes.value)) end",
}

-- Each is a function of `e`, `like` and `b`, and its query's terms.
local WALKS = {
  { "like.value, like.on = like.value * 2 + e % 8, not like.on", "kin.edge(Likes)" },
  { "like.value, b.x = b.x, b.x + like.value", "kin.edge(LikedBy), 'Body'" },
  { "like.rank = b % 8", "kin.edge(Likes, x), x" },
  { "like.pay = like.pay + b.pay", "kin.edge(Boss), kin.on(ids[2], kin.edge(Boss, ids[1]))" },
}

local ODD_WALKS = {
  { "emit(like) emit(kept and kept.value) emit(like == kept) kept = like like.note = 'x'", "kin.edge(Likes)" },
  { "world:unrelate(e, Likes, b + 1) world:relate(b, Likes, e) like.value = like.value + 1", "kin.edge(Likes, x), x" },
  { "if e == ids[60] then world:unrelate(e + 1, Likes, b) end like.value = 2", "kin.edge(Likes, x), x" },
  { "if e == ids[61] then world:unrelate(e, Likes, b) end like.value = 2", "kin.edge(Likes, x), x" },
  { "if e == ids[61] then like.value = 2 end", "kin.read(kin.edge(Likes))" },
  { "for _, other in world:query(kin.edge(Boss)):iter() do like.pay = other.pay + 1 end", "kin.edge(Boss)" },
}

local USES = { "Likes", "LikedBy", "Boss", "Friends" }

describe("compiled code agrees with the interpreter on the records of links:", function()
  for _, cases in ipairs { READS, CHANGES } do
    for name, body in pairs(cases) do
      it(name, function()
        local log, failures = sides.agree_with_traces(PROGRAM:format(body), { count = 70 })
        assert.equal(ERRORS[name] and 1 or 0, failures, tostring(log[#log]))
        assert.matches(ERRORS[name] or "", tostring(log[#log]), 1, true)
      end)
    end
  end

  for _, walk in ipairs(WALKS) do
    it(walk[2] .. ", also in a job", function()
      for _, in_job in ipairs { false, true } do
        local options = { count = 70, in_job = in_job, reads = {}, writes = {} }
        local log, failures = sides.agree_with_traces(WALK:format(walk[1], walk[2]), options)
        assert.equal(0, failures, log[1])
      end
    end)
  end

  for _, walk in ipairs(ODD_WALKS) do
    it(walk[1], function()
      sides.agree_with_traces(WALK:format(walk[1], walk[2]), { count = 70 })
    end)
  end

  for _, body in ipairs(MISTAKES) do
    it(body, function()
      assert.equal(1, (select(2, sides.agree_with_traces(PROGRAM:format(body), { count = 70 }))))
    end)
  end

  for _, name in ipairs { "a look-up of a single link", "a loop over the inverse", "writes" } do
    it(name .. ", in jobs with each kind of access", function()
      for _, uses in ipairs { { {}, {} }, { USES, {} }, { { "LikedBy", "Friends" }, { "Likes", "Boss" } } } do
        local options = { count = 70, in_job = true, reads = uses[1], writes = uses[2] }
        local is_allowed = uses[2][1] or uses[1][1] and name ~= "writes"
        local log, failures = sides.agree_with_traces(PROGRAM:format(READS[name]), options)
        assert.equal(is_allowed and 0 or 1, failures, log[1])
      end
    end)
  end
end)

describe("a loop over world:edges", function()
  local function open()
    local world, _, ids = sides.scene(TIER, 3)
    local Likes = world:links("Likes", { fields = { value = "f64" } })
    world:add(ids[1], Likes, { { ids[2], value = 2 }, { ids[3], value = 3 } })
    local step, state = world:edges(ids[1], Likes)
    return world, step, state, select(2, step(state))
  end

  for text, finish in pairs {
    ["the world is closed"] = function(world)
      world:close()
    end,
    ["a load has replaced all entities"] = function(world)
      world:load(world:save())
    end,
  } do
    it("and its refs end when " .. text, function()
      local world, step, state, like = open()
      assert.equal(2, like.value)
      finish(world)
      assert.matches(text, select(2, pcall(step, state)))
      assert.error_matches(function()
        return like.value
      end, "the Likes link from entity %d+ to entity %d+ is gone: " .. text)
      world:close()
    end)
  end

  it("copies an object among the defaults for each new link", function()
    local world, _, ids = sides.scene(TIER, 200)
    local Has = world:links("Has", { fields = { bag = "any", n = "i32" }, defaults = { bag = {} } })
    for _, e in ipairs(ids) do
      world:relate(e, Has, e)
      world:relate(e, Has, ids[1], { n = 1 })
    end
    assert.is_table(world:edge(ids[200], Has, ids[200]).bag)
    assert.is_false(world:edge(ids[200], Has, ids[1]).bag == world:edge(ids[199], Has, ids[1]).bag)
    world:close()
  end)
end)

describe("the records of links make no garbage in", function()
  -- A trace makes the first ref of a loop, and one that is in use across a later look-up.
  local EDGE_SIZE = 72
  for name, body in pairs(READS) do
    it(name, function()
      local refs = not support.traced and 0 or name == "a look-up" and 0 or name == "nested loops" and 9 or 1
      assert.is_true(sides.garbage(TIER, PROGRAM:format(body)) <= refs * EDGE_SIZE)
    end)
  end

  it("a walk over them", function()
    assert.equal(0, sides.garbage(TIER, WALK:format(WALKS[2][1], WALKS[2][2])))
  end)

  -- A trace has to make the table, since C reads it.
  if not support.traced then
    it("relate", function()
      assert.equal(0, sides.garbage("scalar", PROGRAM:format("world:relate(e, Likes, e, { value = b.n, on = true })")))
    end)
  end
end)
