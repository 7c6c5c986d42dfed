-- For each of one or more products, writes one batch if the product is still as it was read. Safe to run twice.
-- KEYS    each product's eleven keys
-- ARGV    for each product: a Batch as JSON, which commit.ts describes; its events
-- Result  'applied' (now or before), 'conflict' or 'late'. For several products, a list with 'applied', or with
--         nil for one that must be sent alone.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- Lua's unpack fails at 8,000 values, which would leave half a commit. The step is even, so it splits no pair.
local function apply(command, key, values)
  for first = 1, values and #values or 0, 4000 do
    redis.call(command, key, unpack(values, first, math.min(first + 3999, #values)))
  end
end

local function commit(index)
  local first_key, last_key = index * 11 - 10, index * 11
  local product, orders, keys, buyers, buyer_orders, holds, log, entries, waiting, parts, lookup =
    unpack(KEYS, first_key, last_key)
  local batch, events = cjson.decode(ARGV[index * 2 - 1]), ARGV[index * 2]

  local stored = redis.call('HMGET', product, 'version', 'keyCount')
  if (stored[1] or '') ~= batch.versionRead then
    local entry = redis.call('XRANGE', log, batch.firstEvent, batch.firstEvent)[1]
    return entry and entry[2][2] == batch.id and 'applied' or 'conflict'
  end
  -- A key was evicted since the read. Writing would make it again, and hide the loss.
  local key_count = redis.call('EXISTS', unpack(KEYS, first_key, last_key))
  if key_count ~= tonumber(stored[2] or 0) then return 'conflict' end
  if now > batch.notAfter then return 'late' end

  -- A script is not rolled back. Redis refuses only the first write for lack of memory or of
  -- replicas, and XADD is the only one that can fail for its arguments, so it goes first.
  redis.call('XADD', log, batch.firstEvent .. '-0', 'commit', batch.id, 'at', batch.at, 'events', events)
  apply('HSET', product, batch.product)
  apply('HSET', orders, batch.orders)
  apply('HSET', keys, batch.keys)
  apply('HSET', buyers, batch.buyers)
  apply('ZADD', buyer_orders, batch.buyerOrders)
  apply('ZADD', holds, batch.holdsSet)
  apply('ZREM', holds, batch.holdsEnded)
  apply('HSET', entries, batch.entriesSet)
  apply('HDEL', entries, batch.entriesDeleted)
  apply('ZREM', waiting, batch.unlisted)
  apply('ZADD', waiting, batch.listed)
  apply('HSET', parts, batch.parts)
  apply('ZADD', lookup, batch.indexed)
  apply('ZREM', lookup, batch.unindexed)

  local new_count = redis.call('EXISTS', unpack(KEYS, first_key, last_key))
  if new_count ~= key_count then redis.call('HSET', product, 'keyCount', new_count) end
  return 'applied'
end

if #ARGV == 2 then return commit(1) end

local verdicts = {}
for index = 1, #ARGV / 2 do
  local succeeded, verdict = pcall(commit, index)
  verdicts[index] = succeeded and verdict == 'applied' and verdict
end
return verdicts
