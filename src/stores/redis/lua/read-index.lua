#!lua flags=no-writes
-- A page of the products in an index, on one side of Redis's clock.
-- KEYS    the index
-- ARGV    'past' or 'future'; how many to skip; the most to return
-- Result  product ids
local side, offset, limit = unpack(ARGV)
local time = redis.call('TIME')
local now = string.format('%.0f', time[1] * 1000 + math.floor(time[2] / 1000))

local from, to = '-inf', now
if side == 'future' then from, to = '(' .. now, '+inf' end
return redis.call('ZRANGE', KEYS[1], from, to, 'BYSCORE', 'LIMIT', offset, limit)
