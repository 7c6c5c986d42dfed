#!lua flags=allow-oom
-- For each of one or more claims, takes the lock or a place in its line. For a holder, it starts the lease anew.
-- It may run on a full server: its keys are tiny and expire, and freeing memory may need the lock.
--
-- KEYS    for each claim: the lock; its line (owner by ticket); when each place lapses;
--         its readers (owner by end of lease); its last token
-- ARGV    the start of the wake-up channels' names; then for each claim: its owner, which starts with "r" for
--         a reader; the lease in ms; its ticket ("" takes no place, "0" a new one)
-- Result  the first of 16 tokens, or {ticket, ms until the lock or the first place in line lapses}, which ends with
--         the key's type if the key contains something that this script did not write. For several claims, a list.
local channels = ARGV[1]
local TOKENS, TOKEN_KEPT_MS, SHARED = 16, '10000', 'shared'
local MIN_PLACE_MS, MAX_PLACE_MS = 750, 1500

local time = redis.call('TIME')
local nowUs = time[1] * 1000000 + time[2]
local nowMs = math.floor(nowUs / 1000)

local function acquire(lock, line, lapses, readers, lastToken, owner, leaseMs, ticket)
  local reading = string.sub(owner, 1, 1) == 'r'
  local holder = false

  if redis.call('EXISTS', lock, line) > 0 then
    holder = redis.pcall('GET', lock)
    if type(holder) == 'table' then return { ticket, -1, redis.call('TYPE', lock).ok } end
    local sharing = reading and holder == SHARED
    local mine = holder == owner or (sharing and redis.call('ZSCORE', readers, owner))

    if not mine then
      if ticket ~= '' then
        -- A waiter that was paused, or outlived a restart, gets its old place back with its ticket.
        if ticket == '0' then ticket = string.format('%d', nowUs) end
        redis.call('ZADD', line, 'NX', ticket, owner)
        -- A dead waiter should stall the others no longer than a dead holder, but a place must outlast a few polls.
        local placeMs = math.max(MIN_PLACE_MS, math.min(tonumber(leaseMs), MAX_PLACE_MS))
        redis.call('HSET', lapses, owner, nowMs + placeMs)
        redis.call('PEXPIRE', line, MAX_PLACE_MS)
        redis.call('PEXPIRE', lapses, MAX_PLACE_MS)
      end
      if holder and not sharing then
        local ours = holder == SHARED or string.find(holder, '^w[%w_-]+:%d+$')
        return { ticket, redis.call('PTTL', lock), not ours and 'string' or nil }
      end

      local first = redis.call('ZRANGE', line, 0, 0)[1]
      while first and (first == owner or tonumber(redis.call('HGET', lapses, first) or 0) <= nowMs) do
        redis.call('ZREM', line, first)
        redis.call('HDEL', lapses, first)
        if first == owner then first = nil else first = redis.call('ZRANGE', line, 0, 0)[1] end
      end
      if first then return { ticket, redis.call('HGET', lapses, first) - nowMs } end

      local following = reading and redis.call('ZRANGE', line, 0, 0)[1]
      if following and string.sub(following, 1, 1) == 'r' then
        redis.pcall('PUBLISH', channels .. string.match(following, '^.([^:]*)'), following)
      end
    end
  end

  if reading then
    if not holder then redis.call('DEL', readers) end
    redis.call('ZADD', readers, nowMs + leaseMs, owner)
    local lastEnd = redis.call('ZRANGE', readers, -1, -1, 'WITHSCORES')[2]
    redis.call('SET', lock, SHARED, 'PXAT', lastEnd)
    redis.call('PEXPIREAT', readers, lastEnd)
    return nowUs
  end

  redis.call('SET', lock, owner, 'PX', leaseMs)
  -- The clock is nearly always ahead of the last token, so write first and correct it if not.
  local last = tonumber(redis.call('SET', lastToken, string.format('%d', nowUs + TOKENS - 1), 'PX', TOKEN_KEPT_MS, 'GET'))
  if not last or last < nowUs then return nowUs end
  redis.call('SET', lastToken, string.format('%d', last + TOKENS), 'PX', TOKEN_KEPT_MS + math.ceil((last - nowUs) / 1000))
  return last + 1
end

-- A lone claim is the usual case, and building a list for it would slow an uncontended lock.
if #KEYS == 5 then return acquire(KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5], ARGV[2], ARGV[3], ARGV[4]) end

local results = {}
for claim = 1, #KEYS / 5 do
  local lock, line, lapses, readers, lastToken = unpack(KEYS, claim * 5 - 4, claim * 5)
  local owner, leaseMs, ticket = unpack(ARGV, claim * 3 - 1, claim * 3 + 1)
  results[claim] = acquire(lock, line, lapses, readers, lastToken, owner, leaseMs, ticket)
end
return results
