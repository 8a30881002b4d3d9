-- Pausing and stepping a world, and the ring of snapshots to which it can be rewound.
local native = require "kin.native"

local monitor = native.monitor

local jit = package.loaded.jit
if jit then
  jit.off(true, true)
end

---@class (exact) kin.inspector.Snapshot
---@field frame integer
---@field data string

---@class kin.inspector.Timeline
---@field paused boolean
---@field is_active boolean false if frames are neither held nor recorded
---@field next_system? string the system before which a frame is being held
---@field step? "frame"|"system" a step that has been asked for and has not ended
---@field budget integer the most bytes of snapshots to keep; 0 while it is not recording
---@field every integer the frames between snapshots
---@field bytes integer
---@field snapshots table<integer, kin.inspector.Snapshot> from `first` to `last`, in order of their frames
---@field first integer
---@field last integer
---@field private world kin.World
---@field private note fun(level: string, text: string)
---@field private may_pass boolean the next system may run
local Timeline = {}
Timeline.__index = Timeline

---@param world kin.World
---@param note fun(level: string, text: string)
---@return kin.inspector.Timeline
function Timeline.new(world, note)
  local self = setmetatable({ world = world, note = note, every = 1, may_pass = false }, Timeline)
  self:reset()
  return self
end

function Timeline:reset()
  self:stop_recording()
  self:pause(false)
end

-- ---- Pausing and stepping ----

---@param paused boolean
function Timeline:pause(paused)
  self.paused, self.step = paused, nil
  self.is_active = paused or self.budget > 0
end

---Pauses, and records this frame if it lies between two snapshots, so that it can be compared.
function Timeline:pause_and_record()
  self:pause(true)
  local problem = self.budget > 0 and not self.next_system and self:record()
  if problem then
    self.note("error", problem)
  end
end

---Pauses, and lets one more frame or system run. A frame that is being held runs to its end.
---@param step "frame"|"system"
function Timeline:start_step(step)
  self:pause(true)
  self.step, self.may_pass = step, step == "system"
end

---@return boolean runs whether the frame is to run
function Timeline:begin_frame()
  monitor.hold_systems(self.world, self.step == "system")
  return not self.paused or self.step ~= nil
end

---@param name string
function Timeline:reach_system(name)
  self.next_system = name
  if self.step == "system" and not self.may_pass then
    self.step = nil
  end
end

---@return boolean
function Timeline:holds_system()
  return self.paused and not self.step
end

function Timeline:leave_system()
  self.next_system, self.may_pass = nil, false
end

function Timeline:after_frame()
  monitor.hold_systems(self.world, false)
  self.step = nil
  if self.budget == 0 then
    return
  end
  -- A frame that runs after a rewind replaces what had followed.
  local frame = monitor.counts(self.world)
  while self.last >= self.first and self.snapshots[self.last].frame >= frame do
    self:drop(self.last)
    self.last = self.last - 1
  end
  local problem = (self.paused or frame % self.every == 0) and self:record()
  if problem then
    self.note("error", problem)
  end
end

-- ---- The ring of snapshots ----

function Timeline:stop_recording()
  self.snapshots, self.first, self.last, self.bytes, self.budget = {}, 1, 0, 0, 0
  self.is_active = self.paused or false
end

---@private
---@param position integer
function Timeline:drop(position)
  self.bytes = self.bytes - #self.snapshots[position].data
  self.snapshots[position] = nil
end

---Adds a snapshot of the present, unless the ring has this frame or a later one. A failure ends the recording.
---@return string? problem
function Timeline:record()
  local frame, newest = monitor.counts(self.world), self.snapshots[self.last]
  if not newest or newest.frame < frame then
    local saved, data = pcall(self.world.save, self.world)
    if not saved or #data > self.budget then
      local reason = saved and ("a snapshot has %d bytes, which is over the budget"):format(#data) or tostring(data)
      self:stop_recording()
      return "cannot record: " .. reason
    end
    self.last, self.bytes = self.last + 1, self.bytes + #data
    self.snapshots[self.last] = { frame = frame, data = data }
  end
  while self.bytes > self.budget do
    self:drop(self.first)
    self.first = self.first + 1
  end
end

---@param budget integer
---@param every integer
---@return string? problem
function Timeline:start_recording(budget, every)
  self.budget, self.every, self.is_active = budget, every, true
  return self:record()
end

---Returns the newest snapshot that is not later than a frame, or nil.
---@param frame integer
---@return kin.inspector.Snapshot?
function Timeline:find(frame)
  local low, high = self.first, self.last + 1
  while low < high do
    local middle = math.floor((low + high) / 2)
    if self.snapshots[middle].frame <= frame then
      low = middle + 1
    else
      high = middle
    end
  end
  return self.snapshots[low - 1]
end

---Pauses and loads a snapshot. The present is recorded first, so that the user can come back to it.
---@param snapshot kin.inspector.Snapshot
---@param keep string[] the types that snapshots leave out
---@return string? problem
function Timeline:rewind(snapshot, keep)
  self:pause(true)
  return self:record() or select(2, self.world:load(snapshot.data, { keep = keep }))
end

native.hide_frames(Timeline.new)

return Timeline
