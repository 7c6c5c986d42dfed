SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA nest_lock_v1;

CREATE SCHEMA nest_seckill;

CREATE FUNCTION nest_lock_v1.acquire(lock_key bytea, claimant text, reading boolean, lease_ms integer, queue boolean, INOUT place bigint, OUT granted bigint, OUT lapses_in_ms bigint) RETURNS record
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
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

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE nest_lock_v1.claims (
    key_hash bytea NOT NULL,
    owner text NOT NULL,
    key bytea NOT NULL,
    shared boolean NOT NULL,
    ticket bigint NOT NULL,
    token bigint,
    expires_at timestamp with time zone NOT NULL
)
WITH (vacuum_truncate='false');

CREATE FUNCTION nest_lock_v1.blockers(hash bytea, reading boolean, place bigint) RETURNS SETOF nest_lock_v1.claims
    LANGUAGE sql STABLE
    AS $$
  SELECT * FROM nest_lock_v1.claims
  WHERE key_hash = hash AND NOT (shared AND reading) AND (token IS NOT NULL OR ticket < place)
$$;

CREATE FUNCTION nest_lock_v1.enter(hash bytea) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
  PERFORM pg_advisory_xact_lock(('x' || left(encode(hash, 'hex'), 16))::bit(64)::bigint);
  DELETE FROM nest_lock_v1.claims WHERE key_hash = hash AND expires_at <= clock_timestamp();
END $$;

CREATE FUNCTION nest_lock_v1.release(lock_key bytea, claimant text, OUT held boolean) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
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

CREATE FUNCTION nest_lock_v1.renew(lock_keys bytea[], claimants text[], leases_ms integer[]) RETURNS TABLE(owner text)
    LANGUAGE sql
    SET enable_seqscan TO 'off'
    AS $$
  UPDATE nest_lock_v1.claims SET expires_at = clock_timestamp() + lease_ms * interval '1 ms'
  FROM unnest(lock_keys, claimants, leases_ms) AS asked (lock_key, claimant, lease_ms)
  WHERE key_hash = sha256(lock_key) AND owner = claimant AND token IS NOT NULL AND expires_at > clock_timestamp()
  RETURNING owner
$$;

CREATE FUNCTION nest_lock_v1.sweep(at_most integer) RETURNS void
    LANGUAGE sql
    AS $$
  DELETE FROM nest_lock_v1.claims WHERE (key_hash, owner) IN (
    SELECT key_hash, owner FROM nest_lock_v1.claims
    WHERE expires_at <= clock_timestamp() LIMIT at_most FOR UPDATE SKIP LOCKED
  )
$$;

CREATE FUNCTION nest_seckill.apply_commit(change jsonb, events json, may_wait boolean) RETURNS text
    LANGUAGE plpgsql
    AS $$
DECLARE
  product_id CONSTANT text := change->>'productId';
  not_after CONSTANT bigint := change->'notAfter';
  p products;
BEGIN
  IF may_wait THEN
    PERFORM pg_advisory_xact_lock(commit_lock(product_id));
    SELECT * INTO p FROM products WHERE id = product_id FOR NO KEY UPDATE;
  ELSE
    IF NOT pg_try_advisory_xact_lock(commit_lock(product_id)) THEN RETURN NULL; END IF;
    SELECT * INTO p FROM products WHERE id = product_id FOR NO KEY UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
      IF EXISTS (SELECT FROM products WHERE id = product_id) THEN RETURN NULL; END IF;
    END IF;
  END IF;

  -- Another incarnation is another product of the same name: the one that was read is gone.
  IF events IS NULL AND coalesce(p.incarnation, '') <> change->>'incarnation' THEN RETURN 'repeated'; END IF;
  IF coalesce(p.version, '') <> change->>'versionRead' THEN
    RETURN CASE WHEN commit_at(p.ref, (change->'firstEvent')::bigint) = change->>'id' THEN 'repeated' ELSE 'conflict' END;
  END IF;
  IF clock_ms() > not_after THEN RETURN 'late'; END IF;

  IF events IS NULL THEN
    -- Its other rows are purged afterwards, a few thousand at a time.
    UPDATE products SET id = NULL, delivered = event_count, live_until = NULL, first_hold_at = NULL, list_due_at = NULL
    WHERE ref = p.ref;
  ELSE
    IF p.ref IS NULL THEN
      INSERT INTO products (id, incarnation, definition)
      VALUES (product_id, change->>'id', (change->>'definition')::json) RETURNING * INTO p;
    ELSIF tables_in_use(p.ref) <> p.tables_in_use THEN
      -- A table was emptied since the read. Writing would fill it again, and hide the loss.
      RETURN 'conflict';
    END IF;
    PERFORM write_changes(p, change, events);
  END IF;

  -- A write may have waited for a table that somebody had locked.
  IF clock_ms() > not_after THEN RAISE SQLSTATE 'SK002' USING MESSAGE = 'the commit is late'; END IF;
  RETURN 'applied';
END $$;

CREATE FUNCTION nest_seckill.begin_call(known_version integer, durable boolean) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
  stored_version integer;
BEGIN
  IF pg_is_in_recovery() THEN
    RAISE read_only_sql_transaction USING MESSAGE = 'this server is a standby, and the store needs the primary';
  END IF;
  PERFORM
    set_config('synchronous_commit', CASE
      WHEN NOT durable THEN 'off'
      WHEN current_setting('synchronous_commit') IN ('off', 'local') THEN 'on'
      ELSE current_setting('synchronous_commit') END, true),
    -- A warning is the only sign that a wait for a standby was cancelled.
    set_config('client_min_messages', 'warning', true),
    set_config('lock_timeout', '1500', true),
    -- Plans are made once, often while the tables are empty, and must still suit a million rows.
    set_config('plan_cache_mode', 'force_generic_plan', true),
    set_config('enable_seqscan', 'off', true),
    set_config('enable_bitmapscan', 'off', true),
    set_config('max_parallel_workers_per_gather', '0', true),
    set_config('jit', 'off', true);
  SELECT max(version) INTO stored_version FROM migrations;
  IF stored_version > known_version THEN
    RAISE SQLSTATE 'SK001' USING MESSAGE = 'the schema is newer than this instance', DETAIL = stored_version;
  END IF;
  RETURN current_setting('synchronous_standby_names') <> '';
END $$;

CREATE FUNCTION nest_seckill.clock_ms() RETURNS bigint
    LANGUAGE sql
    AS $$ SELECT ms_of(date_trunc('milliseconds', clock_timestamp())) $$;

CREATE FUNCTION nest_seckill.commit_at(product bigint, event bigint) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
  RETURN coalesce(
    (SELECT id FROM commits WHERE product_ref = product AND first_event <= event ORDER BY first_event DESC LIMIT 1), '');
END $$;

CREATE FUNCTION nest_seckill.commit_lock(product_id text) RETURNS bigint
    LANGUAGE sql STABLE
    AS $$ SELECT hashtextextended(current_schema() || '/' || product_id, 0) $$;

CREATE TABLE nest_seckill.products (
    ref bigint NOT NULL,
    id text COLLATE pg_catalog."C",
    incarnation text NOT NULL,
    version text DEFAULT ''::text NOT NULL,
    total integer DEFAULT 0 NOT NULL,
    available integer DEFAULT 0 NOT NULL,
    held integer DEFAULT 0 NOT NULL,
    sold integer DEFAULT 0 NOT NULL,
    order_count bigint DEFAULT 0 NOT NULL,
    paused boolean DEFAULT false NOT NULL,
    per_buyer_limit integer,
    hold_seconds integer,
    starts_at timestamp with time zone,
    ends_at timestamp with time zone,
    price bigint,
    currency text,
    definition json NOT NULL,
    details json,
    event_count bigint DEFAULT 0 NOT NULL,
    delivered bigint DEFAULT 0 NOT NULL,
    delivery_error text,
    undelivered boolean GENERATED ALWAYS AS ((delivered < event_count)) STORED,
    live_until timestamp with time zone,
    first_hold_at timestamp with time zone,
    list_due_at timestamp with time zone,
    tables_in_use integer DEFAULT 0 NOT NULL,
    CONSTRAINT product_not_oversold CHECK (((LEAST(available, held, sold) >= 0) AND (total = ((available + held) + sold))))
)
WITH (fillfactor='50', vacuum_truncate='false');

