import { randomUUID } from 'node:crypto';

/** 64 random bits in hex. */
export function randomId(): string {
  // Unlike randomBytes, it draws from a buffer. Only digits in its middle are fixed.
  const uuid = randomUUID();
  return uuid.slice(0, 8) + uuid.slice(-8);
}
