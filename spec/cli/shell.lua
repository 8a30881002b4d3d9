-- Runs programs for end-to-end specs, in folders of their own.
local shell = {}

-- The kin command of the runtime that is being tested.
shell.kin = jit and "kin-jit" or _VERSION == "Lua 5.5" and "kin-5.5" or "kin"

function shell.quote(word)
  return "'" .. word:gsub("'", [['\'']]) .. "'"
end

local function read(path)
  local file = io.open(path, "rb")
  if not file then
    return nil
  end
  local text = file:read("*a")
  file:close()
  return text
end

-- Runs a command line to its end, and returns { status, out, err }.
function shell.run(command)
  local err_path = os.tmpname()
  local pipe = assert(io.popen(('{ (%s); } </dev/null 2>%s; echo " $?"'):format(command, shell.quote(err_path))))
  local out, status = pipe:read("*a"):match("^(.*) (%d+)\n$")
  pipe:close()
  local err = read(err_path)
  os.remove(err_path)
  return { status = tonumber(status), out = out, err = err }
end

shell.root = shell.run("pwd").out:sub(1, -2)

local Folder = {}
Folder.__index = Folder

function shell.folder()
  return setmetatable({ path = shell.run("mktemp -d").out:sub(1, -2) }, Folder)
end

-- Saves as editors do, by renaming, so that a watcher never sees half of the text.
function Folder:write(name, text)
  local path = self.path .. "/" .. name
  local file = assert(io.open(path .. ".new", "wb"))
  assert(file:write(text))
  assert(file:close())
  assert(os.rename(path .. ".new", path))
  return path
end

function Folder:read(name)
  return read(self.path .. "/" .. name)
end

function Folder:run(command)
  return shell.run(("cd %s && %s"):format(shell.quote(self.path), command))
end

function Folder:remove()
  if self.process and not self:read("process.status") then
    self:stop("KILL")
  end
  shell.run("rm -rf " .. shell.quote(self.path))
end

local function wait_until(ready, describe)
  local deadline = os.time() + 60
  repeat
    local result = ready()
    if result then
      return result
    end
    os.execute("sleep 0.02")
  until os.time() > deadline
  error(describe(), 3)
end

-- Starts a program in the background. Each folder runs at most one at a time.
function Folder:start(command)
  self.seen = 0
  -- The program stays in the foreground of its shell, since one started with & would ignore Ctrl-C.
  local program = shell.quote("exec 3>&1 >process.log 2>&1; echo $$ >&3; exec " .. command)
  local line = "exec 2>&-; cd %s; rm -f process.*; sh -c %s </dev/null; echo $? >new; mv new process.status"
  self.process = assert(io.popen(line:format(shell.quote(self.path), program)))
  self.pid = assert(self.process:read("*l"))
end

-- Waits until the program prints something that matches, after the last match. Returns the first capture.
function Folder:expect(pattern)
  return wait_until(function()
    local ended = self:read("process.status")
    local log = self:read("process.log")
    local _, last, capture = log:find(pattern, self.seen + 1)
    assert(last or not ended, ("the program ended without printing '%s':\n%s"):format(pattern, log:sub(-2000)))
    self.seen = last or self.seen
    return last and (capture or true)
  end, function()
    return ("no '%s' in:\n%s"):format(pattern, self:read("process.log"):sub(-2000))
  end)
end

function Folder:signal(name)
  shell.run(("kill -%s %s"):format(name, self.pid))
end

-- Sends a signal, if one is given, and returns the program's exit status.
function Folder:stop(signal)
  if signal then
    self:signal(signal)
  end
  local status = wait_until(function()
    return self:read("process.status")
  end, function()
    return "the program did not end"
  end)
  self.process:close()
  return tonumber(status)
end

return shell
