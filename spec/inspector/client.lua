-- An HTTP client for a server in this process. It runs the world's frames while it waits for an answer.
local assert = require "luassert"
local inspector = require "kin.inspector"
local json = require "dkjson"
local socket = require "socket"

if jit then
  jit.off(true, true)
  jit.off(json.encode, true)
end

local Client = {}
Client.__index = Client

-- Makes a client for the server at a URL. `turn` is called while it waits.
function Client.at(url, turn)
  local port, path = url:match "^http://127%.0%.0%.1:(%d+)(/.*/)$"
  return setmetatable({ port = tonumber(port), path = path, turn = turn or function() end }, Client)
end

-- Serves a world. By default the client only polls while it waits, so that no frame runs.
function Client.new(world, options, turn)
  local server = inspector.serve(world, options)
  local client = Client.at(server.url, turn or server.poll)
  client.server = server
  return client
end

function Client:connect()
  return assert(socket.connect("127.0.0.1", self.port))
end

-- Returns the status, the body and the headers of the answer on a connection.
function Client:receive(connection)
  local text, deadline = "", socket.gettime() + 60
  connection:settimeout(0)
  repeat
    self.turn()
    socket.select({ connection }, nil, 0.0002)
    local whole, problem, part = connection:receive "*a"
    text = text .. (whole or part)
    assert(socket.gettime() < deadline, "no answer")
    local head, body = text:match "^(.-)\r\n\r\n(.*)$"
  until problem ~= "timeout" or head and #body == tonumber(head:match "Content%-Length: (%d+)")
  connection:close()
  local status, head, body = text:match "^HTTP/1.%d (%d+)(.-)\r\n\r\n(.*)$"
  return tonumber(status), body, head
end

-- Returns the text of a request. `headers` adds to the usual ones, or removes one with false.
function Client:format(method, path, body, headers)
  local all = { Host = "127.0.0.1:" .. self.port, ["Content-Length"] = body and #body }
  for name, value in pairs(headers or {}) do
    all[name] = value or nil
  end
  local lines = { ("%s %s HTTP/1.1"):format(method, path) }
  for name, value in pairs(all) do
    lines[#lines + 1] = name .. ": " .. value
  end
  return table.concat(lines, "\r\n") .. "\r\n\r\n" .. (body or "")
end

function Client:send(...)
  local connection = self:connect()
  assert(connection:send(self:format(...)))
  return self:receive(connection)
end

local function escape(value)
  local text = type(value) == "number" and ("%.0f"):format(value) or tostring(value)
  return (text:gsub("%W", function(letter)
    return ("%%%02X"):format(letter:byte())
  end))
end

-- Returns the status and the decoded body of a call of the API.
function Client:call(method, route, params)
  local words = {}
  for key, value in pairs(method == "GET" and params or {}) do
    words[#words + 1] = key .. "=" .. escape(value)
  end
  local path = self.path .. "api/" .. route .. (words[1] and "?" .. table.concat(words, "&") or "")
  local status, body = self:send(method, path, method == "POST" and json.encode(params) or nil)
  return status, assert(json.decode(body))
end

local function succeed(status, body)
  assert(status == 200, ("%s: %s"):format(status, tostring(body.error)))
  return body
end

function Client:get(route, params)
  return succeed(self:call("GET", route, params))
end

function Client:post(route, params)
  return succeed(self:call("POST", route, params))
end

-- Asserts that a call is refused with a status and a message that holds some plain text. Returns the body.
function Client:refused(expected, part, method, route, params)
  local status, body = self:call(method, route, params)
  assert.same({ expected, part }, { status, (body.error or ""):find(part, 1, true) and part or body.error })
  return body
end

-- Returns one key of each item of a list.
function Client.pluck(list, key)
  local values = {}
  for i, item in ipairs(list) do
    values[i] = item[key]
  end
  return values
end

return Client
