-- All that the lock keeps in PostgreSQL. The driver runs this, as one transaction, when it finds it missing or older.
-- Raise VERSION in database.ts and the two numbers marked below with every change. Running processes share the table
-- and the functions, so a change that they could not live with needs a new name.

DO $$
BEGIN
  -- IF NOT EXISTS does not protect two transactions from each other.
  PERFORM pg_advisory_xact_lock(hashtext('nest_lock_v1'), 0);
  -- CREATE SCHEMA IF NOT EXISTS would need the right to create one even when an administrator already has.
  IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'nest_lock_v1') THEN
    CREATE SCHEMA nest_lock_v1;
  END IF;
  IF to_regproc('nest_lock_v1.version') IS NOT NULL THEN
    IF nest_lock_v1.version() > 2 /* VERSION */ THEN RAISE 'a newer version has just been set up'; END IF;
  END IF;
  -- Tickets and blocks of 16 tokens. Starting from the clock keeps tokens growing if the schema is made anew.
  EXECUTE format(
    'CREATE SEQUENCE IF NOT EXISTS nest_lock_v1.numbers INCREMENT 16 MAXVALUE 9007199254740976 START %s',
    (extract(epoch FROM clock_timestamp()) * 1000000)::bigint
  );
END $$;

CREATE OR REPLACE FUNCTION nest_lock_v1.version() RETURNS integer LANGUAGE sql IMMUTABLE AS 'SELECT 2 /* VERSION */';

