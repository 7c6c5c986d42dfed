import type { LockRequest } from '../driver.js';

/**
 * A claim's id on Redis and PostgreSQL: `<process>:<count>:<lease>:<name>`. The lease is the longest that the claim
 * ever asks for, so a server that finds more left knows that its clock has stepped back. A fixed lease gives none,
 * because `extend` may make it any length.
 */
export const ownerId = (
  process: string,
  count: number,
  { renew, leaseMs }: LockRequest,
  name: string,
): string => `${process}:${count}:${renew ? leaseMs : ''}:${name}`;

/** The name in an owner id, or the whole id if it has none. */
export const ownerName = (id: string): string => id.replace(/^[\w-]+:\d+:\d*:/, '');
