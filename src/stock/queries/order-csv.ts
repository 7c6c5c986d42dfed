import { Inject, Injectable } from '@nestjs/common';
import { stringify } from 'csv-stringify/sync';
import { toDecimal } from '../../contract/money.js';
import type { OrderView } from '../../contract/views.js';
import { MAX_PAGE, type ExportQuery } from '../input/inputs.js';
import { StockStore } from '../store/store.js';
import { requireProduct } from './checks.js';
import { JobLimit } from './job-limit.js';
import { OrderQueries } from './order-queries.js';

const COLUMNS = ['id', 'productId', 'buyerId', 'quantity', 'status', 'createdAt', 'expiresAt', 'reference'];
const AMOUNT_COLUMNS = ['amount', 'refundedAmount', 'netAmount'];
/** These follow only for a product that has use for them, so that a plain one's file keeps its shape. */
const DETAIL_COLUMNS = [
  'items',
  'currency',
  ...AMOUNT_COLUMNS,
  'refundedQuantity',
  'confirmedAt',
  'metadata',
];
/** Digits that a spreadsheet would change, by dropping a leading zero or by rounding. */
const FRAGILE_NUMBER = /^(0\d+|\d{12,}|\d+(\.\d+)?e\d+)$/i;

/** Streams orders as CSV that a spreadsheet reads as it is. */
@Injectable()
export class OrderCsv {
  private readonly limit = new JobLimit('exports', 4);

  constructor(
    @Inject(StockStore) private readonly store: StockStore,
    private readonly orders: OrderQueries,
  ) {}

  async *chunks(productId: string, { timezone, ...filters }: ExportQuery): AsyncGenerator<string> {
    const finish = this.limit.start();
    try {
      const { hasOrderDetails, variantCount, currency } = requireProduct(
        await this.store.getProducts([productId])[0]!,
      );
      const columns = [
        ...COLUMNS,
        ...(hasOrderDetails || variantCount !== undefined || currency ? DETAIL_COLUMNS : []),
        ...(timezone ? ['timezone'] : []),
      ];
      const showTime = timezone ? localTime(timezone) : (time: string) => time;
      let cursor: string | undefined;
      do {
        const page = await this.orders.page(productId, { ...filters, cursor, limit: MAX_PAGE });
        const rows = page.items.map((order) => ({ ...rowOf(order, showTime), timezone }));
        yield toCsv(rows, columns, cursor === undefined);
        cursor = page.next ?? undefined;
      } while (cursor !== undefined);
    } finally {
      finish();
    }
  }
}

function rowOf(order: OrderView, showTime: (time: string) => string): object {
  const {
    status,
    amount,
    refundedAmount = 0,
    currency,
    createdAt,
    expiresAt,
    confirmedAt,
    items,
    metadata,
  } = order;
  const decimal = (value: number): string | undefined =>
    amount === undefined ? undefined : toDecimal(value, currency!);
  return {
    ...order,
    createdAt: showTime(createdAt),
    expiresAt: expiresAt && showTime(expiresAt),
    confirmedAt: confirmedAt && showTime(confirmedAt),
    items: items?.map(({ variantId, quantity }) => `${quantity} x ${variantId}`).join(', '),
    amount: decimal(amount!),
    refundedAmount: decimal(refundedAmount),
    // Only a confirmed order has brought money in, so this column can be summed with no filter.
    netAmount: decimal(status === 'confirmed' ? amount! - refundedAmount : 0),
    refundedQuantity: order.refundedQuantity ?? (status === 'refunded' ? order.quantity : 0),
    metadata: metadata && JSON.stringify(metadata),
  };
}

/** Gives `2027-01-01 20:00:00`, which a spreadsheet takes for a time. Swedish happens to be written so. */
function localTime(timeZone: string): (time: string) => string {
  const format = new Intl.DateTimeFormat('sv-SE', { timeZone, dateStyle: 'short', timeStyle: 'medium' });
  return (time) => format.format(new Date(time));
}

function toCsv(rows: object[], columns: string[], isFirst: boolean): string {
  return stringify(rows, {
    columns,
    header: isFirst,
    // Without the byte order mark, Excel reads UTF-8 in the local code page.
    bom: isFirst,
    record_delimiter: 'windows',
    escape_formulas: true,
    // Where the list separator is a semicolon, Excel would start a new cell there.
    quoted_match: ';',
    cast: {
      string: (text, { column }) =>
        FRAGILE_NUMBER.test(text) && !AMOUNT_COLUMNS.includes(column as string) ? `'${text}` : text,
    },
  });
}
