#!lua flags=allow-oom
-- Sets the webhook cursor. It runs while Redis is full, or the same events would be delivered for ever.
-- KEYS    the product's hash; its log
-- ARGV    the cursor that is expected, or ''; the event's number, or 0; its commit's id; the last error, or ''
-- Result  1 if it was saved, else 0
local product, log = unpack(KEYS)
local expected, event, commit_id, last_error = unpack(ARGV)

local event_count, delivered = unpack(redis.call('HMGET', product, 'eventCount', 'delivered'))
if not event_count or tonumber(event) > tonumber(event_count) then return 0 end
if expected ~= '' and expected ~= (delivered or '0') then return 0 end
local entry = event ~= '0' and redis.call('XREVRANGE', log, event, '-', 'COUNT', 1)[1]
if (entry and entry[2][2] or '') ~= commit_id then return 0 end

redis.call('HSET', product, 'delivered', event)
if last_error == '' then
  redis.call('HDEL', product, 'deliveryError')
else
  redis.call('HSET', product, 'deliveryError', last_error)
end
return 1
