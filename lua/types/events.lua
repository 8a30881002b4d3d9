---@meta
-- Events and resources.

---@class kin.World
local World = {}

---@class kin.Event

---@alias kin.EventLike kin.Event|string

---Gets each event that is sent after its making, once and in order. `#` gives how many are unread.
---@class kin.Receiver
---@operator len: integer
local Receiver = {}

---Declares an event. Declaring a name again returns the same handle, and unread events follow the fields by name.
---@param name string
---@param fields? kin.Fields
---@return kin.Event
function World:event(name, fields) end

---Gives the event to each of its receivers. Fields that are left out are unset.
---@param event kin.EventLike
---@param values? table<string, any>
function World:send(event, values) end

---Makes a receiver. With a name, which a script's body needs, the same one is returned each time.
---@param event kin.EventLike
---@param name? string
---@return kin.Receiver
function World:receiver(event, name) end

---Passes each unread event as a plain table. Those that are sent meanwhile wait for the next call.
---@param fn fun(event: table<string, any>)
---@return integer count
function Receiver:read_all(fn) end

---Drops the unread events, and takes no more.
function Receiver:close() end

---@class kin.ResourceOptions
---@field save? boolean Whether it goes into snapshots. If this is left out, a resource stays as it was.

---Keeps a value under a name; nil removes it.
---@param name string
---@param value any
---@param options? kin.ResourceOptions
function World:set_resource(name, value, options) end

---Returns a resource. If there is none yet, it stores and returns the default.
---@param name string
---@param default? any
---@param options? kin.ResourceOptions For the default.
---@return any
function World:resource(name, default, options) end
