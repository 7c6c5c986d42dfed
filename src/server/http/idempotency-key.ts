import type { Request } from 'express';
import { isEmpty, readIdempotencyKey } from '../../stock/input/read-dto.js';

const KEY_NAME = /^(x[-_]?)?idempoten(cy|ce|t)[-_ ]?key$/i;

/** deploy/nginx.conf gives a request with no Idempotency-Key one that starts so. It cannot see a key in the body. */
const FALLBACK_PREFIX = 'fallback:';

/** Whether a header or a field is the idempotency key, in any of its usual spellings. */
export function isKeyName(name: string): boolean {
  return KEY_NAME.test(name);
}

/** The Idempotency-Key header or, without one, a header or field with a name like it. */
export function idempotencyKeyOf(request: Request): string | undefined {
  const header = request.headers['idempotency-key'] as string | undefined;
  const key = readIdempotencyKey('Idempotency-Key', unquoted(header));
  if (key !== undefined && !key.startsWith(FALLBACK_PREFIX)) return key;
  return keyIn(request.headers, header) ?? keyIn(request.body as object) ?? keyIn(request.query) ?? key;
}

/** The key that the caller chose. A balancer's differs on each of the caller's tries, so it cannot tell a repeat. */
export function callersKeyOf(request: Request): string | undefined {
  const key = idempotencyKeyOf(request);
  return key?.startsWith(FALLBACK_PREFIX) ? undefined : key;
}

function keyIn(source: object, except?: string): string | undefined {
  for (const name in source) {
    if (!isKeyName(name)) continue;
    const value = (source as Record<string, unknown>)[name];
    if (value === except || isEmpty(value)) continue;
    return readIdempotencyKey(
      name,
      Number.isSafeInteger(value) ? (value as number).toString() : unquoted(value),
    );
  }
  return undefined;
}

/** The header's specification writes the key as a quoted string. */
function unquoted(value: unknown): unknown {
  if (typeof value !== 'string') return value;
  return /^"(.*)"$/s.exec(value)?.[1]?.replace(/\\(["\\])/g, '$1') ?? value;
}
