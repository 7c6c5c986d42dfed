-- KEYS: the heartbeats
-- ARGV: the most beats to return
-- Returns Redis's clock in ms, and the stream's entries, newest first.
local heartbeats, most = KEYS[1], ARGV[1]

local time = redis.call('TIME')
return { time[1] * 1000 + math.floor(time[2] / 1000), redis.call('XREVRANGE', heartbeats, '+', '-', 'COUNT', most) }
