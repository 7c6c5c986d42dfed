#!lua flags=allow-oom
-- Starts a holder's lease anew. It never makes a lock that is not there.
--
-- KEYS    the lock; its readers
-- ARGV    owner; lease in ms
-- Result  1, or 0 if the owner does not hold the lock
local lock, readers = KEYS[1], KEYS[2]
local owner, leaseMs = ARGV[1], ARGV[2]

local holder = redis.call('GET', lock)
if holder == owner then return redis.call('PEXPIRE', lock, leaseMs) end
if holder ~= 'shared' then return 0 end

local time = redis.call('TIME')
local nowMs = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZREMRANGEBYSCORE', readers, '-inf', nowMs)
if not redis.call('ZSCORE', readers, owner) then return 0 end
redis.call('ZADD', readers, nowMs + leaseMs, owner)
redis.call('PEXPIREAT', readers, nowMs + leaseMs, 'GT')
redis.call('PEXPIREAT', lock, nowMs + leaseMs, 'GT')
return 1
