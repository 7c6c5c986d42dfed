-- Writes what the rules have decided. Nothing here decides anything but whether a commit still applies.

-- Result: the earliest deadline among the held orders that it wrote.
CREATE OR REPLACE FUNCTION write_orders(product bigint, changed jsonb) RETURNS timestamptz LANGUAGE plpgsql AS $$
DECLARE
  earliest timestamptz;
  any_items boolean;
BEGIN
  WITH written AS (
    INSERT INTO orders (
      product_ref, number, id, buyer_id, quantity, status, created_at, expires_at, reference, has_items, amount,
      currency, confirmed_at, refunded_quantity, written_off_quantity, entry_number, metadata, refunded_amount,
      refunded_at, events, details)
    SELECT product, number, id, "buyerId", quantity, status, time_of("createdAt"), time_of("expiresAt"), reference,
      items IS NOT NULL, amount, currency, time_of("confirmedAt"), "refundedQuantity", "writtenOffQuantity",
      "entryNumber", metadata::json, "refundedAmount", time_of("refundedAt"), events, details::json
    FROM jsonb_to_recordset(changed) AS o (
      number bigint, id text, "buyerId" text, quantity integer, status text, "createdAt" bigint, "expiresAt" bigint,
      reference text, items jsonb, amount bigint, currency text, "confirmedAt" bigint, "refundedQuantity" integer,
      "writtenOffQuantity" integer, "entryNumber" bigint, metadata text, "refundedAmount" bigint, "refundedAt" bigint,
      events json, details text)
    ON CONFLICT (product_ref, number) DO UPDATE SET
      status = excluded.status, expires_at = excluded.expires_at, reference = excluded.reference,
      confirmed_at = excluded.confirmed_at, refunded_quantity = excluded.refunded_quantity,
      written_off_quantity = excluded.written_off_quantity, refunded_amount = excluded.refunded_amount,
      refunded_at = excluded.refunded_at, events = excluded.events, details = excluded.details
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

-- Replaces entries. `removed` has them as they are stored, and `added` as they are to be.
CREATE OR REPLACE FUNCTION write_entries(product bigint, removed jsonb, added jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM entries WHERE ctid = ANY (ARRAY(
    SELECT (SELECT ctid FROM entries WHERE product_ref = product AND buyer_id = entry->>'buyerId')
    FROM jsonb_array_elements(removed) AS entry));

  INSERT INTO entries (product_ref, number, buyer_id, variant_id, quantity, rank, entered_at, order_number, max_amount)
  SELECT product, number, "buyerId", "variantId", quantity, rank, time_of("enteredAt"), "orderNumber", "maxAmount"
  FROM jsonb_to_recordset(added) AS e (
    number bigint, "buyerId" text, "variantId" text, quantity integer, rank text, "enteredAt" bigint, "orderNumber" bigint,
    "maxAmount" bigint);

  INSERT INTO waiting_counts AS stored (product_ref, variant_id, level, prefix, waiting)
  SELECT product, coalesce(e."variantId", ''), level, rank_prefix(e.rank, level), sum(step)
  FROM (VALUES (removed, -1), (added, 1)) AS lists (list, step),
    jsonb_to_recordset(list) AS e ("variantId" text, rank text, "orderNumber" bigint),
    generate_series(1, 2) AS level
  WHERE e."orderNumber" IS NULL
  GROUP BY 2, 3, 4
  ON CONFLICT (product_ref, variant_id, level, prefix) DO UPDATE SET waiting = stored.waiting + excluded.waiting;
END $$;

-- `change` is what encodeCommit in rows.ts makes. A list that would be empty is absent.
CREATE OR REPLACE FUNCTION write_changes(p products, change jsonb, events json) RETURNS void LANGUAGE plpgsql AS $$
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
    INSERT INTO variants (product_ref, position, id, group_id, total, available, held, sold, price, details)
    SELECT p.ref, position, id, "group", total, available, held, sold, price, details::json
    FROM jsonb_to_recordset(change->'variants') AS v (
      position integer, id text, "group" text, total integer, available integer, held integer, sold integer,
      price bigint, details text)
    ON CONFLICT (product_ref, position) DO UPDATE SET
      total = excluded.total, available = excluded.available, held = excluded.held, sold = excluded.sold,
      price = excluded.price, details = excluded.details;
  END IF;

  IF change ? 'groups' THEN
    INSERT INTO variant_groups (product_ref, id, details)
    SELECT p.ref, pair->>0, (pair->>1)::json FROM jsonb_array_elements(change->'groups') AS pair
    ON CONFLICT (product_ref, id) DO UPDATE SET details = excluded.details;
  END IF;

  IF change ? 'index' THEN
    DELETE FROM index_members WHERE ctid = ANY (ARRAY(
      SELECT (SELECT ctid FROM index_members WHERE product_ref = p.ref AND member = pair->>0)
      FROM jsonb_array_elements(change->'index') AS pair WHERE NOT (pair->1)::boolean));
    INSERT INTO index_members (product_ref, member)
    SELECT p.ref, pair->>0 FROM jsonb_array_elements(change->'index') AS pair WHERE (pair->1)::boolean
    ON CONFLICT DO NOTHING;
  END IF;

  IF change ? 'keys' THEN
    INSERT INTO idempotency_keys (product_ref, key, value)
    SELECT p.ref, pair->>0, (pair->1)::bigint FROM jsonb_array_elements(change->'keys') AS pair;
  END IF;

  IF change ? 'buyers' THEN
    INSERT INTO buyers (product_ref, id, units, details)
    SELECT p.ref, pair->>0, (pair->1)::integer, (pair->>2)::json FROM jsonb_array_elements(change->'buyers') AS pair
    ON CONFLICT (product_ref, id) DO UPDATE SET units = excluded.units, details = excluded.details;
  END IF;

  IF change ? 'entries' THEN
    PERFORM write_entries(p.ref, change->'entries'->'removed', change->'entries'->'added');
  END IF;

  UPDATE products SET
    version = change->>'id', event_count = (change->'eventCount')::bigint,
    total = n.total, available = n.available, held = n.held, sold = n.sold, order_count = n."orderCount",
    paused = coalesce(n.paused, false), per_buyer_limit = n."perBuyerLimit", hold_seconds = n."holdSeconds",
    starts_at = time_of(n."startsAt"), ends_at = time_of(n."endsAt"), price = n.price, currency = n.currency,
    definition = to_json(n.definition), details = n.details::json,
    first_hold_at = first_hold, list_due_at = time_of(n."workDueAt"),
    delivered = coalesce((change->'delivered')::bigint, delivered),
    live_until = CASE WHEN n."hasUnitsLeft" THEN coalesce(time_of(n."endsAt"), 'infinity') END,
    tables_in_use = tables_in_use(p.ref)
  FROM jsonb_to_record(product) AS n (
    total integer, available integer, held integer, sold integer, "orderCount" bigint, paused boolean,
    "perBuyerLimit" integer, "holdSeconds" integer, "startsAt" bigint, "endsAt" bigint, price bigint, currency text,
    definition text, details text, "workDueAt" bigint, "hasUnitsLeft" boolean)
  WHERE ref = p.ref;
END $$;

-- Applies one commit if its product is still as it was read. Safe to run twice. With no events, it deletes the product.
-- Result: 'applied'; 'repeated' if an earlier copy was applied, perhaps on no standby; 'conflict'; 'late'; or null if
-- it would have to wait for the product.
CREATE OR REPLACE FUNCTION apply_commit(change jsonb, events json) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  product_id CONSTANT text := change->>'productId';
  not_after CONSTANT bigint := change->'notAfter';
  p products;
BEGIN
  IF NOT pg_try_advisory_xact_lock(commit_lock(product_id)) THEN RETURN NULL; END IF;
  SELECT * INTO p FROM products WHERE id = product_id FOR NO KEY UPDATE SKIP LOCKED;
  IF NOT FOUND THEN
    IF EXISTS (SELECT FROM products WHERE id = product_id) THEN RETURN NULL; END IF;
  END IF;

  -- Another incarnation is another product of the same name: the one that was read is gone.
  IF events IS NULL AND coalesce(p.incarnation, '') <> change->>'incarnation' THEN RETURN 'repeated'; END IF;
  IF coalesce(p.version, (SELECT 'deleted' FROM deleted_products WHERE id = product_id), '') <> change->>'versionRead' THEN
    RETURN CASE WHEN commit_at(p.ref, (change->'firstEvent')::bigint) = change->>'id' THEN 'repeated' ELSE 'conflict' END;
  END IF;
  IF clock_ms() > not_after THEN RETURN 'late'; END IF;

  IF events IS NULL THEN
    -- Its other rows are purged afterwards, a few thousand at a time.
    UPDATE products SET id = NULL, delivered = event_count, live_until = NULL, first_hold_at = NULL, list_due_at = NULL
    WHERE ref = p.ref;
    IF (change->'keepsName')::boolean THEN INSERT INTO deleted_products VALUES (product_id); END IF;
  ELSE
    IF p.ref IS NULL THEN
      DELETE FROM deleted_products WHERE id = product_id;
      INSERT INTO products (id, incarnation, definition) VALUES (product_id, change->>'id', '""') RETURNING * INTO p;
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

-- Result: what apply_commit gives for each.
CREATE OR REPLACE FUNCTION apply_commits(changes jsonb, event_lists json) RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
  -- Any other row that somebody has locked fails the call, before it holds up the other products for long.
  SET LOCAL lock_timeout = 10;
  RETURN ARRAY(
    SELECT apply_commit(change, CASE WHEN change ? 'product' THEN events END)
    FROM ROWS FROM (jsonb_array_elements(changes), json_array_elements(event_lists)) AS sent (change, events));
END $$;

-- Makes this transaction wait for the synchronous standbys. A standby that has it has every earlier commit too.
CREATE OR REPLACE FUNCTION probe_standbys() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  probe tid;
BEGIN
  INSERT INTO standby_probes DEFAULT VALUES RETURNING ctid INTO probe;
  DELETE FROM standby_probes WHERE ctid = probe;
END $$;
