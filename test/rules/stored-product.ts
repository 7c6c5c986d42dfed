import type { Command, Result } from '../../src/stock/rules/commands.js';
import { decide } from '../../src/stock/rules/decide.js';
import type { Order, Product, SaleEvent } from '../../src/stock/rules/model.js';

/** Keeps what `decide` changes, as the store would. */
export class StoredProduct {
  product: Product | undefined;
  orders = new Map<number, Order>();
  keys = new Map<string, number>();
  buyers = new Map<string, number>();
  events: SaleEvent[] = [];

  /** Decides the commands as one batch, and then any that were deferred. */
  run(commands: Command[], now: number): Result[] {
    const { product, orders, keys, buyers } = this;
    const { results, changes } = decide(
      { product, orders, keys, buyers, entries: new Map(), moreLapsed: false, damaged: false },
      commands,
      now,
    );
    if (changes?.kind === 'erase') Object.assign(this, new StoredProduct(), { product: undefined });
    if (changes?.kind === 'write') {
      this.product = changes.product;
      this.orders = new Map([...orders, ...changes.orders]);
      this.keys = new Map([...keys, ...changes.keys]);
      this.buyers = new Map([...buyers, ...changes.buyers]);
      this.events.push(...changes.events);
    }
    const deferred = commands.filter((_, i) => results[i]!.kind === 'deferred');
    const later = deferred.length > 0 ? this.run(deferred, now) : [];
    return results.map((result) => (result.kind === 'deferred' ? later.shift()! : result));
  }
}

/** A result in a few words. */
export function tell(result: Result): string {
  if (result.kind === 'refused') return result.code;
  if (result.kind === 'order') {
    return `${result.repeated ? 'still ' : ''}${result.order.status} #${result.order.number}, ${result.remaining} left`;
  }
  if (result.kind === 'product') {
    return `${result.repeated ? 'still ' : ''}${result.product.available} of ${result.product.total}`;
  }
  return result.kind;
}

export const NO_TERMS = { perBuyerLimit: null, holdSeconds: null, startsAt: null, endsAt: null };
