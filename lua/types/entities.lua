---@meta
-- Entities, refs and buffers.

---@class kin
local kin = {}

---@class kin.World
local World = {}

---Maps types, their names or field handles to values, as `world:set` takes them.
---@alias kin.Values table<kin.TypeLike|kin.Field, any>

---@class kin.SpawnOptions
---@field cluster? integer The cluster that the entities lie in. The default is 0.

---Makes an entity. All its values are stored, and then hooks run in the order of their types' declaration.
---@param values? kin.Values
---@param options? kin.SpawnOptions
---@return kin.Entity
function World:spawn(values, options) end

---Makes `n` entities. A numeric field or a single link may be given an array with a value for each.
---@param n integer
---@param values? kin.Values
---@param options? kin.SpawnOptions
---@return kin.Entity[]
function World:spawn_many(n, values, options) end

---Makes a function that spawns with no tables. It takes one argument for each field or link, and none for a tag.
---@param ... kin.Field|kin.TypeLike Field handles, links and tags.
---@return fun(...: any): kin.Entity
function World:spawner(...) end

---Destroys `e` and whatever its link rules take with it. Inside a hook they are dying at once, and dead before the
---outermost call returns.
---@param e kin.Entity
---@return boolean destroyed False if it was dead or dying already.
function World:destroy(e) end

---Whether `e` is alive. A dying entity still is.
---@param e kin.Entity
---@return boolean
function World:alive(e) end

---Whether `e` is alive (`"ok"`), dead (`"not_actual"`) or unloaded (`"not_loaded"`).
---@param e kin.Entity
---@return "ok"|"not_actual"|"not_loaded"
function World:status(e) end

---A field's value, or a type's: a ref, `true`, the object, the target or a view. It is nil if `e` lacks the type or
---is not alive.
---@param e kin.Entity
---@param what kin.TypeLike|kin.Field
---@return any
function World:get(e, what) end

---Writes a field or a type's value, adding the type with its defaults if it is absent. A component takes a table of
---some or all fields, or a ref; a buffer or a list takes an array; nil removes a single link. `e` must be alive.
---@param e kin.Entity
---@param what kin.TypeLike|kin.Field
---@param value any
function World:set(e, what, value) end

---As `set`, but without a value it leaves what is there, or adds the defaults. A single link needs a value, and
---so does an object that has no default.
---@param e kin.Entity
---@param what kin.TypeLike|kin.Field
---@param value? any
---@return any value What `get` would return.
function World:add(e, what, value) end

---Whether `e` is alive and has all these types.
---@param e kin.Entity
---@param type kin.TypeLike
---@param ... kin.TypeLike
---@return boolean
function World:has(e, type, ...) end

---Takes a type off `e`.
---@param e kin.Entity
---@param type kin.TypeLike
---@return boolean had
function World:remove(e, type) end

---Makes an entity with copies of everything that `e` has, and then the overrides. Links follow their `clone` rule,
---and a type's `copy_to` hook runs in place of its copying.
---@param e kin.Entity
---@param overrides? kin.Values
---@return kin.Entity
function World:clone(e, overrides) end

---As `clone`, but an entity that is gone gives a status. It is a `copy_to` hook's way to copy its target.
---@param e kin.Entity
---@param overrides? kin.Values
---@return kin.Status status
---@return kin.Entity? clone
function World:try_clone(e, overrides) end

---Copies everything that `e` has onto `other`, as `clone` would. `other` keeps the types that `e` lacks.
---@param e kin.Entity
---@param other kin.Entity
function World:copy_to(e, other) end

---The one entity that has a type. Any other count is an error.
---@param type kin.TypeLike
---@return kin.Entity e
---@return any value
function World:singleton(type) end

---How many entities are alive.
---@return integer
function World:count() end

---Where `e` is stored, or nil if it is not alive. Chunks and indices count from 1.
---@param e kin.Entity
---@return integer? chunk
---@return integer? index
---@return integer? cluster
function World:location(e) end

---All that `e` has, by the names of the types, as a plain table that `spawn` accepts; nil if it is not alive.
---@param e kin.Entity
---@return table<string, any>?
function World:dump(e) end

---A 32-bit form of an id, for packets. It has 6 bits of version, so it can name a newer entity after 64 reuses.
---@param e kin.Entity
---@return integer
function kin.compact(e) end

---The live entity that a result of `kin.compact` names, or nil.
---@param compact integer
---@return kin.Entity?
function World:expand(compact) end

---Reads and writes a component's fields in place, or those of one position in a buffer. It stays bound to its entity
---for as long as it is kept. Once the component, the entity or the world is gone, using it is an error.
---@class kin.Ref
---@field [string] any

---What a fixed array field reads as: its numbers in place, from 1 to `#array`. The index after that reads
---as nil, and any other is an error.
---@class kin.ArrayField
---@field [integer] number
---@operator len: integer

---A plain table with what a ref, an array field or a view holds now.
---@param ref kin.Ref|kin.ArrayField|kin.Buffer|kin.List
---@return table
function kin.copy(ref) end

---The view of an entity's buffer. It lasts as long as the entity: an absent buffer reads as empty, and adding makes
---it again. `buffer[i]` is a ref to that position, or nil past the end; assigning to it replaces the record.
---As the source of a store, a ref whose position has since been assigned gives the record that it had, so swaps work.
---@class kin.Buffer
---@field [integer] kin.Ref
---@operator len: integer
local Buffer = {}

---Appends a record. The fields that it lacks take their defaults.
---@param record table|kin.Ref
function Buffer:push(record) end

---Inserts a record at `i`, which may be one past the end.
---@param i integer
---@param record table|kin.Ref
function Buffer:insert(i, record) end

---Removes a record and keeps the order.
---@param i integer
---@return table record
function Buffer:remove_at(i) end

---Removes a record and moves the last one into the gap.
---@param i integer
---@return table record
function Buffer:remove_at_swap(i) end

---Removes all records. The empty buffer stays.
function Buffer:clear() end

---Makes room for `n` records in all.
---@param n integer
function Buffer:reserve(n) end

---Yields each position and a ref to it, up to the length at that moment.
---@return fun(): integer, kin.Ref
function Buffer:iter() end

---The records as plain tables.
---@return table[]
function Buffer:to_table() end
