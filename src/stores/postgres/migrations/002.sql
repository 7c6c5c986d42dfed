-- The tables of version 2.0. No row is reshaped here: a product of 1.1 gets its new shape in its next commit.

-- Without a replica identity, a publication FOR ALL TABLES makes PostgreSQL refuse to delete from the table.
ALTER TABLE standby_probes REPLICA IDENTITY FULL;

-- The standbys that instances have seen while none was synchronous. Changes are refused while it has a row.
CREATE TABLE asynchronous_standbys (name text PRIMARY KEY);
