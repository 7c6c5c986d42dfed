import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';

export const secretOf = (key: string) => `whsec_${Buffer.from(key.padEnd(32, '.')).toString('base64')}`;
export const SECRET = secretOf('the current key');

export interface Delivery {
  headers: IncomingHttpHeaders;
  body: string;
  /** The batch's events, or the one event. */
  events: any[];
  at: number;
  status?: number;
}

type Reply = number | { status: number; headers: Record<string, string> };

/** A receiver that checks each signature, records each request, and answers as the test tells it to. */
export class WebhookReceiver {
  readonly deliveries: Delivery[] = [];
  reply: (delivery: Delivery) => Reply | Promise<Reply> = () => 204;

  private readonly server = createServer((request, response) => {
    const answer = async (body: string) => {
      const parsed: any = new Webhook(SECRET).verify(body, request.headers as Record<string, string>);
      const events = parsed.events ?? [parsed];
      const delivery: Delivery = { headers: request.headers, body, events, at: performance.now() };
      this.deliveries.push(delivery);
      const reply = await this.reply(delivery);
      const { status, headers } = typeof reply === 'number' ? { status: reply, headers: {} } : reply;
      delivery.status = status;
      response.writeHead(status, headers).end();
    };
    void text(request).then(answer, () => response.destroy());
  });

  static async start() {
    const receiver = new WebhookReceiver();
    await once(receiver.server.listen(0, '127.0.0.1'), 'listening');
    return receiver;
  }

  get url() {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}/hook`;
  }

  deliveriesOf(productId: string) {
    return this.deliveries.filter(({ events }) => events[0].productId === productId);
  }

  accepted(productId: string) {
    return this.deliveriesOf(productId).flatMap(({ status, events }) => (status === 204 ? events : []));
  }

  stop() {
    this.server.close().closeAllConnections();
    return Promise.resolve();
  }
}
