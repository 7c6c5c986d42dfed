import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { freePort } from '../support/ports.js';

/** A webhook receiver that records the events it accepts, and answers 500 to the others. */
export class Receiver {
  readonly accepted: any[] = [];
  accepts: (event: any) => boolean = () => true;

  private readonly server = createServer((request, response) => {
    void json(request).then(
      (event) => {
        const accepted = this.accepts(event);
        if (accepted) this.accepted.push(event);
        response.writeHead(accepted ? 204 : 500).end();
      },
      () => response.destroy(),
    );
  });

  private constructor(readonly url: string) {}

  static async start() {
    const port = await freePort();
    const receiver = new Receiver(`http://127.0.0.1:${port}/hook`);
    await once(receiver.server.listen(port, '127.0.0.1'), 'listening');
    return receiver;
  }

  eventsOf(productId: string) {
    return this.accepted.filter((event) => event.productId === productId);
  }

  stop() {
    this.server.close().closeAllConnections();
  }
}
