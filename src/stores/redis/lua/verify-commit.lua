#!lua flags=allow-oom
-- Checks that this server has a commit, and makes a write for WAIT to follow. A replica that has
-- that write has the commit too.
-- KEYS    the product's log; its idempotency keys; a scratch key in its slot
-- ARGV    an event's number and its commit's id, or 0 and '' for a product that must be gone;
--         then idempotency keys that must be unused
-- Result  1 if it is so, else 0
local log, keys, scratch = unpack(KEYS)
local event, commit_id = unpack(ARGV, 1, 2)

local entry = redis.call('XREVRANGE', log, event == '0' and '+' or event, '-', 'COUNT', 1)[1]
if (entry and entry[2][2] or '') ~= commit_id then return 0 end
-- A deposed master has that commit too, but not the keys that were used after it.
for i = 3, #ARGV do
  if redis.call('HEXISTS', keys, ARGV[i]) == 1 then return 0 end
end

redis.call('SET', scratch, 1)
redis.call('DEL', scratch)
return 1