CREATE FUNCTION nest_seckill.meta_json(p nest_seckill.products, now_ms bigint) RETURNS json
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
  IF p.ref IS NULL THEN RETURN json_build_object('now', now_ms); END IF;
  RETURN json_build_object('now', now_ms, 'stored', json_build_object(
    'id', p.id, 'incarnation', p.incarnation, 'version', p.version, 'eventCount', p.event_count,
    'delivered', p.delivered, 'deliveryError', p.delivery_error, 'damaged', tables_in_use(p.ref) <> p.tables_in_use,
    'price', p.price, 'currency', p.currency, 'details', p.details,
    'columns', json_build_object(
      'total', p.total, 'available', p.available, 'held', p.held, 'sold', p.sold, 'orderCount', p.order_count,
      'paused', p.paused, 'perBuyerLimit', p.per_buyer_limit, 'holdSeconds', p.hold_seconds,
      'startsAt', ms_of(p.starts_at), 'endsAt', ms_of(p.ends_at), 'definition', p.definition),
    'variants', (
      SELECT json_agg(v)
      FROM (SELECT id, price, total, available, held, sold FROM variants WHERE product_ref = p.ref ORDER BY position) v)));
END $$;

CREATE FUNCTION nest_seckill.ms_of(at timestamp with time zone) RETURNS bigint
    LANGUAGE sql STABLE
    AS $$ SELECT round(date_part('epoch', at) * 1000)::bigint $$;

CREATE FUNCTION nest_seckill.probe_standbys() RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
  probe tid;
BEGIN
  INSERT INTO standby_probes DEFAULT VALUES RETURNING ctid INTO probe;
  DELETE FROM standby_probes WHERE ctid = probe;
END $$;

CREATE FUNCTION nest_seckill.rank_prefix(rank text, level integer) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$ SELECT left(rank, CASE WHEN left(rank, 1) = 'z' THEN 10 ELSE 0 END + 2 * level) $$;

CREATE FUNCTION nest_seckill.read_product(request jsonb, may_wait boolean) RETURNS json
    LANGUAGE plpgsql
    AS $$
DECLARE
  now_ms CONSTANT bigint := settled_time(request->>'productId', may_wait);
BEGIN
  IF now_ms IS NULL THEN RETURN NULL; END IF;
  -- This is a statement of its own, so it sees the commit that was waited for.
  RETURN snapshot_json(request, now_ms);
END $$;

CREATE FUNCTION nest_seckill.settled_time(product_id text, may_wait boolean) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
  now_ms bigint;
BEGIN
  IF may_wait THEN
    PERFORM pg_advisory_xact_lock_shared(commit_lock(product_id));
  ELSIF NOT pg_try_advisory_xact_lock_shared(commit_lock(product_id)) THEN
    RETURN NULL;
  END IF;
  now_ms := clock_ms();
  -- Leaving the block by an exception releases the lock, so a reader that freezes holds up no commit.
  RAISE SQLSTATE 'SK000';
EXCEPTION WHEN SQLSTATE 'SK000' THEN
  RETURN now_ms;
END $$;

CREATE FUNCTION nest_seckill.snapshot_json(request jsonb, now_ms bigint) RETURNS json
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
  most_lapsed CONSTANT integer := request->'mostLapsed';
  p products;
  lapsed bigint[];
  remembered bigint[];
  owners text[];
  waiters text[];
  found_keys json;
  found_orders json;
  found_buyers json;
  found_entries json;
  found_waiting json;
BEGIN
  SELECT * INTO p FROM products WHERE id = request->>'productId';

  IF p.first_hold_at <= time_of(now_ms) THEN
    -- The lower bound skips the index entries of earlier holds, which stay until a vacuum.
    lapsed := ARRAY(
      SELECT number FROM orders
      WHERE product_ref = p.ref AND status = 'held' AND expires_at BETWEEN p.first_hold_at AND time_of(now_ms)
      ORDER BY expires_at LIMIT most_lapsed + 1);
  END IF;

  IF request->'keys' <> '[]' THEN
    SELECT json_agg(json_build_array(k.key, k.value)), array_agg(k.value) INTO found_keys, remembered
    FROM jsonb_array_elements_text(request->'keys') AS asked,
      LATERAL (SELECT * FROM idempotency_keys WHERE product_ref = p.ref AND key = asked LIMIT 1) k;
  END IF;

  IF lapsed IS NOT NULL OR remembered IS NOT NULL OR request->'orderNumbers' <> '[]' THEN
    SELECT json_agg(o.body), array_agg(o.buyer_id) INTO found_orders, owners
    FROM (SELECT unnest(lapsed[:most_lapsed] || remembered)
          UNION SELECT jsonb_array_elements_text(request->'orderNumbers')::bigint) AS asked (number),
      LATERAL (SELECT * FROM order_json WHERE product_ref = p.ref AND number = asked.number LIMIT 1) o;
  END IF;

  IF request->'entrantIds' <> '[]' THEN
    SELECT json_agg(e.body) INTO found_entries
    FROM jsonb_array_elements_text(request->'entrantIds') AS asked,
      LATERAL (SELECT * FROM entry_json WHERE product_ref = p.ref AND buyer_id = asked LIMIT 1) e;
  END IF;

  IF request ? 'waiting' THEN
    SELECT json_agg(json_build_array(g.position - 1, e.body) ORDER BY e.rank), array_agg(e.buyer_id)
    INTO found_waiting, waiters
    FROM jsonb_array_elements(request->'waiting'->'groups') WITH ORDINALITY AS g (asked, position),
      LATERAL (
        SELECT * FROM entry_json
        WHERE product_ref = p.ref AND order_number IS NULL AND variant_key = coalesce(asked->>'variantId', '')
          AND quantity = (asked->'quantity')::integer AND rank > request->'waiting'->>'afterRank'
        ORDER BY rank LIMIT (asked->'limit')::integer) e;
  END IF;

  IF owners IS NOT NULL OR waiters IS NOT NULL OR request->'buyerIds' <> '[]' THEN
    SELECT json_agg(json_build_array(b.id, b.units)) INTO found_buyers
    FROM (SELECT unnest(owners || waiters) UNION SELECT jsonb_array_elements_text(request->'buyerIds')) AS asked (id),
      LATERAL (SELECT * FROM buyers WHERE product_ref = p.ref AND id = asked.id LIMIT 1) b;
  END IF;

  RETURN json_build_object(
    'meta', meta_json(p, now_ms), 'keys', found_keys, 'orders', found_orders, 'buyers', found_buyers,
    'entries', found_entries, 'waiting', found_waiting, 'moreLapsed', coalesce(cardinality(lapsed), 0) > most_lapsed);
END $$;

CREATE FUNCTION nest_seckill.tables_in_use(product bigint) RETURNS integer
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
  RETURN EXISTS (SELECT FROM commits WHERE product_ref = product)::integer
       + EXISTS (SELECT FROM variants WHERE product_ref = product)::integer
       + EXISTS (SELECT FROM orders WHERE product_ref = product)::integer
       + EXISTS (SELECT FROM order_items WHERE product_ref = product)::integer
       + EXISTS (SELECT FROM idempotency_keys WHERE product_ref = product)::integer
       + EXISTS (SELECT FROM buyers WHERE product_ref = product)::integer
       + EXISTS (SELECT FROM entries WHERE product_ref = product)::integer;
END $$;

CREATE FUNCTION nest_seckill.time_of(ms bigint) RETURNS timestamp with time zone
    LANGUAGE sql IMMUTABLE
    AS $$ SELECT to_timestamp(ms / 1000::float8) $$;

CREATE FUNCTION nest_seckill.write_changes(p nest_seckill.products, change jsonb, events json) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
  product CONSTANT jsonb := change->'product';
  first_hold timestamptz := p.first_hold_at;
