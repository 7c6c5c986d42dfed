#!lua flags=no-writes
-- One snapshot of all that a batch touches.
-- KEYS    the product's keys
-- ARGV    the most lapsed holds to read; how many idempotency keys, order numbers and entrants follow;
--         those keys; those numbers; those entrants' ids; buyer ids
-- Result  { meta, the value of each idempotency key, orders, the reference added later to each, buyer ids found
--           on those orders, the totals of the given and then the found buyers, each entrant's entry,
--           1 if more holds have lapsed }
local product, orders, keys, buyers, _, holds, _, entries = unpack(KEYS)
local most_lapsed = tonumber(ARGV[1])
local first_key = 5
local first_number = first_key + tonumber(ARGV[2])
local first_entrant = first_number + tonumber(ARGV[3])
local first_buyer = first_entrant + tonumber(ARGV[4])

local function get(hash, fields)
  return #fields > 0 and redis.call('HMGET', hash, unpack(fields)) or {}
end

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
-- A key of another type reads as an empty hash, so that the product counts as damaged.
local fields = redis.pcall('HGETALL', product)
if fields.err and not fields.err:find('WRONGTYPE') then return fields end
local meta = { now, redis.call('EXISTS', unpack(KEYS)), fields.err and {} or fields }

local numbers = redis.call('ZRANGE', holds, '-inf', now, 'BYSCORE', 'LIMIT', 0, most_lapsed + 1)
local more_lapsed = #numbers > most_lapsed and table.remove(numbers) and 1 or 0
for i = first_number, first_entrant - 1 do numbers[#numbers + 1] = ARGV[i] end

-- A restock's key holds a delta. The order of that number is read too, to no effect.
local remembered = get(keys, { unpack(ARGV, first_key, first_number - 1) })
for _, number in ipairs(remembered) do
  if number then numbers[#numbers + 1] = number end
end

local found_orders, reference_fields, found_buyers, buyer_ids = {}, {}, {}, { unpack(ARGV, first_buyer) }
for i, order in ipairs(get(orders, numbers)) do
  if order then
    found_orders[#found_orders + 1] = order
    reference_fields[#found_orders] = 'ref:' .. numbers[i]
    -- A corrupt order is returned as it is, so that it is not mistaken for a failure of Redis.
    local readable, row = pcall(cjson.decode, order)
    local buyer = readable and type(row) == 'table' and row[2]
    if type(buyer) == 'string' then
      found_buyers[#found_buyers + 1] = buyer
      buyer_ids[#buyer_ids + 1] = buyer
    end
  end
end

local found_entries = get(entries, { unpack(ARGV, first_entrant, first_buyer - 1) })
return {
  meta, remembered, found_orders, get(keys, reference_fields), found_buyers, get(buyers, buyer_ids), found_entries,
  more_lapsed,
}
