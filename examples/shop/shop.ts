import { createServer, type Server } from 'node:http';
import { text } from 'node:stream/consumers';
import { SignJWT } from 'jose';
import { Webhook } from 'standardwebhooks';
import { SeckillClient, SeckillError, type EventView, type OrderView } from 'nest-seckill/client';

export interface Settings {
  SECKILL_URL: string;
  ADMIN_TOKEN: string;
  BUYER_JWT_SECRET: string;
  WEBHOOK_SECRET: string;
}

/** The order has lapsed, been cancelled or been refunded, or another payment came first. */
const NO_UNIT_FOR_PAYMENT = ['order_expired', 'order_cancelled', 'order_refunded', 'order_confirmed'];

/** What a shop's back end does around the sale. */
export class Shop {
  readonly sale: SeckillClient;
  /** A real shop keeps these in its database, in the transaction that acts on the event. */
  private readonly handledEvents = new Set<string>();

  constructor(private readonly settings: Settings) {
    this.sale = new SeckillClient({ url: settings.SECKILL_URL, token: settings.ADMIN_TOKEN });
  }

  /** Given to a buyer who has signed in, for their browser to buy with. */
  tokenFor(buyerId: string): Promise<string> {
    const claims = new SignJWT()
      .setProtectedHeader({ alg: 'HS256' })
      .setSubject(buyerId)
      .setExpirationTime('15m');
    return claims.sign(Buffer.from(this.settings.BUYER_JWT_SECRET));
  }

  /**
   * The browser's part. The client repeats the purchase after a 429, a 503 or a lost reply. If it still ends as
   * `outcome_unknown`, call this again with the error's `idempotencyKey`.
   */
  async buy(buyerToken: string, productId: string, idempotencyKey?: string): Promise<OrderView> {
    const buyer = new SeckillClient({ url: this.settings.SECKILL_URL, token: buyerToken });
    return (await buyer.purchase({ productId, idempotencyKey })).order;
  }

  /** Called when the payment provider reports a payment. It may report one twice, so refund by `paymentId`. */
  async paid(order: OrderView, paymentId: string): Promise<'keep' | 'refund'> {
    try {
      await this.sale.confirm(order.productId, order.id, { reference: paymentId });
      return 'keep';
    } catch (error) {
      if (error instanceof SeckillError && NO_UNIT_FOR_PAYMENT.includes(error.code)) return 'refund';
      // Nothing is settled. Failing here makes the provider report the payment again.
      throw error;
    }
  }

  /** The endpoint that WEBHOOK_URL names. */
  receiver(ship: (order: OrderView) => void): Server {
    const webhook = new Webhook(this.settings.WEBHOOK_SECRET);
    return createServer((request, response) => {
      text(request)
        .then((body) => {
          const headers = request.headers as Record<string, string>;
          const sent = webhook.verify(body, headers) as EventView | { events: EventView[] };
          // With WEBHOOK_BATCH_SIZE above 1, a body holds several events.
          for (const event of 'events' in sent ? sent.events : [sent]) {
            // An event can come more than once.
            if (event.type === 'order.confirmed' && !this.handledEvents.has(event.id)) ship(event.order);
            this.handledEvents.add(event.id);
          }
          response.writeHead(204).end();
        })
        .catch(() => response.writeHead(400).end());
    });
  }
}
