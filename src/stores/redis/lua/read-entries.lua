#!lua flags=no-writes
-- Some buyers' entries, each with its place in line or its order, in one snapshot.
-- KEYS    the product's keys
-- ARGV    one character for each quantity that an entry can have, as the index writes it; then buyer ids
-- Result  { meta, then for each buyer { the entry, how many wait ahead, its order, the reference added later } }
local product, orders, keys, _, _, _, _, entries, waiting = unpack(KEYS)
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local replies = { { now, redis.call('EXISTS', unpack(KEYS)), redis.call('HGETALL', product) } }

for i = 2, #ARGV do
  local entry = redis.call('HGET', entries, ARGV[i])
  local rank, number, variant = string.match(entry or '', '^%d+ %d+ (%w+) %S+ (%d+) (.*)$')
  local ahead, order, reference = 0, false, false
  if number == '0' then
    for quantity in ARGV[1]:gmatch('.') do
      local queue = variant .. '\0' .. quantity
      ahead = ahead + redis.call('ZLEXCOUNT', waiting, '[' .. queue, '(' .. queue .. rank)
    end
  elseif number then
    order, reference = redis.call('HGET', orders, number), redis.call('HGET', keys, 'ref:' .. number)
  end
  replies[i] = { entry, ahead, order, reference }
end
return replies
