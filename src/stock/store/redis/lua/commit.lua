-- Writes one batch, if the product is still as it was read. Safe to run twice.
-- KEYS    the product's keys
-- ARGV    the version read; this commit's id; notAfter; its first event's number; its time; its events;
--         then eleven lists, each led by its length, in the order of the calls to `apply` below
-- Result  'applied' (now or before), 'conflict' or 'late'
local product, orders, keys, buyers, buyer_orders, holds, log, entries, waiting = unpack(KEYS)
local version_read, commit_id, not_after, first_event, at, events = unpack(ARGV, 1, 6)

local stored = redis.call('HMGET', product, 'version', 'keyCount')
if (stored[1] or '') ~= version_read then
  local entry = redis.call('XRANGE', log, first_event, first_event)[1]
  return entry and entry[2][2] == commit_id and 'applied' or 'conflict'
end
-- A key was evicted since the read. Writing would make it again, and hide the loss.
if redis.call('EXISTS', unpack(KEYS)) ~= tonumber(stored[2] or 0) then return 'conflict' end

local time = redis.call('TIME')
if time[1] * 1000 + math.floor(time[2] / 1000) > tonumber(not_after) then return 'late' end

-- A script is not rolled back. Redis refuses only the first write for lack of memory or of
-- replicas, and XADD is the only one that can fail for its arguments, so it goes first.
redis.call('XADD', log, first_event .. '-0', 'commit', commit_id, 'at', at, 'events', events)

local position = 7
local function apply(command, key)
  local length = tonumber(ARGV[position])
  if length > 0 then redis.call(command, key, unpack(ARGV, position + 1, position + length)) end
  position = position + length + 1
end
apply('HSET', product)
apply('HSET', orders)
apply('HSET', keys)
apply('HSET', buyers)
apply('ZADD', buyer_orders)
apply('ZADD', holds)
apply('ZREM', holds)
apply('HSET', entries)
apply('HDEL', entries)
apply('ZREM', waiting)
apply('ZADD', waiting)

redis.call('HSET', product, 'keyCount', redis.call('EXISTS', unpack(KEYS)))
return 'applied'
