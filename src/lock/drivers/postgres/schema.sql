-- All that the lock keeps in PostgreSQL. The driver runs this, as one transaction, when it finds it missing.
-- Running processes share these tables and functions, so a change that they could not live with needs a new schema name.

DO $$
BEGIN
  -- IF NOT EXISTS does not protect two transactions from each other.
  PERFORM pg_advisory_xact_lock(hashtext('nest_lock_v1'), 0);
  -- CREATE SCHEMA IF NOT EXISTS would need the right to create one even when an administrator already has.
  IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'nest_lock_v1') THEN
    CREATE SCHEMA nest_lock_v1;
  END IF;
  -- Tickets and blocks of 16 tokens. Starting from the clock keeps tokens growing if the schema is made anew.
  EXECUTE format(
    'CREATE SEQUENCE IF NOT EXISTS nest_lock_v1.numbers INCREMENT 16 MAXVALUE 9007199254740976 START %s',
    (extract(epoch FROM clock_timestamp()) * 1000000)::bigint
  );
END $$;

-- One row for each holder and each waiter.
CREATE TABLE IF NOT EXISTS nest_lock_v1.claims (
  key_hash   bytea       NOT NULL, -- a key may be too long for an index
  owner      text        NOT NULL, -- the process's id, a colon and a count
  key        bytea       NOT NULL, -- UTF-8, since text cannot hold NUL
  shared     boolean     NOT NULL,
  ticket     bigint      NOT NULL, -- the place in line
  token      bigint,               -- null while it waits
  expires_at timestamptz NOT NULL,
  PRIMARY KEY (key_hash, owner)
) WITH (vacuum_truncate = false); -- truncation would lock the whole table

-- Waits for the other callers on this key, for as long as one statement of theirs takes, and drops lapsed claims.
-- Whatever row is left counts, expired or not: a renewal of it may be committing.
CREATE OR REPLACE FUNCTION nest_lock_v1.enter(hash bytea) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_advisory_xact_lock(('x' || left(encode(hash, 'hex'), 16))::bit(64)::bigint);
  DELETE FROM nest_lock_v1.claims WHERE key_hash = hash AND expires_at <= clock_timestamp();
END $$;

-- The holders, and the earlier waiters, that keep a claim out.
CREATE OR REPLACE FUNCTION nest_lock_v1.blockers(hash bytea, reading boolean, place bigint)
RETURNS SETOF nest_lock_v1.claims LANGUAGE sql STABLE AS $$
  SELECT * FROM nest_lock_v1.claims
  WHERE key_hash = hash AND NOT (shared AND reading) AND (token IS NOT NULL OR ticket < place)
$$;

-- Takes a lock, or a place in its line if `queue` is set. Running it again for the holder starts the lease anew.
-- `place` is null at first. A waiter that was paused, or outlived a restart, gets its old place back with it.
-- Result: `granted`, the first of 16 tokens; or else `place`, and the time until a claim in the way may lapse.
CREATE OR REPLACE FUNCTION nest_lock_v1.acquire(
  lock_key bytea, claimant text, reading boolean, lease_ms integer, queue boolean,
  INOUT place bigint, OUT granted bigint, OUT lapses_in_ms bigint
) LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  hash CONSTANT bytea := sha256(lock_key);
  place_kept_ms CONSTANT integer := 1500;
BEGIN
  PERFORM nest_lock_v1.enter(hash);
  UPDATE nest_lock_v1.claims SET expires_at = clock_timestamp() + lease_ms * interval '1 ms'
  WHERE key_hash = hash AND owner = claimant AND token IS NOT NULL
  RETURNING token INTO granted;
  IF FOUND THEN RETURN; END IF;

  SELECT coalesce(place, min(ticket), nextval('nest_lock_v1.numbers')) INTO place
  FROM nest_lock_v1.claims WHERE key_hash = hash AND owner = claimant;
  SELECT ceil(extract(epoch FROM min(expires_at) - clock_timestamp()) * 1000) INTO lapses_in_ms
  FROM nest_lock_v1.blockers(hash, reading, place);

  IF lapses_in_ms IS NULL THEN
    granted := nextval('nest_lock_v1.numbers');
  ELSE
    -- A place need not wait for the disk: its waiter asks for it again.
    SET LOCAL synchronous_commit = off;
    IF NOT queue THEN RETURN; END IF;
  END IF;

  INSERT INTO nest_lock_v1.claims
  VALUES (hash, claimant, lock_key, reading, place, granted,
          clock_timestamp() + CASE WHEN granted IS NULL THEN place_kept_ms ELSE lease_ms END * interval '1 ms')
  ON CONFLICT (key_hash, owner) DO UPDATE SET token = excluded.token, expires_at = excluded.expires_at;
END $$;

-- Starts the leases of many holders anew. It never makes a lock that is not there.
-- Result: the owners that still hold theirs.
CREATE OR REPLACE FUNCTION nest_lock_v1.renew(lock_keys bytea[], claimants text[], leases_ms integer[])
RETURNS TABLE (owner text) LANGUAGE sql SET enable_seqscan = off AS $$
  UPDATE nest_lock_v1.claims SET expires_at = clock_timestamp() + lease_ms * interval '1 ms'
  FROM unnest(lock_keys, claimants, leases_ms) AS asked (lock_key, claimant, lease_ms)
  WHERE key_hash = sha256(lock_key) AND owner = claimant AND token IS NOT NULL AND expires_at > clock_timestamp()
  RETURNING owner
$$;

-- Gives up an owner's lock or its place in line, and wakes the waiters that nothing keeps out any more.
CREATE OR REPLACE FUNCTION nest_lock_v1.release(lock_key bytea, claimant text, OUT held boolean)
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  hash CONSTANT bytea := sha256(lock_key);
BEGIN
  -- If a crash undoes a release, the lease runs out. The next grant takes it to the disk.
  SET LOCAL synchronous_commit = off;
  PERFORM nest_lock_v1.enter(hash);
  DELETE FROM nest_lock_v1.claims WHERE key_hash = hash AND owner = claimant RETURNING token IS NOT NULL INTO held;
  PERFORM pg_notify('nest_lock_v1_' || split_part(waiter.owner, ':', 1), waiter.owner)
  FROM nest_lock_v1.claims AS waiter
  WHERE waiter.key_hash = hash AND waiter.token IS NULL
    AND NOT EXISTS (SELECT FROM nest_lock_v1.blockers(hash, waiter.shared, waiter.ticket));
END $$;

-- Deletes what dead processes left on keys that nobody has asked for since.
CREATE OR REPLACE FUNCTION nest_lock_v1.sweep(at_most integer) RETURNS void LANGUAGE sql AS $$
  DELETE FROM nest_lock_v1.claims WHERE (key_hash, owner) IN (
    SELECT key_hash, owner FROM nest_lock_v1.claims
    WHERE expires_at <= clock_timestamp() LIMIT at_most FOR UPDATE SKIP LOCKED
  )
$$;