BEGIN
  INSERT INTO commits (product_ref, first_event, id, at, events)
  VALUES (p.ref, p.event_count + 1, change->>'id', time_of((change->'at')::bigint), events);

  IF change ? 'orders' THEN
    first_hold := least(first_hold, write_orders(p.ref, change->'orders'));
    IF first_hold IS NOT NULL THEN
      first_hold := (
        SELECT expires_at FROM orders WHERE product_ref = p.ref AND status = 'held' AND expires_at >= first_hold
        ORDER BY expires_at LIMIT 1);
    END IF;
  END IF;

  IF change ? 'variants' THEN
    INSERT INTO variants (product_ref, position, id, total, available, held, sold, price)
    SELECT p.ref, v.* FROM jsonb_to_recordset(change->'variants') AS v (
      position integer, id text, total integer, available integer, held integer, sold integer, price bigint)
    ON CONFLICT (product_ref, position) DO UPDATE SET
      total = excluded.total, available = excluded.available, held = excluded.held, sold = excluded.sold,
      price = excluded.price;
  END IF;

  IF change ? 'keys' THEN
    INSERT INTO idempotency_keys (product_ref, key, value)
    SELECT p.ref, pair->>0, (pair->1)::bigint FROM jsonb_array_elements(change->'keys') AS pair;
  END IF;

  IF change ? 'buyers' THEN
    INSERT INTO buyers (product_ref, id, units)
    SELECT p.ref, pair->>0, (pair->1)::integer FROM jsonb_array_elements(change->'buyers') AS pair
    ON CONFLICT (product_ref, id) DO UPDATE SET units = excluded.units;
  END IF;

  IF change ? 'entries' THEN
    PERFORM write_entries(p.ref, change->'entries'->'removed', change->'entries'->'added');
  END IF;

  UPDATE products SET
    version = change->>'id', event_count = (change->'eventCount')::bigint,
    total = n.total, available = n.available, held = n.held, sold = n.sold, order_count = n."orderCount",
    paused = n.paused, per_buyer_limit = n."perBuyerLimit", hold_seconds = n."holdSeconds",
    starts_at = time_of(n."startsAt"), ends_at = time_of(n."endsAt"), price = n.price, currency = n.currency,
    details = n.details::json, first_hold_at = first_hold, list_due_at = time_of(n."listDueAt"),
    live_until = CASE WHEN n."hasUnitsLeft" THEN coalesce(time_of(n."endsAt"), 'infinity') END,
    tables_in_use = tables_in_use(p.ref)
  FROM jsonb_to_record(product) AS n (
    total integer, available integer, held integer, sold integer, "orderCount" bigint, paused boolean,
    "perBuyerLimit" integer, "holdSeconds" integer, "startsAt" bigint, "endsAt" bigint, price bigint, currency text,
    details text, "listDueAt" bigint, "hasUnitsLeft" boolean)
  WHERE ref = p.ref;
END $$;

CREATE FUNCTION nest_seckill.write_entries(product bigint, removed jsonb, added jsonb) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
  DELETE FROM entries WHERE ctid = ANY (ARRAY(
    SELECT (SELECT ctid FROM entries WHERE product_ref = product AND buyer_id = entry->>'buyerId')
    FROM jsonb_array_elements(removed) AS entry));

  INSERT INTO entries (product_ref, number, buyer_id, variant_id, quantity, rank, entered_at, order_number)
  SELECT product, number, "buyerId", "variantId", quantity, rank, time_of("enteredAt"), "orderNumber"
  FROM jsonb_to_recordset(added) AS e (
    number bigint, "buyerId" text, "variantId" text, quantity integer, rank text, "enteredAt" bigint, "orderNumber" bigint);

  INSERT INTO waiting_counts AS stored (product_ref, variant_id, level, prefix, waiting)
  SELECT product, coalesce(e."variantId", ''), level, rank_prefix(e.rank, level), sum(step)
  FROM (VALUES (removed, -1), (added, 1)) AS lists (list, step),
    jsonb_to_recordset(list) AS e ("variantId" text, rank text, "orderNumber" bigint),
    generate_series(1, 2) AS level
  WHERE e."orderNumber" IS NULL
  GROUP BY 2, 3, 4
  ON CONFLICT (product_ref, variant_id, level, prefix) DO UPDATE SET waiting = stored.waiting + excluded.waiting;
END $$;

CREATE FUNCTION nest_seckill.write_orders(product bigint, changed jsonb) RETURNS timestamp with time zone
    LANGUAGE plpgsql
    AS $$
DECLARE
  earliest timestamptz;
  any_items boolean;
BEGIN
  WITH written AS (
    INSERT INTO orders (
      product_ref, number, id, buyer_id, quantity, status, created_at, expires_at, reference, has_items, amount,
      currency, confirmed_at, refunded_quantity, written_off_quantity, entry_number, metadata)
    SELECT product, number, id, "buyerId", quantity, status, time_of("createdAt"), time_of("expiresAt"), reference,
      items IS NOT NULL, amount, currency, time_of("confirmedAt"), "refundedQuantity", "writtenOffQuantity",
      "entryNumber", metadata::json
    FROM jsonb_to_recordset(changed) AS o (
      number bigint, id text, "buyerId" text, quantity integer, status text, "createdAt" bigint, "expiresAt" bigint,
      reference text, items jsonb, amount bigint, currency text, "confirmedAt" bigint, "refundedQuantity" integer,
      "writtenOffQuantity" integer, "entryNumber" bigint, metadata text)
    ON CONFLICT (product_ref, number) DO UPDATE SET
      status = excluded.status, expires_at = excluded.expires_at, reference = excluded.reference,
      confirmed_at = excluded.confirmed_at, refunded_quantity = excluded.refunded_quantity,
      written_off_quantity = excluded.written_off_quantity
    RETURNING status, expires_at, has_items)
  SELECT min(expires_at) FILTER (WHERE status = 'held'), bool_or(has_items) INTO earliest, any_items FROM written;

  IF any_items THEN
    INSERT INTO order_items AS stored (
      product_ref, order_number, position, variant_id, quantity, price, refunded_quantity, written_off_quantity)
    SELECT product, o.number, i.position, item->>'variantId', (item->>'quantity')::integer, (item->>'price')::bigint,
      (item->>'refundedQuantity')::integer, (item->>'writtenOffQuantity')::integer
    FROM jsonb_to_recordset(changed) AS o (number bigint, items jsonb),
      jsonb_array_elements(o.items) WITH ORDINALITY AS i (item, position)
    ON CONFLICT (product_ref, order_number, position) DO UPDATE SET
      refunded_quantity = excluded.refunded_quantity, written_off_quantity = excluded.written_off_quantity
    WHERE stored.refunded_quantity IS DISTINCT FROM excluded.refunded_quantity;
  END IF;
  RETURN earliest;
END $$;

CREATE SEQUENCE nest_lock_v1.numbers
    START WITH 1798694410438936
    INCREMENT BY 16
    NO MINVALUE
    MAXVALUE 9007199254740976
    CACHE 1;

CREATE TABLE nest_seckill.buyers (
    product_ref bigint NOT NULL,
    units integer NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    CONSTRAINT buyers_units_check CHECK ((units >= 0))
)
WITH (vacuum_truncate='false');

CREATE TABLE nest_seckill.commits (
    product_ref bigint NOT NULL,
    first_event bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    id text NOT NULL,
    events json NOT NULL
)
WITH (vacuum_truncate='false');

CREATE TABLE nest_seckill.entries (
    product_ref bigint NOT NULL,
    number bigint NOT NULL,
    entered_at timestamp with time zone NOT NULL,
    quantity integer NOT NULL,
    buyer_id text NOT NULL COLLATE pg_catalog."C",
    variant_id text COLLATE pg_catalog."C",
    rank text NOT NULL COLLATE pg_catalog."C",
    order_number bigint,
    CONSTRAINT entries_quantity_check CHECK ((quantity > 0))
)
WITH (vacuum_truncate='false');

CREATE VIEW nest_seckill.entry_json AS
 SELECT entries.product_ref,
    entries.buyer_id,
    COALESCE(entries.variant_id, ''::text) AS variant_key,
    entries.quantity,
    entries.rank,
    entries.order_number,
    json_build_array(entries.number, entries.buyer_id, entries.variant_id, entries.quantity, entries.rank, nest_seckill.ms_of(entries.entered_at), entries.order_number) AS body
   FROM nest_seckill.entries;

CREATE UNLOGGED TABLE nest_seckill.heartbeats (
    at timestamp with time zone NOT NULL,
    text text NOT NULL
)
WITH (vacuum_truncate='false');

CREATE TABLE nest_seckill.idempotency_keys (
    product_ref bigint NOT NULL,
    value bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C"
)
WITH (vacuum_truncate='false');

