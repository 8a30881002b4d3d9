-- The files of one world's scripts, and the text last read from each.
local messages = require "kin.reload.messages"
local native = require "kin.native"

local support = native.reload

local files = {}

---@class kin.reload.DiskFile
---@field poll fun(self: kin.reload.DiskFile): string|false|nil, string? see bindings/reload/support.h

---@class (exact) kin.reload.File
---@field path string
---@field now? string the current contents; nil if the file cannot be read
---@field text? string as `now`, but a file that is gone or empty in mid-save keeps its last text
---@field problem? string why it cannot be read
---@field disk? kin.reload.DiskFile
---@field round? integer the round in which the file was last polled
---@field is_script? boolean if set, `require` skips the file, so a script "timer.lua" can require a library "timer"
---@field moved? fun(): boolean for a module: whether it is now found somewhere else

---@class (exact) kin.reload.Files
---@field read? fun(path: string): string?, string? the host's function for reading files
---@field by_path table<string, kin.reload.File>
---@field round integer grows with each poll or world:script; within one round, each file is read at most once
---@field changed boolean whether some file's `text` has changed

---@param read? fun(path: string): string?, string?
---@return kin.reload.Files
function files.new(read)
  return { read = read, by_path = {}, round = 0, changed = false }
end

---Removes "./" and doubled slashes, so that a file has one key. Virtual file systems also tend to refuse a "./".
---@param path string
---@return string
function files.normalize(path)
  local count
  repeat
    path, count = path:gsub("([^/])/%.?/", "%1/")
  until count == 0
  while path:sub(1, 2) == "./" do
    path = path:sub(3)
  end
  return path
end

---@param read fun(path: string): string?, string?
---@param path string
---@return string|false text
---@return string? problem
local function read_from_host(read, path)
  local ok, text, problem = pcall(read, path)
  if ok and type(text) == "string" then
    return text
  end
  problem = not ok and text or problem
  return false, ("cannot read %s: %s"):format(path, messages.text(problem or "no such file"))
end

---@param self kin.reload.Files
---@param file kin.reload.File
function files.refresh(self, file)
  if file.round == self.round then
    return
  end
  file.round = self.round
  local text, problem
  if self.read then
    text, problem = read_from_host(self.read, file.path)
  else
    text, problem = file.disk:poll()
  end
  if text == nil then
    return
  end
  file.now, file.problem = text or nil, problem
  if text and text ~= file.text and (text ~= "" or not file.text) then
    file.text, self.changed = text, true
  end
end

---@param self kin.reload.Files
---@param path string
---@return kin.reload.File
function files.get(self, path)
  path = files.normalize(path)
  local file = self.by_path[path]
  if not file then
    file = { path = path, disk = not self.read and support.disk_file(path) or nil }
    self.by_path[path] = file
  end
  files.refresh(self, file)
  return file
end

---Starts a new round, and checks each file in the list for changes.
---@param self kin.reload.Files
---@param list kin.reload.File[]
function files.poll(self, list)
  self.round = self.round + 1
  for i = 1, #list do
    local file = list[i]
    files.refresh(self, file)
    if not file.now and file.text and file.moved and file.moved() then
      file.text, self.changed = nil, true
    end
  end
end

native.hide_frames(files.get)

return files
