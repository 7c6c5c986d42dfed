#!lua flags=allow-oom
-- Gives up an owner's lock or its place in line, and wakes whoever is first.
--
-- KEYS    the lock; its line; when each place lapses; its readers
-- ARGV    owner; start of the wake-up channels' names ("" wakes nobody)
-- Result  1 if the owner held the lock, else 0
local lock, line, lapses, readers = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local owner, channels = ARGV[1], ARGV[2]

local holder = redis.call('GET', lock)
local held = 1
if holder == owner then
  redis.call('DEL', lock)
elseif holder == 'shared' and redis.call('ZREM', readers, owner) == 1 then
  -- The lock lasts as long as its longest remaining reader. A time in the past deletes it.
  local lastEnd = redis.call('ZRANGE', readers, -1, -1, 'WITHSCORES')[2] or 1
  redis.call('PEXPIREAT', lock, lastEnd)
  redis.call('PEXPIREAT', readers, lastEnd)
  if redis.call('EXISTS', lock) == 1 then return held end
else
  held = 0
  if redis.call('ZREM', line, owner) == 0 then return held end
  redis.call('HDEL', lapses, owner)
end

local first = redis.call('ZRANGE', line, '0', '0')[1]
-- An account that may not publish still releases: waiters also ask again by themselves.
if first and channels ~= '' then
  redis.pcall('PUBLISH', channels .. string.match(first, '^.([^:]*)'), first)
end
return held
