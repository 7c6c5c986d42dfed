import { pipeline } from 'node:stream/promises';
import { Injectable } from '@nestjs/common';
import { stringify } from 'csv-stringify/sync';
import type { Response } from 'express';
import { MAX_PAGE, type Page } from '../../http/page.js';
import { JobLimit } from './job-limit.js';
import { OrderBook } from './order-book.js';
import type { OrderView } from './views.js';

const COLUMNS = ['id', 'productId', 'buyerId', 'quantity', 'status', 'createdAt', 'expiresAt', 'reference'];
const STALLED_READER_MS = 60_000;
/** Digits that a spreadsheet would change, by dropping a leading zero or by rounding. */
const FRAGILE_NUMBER = /^(0\d+|\d{12,}|\d+(\.\d+)?e\d+)$/i;

/** Streams every order as CSV that a spreadsheet reads as it is. */
@Injectable()
export class OrderExport {
  private readonly limit = new JobLimit('exports', 4);

  constructor(private readonly orders: OrderBook) {}

  send(productId: string, response: Response): Promise<void> {
    return this.limit.run(async () => {
      // Read before any header is set, so that an unknown product gets its 404.
      const first = await this.orders.page(productId, { limit: MAX_PAGE });
      response.attachment(`${productId.replace(/[/\\]/g, '_')}-orders.csv`).type('text/csv; charset=utf-8');
      response.setTimeout(STALLED_READER_MS);
      await pipeline(this.chunks(productId, first), response).catch((error: NodeJS.ErrnoException) => {
        if (error.code !== 'ERR_STREAM_PREMATURE_CLOSE') throw error;
      });
    });
  }

  private async *chunks(productId: string, first: Page<OrderView>): AsyncGenerator<string> {
    yield toCsv(first.items, true);
    for (let cursor = first.next; cursor !== null;) {
      const page = await this.orders.page(productId, { cursor, limit: MAX_PAGE });
      yield toCsv(page.items, false);
      cursor = page.next;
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
