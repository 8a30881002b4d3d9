-- Errors as scripts' authors see them: file and line first, and no frames of the loader.
local native = require "kin.native"

local support = native.reload
local messages = {}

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

---@param value any
---@return string
local function handler(value)
  local text = messages.text(value)
  local place = not messages.has_place(text) and support.caller()
  if place then
    text = place .. ": " .. text
  end
  return support.traceback(text)
end

---Calls `fn` like pcall, but the error is a message with a place and a traceback.
---@param fn function
---@return boolean ok
---@return any ...
function messages.try(fn, ...)
  return xpcall(fn, handler, ...)
end

native.hide_frames(handler)

return messages
