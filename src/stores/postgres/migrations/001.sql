-- The tables of one deployment. Every name is in its schema, which is first on the search path.
-- Ids have the collation "C", so that they sort by their UTF-8 bytes.

DO $$
BEGIN
  IF current_setting('server_encoding') NOT IN ('UTF8', 'SQL_ASCII') THEN
    RAISE 'its encoding is %, and ids need UTF8', current_setting('server_encoding');
  END IF;
END $$;

CREATE TABLE store_id (id text PRIMARY KEY);
INSERT INTO store_id VALUES (md5(random()::text || clock_timestamp()::text));

-- Every commit rewrites its product's row. No index covers a column that a purchase usually changes, and half of
-- each page is left free, so the new version stays in the page and the old one is pruned without a vacuum.
CREATE TABLE products (
  ref             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, -- a product that is made again gets a new one
  id              text COLLATE "C" UNIQUE,     -- null once it is deleted, until its rows have been purged
  incarnation     text    NOT NULL,            -- the id of its first commit
  version         text    NOT NULL DEFAULT '', -- the id of its last commit
  total           integer NOT NULL DEFAULT 0,
  available       integer NOT NULL DEFAULT 0,
  held            integer NOT NULL DEFAULT 0,
  sold            integer NOT NULL DEFAULT 0,
  order_count     bigint  NOT NULL DEFAULT 0,
  paused          boolean NOT NULL DEFAULT false,
  per_buyer_limit integer,
  hold_seconds    integer,
  starts_at       timestamptz,
  ends_at         timestamptz,
  price           bigint,
  currency        text,
  definition      json    NOT NULL,            -- what it was made with
  details         json,                        -- metadata, the presale, and the draw with its secret seed
  event_count     bigint  NOT NULL DEFAULT 0,
  delivered       bigint  NOT NULL DEFAULT 0,  -- the webhook cursor
  delivery_error  text,
  undelivered     boolean GENERATED ALWAYS AS (delivered < event_count) STORED,
  live_until      timestamptz,                 -- null while it has nothing left to sell
  first_hold_at   timestamptz,                 -- the earliest deadline of its holds
  list_due_at     timestamptz,                 -- when its waiting list next needs a turn
  tables_in_use   integer NOT NULL DEFAULT 0,  -- as the last commit left it; see the function of that name
  CONSTRAINT product_not_oversold CHECK (least(available, held, sold) >= 0 AND total = available + held + sold)
) WITH (fillfactor = 50, vacuum_truncate = false);
CREATE INDEX products_live ON products (live_until) WHERE live_until IS NOT NULL;
CREATE INDEX products_due ON products (least(first_hold_at, list_due_at), ref)
  WHERE least(first_hold_at, list_due_at) IS NOT NULL;
CREATE INDEX products_undelivered ON products (ref) WHERE undelivered;

CREATE TABLE variants (
  product_ref bigint  NOT NULL,
  position    integer NOT NULL,
  id          text COLLATE "C" NOT NULL,
  total       integer NOT NULL,
  available   integer NOT NULL,
  held        integer NOT NULL,
  sold        integer NOT NULL,
  price       bigint,
  PRIMARY KEY (product_ref, position),
  CONSTRAINT variant_not_oversold CHECK (least(available, held, sold) >= 0 AND total = available + held + sold)
) WITH (fillfactor = 50, vacuum_truncate = false);

CREATE TABLE orders (
  product_ref          bigint      NOT NULL,
  number               bigint      NOT NULL,
  created_at           timestamptz NOT NULL,
  quantity             integer     NOT NULL CHECK (quantity > 0),
  has_items            boolean     NOT NULL,
  id                   text        NOT NULL,
  status               text        NOT NULL CHECK (status IN ('held', 'confirmed', 'expired', 'cancelled', 'refunded')),
  buyer_id             text COLLATE "C",
  expires_at           timestamptz,
  reference            text,
  amount               bigint,
  currency             text,
  confirmed_at         timestamptz,
  refunded_quantity    integer CHECK (refunded_quantity BETWEEN 0 AND quantity),
  written_off_quantity integer,
  entry_number         bigint,
  metadata             json,
  PRIMARY KEY (product_ref, number)
) WITH (vacuum_truncate = false);
CREATE INDEX orders_by_buyer ON orders (product_ref, buyer_id, number) WHERE buyer_id IS NOT NULL;
CREATE INDEX orders_held ON orders (product_ref, expires_at) WHERE status = 'held';

