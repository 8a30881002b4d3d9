---@meta
-- Queries.

---@class kin
local kin = {}

---@class kin.World
local World = {}

---A condition of a query. It belongs to no world until it is used.
---@class kin.Term

---Stands for an entity in a query. As a term it matches anything, and passes that entity.
---@class kin.Variable: kin.Term

---@alias kin.EntityOrVariable kin.Entity|kin.Variable

---The variable that stands for the row's entity.
---@type kin.Variable
kin.this = nil

---The entities that match some terms. A loop over a query visits an entity once if it matched when the loop began and
---still matches when its turn comes. Entities that begin to match during the loop are not visited.
---@class kin.Query
local Query = {}

---Makes a query. This is cheap enough to do every frame. A type given as a term matches the entities that have it, and
---passes what `get` returns to your function. With no terms it matches every entity.
---@param ... kin.TypeLike|kin.Term
---@return kin.Query
function World:query(...) end

---Matches as the type does, and passes its value read-only.
---@param type kin.TypeLike|kin.Term A type, `kin.optional` of one, or `kin.edge`.
---@return kin.Term
function kin.read(type) end

---Matches every entity, and passes the type's value, or nil if the entity lacks the type.
---@param type kin.TypeLike|kin.Term A type, `kin.read` of one, `kin.via` or `kin.up`.
---@return kin.Term
function kin.optional(type) end

---Matches if the target of a single link is alive and has the type, and passes the target's value read-only.
---@param link kin.TypeLike|kin.TypeLike[] A single link, or several to follow in turn.
---@param type kin.TypeLike
---@return kin.Term
function kin.via(link, type) end

---Matches if an ancestor along a single link has the type, and passes the nearest one's value read-only. An entity is
---never its own ancestor.
---@param link kin.TypeLike
---@param type kin.TypeLike
---@return kin.Term
function kin.up(link, type) end

---Makes a variable. A query has a row for each entity and each choice of live entities for its variables. Variables of
---one name are the same.
---@param name string
---@return kin.Variable
function kin.var(name) end

---Matches the entities that link to `x`, and passes the link's record. With no `x` it makes a row for each record.
---@param link kin.TypeLike A link type with fields.
---@param x? kin.EntityOrVariable
---@return kin.Term
function kin.edge(link, x) end

---Matches the entities that reach `x` by one or more links, over live entities.
---@param link kin.TypeLike
---@param x kin.EntityOrVariable
---@return kin.Term
function kin.reaches(link, x) end

---Matches the entity `x`.
---@param x kin.EntityOrVariable
---@return kin.Term
function kin.is(x) end

---Matches anything if `x` is alive and matches the terms, and passes what they pass, read-only.
---@param x kin.EntityOrVariable
---@param ... kin.TypeLike|kin.Term
---@return kin.Term
function kin.on(x, ...) end

---Matches the entities that have all these types, and passes nothing.
---@param ... kin.TypeLike
---@return kin.Term
function kin.all(...) end

---Matches the entities that match none of these types or terms. A variable that only one argument uses stands for
---some entity there, and makes no rows.
---@param ... kin.TypeLike|kin.Term
---@return kin.Term
function kin.none(...) end

---Matches the entities that match at least one of these types or terms, and passes nothing. Variables work as in
---`kin.none`.
---@param ... kin.TypeLike|kin.Term
---@return kin.Term
function kin.any(...) end

---Matches the entities that link to `x`.
---@param link kin.TypeLike
---@param x kin.EntityOrVariable
---@return kin.Term
function kin.target(link, x) end

---Matches the entities that have at least one target of a link type.
---@param link kin.TypeLike
---@return kin.Term
function kin.linked(link) end

---Matches the entities in cluster `n`.
---@param n integer
---@return kin.Term
function kin.cluster(n) end

---Matches the entities whose field has this value.
---@param field kin.Field An integer, boolean, entity, string or enum field of a component.
---@param value any
---@return kin.Term
function kin.where(field, value) end

---Keeps the matches that are new since this query's last walk, or that differ in one of these types or fields from what
---they were when that walk started. The types are not required.
---@param ... kin.TypeLike|kin.Field
---@return kin.Term
function kin.changed(...) end

---Calls `fn(e, values..., ...)` for each match. Any change is allowed meanwhile, and takes effect at once. This is
---the fast path: kin compiles `fn` where it can, with exactly the interpreter's results.
---@param fn fun(e: kin.Entity, ...: any)
---@param ... any
function Query:each(fn, ...) end

---Says how `each` would run `fn` with these arguments, without calling it.
---@param fn fun(e: kin.Entity, ...: any)
---@param ... any
---@return "vector"|"mixed"|"ffi"|"scalar"|"interpreted" path For "vector", this is the only result.
---@return integer? line The line of `fn` at which most entities leave the vector path.
---@return string? reason
---@return number? share The fraction of the entities that leave the vector path, from 0 to 1.
function Query:explain(fn, ...) end

---Returns an iterator for a `for` loop, which gives the values that `each` would pass. Unlike `each`, it allows `break`
---and yielding.
---@return fun(): kin.Entity, any, any, any, any, any, any, any, any
function Query:iter() end

---The values of one field or type in a run of matches, from 1 to `n`, bounds checked. Fields and objects can be
---written. It is valid until `each_chunk` returns.
---@class kin.Column
---@field [integer] any
---@operator len: integer
local Column = {}

---Returns the raw C array of a field of numbers, booleans or entities, on LuaJIT only. The array counts from 0, has no
---bounds checks, and is valid only for this run of matches.
---@return ffi.cdata*
function Column:pointer() end

---Calls `fn(n, ids, columns..., ...)` for each run of `n` adjacent matches. A component passes a column for each field,
---as in `pos.x[i]`; a tag passes `true`, and any other type one column. Structural changes, such as spawning,
---destroying, or adding or removing a type, are errors until the call returns.
---@param fn fun(n: integer, ids: kin.Column, ...: any)
---@param ... any
function Query:each_chunk(fn, ...) end

---Says in words how the rows would be found now, with a line for each step.
---@return string
function Query:plan() end

---Returns a new array of the entities that this query has visited and that no longer match its other terms, dead ones
---too. Each is reported once. The query needs a `kin.changed` term.
---@return kin.Entity[]
function Query:left() end

---Reports a change inside an object, or inside the value of an `any` field, to the queries whose `kin.changed` names
---it. Returns false if the entity lacks the type.
---@param e kin.Entity
---@param type kin.TypeLike|kin.Field
---@return boolean
function World:touch(e, type) end

---Counts the rows.
---@return integer
function Query:count() end

---Returns the first row's entity and values, or nil.
---@return kin.Entity? e
---@return any ...
function Query:first() end

---Returns the only row's entity and values. Raises an error if there are none or several.
---@return kin.Entity e
---@return any ...
function Query:single() end

---Returns a new array of the matching entities, each once.
---@return kin.Entity[]
function Query:ids() end

---Destroys all matches. They are all dying before the first hook runs.
---@return integer count
function Query:destroy() end

---Adds a type to all matches, as `world:add` does. An object is not copied, so they all share it.
---@param what kin.TypeLike|kin.Field
---@param value? any
---@return integer count
function Query:add(what, value) end

---Removes a type from all matches.
---@param type kin.TypeLike
---@return integer count How many had it.
function Query:remove(type) end
