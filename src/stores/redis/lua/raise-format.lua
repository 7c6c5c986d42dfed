#!lua flags=allow-oom
-- Raises the deployment's format mark, and never lowers one that a newer version has set meanwhile.
-- KEYS    the mark
-- ARGV    the format that this version writes
if tonumber(redis.call('GET', KEYS[1]) or 0) < tonumber(ARGV[1]) then redis.call('SET', KEYS[1], ARGV[1]) end
