import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { SignJWT } from 'jose';
import { Webhook } from 'standardwebhooks';
import { SeckillClient, SeckillError, type EventView, type OrderView } from 'nest-seckill/client';

export interface Settings {
  SECKILL_URL: string | string[];
  ADMIN_TOKEN: string;
  BUYER_JWT_SECRET: string;
  WEBHOOK_SECRET: string;
}

export interface Payment {
  id: string;
  productId: string;
  orderId: string;
  amount?: number;
}

/** What the shop's other systems do. */
export interface Business {
  ship(order: OrderView): void;
  returnPayment(payment: Payment): void;
}

/** The order has lapsed, been cancelled or been refunded, another payment came first, or the amount is wrong. */
const NOT_TAKEN = [
  'order_expired',
  'order_cancelled',
  'order_refunded',
  'order_confirmed',
  'amount_mismatch',
];

/** What a shop's back end does around the sale. */
export class Shop {
  readonly sale: SeckillClient;
  /** A real shop keeps these two in its database, in the transaction that acts on the event or the payment. */
  private readonly handledEvents = new Set<string>();
  private readonly returnedPayments = new Set<string>();

  constructor(
    private readonly settings: Settings,
    private readonly business: Business,
  ) {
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

  /** Called when the payment provider reports a payment, which it may do again at any time. */
  async paid(payment: Payment): Promise<void> {
    const { id, productId, orderId, amount } = payment;
    if (this.returnedPayments.has(id)) return;
    try {
      await this.sale.confirm(productId, orderId, { reference: id, amount });
    } catch (error) {
      // Nothing is settled. Failing here makes the provider report the payment again.
      if (!(error instanceof SeckillError) || !NOT_TAKEN.includes(error.code)) throw error;
      // If this payment was taken and the order refunded since, its money has already gone back.
      if (error.order?.reference === id || this.returnedPayments.has(id)) return;
      this.business.returnPayment(payment);
      this.returnedPayments.add(id);
    }
  }

  /** Handles a request to WEBHOOK_URL. It throws unless the service signed it. */
  async receive(request: IncomingMessage): Promise<void> {
    const webhook = new Webhook(this.settings.WEBHOOK_SECRET);
    const headers = request.headers as Record<string, string>;
    const sent = webhook.verify(await text(request), headers) as EventView | { events: EventView[] };
    // With WEBHOOK_BATCH_SIZE above 1, a body holds several events.
    for (const event of 'events' in sent ? sent.events : [sent]) {
      // An event can come more than once.
      if (event.type === 'order.confirmed' && !this.handledEvents.has(event.id))
        this.business.ship(event.order);
      this.handledEvents.add(event.id);
    }
  }
}
