#!lua flags=allow-oom
-- Makes a holder's lease end a given time from now. It never makes a lock that is not there.
-- A writer names one key only, because Redis Cluster runs such a script even while the key's slot is moving.
--
-- KEYS    the lock; for a reader, also its readers
-- ARGV    owner; lease in ms
-- Result  1, or 0 if the owner does not hold the lock
local lock, readers = KEYS[1], KEYS[2]
local owner, leaseMs = ARGV[1], ARGV[2]

local holder = redis.pcall('GET', lock)
if type(holder) ~= 'string' then return 0 end
if string.sub(holder, 1, #owner + 1) == owner .. ' ' then return redis.call('PEXPIRE', lock, leaseMs) end
if holder ~= 'shared' or not readers then return 0 end

local time = redis.call('TIME')
local nowMs = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZREMRANGEBYSCORE', readers, '-inf', nowMs)
if not redis.call('ZSCORE', readers, owner) then return 0 end
redis.call('ZADD', readers, nowMs + leaseMs, owner)
local lastEnd = redis.call('ZRANGE', readers, -1, -1, 'WITHSCORES')[2]
redis.call('PEXPIREAT', readers, lastEnd)
redis.call('PEXPIREAT', lock, lastEnd)
return 1
