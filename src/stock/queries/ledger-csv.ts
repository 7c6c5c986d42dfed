import { Inject, Injectable } from '@nestjs/common';
import { invalidRequest } from '../../contract/errors.js';
import type { Attribution } from '../../contract/inputs.js';
import { MAX_PAGE, type LedgerQuery } from '../input/inputs.js';
import { refundedAmountOf, refundedUnits } from '../rules/model.js';
import type { Instant, Order, OrderEvent } from '../rules/model.js';
import { eventId, StockStore, type Position, type ProductMeta } from '../store/store.js';
import { iso } from '../views.js';
import { cursorInvalid, JobLimit, requireDurable, requireProduct } from './checks.js';
import { CsvWriter } from './csv.js';
import { OrderQueries } from './order-queries.js';

const COLUMNS = [
  ...['at', 'type', 'productId', 'orderId', 'buyerId'],
  ...['quantity', 'writtenOffQuantity', 'amount', 'currency'],
  ...['reference', 'refundReference', 'actor', 'reason', 'eventId'],
];
const PRODUCTS_PER_READ = 100;

/** A payment, or with negative numbers a refund. */
interface Movement {
  position: Position;
  at: Instant;
  event: OrderEvent & Attribution;
  quantity: number;
  writtenOffQuantity?: number;
  amount: number;
}

/** Streams every payment and refund from the event logs, product by product. */
@Injectable()
export class LedgerCsv {
  private readonly limit = new JobLimit('exports of the ledger', 2);

  constructor(
    @Inject(StockStore) private readonly store: StockStore,
    private readonly orders: OrderQueries,
  ) {}

  async *chunks({ productId, from, to, ...format }: LedgerQuery): AsyncGenerator<string> {
    const [start, end] = [from?.getTime() ?? 0, to?.getTime() ?? Infinity];
    if (end <= start) throw invalidRequest('to must be after from.');
    const finish = this.limit.start();
    try {
      const csv = new CsvWriter(COLUMNS, format);
      for await (const meta of this.products(productId)) {
        // A damaged product fails the export, since books that leave it out would look complete.
        const { rehearsal, orderCount } = requireProduct(meta);
        if (rehearsal || orderCount === 0) continue;
        for await (const page of this.movements(meta, start)) {
          const wanted = page.filter(({ at }) => at >= start && at < end);
          if (wanted.length > 0) yield csv.rows(await this.rowsOf(meta.productId, wanted, csv));
        }
      }
      yield csv.rows([]);
    } finally {
      finish();
    }
  }

  private async *products(productId: string | undefined): AsyncGenerator<ProductMeta> {
    if (productId !== undefined) {
      yield await this.store.getProducts([productId])[0]!;
      return;
    }
    let afterId: string | null = null;
    do {
      const { items, next, failure } = await this.store.listProducts(afterId, PRODUCTS_PER_READ);
      if (failure) throw failure;
      yield* items;
      afterId = next;
    } while (afterId !== null);
  }

  /** Those up to `meta`, a page at a time. A product whose last event is before `start` has none that count. */
  private async *movements(meta: ProductMeta, start: Instant): AsyncGenerator<Movement[]> {
    const { productId, position: last } = meta;
    await requireDurable(this.store, meta);
    if ((await this.store.readEvents(productId, last.event, last.event)).commits[0]!.at < start) return;
    /** An event of an earlier release has only the sums so far, so its refund is the difference to the one before. */
    const partlyRefunded = new Map<number, Order>();
    for (let next = 1; next <= last.event;) {
      const read = await this.store.readEvents(productId, next, Math.min(next + MAX_PAGE, last.event));
      if (read.meta.incarnation !== meta.incarnation || read.commits[0]?.firstEvent !== next)
        throw cursorInvalid();
      const page: Movement[] = [];
      for (const commit of read.commits) {
        for (const event of commit.events()) {
          const position = { commitId: commit.commitId, event: next++ };
          if (!('order' in event)) continue;
          const { type, order, refund } = event;
          const head = { position, at: commit.at, event };
          if (type === 'order.confirmed')
            page.push({ ...head, quantity: order.quantity, amount: order.amount ?? 0 });
          if (!type.endsWith('refunded')) continue;
          page.push({ ...head, ...refundOf(event, partlyRefunded.get(order.number)) });
          if (!refund && type === 'order.partially_refunded') partlyRefunded.set(order.number, order);
        }
      }
      yield page;
    }
  }

  /** An instant sale gets its reference after its event, so that comes from the order as it is now. */
  private async rowsOf(productId: string, movements: Movement[], csv: CsvWriter): Promise<object[]> {
    const lacking = movements.flatMap(({ event: { order } }) =>
      order.reference === null ? order.number : [],
    );
    const { orders } = await this.orders.byNumber(productId, lacking);
    const references = new Map(orders.map(({ number, reference }) => [number, reference]));
    return movements.map(({ position, at, event, quantity, writtenOffQuantity, amount }) => ({
      at: csv.time(iso(at)),
      type: event.type === 'order.confirmed' ? 'payment' : 'refund',
      productId,
      orderId: event.order.id,
      buyerId: event.order.buyerId,
      quantity,
      writtenOffQuantity,
      amount: csv.money(amount, event.order.currency),
      currency: event.order.currency,
      reference: event.order.reference ?? references.get(event.order.number),
      refundReference: event.refund?.reference,
      actor: event.actor,
      reason: event.reason,
      eventId: eventId(position),
    }));
  }
}

function refundOf(
  { order, refund }: Movement['event'],
  before?: Order,
): Omit<Movement, 'position' | 'at' | 'event'> {
  const since = (sum: (order: Order) => number): number => sum(order) - (before ? sum(before) : 0);
  const quantity = refund?.quantity ?? since(refundedUnits);
  const amount = refund ? (refund.amount ?? 0) : since(refundedAmountOf);
  const writtenOff = refund ? (refund.restock ? 0 : quantity) : since((one) => one.writtenOffQuantity ?? 0);
  return { quantity: -quantity, amount: -amount, writtenOffQuantity: writtenOff };
}
