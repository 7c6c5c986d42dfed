import { createHmac } from 'node:crypto';
import type { Definition, Order, SaleEvent, Settings } from '../../../../src/stock/rules/model.js';
import { sum, type Line } from './simple-books.js';

export type LoggedEvent = SaleEvent & { at: number };

type Waiting = Line & { buyerId: string };

/**
 * Reads a product's events from the first, sharing no code with the rules. It reports each unit that is sold twice,
 * and each order that jumps the waiting list.
 */
export class LogCheck {
  readonly oversold: string[] = [];
  readonly unfair: string[] = [];
  private terms!: Definition & Partial<Settings>;
  private readonly supplies: Line[] = [];
  private readonly orders = new Map<string, Order>();
  private readonly winners = new Set<string>();
  private waiting: Waiting[] = [];
  private listState: 'collecting' | 'serving' | 'closed' = 'serving';

  constructor(events: LoggedEvent[]) {
    for (const event of events) {
      if ('order' in event) this.readOrder(event.order, event.at);
      else this.readChange(event);
      for (const variantId of [null, ...this.supplies.map((line) => line.variantId)])
        if (this.available(variantId) < 0)
          this.oversold.push(`${-this.available(variantId)} too many of ${variantId ?? 'all'} are taken`);
    }
  }

  available(variantId: string | null = null) {
    const counts = (line: Line) => variantId === null || line.variantId === variantId;
    const supplies = this.supplies.filter((line) =>
      this.terms.capped ? line.variantId === variantId : counts(line),
    );
    const taken = [...this.orders.values()].flatMap((order) => linesOf(order).filter(counts));
    return sum(supplies.map((line) => line.quantity)) - sum(taken.map((line) => line.kept + line.writtenOff));
  }

  /** The entry that must be served before anything else is sold. */
  nextInLine(now: number) {
    const { paused, startsAt, endsAt } = this.terms;
    if (this.listState === 'closed' || paused || now < (startsAt ?? 0) || now >= (endsAt ?? Infinity))
      return undefined;
    return this.waiting.find(
      ({ buyerId, variantId, quantity }) =>
        quantity <= Math.min(this.available(), this.available(variantId), this.allowance(buyerId)),
    );
  }

  private readOrder(order: Order, at: number) {
    const { id, buyerId, entryNumber } = order;
    const isNew = !this.orders.has(id);
    const next = isNew ? this.nextInLine(at) : undefined;
    this.orders.set(id, order);
    if (!isNew) return;
    if (this.allowance(buyerId) < 0) this.oversold.push(`${buyerId} is over the limit`);
    if (this.listState === 'collecting') this.unfair.push(`${id} was made before the draw`);
    if (entryNumber === undefined) {
      if (next) this.unfair.push(`${id} was sold while the entry of ${next.buyerId} could be served`);
      return;
    }
    const { variantId, quantity } = linesOf(order)[0]!;
    if (next?.buyerId !== buyerId || next.variantId !== variantId || next.quantity !== quantity)
      this.unfair.push(`${buyerId} won ${id}, when it was the turn of ${next?.buyerId ?? 'nobody'}`);
    this.winners.add(buyerId!);
    this.waiting = this.waiting.filter((entry) => entry.buyerId !== buyerId);
  }

  private readChange(event: Exclude<SaleEvent, { order: Order }>) {
    switch (event.type) {
      case 'product.created': {
        const { stock, variants, capped, draw } = (this.terms = event.changes);
        if (capped || !variants) this.supplies.push({ variantId: null, quantity: stock });
        for (const { id, stock } of variants ?? []) this.supplies.push({ variantId: id, quantity: stock });
        if (draw) this.listState = 'collecting';
        break;
      }
      case 'product.updated':
        this.terms = { ...this.terms, ...event.changes };
        break;
      case 'product.restocked':
        this.supplies.push({ variantId: event.changes.variantId ?? null, quantity: event.changes.delta });
        break;
      case 'product.drawn': {
        if (this.listState !== 'collecting') this.unfair.push('a second draw was made');
        const numberOf = ({ buyerId }: Waiting) =>
          createHmac('sha256', event.changes.seed).update(buyerId).digest();
        this.waiting.sort((a, b) => Buffer.compare(numberOf(a), numberOf(b)));
        this.listState = 'serving';
        break;
      }
      case 'product.waiting_list_closed':
        this.listState = 'closed';
        break;
      case 'entry.created': {
        const { buyerId } = event.entry;
        if (this.winners.has(buyerId) || this.waiting.some((entry) => entry.buyerId === buyerId))
          this.unfair.push(`${buyerId} entered twice`);
        this.waiting.push(event.entry);
        break;
      }
      case 'entry.withdrawn':
        this.waiting = this.waiting.filter(({ buyerId }) => buyerId !== event.entry.buyerId);
    }
  }

  private allowance(buyerId: string | null) {
    const own = [...this.orders.values()].filter((order) => order.buyerId === buyerId);
    return (this.terms.perBuyerLimit ?? Infinity) - sum(own.flatMap(linesOf).map((line) => line.kept));
  }
}

function linesOf(order: Order) {
  const keeps = order.status === 'held' || order.status === 'confirmed';
  return (order.items ?? [{ ...order, variantId: null }]).map((line) => ({
    variantId: line.variantId,
    quantity: line.quantity,
    kept: keeps ? line.quantity - (line.refundedQuantity ?? 0) : 0,
    writtenOff: line.writtenOffQuantity ?? 0,
  }));
}
