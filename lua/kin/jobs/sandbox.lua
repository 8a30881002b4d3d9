-- The globals of a job: the standard library, read-only, so that nothing carries over from one job to the next.
-- The function is dumped and runs once in each worker's state, so it has no upvalues.

---@param kin table what a job may use of the module
---@return table globals
---@return table<string, any> standard each library and function, by its name
---@return table proxies an array of the tables that must stay empty, which also maps each to its name
return function(kin)
  local error, pairs, setmetatable, tostring, type = error, pairs, setmetatable, tostring, type

  local function set_of(words)
    local set = {}
    for word in words:gmatch("%S+") do
      set[word] = true
    end
    return set
  end

  -- These would reach the real globals.
  local withheld = set_of "_G getfenv module package require setfenv"
  local random = set_of "math.random math.randomseed"
  -- Portable code tests for what only some runtimes have.
  local optional = set_of [[
    bit bit32 getfenv jit loadstring newproxy rawlen setfenv utf8 warn coroutine.close coroutine.isyieldable
    math.cosh math.frexp math.ldexp math.log10 math.maxinteger math.mininteger math.pow math.sinh math.tanh
    math.tointeger math.type math.ult string.pack string.packsize string.unpack table.getn table.maxn table.move
    table.pack
  ]]

  local function refusal(name)
    if random[name] then
      return name
        .. " cannot be used in a job, since results would depend on the threads: draw the numbers"
        .. " beforehand, or hash the entity with a seed from `args`"
    elseif name == "require" then
      return "require cannot be used in a job: require the module outside the function, and keep it in a local"
    elseif withheld[name] or name:find("^kin%.") then
      return name .. " cannot be used in a job: call it on the main thread"
    end
    return ("the global '%s' cannot be used in a job: keep it in a local, or pass it in `args`"):format(name)
  end

  local standard, proxies = {}, {}

  local function protect(prefix, source, name)
    local members = {}
    for key, value in pairs(source) do
      if not withheld[prefix .. key] and not random[prefix .. key] then
        members[key] = type(value) == "table" and protect(key .. ".", value, key) or value
        standard[prefix .. key] = members[key]
      end
    end
    setmetatable(members, {
      __index = function(_, key)
        if not optional[prefix .. tostring(key)] then
          error(refusal(prefix .. tostring(key)), 2)
        end
      end,
    })
    local proxy = setmetatable({}, {
      __index = members,
      __newindex = function(_, key)
        local advice = "give results back through components, events, commands or a kin.array"
        error(("the global '%s%s' cannot be assigned in a job: %s"):format(prefix, tostring(key), advice), 2)
      end,
      __metatable = false,
    })
    proxies[#proxies + 1], proxies[proxy] = proxy, name
    return proxy, members
  end

  -- Programs often define one of these as another.
  rawset(math, "atan2", rawget(math, "atan2") or math.atan)
  local unpack = rawget(table, "unpack") or rawget(_G, "unpack")
  rawset(table, "unpack", unpack)
  rawset(_G, "unpack", unpack)
  getmetatable("").__metatable = false

  standard.kin = protect("kin.", kin, "kin")
  local globals, members = protect("", _G, "_G")
  members._G = globals
  return globals, standard, proxies
end
