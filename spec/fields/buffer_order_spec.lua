-- Swapping and sorting the records of a buffer.
local kin = require "kin"
local support = require "spec.support"

local refuses = support.refuses

local function by_rank(a, b)
  return a.rank < b.rank
end

describe("reordering a buffer", function()
  local world, e, hand

  local function names()
    local letters = {}
    for i, card in hand:iter() do
      letters[i] = card.name
    end
    return table.concat(letters)
  end

  before_each(function()
    world = kin.world()
    world:buffer("Hand", { rank = "i32", name = "string" })
    e = world:spawn {
      Hand = { { rank = 2, name = "a" }, { rank = 1, name = "b" }, { rank = 2, name = "c" }, { rank = 1, name = "d" } },
    }
    hand = world:get(e, "Hand")
  end)
  after_each(function()
    assert(world:validate())
  end)

  it("swaps two records, under the refs to their positions", function()
    local first = hand[1]
    hand:swap(1, 4)
    hand:swap(2, 2)
    assert.equal("dbca", names())
    assert.equal("d", first.name)
    for _, position in ipairs { 0, 5, 1.5, "1" } do
      refuses(world, function()
        hand:swap(1, position)
      end, "buffer:swap", "Hand")
    end
  end)

  it("sorts stably at every length, and moves objects with their records", function()
    world:buffer("Pile", { rank = "i32", card = "any" })
    for count = 0, 40 do
      local records = {}
      for i = 1, count do
        records[i] = { rank = i * i * 7 % 5, card = { i } }
      end
      local pile = world:add(world:spawn(), "Pile", records)
      pile:sort(by_rank)
      table.sort(records, function(a, b)
        return a.rank * 100 + a.card[1] < b.rank * 100 + b.card[1]
      end)
      assert.same(records, pile:to_table())
      assert.equal(records[1] and records[1].card, pile[1] and pile[1].card)
    end
  end)

  it("changes nothing if the comparison is missing, raises or writes", function()
    refuses(world, function()
      hand:sort()
    end, "expected a function")
    refuses(world, function()
      hand:sort(function(a, b)
        return a.name == "d" and error("no d") or by_rank(a, b)
      end)
    end, "no d")
    refuses(world, function()
      hand:sort(function(a)
        a.rank = 0
      end)
    end, "read-only")
  end)

  it("keeps every record under an inconsistent comparison, and refuses one that resizes", function()
    hand:sort(function()
      return true
    end)
    assert.equal("dcba", names())
    support.raises(function()
      hand:sort(function()
        hand:push { name = "e" }
      end)
    end, "changed while it was sorted")
    assert.equal("dcbae", names())
  end)

  it("works in a job that may write the buffer", function()
    local function reorder(_, cards)
      cards:sort(by_rank)
      cards:swap(1, 4)
    end
    world:query("Hand"):each_parallel(reorder)
    assert.equal("cdab", names())
    support.fails(function()
      world:query(kin.read "Hand"):each_parallel(reorder)
    end, "read-only")
  end)
end)
