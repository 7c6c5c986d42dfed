import { createServer, IncomingMessage, ServerResponse, type Server, type ServerOptions } from 'node:http';
import { ExpressAdapter } from '@nestjs/platform-express';
import type { Express } from 'express';

/** Nest's Express adapter, with the changes that make it fast. docs/performance.md has the gain of each. */
export class TunedAdapter extends ExpressAdapter {
  protected createServer(options: ServerOptions): Server {
    const app = this.getInstance<Express>();
    app.disable('etag').disable('x-powered-by');

    // Express gives each request and response its own prototypes, and V8 then treats them as objects
    // of no known shape. Born with those prototypes, they need no change.
    class Request extends IncomingMessage {}
    class Response extends ServerResponse {}
    app.request = Object.setPrototypeOf(Request.prototype, app.request) as Express['request'];
    app.response = Object.setPrototypeOf(Response.prototype, app.response) as Express['response'];
    return createServer(
      { ...options, IncomingMessage: Request, ServerResponse: Response } as ServerOptions,
      app,
    );
  }

  override initHttpServer(): void {
    this.httpServer = this.createServer({});
  }
}
