---@meta
-- Worlds and types.

---What `require "kin"` returns.
---@class kin
---@field version string The release, such as "0.2.0".
local kin = {}

---An entity's id: a whole number from 1 to below 2^46. It works as a table key, and never names a newer entity.
---@alias kin.Entity integer

---A type's handle. Index it with a field's name, as in `Position.x`, for that field's handle.
---@class kin.Type
---@field [string] kin.Field

---One field of one type, for `world:get`, `world:set` and `world:spawner`.
---@class kin.Field

---A type's handle or its name. Every function that takes a type accepts both.
---@alias kin.TypeLike kin.Type|string

---@alias kin.Kind "component"|"tag"|"object"|"buffer"|"link"|"links"

---Maps each field's name to its type: `f32 f64 i8 i16 i32 i64 u8 u16 u32 bool entity string any`, or a fixed array of
---numbers such as `"f32[16]"`, or an enum: a list of 1 to 256 names such as `{ "idle", "walk" }`. Unset fields are 0,
---false, `""`, an enum's first name, or nil (`entity` and `any`). A list of pairs, such as
---`{ { "r", "f32" }, { "g", "f32" } }`, also gives the fields' order in C.
---@alias kin.Fields table<string, string|string[]>|[string, string|string[]][]

---Why an `on_delete` hook runs. `"destroyed"` means that the entity that has the type is being destroyed.
---@alias kin.Reason "removed"|"replaced"|"destroyed"|"target_destroyed"|"closed"

---@class kin.WorldOptions
---@field threads? integer How many threads run jobs, counting the caller's. By default, one for each usable core.
---@field memory_limit? integer The most bytes that the world's storage may take.
---@field compile? boolean `false` turns off the fast paths of `each`.
---@field seed? integer The seed of `world:random`. The default is 0.
---@field on_error? fun(message: any) Receives the errors of systems, which are otherwise raised.
---@field on_warning? fun(message: string) Is called once for each probable mistake, such as a misspelt phase.
---@field time_limit? number The seconds after which a script's body, a `once` block, a system or a job is stopped.
---@field read? fun(path: string): string?, string? Supplies the text of scripts, in place of the file system.

---Functions that kin calls when an entity gains or loses a type, or is loaded or unloaded. Hooks may change anything,
---and cannot yield. If one raises, the operation and its other hooks finish, and then the first error reaches the
---caller. For a link type they run once for each target, which is their `value`.
---@class kin.Hooks
---@field on_add? fun(e: kin.Entity, value: any) Runs after the entity has gained the type, or a target.
---@field on_delete? fun(e: kin.Entity, value: any, reason: kin.Reason) Runs when `e` loses the type, or a target.
---@field on_load? fun(e: kin.Entity, value: any) Runs when the entity is loaded from a snapshot.
---@field on_unload? fun(e: kin.Entity, value: any) Runs before the entity is unloaded.
---@field before_destroy? fun(e: kin.Entity, cause: kin.Entity?, link: string?) Runs before a cascade is chosen.

---@class kin.TypeOptions: kin.Hooks
---@field defaults? any Some or all fields of a component or of a buffer's records, or an object's value.
---@field copy_to? fun(e: kin.Entity, other: kin.Entity, value: any) Runs in place of the copying in a clone.
---@field methods? table For a component: functions that its refs get as methods, and arithmetic metamethods.
---@field label? string For a component: the string field that names its entity in errors, graphs and `inspect`.
---@field hides? boolean|kin.TypeLike[] For a tag: queries skip its holders, and what those reach by these link types.
---@field guid? string Names the type in snapshots, so that it can be renamed.
---@field version? integer Data of another version goes through `migrate`. The default is 0.
---@field migrate? fun(old: any, old_version: integer): any Maps an old record, or an object's old value, to the new.
---@field save? boolean `false` leaves the type out of snapshots.
---@field encode? fun(value: any, field: string, version: integer): any Makes an `object` or `any` value plain data.
---@field decode? fun(data: any, field: string, version: integer): any Undoes `encode`; `version` is the saved one.

---@class kin.Description
---@field name string
---@field kind kin.Kind
---@field fields table<string, string|string[]> The types of its fields, or of those of its links, by name.
---@field inverse? string The name of a link type's other side.
---@field max? integer The most targets that a list may hold.
---@field replace? false For a single link that refuses to change its target.
---@field prefab? true For a tag that is a prefab.
---@field extends? string The name of the prefab that it extends.
---@field label? string The name of a component's label field.
---@field hides? true|string[] As a tag declared it.

---Entities, and the types that they can hold. Worlds are independent of each other.
---@class kin.World
local World = {}

---Makes a world. Once nothing refers to the world or to its handles, queries and refs, it is garbage-collected, and no
---hooks run.
---@param options? kin.WorldOptions
---@return kin.World
function kin.world(options) end

---Runs the `on_delete` hooks with the reason `"closed"` and frees the world. Any later use is an error, but closing it
---again does nothing. Calling it is an error inside a hook, a system or `each`. On Lua 5.4 `<close>` calls it too.
function World:close() end

---Declares a component: typed fields, read and written through a ref. Declaring a name again returns the same handle
---and replaces its fields and options; the data migrates by field name.
---@param name string
---@param fields kin.Fields
---@param options? kin.TypeOptions
---@return kin.Type
function World:component(name, fields, options) end

---Declares a tag, which holds nothing. Its value is `true`.
---@param name string
---@param options? kin.TypeOptions
---@return kin.Type
function World:tag(name, options) end

---Declares a type that holds any Lua value but nil. `clone`, `spawn_many` and `defaults` deep-copy tables, except
---those with a metatable that `world:class` has not declared, which are shared.
---@param name string
---@param options? kin.TypeOptions
---@return kin.Type
function World:object(name, options) end

---Declares a buffer: a list of records, read and changed through a view.
---@param name string
---@param fields kin.Fields
---@param options? kin.TypeOptions
---@return kin.Type
function World:buffer(name, fields, options) end

---Makes the tables with this metatable count as plain data: they are saved under the class's name, and `clone`,
---`spawn_many`, `defaults` and prefabs copy them. Declaring the name again gives the new metatable to the instances
---that the world holds.
---@param name string
---@param metatable table
function World:class(name, metatable) end

---Adds further hooks to a type. They run after the type's own hooks, and stay when the type is declared again.
---@param type kin.TypeLike
---@param hooks kin.Hooks
---@return fun(): boolean remove Removes the hooks, and returns whether they were still there.
function World:observe(type, hooks) end

---Finds the type of that name. Returns nil if there is none.
---@param name kin.TypeLike
---@return kin.Type?
function World:type(name) end

---Lists all types, in the order of their declaration.
---@return kin.Type[]
function World:types() end

---Returns a type's name, kind and fields.
---@param type kin.TypeLike
---@return kin.Description
function World:describe(type) end

---Checks the invariants of storage, indexes and inverse links.
---@return true? ok
---@return string? broken The first invariant that does not hold.
function World:validate() end
