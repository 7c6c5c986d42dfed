import { Script } from '../../../redis/script.js';
import { LAPSED_PER_TURN, type ReadSet } from '../../rules/read-set.js';
import type { Snapshot } from '../store.js';
import type { StoreConnection } from './connection.js';
import { decodeOrder, encodeKey } from './format.js';
import { decodeMeta, type MetaReply } from './product-meta.js';

type Counts = (string | null)[];
type Reply = [MetaReply, keys: Counts, orders: string[], buyerIds: string[], totals: Counts, more: number];

const READ = new Script<Reply>(new URL('./lua/read.lua', import.meta.url));

/** Reads, in one round trip, all that deciding a batch takes. */
export async function readSnapshot(redis: StoreConnection, readSet: ReadSet): Promise<Snapshot> {
  const { productId, keys, orderNumbers, buyerIds } = readSet;
  const args = [
    LAPSED_PER_TURN,
    keys.length,
    orderNumbers.length,
    ...keys.map(encodeKey),
    ...orderNumbers,
    ...buyerIds,
  ];
  const reply = await READ.run(redis.client, redis.keysOf(productId).all, args).catch(redis.fail);
  const [metaReply, remembered, orders, foundBuyerIds, totals, moreLapsed] = reply;
  const meta = decodeMeta(productId, metaReply);
  return {
    meta,
    state: {
      product: meta.product,
      orders: new Map(orders.map(decodeOrder).map((order) => [order.number, order])),
      keys: pairUp(keys, remembered),
      buyers: pairUp(buyerIds.concat(foundBuyerIds), totals),
      moreLapsed: moreLapsed === 1,
      damaged: meta.damaged,
    },
  };
}

export function pairUp(names: string[], counts: Counts): Map<string, number> {
  const pairs = new Map<string, number>();
  names.forEach((name, i) => counts[i] !== null && pairs.set(name, Number(counts[i])));
  return pairs;
}
