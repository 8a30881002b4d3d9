-- The order that `before` and `after` give, against a plain model of the rules.
local kin = require "kin"
local random = require "spec.support.random"
local support = require "spec.support"

describe("the order of systems", function()
  local world, log

  local function declare(name, options)
    options = options or {}
    function options.update()
      log[#log + 1] = name
    end
    world:system(name, options)
  end

  local function frame()
    world:update(1)
    return table.concat(support.take(log), " ")
  end

  before_each(function()
    world, log = kin.world(), {}
  end)

  after_each(function()
    world:close()
  end)

  it("keeps systems without rules in order, by running first what they wait for", function()
    declare("read")
    declare("walk")
    declare("bump")
    declare("sound", { after = "read" })
    declare("think", { after = "read" })
    declare("aim", { after = "think", before = "walk" })
    assert.equal("read think aim walk bump sound", frame())
  end)

  it("swaps systems without rules only where the rules force it", function()
    for _, name in ipairs { "a", "b", "c", "d" } do
      declare(name)
    end
    declare("between", { after = "b", before = "a" })
    assert.equal("b between a c d", frame())
    world:remove_system("between")
    assert.equal("a b c d", frame())
  end)

  it("ignores a rule while its system is absent or in another phase", function()
    declare("a", { after = "b" })
    declare("b", { after = "a", phase = "post_update" })
    support.fails(function()
      declare("b", { after = "a" })
    end, "cycle")
    declare("b")
    assert.equal("b a", frame())
    world:remove_system("b")
    declare("c")
    declare("b")
    assert.equal("c b a", frame())
  end)

  it("refuses a cycle however long", function()
    for i = 2, 300 do
      declare("s" .. i, { after = "s" .. i - 1 })
    end
    support.fails(function()
      declare("s1", { after = "s300" })
    end, "cycle", "after 's299' after 's298'")
    declare("s1")
    assert.matches("^s1 s2 s3 .* s300$", frame())
  end)

  -- The model is a list of { name, before, after }, in declaration order.
  local function edges_of(systems)
    local later, ruled = {}, {}
    for _, system in ipairs(systems) do
      later[system.name] = {}
    end
    for _, system in ipairs(systems) do
      if later[system.before] then
        later[system.name][system.before], ruled[system.name] = true, true
      end
      if later[system.after] then
        later[system.after][system.name], ruled[system.name] = true, true
      end
    end
    return later, ruled
  end

  local function reaches(later, from, to, seen)
    seen = seen or {}
    for name in pairs(later[from]) do
      if not seen[name] then
        seen[name] = true
        if name == to or reaches(later, name, to, seen) then
          return true
        end
      end
    end
    return false
  end

  local function check_frame(systems)
    local later, ruled = edges_of(systems)
    local turn, count = {}, 0
    for name in frame():gmatch("%S+") do
      count = count + 1
      turn[name] = count
    end
    assert(count == #systems, "a system was left out, or ran twice")
    for first, names in pairs(later) do
      for second in pairs(names) do
        assert(turn[first] < turn[second], first .. " must run before " .. second)
      end
    end
    -- Each pair without rules that is swapped must be forced by the rules and the pairs that are kept.
    local swapped = {}
    for i, first in ipairs(systems) do
      for j = i + 1, ruled[first.name] and 0 or #systems do
        local second = systems[j].name
        if not ruled[second] and turn[first.name] < turn[second] then
          later[first.name][second] = true
        elseif not ruled[second] then
          swapped[#swapped + 1] = { first.name, second }
        end
      end
    end
    for _, pair in ipairs(swapped) do
      assert(reaches(later, pair[2], pair[1]), pair[2] .. " needlessly runs before " .. pair[1])
    end
  end

  it("follows random declarations and removals", function()
    random.for_seeds(20, function(generator)
      world:close()
      world = kin.world()
      local systems = {}
      local function any_name(chance)
        return generator:chance(chance) and "s" .. generator:integer(1, 12) or nil
      end
      for _ = 1, 100 do
        local system = { name = any_name(1), before = any_name(0.35), after = any_name(0.35) }
        local at = #systems + 1
        for i, other in ipairs(systems) do
          at = other.name == system.name and i or at
        end
        local former = systems[at]
        if former and generator:chance(0.2) then
          world:remove_system(table.remove(systems, at).name)
        else
          systems[at] = system
          local cyclic = reaches(edges_of(systems), system.name, system.name)
          local accepted = pcall(declare, system.name, { before = system.before, after = system.after })
          assert(accepted ~= cyclic, "a cycle was missed, or imagined")
          systems[at] = accepted and system or former
        end
        check_frame(systems)
      end
    end)
  end)
end)
