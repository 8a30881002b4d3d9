---@meta
-- Entities, refs and buffers.

---@class kin
local kin = {}

---@class kin.World
local World = {}

---Maps types, their names or field handles to values, as `world:set` takes them.
---@alias kin.Values table<kin.TypeLike|kin.Field, any>

---@class kin.SpawnOptions
---@field cluster? integer The group in which the entities are saved and unloaded together. The default is 0.

---Makes an entity. All its values are stored, and then hooks run in the order of their types' declaration. In place of
---a link's target, a table with no `[1]` is the values of another new entity.
---@param values? kin.Values
---@param options? kin.SpawnOptions
---@return kin.Entity
function World:spawn(values, options) end

---Makes `n` entities. A numeric field or a single link may be given an array with a value for each entity.
---@param n integer
---@param values? kin.Values
---@param options? kin.SpawnOptions
---@return kin.Entity[]
function World:spawn_many(n, values, options) end

---Makes a function that spawns an entity from plain arguments, so that no table is needed. That function takes one
---argument for each field or link, and none for a tag.
---@param ... kin.Field|kin.TypeLike Field handles, links and tags.
---@return fun(...: any): kin.Entity
function World:spawner(...) end

---Destroys `e`, and the entities that link rules destroy along with it. Inside a hook, they are marked as dying at
---once, and are dead before the outermost call returns.
---@param e kin.Entity
---@return boolean destroyed False if it was dead or dying already.
function World:destroy(e) end

---Returns whether `e` is alive. An entity that is dying (its destruction has begun but not ended) counts as alive.
---@param e kin.Entity
---@return boolean
function World:alive(e) end

---Returns whether `e` is alive (`"ok"`), dead (`"not_actual"`) or unloaded (`"not_loaded"`).
---@param e kin.Entity
---@return "ok"|"not_actual"|"not_loaded"
function World:status(e) end

---Reads a field or a type of `e`. A component gives a ref, a tag `true`, an object its value, a single link its target,
---and a buffer or a list a view. Returns nil if `e` lacks the type or is not alive.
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

---Adds a type to `e`. With a value, it works as `set` does. Without one, it keeps the present value, or adds the
---defaults if `e` lacks the type. A single link needs a value, and so does an object that has no default.
---@param e kin.Entity
---@param what kin.TypeLike|kin.Field
---@param value? any
---@return any value What `get` would return.
function World:add(e, what, value) end

---Returns whether `e` is alive and has all these types.
---@param e kin.Entity
---@param type kin.TypeLike
---@param ... kin.TypeLike
---@return boolean
function World:has(e, type, ...) end

---Removes a type from `e`, and returns whether `e` had it.
---@param e kin.Entity
---@param type kin.TypeLike
---@return boolean had
function World:remove(e, type) end

---Makes an entity with copies of everything that `e` has, and then applies the overrides. Links follow their `clone`
---rule, and a type's `copy_to` hook runs in place of its copying.
---@param e kin.Entity
---@param overrides? kin.Values
---@return kin.Entity
function World:clone(e, overrides) end

---Clones `e` as `clone` does, but returns a status instead of raising an error if `e` is gone. A `copy_to` hook can use
---it to copy a link's target.
---@param e kin.Entity
---@param overrides? kin.Values
---@return kin.Status status
---@return kin.Entity? clone
function World:try_clone(e, overrides) end

---Copies everything that `e` has onto `other`, as `clone` would. `other` keeps the types that `e` lacks.
---@param e kin.Entity
---@param other kin.Entity
function World:copy_to(e, other) end

---Finds the only entity that has a type, and returns it with its value. Raises an error if there are none or several.
---@param type kin.TypeLike
---@return kin.Entity e
---@return any value
function World:singleton(type) end

---Returns the first entity in query order whose field has this value, or nil. The first search of a string field makes
---an index, after which a search takes constant time. Other fields are scanned. With only a string, it returns the
---first entity that has that label.
---@param field kin.Field|string An integer, boolean, entity, string or enum field of a component, or a label.
---@param value? any
---@return kin.Entity?
function World:find(field, value) end

---Counts the entities that are alive.
---@return integer
function World:count() end

---Returns where `e` is stored, or nil if it is not alive. Chunks and indices count from 1.
---@param e kin.Entity
---@return integer? chunk
---@return integer? index
---@return integer? cluster
function World:location(e) end

---Copies everything that `e` has into a plain table, keyed by type name, that `spawn` accepts. Returns nil if `e` is
---not alive.
---@param e kin.Entity
---@return table<string, any>?
function World:dump(e) end

---Packs an id into 32 bits, for network packets. The result keeps only 6 bits of the id's version, so it can name a
---newer entity once the same storage slot has been reused 64 times.
---@param e kin.Entity
---@return integer
function kin.compact(e) end

---Turns a result of `kin.compact` back into an id. Returns nil if it names no live entity.
---@param compact integer
---@return kin.Entity?
function World:expand(compact) end

---A ref reads and writes a component's fields in place, or those of one position in a buffer. It stays bound to its
---entity for as long as it is kept. Once the component, the entity or the world is gone, using it is an error.
---@class kin.Ref
---@field [string] any

---The view of a fixed array field. It reads and writes the numbers in place, from 1 to `#array`. The index after that
---reads as nil, and any other is an error.
---@class kin.ArrayField
---@field [integer] number
---@operator len: integer

---Copies the present contents of a ref, an array field or a view into a plain table.
---@param ref kin.Ref|kin.ArrayField|kin.Buffer|kin.List
---@return table
function kin.copy(ref) end

---The view of an entity's buffer. It lasts as long as the entity: while the entity lacks the buffer, the view reads as
---empty, and adding a record adds the buffer again. `buffer[i]` is a ref to that position, or nil past the end;
---assigning to it replaces the record. If you store a ref after its position has been overwritten, the record from
---before the overwrite is stored, so `b[1], b[2] = b[2], b[1]` swaps.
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

---Exchanges the records at two positions.
---@param i integer
---@param j integer
function Buffer:swap(i, j) end

---Sorts the records, and keeps the order of equal ones. If `less` raises, nothing has moved.
---@param less fun(a: kin.Ref, b: kin.Ref): boolean Gets read-only refs, and returns whether `a` belongs before `b`.
function Buffer:sort(less) end

---Removes all records. The entity keeps the empty buffer.
function Buffer:clear() end

---Makes room for `n` records in all.
---@param n integer
function Buffer:reserve(n) end

---Returns an iterator over each position and a ref to it, up to the buffer's length at that moment.
---@return fun(): integer, kin.Ref
function Buffer:iter() end

---Copies the records into an array of plain tables.
---@return table[]
function Buffer:to_table() end
