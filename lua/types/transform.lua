---@meta
-- The types and C functions that `require("kin.transform").install` returns. lua/kin/transform.lua has the rest.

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
---@field Children kin.Type nil if the world had already declared Parent, but not Children
local T = {}

---Brings every LocalToWorld up to date now, as the system "local_to_world" does in `post_update`.
function T.update() end

---Computes the entity's position in the world from the current LocalTransforms. Returns nil if the entity has no
---LocalTransform, or is not alive.
---@param e kin.Entity
---@return number? x
---@return number y
---@return number z
function T.world_position(e) end

---Computes the entity's position, angle and scale in the world's XY plane, in the order that `love.graphics.draw`
---takes. Returns nil if the entity has no LocalTransform, or is not alive.
---@param e kin.Entity
---@return number? x
---@return number y
---@return number angle
---@return number sx
---@return number sy negative for a mirror image
function T.world_2d(e) end

---Converts a point from the entity's coordinates to the world's. Returns nil if the entity has no LocalTransform, or is
---not alive.
---@param e kin.Entity
---@param x number
---@param y number
---@param z number? default: 0
---@return number? x
---@return number y
---@return number z
function T.transform_point(e, x, y, z) end

---Converts a point from the world's coordinates to the entity's. Returns nil where `transform_point` does, and also if
---the transform cannot be inverted, as with a scale of 0.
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
---@param keep_world boolean? change the LocalTransform so that the entity does not move in the world
---@return boolean done false, with nothing changed, if either is not alive or no LocalTransform would keep it in place
function T.set_parent(e, parent, keep_world) end
