-- Enums and methods on the compiled tiers give exactly what the interpreter gives.
local kin = require "kin"
local native = require "kin.native"
local sides = require "spec.scalar.sides"
local support = require "spec.support"
local twins = require "spec.vector.twins"

local COUNT = 10

-- Declares the types, and gives them to `ids`.
local SETUP = [[
local Vec = require "spec.fields.vec"()
local STATES = { "idle", "walk", "flee" }
local GOALS = { "flee", "rest", "idle" }
local Mind = world:component("Mind", { state = STATES, last = STATES, goal = GOALS, text = "string" })
local Pos = world:component("Pos", { x = "f64", y = "f64" }, { methods = Vec })
local Vel = world:component("Vel", { x = "f32", y = "f32" }, { methods = setmetatable({}, { __index = Vec }) })
world:component("Size", { x = "f64", y = "f64" })
for i, e in ipairs(ids) do
  world:set(e, Mind, { state = STATES[i % 3 + 1], last = STATES[i % 2 + 1], text = "walk" })
  world:set(e, Mind.goal, i % 5 == 0 and "idle" or i == 9 and "rest" or "flee")
  world:set(e, Pos, { x = i * 100 / #ids, y = 2 })
  world:set(e, Vel, { x = 1, y = -i })
  world:set(e, "Size", { x = 3, y = 4 })
end
local leader, goal = world:get(ids[1], Vel), "flee"
local SPEED, NEXT = { idle = 0, walk = 1.5 }, { idle = "walk", walk = "flee", flee = "idle" }
]]

-- Each case is the body of `function(e, mind, pos, vel, size, dt)`, and perhaps a change to make between two walks.
local WHOLE = {
  "if mind.state == 'walk' then pos.x = pos.x + dt elseif mind.state ~= goal then pos.y = 0 end",
  "if mind.state == 'absent' or mind.state == 1 or not mind.state then pos.x = 0 end",
  "if pos.x > 50 then mind.state = 'flee' elseif pos.x > 20 then mind.state = mind.last end",
  "mind.state = pos.x > 50 and 'idle' or pos.x > 9 and mind.last or goal; if mind.state == 'idle' then pos.y = 7 end",
  "mind.state, mind.last = mind.last, mind.state",
  "local was = mind.state; mind.state = 'walk'; local now = pos.x > 40 and was or mind.state; mind.last = now",
  "if mind.state == mind.last then pos.x = 1 end; if mind.goal == mind.state then pos.y = 1 end",
  "pos.x = SPEED[mind.state] or -1; mind.state = NEXT[mind.state]",
  "pos.x = type(mind.state) == 'string' and ({ walk = 5 })[mind.state] or 0",
  "if world:get(e, Mind.state) == 'idle' then world:set(e, Mind.last, 'flee') end",
  { "mind.state = goal", "goal = 'idle'" },
  {
    "if mind.state == 'walk' then mind.state = 'flee' end",
    "world:component('Mind', { state = { 'flee', 'walk', 'idle' } })",
  },
  "mind.state = mind.goal",
  "if pos.x == 60 then mind.state = 'wlak' end",
  "if pos.x == 60 then mind.state = 1 end",
  "pos:set(pos + vel * dt)",
  "pos:set(-pos - 2 * vel / 4 + size); pos.y = pos:length()",
  "pos:set(Vec.new(1, 2) + pos); vel:set({ x = 1, y = 2 } + vel)",
  "pos:set(pos - leader); pos.x = pos.x + leader:length()",
  "pos:set((pos.x > 50 and vel or pos.x > 20 and Vec.new(1, 1) or pos) * 2)",
  "if pos.x == 60 then pos:missing() end",
  "if pos.x == 60 then pos:set(pos % 2) end",
  { "pos.x = vel:length()", "function Vec:length() return self.y end" },
  { "pos:set(vel * 2)", "Vec.__mul = Vec.__div" },
  { "pos.x = pos:length()", "Vec.length = 5" },
  { "pos.x = pos:length()", "world:component('Pos', { x = 'f64', y = 'f64' })" },
  { "pos.x = pos:length()", "world:component('Pos', { x = 'f64', length = 'f64' })" },
}

local PARTLY = {
  "if pos.x > 50 then mind.text = mind.state else mind.state = mind.text end",
  "if mind.text == mind.state then pos.x = 0 end",
  "if pos.x > 50 then pos.x = #mind.state end",
  "if pos.x == 60 then pos:set(size * 2) end",
  "vel:set(size + vel)",
  "if pos.x == 60 and pos == vel then pos.x = 0 end",
}

local function parts_of(case)
  return support.unpack(type(case) == "table" and case or { case, "" })
end

describe("enums and methods on the vector tier", function()
  local function path_of(case)
    local body, change = parts_of(case)
    local source = "local world, ids = ...; %s return function(e, mind, pos, vel, size, dt) %s end, function() %s end"
    local chunk, path = twins.load(source:format(SETUP, body, change)), nil
    twins.agree(function(world, compiles)
      local fn, between = chunk(world, world:spawn_many(COUNT))
      local query = world:query("Mind", "Pos", "Vel", "Size")
      path = compiles and query:explain(fn, 0.25) or path
      local first = { pcall(query.each, query, fn, 0.25) }
      between()
      return { first, { pcall(query.each, query, fn, 0.25) } }
    end, { twins.levels[#twins.levels] })
    return path
  end

  for _, case in ipairs(WHOLE) do
    it("runs whole: " .. table.concat({ parts_of(case) }, " / "), function()
      assert.equal("vector", path_of(case))
    end)
  end
  for _, case in ipairs(PARTLY) do
    it("leaves to another tier: " .. case, function()
      assert.not_equal("vector", path_of(case))
    end)
  end
end)

describe("enums and methods on the scalar tier", function()
  local FUNCTION = [[
    local function step(e, mind, pos, vel, size, dt) %s end
    local function change() %s end
    return function(e, b, dt)
      step(e, world:get(e, Mind), world:get(e, Pos), world:get(e, Vel), world:get(e, "Size"), dt)
      if b.n == 7 then change() end
    end]]

  for _, cases in ipairs { WHOLE, PARTLY } do
    for _, case in ipairs(cases) do
      it("agrees on: " .. table.concat({ parts_of(case) }, " / "), function()
        sides.agree(SETUP .. FUNCTION:format(parts_of(case)), { count = COUNT })
      end)
    end
  end
end)

describe("a system with enums and methods", function()
  for _, tier in ipairs { "vector", "scalar" } do
    it("makes no garbage on the " .. tier .. " tier", function()
      local world = kin.world { threads = 1 }
      native.tiers.force(world, tier)
      local fn = twins.load("local world, ids = ...; " .. SETUP .. [[
        return function(e, mind, pos, vel)
          pos:set(pos + vel * 0.5)
          mind.state = mind.state == "walk" and "flee" or mind.state == "flee" and "idle" or "walk"
        end]])(world, world:spawn_many(1000))
      local query = world:query("Mind", "Pos", "Vel")
      support.assert_steady(world, query.each, query, fn)
    end)
  end
end)
