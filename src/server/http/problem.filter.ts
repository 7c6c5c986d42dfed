import { STATUS_CODES } from 'node:http';
import { Catch, HttpException, Logger, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import type { Request, Response } from 'express';
import { describeCause } from '../../backends/throttled-logger.js';
import { callerOf, shownTo } from './access.js';
import { TOO_LARGE } from './body.js';
import { requestIdOf } from './change-log.js';
import { invalidRequest, SeckillError, type ErrorCode } from '../../contract/errors.js';

/** About how many refused callers are asked to come back in one second: a fraction of what an instance serves. */
const RETURNS_PER_SECOND = 2000;
const MAX_SECONDS = 10;

/**
 * Chooses the `Retry-After` of a 503. A few callers are told one second. A crowd is spread over up to ten,
 * the earliest first, since one value for all would bring the whole crowd back at the same moment.
 */
export class RetryAfter {
  /** When the callers who have been refused so far will all have come back. */
  private bookedUntil = 0;

  seconds(now = performance.now()): number {
    this.bookedUntil = Math.max(this.bookedUntil, now) + 1000 / RETURNS_PER_SECOND;
    const seconds = Math.ceil((this.bookedUntil - now) / 1000);
    if (seconds <= MAX_SECONDS) return seconds;
    this.bookedUntil = now + MAX_SECONDS * 1000;
    return 1 + Math.floor(Math.random() * MAX_SECONDS);
  }
}

const logger = new Logger('Http');
const backOff = new RetryAfter();

/**
 * Another instance may well reach the store or the lock that this one cannot. A balancer that sends Seckill-Reroute
 * gets 502 for these, to tell them from an overload, which it must not pass to another. See deploy/nginx.conf.
 */
const CUT_OFF = / is not available\.$/;

/** Turns whatever was thrown into RFC 9457 problem details. */
@Catch()
export class ProblemFilter implements ExceptionFilter {
  catch(error: unknown, host: ArgumentsHost): void {
    const [request, response] = host.getArgs<[Request, Response]>();
    sendProblem(response, asSeckillError(error, request));
  }
}

/** The one place where an error becomes an HTTP answer. */
export function sendProblem(response: Response, problem: SeckillError): void {
  const request = response.req;
  const error = allowingForEarlierTry(problem, request);
  const {
    status,
    code,
    retryAfter = status === 503 ? backOff.seconds() : undefined,
    allow,
    ...facts
  } = error;
  facts.order &&= shownTo(callerOf(response), facts.order);
  const requestId = requestIdOf(request);
  const detail = error.message;

  const line = { msg: detail, requestId, code, method: request.method, url: request.originalUrl };
  if (code === 'internal_error')
    logger.error({
      ...line,
      cause: describeCause(error.cause),
      stack: (error.cause as Error | undefined)?.stack,
    });
  else if (code === 'outcome_unknown') logger.warn({ ...line, ...facts });
  else logger.debug(line);

  // Halfway through a download, only a broken connection tells the client that it is incomplete.
  if (response.headersSent) return void response.destroy();
  const body = JSON.stringify({ title: STATUS_CODES[status], status, code, detail, ...facts, requestId });
  response.locals.code = code;
  if (retryAfter !== undefined) response.setHeader('Retry-After', retryAfter);
  if (allow) response.setHeader('Allow', allow.join(', '));
  if (status === 401) response.setHeader('WWW-Authenticate', 'Bearer');
  const reroute = request.headers['seckill-reroute'] && code === 'busy' && CUT_OFF.test(detail);
  if (reroute) response.setHeader('X-Accel-Redirect', '@unavailable');
  response.writeHead(reroute ? 502 : status, {
    'Content-Type': 'application/problem+json',
    'Content-Length': Buffer.byteLength(body),
  });
  response.end(body);
}

/** These answers are given without looking for an earlier try, so they cannot speak for one. */
const SILENT_ON_EARLIER_TRY: ErrorCode[] = ['busy', 'rate_limited', 'unauthorized'];

/**
 * A balancer sets Seckill-Resent when it sends a request again after losing an instance's reply. The caller saw
 * only one request, so it must not hear that the request did nothing.
 */
function allowingForEarlierTry(error: SeckillError, request: Request): SeckillError {
  const isResentChange = request.headers['seckill-resent'] && !['GET', 'HEAD'].includes(request.method);
  if (!isResentChange || !SILENT_ON_EARLIER_TRY.includes(error.code)) return error;
  return new SeckillError(
    'outcome_unknown',
    'The balancer sent this twice, and the first try may have taken effect: repeat it, with the same ' +
      `Idempotency-Key if it had one. The second try was refused: ${error.message}`,
    { retryAfter: error.retryAfter },
  );
}

export function methodNotAllowed(allow: string[], hint = ''): SeckillError {
  return new SeckillError('method_not_allowed', `Use ${allow.join(' or ')}. ${hint}`.trim(), { allow });
}

function asSeckillError(error: unknown, request: Request): SeckillError {
  if (error instanceof SeckillError) return error;
  if (!(error instanceof HttpException) || error.getStatus() >= 500) {
    return new SeckillError(
      'internal_error',
      'The service failed. Its log has the cause under this requestId.',
      undefined,
      { cause: error },
    );
  }
  switch (error.getStatus()) {
    case 404:
      return noRoute(request);
    case 413:
      return new SeckillError('too_large', TOO_LARGE);
    case 415:
      return new SeckillError('unsupported_media_type', `Send uncompressed UTF-8: ${error.message}.`);
    default:
      return invalidRequest(error.message);
  }
}

interface RouteLayer {
  route?: { methods: Record<string, boolean> };
  match(path: string): boolean;
}

function noRoute(request: Request): SeckillError {
  const layers = request.app.router.stack as unknown as RouteLayer[];
  const methods = layers.flatMap((layer) =>
    layer.route && layer.match(request.path) ? Object.keys(layer.route.methods) : [],
  );
  if (methods.length > 0) return methodNotAllowed(methods.map((method) => method.toUpperCase()));
  return new SeckillError('not_found', 'There is no such route. /docs lists them.');
}
