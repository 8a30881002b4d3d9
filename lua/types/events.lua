---@meta
-- Events and resources.

---@class kin.World
local World = {}

---@class kin.Event

---@alias kin.EventLike kin.Event|string

---A receiver gets each event that is sent after the receiver was made, once and in order. `#` gives how many are
---unread.
---@class kin.Receiver
---@operator len: integer
local Receiver = {}

---Declares an event. Declaring a name again returns the same handle, and unread events migrate to the new fields by
---name.
---@param name string
---@param fields? kin.Fields
---@return kin.Event
function World:event(name, fields) end

---Sends an event to each of its receivers. Fields that are left out are unset.
---@param event kin.EventLike
---@param values? table<string, any>
function World:send(event, values) end

---Makes a receiver. Calls with the same name return the same receiver. In a script's body, a name is required.
---@param event kin.EventLike
---@param name? string
---@return kin.Receiver
function World:receiver(event, name) end

---Calls `fn` with each unread event, as a plain table. Events that are sent meanwhile wait for the next call.
---@param fn fun(event: table<string, any>)
---@return integer count
function Receiver:read_all(fn) end

---Closes the receiver: it drops its unread events, and gets no more.
function Receiver:close() end

---@class kin.ResourceOptions
---@field save? boolean Whether snapshots include the resource. If this is left out, the setting is unchanged.

---Stores a resource: a value that belongs to the world and not to an entity. A nil value removes it.
---@param name string
---@param value any
---@param options? kin.ResourceOptions
function World:set_resource(name, value, options) end

---Returns a resource. If there is none yet, it stores and returns the default.
---@param name string
---@param default? any
---@param options? kin.ResourceOptions Used when the default is stored.
---@return any
function World:resource(name, default, options) end
