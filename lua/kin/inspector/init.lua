-- The live inspector: a page in the browser that shows, queries, edits and rewinds a running world.
require((...):match("^(.*)%.inspector"))
local Session = require "kin.inspector.session"
local native = require "kin.native"

---What `require "kin.inspector"` returns.
---@class kin.inspector
local inspector = {}

local OPTIONS = { port = "number", token = "string", read_only = "boolean" }

---@param options any
---@return string? problem
local function check_options(options)
  if type(options) ~= "table" then
    return "expected a table of options, got a " .. type(options)
  end
  for key in next, options do
    if not OPTIONS[key] then
      return ("unknown option '%s'; the options are port, token and read_only"):format(tostring(key))
    end
  end
  for key, kind in next, OPTIONS do
    if options[key] ~= nil and type(options[key]) ~= kind then
      return ("'%s' must be a %s, not a %s"):format(key, kind, type(options[key]))
    end
  end
  local port, token = options.port or 0, options.token
  if not (port >= 0 and port <= 65535 and port % 1 == 0) then
    return "'port' must be a whole number from 0 to 65535"
  elseif token and (#token < 16 or #token > 256 or token:find "%z") then
    return "a token must have 16 to 256 characters"
  end
end

---@param running kin.inspector.Session
---@param options kin.InspectorOptions
---@return boolean
local function fits(running, options)
  local port = options.port or 0
  return (port == 0 or running.server.url:find(":" .. math.floor(port) .. "/", 1, true) ~= nil)
    and (options.token or running.token) == running.token
    and (options.read_only or false) == running.read_only
end

---@param world kin.World
---@param options any
---@return kin.InspectorServer? server
---@return string? problem
local function serve(world, options)
  local monitor, is_world = native.monitor.get(world)
  local problem = not is_world and "expected an open world" or check_options(options)
  if problem then
    return nil, problem
  elseif monitor and monitor.session:stays_open() then
    return fits(monitor.session, options) and monitor.session.server or nil,
      "the world is being served already, with other options"
  end
  local found, listen = pcall(require, "kin.server")
  if not found then
    return nil,
      "the module kin.server is missing or cannot be loaded. kin builds it only where it finds CivetWeb and Jansson "
        .. "(Debian's libcivetweb-dev and libjansson-dev)\n"
        .. tostring(listen)
  end
  local listener, url = listen(options.port or 0, options.token)
  if not listener then
    return nil, url
  end
  return Session.new(world, listener, url, options).server
end

---Serves the inspector for a world, on the loopback address, until the server or the world is closed. `world:update`
---answers its requests. If the world is being served already, as when a script is reloaded, it returns that server. It
---raises an error if the port is in use, or if kin was built without its server.
---@param world kin.World
---@param options? kin.InspectorOptions
---@return kin.InspectorServer
function inspector.serve(world, options)
  local server, problem = serve(world, options == nil and {} or options)
  return server or error("inspector.serve: " .. problem, 2)
end

return inspector
