#!lua flags=allow-oom
-- For each of one or more claims, gives up the lock or the place in line, and wakes whoever is first.
--
-- KEYS    for each claim: the lock; its line; when each place lapses; its readers
-- ARGV    the start of the wake-up channels' names ("" wakes nobody); then each claim's owner, or the lock's whole value
-- Result  1 if the owner held the lock, else 0. For several claims, a list of those, with nil for one that must be sent alone.
local channels = ARGV[1]
-- Bytes are compared, so that a release makes no new string.
local SPACE = 32

local function release(owner, lock, line, lapses, readers)
  -- With pcall, a key that now contains a hash or a list is simply not this owner's.
  local holder = redis.pcall('GET', lock)
  local held = 1
  if type(holder) == 'string' and string.find(holder, owner, 1, true) == 1 and (holder:byte(#owner + 1) or SPACE) == SPACE then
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
  -- An account that may not publish still releases, and the waiters find the free lock by polling.
  if first and channels ~= '' then
    redis.pcall('PUBLISH', channels .. string.match(first, '^.([^:]*)'), first)
  end
  return held
end

if #KEYS == 4 then return release(ARGV[2], KEYS[1], KEYS[2], KEYS[3], KEYS[4]) end

local results = {}
for claim = 1, #KEYS / 4 do
  local owner = ARGV[claim + 1]
  local succeeded, held = pcall(release, owner, unpack(KEYS, claim * 4 - 3, claim * 4))
  results[claim] = succeeded and held
end
return results
