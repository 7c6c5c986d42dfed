-- Writes what the rules have decided. Nothing here decides anything but whether a commit still applies.
-- Starting a statement costs more than writing a row, so each statement serves all the commits of a call.
-- `changes` are what encodeCommit in rows.ts makes, and `refs` their products. A list that would be empty is absent.

CREATE OR REPLACE FUNCTION write_orders(refs bigint[], changes jsonb[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  any_items boolean;
BEGIN
  WITH written AS (
    INSERT INTO orders (
      product_ref, number, id, buyer_id, quantity, status, created_at, expires_at, reference, has_items, amount,
      currency, confirmed_at, refunded_quantity, written_off_quantity, entry_number, metadata, refunded_amount,
      refunded_at, events, details)
    SELECT ref, number, id, "buyerId", quantity, status, time_of("createdAt"), time_of("expiresAt"), reference,
      items IS NOT NULL, amount, currency, time_of("confirmedAt"), "refundedQuantity", "writtenOffQuantity",
      "entryNumber", metadata::json, "refundedAmount", time_of("refundedAt"), events, details::json
    FROM unnest(refs, changes) AS c (ref, change), jsonb_to_recordset(change->'orders') AS o (
      number bigint, id text, "buyerId" text, quantity integer, status text, "createdAt" bigint, "expiresAt" bigint,
      reference text, items jsonb, amount bigint, currency text, "confirmedAt" bigint, "refundedQuantity" integer,
      "writtenOffQuantity" integer, "entryNumber" bigint, metadata text, "refundedAmount" bigint, "refundedAt" bigint,
      events json, details text)
    ON CONFLICT (product_ref, number) DO UPDATE SET
      status = excluded.status, expires_at = excluded.expires_at, reference = excluded.reference,
      confirmed_at = excluded.confirmed_at, refunded_quantity = excluded.refunded_quantity,
      written_off_quantity = excluded.written_off_quantity, refunded_amount = excluded.refunded_amount,
      refunded_at = excluded.refunded_at, events = excluded.events, details = excluded.details
    RETURNING has_items)
  SELECT bool_or(has_items) INTO any_items FROM written;

  IF any_items THEN
    INSERT INTO order_items AS stored (
      product_ref, order_number, position, variant_id, quantity, price, refunded_quantity, written_off_quantity)
    SELECT ref, o.number, i.position, item->>'variantId', (item->'quantity')::integer, (item->>'price')::bigint,
      (item->>'refundedQuantity')::integer, (item->>'writtenOffQuantity')::integer
    FROM unnest(refs, changes) AS c (ref, change), jsonb_to_recordset(change->'orders') AS o (number bigint, items jsonb),
      jsonb_array_elements(o.items) WITH ORDINALITY AS i (item, position)
    ON CONFLICT (product_ref, order_number, position) DO UPDATE SET
      refunded_quantity = excluded.refunded_quantity, written_off_quantity = excluded.written_off_quantity
    WHERE stored.refunded_quantity IS DISTINCT FROM excluded.refunded_quantity;
  END IF;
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

-- `has` has every field that any of the changes has.
CREATE OR REPLACE FUNCTION write_changes(refs bigint[], changes jsonb[], event_lists json[], has text[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO commits (product_ref, first_event, id, at, events)
  SELECT ref, (change->'firstEvent')::bigint, change->>'id', time_of((change->'at')::bigint), events
  FROM unnest(refs, changes, event_lists) AS c (ref, change, events);

  IF 'orders' = ANY (has) THEN PERFORM write_orders(refs, changes); END IF;

  IF 'variants' = ANY (has) THEN
    INSERT INTO variants (product_ref, position, id, group_id, total, available, held, sold, price, details)
    SELECT ref, position, id, "group", total, available, held, sold, price, details::json
    FROM unnest(refs, changes) AS c (ref, change), jsonb_to_recordset(change->'variants') AS v (
      position integer, id text, "group" text, total integer, available integer, held integer, sold integer,
      price bigint, details text)
    ON CONFLICT (product_ref, position) DO UPDATE SET
      total = excluded.total, available = excluded.available, held = excluded.held, sold = excluded.sold,
      price = excluded.price, details = excluded.details;
  END IF;

  IF 'groups' = ANY (has) THEN
    INSERT INTO variant_groups (product_ref, id, details)
    SELECT ref, pair->>0, (pair->>1)::json
    FROM unnest(refs, changes) AS c (ref, change), jsonb_array_elements(change->'groups') AS pair
    ON CONFLICT (product_ref, id) DO UPDATE SET details = excluded.details;
  END IF;

  IF 'index' = ANY (has) THEN
    DELETE FROM index_members WHERE ctid = ANY (ARRAY(
      SELECT (SELECT ctid FROM index_members WHERE product_ref = ref AND member = pair->>0)
      FROM unnest(refs, changes) AS c (ref, change), jsonb_array_elements(change->'index') AS pair
      WHERE NOT (pair->1)::boolean));
    INSERT INTO index_members (product_ref, member)
    SELECT ref, pair->>0 FROM unnest(refs, changes) AS c (ref, change), jsonb_array_elements(change->'index') AS pair
    WHERE (pair->1)::boolean
    ON CONFLICT DO NOTHING;
  END IF;

  IF 'keys' = ANY (has) THEN
    INSERT INTO idempotency_keys (product_ref, key, value)
    SELECT ref, pair->>0, (pair->1)::bigint
    FROM unnest(refs, changes) AS c (ref, change), jsonb_array_elements(change->'keys') AS pair;
  END IF;

  IF 'buyers' = ANY (has) THEN
    INSERT INTO buyers (product_ref, id, units, details)
    SELECT ref, pair->>0, (pair->1)::integer, (pair->>2)::json
    FROM unnest(refs, changes) AS c (ref, change), jsonb_array_elements(change->'buyers') AS pair
    ON CONFLICT (product_ref, id) DO UPDATE SET units = excluded.units, details = excluded.details;
  END IF;

  IF 'entries' = ANY (has) THEN
    PERFORM write_entries(ref, change->'entries'->'removed', change->'entries'->'added')
    FROM unnest(refs, changes) AS c (ref, change) WHERE change ? 'entries';
  END IF;

  -- It has no join, for which a plan that was made on an empty table could read every product.
  UPDATE products p SET (
    version, event_count, total, available, held, sold, order_count, paused, per_buyer_limit, hold_seconds, starts_at,
    ends_at, price, currency, definition, details, list_due_at, delivered, live_until, first_hold_at, tables_in_use
  ) = (
    SELECT change->>'id', (change->'eventCount')::bigint, total, available, held, sold, "orderCount",
      coalesce(paused, false), "perBuyerLimit", "holdSeconds", time_of("startsAt"), time_of("endsAt"), price, currency,
      to_json(definition), details::json, time_of("workDueAt"), coalesce((change->'delivered')::bigint, p.delivered),
      CASE WHEN "hasUnitsLeft" THEN coalesce(time_of("endsAt"), 'infinity') END,
      CASE WHEN held = 0 THEN NULL WHEN NOT change ? 'orders' THEN p.first_hold_at ELSE (
        SELECT expires_at FROM orders
        WHERE product_ref = p.ref AND status = 'held' AND expires_at >= least(p.first_hold_at, time_of("firstHoldAt"))
        ORDER BY expires_at LIMIT 1) END,
      (SELECT count FROM tables_in_use(p.ref))
    FROM (SELECT changes[array_position(refs, p.ref)]) AS c (change), jsonb_to_record(change->'product') AS n (
      total integer, available integer, held integer, sold integer, "orderCount" bigint, paused boolean,
      "perBuyerLimit" integer, "holdSeconds" integer, "startsAt" bigint, "endsAt" bigint, price bigint, currency text,
      definition text, details text, "workDueAt" bigint, "firstHoldAt" bigint, "hasUnitsLeft" boolean))
  WHERE ref = ANY (refs);
END $$;

-- Locks a commit's product, and checks that it is still as it was read. It also makes or deletes the product's row.
-- `outcome`: 'applied'; 'repeated' if an earlier copy was applied, perhaps on no standby; 'conflict'; 'late'; or null
-- if it would have to wait for the product. `product` is null unless there are changes to write.
CREATE OR REPLACE FUNCTION admit_commit(change jsonb, OUT outcome text, OUT product bigint) LANGUAGE plpgsql AS $$
DECLARE
  product_id CONSTANT text := change->>'productId';
  deletes CONSTANT boolean := NOT change ? 'product';
  p record;
BEGIN
  IF NOT pg_try_advisory_xact_lock(commit_lock(product_id)) THEN RETURN; END IF;
  SELECT ref, incarnation, version, tables_in_use INTO p FROM products WHERE id = product_id FOR NO KEY UPDATE SKIP LOCKED;
  IF NOT FOUND THEN
    IF EXISTS (SELECT FROM products WHERE id = product_id) THEN RETURN; END IF;
    p.version := (SELECT 'deleted' FROM deleted_products WHERE id = product_id);
  END IF;

  -- Another incarnation is another product of the same name: the one that was read is gone.
  IF deletes AND coalesce(p.incarnation, '') <> change->>'incarnation' THEN
    outcome := 'repeated';
  ELSIF coalesce(p.version, '') <> change->>'versionRead' THEN
    outcome := CASE WHEN commit_at(p.ref, (change->'firstEvent')::bigint) = change->>'id' THEN 'repeated' ELSE 'conflict' END;
  ELSIF clock_ms() > (change->'notAfter')::bigint THEN
    outcome := 'late';
  ELSIF deletes THEN
    -- Its other rows are purged afterwards, a few thousand at a time.
    UPDATE products SET id = NULL, delivered = event_count, live_until = NULL, first_hold_at = NULL, list_due_at = NULL
    WHERE ref = p.ref;
    IF (change->'keepsName')::boolean THEN INSERT INTO deleted_products VALUES (product_id); END IF;
    outcome := 'applied';
  ELSIF p.ref IS NULL THEN
    DELETE FROM deleted_products WHERE id = product_id;
    INSERT INTO products (id, incarnation, definition) VALUES (product_id, change->>'id', '""') RETURNING ref INTO product;
    outcome := 'applied';
  ELSIF is_damaged(p.ref, p.tables_in_use) THEN
    -- A table was emptied since the read. Writing would fill it again, and hide the loss.
    outcome := 'conflict';
  ELSE
    product := p.ref;
    outcome := 'applied';
  END IF;
END $$;

-- Applies each commit whose product is still as it was read. Safe to run twice.
-- Result: the outcome of each, as admit_commit gives it.
CREATE OR REPLACE FUNCTION apply_commits(sent jsonb, sent_events json) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  change jsonb;
  events json;
  admitted record;
  outcomes text[];
  not_after bigint;
  product_ids text[];
  refs bigint[];
  changes jsonb[];
  event_lists json[];
BEGIN
  -- Any other row that somebody has locked fails the call, before it holds up the other products for long.
  SET LOCAL lock_timeout = 10;
  FOR change, events IN SELECT * FROM ROWS FROM (jsonb_array_elements(sent), json_array_elements(sent_events)) LOOP
    -- A second commit to one product must see the first, so it has to wait for another call.
    IF change->>'productId' = ANY (product_ids) THEN
      outcomes := array_append(outcomes, NULL);
      CONTINUE;
    END IF;
    product_ids := product_ids || (change->>'productId');
    admitted := admit_commit(change);
    outcomes := outcomes || admitted.outcome;
    IF admitted.outcome = 'applied' THEN not_after := least(not_after, (change->'notAfter')::bigint); END IF;
    CONTINUE WHEN admitted.product IS NULL;
    refs := refs || admitted.product;
    changes := changes || change;
    event_lists := event_lists || events;
  END LOOP;
  IF refs IS NOT NULL THEN
    PERFORM write_changes(refs, changes, event_lists, ARRAY(SELECT DISTINCT jsonb_object_keys(unnest(changes))));
  END IF;
  -- A write may have waited for a table that somebody had locked.
  IF clock_ms() > not_after THEN RAISE SQLSTATE 'SK002' USING MESSAGE = 'the commit is late'; END IF;
  RETURN outcomes;
END $$;

-- Makes this transaction wait for the synchronous standbys. A standby that has it has every earlier commit too.
CREATE OR REPLACE FUNCTION probe_standbys() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  probe tid;
BEGIN
  INSERT INTO standby_probes DEFAULT VALUES RETURNING ctid INTO probe;
  DELETE FROM standby_probes WHERE ctid = probe;
END $$;
