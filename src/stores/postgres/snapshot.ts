import { LAPSED_PER_TURN, type ReadSet, type State } from '../../stock/rules/read-set.js';
import type { Snapshot } from '../../stock/store/store.js';
import { isBadData, type Database } from './database.js';
import { decodeEntry, decodeMeta, decodeOrder, type EntryRow, type MetaRow, type OrderRow } from './rows.js';
import { commaList, sql } from './sql.js';
import { sharedCalls } from './shared-calls.js';

interface SnapshotRow {
  meta: MetaRow;
  keys: [string, number][] | null;
  buyers: [string, number][] | null;
  orders: OrderRow[] | null;
  entries: EntryRow[] | null;
  waiting: [group: number, EntryRow][] | null;
  moreLapsed: boolean;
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

function decodeSnapshot({ productId, waiting: query }: ReadSet, row: SnapshotRow): Snapshot {
  const meta = decodeMeta(row.meta, productId);
  const state: State = {
    product: meta.product,
    orders: new Map(row.orders?.map(decodeOrder).map((order) => [order.number, order])),
    keys: new Map(row.keys),
    buyers: new Map(row.buyers),
    entries: new Map(row.entries?.map(decodeEntry).map((entry) => [entry.buyerId, entry])),
    moreLapsed: row.moreLapsed,
    damaged: meta.damaged,
  };
  if (query) {
    state.waiting = { query, entries: query.groups.map(() => []) };
    for (const [group, entry] of row.waiting ?? []) state.waiting.entries[group]!.push(decodeEntry(entry));
  }
  return { meta, state };
}
