import {
  createServer,
  IncomingMessage,
  ServerResponse,
  type RequestListener,
  type Server,
  type ServerOptions,
} from 'node:http';
import { ExpressAdapter } from '@nestjs/platform-express';
import type { Express } from 'express';
import { readBody } from './body.js';

/** Nest's Express adapter, with the changes that make it fast. docs/performance.md has the gain of each. */
export class TunedAdapter extends ExpressAdapter {
  protected createServer(options: ServerOptions, listener?: RequestListener): Server {
    const app = this.getInstance<Express>();
    app.disable('etag').disable('x-powered-by');

    // Express changes the prototype of each request and response, which makes V8 treat them as objects of
    // no known shape. These classes already have Express's prototypes, so Express changes nothing.
    class Request extends IncomingMessage {}
    class Response extends ServerResponse {
      // Express's json() parses and rebuilds the Content-Type, and looks for an ETag to answer 304 with.
      json(body: unknown): this {
        const text = JSON.stringify(body);
        if (!this.hasHeader('Content-Type'))
          this.setHeader('Content-Type', 'application/json; charset=utf-8');
        return this.setHeader('Content-Length', Buffer.byteLength(text)).end(text);
      }
    }
    app.request = Object.setPrototypeOf(Request.prototype, app.request) as Express['request'];
    app.response = Object.setPrototypeOf(Response.prototype, app.response) as Express['response'];
    return createServer(
      { ...options, IncomingMessage: Request, ServerResponse: Response } as ServerOptions,
      listener ?? app,
    );
  }

  /** Nest calls this where its own body parsers would go. */
  override registerParserMiddleware(): void {
    this.use(readBody);
  }

  override initHttpServer(): void {
    this.httpServer = this.createServer({});
  }
}
