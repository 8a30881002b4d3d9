-- Errors as scripts' authors see them: file and line first, and no frames of the loader.
local messages = {}

local LOADER_SOURCE = "kin[/\\.]scripts[/\\.]"

---The innermost place in the user's code, as "file:line".
---@return string?
function messages.caller()
  for level = 2, math.huge do
    local frame = debug.getinfo(level, "Sl")
    if not frame then
      return nil
    elseif frame.currentline > 0 and not frame.source:find(LOADER_SOURCE) then
      return frame.short_src .. ":" .. frame.currentline
    end
  end
end

---@param value any what was raised
---@return string
function messages.text(value)
  local ok, text = pcall(tostring, value)
  return ok and type(text) == "string" and text or "an error that is a " .. type(value)
end

---@param text string
---@return boolean
function messages.has_place(text)
  return text:find("^[^\n]-:%d+: ") ~= nil
end

---@return string
local function traceback()
  local lines = {}
  for line in debug.traceback("", 3):gmatch("\n\t([^\n]*)") do
    if line:find("^%[C%]: in function 'xpcall'") then
      break
    elseif not line:find(LOADER_SOURCE) then
      lines[#lines + 1] = line
    end
  end
  return "\nstack traceback:\n\t" .. table.concat(lines, "\n\t")
end

---@param value any
---@return string
local function handler(value)
  local text = messages.text(value)
  local place = not messages.has_place(text) and messages.caller()
  if place then
    text = place .. ": " .. text
  end
  return text:find("\nstack traceback:", 1, true) and text or text .. traceback()
end

---As pcall, but the error is a message with a place and a traceback.
---@param fn function
---@return boolean ok
---@return any ...
function messages.try(fn, ...)
  return xpcall(fn, handler, ...)
end

return messages
