import type { Entry } from '../../stock/rules/model.js';
import { LAPSED_PER_TURN, type ReadSet } from '../../stock/rules/read-set.js';
import { snapshotOf, type Snapshot } from '../../stock/store/store.js';
import { isBadData, type Database } from './database.js';
import { decodeBuyers, decodeEntry, decodeMeta, decodeOrder, decodeParts, isReadable } from './rows.js';
import type { BuyerRow, EntryRow, MetaRow, OrderRow, PartsRow } from './rows.js';
import { commaList, sql } from './sql.js';
import { sharedCalls } from './shared-calls.js';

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

export function snapshotReader(database: Database): (readSet: ReadSet) => Promise<Snapshot> {
  const readRow = sharedCalls<ReadSet, SnapshotRow>(async (group, mayWait) => {
    const requests = commaList(
      group.map((readSet) => sql`(${{ ...readSet, mostLapsed: LAPSED_PER_TURN }}::jsonb)`),
    );
    const read = sql`SELECT read_product(request, ${mayWait}) AS snapshot FROM (VALUES ${requests}) AS asked (request)`;
    try {
      return (await database.send<{ snapshot: SnapshotRow | null }>(read, { pool: 'turns' })).map(
        ({ snapshot }) => snapshot,
      );
    } catch (error) {
      return !mayWait && isBadData(error) ? [] : database.fail(error);
    }
  });
  return async (readSet) => decodeSnapshot(readSet, await readRow(readSet));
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
    { ...decodeMeta(row.meta, productId), deleted: row.deleted },
    records,
    decodeParts(row.parts),
  );
}
