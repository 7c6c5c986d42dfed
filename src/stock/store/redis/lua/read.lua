#!lua flags=no-writes
-- One snapshot of all that a batch touches.
-- KEYS    the product's keys
-- ARGV    the most lapsed holds to read; how many idempotency keys and how many order numbers follow;
--         those keys; those numbers; buyer ids
-- Result  { meta, the value of each idempotency key, orders, buyer ids found on those orders,
--           the totals of the given and then the found buyers, 1 if more holds have lapsed }
local product, orders, keys, buyers, _, holds = unpack(KEYS)
local most_lapsed, key_count, number_count = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local first_key = 4
local first_number = first_key + key_count
local first_buyer = first_number + number_count

local function get(hash, fields)
  return #fields > 0 and redis.call('HMGET', hash, unpack(fields)) or {}
end

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local meta = { now, redis.call('EXISTS', unpack(KEYS)), redis.call('HGETALL', product) }

local numbers = redis.call('ZRANGE', holds, '-inf', now, 'BYSCORE', 'LIMIT', 0, most_lapsed + 1)
local more_lapsed = #numbers > most_lapsed and table.remove(numbers) and 1 or 0
for i = first_number, first_buyer - 1 do numbers[#numbers + 1] = ARGV[i] end

-- A restock's key holds a delta. The order of that number is read too, to no effect.
local remembered = get(keys, { unpack(ARGV, first_key, first_number - 1) })
for _, number in ipairs(remembered) do
  if number then numbers[#numbers + 1] = number end
end

local found_orders, found_buyers, buyer_ids = {}, {}, { unpack(ARGV, first_buyer) }
for _, order in ipairs(get(orders, numbers)) do
  if order then
    found_orders[#found_orders + 1] = order
    -- A corrupt order is returned as it is, so that it is not mistaken for a failure of Redis.
    local readable, row = pcall(cjson.decode, order)
    local buyer = readable and type(row) == 'table' and row[2]
    if type(buyer) == 'string' then
      found_buyers[#found_buyers + 1] = buyer
      buyer_ids[#buyer_ids + 1] = buyer
    end
  end
end

return { meta, remembered, found_orders, found_buyers, get(buyers, buyer_ids), more_lapsed }
