-- The globals of a job: the standard library, read-only, so that nothing carries over from one job to the next.
-- The function below is copied to each worker as bytecode and runs once there, so it must have no upvalues.

---@param kin table the functions of the kin module that a job may use
---@param ordered_next function
---@param survey string the names of the standard library, each after a +, - or !, from kin.jobs
---@param originals table<string, any>? the values of those names, if the worker borrows the program's own state
---@return table globals
---@return table<string, any> standard each library and function, by its name
---@return table proxies lists the empty read-only tables that front the globals and libraries; maps each to its name
return function(kin, ordered_next, survey, originals)
  local base = originals or _G
  local error, pairs, setmetatable, tostring, type = base.error, base.pairs, base.setmetatable, base.tostring, base.type

  local function set_of(words)
    local set = {}
    for word in words:gmatch("%S+") do
      set[word] = true
    end
    return set
  end

  -- These names would give a job access to the real globals.
  local withheld = set_of "_G getfenv module package require setfenv"
  local random = set_of "math.random math.randomseed"
  -- Reading these names gives nil instead of an error, because portable code tests whether they exist.
  local optional = set_of "bit32 getfenv setfenv"
  local replaced = {}

  local function refusal(name)
    if random[name] then
      return name
        .. " cannot be used in a job, since results would depend on the threads: draw the numbers"
        .. " beforehand, or hash the entity with a seed from `args`"
    elseif replaced[name] then
      return name .. " cannot be used in a job, since the program has replaced it"
    elseif name == "require" then
      return "require cannot be used in a job: require the module outside the function, and keep it in a local"
    elseif withheld[name] or name:find("^kin%.") then
      return name .. " cannot be used in a job: call it on the main thread"
    end
    return ("the global '%s' cannot be used in a job: keep it in a local, or pass it in `args`"):format(name)
  end

  local standard, proxies = {}, {}

  local function protect(prefix, members, name)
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
    return proxy
  end

  local function split(name)
    return name:match("^(%w+)%."), name:match("[^.]+$")
  end

  -- `standard` also gets the functions that the program has removed, since a job's upvalue may still hold one.
  local libraries, granted = {}, {}
  for sign, name in survey:gmatch("(%S)(%S+)") do
    local library, key = split(name)
    if originals then
      standard[name] = originals[name]
    else
      standard[name] = (library and (_G[library] or {}) or _G)[key]
    end
    if library then
      libraries[library] = libraries[library] or {}
    end
    granted[name], replaced[name], optional[name] = sign == "+", sign == "!", sign ~= "!" and not random[name]
  end

  -- Programs often define these aliases where the runtime lacks them.
  for alias, name in pairs { ["math.atan2"] = "math.atan", ["table.unpack"] = "unpack", unpack = "table.unpack" } do
    if standard[alias] == nil then
      standard[alias], granted[alias] = standard[name], granted[name]
    end
  end

  -- A job's `pairs` swaps the standard step function for `ordered_next`. On LuaJIT that step function is not the global
  -- `next`, so both are recognised. Any other step function comes from a __pairs metamethod, and is kept.
  local plain_next, table_next = standard.next, pairs {}
  standard.next = ordered_next
  function standard.pairs(subject)
    if type(subject) ~= "table" and type(subject) ~= "userdata" then
      error(("bad argument #1 to 'pairs' (table expected, got %s)"):format(type(subject)), 2)
    end
    local step, state, first = pairs(subject)
    return (step == plain_next or step == table_next) and ordered_next or step, state, first
  end
  standard["table.foreach"] = standard["table.foreach"]
    and function(subject, visit)
      for key, value in ordered_next, subject do
        local result = visit(key, value)
        if result ~= nil then
          return result
        end
      end
    end

  local members, methods = {}, {}
  for name, is_granted in pairs(granted) do
    local library, key = split(name)
    if is_granted and not random[name] then
      (library and libraries[library] or members)[key] = standard[name]
    end
  end
  for key, value in pairs(libraries.string) do
    methods[key] = value
  end
  for library, functions in pairs(libraries) do
    standard[library] = standard[library] and protect(library .. ".", functions, library)
    members[library] = granted[library] and standard[library] or nil
  end
  for key, value in pairs(kin) do
    standard["kin." .. key] = value
  end
  standard.kin = protect("kin.", kin, "kin")

  -- String methods also lead to the string library, so they are restricted too. If the program has removed the global
  -- `string`, the methods stay as they are.
  if not originals then
    local metatable = getmetatable("")
    metatable.__index = granted.string and methods or metatable.__index
    metatable.__metatable = false
  end

  local globals = protect("", members, "_G")
  members._G = globals
  return globals, standard, proxies
end