CREATE TABLE nest_seckill.migrations (
    version integer NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE nest_seckill.order_items (
    product_ref bigint NOT NULL,
    order_number bigint NOT NULL,
    "position" integer NOT NULL,
    quantity integer NOT NULL,
    variant_id text NOT NULL COLLATE pg_catalog."C",
    price bigint,
    refunded_quantity integer,
    written_off_quantity integer,
    CONSTRAINT order_items_check CHECK (((refunded_quantity >= 0) AND (refunded_quantity <= quantity))),
    CONSTRAINT order_items_quantity_check CHECK ((quantity > 0))
)
WITH (vacuum_truncate='false');

CREATE TABLE nest_seckill.orders (
    product_ref bigint NOT NULL,
    number bigint NOT NULL,
    created_at timestamp with time zone NOT NULL,
    quantity integer NOT NULL,
    has_items boolean NOT NULL,
    id text NOT NULL,
    status text NOT NULL,
    buyer_id text COLLATE pg_catalog."C",
    expires_at timestamp with time zone,
    reference text,
    amount bigint,
    currency text,
    confirmed_at timestamp with time zone,
    refunded_quantity integer,
    written_off_quantity integer,
    entry_number bigint,
    metadata json,
    CONSTRAINT orders_check CHECK (((refunded_quantity >= 0) AND (refunded_quantity <= quantity))),
    CONSTRAINT orders_quantity_check CHECK ((quantity > 0)),
    CONSTRAINT orders_status_check CHECK ((status = ANY (ARRAY['held'::text, 'confirmed'::text, 'expired'::text, 'cancelled'::text, 'refunded'::text])))
)
WITH (vacuum_truncate='false');

CREATE VIEW nest_seckill.order_items_v1 AS
 SELECT p.id AS product_id,
    o.id AS order_id,
    o.number AS order_number,
    i.variant_id,
    i.quantity,
    i.price,
        CASE
            WHEN (o.status = 'refunded'::text) THEN i.quantity
            ELSE COALESCE(i.refunded_quantity, 0)
        END AS refunded_quantity
   FROM ((nest_seckill.products p
     JOIN nest_seckill.orders o ON ((o.product_ref = p.ref)))
     JOIN nest_seckill.order_items i ON (((i.product_ref = o.product_ref) AND (i.order_number = o.number))))
  WHERE (p.id IS NOT NULL);

CREATE VIEW nest_seckill.order_json AS
 SELECT o.product_ref,
    o.number,
    o.buyer_id,
    o.status,
    o.expires_at,
    json_build_array(o.id, o.number, o.buyer_id, o.quantity, o.status, nest_seckill.ms_of(o.created_at), nest_seckill.ms_of(o.expires_at), o.reference,
        CASE
            WHEN o.has_items THEN array_to_json(ARRAY( SELECT json_build_array(i.variant_id, i.quantity, i.price, i.refunded_quantity, i.written_off_quantity) AS json_build_array
               FROM nest_seckill.order_items i
              WHERE ((i.product_ref = o.product_ref) AND (i.order_number = o.number))
              ORDER BY i."position"))
            ELSE NULL::json
        END, o.amount, o.currency, nest_seckill.ms_of(o.confirmed_at), o.refunded_quantity, o.written_off_quantity, o.metadata, o.entry_number) AS body
   FROM nest_seckill.orders o;

CREATE VIEW nest_seckill.orders_v1 AS
 SELECT p.id AS product_id,
    o.id,
    o.number,
    o.buyer_id,
    o.quantity,
    o.status,
    o.created_at,
    o.expires_at,
    o.confirmed_at,
    o.reference,
    o.amount,
    o.currency,
        CASE
            WHEN (o.status = 'refunded'::text) THEN o.quantity
            ELSE COALESCE(o.refunded_quantity, 0)
        END AS refunded_quantity,
    o.metadata
   FROM (nest_seckill.products p
     JOIN nest_seckill.orders o ON ((o.product_ref = p.ref)))
  WHERE (p.id IS NOT NULL);

ALTER TABLE nest_seckill.products ALTER COLUMN ref ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME nest_seckill.products_ref_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE UNLOGGED TABLE nest_seckill.rate_counts (
    key text NOT NULL COLLATE pg_catalog."C",
    count integer NOT NULL,
    resets_at timestamp with time zone NOT NULL
)
WITH (fillfactor='70', vacuum_truncate='false');

CREATE TABLE nest_seckill.standby_probes (
)
WITH (vacuum_truncate='false');

CREATE TABLE nest_seckill.store_id (
    id text NOT NULL
);

CREATE TABLE nest_seckill.variants (
    product_ref bigint NOT NULL,
    "position" integer NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    total integer NOT NULL,
    available integer NOT NULL,
    held integer NOT NULL,
    sold integer NOT NULL,
    price bigint,
    CONSTRAINT variant_not_oversold CHECK (((LEAST(available, held, sold) >= 0) AND (total = ((available + held) + sold))))
)
WITH (fillfactor='50', vacuum_truncate='false');

CREATE TABLE nest_seckill.waiting_counts (
    product_ref bigint NOT NULL,
    level integer NOT NULL,
    waiting integer NOT NULL,
    variant_id text NOT NULL COLLATE pg_catalog."C",
    prefix text NOT NULL COLLATE pg_catalog."C"
)
WITH (fillfactor='70', vacuum_truncate='false');

INSERT INTO nest_seckill.buyers VALUES (1, 1, 'bo');
INSERT INTO nest_seckill.buyers VALUES (1, 0, 'cy');
INSERT INTO nest_seckill.buyers VALUES (1, 2, '张三');
INSERT INTO nest_seckill.buyers VALUES (1, 1, 'di');
INSERT INTO nest_seckill.buyers VALUES (2, 1, '张三');
INSERT INTO nest_seckill.buyers VALUES (2, 1, 'hal');
INSERT INTO nest_seckill.buyers VALUES (2, 1, 'ed');
INSERT INTO nest_seckill.buyers VALUES (2, 1, 'cy');
INSERT INTO nest_seckill.buyers VALUES (2, 0, 'jo');
INSERT INTO nest_seckill.buyers VALUES (2, 2, 'kim');
INSERT INTO nest_seckill.buyers VALUES (2, 1, 'lu');
INSERT INTO nest_seckill.buyers VALUES (4, 2, 'ann');

INSERT INTO nest_seckill.commits VALUES (1, 1, '2026-12-31 05:20:10.561+00', '80a1cc30571e5feb', '[{"type":"product.created","changes":{"stock":8,"perBuyerLimit":3,"holdSeconds":600,"startsAt":1577836800000,"endsAt":32485190400000}}]');
INSERT INTO nest_seckill.commits VALUES (1, 2, '2026-12-31 05:20:10.592+00', '5b977e8058abb454', '[{"type":"order.held","order":{"id":"o1-9cede9320e78069c","number":1,"buyerId":"张三","quantity":2,"status":"held","createdAt":1798694410592,"expiresAt":1798695010592,"reference":null}}]');
INSERT INTO nest_seckill.commits VALUES (1, 3, '2026-12-31 05:20:10.616+00', 'a549ec8fa07e5383', '[{"type":"order.confirmed","order":{"id":"o1-9cede9320e78069c","number":1,"buyerId":"张三","quantity":2,"status":"confirmed","createdAt":1798694410592,"expiresAt":null,"reference":"pay-1"}}]');
INSERT INTO nest_seckill.commits VALUES (1, 4, '2026-12-31 05:20:10.632+00', 'c2014d8e333ac1e6', '[{"type":"order.held","order":{"id":"o2-12fffa37a68c05b1","number":2,"buyerId":"bo","quantity":1,"status":"held","createdAt":1798694410632,"expiresAt":1798695010632,"reference":null}}]');
INSERT INTO nest_seckill.commits VALUES (1, 5, '2026-12-31 05:20:10.646+00', '62e2ca5fc17a1615', '[{"type":"order.extended","order":{"id":"o2-12fffa37a68c05b1","number":2,"buyerId":"bo","quantity":1,"status":"held","createdAt":1798694410632,"expiresAt":32472144000000,"reference":null}}]');
INSERT INTO nest_seckill.commits VALUES (1, 6, '2026-12-31 05:20:10.659+00', 'c20978ce4fda1504', '[{"type":"order.held","order":{"id":"o3-875f7e8a16114d31","number":3,"buyerId":"cy","quantity":1,"status":"held","createdAt":1798694410659,"expiresAt":1798695010659,"reference":null}}]');
INSERT INTO nest_seckill.commits VALUES (1, 7, '2026-12-31 05:20:10.671+00', '24e4a4a200dc0afd', '[{"type":"order.cancelled","order":{"id":"o3-875f7e8a16114d31","number":3,"buyerId":"cy","quantity":1,"status":"cancelled","createdAt":1798694410659,"expiresAt":null,"reference":null}}]');
INSERT INTO nest_seckill.commits VALUES (1, 8, '2026-12-31 05:20:10.683+00', 'a81406e87851d5d7', '[{"type":"order.held","order":{"id":"o4-76b93504e687cff3","number":4,"buyerId":"张三","quantity":1,"status":"held","createdAt":1798694410683,"expiresAt":1798695010683,"reference":null}}]');
INSERT INTO nest_seckill.commits VALUES (1, 9, '2026-12-31 05:20:10.699+00', 'f8f7e321c34684ed', '[{"type":"order.confirmed","order":{"id":"o4-76b93504e687cff3","number":4,"buyerId":"张三","quantity":1,"status":"confirmed","createdAt":1798694410683,"expiresAt":null,"reference":"pay-2"}}]');
INSERT INTO nest_seckill.commits VALUES (1, 10, '2026-12-31 05:20:10.711+00', 'bc692dd198070266', '[{"type":"order.refunded","order":{"id":"o4-76b93504e687cff3","number":4,"buyerId":"张三","quantity":1,"status":"refunded","createdAt":1798694410683,"expiresAt":null,"reference":"pay-2"}}]');
INSERT INTO nest_seckill.commits VALUES (1, 11, '2026-12-31 05:20:10.725+00', '16efac476d9c1f10', '[{"type":"product.restocked","changes":{"delta":2,"total":10}}]');
INSERT INTO nest_seckill.commits VALUES (1, 12, '2026-12-31 05:20:10.738+00', '76d9b83689b195cd', '[{"type":"order.held","order":{"id":"o5-10c7b64a29f1a239","number":5,"buyerId":"di","quantity":1,"status":"held","createdAt":1798694410738,"expiresAt":1798695010738,"reference":null}}]');
INSERT INTO nest_seckill.commits VALUES (1, 13, '2026-12-31 05:20:10.752+00', '99902d1899f035cd', '[{"type":"order.confirmed","order":{"id":"o5-10c7b64a29f1a239","number":5,"buyerId":"di","quantity":1,"status":"confirmed","createdAt":1798694410738,"expiresAt":null,"reference":null}}]');
INSERT INTO nest_seckill.commits VALUES (1, 14, '2026-12-31 05:20:10.766+00', 'bee61d0a556e9276', '[{"type":"product.updated","changes":{"orderReference":{"orderId":"o5-10c7b64a29f1a239","reference":"pay-late-1"}}}]');
INSERT INTO nest_seckill.commits VALUES (2, 1, '2026-12-31 05:20:10.802+00', 'c98f78150a9b9e15', '[{"type":"product.created","changes":{"stock":8,"perBuyerLimit":3,"holdSeconds":600,"startsAt":32472144000000,"endsAt":null,"price":9900,"currency":"EUR","metadata":{"name":"Shoe 鞋"},"requires":{"claim":"member","value":true,"until":null},"variants":[{"id":"42","stock":2,"price":null},{"id":"43","stock":2,"price":12900},{"id":"44","stock":2,"price":null},{"id":"45","stock":3,"price":13900}],"capped":true,"draw":true,"seedHash":"1d9a4e742568e15cda1cabb7dc6fad8846320c56965809671331af878c2b894e"}}]');
INSERT INTO nest_seckill.commits VALUES (2, 2, '2026-12-31 05:20:10.832+00', '51ce6f71cc0e24ea', '[{"type":"entry.created","entry":{"number":1,"buyerId":"张三","variantId":"42","quantity":1}}]');
INSERT INTO nest_seckill.commits VALUES (2, 3, '2026-12-31 05:20:10.869+00', '993248356cfdd7a9', '[{"type":"entry.created","entry":{"number":2,"buyerId":"ann","variantId":"42","quantity":1}}]');
INSERT INTO nest_seckill.commits VALUES (2, 4, '2026-12-31 05:20:10.88+00', '327cdedd9e8a20c1', '[{"type":"entry.created","entry":{"number":3,"buyerId":"bo","variantId":"42","quantity":2}}]');
INSERT INTO nest_seckill.commits VALUES (2, 5, '2026-12-31 05:20:10.891+00', '5e3b2bccb35774ce', '[{"type":"entry.created","entry":{"number":4,"buyerId":"cy","variantId":"42","quantity":1}}]');
INSERT INTO nest_seckill.commits VALUES (2, 6, '2026-12-31 05:20:10.902+00', '89fec08f4ee90a3a', '[{"type":"entry.created","entry":{"number":5,"buyerId":"di","variantId":"42","quantity":3}}]');
INSERT INTO nest_seckill.commits VALUES (2, 7, '2026-12-31 05:20:10.912+00', 'b217e7c58f4c3648', '[{"type":"entry.created","entry":{"number":6,"buyerId":"ed","variantId":"43","quantity":1}}]');
INSERT INTO nest_seckill.commits VALUES (2, 8, '2026-12-31 05:20:10.923+00', '2f92c29c3c344bf9', '[{"type":"entry.created","entry":{"number":7,"buyerId":"flo","variantId":"43","quantity":2}}]');
INSERT INTO nest_seckill.commits VALUES (2, 9, '2026-12-31 05:20:10.932+00', 'b025a65386ff73e8', '[{"type":"entry.created","entry":{"number":8,"buyerId":"gus","variantId":"43","quantity":1}}]');
INSERT INTO nest_seckill.commits VALUES (2, 10, '2026-12-31 05:20:10.942+00', '30b94a828df79819', '[{"type":"entry.created","entry":{"number":9,"buyerId":"hal","variantId":"43","quantity":1}}]');
INSERT INTO nest_seckill.commits VALUES (2, 11, '2026-12-31 05:20:10.953+00', '2885e53cb010b277', '[{"type":"entry.created","entry":{"number":10,"buyerId":"ivy","variantId":"43","quantity":1}}]');
INSERT INTO nest_seckill.commits VALUES (2, 12, '2026-12-31 05:20:10.962+00', '19b538ce2b6c5c0b', '[{"type":"entry.withdrawn","entry":{"number":10,"buyerId":"ivy","variantId":"43","quantity":1}}]');
INSERT INTO nest_seckill.commits VALUES (2, 13, '2026-12-31 05:20:10.975+00', '228853a5260d0295', '[{"type":"product.updated","changes":{"startsAt":1577836800000}},{"type":"product.drawn","changes":{"seed":"2464ee49081f7492d59e43607c6a502801667805bc842dfa581a42eead9c69cb"}},{"type":"order.held","order":{"id":"o1-dff3bc332a04985e","number":1,"buyerId":"张三","quantity":1,"status":"held","createdAt":1798694410975,"expiresAt":1798695010975,"reference":null,"items":[{"variantId":"42","quantity":1,"price":9900}],"amount":9900,"currency":"EUR","entryNumber":1}},{"type":"order.held","order":{"id":"o2-2fc2efe11e9ea46b","number":2,"buyerId":"hal","quantity":1,"status":"held","createdAt":1798694410975,"expiresAt":1798695010975,"reference":null,"items":[{"variantId":"43","quantity":1,"price":12900}],"amount":12900,"currency":"EUR","entryNumber":9}},{"type":"order.held","order":{"id":"o3-78967cb554fc4ce0","number":3,"buyerId":"ed","quantity":1,"status":"held","createdAt":1798694410975,"expiresAt":1798695010975,"reference":null,"items":[{"variantId":"43","quantity":1,"price":12900}],"amount":12900,"currency":"EUR","entryNumber":6}},{"type":"order.held","order":{"id":"o4-21bc17a9bb80b739","number":4,"buyerId":"cy","quantity":1,"status":"held","createdAt":1798694410975,"expiresAt":1798695010975,"reference":null,"items":[{"variantId":"42","quantity":1,"price":9900}],"amount":9900,"currency":"EUR","entryNumber":4}}]');
INSERT INTO nest_seckill.commits VALUES (2, 19, '2026-12-31 05:20:11.008+00', '3ab01f05884d94fd', '[{"type":"order.extended","order":{"id":"o1-dff3bc332a04985e","number":1,"buyerId":"张三","quantity":1,"status":"held","createdAt":1798694410975,"expiresAt":32472144000000,"reference":null,"items":[{"variantId":"42","quantity":1,"price":9900}],"amount":9900,"currency":"EUR","entryNumber":1}}]');
INSERT INTO nest_seckill.commits VALUES (2, 20, '2026-12-31 05:20:11.017+00', 'f3179c8e4c8368ee', '[{"type":"order.confirmed","order":{"id":"o2-2fc2efe11e9ea46b","number":2,"buyerId":"hal","quantity":1,"status":"confirmed","createdAt":1798694410975,"expiresAt":null,"reference":"pay-win-1","items":[{"variantId":"43","quantity":1,"price":12900}],"amount":12900,"currency":"EUR","entryNumber":9,"confirmedAt":1798694411017}}]');
INSERT INTO nest_seckill.commits VALUES (2, 21, '2026-12-31 05:20:11.027+00', '03be680954c3d64e', '[{"type":"order.confirmed","order":{"id":"o3-78967cb554fc4ce0","number":3,"buyerId":"ed","quantity":1,"status":"confirmed","createdAt":1798694410975,"expiresAt":null,"reference":"pay-win-2","items":[{"variantId":"43","quantity":1,"price":12900}],"amount":12900,"currency":"EUR","entryNumber":6,"confirmedAt":1798694411027}}]');
INSERT INTO nest_seckill.commits VALUES (2, 22, '2026-12-31 05:20:11.04+00', 'f4ece831c20510d4', '[{"type":"order.confirmed","order":{"id":"o4-21bc17a9bb80b739","number":4,"buyerId":"cy","quantity":1,"status":"confirmed","createdAt":1798694410975,"expiresAt":null,"reference":"pay-win-3","items":[{"variantId":"42","quantity":1,"price":9900}],"amount":9900,"currency":"EUR","entryNumber":4,"confirmedAt":1798694411040}}]');
INSERT INTO nest_seckill.commits VALUES (2, 23, '2026-12-31 05:20:11.052+00', 'a0012b66adcbf50a', '[{"type":"order.held","order":{"id":"o5-e7f651f5697a7ccf","number":5,"buyerId":"jo","quantity":1,"status":"held","createdAt":1798694411052,"expiresAt":1798695011052,"reference":null,"items":[{"variantId":"44","quantity":1,"price":9900}],"amount":9900,"currency":"EUR"}}]');
INSERT INTO nest_seckill.commits VALUES (2, 24, '2026-12-31 05:20:11.068+00', '944cdf00a0651797', '[{"type":"order.cancelled","order":{"id":"o5-e7f651f5697a7ccf","number":5,"buyerId":"jo","quantity":1,"status":"cancelled","createdAt":1798694411052,"expiresAt":null,"reference":null,"items":[{"variantId":"44","quantity":1,"price":9900}],"amount":9900,"currency":"EUR"}}]');
INSERT INTO nest_seckill.commits VALUES (2, 25, '2026-12-31 05:20:11.077+00', '13fade0eb5806fc8', '[{"type":"order.held","order":{"id":"o6-d3292bac094c5d70","number":6,"buyerId":"kim","quantity":3,"status":"held","createdAt":1798694411077,"expiresAt":1798695011077,"reference":null,"items":[{"variantId":"44","quantity":1,"price":9900},{"variantId":"45","quantity":2,"price":13900}],"amount":37700,"currency":"EUR","metadata":{"cart":"7"}}}]');
INSERT INTO nest_seckill.commits VALUES (2, 26, '2026-12-31 05:20:11.09+00', '79ae8147f51415d7', '[{"type":"order.confirmed","order":{"id":"o6-d3292bac094c5d70","number":6,"buyerId":"kim","quantity":3,"status":"confirmed","createdAt":1798694411077,"expiresAt":null,"reference":null,"items":[{"variantId":"44","quantity":1,"price":9900},{"variantId":"45","quantity":2,"price":13900}],"amount":37700,"currency":"EUR","metadata":{"cart":"7"},"confirmedAt":1798694411090}}]');
INSERT INTO nest_seckill.commits VALUES (2, 27, '2026-12-31 05:20:11.101+00', 'fdb7b1b8dcb0193e', '[{"type":"order.partially_refunded","order":{"id":"o6-d3292bac094c5d70","number":6,"buyerId":"kim","quantity":3,"status":"confirmed","createdAt":1798694411077,"expiresAt":null,"reference":null,"items":[{"variantId":"44","quantity":1,"price":9900},{"variantId":"45","quantity":2,"price":13900,"refundedQuantity":1,"writtenOffQuantity":1}],"amount":37700,"currency":"EUR","confirmedAt":1798694411090,"metadata":{"cart":"7"},"refundedQuantity":1,"writtenOffQuantity":1}}]');
INSERT INTO nest_seckill.commits VALUES (2, 28, '2026-12-31 05:20:11.11+00', 'e0339c6a886cff84', '[{"type":"product.updated","changes":{"orderReference":{"orderId":"o6-d3292bac094c5d70","reference":"pay-late-2"}}}]');
INSERT INTO nest_seckill.commits VALUES (2, 29, '2026-12-31 05:20:11.118+00', '609a2cfb70da77b4', '[{"type":"product.restocked","changes":{"delta":1,"total":7,"variantId":"44"}}]');
INSERT INTO nest_seckill.commits VALUES (2, 30, '2026-12-31 05:20:11.126+00', '683b58ef3d94f4ba', '[{"type":"order.held","order":{"id":"o7-9b574fc4f5a7267f","number":7,"buyerId":"lu","quantity":1,"status":"held","createdAt":1798694411126,"expiresAt":1798695011126,"reference":null,"items":[{"variantId":"44","quantity":1,"price":9900}],"amount":9900,"currency":"EUR"}}]');
INSERT INTO nest_seckill.commits VALUES (2, 31, '2026-12-31 05:20:11.135+00', '35c2a8cd57a44f73', '[{"type":"order.confirmed","order":{"id":"o7-9b574fc4f5a7267f","number":7,"buyerId":"lu","quantity":1,"status":"confirmed","createdAt":1798694411126,"expiresAt":null,"reference":"pay-3","items":[{"variantId":"44","quantity":1,"price":9900}],"amount":9900,"currency":"EUR","confirmedAt":1798694411135}}]');
INSERT INTO nest_seckill.commits VALUES (2, 32, '2026-12-31 05:20:11.144+00', 'a95501d52d3a54c9', '[{"type":"entry.created","entry":{"number":11,"buyerId":"mo","variantId":"42","quantity":1}}]');
INSERT INTO nest_seckill.commits VALUES (2, 33, '2026-12-31 05:20:11.152+00', '4f93d96b06f6ad3f', '[{"type":"entry.created","entry":{"number":12,"buyerId":"ned","variantId":"43","quantity":2}}]');
INSERT INTO nest_seckill.commits VALUES (3, 1, '2026-12-31 05:20:11.163+00', '5cf22901535bee79', '[{"type":"product.created","changes":{"stock":2,"perBuyerLimit":1,"holdSeconds":null,"startsAt":32472144000000,"endsAt":null,"draw":true,"seedHash":"4318777328265221e0c3a81d9359b52c04761d6c6e20a75cbd754b828f3cbdf3"}}]');
INSERT INTO nest_seckill.commits VALUES (3, 2, '2026-12-31 05:20:11.171+00', '92a6861925bdb621', '[{"type":"entry.created","entry":{"number":1,"buyerId":"张三","variantId":null,"quantity":1}}]');
INSERT INTO nest_seckill.commits VALUES (3, 3, '2026-12-31 05:20:11.179+00', '8d721e52e2370dcb', '[{"type":"entry.created","entry":{"number":2,"buyerId":"ann","variantId":null,"quantity":1}}]');
INSERT INTO nest_seckill.commits VALUES (3, 4, '2026-12-31 05:20:11.186+00', '0314dda4c8fdc596', '[{"type":"entry.created","entry":{"number":3,"buyerId":"bo","variantId":null,"quantity":1}}]');
INSERT INTO nest_seckill.commits VALUES (3, 5, '2026-12-31 05:20:11.194+00', '5bb65895d7021b53', '[{"type":"entry.created","entry":{"number":4,"buyerId":"cy","variantId":null,"quantity":1}}]');
INSERT INTO nest_seckill.commits VALUES (3, 6, '2026-12-31 05:20:11.201+00', '84d6b05a8ec70fcf', '[{"type":"entry.created","entry":{"number":5,"buyerId":"di","variantId":null,"quantity":1}}]');
INSERT INTO nest_seckill.commits VALUES (4, 1, '2026-12-31 05:20:11.209+00', '206b05d63753b26e', '[{"type":"product.created","changes":{"stock":3,"perBuyerLimit":null,"holdSeconds":null,"startsAt":null,"endsAt":null}}]');
INSERT INTO nest_seckill.commits VALUES (4, 2, '2026-12-31 05:20:11.216+00', '5a9c29ae225ea879', '[{"type":"order.confirmed","order":{"id":"o1-1ab285233248f7e6","number":1,"buyerId":null,"quantity":1,"status":"confirmed","createdAt":1798694411216,"expiresAt":null,"reference":null}}]');
INSERT INTO nest_seckill.commits VALUES (4, 3, '2026-12-31 05:20:11.224+00', '61c7716cb0de035b', '[{"type":"product.updated","changes":{"holdSeconds":12}}]');
INSERT INTO nest_seckill.commits VALUES (4, 4, '2026-12-31 05:20:11.821+00', '5229bf99ffdaa599', '[{"type":"order.held","order":{"id":"o2-0242fbabcecd0035","number":2,"buyerId":"ann","quantity":2,"status":"held","createdAt":1798694411821,"expiresAt":1798694423821,"reference":null}}]');

INSERT INTO nest_seckill.entries VALUES (2, 2, '2026-12-31 05:20:10.869+00', 1, 'ann', '42', 'ec8e7e7c830db5b6', NULL);
INSERT INTO nest_seckill.entries VALUES (2, 3, '2026-12-31 05:20:10.88+00', 2, 'bo', '42', 'b50415cba1fd8aef', NULL);
INSERT INTO nest_seckill.entries VALUES (2, 5, '2026-12-31 05:20:10.902+00', 3, 'di', '42', '3c3c74f211b193b3', NULL);
INSERT INTO nest_seckill.entries VALUES (2, 7, '2026-12-31 05:20:10.923+00', 2, 'flo', '43', '5f9e5f5f621b97fc', NULL);
INSERT INTO nest_seckill.entries VALUES (2, 8, '2026-12-31 05:20:10.932+00', 1, 'gus', '43', 'b7f4e10067d2fc60', NULL);
INSERT INTO nest_seckill.entries VALUES (2, 1, '2026-12-31 05:20:10.832+00', 1, '张三', '42', '06fe83135603647b', 1);
INSERT INTO nest_seckill.entries VALUES (2, 9, '2026-12-31 05:20:10.942+00', 1, 'hal', '43', '20a41b4e013b1dce', 2);
INSERT INTO nest_seckill.entries VALUES (2, 6, '2026-12-31 05:20:10.912+00', 1, 'ed', '43', '83139704987814b0', 3);
INSERT INTO nest_seckill.entries VALUES (2, 4, '2026-12-31 05:20:10.891+00', 1, 'cy', '42', 'abed7cb567e0feb7', 4);
INSERT INTO nest_seckill.entries VALUES (2, 11, '2026-12-31 05:20:11.144+00', 1, 'mo', '42', 'z000000000000011', NULL);
INSERT INTO nest_seckill.entries VALUES (2, 12, '2026-12-31 05:20:11.152+00', 2, 'ned', '43', 'z000000000000012', NULL);
INSERT INTO nest_seckill.entries VALUES (3, 1, '2026-12-31 05:20:11.171+00', 1, '张三', NULL, 'f27f675511eb1f9e', NULL);
INSERT INTO nest_seckill.entries VALUES (3, 2, '2026-12-31 05:20:11.179+00', 1, 'ann', NULL, 'faee84c26e7eb7c9', NULL);
INSERT INTO nest_seckill.entries VALUES (3, 3, '2026-12-31 05:20:11.186+00', 1, 'bo', NULL, '8eece7d28a128335', NULL);
INSERT INTO nest_seckill.entries VALUES (3, 4, '2026-12-31 05:20:11.194+00', 1, 'cy', NULL, '3515f6ea6b7af22b', NULL);
INSERT INTO nest_seckill.entries VALUES (3, 5, '2026-12-31 05:20:11.201+00', 1, 'di', NULL, '8c9bda34315e1ebc', NULL);

INSERT INTO nest_seckill.idempotency_keys VALUES (1, 1, 'buy
张三
k');
INSERT INTO nest_seckill.idempotency_keys VALUES (1, 2, 'buy
bo
k');
INSERT INTO nest_seckill.idempotency_keys VALUES (1, 3, 'buy
cy
k');
INSERT INTO nest_seckill.idempotency_keys VALUES (1, 2, 'restock
k');
INSERT INTO nest_seckill.idempotency_keys VALUES (2, 6, 'buy
kim
k');
INSERT INTO nest_seckill.idempotency_keys VALUES (2, 429442841995133, 'refund
o6-d3292bac094c5d70
k');
INSERT INTO nest_seckill.idempotency_keys VALUES (2, 354052689758238, 'restock
k');
INSERT INTO nest_seckill.idempotency_keys VALUES (4, 1, 'buy

d1f0c6a2-5b7e-4c39-9a41-0e8f3b6d7c25');

INSERT INTO nest_seckill.migrations VALUES (1, '2026-12-31 05:20:10.412994+00');

INSERT INTO nest_seckill.order_items VALUES (2, 1, 1, 1, '42', 9900, NULL, NULL);
INSERT INTO nest_seckill.order_items VALUES (2, 2, 1, 1, '43', 12900, NULL, NULL);
INSERT INTO nest_seckill.order_items VALUES (2, 3, 1, 1, '43', 12900, NULL, NULL);
INSERT INTO nest_seckill.order_items VALUES (2, 4, 1, 1, '42', 9900, NULL, NULL);
INSERT INTO nest_seckill.order_items VALUES (2, 5, 1, 1, '44', 9900, NULL, NULL);
INSERT INTO nest_seckill.order_items VALUES (2, 6, 1, 1, '44', 9900, NULL, NULL);
INSERT INTO nest_seckill.order_items VALUES (2, 6, 2, 2, '45', 13900, 1, 1);
INSERT INTO nest_seckill.order_items VALUES (2, 7, 1, 1, '44', 9900, NULL, NULL);

INSERT INTO nest_seckill.orders VALUES (1, 1, '2026-12-31 05:20:10.592+00', 2, false, 'o1-9cede9320e78069c', 'confirmed', '张三', NULL, 'pay-1', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO nest_seckill.orders VALUES (1, 2, '2026-12-31 05:20:10.632+00', 1, false, 'o2-12fffa37a68c05b1', 'held', 'bo', '2999-01-01 00:00:00+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO nest_seckill.orders VALUES (1, 3, '2026-12-31 05:20:10.659+00', 1, false, 'o3-875f7e8a16114d31', 'cancelled', 'cy', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO nest_seckill.orders VALUES (1, 4, '2026-12-31 05:20:10.683+00', 1, false, 'o4-76b93504e687cff3', 'refunded', '张三', NULL, 'pay-2', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO nest_seckill.orders VALUES (1, 5, '2026-12-31 05:20:10.738+00', 1, false, 'o5-10c7b64a29f1a239', 'confirmed', 'di', NULL, 'pay-late-1', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO nest_seckill.orders VALUES (2, 1, '2026-12-31 05:20:10.975+00', 1, true, 'o1-dff3bc332a04985e', 'held', '张三', '2999-01-01 00:00:00+00', NULL, 9900, 'EUR', NULL, NULL, NULL, 1, NULL);
INSERT INTO nest_seckill.orders VALUES (2, 2, '2026-12-31 05:20:10.975+00', 1, true, 'o2-2fc2efe11e9ea46b', 'confirmed', 'hal', NULL, 'pay-win-1', 12900, 'EUR', '2026-12-31 05:20:11.017+00', NULL, NULL, 9, NULL);
INSERT INTO nest_seckill.orders VALUES (2, 3, '2026-12-31 05:20:10.975+00', 1, true, 'o3-78967cb554fc4ce0', 'confirmed', 'ed', NULL, 'pay-win-2', 12900, 'EUR', '2026-12-31 05:20:11.027+00', NULL, NULL, 6, NULL);
INSERT INTO nest_seckill.orders VALUES (2, 4, '2026-12-31 05:20:10.975+00', 1, true, 'o4-21bc17a9bb80b739', 'confirmed', 'cy', NULL, 'pay-win-3', 9900, 'EUR', '2026-12-31 05:20:11.04+00', NULL, NULL, 4, NULL);
INSERT INTO nest_seckill.orders VALUES (2, 5, '2026-12-31 05:20:11.052+00', 1, true, 'o5-e7f651f5697a7ccf', 'cancelled', 'jo', NULL, NULL, 9900, 'EUR', NULL, NULL, NULL, NULL, NULL);
INSERT INTO nest_seckill.orders VALUES (2, 6, '2026-12-31 05:20:11.077+00', 3, true, 'o6-d3292bac094c5d70', 'confirmed', 'kim', NULL, 'pay-late-2', 37700, 'EUR', '2026-12-31 05:20:11.09+00', 1, 1, NULL, '{"cart":"7"}');
INSERT INTO nest_seckill.orders VALUES (2, 7, '2026-12-31 05:20:11.126+00', 1, true, 'o7-9b574fc4f5a7267f', 'confirmed', 'lu', NULL, 'pay-3', 9900, 'EUR', '2026-12-31 05:20:11.135+00', NULL, NULL, NULL, NULL);
INSERT INTO nest_seckill.orders VALUES (4, 1, '2026-12-31 05:20:11.216+00', 1, false, 'o1-1ab285233248f7e6', 'confirmed', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO nest_seckill.orders VALUES (4, 2, '2026-12-31 05:20:11.821+00', 2, false, 'o2-0242fbabcecd0035', 'held', 'ann', '2026-12-31 05:20:23.821+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);

INSERT INTO nest_seckill.products OVERRIDING SYSTEM VALUE VALUES (4, 'ticket', '206b05d63753b26e', '5229bf99ffdaa599', 3, 0, 2, 1, 2, false, NULL, 12, NULL, NULL, NULL, NULL, '{"stock":3,"perBuyerLimit":null,"holdSeconds":null,"startsAt":null,"endsAt":null}', '{}', 4, 2, 'The receiver answered 503', DEFAULT, 'infinity', '2026-12-31 05:20:23.821+00', NULL, 4);
INSERT INTO nest_seckill.products OVERRIDING SYSTEM VALUE VALUES (3, 'jacket', '5cf22901535bee79', '84d6b05a8ec70fcf', 2, 2, 0, 0, 0, false, 1, NULL, '2999-01-01 00:00:00+00', NULL, NULL, NULL, '{"stock":2,"perBuyerLimit":1,"holdSeconds":null,"startsAt":32472144000000,"endsAt":null,"draw":true}', '{"waitingList":{"closed":false,"entryCount":5,"groups":[{"variantId":null,"quantity":1,"count":5}],"passedTo":"","draw":{"seed":"24b27ceed81786f31b8a097a12c4270ef605208fe417f7f99fbd2a48bfff0189","made":false}}}', 6, 6, NULL, DEFAULT, 'infinity', NULL, '2999-01-01 00:00:00+00', 2);
INSERT INTO nest_seckill.products OVERRIDING SYSTEM VALUE VALUES (1, 'a{b', '80a1cc30571e5feb', 'bee61d0a556e9276', 10, 6, 1, 3, 5, false, 3, 600, '2020-01-01 00:00:00+00', '2999-06-01 00:00:00+00', NULL, NULL, '{"stock":8,"perBuyerLimit":3,"holdSeconds":600,"startsAt":1577836800000,"endsAt":32485190400000}', '{}', 14, 3, 'The receiver answered 503', DEFAULT, '2999-06-01 00:00:00+00', '2999-01-01 00:00:00+00', NULL, 4);
INSERT INTO nest_seckill.products OVERRIDING SYSTEM VALUE VALUES (2, 'shoe', 'c98f78150a9b9e15', '4f93d96b06f6ad3f', 7, 0, 1, 6, 7, false, 3, 600, '2020-01-01 00:00:00+00', NULL, 9900, 'EUR', '{"stock":8,"perBuyerLimit":3,"holdSeconds":600,"startsAt":32472144000000,"endsAt":null,"price":9900,"currency":"EUR","metadata":{"name":"Shoe 鞋"},"requires":{"claim":"member","value":true,"until":null},"variants":[{"id":"42","stock":2,"price":null},{"id":"43","stock":2,"price":12900},{"id":"44","stock":2,"price":null},{"id":"45","stock":3,"price":13900}],"capped":true,"draw":true}', '{"metadata":{"name":"Shoe 鞋"},"requires":{"claim":"member","value":true,"until":null},"waitingList":{"closed":false,"entryCount":12,"groups":[{"variantId":"42","quantity":1,"count":2},{"variantId":"42","quantity":2,"count":1},{"variantId":"42","quantity":3,"count":1},{"variantId":"43","quantity":1,"count":1},{"variantId":"43","quantity":2,"count":2}],"passedTo":"","draw":{"seed":"2464ee49081f7492d59e43607c6a502801667805bc842dfa581a42eead9c69cb","made":true}},"hasOrderDetails":true}', 33, 15, 'The receiver answered 503', DEFAULT, 'infinity', '2999-01-01 00:00:00+00', NULL, 7);

INSERT INTO nest_seckill.store_id VALUES ('2466627de9c805653068d560894e2a29');

INSERT INTO nest_seckill.variants VALUES (2, 1, '43', 2, 0, 0, 2, 12900);
INSERT INTO nest_seckill.variants VALUES (2, 0, '42', 2, 0, 1, 1, NULL);
INSERT INTO nest_seckill.variants VALUES (2, 3, '45', 2, 1, 0, 1, 13900);
INSERT INTO nest_seckill.variants VALUES (2, 2, '44', 3, 1, 0, 2, NULL);

INSERT INTO nest_seckill.waiting_counts VALUES (2, 2, 1, '42', 'ec8e');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 1, 1, '42', 'ec');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 1, 1, '42', 'b5');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 2, 1, '42', 'b504');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 1, 1, '42', '3c');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 2, 1, '42', '3c3c');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 2, 1, '43', '5f9e');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 1, 1, '43', '5f');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 2, 1, '43', 'b7f4');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 1, 1, '43', 'b7');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 1, 0, '43', 'c2');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 2, 0, '43', 'c265');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 2, 0, '43', '20a4');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 2, 0, '42', '06fe');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 2, 0, '43', '8313');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 1, 0, '42', 'ab');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 1, 0, '43', '20');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 1, 0, '42', '06');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 2, 0, '42', 'abed');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 1, 0, '43', '83');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 2, 1, '42', 'z0000000000000');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 1, 1, '42', 'z00000000000');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 1, 1, '43', 'z00000000000');
INSERT INTO nest_seckill.waiting_counts VALUES (2, 2, 1, '43', 'z0000000000000');
INSERT INTO nest_seckill.waiting_counts VALUES (3, 1, 1, '', 'f2');
INSERT INTO nest_seckill.waiting_counts VALUES (3, 2, 1, '', 'f27f');
INSERT INTO nest_seckill.waiting_counts VALUES (3, 1, 1, '', 'fa');
INSERT INTO nest_seckill.waiting_counts VALUES (3, 2, 1, '', 'faee');
INSERT INTO nest_seckill.waiting_counts VALUES (3, 2, 1, '', '8eec');
INSERT INTO nest_seckill.waiting_counts VALUES (3, 1, 1, '', '8e');
INSERT INTO nest_seckill.waiting_counts VALUES (3, 2, 1, '', '3515');
INSERT INTO nest_seckill.waiting_counts VALUES (3, 1, 1, '', '35');
INSERT INTO nest_seckill.waiting_counts VALUES (3, 2, 1, '', '8c9b');
INSERT INTO nest_seckill.waiting_counts VALUES (3, 1, 1, '', '8c');

