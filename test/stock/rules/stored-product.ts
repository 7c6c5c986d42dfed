import { Auditor } from '../../../src/stock/audit/auditor.js';
import type { Command } from '../../../src/stock/rules/commands.js';
import { decide, type Decision } from '../../../src/stock/rules/decide.js';
import { assertInvariants } from '../../../src/stock/rules/invariants.js';
import { refundedAmountOf, type Counters } from '../../../src/stock/rules/model.js';
import { readSetOf, type State, type Wants } from '../../../src/stock/rules/read-set.js';
import type { Result } from '../../../src/stock/rules/results.js';
import { MemoryProduct } from '../../../src/stores/memory/memory-product.js';
import { MemoryStore } from '../../../src/stores/memory/memory-store.js';

const MAX_TURNS = 100;

/** Runs turns on one product of the memory store, at any time that a test names. */
export class StoredProduct {
  stored = new MemoryProduct('product');
  sendsWebhooks = false;
  /** A small number makes a short list behave as a long one does, of which a turn sees only the heads of its queues. */
  mostReadOfQueue = Infinity;

  get events() {
    return this.stored.log.flatMap((commit) => commit.events().map((event) => ({ ...event, at: commit.at })));
  }

  state(commands: Command[], now: number, more?: Wants): State {
    const waiting = more?.waiting?.map((query) => ({
      ...query,
      limit: Math.min(query.limit, this.mostReadOfQueue),
    }));
    const { state } = this.stored.snapshot({ ...readSetOf('product', commands), ...more, waiting }, now);
    return this.sendsWebhooks && !state.product?.rehearsal ? state : { ...state, delivered: undefined };
  }

  /** What the real audit finds. */
  async problems() {
    const store = Object.assign(new MemoryStore(), { products: new Map([['product', this.stored]]) });
    return (await new Auditor(store).audit('product')).problems.map(({ detail }) => detail);
  }

  /** Does what the deliverer does once the shop has accepted every webhook so far. */
  deliver(now: number) {
    this.run([{ type: 'sweep' }], now);
    if (!this.sendsWebhooks) return;
    const { delivered, position } = this.stored;
    const orderNumbers = this.events
      .slice(delivered)
      .flatMap((event) => (event.type === 'order.held' && event.order.entryNumber ? event.order.number : []));
    if (orderNumbers.length > 0) this.run([{ type: 'announce', orderNumbers }], now);
    this.stored.delivered = position.event;
    if (this.stored.position !== position) this.deliver(now);
  }

  /** Does what the sweeper does after a block. */
  cancelBlocked(now: number) {
    const finished = [...this.stored.buyers].flatMap(([id, { block }]): [string, number][] =>
      block?.pending ? [[id, block.at]] : [],
    );
    const orderNumbers = [...this.stored.holds.values()].flatMap(({ number, buyerId }) =>
      finished.some(([id]) => id === buyerId) ? number : [],
    );
    if (finished.length > 0) this.run([{ type: 'cancelBlocked', orderNumbers, finished }], now);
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

  decide(commands: Command[], now: number, more?: Wants): Decision & { state: State } {
    const state = this.state(commands, now, more);
    const decision = decide(state, commands, now);
    if (decision.wants && !more?.waiting) return this.decide(commands, now, { ...more, ...decision.wants });
    return { state, ...decision };
  }

  turn(commands: Command[], now: number) {
    const { state, results, changes } = this.decide(commands, now);
    if (changes?.kind === 'erase') this.stored = new MemoryProduct('product', changes.keepsName);
    if (changes?.kind === 'write') {
      assertInvariants(state, changes);
      this.stored.write(`commit${this.stored.log.length}`, now, changes);
    }
    return results;
  }

  /** In the shape of the simple model's view. */
  view() {
    const { product, orders, entries, variants } = this.stored;
    if (!product) return undefined;
    const countersOf = ({ total, available, held, sold, shortfall = 0 }: Counters) => ({
      total,
      available,
      held,
      sold,
      shortfall,
    });
    const inLine = [...entries.values()]
      .filter(({ orderNumber }) => orderNumber === null)
      .sort((a, b) => (a.rank < b.rank ? -1 : 1))
      .map(({ buyerId }) => buyerId);
    return {
      ...countersOf(product),
      variants: [...variants.values()].map((variant) => ({ id: variant.id, ...countersOf(variant) })),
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
        returned: refundedAmountOf(order),
        override: order.override ?? false,
      })),
      waiting: product.waitingList?.draw?.made === false ? inLine.sort() : inLine,
      winners: Object.fromEntries(
        [...entries].flatMap(([buyerId, { orderNumber }]) => (orderNumber ? [[buyerId, orderNumber]] : [])),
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
  if (result.kind === 'block') return `${result.blocked} blocked`;
  return result.kind === 'entry' ? `${still}entered` : result.kind;
}