-- One row for each holder and each waiter.
CREATE TABLE IF NOT EXISTS nest_lock_v1.claims (
  key_hash   bytea       NOT NULL, -- a key may be too long for an index
  owner      text        NOT NULL, -- see owner-id.ts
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

-- Starts the leases of many holders anew, given as [{key, owner, ms}]. It never makes a lock that is not there.
-- Result: for each owner that still holds its lock, true, or false if another transaction has locked its row.
CREATE OR REPLACE FUNCTION nest_lock_v1.renew_leases(leases jsonb) RETURNS jsonb LANGUAGE sql AS $$
  WITH held AS (
    SELECT key_hash, claims.owner, ms FROM jsonb_to_recordset(leases) AS asked (key text, owner text, ms integer)
    JOIN nest_lock_v1.claims ON key_hash = sha256(decode(asked.key, 'hex')) AND claims.owner = asked.owner
    WHERE token IS NOT NULL AND expires_at > clock_timestamp()
  ), unlocked AS (
    SELECT held.* FROM held JOIN nest_lock_v1.claims USING (key_hash, owner) FOR UPDATE OF claims SKIP LOCKED
  ), renewed AS (
    UPDATE nest_lock_v1.claims SET expires_at = clock_timestamp() + ms * interval '1 ms' FROM unlocked
    WHERE claims.key_hash = unlocked.key_hash AND claims.owner = unlocked.owner RETURNING claims.owner
  )
  SELECT coalesce(jsonb_object_agg(owner, owner IN (SELECT owner FROM renewed)), '{}') FROM held
$$;

-- The latest end that a claim can have: a waiter's place, or the lease in its owner's id. Null if that states none.
CREATE OR REPLACE FUNCTION nest_lock_v1.latest_end(owner text, token bigint) RETURNS timestamptz LANGUAGE sql AS $$
  SELECT clock_timestamp()
    + CASE WHEN token IS NULL THEN 1500 ELSE nullif(split_part(owner, ':', 3), '')::integer END * interval '1 ms'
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

-- Answers one of the driver's requests, whose keys are in hexadecimal. It answers "busy" rather than wait for long
-- behind another transaction, so that one key's trouble holds up no connection that other keys need.
CREATE OR REPLACE FUNCTION nest_lock_v1.answer(request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET lock_timeout = 20 AS $$
DECLARE
  lock_key CONSTANT bytea := decode(request->>'key', 'hex');
  attempt record;
BEGIN
  CASE request->>'action'
  WHEN 'acquire' THEN
    attempt := nest_lock_v1.acquire(lock_key, request->>'owner', (request->>'shared')::boolean,
      (request->>'ms')::integer, (request->>'queue')::boolean, (request->>'place')::bigint);
    IF attempt.granted IS NULL THEN
      -- After the clock has stepped back, a dead process's claim would last that much longer.
      UPDATE nest_lock_v1.claims SET expires_at = nest_lock_v1.latest_end(owner, token)
      WHERE key_hash = sha256(lock_key) AND expires_at > nest_lock_v1.latest_end(owner, token);
    END IF;
    RETURN to_jsonb(attempt);
  WHEN 'release' THEN RETURN to_jsonb(nest_lock_v1.release(lock_key, request->>'owner') IS TRUE);
  WHEN 'renew' THEN RETURN nest_lock_v1.renew_leases(request->'leases');
  WHEN 'sweep' THEN PERFORM nest_lock_v1.sweep((request->>'rows')::integer); RETURN 'null';
  WHEN 'inspect' THEN RETURN (
    SELECT coalesce(jsonb_agg(claim ORDER BY ticket), '[]') FROM (
      SELECT owner, shared, ticket, token, floor(extract(epoch FROM expires_at - clock_timestamp()) * 1000) AS left_ms
      FROM nest_lock_v1.claims WHERE key_hash = sha256(lock_key) AND expires_at > clock_timestamp()) AS claim);
  WHEN 'areFree' THEN RETURN (
    SELECT jsonb_agg(NOT EXISTS (
      SELECT FROM nest_lock_v1.claims WHERE key_hash = sha256(decode(hex, 'hex')) AND expires_at > clock_timestamp()
    ) ORDER BY n) FROM jsonb_array_elements_text(request->'keys') WITH ORDINALITY AS asked (hex, n));
  END CASE;
EXCEPTION WHEN lock_not_available THEN RETURN '"busy"';
END $$;

-- Grants the locks that nobody claims, and releases those that nobody else claims. Together they take a third of the
-- time that `answer` does. Result: by its index, the answer to each request that it served.
CREATE OR REPLACE FUNCTION nest_lock_v1.answer_uncontended(requests jsonb) RETURNS jsonb
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET lock_timeout = 20 SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  entered integer[];
  answers jsonb;
BEGIN
  -- This is the lock of `enter`. Several requests for one key must be served in their order.
  entered := ARRAY(
    SELECT min(n) - 1 FROM jsonb_array_elements(requests) WITH ORDINALITY AS asked (request, n)
    GROUP BY request->>'key' HAVING count(*) = 1);
  entered := ARRAY(
    SELECT n FROM unnest(entered) AS n WHERE pg_try_advisory_xact_lock(
      ('x' || left(encode(sha256(decode(requests->n->>'key', 'hex')), 'hex'), 16))::bit(64)::bigint));
  WITH asked AS MATERIALIZED (
    SELECT n, action, r.owner, shared, ms, bytes, hash,
      (SELECT count(*) FROM nest_lock_v1.claims WHERE key_hash = hash) AS claim_count
    FROM unnest(entered) AS n, jsonb_to_record(requests->n) AS r (action text, key text, owner text, shared boolean, ms integer),
      decode(key, 'hex') AS bytes, sha256(bytes) AS hash
  ), granted AS (
    SELECT *, nextval('nest_lock_v1.numbers') AS token FROM asked WHERE action = 'acquire' AND claim_count = 0
  ), inserted AS (
    INSERT INTO nest_lock_v1.claims
    SELECT hash, owner, bytes, shared, token, token, clock_timestamp() + ms * interval '1 ms' FROM granted
  ), released AS (
    DELETE FROM nest_lock_v1.claims WHERE ctid = ANY (ARRAY(
      SELECT (SELECT ctid FROM nest_lock_v1.claims
              WHERE key_hash = hash AND owner = asked.owner AND token IS NOT NULL AND expires_at > clock_timestamp()
              FOR UPDATE SKIP LOCKED)
      FROM asked WHERE action = 'release' AND claim_count = 1))
    RETURNING key_hash
  )
  SELECT jsonb_object_agg(n, answer) INTO answers FROM (
    SELECT n, jsonb_build_object('granted', token) FROM granted
    UNION ALL SELECT n, 'true' FROM asked WHERE hash IN (SELECT key_hash FROM released)) AS served (n, answer);
  RETURN answers;
EXCEPTION WHEN lock_not_available THEN RETURN NULL;
END $$;

-- The driver's one way in. Each transaction ends here, so the server never waits on a
-- client with anything locked. It overrides the defaults of a database or a role that would break a lock.
CREATE OR REPLACE PROCEDURE nest_lock_v1.serve(
  needed_version integer, durable boolean, requests jsonb, INOUT answers jsonb, INOUT started_at text
) LANGUAGE plpgsql AS $$
DECLARE
  served jsonb;
BEGIN
  IF needed_version > nest_lock_v1.version() THEN RAISE undefined_function; END IF;
  IF current_setting('transaction_isolation') <> 'read committed' THEN
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
  END IF;
  IF NOT durable AND jsonb_array_length(requests) > 2 THEN
    SET LOCAL synchronous_commit = off;
    served := nest_lock_v1.answer_uncontended(requests);
    COMMIT AND CHAIN;
  END IF;
  answers := '[]';
  FOR n IN 0 .. jsonb_array_length(requests) - 1 LOOP
    IF served ? n::text THEN
      answers := answers || (served->n::text);
      CONTINUE;
    END IF;
    IF NOT durable THEN SET LOCAL synchronous_commit = off;
    ELSIF current_setting('synchronous_commit') = 'off' THEN SET LOCAL synchronous_commit = on;
    END IF;
    answers := answers || jsonb_build_array(nest_lock_v1.answer(requests->n));
    COMMIT AND CHAIN;
  END LOOP;
  started_at := extract(epoch FROM pg_postmaster_start_time());
END $$;
