import { randomUUID } from 'node:crypto';
import { ConflictException } from '@nestjs/common';
import pg from 'pg';
import type { Seller } from './sellers.js';

const LOCK_ROW = { name: 'lock', text: 'SELECT remaining FROM stock WHERE product_id = $1 FOR UPDATE' };
const TAKE_UNIT = { name: 'take', text: 'UPDATE stock SET remaining = remaining - 1 WHERE product_id = $1' };
const ADD_ORDER = { name: 'add', text: `INSERT INTO orders VALUES ($2, $1, 1, 'confirmed', now())` };
const SELL = {
  name: 'sell',
  text: `
    WITH taken AS (UPDATE stock SET remaining = remaining - 1 WHERE product_id = $1 AND remaining > 0 RETURNING remaining),
      added AS (INSERT INTO orders SELECT $2, $1, 1, 'confirmed', now() FROM taken)
    SELECT remaining FROM taken`,
};

function answer(id: string, productId: string, remaining: number | undefined): object {
  if (remaining === undefined) throw new ConflictException('sold out');
  return { order: { id, productId, quantity: 1, status: 'confirmed', createdAt: new Date() }, remaining };
}

/** The usual ways to sell from PostgreSQL, with prepared statements and pg's default pool of ten. */
export const POSTGRES_SELLERS = {
  forUpdate(url: string): Seller {
    const pool = new pg.Pool({ connectionString: url });
    return async (productId) => {
      const [id, client] = [randomUUID(), await pool.connect()];
      try {
        await client.query('BEGIN');
        const { remaining } = (await client.query<{ remaining: number }>(LOCK_ROW, [productId])).rows[0]!;
        if (remaining > 0) {
          await client.query(TAKE_UNIT, [productId]);
          await client.query(ADD_ORDER, [productId, id]);
        }
        await client.query('COMMIT');
        return answer(id, productId, remaining > 0 ? remaining - 1 : undefined);
      } finally {
        client.release();
      }
    };
  },

  oneStatement(url: string): Seller {
    const pool = new pg.Pool({ connectionString: url });
    return async (productId) => {
      const id = randomUUID();
      const { rows } = await pool.query<{ remaining: number }>(SELL, [productId, id]);
      return answer(id, productId, rows[0]?.remaining);
    };
  },
};
