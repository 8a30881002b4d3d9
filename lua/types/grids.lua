---@meta
-- Grids.

---@class kin.World
local World = {}

---@class kin.GridOptions
---@field x kin.Field A number in a component.
---@field y kin.Field
---@field z? kin.Field Makes a grid of three dimensions, whose calls take a `z` after each `y`.
---@field cell number The width of a cell. Searches are fastest if it is about their radius.
---@field query? table|kin.Query Further terms that an entity must match.
---@field phase? string That of the system that updates the grid. The default is "pre_update".
---@field before? string|string[] The systems that the grid's runs before.
---@field after? string|string[] The systems that the grid's runs after.

---Finds the entities near a point, by where they were when it was last updated.
---@class kin.Grid
local Grid = {}

---Declares a grid, and a system of the same name that updates it. Without `options`, returns the grid of that name.
---@param name string
---@param options? kin.GridOptions
---@return kin.Grid
function World:grid(name, options) end

---Notes where the matches are now, as the grid's system does.
function Grid:update() end

---Starts a loop over the entities at most `radius` away, each with its squared distance.
---@param x number
---@param y number
---@param radius number
---@return fun(state: any): kin.Entity, number
---@return any state
---@overload fun(self: kin.Grid, x: number, y: number, z: number, radius: number): (fun(): kin.Entity, number), any
function Grid:near(x, y, radius) end

---Returns the nearest entity at most `radius` away that is not `except`, or nil.
---@param x number
---@param y number
---@param radius number
---@param except? kin.Entity
---@return kin.Entity?
---@return number squared_distance
---@overload fun(self: kin.Grid, x: number, y: number, z: number, radius: number, except?: integer): kin.Entity?, number
function Grid:nearest(x, y, radius, except) end

---Starts a loop over the entities in the box between two opposite corners, edges included.
---@param x1 number
---@param y1 number
---@param x2 number
---@param y2 number
---@return fun(state: any): kin.Entity
---@return any state
---@overload fun(self, x1: number, y1: number, z1: number, x2: number, y2: number, z2: number): (fun(): kin.Entity), any
function Grid:within(x1, y1, x2, y2) end
