import { randomBytes } from 'node:crypto';

/** 64 random bits in hex. */
export function randomId(): string {
  return randomBytes(8).toString('hex');
}