SELECT pg_catalog.setval('nest_lock_v1.numbers', 1798694410440648, true);

SELECT pg_catalog.setval('nest_seckill.products_ref_seq', 4, true);

ALTER TABLE ONLY nest_lock_v1.claims
    ADD CONSTRAINT claims_pkey PRIMARY KEY (key_hash, owner);

ALTER TABLE ONLY nest_seckill.buyers
    ADD CONSTRAINT buyers_pkey PRIMARY KEY (product_ref, id);

ALTER TABLE ONLY nest_seckill.commits
    ADD CONSTRAINT commits_pkey PRIMARY KEY (product_ref, first_event);

ALTER TABLE ONLY nest_seckill.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (product_ref, buyer_id);

ALTER TABLE ONLY nest_seckill.idempotency_keys
    ADD CONSTRAINT idempotency_keys_pkey PRIMARY KEY (product_ref, key);

ALTER TABLE ONLY nest_seckill.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);

ALTER TABLE ONLY nest_seckill.order_items
    ADD CONSTRAINT order_items_pkey PRIMARY KEY (product_ref, order_number, "position");

ALTER TABLE ONLY nest_seckill.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (product_ref, number);

ALTER TABLE ONLY nest_seckill.products
    ADD CONSTRAINT products_id_key UNIQUE (id);

