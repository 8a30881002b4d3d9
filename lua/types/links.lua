---@meta
-- Links between entities.

---@class kin.World
local World = {}

---What the `try_` calls return. `"not_actual"` means dead or dying, and `"refused"` that a link rule forbids it.
---@alias kin.Status "ok"|"already_exists"|"not_exists"|"not_loaded"|"not_actual"|"refused"

---The rules that kin enforces for a link type. The table may also hold hooks. The holder is the entity that has the
---link, and the target is the entity that the link points at.
---@class kin.LinkOptions: kin.TypeOptions
---@field fields? table Declared as for a component, on one side only. A link and its inverse share one record.
---@field defaults? table The values of a new link's fields.
---@field inverse? kin.TypeLike The link type that kin keeps pointing back: this one, or one declared earlier or later.
---@field on_target_destroyed? "keep"|"unlink"|"destroy" The default is `"unlink"` with an inverse, else `"keep"`.
---@field owns? boolean The targets die with the holder.
---@field acyclic? boolean A link that would close a cycle is an error.
---@field ordered? boolean Removals from a list by its inverse or by `try_delete_item` keep the order.
---@field clone? "share"|"drop"|"deep" The default is `"share"`, or `"drop"` if the original might lose its target.
---@field max? integer A list refuses to hold more targets than this, counting unloaded ones.
---@field replace? boolean With `false`, a single link refuses any other target while its own is alive or unloaded.
---@field can_add? fun(e: kin.Entity, target: kin.Entity): any False or nil refuses a new link. It may only read.

---Declares a single link. Its value is the target's id.
---@param name string
---@param options? kin.LinkOptions
---@return kin.Type
function World:link(name, options) end

---Declares a list of distinct targets. Its value is a list view.
---@param name string
---@param options? kin.LinkOptions
---@return kin.Type
function World:links(name, options) end

---Sets a single link or adds to a list, and runs every hook. It writes `values` to the link's record before any hook
---runs, also if the link exists.
---@param e kin.Entity
---@param type kin.TypeLike
---@param target kin.Entity
---@param values? table|kin.Ref Some or all of the link's fields, or the ref of another link of this type.
---@return boolean new False also if `e` or the target is dead, or a rule refuses the link.
function World:relate(e, type, target, values) end

---Returns a ref to the record of a link, or nil if there is no such link. The type must have fields. The ref is bound
---to the pair: using it while they are not linked is an error.
---@param e kin.Entity
---@param type kin.TypeLike
---@param target? kin.Entity A single link needs none.
---@return kin.Ref?
function World:edge(e, type, target) end

---Iterates over the targets that `e` has now, in order, with a ref to each link's record if the type has fields. It
---skips those that are unlinked before their turn.
---@param e kin.Entity
---@param type kin.TypeLike
---@return fun(state: any): kin.Entity?, kin.Ref?
---@return any state
function World:edges(e, type) end

---Removes the link to `target`, and runs every hook. In a list, the last target fills the gap unless the type is
---`ordered`, and a list that becomes empty is removed from `e`.
---@param e kin.Entity
---@param type kin.TypeLike
---@param target kin.Entity
---@return boolean changed
function World:unrelate(e, type, target) end

---Returns whether `e` links to `target`.
---@param e kin.Entity
---@param type kin.TypeLike
---@param target kin.Entity
---@return boolean
function World:related(e, type, target) end

---Sets a single link. This call, `try_delete_link`, `try_add_item` and `try_delete_item` are for hooks that update the
---other side of a link themselves. They are safe on an entity that is gone. They skip the type's own hook for the link
---that they add or remove, so that two hooks do not call each other for ever.
---@param e kin.Entity
---@param type kin.TypeLike
---@param target kin.Entity
---@param cyclic? boolean Runs the type's own hook too.
---@return kin.Status
function World:try_add_link(e, type, target, cyclic) end

---Removes a single link, if it points at `target`.
---@param e kin.Entity
---@param type kin.TypeLike
---@param target kin.Entity
---@param cyclic? boolean Runs the type's own hook too.
---@return kin.Status
function World:try_delete_link(e, type, target, cyclic) end

---Adds `target` to a list of `e`, and adds the list first if `e` lacks it.
---@param e kin.Entity
---@param type kin.TypeLike
---@param target kin.Entity
---@param cyclic? boolean Runs the type's own hook too.
---@return kin.Status
function World:try_add_item(e, type, target, cyclic) end

