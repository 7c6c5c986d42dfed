#!lua flags=no-writes
-- For each of one or more products, one snapshot of all that its batch touches.
-- KEYS    each product's nine keys
-- ARGV    for each product, a Query as JSON. snapshot.ts describes it and the Reply.
-- Result  a Reply as JSON. For several products, a list of those, with nil for one that must be read alone.
local ORDERS_PER_RUN = 2000

local time = redis.call('TIME')
local now = string.format('%d', time[1] * 1000 + math.floor(time[2] / 1000))

-- An empty list is left out of the reply, because cjson would write it as an object.
local function unless_empty(list)
  return list[1] ~= nil and list or nil
end

-- Lua's unpack fails at 8,000 values, and a batch can name more.
local function get(hash, fields)
  if #fields <= 4000 then return fields[1] and redis.call('HMGET', hash, unpack(fields)) or nil end
  local values = {}
  for first = 1, #fields, 4000 do
    local part = redis.call('HMGET', hash, unpack(fields, first, math.min(first + 3999, #fields)))
    for i, value in ipairs(part) do values[first + i - 1] = value end
  end
  return values
end

local function read(index)
  local first_key, last_key = index * 9 - 8, index * 9
  local product, orders, keys, buyers, _, holds, _, entries = unpack(KEYS, first_key, last_key)
  local query = cjson.decode(ARGV[index])

  -- A key of another type reads as an empty hash, so that the product counts as damaged.
  local fields = redis.pcall('HGETALL', product)
  if fields.err and not fields.err:find('WRONGTYPE') then error(fields) end
  local reply = {
    now = now,
    keyCount = redis.call('EXISTS', unpack(KEYS, first_key, last_key)),
    fields = unless_empty(fields),
    remembered = query.keys and get(keys, query.keys),
    entries = query.entrantIds and get(entries, query.entrantIds),
  }

  local numbers = redis.call('ZRANGE', holds, '-inf', now, 'BYSCORE', 'LIMIT', '0', query.lapsedLimit)
  if #numbers == tonumber(query.lapsedLimit) then reply.moreLapsed = table.remove(numbers) and true end
  for _, number in ipairs(query.orderNumbers or {}) do numbers[#numbers + 1] = number end
  -- A restock's key holds a delta. The order of that number is read too, to no effect.
  for _, number in ipairs(reply.remembered or {}) do
    if number then numbers[#numbers + 1] = number end
  end

  local buyer_ids = query.buyerIds or {}
  if numbers[1] then
    local found_orders, reference_fields, found_buyers = {}, {}, {}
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
    reply.orders, reply.references = unless_empty(found_orders), get(keys, reference_fields)
    reply.foundBuyerIds = unless_empty(found_buyers)
  end
  reply.totals = get(buyers, buyer_ids)
  return reply
end

if #ARGV == 1 then return cjson.encode(read(1)) end

local replies, orders_read = {}, 0
for index = 1, #ARGV do
  replies[index] = false
  -- Each product may bring a thousand lapsed holds, and Redis serves nobody else during a run.
  if orders_read < ORDERS_PER_RUN then
    local succeeded, reply = pcall(read, index)
    -- A product with no keys may be on another shard, behind a proxy that routes by the first key.
    if succeeded and reply.keyCount > 0 then
      replies[index] = cjson.encode(reply)
      orders_read = orders_read + #(reply.orders or {})
    end
  end
end
return replies
