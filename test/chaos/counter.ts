import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Dice } from './dice.js';
import { History, inDoubt, isSale, type Entry } from './history.js';
import { Wire, type Call, type Reply } from './wire.js';

export type Intent = Pick<Entry, 'action' | 'productId'> & Partial<Pick<Entry, 'who' | 'units' | 'orderId'>>;

/** Where clients hand in their requests. Nothing reaches the service unrecorded. */
export class Counter extends EventEmitter<{ sale: [productId: string, port: number] }> {
  readonly history = new History();
  private readonly wire = new Wire();
  private closed = false;

  constructor(readonly ports: number[]) {
    super();
  }

  async ask(intent: Intent, call: Call, port: number) {
    const { history } = this;
    const sentAt = history.now();
    const reply = await this.wire.send(port, call);
    const order = reply.body.order ?? (intent.orderId && reply.outcome === 'ok' ? reply.body : undefined);
    const entry: Entry = {
      action: intent.action,
      productId: intent.productId,
      who: intent.who ?? 0,
      units: intent.units ?? 0,
      keyed: call.key ? 1 : 0,
      outcome: reply.outcome,
      orderId: order?.id ?? intent.orderId ?? reply.body.orderId ?? '',
      shown: order?.status ?? '',
      total: reply.body.total ?? 0,
      sentAt,
      answeredAt: history.now(),
    };
    history.add(entry);
    for (const { order } of (intent.action === 'feed' && reply.body.items) || []) {
      if (order) history.add({ ...entry, action: 'event', orderId: order.id, shown: order.status });
    }
    if (isSale(entry)) this.emit('sale', entry.productId, port);
    return { reply, entry };
  }

  /**
   * Asks as the API says to: after a doubt, again until it is settled. Some walk away from `busy`, and
   * nobody repeats a doubtful purchase that has no key.
   */
  async insist(intent: Intent, call: Call, dice: Dice): Promise<Reply> {
    for (let doubted = false; ;) {
      const { reply, entry } = await this.ask(intent, call, dice.pick(this.ports));
      doubted ||= inDoubt(entry);
      if (this.closed || !(inDoubt(entry) || entry.outcome === 'busy')) return reply;
      if (doubted ? intent.action === 'buy' && !call.key : dice.percent(50)) return reply;
      if (entry.outcome === 'outcome_unknown' && entry.orderId && dice.percent(25)) {
        await this.read(intent.productId, entry.orderId, dice);
      }
      await sleep(reply.retryAfterMs + dice.between(0, 200));
    }
  }

  read(productId: string, orderId: string, dice: Dice) {
    const call = { method: 'GET', path: `/products/${productId}/orders/${orderId}` };
    return this.ask({ action: 'read', productId, orderId }, call, dice.pick(this.ports));
  }

  close() {
    this.closed = true;
    this.wire.close();
  }
}
