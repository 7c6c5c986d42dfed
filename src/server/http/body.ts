import { parse as parseForm } from 'node:querystring';
import express, { type Request, type RequestHandler } from 'express';
import { invalidRequest, SeckillError } from '../../contract/errors.js';

export const BODY_LIMIT_BYTES = 16 * 1024;
/** With a staff token, which may define a product with thousands of variants. */
export const SHOP_BODY_LIMIT_BYTES = 2 ** 20;
export const TOO_LARGE = `The body must be at most ${BODY_LIMIT_BYTES} bytes, or ${SHOP_BODY_LIMIT_BYTES} with a token of the shop's.`;

const textUpTo = (limit: number): RequestHandler => express.text({ type: () => true, limit, inflate: false });
const [smallText, largeText] = [textUpTo(BODY_LIMIT_BYTES), textUpTo(SHOP_BODY_LIMIT_BYTES)];
const streamText: RequestHandler = (request, response, next) =>
  (response.locals.bodyLimit === SHOP_BODY_LIMIT_BYTES ? largeText : smallText)(request, response, next);

const UTF8_TYPE = /^[^;]*(; ?charset=utf-8)?$/i;

/** A small body nearly always comes in one packet with its headers, and then needs no stream. */
const readText: RequestHandler = (request, response, next) => {
  const {
    'content-type': type = '',
    'content-encoding': encoding,
    'content-length': length,
  } = request.headers;
  const isHere = request.readableLength === Number(length) && request.readableLength <= BODY_LIMIT_BYTES;
  if (!isHere || encoding !== undefined || !UTF8_TYPE.test(type)) return streamText(request, response, next);
  request.body = (request.read() as Buffer | null)?.toString();
  request.resume();
  next();
};

const CHARSET = /;\s*charset="?([^\s";]+)/i;
/** `%u5F20` is what JavaScript's old `escape` writes. */
const NON_ASCII_ESCAPE = /%[89a-f][0-9a-f]|%u[0-9a-f]{4}/i;

/** Leaves the fields of a JSON or form body in `request.body`: always an object, and empty with no body. */
export const readBody: RequestHandler = (request, response, next) => {
  readText(request, response, (error?: unknown) => {
    if (error) return next(error);
    try {
      request.body = fieldsOf(request);
    } catch (problem) {
      return next(problem);
    }
    next();
  });
};

function fieldsOf(request: Request): object {
  if (request.url.includes('%')) refuseForeignEscapes(request, /\?.*/.exec(request.url)?.[0] ?? '');
  const text = (request.body as string | undefined)?.trim();
  if (!text) return {};
  // autocannon sends no Content-Type.
  const type = request.headers['content-type']?.split(';', 1)[0]?.trim().toLowerCase() || 'application/json';
  if (type === 'application/json' || type.endsWith('+json')) return parseJson(text);
  if (type !== 'application/x-www-form-urlencoded') {
    throw new SeckillError('unsupported_media_type', `The body must be JSON or a form. ${asJson(request)}`);
  }
  if (/^'?[{[]/.test(text))
    throw invalidRequest(`The body looks like JSON but is labelled as a form. ${asJson(request)}`);
  const fields = parseForm(text);
  // A browser names its encoding in a field called _charset_, if the form has one.
  refuseForeignEscapes(request, text, fields._charset_?.toString());
  return fields;
}

/**
 * Escapes are always read as UTF-8, and bytes of another encoding can be valid UTF-8 for another buyer's id.
 * Following the label is no safer, since some clients label UTF-8 as ISO-8859-1.
 */
function refuseForeignEscapes(request: Request, text: string, charset?: string): void {
  if (!NON_ASCII_ESCAPE.test(text)) return;
  const label = charset || CHARSET.exec(request.headers['content-type'] ?? '')?.[1] || 'utf-8';
  if (/^utf-?8$/i.test(label) && !/%u[0-9a-f]{4}/i.test(text)) return;
  throw new SeckillError(
    'unsupported_media_type',
    'Percent-encode text as UTF-8, as encodeURIComponent does, and name no other charset.',
  );
}

function parseJson(text: string): object {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    const advice = 'For a form, send Content-Type: application/x-www-form-urlencoded.';
    throw invalidRequest(
      `The body is not valid JSON: ${(error as Error).message}.${/^\w+=/.test(text) ? ` ${advice}` : ''}`,
    );
  }
  if (typeof value === 'object' && value !== null && !Array.isArray(value)) return value;
  throw invalidRequest('The body must be a JSON object.');
}

function asJson(request: Request): string {
  const own = request.path === '/seckill' ? '{"productId":"product001"}' : '{…}';
  return `Send it as: ${exampleCall(request, request.method, own)}`;
}

/** A curl line for the route that was called. */
export function exampleCall(request: Request, method: string, body: string): string {
  const url = `${request.protocol}://${request.headers.host ?? 'localhost'}${request.path}`;
  return `curl -X ${method} '${url.replaceAll("'", '%27')}' -H 'Content-Type: application/json' -d '${body}'`;
}
