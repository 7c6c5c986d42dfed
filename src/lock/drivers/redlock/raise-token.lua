#!lua flags=allow-oom
-- Records the token that a majority settled on, so that every later majority has a node that knows it.
--
-- KEYS    the lock; its last token
-- ARGV    owner; its first token; the highest token reserved
-- Result  1, or 0 if the owner does not hold the lock here
local lock, lastToken = KEYS[1], KEYS[2]
local owner, firstToken, token = ARGV[1], ARGV[2], ARGV[3]
local TOKEN_KEPT_MS = 10000

if string.sub(redis.call('GET', lock) or '', 1, #owner + 1) ~= owner .. ' ' then return 0 end
redis.call('SET', lock, owner .. ' ' .. firstToken, 'KEEPTTL')
if tonumber(token) > tonumber(redis.call('GET', lastToken) or 0) then
  -- A token from a node whose clock is ahead is kept until this node's clock has passed it.
  local aheadMs = math.max(0, math.ceil(token / 1000 - redis.call('TIME')[1] * 1000))
  redis.call('SET', lastToken, token, 'PX', TOKEN_KEPT_MS + aheadMs)
end
return 1
