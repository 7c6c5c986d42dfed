import type { Command } from '../../../src/stock/rules/commands.js';
import type { Result } from '../../../src/stock/rules/results.js';
import { decide } from '../../../src/stock/rules/decide.js';
import { assertInvariants } from '../../../src/stock/rules/invariants.js';
import { readSetOf, type WaitingQuery } from '../../../src/stock/rules/read-set.js';
import { MemoryProduct } from '../../../src/stores/memory/memory-product.js';

const MAX_TURNS = 100;

/** Runs turns on one product of the memory store, at any time that a test names. */
export class StoredProduct {
  stored = new MemoryProduct('product');

  get events() {
    return this.stored.log.flatMap((commit) => commit.events().map((event) => ({ ...event, at: commit.at })));
  }

  state(commands: Command[], now: number, waiting?: WaitingQuery) {
    return this.stored.state({ ...readSetOf('product', commands), waiting }, now);
  }

  /** A test cannot know an order's id, so it writes `#2` for the second order. */
  withRealOrderId(command: Command): Command {
    if (!('orderId' in command && command.orderId.startsWith('#'))) return command;
    return { ...command, orderId: this.stored.orders.get(Number(command.orderId.slice(1)))?.id ?? 'none' };
  }

  /** Decides the commands as one batch, and then any that were deferred. */
  run(commands: Command[], now: number, turnsLeft = MAX_TURNS): Result[] {
    if (turnsLeft === 0) throw new Error(`Deferred for ever: ${JSON.stringify(commands)}`);
    const results = this.turn(commands, now);
    const deferred = commands.filter((_, i) => results[i]!.kind === 'deferred');
    const later = deferred.length > 0 ? this.run(deferred, now, turnsLeft - 1) : [];
    return results.map((result) => (result.kind === 'deferred' ? later.shift()! : result));
  }

  decide(commands: Command[], now: number) {
    const { wants } = decide(this.state(commands, now), commands, now);
    const state = this.state(commands, now, wants);
    return { state, ...decide(state, commands, now) };
  }

  turn(commands: Command[], now: number) {
    const { state, results, changes } = this.decide(commands, now);
    if (changes?.kind === 'erase') this.stored = new MemoryProduct('product');
    if (changes?.kind === 'write') {
      assertInvariants(state, changes);
      this.stored.write(`commit${this.stored.log.length}`, now, changes);
    }
    return results;
  }

  /** In the shape of the simple model's view. */
  view() {
    const { product, orders, entries } = this.stored;
    if (!product) return undefined;
    const countersOf = ({
      total,
      available,
      held,
      sold,
    }: typeof product | NonNullable<typeof product.variants>[0]) => ({ total, available, held, sold });
    const inLine = entries
      .waiting()
      .sort((a, b) => (a.rank < b.rank ? -1 : 1))
      .map(({ buyerId }) => buyerId);
    return {
      ...countersOf(product),
      variants: (product.variants ?? []).map((variant) => ({ id: variant.id, ...countersOf(variant) })),
      orders: [...orders.values()].map((order) => ({
        buyerId: order.buyerId,
        status: order.status,
        reference: order.reference,
        units: (order.items ?? [{ ...order, variantId: null }]).map(
          ({ variantId, quantity, refundedQuantity }) => ({
            variantId,
            quantity,
            refunded: order.status === 'refunded' ? quantity : (refundedQuantity ?? 0),
          }),
        ),
        amount: order.amount,
      })),
      waiting: product.waitingList?.draw?.made === false ? inLine.sort() : inLine,
      winners: Object.fromEntries(
        [...entries.byBuyer].flatMap(([buyerId, { orderNumber }]) =>
          orderNumber ? [[buyerId, orderNumber]] : [],
        ),
      ),
    };
  }
}

/** A result in a few words. */
export function tell(result: Result): string {
  const still = 'repeated' in result && result.repeated ? 'still ' : '';
  if (result.kind === 'refused') return result.code;
  if (result.kind === 'order')
    return `${still}${result.order.status} #${result.order.number}, ${result.remaining} left`;
  if (result.kind === 'product') return `${still}${result.product.available} of ${result.product.total}`;
  return result.kind === 'entry' ? `${still}entered` : result.kind;
}
