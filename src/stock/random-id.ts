import { randomFillSync } from 'node:crypto';

const ID_BYTES = 8;
// Drawn in bulk: a call to the generator costs more than deciding a purchase.
const pool = Buffer.alloc(ID_BYTES * 512);
let used = pool.length;

/** 64 random bits in hex. */
export function randomId(): string {
  if (used === pool.length) {
    randomFillSync(pool);
    used = 0;
  }
  return pool.toString('hex', used, (used += ID_BYTES));
}
