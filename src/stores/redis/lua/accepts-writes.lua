#!lua
-- Does nothing. A script with no flags is refused whenever a write would be: by a replica, and by a server
-- that is full, cannot save, or lacks its min-replicas-to-write.
-- KEYS    a key that routes the script
return 1
