-- Adds an instance's heartbeat, stamped with Redis's clock, and drops those that are too old.
-- KEYS: the heartbeats
-- ARGV: the beat as JSON, how long beats are kept in ms
local heartbeats, beat, keepMs = KEYS[1], ARGV[1], tonumber(ARGV[2])

local oldest = redis.call('TIME')[1] * 1000 - keepMs
redis.call('XADD', heartbeats, 'MINID', string.format('%.0f', oldest), '*', 'beat', beat)
redis.call('PEXPIRE', heartbeats, keepMs)
