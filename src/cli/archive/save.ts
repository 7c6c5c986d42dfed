import type { AuditReport, EventView, ProductView, SeckillClient } from '../../client/index.js';
import type { ArchiveFolder, FileName, SavedFile } from './folder.js';

/** Lines are written in pieces of about this many characters. */
const PIECE_LENGTH = 65_536;

export interface Saved {
  lastEventId: string;
  files: Partial<Record<FileName, SavedFile>>;
}

/**
 * Streams a product's records into files under temporary names. Each file's `records` is what it should hold by the
 * audit. The result is undefined if the log has grown since that audit.
 */
export async function stageFiles(
  shop: SeckillClient,
  { id: productId, waiting, rehearsal }: ProductView,
  { checked }: AuditReport,
  folder: ArchiveFolder,
): Promise<Saved | undefined> {
  const stageLines = async <Item>(
    name: FileName,
    items: AsyncIterable<Item>,
  ): Promise<SavedFile & { last?: Item }> => {
    let records = 0;
    let last: Item | undefined;
    async function* pieces(): AsyncGenerator<string> {
      let piece = '';
      for await (last of items) {
        records++;
        piece += `${JSON.stringify(last)}\n`;
        if (piece.length < PIECE_LENGTH) continue;
        yield piece;
        piece = '';
      }
      yield piece;
    }
    const sha256 = await folder.stage(name, pieces());
    return { records, sha256, last };
  };

  let [entries, ledgerRows] = [0, 0];
  async function* countedEvents(): AsyncGenerator<EventView> {
    for await (const event of shop.iterateEvents(productId)) {
      if (event.type === 'entry.created') entries++;
      if (event.type === 'entry.withdrawn') entries--;
      if (!rehearsal && /^order\.(confirmed|.*refunded)$/.test(event.type)) ledgerRows++;
      yield event;
    }
  }

  const events = await stageLines('events.jsonl', countedEvents());
  if (events.records > checked.events) return undefined;
  const orders = await stageLines('orders.jsonl', shop.iterateOrders(productId));
  const ordersCsv = await folder.stage('orders.csv', shop.exportOrders(productId));
  const ledgerCsv = await folder.stage('ledger.csv', shop.exportLedger({ productId }));
  const files: Saved['files'] = {
    'events.jsonl': { records: checked.events, sha256: events.sha256 },
    'orders.jsonl': { records: checked.orders, sha256: orders.sha256 },
    'orders.csv': { records: checked.orders, sha256: ordersCsv },
    'ledger.csv': { records: ledgerRows, sha256: ledgerCsv },
  };
  if (waiting !== undefined) {
    const { sha256 } = await stageLines('entries.jsonl', shop.iterateEntries(productId));
    files['entries.jsonl'] = { records: entries, sha256 };
  }
  return { lastEventId: events.last!.id, files };
}
