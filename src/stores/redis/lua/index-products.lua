#!lua flags=allow-oom
-- Records what products will need. It runs while Redis is full, so that such work is found afterwards.
-- KEYS    the indexes: turns, webhooks, live products
-- ARGV    four values for each product: its id; when it needs a turn, or ''; 1 if it has undelivered
--         events, or ''; when its sale ends, or '' if it is finished
-- Result  the ids whose record in the index of live products has changed
local turns, webhooks, live = unpack(KEYS)
local changed_ids = {}

for i = 1, #ARGV, 4 do
  local id, turn_at, undelivered, live_until = unpack(ARGV, i, i + 3)
  if turn_at ~= '' then redis.call('ZADD', turns, 'LT', turn_at, id) end
  if undelivered ~= '' then redis.call('ZADD', webhooks, 0, id) end
  local changed = live_until ~= '' and redis.call('ZADD', live, 'CH', live_until, id) or redis.call('ZREM', live, id)
  if changed == 1 then changed_ids[#changed_ids + 1] = id end
end
return changed_ids
