import { randomUUID } from 'node:crypto';
import { createServer, type Server } from 'node:http';
import { text } from 'node:stream/consumers';
import { SignJWT } from 'jose';
import { Webhook } from 'standardwebhooks';

export interface Settings {
  SECKILL_URL: string;
  ADMIN_TOKEN: string;
  BUYER_JWT_SECRET: string;
  WEBHOOK_SECRET: string;
}

export interface Order {
  id: string;
  productId: string;
  buyerId: string;
  quantity: number;
  expiresAt: string;
}

/** A success's body, or problem details. */
interface Answer {
  code?: string;
  detail?: string;
  order?: Order;
}

interface SaleEvent {
  id: string;
  type: string;
  order: Order;
}

const TRIES = 10;

/** What a shop's back end does around the sale. */
export class Shop {
  /** A real shop keeps these in its database, in the transaction that acts on the event. */
  private readonly handledEvents = new Set<string>();

  constructor(private readonly settings: Settings) {}

  /** Given to a buyer who has signed in, for their browser to buy with. */
  tokenFor(buyerId: string): Promise<string> {
    const claims = new SignJWT()
      .setProtectedHeader({ alg: 'HS256' })
      .setSubject(buyerId)
      .setExpirationTime('15m');
    return claims.sign(Buffer.from(this.settings.BUYER_JWT_SECRET));
  }

  /** The browser's part. One key for one click makes it safe to repeat. */
  buy(buyerToken: string, productId: string): Promise<Answer> {
    const headers = { authorization: `Bearer ${buyerToken}`, 'idempotency-key': randomUUID() };
    return this.call('POST', '/seckill', { productId }, headers);
  }

  /** Called when the payment provider reports a payment. */
  async paid(order: Order, paymentId: string): Promise<'keep' | 'refund'> {
    const path = `/products/${encodeURIComponent(order.productId)}/orders/${order.id}/confirm`;
    const { code, detail } = await this.call('POST', path, { reference: paymentId });
    if (code === undefined) return 'keep';
    // The hold expired or was cancelled, or another payment came first: no unit stands behind this one.
    if (['order_expired', 'order_cancelled', 'order_confirmed'].includes(code)) return 'refund';
    throw new Error(`Payment ${paymentId} is not settled: ${detail}`);
  }

  /** The endpoint that WEBHOOK_URL names. */
  receiver(ship: (order: Order) => void): Server {
    const webhook = new Webhook(this.settings.WEBHOOK_SECRET);
    return createServer((request, response) => {
      text(request)
        .then((body) => {
          const event = webhook.verify(body, request.headers as Record<string, string>) as SaleEvent;
          // An event can come more than once.
          if (event.type === 'order.confirmed' && !this.handledEvents.has(event.id)) ship(event.order);
          this.handledEvents.add(event.id);
          response.writeHead(204).end();
        })
        .catch(() => response.writeHead(400).end());
    });
  }

  /** Repeats a call that got a 503 or no answer. Every call here is safe to repeat. */
  async call(
    method: string,
    path: string,
    body: object,
    headers: Record<string, string> = {},
  ): Promise<Answer> {
    const { SECKILL_URL, ADMIN_TOKEN } = this.settings;
    for (let tries = 0; tries < TRIES; tries++) {
      const response = await fetch(SECKILL_URL + path, {
        method,
        body: JSON.stringify(body),
        headers: { 'content-type': 'application/json', authorization: `Bearer ${ADMIN_TOKEN}`, ...headers },
        signal: AbortSignal.timeout(10_000),
      }).catch(() => undefined);
      if (response && response.status < 500) return (await response.json()) as Answer;
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
    throw new Error(`${SECKILL_URL} did not settle ${method} ${path}. Is the service running?`);
  }
}
