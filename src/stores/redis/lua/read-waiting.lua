#!lua flags=no-writes
-- The first waiting entries of some queues, with their buyers.
-- KEYS    the product's keys
-- ARGV    JSON with four texts for each queue: its range in the index, from and to; the most to read; where in a
--         member the buyer's id starts
-- Result  { the product's version, then for each queue { members, entries, buyers } }
local product, _, _, buyers, _, _, _, entries, waiting = unpack(KEYS)
local replies = { redis.call('HGET', product, 'version') }

for _, queue in ipairs(cjson.decode(ARGV[1])) do
  local from, to, limit, buyer_starts_at = unpack(queue)
  local members = redis.call('ZRANGE', waiting, from, to, 'BYLEX', 'LIMIT', 0, limit)
  local buyer_ids = {}
  for j, member in ipairs(members) do buyer_ids[j] = member:sub(buyer_starts_at) end
  replies[#replies + 1] = #members == 0 and { {}, {}, {} }
    or { members, redis.call('HMGET', entries, unpack(buyer_ids)), redis.call('HMGET', buyers, unpack(buyer_ids)) }
end
return replies
