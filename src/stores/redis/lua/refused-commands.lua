#!lua flags=no-writes
-- Finds the commands that this user may not run, without running them.
-- KEYS    a key that routes the script
-- ARGV    the commands, each as a JSON list of its words
-- Result  the places of the refused ones, counted from 0. It is empty on a server that cannot tell.
local refused = {}
if not redis.acl_check_cmd then return refused end

for i, command in ipairs(ARGV) do
  local answered, allowed = pcall(redis.acl_check_cmd, unpack(cjson.decode(command)))
  -- A command that was renamed away is an error, not a refusal.
  local unknown = not answered and string.find(type(allowed) == 'table' and allowed.err or allowed, 'Invalid command')
  if unknown or (answered and not allowed) then refused[#refused + 1] = i - 1 end
end
return refused
