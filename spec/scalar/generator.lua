-- Writes random programs from the templates of grammar.lua.
local grammar = require "spec.scalar.grammar"
local support = require "spec.support"

local generator = {}

local MAX_DEPTH, MAX_NESTING = 3, 2

local HAS_CONSTANT_LOOP_VARIABLES = not load("for i = 1, 2 do i = 3 end")

local Writer = {}
Writer.__index = Writer

-- Returns a template's text, or nil if its prefixes rule it out.
function Writer:admit(template)
  local prefix, rest = template:match("^([%w.]+):(.*)")
  if prefix == "5.4" then
    return not jit and self:admit(rest)
  elseif prefix == "old" then
    return not HAS_CONSTANT_LOOP_VARIABLES and self:admit(rest)
  elseif prefix == "main" then
    return not self.in_job and self:admit(rest)
  elseif prefix == "untraced" then
    return not support.traced and self:admit(rest)
  elseif prefix == "rare" then
    return self.rng:chance(self.rare_share) and self:admit(rest)
  end
  return template
end

function Writer:template(list, count)
  local text
  repeat
    text = self:admit(list[self.rng:integer(1, count or #list)])
  until text
  return text
end

function Writer:variable(kind, is_assigned)
  local names = {}
  for _, name in ipairs(self.scope) do
    local is_constant = is_assigned and self.constants[name]
    names[#names + 1] = name:sub(1, 1) == kind and not is_constant and name or nil
  end
  return names[1] and self.rng:pick(names)
end

function Writer:expression(kind, depth)
  local list, variable = grammar[kind], self.rng:chance(0.35) and self:variable(kind)
  return variable or self:expand(self:template(list, depth >= MAX_DEPTH and list.leaves or nil), depth + 1)
end

function Writer:block(length)
  local size, lines = #self.scope, {}
  self.nesting = self.nesting + 1
  for i = 1, length do
    local list = self.nesting <= MAX_NESTING and self.rng:chance(0.3) and grammar.compound or grammar.simple
    lines[i] = self:expand(self:template(list), self.nesting > MAX_NESTING and MAX_DEPTH - 1 or 0) .. ";"
  end
  self.nesting = self.nesting - 1
  self:trim_scope(size)
  return "\n" .. table.concat(lines, "\n") .. "\n"
end

function Writer:trim_scope(size)
  for i = #self.scope, size + 1, -1 do
    self.scope[i] = nil
  end
end

function Writer:unique()
  self.serial = self.serial + 1
  return self.serial
end

function Writer:expand(template, depth)
  local size, declared, label = #self.scope, {}, self:unique()
  local is_declaration = template:find("^local")
  local function open_scope()
    self:trim_scope(size)
    for i, name in ipairs(declared) do
      self.scope[size + i] = name
    end
  end
  local text = template:gsub("()([$@])([%w!])", function(at, sign, kind)
    if sign == "@" then
      declared[#declared + 1] = not tonumber(kind) and kind .. self:unique() or nil
      if HAS_CONSTANT_LOOP_VARIABLES and template:sub(1, at - 1):find("for $") then
        self.constants[declared[#declared]] = true
      end
      return declared[tonumber(kind) or #declared]
    elseif kind == "B" or kind == "!" then
      if not is_declaration then
        open_scope()
      end
      return kind == "B" and self:block(self.nesting > MAX_NESTING and 0 or self.rng:integer(1, 3)) or ""
    elseif kind == "L" then
      return self.rng:chance(0.3) and self:expand("if $c then break end", depth) or ""
    elseif kind == "U" then
      return label
    elseif kind:find("%u") then
      return self:variable(kind:lower(), true)
    end
    return self:expression(kind, depth)
  end)
  if is_declaration then
    open_scope()
  else
    self:trim_scope(size)
  end
  return text
end

local LOCALS = "local n0, s0, a0, r0, v0, x0 = b.n, 'start', { 1, 2 }, { x = 1, y = dt }, vec(b.x, 1)"

-- An entity is skipped once it has been visited, so that the walk after an error goes on behind it.
local ON_MAIN_THREAD = [[%s
local visited = {}
return function(e, b, dt, ...)
  if visited[e] then return end
  visited[e] = true
  %s %s
  emit(n0); emit(s0); emit(r0.x + v0.x + #a0)
end]]

-- A job may not change its upvalues, so each call has a log of its own and sends it.
local IN_JOB =
  [[local Body, Fixed, Extra, commands = world:type("Body"), world:type("Fixed"), world:type("Extra"), world:commands()
return function(e, b, dt, ...)
  local log = {}
  local function emit(v)
    local kind = type(v)
    log[#log + 1] = (kind == "number" or kind == "string" or kind == "boolean") and tostring(v) or kind
  end
  %s
  %s %s
  emit(n0); emit(s0); emit(r0.x + v0.x + #a0)
  world:send("Seen", { text = table.concat(log, " ") })
end]]

-- Returns a source for sides.agree.
function generator.program(rng, in_job)
  local writer = setmetatable({ rng = rng, in_job = in_job, serial = 0, constants = {}, nesting = 0 }, Writer)
  writer.rare_share = rng:pick { 0, 0, 0.5 }
  writer.scope = { "n0", "s0", "a0", "r0", "v0", "x0" }
  local body = writer:block(rng:integer(2, 8))
  if in_job then
    return IN_JOB:format(grammar.PRELUDE:gsub("local Body.*", ""), LOCALS, body)
  end
  return ON_MAIN_THREAD:format(grammar.PRELUDE, LOCALS, body)
end

return generator
