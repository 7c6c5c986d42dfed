#!lua flags=allow-oom
-- For each of one or more claims, takes the lock or a place in its line. For a holder, it starts the lease anew.
-- It may run on a full server: its keys are tiny and expire, and freeing memory may need the lock.
--
-- KEYS    for each claim: the lock; its line (owner by ticket); when each place lapses;
--         its readers (owner by end of lease); its last token
-- ARGV    the start of the wake-up channels' names; then for each claim: its owner (see owner-id.ts), which starts with
--         "r" for a reader; the lease in ms; its ticket ("" takes no place, "0" a new one)
-- Result  the first of 16 tokens, or {ticket, ms until the lock or the first place in line lapses}, which ends with
--         the key's type if the key contains something that this script did not write. For several claims, a list,
--         with nil for one that must be sent alone.
--
-- A writer's lock holds its owner, a space and its token. A reader's owner ends with a space and its token already.
local channels = ARGV[1]
local TOKENS, TOKEN_KEPT_MS, SHARED = 16, '10000', 'shared'
local MIN_PLACE_MS, MAX_PLACE_MS = 750, 1500

local time = redis.call('TIME')
local nowUs = time[1] * 1000000 + time[2]
local nowMs = math.floor(nowUs / 1000)
-- All the claims of a run nearly always get the same tokens.
local firstText, lastText = string.format(' %d', nowUs), string.format('%d', nowUs + TOKENS - 1)

-- After the clock has stepped back, a dead holder's lease would last that much longer. None may have more left than
-- the length that its owner id states.
local function lengthOf(owner)
  return tonumber(string.match(owner, '^[rw][%w_-]+:%d+:(%d+):')) or math.huge
end

local function trimmedLease(lock, holder, readers)
  local last = holder == SHARED and redis.call('ZRANGE', readers, -1, -1, 'WITHSCORES') or {}
  while last[1] and tonumber(last[2]) > nowMs + lengthOf(last[1]) do
    redis.call('ZADD', readers, nowMs + lengthOf(last[1]), last[1])
    last = redis.call('ZRANGE', readers, -1, -1, 'WITHSCORES')
    redis.call('PEXPIREAT', lock, last[2])
  end
  local leftMs, lengthMs = redis.call('PTTL', lock), lengthOf(holder)
  if leftMs > lengthMs then redis.call('PEXPIRE', lock, lengthMs) end
  return math.min(leftMs, lengthMs)
end

local function keepsPlace(lapses, waiter)
  local leftMs = (redis.call('HGET', lapses, waiter) or 0) - nowMs
  return leftMs > 0 and leftMs <= MAX_PLACE_MS
end

local function acquire(lock, line, lapses, readers, lastToken, owner, leaseMs, ticket)
  local reading = string.sub(owner, 1, 1) == 'r'
  local holder = false

  if redis.call('EXISTS', lock, line) > 0 then
    holder = redis.pcall('GET', lock)
    if type(holder) == 'table' then return { ticket, -1, redis.call('TYPE', lock).ok } end
    local sharing = reading and holder == SHARED
    local mine = holder and string.sub(holder, 1, #owner + 1) == owner .. ' '
    if sharing then mine = redis.call('ZSCORE', readers, owner) end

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
        local ours = holder == SHARED or string.find(holder, '^w[%w_-]+:%d+')
        return { ticket, trimmedLease(lock, holder, readers), not ours and 'string' or nil }
      end

      local first = redis.call('ZRANGE', line, 0, 0)[1]
      while first and (first == owner or not keepsPlace(lapses, first)) do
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
    return tonumber(string.match(owner, '%d+$'))
  end

  local token = nowUs
  -- The clock is nearly always ahead of the last token, so write first and correct it if not.
  local last = tonumber(redis.call('SET', lastToken, lastText, 'PX', TOKEN_KEPT_MS, 'GET'))
  if last and last >= nowUs then
    redis.call('SET', lastToken, string.format('%d', last + TOKENS), 'PX', TOKEN_KEPT_MS + math.ceil((last - nowUs) / 1000))
    token = last + 1
  end
  redis.call('SET', lock, owner .. (token == nowUs and firstText or string.format(' %d', token)), 'PX', leaseMs)
  return token
end

-- A lone claim is the usual case, and building a list for it would slow an uncontended lock.
if #KEYS == 5 then return acquire(KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5], ARGV[2], ARGV[3], ARGV[4]) end

local results = {}
for claim = 1, #KEYS / 5 do
  local lock, line, lapses, readers, lastToken = unpack(KEYS, claim * 5 - 4, claim * 5)
  local owner, leaseMs, ticket = unpack(ARGV, claim * 3 - 1, claim * 3 + 1)
  local succeeded, result = pcall(acquire, lock, line, lapses, readers, lastToken, owner, leaseMs, ticket)
  results[claim] = succeeded and result
end
return results
