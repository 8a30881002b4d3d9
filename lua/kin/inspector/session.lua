-- Answers a server's requests on the world's thread. Each request runs as a coroutine, so that a long one can be spread
-- over frames.
local Profile = require "kin.inspector.profile"
local Timeline = require "kin.inspector.timeline"
local native = require "kin.native"
local routes = require "kin.inspector.routes"

local monitor = native.monitor
local clock = monitor.clock

-- A trace of the code that runs each frame would only end at its first call into C.
local jit = package.loaded.jit
if jit then
  jit.off(true, true)
end

-- Each frame earns this much time for requests. A piece of work may overdraw it a little, and later frames then repay.
local SECONDS_A_FRAME, MAX_DEBT_SECONDS = 0.0005, 0.005
local MAX_OVERRUN_SECONDS = 0.002
-- A query finds its rows in one piece, which may take far longer. It waits to run again until this part of each frame's
-- time has repaid that, so the rest of the page stays live.
local QUERY_SECONDS_A_FRAME = 0.00025
local SECONDS_WHILE_PAUSED = 0.008
-- A page counts as gone after this long with no request.
local PAGE_SECONDS = 10
local LOG_LENGTH, MAX_LOG_BYTES = 200, 4096

---What kin.server's `listen` returns.
---@class (exact) kin.inspector.Listener
---@field is_open fun(self: kin.inspector.Listener): boolean
---@field take fun(self: kin.inspector.Listener, seconds?: number): kin.inspector.Request?, integer? and its ticket
---@field is_waiting fun(self: kin.inspector.Listener, ticket: integer): boolean
---@field answer fun(self: kin.inspector.Listener, ticket: integer, status: integer, body: table, seconds: number)
---@field close fun(self: kin.inspector.Listener)

---@class (exact) kin.inspector.Request
---@field method string
---@field route string
---@field params table<string, string|number|boolean>

---@class (exact) kin.inspector.Task
---@field ticket integer
---@field request kin.inspector.Request
---@field thread thread
---@field is_urgent boolean it does not wait for credit
---@field seconds number
---@field longest? number the seconds of its longest turn before a frame
---@field query_key? string the same for equal requests that run a query

---@class kin.inspector.Session
---@field world kin.World
---@field server kin.InspectorServer
---@field token? string as it was given
---@field read_only boolean
---@field run string tells this session from those of earlier processes
---@field log { number: integer, frame: integer, level: string, text: string, count: integer }[]
---@field timeline kin.inspector.Timeline
---@field profile kin.inspector.Profile
---@field globals? table the console's
---@field is_resting? boolean no frames are running, so requests may take longer
---@field breathe kin.reflect.Breathe
---@field package listener? kin.inspector.Listener nil once it is closed
---@field private tasks kin.inspector.Task[]
---@field private credit number
---@field private query_debts table<string, number> seconds, by `query_key`
---@field package deadline number
---@field private last_request? number the time of the last request, while a page is open
---@field private is_polling boolean
---@field private has_run boolean a frame has run since the last poll
local Session = {}
Session.__index = Session

---@param world kin.World
---@param listener kin.inspector.Listener
---@param url string
---@param options kin.InspectorOptions
---@return kin.inspector.Session
function Session.new(world, listener, url, options)
  local self = setmetatable({
    world = world,
    listener = listener,
    token = options.token,
    read_only = options.read_only or false,
    run = ("%d-%.6f"):format(os.time(), clock()),
    log = {},
    tasks = {},
    credit = 0,
    query_debts = {},
    deadline = 0,
    is_polling = false,
    has_run = false,
    profile = Profile.new(world),
  }, Session)
  local function bind(method)
    return function(...)
      return method(self, ...)
    end
  end
  function self.breathe(is_scan)
    if clock() > self.deadline + (is_scan and 0 or MAX_OVERRUN_SECONDS) then
      coroutine.yield()
    end
  end
  self.timeline = Timeline.new(world, bind(self.note))
  self.server = {
    url = url,
    close = bind(self.close),
    poll = function()
      Session.poll_world(self.listener and world)
    end,
  }
  monitor.set(world, {
    session = self,
    before_frame = bind(self.before_frame),
    before_system = bind(self.before_system),
    note = bind(self.note),
    close = self.server.close,
  })
  return self
end

function Session:close()
  local listener = self.listener
  if listener then
    self.listener, self.tasks = nil, {}
    self.timeline:reset()
    listener:close()
    monitor.set(self.world, nil)
  end
end

---Returns whether the session is open. In a forked child it closes it, since its server has stayed with the parent.
---@return boolean
function Session:stays_open()
  if self.listener and not self.listener:is_open() then
    self:close()
  end
  return self.listener ~= nil
end

