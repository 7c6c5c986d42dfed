import { Injectable, type Type } from '@nestjs/common';
import { Auditor } from '../audit/auditor.js';
import { BlockedBuyers } from './blocked-buyers.js';
import { EntryQueries } from './entry-queries.js';
import { EventFeed } from './event-feed.js';
import { LedgerCsv } from './ledger-csv.js';
import { OrderCsv } from './order-csv.js';
import { OrderQueries } from './order-queries.js';
import { OrderSearch } from './order-search.js';
import { ProductQueries } from './product-queries.js';

/** Every way to read the sale. */
@Injectable()
export class Queries {
  constructor(
    readonly products: ProductQueries,
    readonly orders: OrderQueries,
    readonly entries: EntryQueries,
    readonly csv: OrderCsv,
    readonly feed: EventFeed,
    readonly auditor: Auditor,
    readonly blocked: BlockedBuyers,
    readonly search: OrderSearch,
    readonly ledger: LedgerCsv,
  ) {}
}

/** The class and all that it is given. */
export const QUERY_PROVIDERS = [Queries, ...(Reflect.getMetadata('design:paramtypes', Queries) as Type[])];
