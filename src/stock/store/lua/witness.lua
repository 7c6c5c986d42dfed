#!lua flags=allow-oom
-- Checks that this server has a commit, and makes a write for WAIT to follow. A replica that has
-- that write has the commit too.
-- KEYS    the product's log; a scratch key in its slot
-- ARGV    an event's number and its commit's id, or 0 and '' for a product that must be gone
-- Result  1 if it is so, else 0
local log, scratch = unpack(KEYS)
local event, commit_id = unpack(ARGV)

local entry = redis.call('XREVRANGE', log, event == '0' and '+' or event, '-', 'COUNT', 1)[1]
if (entry and entry[2][2] or '') ~= commit_id then return 0 end

redis.call('SET', scratch, 1)
redis.call('DEL', scratch)
return 1
