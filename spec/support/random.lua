-- Seeded random numbers that are the same on every runtime.
local Random = {}
Random.__index = Random

local MODULUS = 2147483647

-- Products stay below 2^53, so integers and doubles agree.
function Random:next()
  self.state = self.state * 48271 % MODULUS
  return self.state
end

function Random:integer(low, high)
  return low + self:next() % (high - low + 1)
end

function Random:chance(probability)
  return self:next() / MODULUS < probability
end

function Random:pick(array)
  return array[self:integer(1, #array)]
end

local random = {}

function random.new(seed)
  local generator = setmetatable({ state = seed % (MODULUS - 1) + 1 }, Random)
  -- Neighbouring seeds give similar first numbers.
  for _ = 1, 3 do
    generator:next()
  end
  return generator
end

-- Calls `fn(generator, seed)` for `count` seeds, and names the seed if it fails. KIN_SEED picks the first seed, and
-- KIN_SEEDS another count. With KIN_SECONDS it goes on for that long.
function random.for_seeds(count, fn)
  local first, started = tonumber(os.getenv("KIN_SEED") or "") or 1, os.time()
  local seconds = tonumber(os.getenv("KIN_SECONDS") or "")
  count = tonumber(os.getenv("KIN_SEEDS") or "") or (seconds and 2 ^ 30 or count)
  for seed = first, first + count - 1 do
    if seconds and os.time() - started >= seconds then
      print(("seeds %d to %d passed, in %.0f s of processor time"):format(first, seed - 1, os.clock()))
      return
    end
    local ok, failure = pcall(fn, random.new(seed), seed)
    if not ok then
      error(("KIN_SEED=%d: %s"):format(seed, type(failure) == "table" and failure.message or tostring(failure)), 0)
    end
  end
end

return random