CREATE TABLE order_items (
  product_ref          bigint  NOT NULL,
  order_number         bigint  NOT NULL,
  position             integer NOT NULL,
  quantity             integer NOT NULL CHECK (quantity > 0),
  variant_id           text COLLATE "C" NOT NULL,
  price                bigint,
  refunded_quantity    integer CHECK (refunded_quantity BETWEEN 0 AND quantity),
  written_off_quantity integer,
  PRIMARY KEY (product_ref, order_number, position)
) WITH (vacuum_truncate = false);

CREATE TABLE idempotency_keys (
  product_ref bigint NOT NULL,
  value       bigint NOT NULL, -- a purchase's order number, a restock's delta, or a request's digest
  key         text COLLATE "C" NOT NULL,
  PRIMARY KEY (product_ref, key)
) WITH (vacuum_truncate = false);

CREATE TABLE buyers (
  product_ref bigint  NOT NULL,
  units       integer NOT NULL CHECK (units >= 0), -- held or bought
  id          text COLLATE "C" NOT NULL,
  PRIMARY KEY (product_ref, id)
) WITH (vacuum_truncate = false);

CREATE TABLE entries (
  product_ref  bigint      NOT NULL,
  number       bigint      NOT NULL,
  entered_at   timestamptz NOT NULL,
  quantity     integer     NOT NULL CHECK (quantity > 0),
  buyer_id     text COLLATE "C" NOT NULL,
  variant_id   text COLLATE "C",
  rank         text COLLATE "C" NOT NULL, -- secret before the draw
  order_number bigint,                    -- null while it waits
  PRIMARY KEY (product_ref, buyer_id)
) WITH (vacuum_truncate = false);
CREATE INDEX entries_waiting ON entries (product_ref, coalesce(variant_id, ''), quantity, rank)
  WHERE order_number IS NULL;

-- How many entries wait under each prefix of their ranks, at two levels. An entry's position is then the sum of a
-- few hundred rows, however long the list is.
CREATE TABLE waiting_counts (
  product_ref bigint  NOT NULL,
  level       integer NOT NULL,
  waiting     integer NOT NULL,
  variant_id  text COLLATE "C" NOT NULL, -- '' for none
  prefix      text COLLATE "C" NOT NULL,
  PRIMARY KEY (product_ref, variant_id, level, prefix)
) WITH (fillfactor = 70, vacuum_truncate = false);

-- The event log. Its foreign key keeps a product's row from being deleted by hand. The other tables have none,
-- because it would be checked for every order.
CREATE TABLE commits (
  product_ref bigint      NOT NULL REFERENCES products,
  first_event bigint      NOT NULL,
  at          timestamptz NOT NULL,
  id          text        NOT NULL,
  events      json        NOT NULL,
  PRIMARY KEY (product_ref, first_event)
) WITH (vacuum_truncate = false);

DO $$
BEGIN
  EXECUTE 'ALTER TABLE commits ALTER events SET COMPRESSION lz4';
EXCEPTION WHEN syntax_error OR feature_not_supported THEN
  NULL; -- This server has only the slower default.
END $$;

-- It is always empty. A row that is inserted and deleted makes a transaction wait for the standbys.
CREATE TABLE standby_probes () WITH (vacuum_truncate = false);

-- A crash or a failover empties these two.
CREATE UNLOGGED TABLE rate_counts (
  key       text COLLATE "C" PRIMARY KEY,
  count     integer     NOT NULL,
  resets_at timestamptz NOT NULL
) WITH (fillfactor = 70, vacuum_truncate = false);
CREATE INDEX rate_counts_by_reset ON rate_counts (resets_at);

CREATE UNLOGGED TABLE heartbeats (at timestamptz NOT NULL, text text NOT NULL) WITH (vacuum_truncate = false);
CREATE INDEX heartbeats_by_time ON heartbeats (at);

-- The stable surface for a shop's own queries. A later version may add columns at the end, and changes none.
CREATE VIEW orders_v1 AS
SELECT p.id AS product_id, o.id, o.number, o.buyer_id, o.quantity, o.status, o.created_at, o.expires_at,
       o.confirmed_at, o.reference, o.amount, o.currency,
       CASE WHEN o.status = 'refunded' THEN o.quantity ELSE coalesce(o.refunded_quantity, 0) END AS refunded_quantity,
       o.metadata
FROM products p JOIN orders o ON o.product_ref = p.ref
WHERE p.id IS NOT NULL;

CREATE VIEW order_items_v1 AS
SELECT p.id AS product_id, o.id AS order_id, o.number AS order_number, i.variant_id, i.quantity, i.price,
       CASE WHEN o.status = 'refunded' THEN i.quantity ELSE coalesce(i.refunded_quantity, 0) END AS refunded_quantity
FROM products p
JOIN orders o ON o.product_ref = p.ref
JOIN order_items i ON i.product_ref = o.product_ref AND i.order_number = o.number
WHERE p.id IS NOT NULL;
