#!lua flags=no-writes
-- A page of the index by buyer, with those buyers' totals, in one snapshot.
-- KEYS    the product's keys
-- ARGV    the page's lower bound, for BYLEX; its size; the last buyer of the page before
-- Result  { meta, the members, the total of the given buyer and then of each member's buyer }
local product, _, _, buyers, buyer_orders = unpack(KEYS)
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local meta = { now, redis.call('EXISTS', unpack(KEYS)), redis.call('HGETALL', product) }

local members = redis.call('ZRANGE', buyer_orders, ARGV[1], '+', 'BYLEX', 'LIMIT', 0, ARGV[2])
local buyer_ids = { ARGV[3] }
for i, member in ipairs(members) do buyer_ids[i + 1] = member:sub(1, -12) end

return { meta, members, redis.call('HMGET', buyers, unpack(buyer_ids)) }
