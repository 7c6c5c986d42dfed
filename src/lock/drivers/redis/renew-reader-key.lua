#!lua flags=allow-oom
-- Renews one of a reader's two keys. On Redis Cluster it is run for the readers and then for the lock, because
-- while a slot is moving the two may be on different nodes. It never shortens a key's life.
--
-- KEYS    the lock, or its readers
-- ARGV    "lock" or "readers", to say which; owner; lease in ms
-- Result  1, or 0 if the owner does not hold the lock
local key = KEYS[1]
local which, owner, leaseMs = ARGV[1], ARGV[2], ARGV[3]

local time = redis.call('TIME')
local nowMs = time[1] * 1000 + math.floor(time[2] / 1000)
if which == 'readers' then
  redis.call('ZREMRANGEBYSCORE', key, '-inf', nowMs)
  if not redis.call('ZSCORE', key, owner) then return 0 end
  redis.call('ZADD', key, nowMs + leaseMs, owner)
elseif redis.pcall('GET', key) ~= 'shared' then
  return 0
end
redis.call('PEXPIREAT', key, nowMs + leaseMs, 'GT')
return 1
