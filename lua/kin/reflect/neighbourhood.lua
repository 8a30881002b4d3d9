-- Picks the part of the link graph that lies around some entities, small enough to be drawn.
local Survey = require "kin.reflect.survey"
local native = require "kin.native"

local reflect = native.reflect

local jit = package.loaded.jit
if jit then
  jit.off(true, true)
end

local MAX_NODES, MAX_EDGES = 80, 400
-- How many links of one type and direction are followed from a lone centre, and from any other entity.
local CENTRE_LINKS, OTHER_LINKS = 12, 4

---@class (exact) kin.reflect.Graph
---@field nodes { id: kin.Entity, depth: integer }[] refs, each with its distance from the nearest centre
---@field edges { from: kin.Entity, to: kin.Entity, type: string, cells: kin.reflect.Cell[] }[]
---@field more { id: kin.Entity, type: string, direction: string, count: integer }[] links that are left out

---Keeps one side of each pair of inverses: the single link, or else the first.
---@param survey kin.reflect.Survey
---@param types kin.reflect.Type[]
---@return kin.reflect.Type[]
local function one_side_each(survey, types)
  local kept, seen = {}, {}
  for _, info in ipairs(types) do
    local inverse = info.inverse and survey:type(info.inverse)
    if not seen[info.name] then
      kept[#kept + 1] = inverse and inverse.kind == "link" and info.kind == "links" and inverse or info
      seen[info.name], seen[info.inverse or info.name] = true, true
    end
  end
  return kept
end

---@param info kin.reflect.Type
---@return ("out"|"in")[]
local function directions_of(info)
  return info.inverse == info.name and { "out" } or { "out", "in" }
end

---Returns the targets of `e` that are among the nodes, reading whichever of the two lists is shorter.
---@param world kin.World
---@param e kin.Entity
---@param info kin.reflect.Type
---@param ids kin.Entity[]
---@param depths table<kin.Entity, integer>
---@return kin.Entity[]
local function shown_targets(world, e, info, ids, depths)
  local count, found = reflect.rows(world, e, info.name), {}
  for i = 1, math.min(count, #ids) do
    local target = count <= #ids and reflect.target(world, e, info.name, i) or ids[i]
    found[#found + 1] = depths[target] and reflect.row_of(world, e, info.name, target) and target or nil
  end
  return found
end

---@param e kin.Entity
---@param name string
---@param direction string
---@return string
local function key_of(e, name, direction)
  return ("%.0f %s %s"):format(e, direction, name)
end

---Returns the links among the nodes, and how many of them each node has by type and direction.
---@param survey kin.reflect.Survey
---@param types kin.reflect.Type[]
---@param ids kin.Entity[]
---@param depths table<kin.Entity, integer>
---@return table[], table<string, integer>
local function find_edges(survey, types, ids, depths)
  local edges, drawn = {}, {}
  local function count(key)
    drawn[key] = (drawn[key] or 0) + 1
  end
  for _, e in ipairs(ids) do
    for _, info in ipairs(types) do
      local is_symmetric = info.inverse == info.name
      for _, target in ipairs(shown_targets(survey.world, e, info, ids, depths)) do
        local is_mirror = is_symmetric and target < e and survey.world:alive(target)
        if #edges < MAX_EDGES and not is_mirror then
          local cells = survey:cells(e, info, reflect.row_of(survey.world, e, info.name, target))
          edges[#edges + 1] = { from = e, to = target, type = info.name, cells = cells }
          count(key_of(e, info.name, "out"))
          count(key_of(target, info.name, is_symmetric and "out" or "in"))
        end
      end
      survey.breathe()
    end
  end
  return edges, drawn
end

---@param survey kin.reflect.Survey
---@param centres kin.Entity[] distinct
---@param types kin.reflect.Type[] link types
---@param depth integer
---@param offset integer how many links to skip in each of a lone centre's long lists
---@return kin.reflect.Graph
return function(survey, centres, types, depth, offset)
  types = one_side_each(survey, types)
  local ids, depths, followed, frontier = {}, {}, {}, {}
  local function add(e, level)
    if not depths[e] and #ids < MAX_NODES then
      ids[#ids + 1], depths[e] = e, level
      frontier[#frontier + 1] = e
    end
  end
  for _, e in ipairs(centres) do
    add(e, 0)
  end

  for level = 1, depth do
    local from, windows = frontier, {}
    local is_lone = level == 1 and #from == 1
    local limit = is_lone and CENTRE_LINKS or OTHER_LINKS
    frontier = {}
    for _, info in ipairs(types) do
      for _, direction in ipairs(Survey.is_link(info) and directions_of(info) or {}) do
        local found = survey:neighbours(from, info, direction, 0, limit)
        if is_lone and offset > 0 and found[from[1]].total > limit then
          found = survey:neighbours(from, info, direction, offset % found[from[1]].total, limit)
        end
        for _, e in ipairs(from) do
          if found[e].total > 0 then
            windows[#windows + 1] = found[e].ids
            followed[#followed + 1] = { id = e, type = info.name, direction = direction, count = found[e].total }
          end
        end
      end
    end
    -- Taking one from each window in turn shares the room fairly.
    for position = 1, limit do
      for _, window in ipairs(windows) do
        if window[position] then
          add(window[position], level)
        end
      end
    end
  end

  local nodes, more = survey:refs(ids), {} ---@type table[], table[]
  for _, node in ipairs(nodes) do
    node.depth = depths[node.id]
  end
  local edges, drawn = find_edges(survey, types, ids, depths)
  for _, list in ipairs(followed) do
    list.count = list.count - (drawn[key_of(list.id, list.type, list.direction)] or 0)
    more[#more + 1] = list.count > 0 and #more < MAX_EDGES and list or nil
  end
  return { nodes = nodes, edges = edges, more = more }
end
