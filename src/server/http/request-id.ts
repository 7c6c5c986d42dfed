import { randomUUID } from 'node:crypto';
import type { Request } from 'express';

/** The caller's X-Request-Id if it is fit for a log, or a new id. */
export function requestIdOf(request: Request): string {
  const given = request.headers['x-request-id'];
  return typeof given === 'string' && /^[\w.:=-]{1,128}$/.test(given) ? given : randomUUID();
}
