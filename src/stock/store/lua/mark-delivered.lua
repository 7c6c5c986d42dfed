#!lua flags=allow-oom
-- Moves the webhook cursor forward to an event, unless the log no longer has it. Refused for lack of
-- memory, it would have one page sent again and again, and the rest never.
-- KEYS    the product's hash; its log
-- ARGV    the event's number; its commit's id
-- Result  1 if the cursor moved, else 0
local product, log = unpack(KEYS)
local event, commit_id = unpack(ARGV)

local entry = redis.call('XREVRANGE', log, event, '-', 'COUNT', 1)[1]
local stored = redis.call('HMGET', product, 'version', 'delivered')
if not entry or entry[2][2] ~= commit_id or not stored[1] then return 0 end
if tonumber(stored[2] or 0) >= tonumber(event) then return 0 end

redis.call('HSET', product, 'delivered', event)
return 1
