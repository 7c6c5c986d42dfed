import type { IncomingMessage } from 'node:http';
import type { RequestHandler, Response } from 'express';
import { SeckillError } from '../../contract/errors.js';
import { BODY_LIMIT_BYTES } from './body.js';
import { sendProblem } from './problem.filter.js';

/** Closing under a client that is still sending resets the connection, and the client loses the answer. */
const LINGER_MS = 1000;

export const declaresTooMuch = (request: IncomingMessage): boolean =>
  Number(request.headers['content-length']) > BODY_LIMIT_BYTES;

/** Answers 413 as soon as a body is known to be too large. Express would first read it to its end. */
export const refuseOversizedBody: RequestHandler = (request, response, next) => {
  if (declaresTooMuch(request)) return refuse(response);
  if (request.headers['transfer-encoding'] !== undefined) {
    let bytes = 0;
    request.on('data', ({ length }: Buffer) => {
      bytes += length;
      if (bytes > BODY_LIMIT_BYTES && !response.headersSent) refuse(response);
    });
  }
  next();
};

function refuse(response: Response): void {
  const { socket } = response.req;
  response.shouldKeepAlive = false;
  // Node calls this once the last answer of a connection is written.
  socket.destroySoon = () => {
    socket.end();
    setTimeout(() => socket.destroy(), LINGER_MS).unref();
  };
  sendProblem(response, new SeckillError('too_large', `The body must be at most ${BODY_LIMIT_BYTES} bytes.`));
}