---Adds to the log. A message that repeats the last one is counted instead.
---@param level "error"|"warning"|"reload"
---@param text string
function Session:note(level, text)
  local log, last = self.log, self.log[#self.log]
  text = text:sub(1, MAX_LOG_BYTES)
  local count = last and last.text == text and table.remove(log).count or 0
  local number = last and last.number + 1 or 1
  log[#log + 1] = { number = number, frame = monitor.counts(self.world), level = level, text = text, count = count + 1 }
  if #log > LOG_LENGTH then
    table.remove(log, 1)
  end
end

---@param request kin.inspector.Request
---@return string?
local function query_key_of(request)
  if not request.params.terms then
    return nil
  end
  local words = {}
  for name, value in pairs(request.params) do
    words[#words + 1] = name .. "=" .. tostring(value)
  end
  table.sort(words)
  return request.route .. table.concat(words, "&")
end

---@private
---@param task kin.inspector.Task
---@param seconds number of one turn
function Session:charge(task, seconds)
  task.seconds = task.seconds + seconds
  -- The time of a change is the user's own doing, and must not hold up the page afterwards.
  local credit, key = self.credit - (task.request.method == "GET" and seconds or 0), task.query_key
  self.credit = math.max(credit, -MAX_DEBT_SECONDS)
  if key and not self.is_resting then
    task.longest = math.max(task.longest or 0, seconds)
    if credit < self.credit then
      self.query_debts[key] = (self.query_debts[key] or 0) + self.credit - credit
    end
  end
end

---Earns the time of one frame.
---@private
function Session:earn()
  local key, debt = next(self.query_debts)
  if self.is_resting then
    self.credit, self.query_debts = SECONDS_WHILE_PAUSED, key and {} or self.query_debts
    return
  elseif key then
    self.query_debts[key] = debt > QUERY_SECONDS_A_FRAME and debt - QUERY_SECONDS_A_FRAME or nil
  end
  self.credit = math.min(self.credit, 0) + SECONDS_A_FRAME - (key and QUERY_SECONDS_A_FRAME or 0)
end

---Runs a task until it ends or yields. Returns whether it is done.
---@private
---@param task kin.inspector.Task
---@return boolean
function Session:resume(task)
  if not self.listener:is_waiting(task.ticket) then
    return true
  end
  local start, processor_start = clock(), os.clock()
  self.deadline = start + math.max(self.credit, SECONDS_A_FRAME / 4)
  local ok, result = coroutine.resume(task.thread, self, task.request)
  -- A turn is not charged for the time of other programs. On some systems os.clock is too coarse for a short one.
  self:charge(task, math.min(clock() - start, math.max(os.clock() - processor_start, MAX_OVERRUN_SECONDS)))
  if coroutine.status(task.thread) ~= "dead" then
    return false
  elseif self.listener then
    local status, body = 200, result
    if not ok then
      status, body = routes.describe_error(result)
    end
    body.held = task.longest and task.longest * 1000
    start = clock()
    self.listener:answer(task.ticket, status, body, task.seconds)
    self:charge(task, math.min(clock() - start, MAX_OVERRUN_SECONDS))
  end
  return true
end

---Gives each task a turn, as far as `credit` lasts. Those that have had theirs go to the back of the line.
---@private
function Session:run_tasks()
  local waiting, served = {}, {}
  for _, task in ipairs(self.tasks) do
    local is_in_debt = not task.longest and self.query_debts[task.query_key]
    if self.listener and (task.is_urgent or self.credit > 0 and not is_in_debt) then
      served[#served + 1] = not self:resume(task) and task or nil
    else
      waiting[#waiting + 1] = task
    end
  end
  for _, task in ipairs(served) do
    waiting[#waiting + 1] = task
  end
  self.tasks = self.listener and waiting or {}
end

---Notes the frame that has run, if one has, and works on the requests.
---@private
---@param wait? number the seconds to wait for a request. The game is then taken to be at rest.
function Session:poll(wait)
  local listener, timeline = self.listener, self.timeline
  if self.is_polling or not listener or not self:stays_open() then
    return
  end
  local request, ticket = listener:take(not self.tasks[1] and wait or nil)
  local is_needed = request or self.last_request or timeline.is_active
  monitor.wait_for(self.world, not is_needed and listener or nil)
  if not is_needed then
    return
  end

  local now = clock()
  while request do
    self.tasks[#self.tasks + 1] = {
      ticket = ticket --[[@as integer]],
      request = request,
      thread = coroutine.create(routes.answer),
      is_urgent = request.method == "POST" or request.route == "status",
      seconds = 0,
      query_key = query_key_of(request),
    }
    self.last_request = now
    request, ticket = listener:take()
  end
  if self.last_request and now - self.last_request > PAGE_SECONDS and not self.tasks[1] then
    self.last_request = nil
  end
  self.is_resting = wait ~= nil or timeline.paused
  self:earn()

  self.is_polling = true
  local ok, problem = pcall(self.work, self)
  self.is_polling = false
  if not ok then
    error(problem, 0)
  end
end

---@private
function Session:work()
  if self.has_run and not self.timeline.next_system then
    self.has_run = false
    self.profile:after_frame(self.last_request ~= nil)
    self.timeline:after_frame()
  end
  if self.tasks[1] then
    self:run_tasks()
  end
end

---Polls a world's session, unless it has none or the world is in the middle of something.
---@param world? kin.World
---@param wait? number
function Session.poll_world(world, wait)
  local found = monitor.get(world)
  if found and monitor.idle(world) then
    found.session:poll(wait)
  end
end

---@return boolean runs whether the frame is to run
function Session:before_frame()
  self:poll()
  -- An update that the console itself calls is not held.
  local runs = self.is_polling or not self.timeline.is_active or self.timeline:begin_frame()
  self.has_run = self.has_run or runs
  return runs
end

---Holds a frame before a system, and answers requests meanwhile. The frame goes on by itself if the page has gone.
---@param name string
function Session:before_system(name)
  if self.is_polling then
    return
  end
  local timeline = self.timeline
  timeline:reach_system(name)
  while timeline:holds_system() and self.last_request do
    self:poll(0.05)
  end
  timeline:leave_system()
end

native.hide_frames(Session.new)

return Session
