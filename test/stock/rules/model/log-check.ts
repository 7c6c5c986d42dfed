import { createHmac } from 'node:crypto';
import type { EntryRequest, Order, OrderEvent, SaleEvent } from '../../../../src/stock/rules/model.js';
import { sum } from './simple-books.js';
import { SimpleTerms, type TermChanges } from './simple-terms.js';

export type LoggedEvent = SaleEvent & { at: number };

/**
 * Reads a product's events from the first, sharing no code with the rules. It reports each unit that is sold twice or
 * against the terms, and each order that jumps the waiting list.
 */
export class LogCheck {
  readonly oversold: string[] = [];
  readonly againstTerms: string[] = [];
  readonly unfair: string[] = [];
  private terms = new SimpleTerms();
  /** What the shop says it has, by variant. Null is the product's own stock or its cap, if it has either. */
  private readonly stocks = new Map<string | null, number>();
  private readonly orders = new Map<string, Order>();
  private readonly returned = new Map<string, number>();
  private readonly winners = new Set<string>();
  private readonly blocked = new Set<string | null>();
  private waiting: EntryRequest[] = [];
  private listState: 'collecting' | 'serving' | 'closed' = 'serving';

  constructor(events: LoggedEvent[]) {
    for (const event of events) {
      if ('order' in event) this.readOrder(event);
      else this.readChange(event);
    }
  }

  /** It is negative where there is a shortfall. */
  private free(variantId: string | null) {
    return this.stocks.get(variantId)! - this.kept((_, id) => variantId === null || id === variantId);
  }

  available(variantId: string | null = null): number {
    return this.stocks.has(variantId) ? Math.max(0, this.free(variantId)) : this.ofVariants();
  }

  /** The entry that must be served before those variants, or any, are sold. All compete for a cap that binds. */
  nextInLine(now: number, variantIds?: (string | null)[]) {
    if (this.listState === 'closed') return undefined;
    const allCompete = !variantIds || this.available() < this.ofVariants();
    return this.waiting.find(
      ({ buyerId, variantId, quantity, maxAmount = Infinity }) =>
        (allCompete || variantIds.includes(variantId)) &&
        !this.terms.closed([variantId], now) &&
        quantity <=
          Math.min(this.available(), this.available(variantId), this.allowance(buyerId, variantId)) &&
        (this.terms.price(variantId) ?? 0) * quantity <= maxAmount,
    );
  }

  private readOrder({ type, order, refund, at }: OrderEvent & { at: number }) {
    const { id, buyerId, amount = 0 } = order;
    const before = this.orders.get(id);
    const variantIds = linesOf(order).map(({ variantId }) => variantId);
    const takesUnits = !before || (before.status === 'expired' && order.status === 'confirmed');
    const next = takesUnits ? this.nextInLine(at, variantIds) : undefined;
    this.orders.set(id, order);

    linesOf(order).forEach(({ variantId, writtenOff }, i) => {
      const units = writtenOff - (before ? linesOf(before)[i]!.writtenOff : 0);
      for (const level of new Set([null, variantId]))
        if (this.stocks.has(level)) this.stocks.set(level, Math.max(0, this.stocks.get(level)! - units));
    });
    this.returned.set(id, (this.returned.get(id) ?? 0) + (refund?.amount ?? 0));
    if (this.returned.get(id)! > amount) this.againstTerms.push(`more was returned than ${id} paid`);
    if (type === 'order.expired' && at < (this.terms.product.holdsUntil ?? 0))
      this.againstTerms.push(`${id} expired before holdsUntil`);
    if (!takesUnits) return;

    this.checkStock([null, ...variantIds]);
    if (order.override) return;
    if (this.blocked.has(buyerId)) this.againstTerms.push(`${buyerId} got ${id} while blocked`);
    if (buyerId !== null && variantIds.some((variantId) => this.allowance(buyerId, variantId) < 0))
      this.againstTerms.push(`${buyerId} is over a limit`);
    if (before || order.entryNumber === undefined) {
      if (next) this.unfair.push(`${id} was sold while the entry of ${next.buyerId} could be served`);
    } else {
      if (next?.buyerId !== buyerId || next.variantId !== variantIds[0] || next.quantity !== order.quantity)
        this.unfair.push(`${buyerId} won ${id}, when it was the turn of ${next?.buyerId ?? 'nobody'}`);
      this.winners.add(buyerId!);
      this.waiting = this.waiting.filter((entry) => entry.buyerId !== buyerId);
    }
    if (before) return;

    if (this.listState === 'collecting') this.unfair.push(`${id} was made before the draw`);
    const closed = this.terms.closed(variantIds, at);
    if (closed) this.againstTerms.push(`${id} was made while the sale was ${closed}`);
    const price = sum(linesOf(order).map((line) => (this.terms.price(line.variantId) ?? 0) * line.quantity));
    if (amount !== price) this.againstTerms.push(`${id} costs ${amount}, and not ${price}`);
  }

