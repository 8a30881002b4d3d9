local K = ...
local xy = K.xy

return {
  {
    name = "fall",
    idioms = "plain components of numbers",
    types = { vel = xy(), weight = { pull = "f64" } },
    row = function(r)
      return { vel = { x = 0, y = r(-9, 9) }, weight = { pull = r(50, 150) } }
    end,
    tiny = function()
      return { "vel", "weight" }, function(_, e, dt)
        e.vel.y = e.vel.y + dt * e.weight.pull
      end
    end,
    kin = function(_, T)
      return { T.vel, T.weight }, function(_, vel, weight, dt)
        vel.y = vel.y + dt * weight.pull
      end
    end,
  },
  {
    name = "drift",
    idioms = "plain components of numbers",
    types = { pos = xy(), vel = xy() },
    row = function(r)
      return { pos = { x = r(0, 900), y = r(0, 900) }, vel = { x = r(-9, 9), y = r(-9, 9) } }
    end,
    tiny = function()
      return { "pos", "vel" }, function(_, e, dt)
        e.pos.x = e.pos.x + dt * e.vel.x
        e.pos.y = e.pos.y + dt * e.vel.y
      end
    end,
    kin = function(_, T)
      return { T.pos, T.vel }, function(_, pos, vel, dt)
        pos.x = pos.x + dt * vel.x
        pos.y = pos.y + dt * vel.y
      end
    end,
  },
}
