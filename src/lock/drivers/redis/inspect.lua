#!lua flags=no-writes
-- Lists who holds a lock, and counts who waits for it.
--
-- KEYS    the lock; its line; when each place lapses; its readers
-- Result  {the key's type, the number of waiters, {{what is stored for a holder, ms left or -1}, ...}}
local lock, _, lapses, readers = unpack(KEYS)

local time = redis.call('TIME')
local nowMs = time[1] * 1000 + math.floor(time[2] / 1000)
local waiters, holders = 0, {}
local places = redis.call('HGETALL', lapses)
for i = 2, #places, 2 do
  if tonumber(places[i]) > nowMs then waiters = waiters + 1 end
end

local keyType = redis.call('TYPE', lock).ok
local value = keyType == 'string' and redis.call('GET', lock)
local ends = value == 'shared' and redis.call('ZRANGE', readers, nowMs + 1, '+inf', 'BYSCORE', 'WITHSCORES') or {}
for i = 1, #ends, 2 do holders[#holders + 1] = { ends[i], ends[i + 1] - nowMs } end
if value and #holders == 0 then holders[1] = { value, redis.call('PTTL', lock) } end
return { keyType, waiters, holders }
