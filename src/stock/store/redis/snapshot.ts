import { Script } from '../../../redis/script.js';
import type { Entry, Order } from '../../rules/model.js';
import { LAPSED_PER_TURN, type ReadSet, type State } from '../../rules/read-set.js';
import type { Snapshot } from '../store.js';
import type { StoreConnection } from './connection.js';
import { readWaiting } from './entries.js';
import { decodeEntry, decodeOrder, encodeKey } from './format.js';
import { decodeMeta, type MetaReply } from './product-meta.js';

type Texts = (string | null)[];
type Reply = [
  MetaReply,
  keys: Texts,
  orders: string[],
  references: Texts,
  buyerIds: string[],
  totals: Texts,
  entries: Texts,
  more: number,
];

const READ = new Script<Reply>(new URL('./lua/read.lua', import.meta.url));

/** Reads, in one round trip, all that deciding a batch takes. */
export async function readSnapshot(redis: StoreConnection, readSet: ReadSet): Promise<Snapshot> {
  const { productId, keys, orderNumbers, entrantIds, buyerIds } = readSet;
  const lengths = [keys.length, orderNumbers.length, entrantIds.length];
  const args = [
    readSet.onlyErases ? 0 : LAPSED_PER_TURN,
    ...lengths,
    ...keys.map(encodeKey),
    ...orderNumbers,
    ...entrantIds,
    ...buyerIds,
  ];
  const [reply, listed] = await Promise.all([
    READ.run(redis.client, redis.keysOf(productId).all, args).catch(redis.fail),
    readSet.waiting && readWaiting(redis, productId, readSet.waiting),
  ]);
  const [metaReply, remembered, rows, references, foundBuyerIds, totals, entryRows, moreLapsed] = reply;
  const meta = decodeMeta(productId, metaReply);
  const orders = new Map<number, Order>();
  for (const order of rows.map((row, i) => decodeOrder(row, references[i]))) orders.set(order.number, order);
  const entries = new Map<string, Entry>();
  entryRows.forEach(
    (row, i) => row !== null && entries.set(entrantIds[i]!, decodeEntry(entrantIds[i]!, row)),
  );
  const buyers = pairUp(buyerIds.concat(foundBuyerIds), totals);
  const state: State = {
    product: meta.product,
    orders,
    keys: pairUp(keys, remembered),
    buyers,
    entries,
    moreLapsed: moreLapsed === 1,
    damaged: meta.damaged,
  };
  // Two scripts that saw the same version saw the same data.
  if (listed?.version === meta.position.commitId) {
    state.waiting = listed.waiting;
    listed.totals.forEach((units, buyerId) => buyers.set(buyerId, units));
  }
  return { meta, state };
}

export function pairUp(names: string[], counts: Texts): Map<string, number> {
  const pairs = new Map<string, number>();
  names.forEach((name, i) => counts[i] !== null && pairs.set(name, Number(counts[i])));
  return pairs;
}
