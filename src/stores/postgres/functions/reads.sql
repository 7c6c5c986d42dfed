-- What every call starts with, and the snapshot that a turn reads. A time travels as milliseconds since 1970.

CREATE OR REPLACE FUNCTION time_of(ms bigint) RETURNS timestamptz LANGUAGE sql IMMUTABLE AS
  $$ SELECT to_timestamp(ms / 1000::float8) $$;

CREATE OR REPLACE FUNCTION ms_of(at timestamptz) RETURNS bigint LANGUAGE sql STABLE AS
  $$ SELECT CASE WHEN isfinite(at) THEN round(date_part('epoch', at) * 1000)::bigint END $$;

CREATE OR REPLACE FUNCTION clock_ms() RETURNS bigint LANGUAGE sql AS
  $$ SELECT round(date_part('epoch', date_trunc('milliseconds', clock_timestamp())) * 1000)::bigint $$;

-- Refuses a caller or a server that must not be used, and overrides for this transaction the settings that could
-- harm it. Older instances call it too, so its signature never changes.
-- Result: whether commits wait for a synchronous standby.
CREATE OR REPLACE FUNCTION begin_call(known_version integer, durable boolean) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  stored_version integer;
BEGIN
  IF pg_is_in_recovery() THEN
    RAISE read_only_sql_transaction USING MESSAGE = 'this server is a standby, and the store needs the primary';
  END IF;
  PERFORM
    set_config('synchronous_commit', CASE
      WHEN NOT durable THEN 'off'
      WHEN current_setting('synchronous_commit') IN ('off', 'local', 'remote_write') THEN 'on'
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

-- The first statement of every call. The transaction goes on after it, in the store's schema.
CREATE OR REPLACE PROCEDURE enter(schema text, known_version integer, durable boolean, INOUT standbys boolean, INOUT start bigint)
LANGUAGE plpgsql AS $$
BEGIN
  -- A default of repeatable read would hide what a lock waited for.
  IF current_setting('transaction_isolation') <> 'read committed' THEN
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
  END IF;
  PERFORM set_config('search_path', quote_ident(schema) || ', pg_temp', true);
  -- A server that logs statements adds their parameters. Only a superuser may turn that off.
  IF current_setting('is_superuser')::boolean AND current_setting('log_parameter_max_length', true) <> '0' THEN
    SET LOCAL log_parameter_max_length = 0;
  END IF;
  standbys := begin_call(known_version, durable);
  start := ms_of(pg_postmaster_start_time());
END $$;

-- The advisory lock that a commit holds from before it looks at the clock until it is visible.
CREATE OR REPLACE FUNCTION commit_lock(product_id text) RETURNS bigint LANGUAGE sql STABLE AS
  $$ SELECT hashtextextended(current_schema() || '/' || product_id, 0) $$;

-- Waits for the product's commit in flight, if any, and returns the time. A commit whose deadline is before that
-- time is now either visible or refused for good, however long the disk or a standby took.
-- Result: null if there is such a commit and `may_wait` is false.
CREATE OR REPLACE FUNCTION settled_time(product_id text, may_wait boolean) RETURNS bigint LANGUAGE plpgsql AS $$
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

-- How many tables have rows of the product. It returns a table so that the planner merges it into its caller.
CREATE OR REPLACE FUNCTION tables_in_use(product bigint) RETURNS TABLE (count integer) LANGUAGE sql STABLE AS $$
  SELECT EXISTS (SELECT FROM commits WHERE product_ref = product)::integer
       + EXISTS (SELECT FROM variants WHERE product_ref = product)::integer
       + EXISTS (SELECT FROM variant_groups WHERE product_ref = product)::integer
       + EXISTS (SELECT FROM index_members WHERE product_ref = product)::integer
       + EXISTS (SELECT FROM orders WHERE product_ref = product)::integer
       + EXISTS (SELECT FROM order_items WHERE product_ref = product)::integer
       + EXISTS (SELECT FROM idempotency_keys WHERE product_ref = product)::integer
       + EXISTS (SELECT FROM buyers WHERE product_ref = product)::integer
       + EXISTS (SELECT FROM entries WHERE product_ref = product)::integer
$$;

-- Fewer tables than its last commit left means that one was emptied.
CREATE OR REPLACE FUNCTION is_damaged(product bigint, tables_left integer) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (SELECT count <> tables_left FROM tables_in_use(product));
END $$;

-- The id of the commit that holds this event, or of the last one before it. '' if there is none.
CREATE OR REPLACE FUNCTION commit_at(product bigint, event bigint) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN coalesce(
    (SELECT id FROM commits WHERE product_ref = product AND first_event <= event ORDER BY first_event DESC LIMIT 1), '');
END $$;

-- The prefix under which waiting_counts has a rank at level 1 or 2. A draw's ranks differ in their first
-- characters. The ranks of later arrivals, which start with z, differ in their last.
CREATE OR REPLACE FUNCTION rank_prefix(rank text, level integer) RETURNS text LANGUAGE sql IMMUTABLE AS
  $$ SELECT left(rank, CASE WHEN left(rank, 1) = 'z' THEN 10 ELSE 0 END + 2 * level) $$;

-- This function and the views give rows as rows.ts decodes them.
CREATE OR REPLACE FUNCTION meta_json(p products, now_ms bigint) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
  old_variants json;
BEGIN
  IF p.ref IS NULL THEN RETURN json_build_object('now', now_ms); END IF;
  -- A product of 1.1 has its whole definition here, and not a digest. It is read with its variants.
  IF json_typeof(p.definition) = 'object' THEN
    SELECT json_agg(v) INTO old_variants
    FROM (SELECT id, price, total, available, held, sold FROM variants WHERE product_ref = p.ref ORDER BY position) v;
  END IF;
  RETURN json_build_object('now', now_ms, 'stored', json_build_object(
    'id', p.id, 'incarnation', p.incarnation, 'version', p.version, 'eventCount', p.event_count,
    'delivered', p.delivered, 'deliveryError', p.delivery_error, 'damaged', is_damaged(p.ref, p.tables_in_use),
    'details', p.details,
    'columns', json_build_object(
      'total', p.total, 'available', p.available, 'held', p.held, 'sold', p.sold, 'orderCount', p.order_count,
      'paused', nullif(p.paused, false), 'perBuyerLimit', p.per_buyer_limit, 'holdSeconds', p.hold_seconds,
      'startsAt', ms_of(p.starts_at), 'endsAt', ms_of(p.ends_at), 'price', p.price, 'currency', p.currency,
      'definition', p.definition, 'variants', old_variants)));
END $$;

CREATE OR REPLACE VIEW order_json AS
SELECT product_ref, number, buyer_id, status, expires_at, json_build_array(
  id, number, buyer_id, quantity, status, ms_of(created_at), ms_of(expires_at), reference,
  CASE WHEN has_items THEN array_to_json(ARRAY(
    SELECT json_build_array(i.variant_id, i.quantity, i.price, i.refunded_quantity, i.written_off_quantity)
    FROM order_items i WHERE i.product_ref = o.product_ref AND i.order_number = o.number ORDER BY i.position)) END,
  amount, currency, ms_of(confirmed_at), refunded_quantity, written_off_quantity, metadata, entry_number,
  refunded_amount, ms_of(refunded_at), events, details) AS body, has_items
FROM orders o;

CREATE OR REPLACE VIEW entry_json AS
SELECT product_ref, buyer_id, coalesce(variant_id, '') AS variant_key, quantity, rank, order_number,
       json_build_array(number, buyer_id, variant_id, quantity, rank, ms_of(entered_at), order_number, max_amount) AS body
FROM entries;

CREATE OR REPLACE VIEW variant_json AS
SELECT product_ref, id, group_id,
       json_build_array(id, position, group_id, total, available, held, sold, price, details) AS body
FROM variants;

CREATE OR REPLACE VIEW buyer_json AS
SELECT product_ref, id, json_build_array(id, units, details) AS body FROM buyers;

CREATE OR REPLACE FUNCTION parts_json(product bigint) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN json_build_array(
    (SELECT json_agg(body) FROM variant_json WHERE product_ref = product),
    (SELECT json_agg(details) FROM variant_groups WHERE product_ref = product));
END $$;

-- One snapshot of all that a batch touches. `request` is a ReadSet.
-- Each LIMIT 1 keeps the planner from turning a list of index lookups into a scan of the product's rows.
CREATE OR REPLACE FUNCTION snapshot_json(request jsonb, most_lapsed integer, now_ms bigint) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
  p products;
  deleted boolean := false;
  lapsed bigint[];
  remembered bigint[];
  owners text[];
  waiters text[];
  with_items bigint[];
  variant_ids text[];
  group_ids text[];
  found_keys json;
  found_orders json;
  found_buyers json;
  found_entries json;
  found_waiting json;
  found_variants json;
  found_groups json;
BEGIN
  SELECT * INTO p FROM products WHERE id = request->>'productId';
  IF NOT FOUND THEN deleted := EXISTS (SELECT FROM deleted_products WHERE id = request->>'productId'); END IF;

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
    SELECT json_agg(o.body), array_agg(o.buyer_id), array_agg(o.number) FILTER (WHERE o.has_items)
    INTO found_orders, owners, with_items
    FROM (SELECT unnest(lapsed[:most_lapsed] || remembered)
          UNION SELECT jsonb_array_elements_text(request->'orderNumbers')::bigint) AS asked (number),
      LATERAL (SELECT * FROM order_json WHERE product_ref = p.ref AND number = asked.number LIMIT 1) o;
  END IF;

  IF owners IS NOT NULL OR request->'entrantIds' <> '[]' THEN
    SELECT json_agg(e.body), array_agg(e.variant_key) INTO found_entries, variant_ids
    FROM (SELECT unnest(owners) UNION SELECT jsonb_array_elements_text(request->'entrantIds')) AS asked (id),
      LATERAL (SELECT * FROM entry_json WHERE product_ref = p.ref AND buyer_id = asked.id LIMIT 1) e;
  END IF;

  IF request ? 'waiting' THEN
    SELECT json_agg(json_build_array(q.position - 1, e.body) ORDER BY e.rank), array_agg(e.buyer_id)
    INTO found_waiting, waiters
    FROM jsonb_array_elements(request->'waiting') WITH ORDINALITY AS q (asked, position),
      LATERAL (
        SELECT * FROM entry_json
        WHERE product_ref = p.ref AND order_number IS NULL AND variant_key = coalesce(asked->>'variantId', '')
          AND quantity = (asked->'quantity')::integer AND rank >= asked->>'from'
        ORDER BY rank LIMIT (asked->'limit')::integer + 1) e;
  END IF;

  IF NOT request ? 'allVariants' AND (with_items IS NOT NULL OR variant_ids IS NOT NULL OR request->'variantIds' <> '[]') THEN
    SELECT json_agg(v.body), array_agg(DISTINCT v.group_id) FILTER (WHERE v.group_id IS NOT NULL)
    INTO found_variants, group_ids
    FROM (SELECT unnest(variant_ids) UNION SELECT jsonb_array_elements_text(request->'variantIds')
          UNION SELECT unnest(ARRAY(SELECT variant_id FROM order_items WHERE product_ref = p.ref AND order_number = n))
          FROM unnest(with_items) AS n) AS asked (id),
      LATERAL (SELECT * FROM variant_json WHERE product_ref = p.ref AND id = asked.id LIMIT 1) v;
  END IF;

  IF group_ids IS NOT NULL THEN
    SELECT json_agg(g.details) INTO found_groups
    FROM unnest(group_ids) AS asked,
      LATERAL (SELECT * FROM variant_groups WHERE product_ref = p.ref AND id = asked LIMIT 1) g;
  END IF;

  IF owners IS NOT NULL OR waiters IS NOT NULL OR request->'buyerIds' <> '[]' THEN
    SELECT json_agg(b.body) INTO found_buyers
    FROM (SELECT unnest(owners || waiters) UNION SELECT jsonb_array_elements_text(request->'buyerIds')) AS asked (id),
      LATERAL (SELECT * FROM buyer_json WHERE product_ref = p.ref AND id = asked.id LIMIT 1) b;
  END IF;

  RETURN json_build_object(
    'meta', meta_json(p, now_ms), 'keys', found_keys, 'orders', found_orders, 'buyers', found_buyers,
    'entries', found_entries, 'waiting', found_waiting, 'moreLapsed', coalesce(cardinality(lapsed), 0) > most_lapsed,
    'parts', CASE WHEN request ? 'allVariants' THEN parts_json(p.ref) ELSE json_build_array(found_variants, found_groups) END,
    'deleted', deleted);
END $$;

-- Result: for each request its snapshot, or null if a commit is in flight and `may_wait` is false.
CREATE OR REPLACE FUNCTION read_products(requests jsonb, most_lapsed integer, may_wait boolean) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  now_ms bigint;
  snapshots json[];
BEGIN
  FOR i IN 0 .. jsonb_array_length(requests) - 1 LOOP
    now_ms := settled_time(requests->i->>'productId', may_wait);
    -- This is a statement of its own, so it sees the commit that was waited for.
    snapshots[i] := CASE WHEN now_ms IS NOT NULL THEN snapshot_json(requests->i, most_lapsed, now_ms) END;
  END LOOP;
  RETURN array_to_json(snapshots);
END $$;
