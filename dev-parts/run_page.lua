-- Runs the examples of one Markdown page, from top to bottom, in the current folder. Usage: run_page.lua PAGE
--
-- The ```lua blocks form one chunk. A ```c block is a program, which is compiled and run. A ```lua block that starts
-- with `-- file: NAME` is written to NAME; if no other block names that file, it is run as a spec or as a script.

---@class dev.Block
---@field language string
---@field line integer the page's line that holds the block's first
---@field text string
---@field file string?

local page = assert(arg[1], "usage: run_page.lua PAGE")
local here = arg[0]:match("^(.*)/")
local version = _VERSION:match("%d+%.%d+")
local build_dir = assert(os.getenv("KIN_BUILD_DIR"), "run this through ./dev test")

---@return dev.Block[]
local function read_blocks()
  local blocks, number = {}, 0
  local open, indent, lines
  for line in io.lines(page) do
    number = number + 1
    if not open then
      local spaces, language = line:match("^(%s*)```(%w*)")
      if spaces then
        open, indent, lines = { language = language, line = number + 1 }, #spaces, {}
      end
    elseif line:match("^%s*```%s*$") then
      open.text = table.concat(lines)
      open.file = open.text:match("^%-%- file: (%S+)")
      if open.language == "lua" or open.language == "c" then
        blocks[#blocks + 1] = open
      end
      open = nil
    else
      lines[#lines + 1] = line:sub(indent + 1) .. "\n"
    end
  end
  assert(not open, page .. ": a block is never closed")
  return blocks
end

local blocks = read_blocks()

---@param word string
---@return string
local function quote(word)
  return "'" .. word:gsub("'", [['\'']]) .. "'"
end

---@param block dev.Block
---@param command string
local function execute(block, command)
  io.stdout:flush()
  local result = os.execute(command)
  if result ~= true and result ~= 0 then
    error(("%s:%d: this failed: %s"):format(page, block.line, command), 0)
  end
end

---@param block dev.Block
---@param path string
---@param text string
local function write(block, path, text)
  local folder = path:match("^(.*)/")
  if folder then
    execute(block, "mkdir -p " .. quote(folder))
  end
  local file = assert(io.open(path, "wb"))
  assert(file:write(text))
  assert(file:close())
end

---@param block dev.Block
local function run_program(block)
  local embeds_lua = block.text:find "kin/host%.h" or block.text:find "kin/inspector%.h"
  -- Skips a C program that the run for another runtime already covers.
  if jit and not (embeds_lua and jit.status()) then
    return
  end
  local library = jit and "luajit" or embeds_lua and "lua" .. version or "core"
  local flags = ("@%s/flags/%s%s"):format(build_dir, block.text:find "kin/inspector%.h" and "inspector-" or "", library)
  write(block, "example.c", ("#line %d %q\n%s"):format(block.line, page, block.text))
  execute(block, ("${CC:-cc} -std=c11 -Wall -Wextra -Werror example.c -o example %s && ./example"):format(quote(flags)))
end

---@param block dev.Block
---@return boolean
local function is_named_elsewhere(block)
  local module = block.file:gsub("%.lua$", ""):gsub("/init$", ""):gsub("/", ".")
  for _, other in ipairs(blocks) do
    local required = other.text:match("require[%s(]*[\"']" .. module:gsub("%p", "%%%0") .. "[\"']")
    if other.file ~= block.file and (required or other.text:find('"' .. block.file .. '"', 1, true)) then
      return true
    end
  end
  return false
end

---@param block dev.Block
local function run_file(block)
  write(block, block.file, block.text)
  if is_named_elsewhere(block) then
    return
  elseif block.file:match("_spec%.lua$") then
    execute(block, ("$KIN_LUA %s %s"):format(quote(here .. "/busted.lua"), quote(block.file)))
  elseif block.text:match("\nreturn function") then
    execute(
      block,
      ("%s run %s --frames 3"):format(jit and "kin-jit" or version == "5.5" and "kin-5.5" or "kin", quote(block.file))
    )
  else
    assert(loadfile(block.file))
  end
end

-- A page may show a file after the code that uses it, so the first version of each is there from the start.
for index = #blocks, 1, -1 do
  if blocks[index].file then
    write(blocks[index], blocks[index].file, blocks[index].text)
  end
end

-- Blank lines stand in for the prose, so that errors give the page's own line numbers.
local chunk, line = { "local run_block = ...; " }, 1
for index, block in ipairs(blocks) do
  local text = block.text
  if block.file or block.language == "c" then
    text = ("run_block(%d);"):format(index)
  end
  chunk[#chunk + 1] = ("\n"):rep(block.line - line) .. text
  line = block.line + select(2, text:gsub("\n", ""))
end

assert(load(table.concat(chunk), "@" .. page))(function(index)
  local block = blocks[index]
  local run = block.file and run_file or run_program
  run(block)
end)
