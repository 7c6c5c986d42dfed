// Reads what came of one try: an answer, or a failure and what it says about the request.
import { SeckillError, type ErrorCode, type ErrorFacts } from '../contract/errors.js';
import type { ApiRequest } from './request.js';

export interface Answer<Body = unknown> {
  body: Body;
  response: Response;
}

export interface Failure {
  error: SeckillError;
  /** The request may have been carried out. */
  uncertain: boolean;
  /** Another try may do better. */
  temporary: boolean;
}

type Problem = ErrorFacts & { code: ErrorCode; detail: string; title?: string };

/** The statuses with which a balancer turns a request away before any instance sees it. */
const BALANCER_REFUSALS: Record<number, ErrorCode> = {
  400: 'invalid_request',
  401: 'unauthorized',
  403: 'forbidden',
  413: 'too_large',
  429: 'rate_limited',
};

export async function readReply(
  response: Response,
  request: ApiRequest,
  url: string,
): Promise<Answer | Failure> {
  const { ok, status, headers } = response;
  const type = headers.get('Content-Type') ?? '';
  if (ok && request.answer === 'csv' && type.startsWith('text/csv')) return { body: undefined, response };
  const text = await response.text();
  if (ok && request.answer === 'text' && type.startsWith('text/plain')) return { body: text, response };
  if (status === 204 && request.method === 'DELETE') return { body: undefined, response };
  const body = parseObject(text);
  if (ok && body && !request.answer) return { body, response };

  const retryAfter = retryAfterOf(headers);
  const wait = retryAfter === undefined ? {} : { retryAfter };
  const temporary = status >= 500 || status === 429 || status === 408;
  if (!ok && isProblem(body)) {
    const { code, detail, ...facts } = body;
    delete facts.title;
    const error = new SeckillError(code, detail, { ...facts, ...wait });
    return { error, uncertain: status >= 500 && code !== 'busy', temporary };
  }
  const detail =
    `${url} answered ${request.method} ${request.path} with ${status}, and not as a seckill instance does. ` +
    'Check that the URL leads to one that is running.';
  const code = BALANCER_REFUSALS[status] ?? (temporary ? 'busy' : 'not_found');
  return { error: new SeckillError(code, detail, wait), uncertain: ok || status >= 500, temporary };
}

/** What Node says of a connection that failed. A browser says nothing. */
interface NetworkError {
  code?: string;
  message?: string;
  syscall?: string;
  errors?: NetworkError[];
}

export function noReply(url: string, thrown: unknown): Failure {
  const cause = ((thrown as Error | undefined)?.cause ?? thrown ?? {}) as NetworkError;
  const reason = typeof cause.code === 'string' ? cause.code : (cause.message ?? 'aborted');
  const error = new SeckillError('busy', `No answer from ${url} (${reason}).`, undefined, { cause: thrown });
  return { error, uncertain: !neverConnected(cause), temporary: true };
}

function neverConnected({ code, syscall, errors }: NetworkError): boolean {
  if (errors?.length) return errors.every(neverConnected);
  return syscall === 'connect' || syscall === 'getaddrinfo' || code === 'UND_ERR_CONNECT_TIMEOUT';
}

/** In seconds. The header is a number of seconds or a date. */
function retryAfterOf(headers: Headers): number | undefined {
  const value = headers.get('Retry-After') ?? '';
  const seconds = /^\d+$/.test(value) ? Number(value) : Math.ceil((Date.parse(value) - Date.now()) / 1000);
  return Number.isNaN(seconds) ? undefined : Math.max(0, seconds);
}

function isProblem(body: Partial<Problem> | undefined): body is Problem {
  return typeof body?.code === 'string' && typeof body.detail === 'string';
}

/** Undefined for what a balancer or another program may send in place of JSON. */
export function parseObject(text: string): object | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === 'object' && value !== null ? value : undefined;
  } catch {
    return undefined;
  }
}
