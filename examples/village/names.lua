-- The names that villagers are given.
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

return names