ALTER TABLE ONLY nest_seckill.products
    ADD CONSTRAINT products_pkey PRIMARY KEY (ref);

ALTER TABLE ONLY nest_seckill.rate_counts
    ADD CONSTRAINT rate_counts_pkey PRIMARY KEY (key);

ALTER TABLE ONLY nest_seckill.store_id
    ADD CONSTRAINT store_id_pkey PRIMARY KEY (id);

ALTER TABLE ONLY nest_seckill.variants
    ADD CONSTRAINT variants_pkey PRIMARY KEY (product_ref, "position");

ALTER TABLE ONLY nest_seckill.waiting_counts
    ADD CONSTRAINT waiting_counts_pkey PRIMARY KEY (product_ref, variant_id, level, prefix);

CREATE INDEX entries_waiting ON nest_seckill.entries USING btree (product_ref, COALESCE(variant_id, ''::text), quantity, rank) WHERE (order_number IS NULL);

CREATE INDEX heartbeats_by_time ON nest_seckill.heartbeats USING btree (at);

CREATE INDEX orders_by_buyer ON nest_seckill.orders USING btree (product_ref, buyer_id, number) WHERE (buyer_id IS NOT NULL);

CREATE INDEX orders_held ON nest_seckill.orders USING btree (product_ref, expires_at) WHERE (status = 'held'::text);

CREATE INDEX products_due ON nest_seckill.products USING btree (LEAST(first_hold_at, list_due_at), ref) WHERE (LEAST(first_hold_at, list_due_at) IS NOT NULL);

CREATE INDEX products_live ON nest_seckill.products USING btree (live_until) WHERE (live_until IS NOT NULL);

CREATE INDEX products_undelivered ON nest_seckill.products USING btree (ref) WHERE undelivered;

CREATE INDEX rate_counts_by_reset ON nest_seckill.rate_counts USING btree (resets_at);

ALTER TABLE ONLY nest_seckill.commits
    ADD CONSTRAINT commits_product_ref_fkey FOREIGN KEY (product_ref) REFERENCES nest_seckill.products(ref);
