import { createHmac, randomUUID } from 'node:crypto';
import { JWT_SECRET } from '../../test/support/shop.js';

const encode = (part: object): string => Buffer.from(JSON.stringify(part)).toString('base64url');
const HEADER = encode({ alg: 'HS256', typ: 'JWT' });
const EXPIRES = Math.floor(Date.now() / 1000) + 24 * 3600;

/** Made before a run, as a real crowd's are, so that signing takes no CPU from the instances. */
const ready: string[] = [];

export const buyerId = (n: number): string => `buyer${String(n).padStart(8, '0')}`;

function sign(n: number): string {
  const claims = `${HEADER}.${encode({ sub: buyerId(n), exp: EXPIRES })}`;
  const token = `${claims}.${createHmac('sha256', JWT_SECRET).update(claims).digest('base64url')}`;
  return Buffer.from(`Authorization: Bearer ${token}\r\nIdempotency-Key: ${randomUUID()}\r\n`).toString();
}

export function prepareBuyers(count: number): void {
  while (ready.length < count) ready.push(sign(ready.length));
}

/** The headers of the nth buyer: their own token and their own idempotency key. */
export const headersOfBuyer = (n: number): string => ready[n] ?? sign(n);
