-- Transform hierarchies. The helpers that take a ref are plain Lua, so that the fast paths of `each` can inline them.
require((...):match("^(.*)%.transform$"))
local native = require "kin.native"

local sin, cos, sqrt, type = math.sin, math.cos, math.sqrt, type
local look_rotation = native.transform.look_at

---@class kin.transform
local transform = {}

---The types and helpers that `install` returns.
---@class kin.Transforms
local helpers = {}

---Checks a helper's arguments, and raises at its caller's line. A ref of the wrong type raises when it is read.
---@param call string
---@param t any
---@param number any
local function check(call, t, number)
  local kind = type(t)
  if kind == "nil" or kind == "number" or kind == "string" or kind == "boolean" or kind == "function" then
    error(call .. ": expected a LocalTransform, as from world:get(e, T.LocalTransform), got " .. tostring(t), 3)
  elseif type(number) ~= "number" then
    error(call .. ": expected a number, got " .. type(number), 3)
  end
end

---Moves the transform along its parent's axes.
---@param t kin.LocalTransform
---@param x number
---@param y number
---@param z number? default: 0
function helpers.translate(t, x, y, z)
  z = z or 0
  check("T.translate", t, x)
  check("T.translate", t, y)
  check("T.translate", t, z)
  t.x, t.y, t.z = t.x + x, t.y + y, t.z + z
end

---Multiplies the rotation by a quaternion from the right. Normalising keeps rounding errors from adding up.
---@param t kin.LocalTransform
---@param i number
---@param j number
---@param k number
---@param r number
local function turn(t, i, j, k, r)
  local x, y, z, w = t.qx, t.qy, t.qz, t.qw
  local length = sqrt(x * x + y * y + z * z + w * w)
  if length == 0 then
    w, length = 1.0, 1.0
  end
  t.qx = (w * i + x * r + y * k - z * j) / length
  t.qy = (w * j + y * r + z * i - x * k) / length
  t.qz = (w * k + z * r + x * j - y * i) / length
  t.qw = (w * r - x * i - y * j - z * k) / length
end

---Turns the transform about its own X axis.
---@param t kin.LocalTransform
---@param angle number in radians
function helpers.rotate_x(t, angle)
  check("T.rotate_x", t, angle)
  turn(t, sin(angle / 2), 0.0, 0.0, cos(angle / 2))
end

---Turns the transform about its own Y axis.
---@param t kin.LocalTransform
---@param angle number in radians
function helpers.rotate_y(t, angle)
  check("T.rotate_y", t, angle)
  turn(t, 0.0, sin(angle / 2), 0.0, cos(angle / 2))
end

---Turns the transform about its own Z axis.
---@param t kin.LocalTransform
---@param angle number in radians
function helpers.rotate_z(t, angle)
  check("T.rotate_z", t, angle)
  turn(t, 0.0, 0.0, sin(angle / 2), cos(angle / 2))
end

---Replaces the rotation with one about Z, which is the only axis of rotation in 2D.
---@param t kin.LocalTransform
---@param angle number in radians
function helpers.set_angle(t, angle)
  check("T.set_angle", t, angle)
  t.qx, t.qy, t.qz, t.qw = 0.0, 0.0, sin(angle / 2), cos(angle / 2)
end

---Turns +Z towards a point of the parent's space, and +Y as near to `up` as it can.
---@param t kin.LocalTransform
---@param x number
---@param y number
---@param z number
---@param up_x number? default: (0, 1, 0)
---@param up_y number?
---@param up_z number?
---@return boolean turned false if the transform is already at that point
function helpers.look_at(t, x, y, z, up_x, up_y, up_z)
  check("T.look_at", t, x)
  local qx, qy, qz, qw = look_rotation(t.x, t.y, t.z, x, y, z, up_x, up_y, up_z)
  if not qx then
    return false
  end
  t.qx, t.qy, t.qz, t.qw = qx, qy, qz, qw
  return true
end

---Declares the transform types that the world lacks, and the system "local_to_world". Any script may call it.
---@param world kin.World
---@return kin.Transforms
function transform.install(world)
  local installed = native.transform.install(world)
  for name, helper in pairs(helpers) do
    installed[name] = helper
  end
  return installed
end

-- Some builds of LuaJIT miscompile a traced `pairs`.
local jit = package.loaded.jit
if jit then
  jit.off(transform.install)
end
native.hide_frames(transform.install)

return transform
