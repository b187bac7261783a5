-- Every operation of the store. KEYS[1] is the namespace's prefix, ARGV[1] the operation.
local prefix, call = KEYS[1], redis.call
local LINGER = tonumber(ARGV[2])
local TAG = 43 -- characters

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- Left to itself, Lua or Redis may write a large number with an exponent.
local function int(number) return string.format('%.0f', number) end

local function expiries(kind) return prefix .. kind .. ':expiries' end
local function holders(kind) return prefix .. kind .. ':holders' end

-- A record that may be absent. Its holder is '' if it has none.
local function find(kind, tag)
  local key = prefix .. kind .. ':' .. tag
  local got = call('HMGET', key, 'epoch', 'holder', 'expires', 'idle', 'deadline')
  local expires = tonumber(got[3])
  return {
    kind = kind, tag = tag, key = key, epoch = got[1], holder = got[2], expires = expires,
    idle = tonumber(got[4]), deadline = tonumber(got[5]), live = expires ~= nil and expires > now,
  }
end

-- An index outlives its last record and no more, so it goes even if nobody sweeps.
local function enter(key, score, member, ttl)
  call('ZADD', key, score, member)
  if call('PTTL', key) < ttl then call('PEXPIRE', key, int(ttl)) end
end

local function index(r)
  local ttl = r.expires + LINGER - now
  enter(expiries(r.kind), int(r.expires), r.tag .. r.holder, ttl)
  if r.holder ~= '' then enter(holders(r.kind), '0', r.holder .. r.tag, ttl) end
end

local function unindex(kind, tag, holder)
  call('ZREM', expiries(kind), tag .. holder)
  if holder ~= '' then call('ZREM', holders(kind), holder .. tag) end
end

local function delete(r)
  call('DEL', r.key)
  unindex(r.kind, r.tag, r.holder)
end

-- Redis expires records by itself, so an index entry may name one that is gone, or a successor.
local function delete_entry(kind, tag, holder)
  local r = find(kind, tag)
  if r.holder == holder then
    delete(r)
    return r.live
  end
  unindex(kind, tag, holder)
  return false
end

local function slide(r)
  r.expires = math.min(now + r.idle, r.deadline)
  -- First, because a full Redis refuses HSET only as a script's first write.
  call('PEXPIREAT', r.key, int(r.expires + LINGER))
  call('HSET', r.key, 'expires', int(r.expires))
  index(r)
end

local op = {}

function op.create(kind, tag, holder, body, idle, lifetime)
  local r = find(kind, tag)
  if r.live then return 0 end
  if r.epoch then delete(r) end
  r.holder, r.idle, r.deadline = holder, tonumber(idle), now + lifetime
  call('HSET', r.key, 'epoch', '1', 'holder', holder, 'body', body,
    'created', int(now), 'idle', idle, 'deadline', int(r.deadline))
  slide(r)
  return 1
end

function op.load(kind, tag, touch)
  local r = find(kind, tag)
  if not r.live then return false end
  if touch == 'slide' then slide(r) end
  return { now - call('HGET', r.key, 'created'), tonumber(r.epoch), call('HGETALL', r.key) }
end

function op.epochs(...)
  local names, epochs = { ... }, {}
  for i = 1, #names, 2 do
    local r = find(names[i], names[i + 1])
    epochs[#epochs + 1] = r.live and tonumber(r.epoch)
  end
  return epochs
end

function op.swap(kind, tag, epoch, holder, body)
  local r = find(kind, tag)
  if not r.live or r.epoch ~= epoch then return 0 end
  call('HSET', r.key, 'epoch', int(epoch + 1), 'holder', holder, 'body', body)
  unindex(kind, tag, r.holder)
  r.holder = holder
  index(r)
  return 1
end

function op.put(kind, tag, epoch, field, value)
  local r = find(kind, tag)
  if not r.live or r.epoch ~= epoch then return 0 end
  if value then call('HSET', r.key, 'f:' .. field, value) else call('HDEL', r.key, 'f:' .. field) end
  return 1
end

-- `when` is 'live', 'expired' or an epoch.
function op.remove(kind, tag, when)
  local r = find(kind, tag)
  if not r.epoch or (when ~= r.epoch and when ~= (r.live and 'live' or 'expired')) then return 0 end
  delete(r)
  return 1
end

function op.remove_held_by(kind, holder)
  local live = 0
  for _, member in ipairs(call('ZRANGEBYLEX', holders(kind), '[' .. holder, '(' .. holder .. '~')) do
    if delete_entry(kind, member:sub(TAG + 1), holder) then live = live + 1 end
  end
  return live
end

function op.sweep(max, batch, ...)
  local more = 0
  for _, kind in ipairs({ ... }) do
    local key = expiries(kind)
    local due = math.max(call('ZCOUNT', key, '-inf', '(' .. int(now - LINGER)), call('ZCARD', key) - max)
    local share = math.min(due, tonumber(batch))
    if share < due then more = 1 end
    if share > 0 then
      for _, member in ipairs(call('ZRANGE', key, '0', int(share - 1))) do
        delete_entry(kind, member:sub(1, TAG), member:sub(TAG + 1))
      end
    end
  end
  return more
end

return op[ARGV[1]](unpack(ARGV, 3))
