import { randomUUID } from 'node:crypto';
import { STATUS_CODES } from 'node:http';
import { Catch, HttpException, Logger, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import type { Request, Response } from 'express';
import { BODY_LIMIT_BYTES } from './body.js';
import { Problem, STATUS_OF } from './problem.js';

const logger = new Logger('Http');

/** Turns whatever was thrown into RFC 9457 problem details. */
@Catch()
export class ProblemFilter implements ExceptionFilter {
  catch(error: unknown, host: ArgumentsHost): void {
    const [request, response] = host.getArgs<[Request, Response]>();
    sendProblem(response, asProblem(error, request), error);
  }
}

/** `cause` is logged for an internal error. */
export function sendProblem(response: Response, problem: Problem, cause?: unknown): void {
  const { code, message: detail, facts, headers } = problem;
  const request = response.req;
  const status = STATUS_OF[code];
  const requestId = requestIdOf(request);

  const line = { msg: detail, requestId, code, method: request.method, url: request.originalUrl };
  if (code === 'internal_error') logger.error({ ...line, stack: (cause as Error | undefined)?.stack });
  else if (code === 'outcome_unknown') logger.warn({ ...line, ...facts });
  else logger.debug(line);

  // Halfway through a download, only a broken connection tells the client that it is incomplete.
  if (response.headersSent) return void response.destroy();
  const body = JSON.stringify({ title: STATUS_CODES[status], status, code, detail, ...facts, requestId });
  response.locals.code = code;
  if (status === 503) response.setHeader('Retry-After', 1);
  if (status === 401) response.setHeader('WWW-Authenticate', 'Bearer');
  response.writeHead(status, {
    'Content-Type': 'application/problem+json',
    'Content-Length': Buffer.byteLength(body),
    ...headers,
  });
  response.end(body);
}

function requestIdOf(request: Request): string {
  const given = request.headers['x-request-id'];
  return typeof given === 'string' && /^[\w.:=-]{1,128}$/.test(given) ? given : randomUUID();
}

function asProblem(error: unknown, request: Request): Problem {
  if (error instanceof Problem) return error;
  if (!(error instanceof HttpException) || error.getStatus() >= 500) {
    return new Problem('internal_error', 'The service failed. Its log has the cause under this requestId.');
  }
  switch (error.getStatus()) {
    case 404:
      return noRoute(request);
    case 413:
      return new Problem('too_large', `The body must be at most ${BODY_LIMIT_BYTES} bytes.`);
    case 415:
      return new Problem('unsupported_media_type', `Send uncompressed UTF-8: ${error.message}.`);
    default:
      return Problem.invalid(error.message);
  }
}

interface RouteLayer {
  route?: { methods: Record<string, boolean> };
  match(path: string): boolean;
}

function noRoute(request: Request): Problem {
  const layers = request.app.router.stack as unknown as RouteLayer[];
  const methods = layers.flatMap((layer) =>
    layer.route && layer.match(request.path) ? Object.keys(layer.route.methods) : [],
  );
  if (methods.length > 0) return Problem.methodNotAllowed(methods.map((method) => method.toUpperCase()));
  return new Problem('not_found', 'There is no such route. /docs lists them.');
}
