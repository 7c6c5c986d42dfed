import { Coalescer } from '../../backends/coalescer.js';
import type { Entry } from '../../stock/rules/model.js';
import { LAPSED_PER_TURN, type ReadSet } from '../../stock/rules/read-set.js';
import { snapshotOf, type Snapshot } from '../../stock/store/store.js';
import { isBadData, PRODUCTS_PER_CALL, type Database } from './database.js';
import { decodeBuyers, decodeEntry, decodeMeta, decodeOrder, decodeParts, isReadable } from './rows.js';
import type { BuyerRow, EntryRow, MetaRow, OrderRow, PartsRow } from './rows.js';
import { sql } from './sql.js';

interface SnapshotRow {
  meta: MetaRow;
  keys: [string, number][] | null;
  buyers: BuyerRow[] | null;
  orders: OrderRow[] | null;
  entries: EntryRow[] | null;
  waiting: [queue: number, EntryRow][] | null;
  parts: PartsRow;
  moreLapsed: boolean;
  deleted: boolean;
}

/**
 * Lets the reads that gather during one round trip share the next, which waits for no product. A read that finds a
 * commit in flight is sent again by itself, and waits for it.
 */
export function snapshotReader(database: Database): (readSet: ReadSet) => Promise<Snapshot> {
  const send = async (group: ReadSet[], mayWait: boolean): Promise<(SnapshotRow | null)[]> => {
    const read = sql`SELECT read_products(${group}, ${LAPSED_PER_TURN}, ${mayWait}) AS snapshots`;
    try {
      return (await database.send<{ snapshots: SnapshotRow[] }>(read, { pool: 'turns' }))[0]!.snapshots;
    } catch (error) {
      return !mayWait && isBadData(error) ? [] : database.fail(error);
    }
  };
  const shared = new Coalescer((group: ReadSet[]) => send(group, false), PRODUCTS_PER_CALL);
  return async (readSet) =>
    decodeSnapshot(readSet, (await shared.add(readSet)) ?? (await send([readSet], true))[0]!);
}

function decodeSnapshot({ productId, waiting, allVariants }: ReadSet, row: SnapshotRow): Snapshot {
  const queues = waiting?.map((): Entry[] => []) ?? [];
  for (const [queue, entry] of row.waiting ?? []) queues[queue]!.push(decodeEntry(entry));
  const entries = row.entries?.map(decodeEntry);
  const records = {
    keys: new Map(row.keys),
    orders: new Map(row.orders?.map(decodeOrder).map((order) => [order.number, order])),
    entries: new Map(
      entries?.map((entry) => [entry.buyerId, isReadable(entry) ? entry : ('unreadable' as const)]),
    ),
    waiting: waiting?.map((query, i) => ({
      ...query,
      entries: queues[i]!.slice(0, query.limit).filter(isReadable),
      nextRank: queues[i]![query.limit]?.rank,
    })),
    buyers: decodeBuyers(row.buyers ?? []),
    allVariants: !!allVariants,
    moreLapsed: row.moreLapsed,
  };
  return snapshotOf(
    Object.assign(decodeMeta(row.meta, productId), { deleted: row.deleted }),
    records,
    decodeParts(row.parts),
  );
}
