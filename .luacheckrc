-- kin runs on Lua 5.4 and on LuaJIT, and its code tests for what only one of them has.
std = "lua54+luajit"
max_line_length = 120
exclude_files = { "build" }
-- A callback names the arguments that it is given, whether or not it uses them.
unused_args = false

files["spec"] = { std = "+busted" }
files["**/*_spec.lua"] = { std = "+busted" }
files["examples/love"] = { std = "+love" }
files["templates/love"] = { std = "+love" }
files["lua/kin/love.lua"] = { std = "+love" }
-- Annotation stubs declare values and never use them.
files["lua/types"] = { unused = false, ignore = { "241" } }
