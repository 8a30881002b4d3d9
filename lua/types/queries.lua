---@meta
-- Queries.

---@class kin
local kin = {}

---@class kin.World
local World = {}

---A condition of a query. It belongs to no world until it is used.
---@class kin.Term

---The entities that match some terms. An entity is visited once if it matched at the start of a walk and still does at
---its turn; newcomers are not visited.
---@class kin.Query
local Query = {}

---Makes a query, cheaply enough for every frame. A bare type matches the entities that have it, and passes what `get`
---returns. With no terms it matches every entity.
---@param ... kin.TypeLike|kin.Term
---@return kin.Query
function World:query(...) end

---Matches as the type does, and passes its value read-only.
---@param type kin.TypeLike|kin.Term A type, or `kin.optional` of one.
---@return kin.Term
function kin.read(type) end

---Matches anything, and passes the value or nil.
---@param type kin.TypeLike|kin.Term A type, or `kin.read` of one.
---@return kin.Term
function kin.optional(type) end

---Matches if the target of a single link is alive and has the type, and passes the target's value read-only.
---@param link kin.TypeLike
---@param type kin.TypeLike
---@return kin.Term
function kin.via(link, type) end

---Matches the entities that have all these types, and passes nothing.
---@param ... kin.TypeLike
---@return kin.Term
function kin.all(...) end

---Matches the entities that have none of these types.
---@param ... kin.TypeLike
---@return kin.Term
function kin.none(...) end

---Matches the entities that have at least one of these types, and passes nothing.
---@param ... kin.TypeLike
---@return kin.Term
function kin.any(...) end

---Matches the entities that link to `e`.
---@param link kin.TypeLike
---@param e kin.Entity
---@return kin.Term
function kin.target(link, e) end

---Matches the entities that have at least one target of a link type.
---@param link kin.TypeLike
---@return kin.Term
function kin.linked(link) end

---Matches the entities in cluster `n`.
---@param n integer
---@return kin.Term
function kin.cluster(n) end

---Calls `fn(e, values..., ...)` for each match. Any change is allowed meanwhile, and takes effect at once. This is
---the fast path: kin compiles `fn` where it can, with exactly the interpreter's results.
---@param fn fun(e: kin.Entity, ...: any)
---@param ... any
function Query:each(fn, ...) end

---Says how `each` would run `fn` with these arguments, without calling it.
---@param fn fun(e: kin.Entity, ...: any)
---@param ... any
---@return "vector"|"mixed"|"ffi"|"scalar"|"interpreted" path The other results are left out for "vector".
---@return integer? line At which most entities leave the vector path.
---@return string? reason
---@return number? share Of the entities that leave the vector path, from 0 to 1.
function Query:explain(fn, ...) end

---For a `for` loop over what `each` passes. It also allows `break` and yielding.
---@return fun(): kin.Entity, any, any, any, any, any, any, any, any
function Query:iter() end

---The values of one field or type in a run of matches, from 1 to `n`, bounds checked. Fields and objects can be
---written. It is valid until `each_chunk` returns.
---@class kin.Column
---@field [integer] any
---@operator len: integer
local Column = {}

---On LuaJIT, the raw array of a field of numbers, booleans or entities: 0-based, unchecked, and valid for this run.
---@return ffi.cdata*
function Column:pointer() end

---Calls `fn(n, ids, columns..., ...)` for each run of `n` adjacent matches. A component passes a column for each field,
---as in `pos.x[i]`; a tag passes `true`, and any other type one column. Structural changes are errors meanwhile.
---@param fn fun(n: integer, ids: kin.Column, ...: any)
---@param ... any
function Query:each_chunk(fn, ...) end

---How many entities match.
---@return integer
function Query:count() end

---The first match and its values, or nil.
---@return kin.Entity? e
---@return any ...
function Query:first() end

---The one match and its values. Any other count is an error.
---@return kin.Entity e
---@return any ...
function Query:single() end

---A new array of the matches.
---@return kin.Entity[]
function Query:ids() end

---Destroys all matches. They are all dying before the first hook runs.
---@return integer count
function Query:destroy() end

---Does `world:add` on all matches. An object is not copied, so they all share it.
---@param what kin.TypeLike|kin.Field
---@param value? any
---@return integer count
function Query:add(what, value) end

---Takes a type off all matches.
---@param type kin.TypeLike
---@return integer count How many had it.
function Query:remove(type) end
