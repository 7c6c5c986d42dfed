-- Erases a product, if it is still as it was read. Safe to run twice.
-- KEYS    the product's keys
-- ARGV    the version read; the incarnation read; notAfter; the format, if the name is to be kept, or else ''
-- Result  'applied' (now or before), 'conflict' or 'late'
local version_read, incarnation_read, not_after, format = unpack(ARGV)

-- A damaged product's key may be of another type, and then has no fields.
local stored = redis.pcall('HMGET', KEYS[1], 'version', 'origin')
if stored.err and not stored.err:find('WRONGTYPE') then return stored end
-- Another incarnation is another product of the same name: the one that was read is gone.
if (stored[2] or '') ~= incarnation_read then return 'applied' end
if (stored[1] or '') ~= version_read then return stored[1] == 'deleted' and 'applied' or 'conflict' end

local time = redis.call('TIME')
if time[1] * 1000 + math.floor(time[2] / 1000) > tonumber(not_after) then return 'late' end

redis.call('UNLINK', unpack(KEYS))
if format ~= '' then redis.call('HSET', KEYS[1], 'version', 'deleted', 'keyCount', 1, 'format', format) end
return 'applied'
