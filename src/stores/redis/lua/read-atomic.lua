#!lua flags=no-writes
-- Runs read commands in one snapshot with the product's meta data. MULTI would be refused when memory is full.
-- KEYS    the product's keys
-- ARGV    the commands, each as: its length, its name, its key, its arguments
-- Result  { meta, the reply to each command }
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
-- A key of another type reads as an empty hash, so that the product counts as damaged.
local fields = redis.pcall('HGETALL', KEYS[1])
if fields.err and not fields.err:find('WRONGTYPE') then return fields end
local replies = { { now, redis.call('EXISTS', unpack(KEYS)), fields.err and {} or fields } }

local position = 1
while ARGV[position] do
  local length = tonumber(ARGV[position])
  replies[#replies + 1] = redis.call(unpack(ARGV, position + 1, position + length))
  position = position + length + 1
end
return replies
