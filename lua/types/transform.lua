---@meta
-- The native half of what `require("kin.transform").install` returns.

---A ref to a LocalTransform: translation x rotation x scale, relative to the parent.
---@class kin.LocalTransform
---@field x number
---@field y number
---@field z number
---@field qx number
---@field qy number
---@field qz number
---@field qw number
---@field scale number

---@class kin.Transforms
---@field LocalTransform kin.Type `x y z`, the quaternion `qx qy qz qw`, and a uniform `scale`
---@field PostTransformMatrix kin.Type `m`, 16 numbers column by column: non-uniform scale and shear
---@field LocalToWorld kin.Type `m`, which the system writes; the translation is in `m[13]`, `m[14]` and `m[15]`
---@field Parent kin.Type
---@field Children kin.Type nil if the world's own Parent came without Children
local T = {}

---Brings every LocalToWorld up to date now, as the system "local_to_world" does in `post_update`.
function T.update() end

---Where the entity is in the world, by the current LocalTransforms. Nil if it has none, or is not alive.
---@param e kin.Entity
---@return number? x
---@return number y
---@return number z
function T.world_position(e) end

---The entity's world pose as seen along Z, in the order that `love.graphics.draw` takes. Nil as for `world_position`.
---@param e kin.Entity
---@return number? x
---@return number y
---@return number angle
---@return number sx
---@return number sy negative for a mirror image
function T.world_2d(e) end

---Takes a point from the entity's space to the world's. Nil as for `world_position`.
---@param e kin.Entity
---@param x number
---@param y number
---@param z number? default: 0
---@return number? x
---@return number y
---@return number z
function T.transform_point(e, x, y, z) end

---Takes a point from the world's space to the entity's. Nil also if there is no inverse, as under a scale of 0.
---@param e kin.Entity
---@param x number
---@param y number
---@param z number? default: 0
---@return number? x
---@return number y
---@return number z
function T.inverse_transform_point(e, x, y, z) end

---Sets the entity's Parent, or removes it. A cycle is an error that shows the path.
---@param e kin.Entity
---@param parent kin.Entity?
---@param keep_world boolean? change the local pose so that the entity stays as it is in the world
---@return boolean done false, with nothing changed, if either is not alive or no local pose would keep it in place
function T.set_parent(e, parent, keep_world) end
