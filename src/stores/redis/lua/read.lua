#!lua flags=no-writes
-- For each of one or more products, one snapshot of all that its batch touches.
-- KEYS    each product's eleven keys
-- ARGV    for each product, a Query as JSON. snapshot.ts describes it and the Reply.
-- Result  a Reply as JSON. For several products, a list of those, with nil for one that must be read alone.
local RECORDS_PER_RUN = 2000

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

local function append(list, values)
  for _, value in ipairs(values or {}) do
    if value then list[#list + 1] = value end
  end
  return list
end

-- The orders' rows and their buyers. It adds their variants to the list.
local function read_orders(reply, orders, keys, numbers, variant_ids)
  local rows, found_numbers, reference_fields, buyer_ids = {}, {}, {}, {}
  for i, order in ipairs(get(orders, numbers)) do
    if order then
      rows[#rows + 1] = order
      found_numbers[#rows], reference_fields[#rows] = numbers[i], 'ref:' .. numbers[i]
      -- A corrupt order is returned as it is, so that it is not mistaken for a failure of Redis.
      pcall(function()
        local row = cjson.decode(order)
        if type(row[2]) == 'string' then buyer_ids[#buyer_ids + 1] = row[2] end
        for _, item in ipairs(type(row[8]) == 'table' and row[8].items or {}) do
          variant_ids[#variant_ids + 1] = '' .. item.variantId
        end
      end)
    end
  end
  reply.orders, reply.orderNumbers = unless_empty(rows), unless_empty(found_numbers)
  reply.references, reply.foundBuyerIds = get(keys, reference_fields), unless_empty(buyer_ids)
end

-- The records of these variants, and then of their groups.
local function read_parts(parts, variant_ids)
  local seen, variant_fields, group_fields = {}, {}, {}
  local function add(fields, field)
    if not seen[field] then seen[field], fields[#fields + 1] = true, field end
  end
  for _, id in ipairs(variant_ids) do add(variant_fields, 'v' .. id) end
  local found = append({}, get(parts, variant_fields))
  for _, variant in ipairs(found) do
    local group = variant:match('^([^\n]+)\n')
    if group then add(group_fields, 'g' .. group) end
  end
  return append(found, get(parts, group_fields))
end

local function read(index)
  local first_key, last_key = index * 11 - 10, index * 11
  local product, orders, keys, buyers, _, holds, _, entries, waiting, parts = unpack(KEYS, first_key, last_key)
  local query = cjson.decode(ARGV[index])

  -- A key of another type reads as an empty hash, so that the product counts as damaged.
  local fields = redis.pcall('HGETALL', product)
  if fields.err and not fields.err:find('WRONGTYPE') then error(fields) end
  local reply = {
    now = now,
    keyCount = redis.call('EXISTS', unpack(KEYS, first_key, last_key)),
    fields = unless_empty(fields),
    remembered = query.keys and get(keys, query.keys),
  }

  local numbers = redis.call('ZRANGE', holds, '-inf', now, 'BYSCORE', 'LIMIT', '0', query.lapsedLimit)
  if #numbers == tonumber(query.lapsedLimit) then reply.moreLapsed = table.remove(numbers) and true end
  -- A restock's key holds a delta. The order of that number is read too, to no effect.
  append(append(numbers, query.orderNumbers), reply.remembered)
  local variant_ids, entrant_ids = query.variantIds or {}, query.entrantIds or {}
  if numbers[1] then read_orders(reply, orders, keys, numbers, variant_ids) end
  reply.buyers = get(buyers, append(query.buyerIds or {}, reply.foundBuyerIds))

  if reply.foundBuyerIds and redis.call('EXISTS', waiting) == 1 then append(entrant_ids, reply.foundBuyerIds) end
  reply.entries = get(entries, entrant_ids)
  for _, entry in ipairs(reply.entries or {}) do
    variant_ids[#variant_ids + 1] = entry and entry:match('^%S+ %S+ %S+ %S+ %S+ (.+)$') or nil
  end
  if query.allVariants then
    local stored, values = redis.call('HGETALL', parts), {}
    for i = 2, #stored, 2 do values[i / 2] = stored[i] end
    reply.parts = unless_empty(values)
  elseif variant_ids[1] then
    reply.parts = unless_empty(read_parts(parts, variant_ids))
  end
  return reply
end

if #ARGV == 1 then return cjson.encode(read(1)) end

local replies, records_read = {}, 0
for index = 1, #ARGV do
  replies[index] = false
  -- Each product may bring thousands of lapsed holds and variants, and Redis serves nobody else during a run.
  if records_read < RECORDS_PER_RUN then
    local succeeded, reply = pcall(read, index)
    -- A product with no keys may be on another shard, behind a proxy that routes by the first key.
    if succeeded and reply.keyCount > 0 then
      replies[index] = cjson.encode(reply)
      records_read = records_read + #(reply.orders or {}) + #(reply.parts or {})
    end
  end
end
return replies
