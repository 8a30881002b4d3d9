-- The manual's relative links lead to files and headings that exist, and the README leads to every page.
local shell = require "spec.cli.shell"

local function prose_of(path)
  local file = assert(io.open(path, "rb"))
  local text = file:read "*a"
  file:close()
  return "\n" .. text:gsub("```.-```", "")
end

-- The anchors that GitHub gives to a page's headings.
local function anchors_of(path)
  local anchors = {}
  for heading in prose_of(path):gmatch "\n#+ ([^\n]+)" do
    local words = heading:lower():gsub("[^%w\128-\255_ -]", "")
    anchors[words:gsub(" ", "-")] = true
  end
  return anchors
end

local function resolves(page, link)
  local name, anchor = link:match "^([^#]*)#?(.*)$"
  local path = name == "" and page or (page:match "^.*/" or "") .. name
  local file = io.open(path, "rb")
  if not file then
    return false
  end
  file:close()
  return anchor == "" or anchors_of(path)[anchor] == true
end

describe("the links", function()
  local pages = shell.run("ls README.md docs/*.md").out

  it("all resolve", function()
    local broken = {}
    for page in pages:gmatch "[^\n]+" do
      for link in prose_of(page):gmatch "%]%(([^)%s]+)%)" do
        if not link:find "^%a+:" and not resolves(page, link) then
          broken[#broken + 1] = page .. ": " .. link
        end
      end
    end
    assert(#broken == 0, "broken links:\n" .. table.concat(broken, "\n"))
  end)

  it("of the README reach every page", function()
    local readme = prose_of "README.md"
    for page in pages:gmatch "docs/[^\n]+" do
      assert(readme:find("](" .. page .. ")", 1, true), "README.md does not link to " .. page)
    end
  end)

  it("count as broken with a wrong file or a wrong anchor", function()
    assert.is_true(resolves("docs/links.md", "../README.md#limits"))
    assert.is_false(resolves("docs/links.md", "../README.md#nowhere"))
    assert.is_false(resolves("docs/links.md", "README.md"))
  end)
end)
