-- Checks that each folder of core/src and bindings uses only those below it in the list in docs/architecture.md.
-- It goes by the #include lines and by the symbols of the built objects. From the root: check_layers.lua BUILD_DIR

local PAGE = "docs/architecture.md"
local build_dir = assert(arg[1], "usage: check_layers.lua BUILD_DIR")

---@type string[]
local problems = {}

---@param format string
local function report(format, ...)
  problems[#problems + 1] = format:format(...)
end

---@param command string
---@return fun(): string?
local function output_lines(command)
  local pipe = assert(io.popen(command))
  local text = pipe:read "a"
  assert(pipe:close(), "this failed: " .. command)
  return text:gmatch "[^\n]+"
end

---The folder of a source file, or nil if it is a test, a public header or no part of the library.
---@param path string
---@return string?
local function folder_of(path)
  if path:find "/tests/" or path:find "^bindings/include/" then
    return nil
  end
  return path:match "^(core/src/[^/]+)/" or path:match "^(bindings/[^/]+)/"
end

---Each listed folder's place, counted from the top.
---@return table<string, integer>
local function read_depths()
  local file = assert(io.open(PAGE))
  local list = assert(file:read("a"):match "\n## Layers.-```text(.-)```", PAGE .. " has no list under Layers")
  file:close()
  local depths, count = {}, 0
  for folder in list:gmatch "\n(%l+/[%w_/]+)" do
    count = count + 1
    depths[folder] = count
  end
  return depths
end

local depths = read_depths()

---@param user string the path of a file
---@param used string the path of the file that it needs
---@param how string
local function check_use(user, used, how)
  local from, to = folder_of(user), folder_of(used)
  if depths[from] and depths[to] and depths[to] < depths[from] then
    report("%s %s, but %s lies above %s", user, how, to, from)
  end
end

---@param path string
local function check_includes(path)
  local base = path:match "^core/src/" or "bindings/"
  for line in io.lines(path) do
    local name = line:match '^%s*#%s*include%s*["<](.-)[">]'
    if name and name:find "%.%./" then
      report("%s includes %s, which must be named from %s", path, name, base)
    elseif name then
      check_use(path, base .. name, "includes " .. name)
    end
  end
end

---@param sources table<string, true> objects that are left over from other files are ignored
---@return table<string, true> the folders that have objects
local function check_symbols(sources)
  local definers, uses, built = {}, {}, {}
  local command = "cd '%s' && find core bindings -name '*.c.o' -exec nm -APg {} +"
  for line in output_lines(command:format((build_dir:gsub("'", "'\\''")))) do
    local top, path, symbol, kind = line:match "^(%l+)/CMakeFiles/[^/]+/(.-)%.o: (%S+) (%a)"
    local source = top and top .. "/" .. path
    if sources[source] then
      built[folder_of(source) or ""] = true
      if kind == "U" then
        uses[#uses + 1] = { source, symbol }
      else
        definers[symbol] = source
      end
    end
  end
  for _, use in ipairs(uses) do
    if definers[use[2]] then
      check_use(use[1], definers[use[2]], "uses " .. use[2])
    end
  end
  return built
end

local sources, has_code = {}, {}
for path in output_lines "find core/src bindings -name '*.[ch]'" do
  local folder = folder_of(path)
  if folder then
    sources[path] = true
    has_code[folder] = has_code[folder] or path:find "%.c$" ~= nil
    check_includes(path)
  end
end

local built = check_symbols(sources)
for folder, code in pairs(has_code) do
  if not depths[folder] then
    report("%s is missing from the list in %s", folder, PAGE)
  elseif code and not built[folder] then
    report("%s has no objects in %s", folder, build_dir)
  end
end
for folder in pairs(depths) do
  if has_code[folder] == nil then
    report("%s lists %s, which has no sources", PAGE, folder)
  end
end

-- The binding is built once for each runtime, so its problems come twice.
table.sort(problems)
for i, problem in ipairs(problems) do
  if problem ~= problems[i - 1] then
    io.stderr:write(problem, "\n")
  end
end
os.exit(#problems == 0)
