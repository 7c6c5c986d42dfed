import { Inject, Injectable } from '@nestjs/common';
import type { OrderView } from '../../contract/views.js';
import { MAX_PAGE, type ExportQuery } from '../input/inputs.js';
import { StockStore } from '../store/store.js';
import { JobLimit, requireProduct } from './checks.js';
import { CsvWriter } from './csv.js';
import { OrderQueries } from './order-queries.js';

const COLUMNS = ['id', 'productId', 'buyerId', 'quantity', 'status', 'createdAt', 'expiresAt', 'reference'];
/** These follow only for a product that has use for them, so that a plain one's file keeps its shape. */
const DETAIL_COLUMNS = [
  ...['items', 'currency', 'amount', 'refundedAmount', 'netAmount', 'refundedQuantity'],
  ...['confirmedAt', 'metadata', 'writtenOffQuantity', 'refundedAt', 'override'],
];

/** Streams a product's orders as they stand. */
@Injectable()
export class OrderCsv {
  private readonly limit = new JobLimit('exports', 4);

  constructor(
    @Inject(StockStore) private readonly store: StockStore,
    private readonly orders: OrderQueries,
  ) {}

  async *chunks(
    productId: string,
    { timezone, decimalMark, ...filters }: ExportQuery,
  ): AsyncGenerator<string> {
    const finish = this.limit.start();
    try {
      const { hasOrderDetails, variantCount, currency } = requireProduct(
        await this.store.getProducts([productId])[0]!,
      );
      const hasDetails = hasOrderDetails || variantCount !== undefined || currency;
      const csv = new CsvWriter(hasDetails ? [...COLUMNS, ...DETAIL_COLUMNS] : COLUMNS, {
        timezone,
        decimalMark,
      });
      let cursor: string | undefined;
      do {
        const page = await this.orders.page(productId, { ...filters, cursor, limit: MAX_PAGE });
        yield csv.rows(page.items.map((order) => rowOf(order, csv)));
        cursor = page.next ?? undefined;
      } while (cursor !== undefined);
    } finally {
      finish();
    }
  }
}

function rowOf(order: OrderView, csv: CsvWriter): object {
  const { status, currency, items } = order;
  return {
    ...order,
    createdAt: csv.time(order.createdAt),
    expiresAt: csv.time(order.expiresAt),
    confirmedAt: csv.time(order.confirmedAt),
    refundedAt: csv.time(order.refundedAt),
    items: items?.map(({ variantId, quantity }) => `${quantity} x ${variantId}`).join(', '),
    amount: csv.money(order.amount, currency),
    refundedAmount: csv.money(order.refundedAmount, currency),
    netAmount: csv.money(order.netAmount, currency),
    refundedQuantity: order.refundedQuantity ?? (status === 'refunded' ? order.quantity : 0),
    writtenOffQuantity: order.writtenOffQuantity ?? 0,
  };
}
