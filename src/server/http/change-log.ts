import { randomUUID } from 'node:crypto';
import { Logger, type ExecutionContext } from '@nestjs/common';
import type { Request, Response } from 'express';
import { DESCRIPTION, type Description } from './describe.js';

/** Of a longer body, such as a campaign's variants, only the names of the fields are logged. */
const MAX_LOGGED_LENGTH = 16 * 1024;

const logger = new Logger('Changes');

/**
 * Logs one line if this request of the shop's changes a product. That is any write to a route with a product's
 * `:id`, so a new route needs no code for it. Orders are left out: they come by the thousand, and have their events.
 */
export function logProductChange(context: ExecutionContext, staff: string | undefined): void {
  const [request, response] = context.getArgs<[Request, Response]>();
  const { id: productId, orderId } = request.params;
  if (productId === undefined || orderId !== undefined) return;

  // `end` is wrapped because `finish` is not emitted if the shop hangs up, although the change was made.
  const end = response.end.bind(response) as (...args: unknown[]) => Response;
  response.end = (...args: unknown[]): Response => {
    if (madeChange(response, context)) {
      const requestId = requestIdOf(request);
      if (!response.headersSent) response.setHeader('X-Request-Id', requestId);
      const { method, originalUrl: url, ip: address } = request;
      const isLong = JSON.stringify(request.body).length > MAX_LOGGED_LENGTH;
      const fields = isLong ? Object.keys(request.body as object) : (request.body as object);
      logger.log({
        msg: 'The shop changed a product',
        requestId,
        productId,
        method,
        url,
        fields,
        address,
        staff,
      });
    }
    return end(...args);
  };
}

/** A route that answers 201 when it creates something answers 200 to a repeat. */
function madeChange(response: Response, context: ExecutionContext): boolean {
  if (response.statusCode >= 300 || response.hasHeader('Idempotent-Replayed')) return false;
  const route = Reflect.getMetadata(DESCRIPTION, context.getHandler()) as Description | undefined;
  return response.statusCode === 201 || !(route && 201 in route.answers);
}

/** The caller's X-Request-Id if it is fit for a log, or a new id. */
export function requestIdOf(request: Request): string {
  const given = request.headers['x-request-id'];
  return typeof given === 'string' && /^[\w.:=-]{1,128}$/.test(given) ? given : randomUUID();
}
