import { Injectable } from '@nestjs/common';
import { stringify } from 'csv-stringify/sync';
import type { OrderView } from '../../contract/views.js';
import { MAX_PAGE } from '../inputs.js';
import { JobLimit } from './job-limit.js';
import { OrderQueries } from './order-queries.js';

const COLUMNS = ['id', 'productId', 'buyerId', 'quantity', 'status', 'createdAt', 'expiresAt', 'reference'];
/** Digits that a spreadsheet would change, by dropping a leading zero or by rounding. */
const FRAGILE_NUMBER = /^(0\d+|\d{12,}|\d+(\.\d+)?e\d+)$/i;

/** Streams every order as CSV that a spreadsheet reads as it is. */
@Injectable()
export class OrderCsv {
  private readonly limit = new JobLimit('exports', 4);

  constructor(private readonly orders: OrderQueries) {}

  async *chunks(productId: string): AsyncGenerator<string> {
    const finish = this.limit.start();
    try {
      let cursor: string | undefined;
      do {
        const page = await this.orders.page(productId, { cursor, limit: MAX_PAGE });
        yield toCsv(page.items, cursor === undefined);
        cursor = page.next ?? undefined;
      } while (cursor !== undefined);
    } finally {
      finish();
    }
  }
}

function toCsv(orders: OrderView[], isFirst: boolean): string {
  return stringify(orders, {
    columns: COLUMNS,
    header: isFirst,
    // Without the byte order mark, Excel reads UTF-8 in the local code page.
    bom: isFirst,
    record_delimiter: 'windows',
    escape_formulas: true,
    // Where the list separator is a semicolon, Excel would start a new cell there.
    quoted_match: ';',
    cast: { string: (text) => (FRAGILE_NUMBER.test(text) ? `'${text}` : text) },
  });
}
