import type { IncomingMessage, ServerResponse } from 'node:http';
import type { RequestHandler, Response } from 'express';
import { SeckillError } from '../../contract/errors.js';
import { BODY_LIMIT_BYTES, SHOP_BODY_LIMIT_BYTES, TOO_LARGE } from './body.js';
import { sendProblem } from './problem.filter.js';
import { bearerTokenOf, type ShopTokens } from './shop-tokens.js';

/** Closing under a client that is still sending resets the connection, and the client loses the answer. */
const LINGER_MS = 1000;

/** The token is looked at only if the body may be over a buyer's limit. */
export function bodyLimitOf({ headers }: IncomingMessage, tokens: ShopTokens): number {
  const mayBeLarge = Number(headers['content-length']) > BODY_LIMIT_BYTES || headers['transfer-encoding'];
  return mayBeLarge && tokens.holderOf(bearerTokenOf(headers)) ? SHOP_BODY_LIMIT_BYTES : BODY_LIMIT_BYTES;
}

export const declaresTooMuch = (request: IncomingMessage, limit: number): boolean =>
  Number(request.headers['content-length']) > limit;

/** Answers 413 as soon as a body is known to be too large. Express would first read it to its end. */
export const refuseOversizedBody =
  (tokens: ShopTokens): RequestHandler =>
  (request, response, next) => {
    const limit = (response.locals.bodyLimit = bodyLimitOf(request, tokens));
    if (declaresTooMuch(request, limit))
      return refuseAndClose(response, new SeckillError('too_large', TOO_LARGE));
    if (request.headers['transfer-encoding'] !== undefined) {
      let bytes = 0;
      request.on('data', ({ length }: Buffer) => {
        bytes += length;
        if (bytes > limit && !response.headersSent)
          refuseAndClose(response, new SeckillError('too_large', TOO_LARGE));
      });
    }
    next();
  };

/** It also takes a request that has not reached Express. */
export function refuseAndClose(response: ServerResponse, problem: SeckillError): void {
  (response as Response).locals ??= {};
  const { socket } = response.req;
  response.shouldKeepAlive = false;
  // Node calls this once the last answer of a connection is written.
  socket.destroySoon = () => {
    socket.end();
    setTimeout(() => socket.destroy(), LINGER_MS).unref();
  };
  sendProblem(response as Response, problem);
}
