import { createServer, type Server } from 'node:http';
import { text } from 'node:stream/consumers';
import type { Answer, Instance } from '../support/instance.js';
import { freePort } from '../support/ports.js';

export interface Purchase {
  /** Counts from 1, repeats included. */
  number: number;
  productId: string;
  /** Passes it on to the instance, with another key if one is given. */
  forward: (key?: string) => Promise<Answer>;
}

export type Meddling = (purchase: Purchase) => Promise<Pick<Answer, 'status' | 'body'> | 'hang up'>;

/** Stands before a real instance and tampers with purchases, to play a deployment that misbehaves. */
export class Meddler {
  private purchases = 0;
  private readonly server: Server;

  private constructor(
    readonly url: string,
    instance: Instance,
    meddling: Meddling,
  ) {
    this.server = createServer((request, response) => {
      void text(request).then(async (body) => {
        const forward = (key = request.headers['idempotency-key'] as string) =>
          instance.shop(request.method!, request.url!, body || undefined, { key });
        const answer =
          request.url === '/seckill'
            ? await meddling({ number: ++this.purchases, productId: JSON.parse(body).productId, forward })
            : await forward();
        if (answer === 'hang up') response.destroy();
        else response.writeHead(answer.status).end(JSON.stringify(answer.body));
      });
    });
  }

  static async start(instance: Instance, meddling: Meddling) {
    const port = await freePort();
    const meddler = new Meddler(`http://127.0.0.1:${port}`, instance, meddling);
    await new Promise<void>((resolve) => meddler.server.listen(port, '127.0.0.1', resolve));
    return meddler;
  }

  stop() {
    this.server.close().closeAllConnections();
  }
}
