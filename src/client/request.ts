// Writes a call as an HTTP request. The service checks every field, so the checks here are only for what
// a URL, a header or JSON would silently change on the way.
import { invalidRequest, type ErrorCode } from '../contract/errors.js';
import type { Idempotent } from '../contract/inputs.js';
import type { Limits } from './options.js';

export interface ApiRequest {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: object;
  body?: object;
  idempotencyKey?: string;
  /** How the answer is read. The default is JSON. */
  answer?: 'text' | 'csv';
  /** A second try could do the work twice, so none is sent while the first may have taken effect. */
  unrepeatable?: boolean;
  /** After a try whose outcome is unknown, this refusal means that the work is done. */
  doneIf?: ErrorCode;
  /** Limits that suit this route better than the client's. */
  limits?: Limits;
}

/** A template tag that makes each id one segment of the path. */
export function path(literals: TemplateStringsArray, ...ids: string[]): string {
  return String.raw(literals, ...ids.map(segment));
}

function segment(id: unknown): string {
  const text = Number.isSafeInteger(id) ? String(id) : id;
  // A URL drops an empty segment, "." and "..", and the request would then reach another route.
  if (typeof text === 'string' && !/^\.{0,2}$|\p{Cs}/u.test(text)) return encodeURIComponent(text);
  throw invalidRequest(`An id must be printable text other than "." and "..", not ${JSON.stringify(id)}.`);
}

/** Takes the idempotency key out of the fields, or makes one. */
export function keyed(input: Idempotent | undefined): Pick<ApiRequest, 'body' | 'idempotencyKey'> {
  const { idempotencyKey = randomKey(), ...body } = input ?? {};
  if (typeof idempotencyKey !== 'string' || !/^[\x20-\x7e\xa0-\xff]{1,255}$/.test(idempotencyKey)) {
    throw invalidRequest('idempotencyKey must be 1 to 255 printable Latin-1 characters, to fit in a header.');
  }
  return { body, idempotencyKey };
}

// Browsers offer crypto.randomUUID only on HTTPS pages.
export function randomKey(): string {
  return hex(crypto.getRandomValues(new Uint8Array(16)));
}

export function hex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');
}

export interface EncodedRequest {
  method: string;
  /** The path with its query string. */
  target: string;
  headers: Record<string, string>;
  body: string | undefined;
}

export function encode({ method, path, query, body, idempotencyKey }: ApiRequest): EncodedRequest {
  const headers: Record<string, string> = {};
  if (body !== undefined) headers['Content-Type'] = 'application/json';
  // Quoting keeps the spaces and quotation marks at either end of a key.
  if (idempotencyKey !== undefined) headers['Idempotency-Key'] = JSON.stringify(idempotencyKey);
  return { method, target: path + queryString(query), headers, body: JSON.stringify(body, refuseFalseNull) };
}

function queryString(query: object = {}): string {
  if (typeof query !== 'object' || query === null) throw invalidRequest('The fields must be an object.');
  const pairs = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    // Left out, these filters would match every order. Sent empty, they are refused.
    const absent = name === 'buyerId' || name === 'reference' ? '' : [];
    for (const item of [value ?? absent].flat()) {
      pairs.append(name, item instanceof Date ? String(item.toJSON()) : String(item));
    }
  }
  return pairs.toString().replace(/^./, '?$&');
}

/** JSON writes NaN and an invalid Date as null, which would clear a limit or a time. */
function refuseFalseNull(this: Record<string, unknown>, name: string, value: unknown): unknown {
  if (this[name] instanceof Date && value === null) throw invalidRequest(`${name} must be a real time.`);
  if (typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value))) {
    throw invalidRequest(`${name} must be a finite number, not the ${typeof value} ${value}.`);
  }
  return value;
}

export function authorization(token: string | null | undefined): Record<string, string> {
  if (!token) return {};
  // The error that fetch would throw has the token in it.
  if (typeof token !== 'string' || !/^[\x20-\xff]+$/.test(token.trim())) {
    throw invalidRequest('token must be one line of printable Latin-1 characters, to fit in a header.');
  }
  return { Authorization: `Bearer ${token.trim()}` };
}