---Removes `target` from a list of `e`. The last target fills the gap, unless the type is `ordered`. A list that becomes
---empty is removed from `e`.
---@param e kin.Entity
---@param type kin.TypeLike
---@param target kin.Entity
---@param cyclic? boolean Runs the type's own hook too.
---@return kin.Status
function World:try_delete_item(e, type, target, cyclic) end

---Destroys `e` and all that it reaches through a link type. Cycles are fine.
---@param e kin.Entity
---@param type kin.TypeLike
function World:deep_destroy(e, type) end

---Returns a new array of the entities that `e` links to.
---@param e kin.Entity
---@param type kin.TypeLike
---@return kin.Entity[]
function World:targets(e, type) end

---Returns a new array of the entities that link to `e`.
---@param e kin.Entity
---@param type kin.TypeLike
---@return kin.Entity[]
function World:sources(e, type) end

---Follows a link type from `e`, depth first, and returns a new array of the live entities that it reaches. Each appears
---once, and `e` is left out.
---@param e kin.Entity
---@param type kin.TypeLike
---@return kin.Entity[]
function World:walk(e, type) end

---Returns Graphviz text that draws the links of these types, or of all link types if none is given.
---@param ... kin.TypeLike
---@return string
function World:graph(...) end

---The view of an entity's list of links. It lasts as long as the entity: while the entity lacks the list, the view
---reads as empty, and adding a target adds the list again. `list[i]` is nil past the end. Adding, testing and
---swap-removing take constant time.
---@class kin.List
---@field [integer] kin.Entity
---@operator len: integer
local List = {}

---Returns the first target, or nil.
---@return kin.Entity?
function List:first() end

---Returns the last target, or nil.
---@return kin.Entity?
function List:last() end

---Returns an iterator over each index and target, as the list was at the call.
---@return fun(): integer, kin.Entity
function List:iter() end

---Copies the targets into a new array.
---@return kin.Entity[]
function List:to_table() end

---Returns how many targets fit before the list must grow.
---@return integer
function List:capacity() end

---Returns whether the list has no targets.
---@return boolean
function List:is_empty() end

---Returns whether the list's length equals its capacity.
---@return boolean
function List:is_full() end

---Returns whether `target` is in the list.
---@param target kin.Entity
---@return boolean
function List:contains(target) end

---Returns the index of `target`, or nil.
---@param target kin.Entity
---@return integer?
function List:index_of(target) end

---Appends the targets that are not in the list yet. It skips those that a rule refuses, and if the type's rules need
---live targets, those that are not alive.
---@param target kin.Entity
---@param ... kin.Entity
---@return boolean added Whether it added any.
function List:try_add(target, ...) end

---Appends the targets. A duplicate or a refused target is an error, and then none is added.
---@param target kin.Entity
---@param ... kin.Entity
function List:add(target, ...) end

---Appends the targets in an array, as `add` does.
---@param array kin.Entity[]
---@param from? integer The default is 1.
---@param count? integer The default is all the rest.
function List:add_all(array, from, count) end

---Removes `target` and keeps the order. If a view's methods empty a list, the entity keeps the empty list.
---@param target kin.Entity
---@return boolean removed
function List:try_remove(target) end

---Removes `target` and moves the last one into the gap.
---@param target kin.Entity
---@return boolean removed
function List:try_remove_swap(target) end

---Removes the target at `i` and keeps the order.
---@param i integer
---@return kin.Entity target
function List:remove_at(i) end

---Removes the target at `i` and moves the last one into the gap.
---@param i integer
---@return kin.Entity target
function List:remove_at_swap(i) end

---Removes the first target and keeps the order.
---@return kin.Entity? target Nil if the list was empty.
function List:remove_first() end

---Removes the first target and moves the last one into the gap.
---@return kin.Entity? target Nil if the list was empty.
function List:remove_first_swap() end

---Removes the last target.
---@return kin.Entity? target Nil if the list was empty.
function List:remove_last() end

---Removes all targets, first to last.
function List:clear() end

---Makes room for `extra` more targets.
---@param extra integer
function List:reserve(extra) end

---Sets the capacity, but never below the length.
---@param capacity integer
function List:resize(capacity) end

---Sorts the list, stably. It runs no hooks.
---@param less? fun(a: kin.Entity, b: kin.Entity): boolean The default is by id.
function List:sort(less) end