  private readChange(event: Exclude<SaleEvent, { order: Order }>) {
    switch (event.type) {
      case 'product.created': {
        const { stock, variants, capped, draw } = event.changes;
        if (capped || !variants) this.stocks.set(null, stock);
        if (draw) this.listState = 'collecting';
        return this.changeTerms(event.changes);
      }
      case 'product.updated': {
        const { variant } = event.changes;
        return this.changeTerms(variant ? { variants: [variant] } : event.changes);
      }
      case 'product.restocked': {
        const { variantId = null, delta } = event.changes;
        this.stocks.set(variantId, this.stocks.get(variantId)! + delta);
        return delta < 0 ? this.checkStock([variantId]) : undefined;
      }
      case 'product.stock_set':
        if (event.changes.total !== undefined) this.stocks.set(null, event.changes.total);
        return event.changes.variants?.forEach(({ id, total }) => this.stocks.set(id, total));
      case 'product.buyers_blocked':
        return event.changes.buyerIds.forEach((id) => this.blocked.add(id));
      case 'product.buyer_unblocked':
        return void this.blocked.delete(event.changes.buyerId);
      case 'product.drawn': {
        if (this.listState !== 'collecting') this.unfair.push('a second draw was made');
        const numberOf = ({ buyerId }: EntryRequest) =>
          createHmac('sha256', event.changes.seed).update(buyerId).digest();
        this.waiting.sort((a, b) => Buffer.compare(numberOf(a), numberOf(b)));
        this.listState = 'serving';
        return;
      }
      case 'product.waiting_list_closed':
        this.listState = 'closed';
        return;
      case 'entry.created': {
        const { buyerId } = event.entry;
        if (this.winners.has(buyerId) || this.waiting.some((entry) => entry.buyerId === buyerId))
          this.unfair.push(`${buyerId} entered twice`);
        return void this.waiting.push(event.entry);
      }
      case 'entry.withdrawn':
        this.waiting = this.waiting.filter(({ buyerId }) => buyerId !== event.entry.buyerId);
    }
  }

  private changeTerms({ variants, groups, ...terms }: TermChanges['terms'] & Omit<TermChanges, 'terms'>) {
    this.terms = this.terms.with({ terms, variants, groups });
    for (const { id, stock = 0 } of variants ?? []) if (!this.stocks.has(id)) this.stocks.set(id, stock);
  }

  private checkStock(variantIds: (string | null)[]) {
    for (const id of new Set(variantIds))
      if (this.stocks.has(id) && this.free(id) < 0)
        this.oversold.push(`${-this.free(id)} too many of ${id ?? 'all'} are taken`);
  }

  private ofVariants() {
    return sum([...this.terms.variants.keys()].map((id) => this.available(id)));
  }

  private allowance(buyerId: string, variantId: string | null) {
    const ofLevels = this.terms.levels(variantId).map((level) => {
      if (level.perBuyerLimit === undefined) return Infinity;
      return (
        level.perBuyerLimit -
        this.kept((order, id) => order.buyerId === buyerId && this.terms.levels(id).includes(level))
      );
    });
    return Math.min(...ofLevels);
  }

  private kept(counts: (order: Order, variantId: string | null) => boolean) {
    let units = 0;
    for (const order of this.orders.values())
      for (const { variantId, kept } of linesOf(order)) if (counts(order, variantId)) units += kept;
    return units;
  }
}

function linesOf(order: Order) {
  const keeps = order.status === 'held' || order.status === 'confirmed';
  return (order.items ?? [order]).map((line) => ({
    variantId: 'variantId' in line ? line.variantId : null,
    quantity: line.quantity,
    kept: keeps ? line.quantity - (line.refundedQuantity ?? 0) : 0,
    writtenOff: line.writtenOffQuantity ?? 0,
  }));
}
