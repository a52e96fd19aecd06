-- Applies all of a call's charges, or none. Returns 0, or the place (from 1) of one that is over.
--
-- Each key is a hash: `used`, and for a rate a queue of entries from `head` up to `tail`.
-- Each has four arguments: amount, room (the limit less the amount), window and time to live.
-- Lua's numbers are floats, so sums stay decimal text here and only HINCRBY adds them.

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function arguments(index)
  local amount, room, window, ttl = unpack(ARGV, 4 * index - 3, 4 * index)
  return amount, room, tonumber(window), ttl
end

local function exceeds(a, b)
  return #a > #b or (#a == #b and a > b)
end

-- Takes back what has left the window.
local function slide(key, window)
  while true do
    local head = redis.call('HGET', key, 'head') or '0'
    local time, amount = unpack(redis.call('HMGET', key, 'time' .. head, 'amount' .. head))
    if not time or time + window > now then return end
    redis.call('HINCRBY', key, 'used', '-' .. amount)
    redis.call('HINCRBY', key, 'head', 1)
    redis.call('HDEL', key, 'time' .. head, 'amount' .. head)
  end
end

for index, key in ipairs(KEYS) do
  local _, room, window = arguments(index)
  if window > 0 then slide(key, window) end
  if exceeds(redis.call('HGET', key, 'used') or '0', room) then return index end
end

for index, key in ipairs(KEYS) do
  local amount, _, window, ttl = arguments(index)
  redis.call('HINCRBY', key, 'used', amount)
  if window > 0 then
    local tail = redis.call('HINCRBY', key, 'tail', 1) - 1
    redis.call('HSET', key, 'time' .. tail, now, 'amount' .. tail, amount)
  end
  if redis.call('PTTL', key) < tonumber(ttl) then redis.call('PEXPIRE', key, ttl) end
end
return 0
