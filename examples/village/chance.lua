-- Random numbers for the village. `math.random` differs between runtimes; these give every run the same history.
local chance = {}

local MODULUS = 2147483647
local seed = 1

---@param value integer from 1 to 2^31 - 2
function chance.seed(value)
  seed = value
end

---@param low number
---@param high number
---@return number
function chance.between(low, high)
  seed = seed * 48271 % MODULUS
  return low + (high - low) * seed / MODULUS
end

---@param low integer
---@param high integer
---@return integer
function chance.integer(low, high)
  return math.floor(chance.between(low, high + 1))
end

---@generic T
---@param list T[]
---@return T
function chance.pick(list)
  return list[chance.integer(1, #list)]
end

local names = {}
for name in
  ([[
  Ada Agnes Alder Alma Ambrose Ansel Basil Bram Briar Cecily Clem Cora Digby Dora Edda Edwin Elsie Emmet Fenn Flora
  Gil Greta Hazel Hob Hugh Ida Ines Ivo Jasper Joan Jory Kit Lark Leif Linnet Mabel Maren Milo Nell Noll Odo Olive
  Osric Pearl Piers Quill Robin Rowan Rufus Sage Silas Tam Thea Tilly Ulric Una Vera Wat Willa Wren Yara Yves Zeb Zora
]]):gmatch("%a+")
do
  names[#names + 1] = name
end

---@return string
function chance.name()
  return chance.pick(names)
end

return chance
