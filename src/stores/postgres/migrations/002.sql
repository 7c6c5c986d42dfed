-- The tables of version 2.0. No row is reshaped here: a product of 1.1 gets its new shape in its next commit.

DROP FUNCTION IF EXISTS read_product, snapshot_json, apply_commit, write_changes, write_orders, tables_in_use;

-- Without a replica identity, a publication FOR ALL TABLES makes PostgreSQL refuse to delete from the table.
ALTER TABLE standby_probes REPLICA IDENTITY FULL;

-- The standbys that instances have seen while none was synchronous. Changes are refused while it has a row.
CREATE TABLE asynchronous_standbys (name text PRIMARY KEY);
-- A `details` column has every field that has no column of its own, as JSON.
ALTER TABLE variants ADD group_id text COLLATE "C", ADD details json;
CREATE UNIQUE INDEX variants_by_id ON variants (product_ref, id);
ALTER TABLE orders ADD refunded_amount bigint, ADD refunded_at timestamptz, ADD events json, ADD details json;
ALTER TABLE buyers ADD details json;
ALTER TABLE entries ADD max_amount bigint;

CREATE TABLE variant_groups (
  product_ref bigint NOT NULL,
  id          text COLLATE "C" NOT NULL,
  details     json   NOT NULL,
  PRIMARY KEY (product_ref, id)
) WITH (vacuum_truncate = false);

-- A product's index, which finds orders by their reference, and blocked buyers.
CREATE TABLE index_members (
  product_ref bigint NOT NULL,
  member      text COLLATE "C" NOT NULL,
  PRIMARY KEY (product_ref, member)
) WITH (vacuum_truncate = false);

-- The names of the products that were deleted after they had sold.
CREATE TABLE deleted_products (id text COLLATE "C" PRIMARY KEY);

-- This brings the sweeper, which completes the stored orders while the sale goes on.
UPDATE products SET list_due_at = 'epoch' WHERE id IS NOT NULL AND order_count > 0;

CREATE OR REPLACE VIEW order_items_v1 AS
SELECT p.id AS product_id, o.id AS order_id, o.number AS order_number, i.variant_id, i.quantity, i.price,
       CASE WHEN o.status = 'refunded' THEN i.quantity ELSE coalesce(i.refunded_quantity, 0) END AS refunded_quantity,
       coalesce(i.written_off_quantity, 0) AS written_off_quantity
FROM products p
JOIN orders o ON o.product_ref = p.ref
JOIN order_items i ON i.product_ref = o.product_ref AND i.order_number = o.number
WHERE p.id IS NOT NULL;

CREATE OR REPLACE VIEW orders_v1 AS
SELECT p.id AS product_id, o.id, o.number, o.buyer_id, o.quantity, o.status, o.created_at, o.expires_at,
       o.confirmed_at, o.reference, o.amount, o.currency, units.refunded AS refunded_quantity, o.metadata,
       coalesce(o.written_off_quantity, 0) AS written_off_quantity, money.refunded AS refunded_amount,
       CASE WHEN o.status IN ('confirmed', 'refunded') THEN o.amount - money.refunded ELSE 0 * o.amount END AS net_amount,
       o.refunded_at, o.details->'override' IS NOT NULL AS override, p.details->'rehearsal' IS NOT NULL AS rehearsal
FROM products p JOIN orders o ON o.product_ref = p.ref,
  LATERAL (SELECT CASE WHEN o.status = 'refunded' THEN o.quantity ELSE coalesce(o.refunded_quantity, 0) END) AS units (refunded),
  -- A refund of 1.1 stored no amount, and returned the price of its units.
  LATERAL (SELECT coalesce(o.refunded_amount, CASE
    WHEN units.refunded = 0 OR NOT o.has_items THEN o.amount / o.quantity * units.refunded
    ELSE (SELECT sum(i.price * CASE WHEN o.status = 'refunded' THEN i.quantity ELSE coalesce(i.refunded_quantity, 0) END)
          FROM order_items i WHERE i.product_ref = o.product_ref AND i.order_number = o.number)::bigint END)) AS money (refunded)
WHERE p.id IS NOT NULL;
