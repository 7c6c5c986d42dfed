import { Script } from '../../redis/script.js';
import { scopedKey, type Command } from '../rules/commands.js';
import type { State } from '../rules/draft.js';
import { orderNumber } from '../rules/model.js';
import { decodeOrder, encodeKey } from './format.js';
import { decodeHead, type Head, type HeadReply } from './head.js';
import type { StockRedis } from './stock-redis.js';

type Counts = (string | null)[];
type Reply = [HeadReply, keys: Counts, orders: string[], buyerIds: string[], totals: Counts, more: number];

const READ = new Script<Reply>(new URL('./lua/read.lua', import.meta.url));

/** How many lapsed holds one turn expires. */
const LAPSED_PER_TURN = 1000;

export interface Snapshot {
  head: Head;
  state: State;
}

/** Reads, in one round trip, all that deciding these commands takes. */
export async function readSnapshot(
  redis: StockRedis,
  productId: string,
  commands: Command[],
): Promise<Snapshot> {
  const keys: string[] = [];
  const numbers: number[] = [];
  const buyerIds: string[] = [];
  for (const command of commands) {
    const key = scopedKey(command);
    if (key !== undefined) keys.push(key);
    if ('orderId' in command) numbers.push(orderNumber(command.orderId));
    if (command.type === 'buy' && command.buyerId !== null) buyerIds.push(command.buyerId);
  }

  const args = [
    LAPSED_PER_TURN,
    keys.length,
    numbers.length,
    ...keys.map(encodeKey),
    ...numbers,
    ...buyerIds,
  ];
  const reply = await READ.run(redis.client, redis.keysOf(productId).all, args);
  const [headReply, remembered, orders, foundBuyerIds, totals, moreLapsed] = reply;
  const head = decodeHead(headReply);
  return {
    head,
    state: {
      product: head.product,
      orders: new Map(orders.map(decodeOrder).map((order) => [order.number, order])),
      keys: pairUp(keys, remembered),
      buyers: pairUp(buyerIds.concat(foundBuyerIds), totals),
      moreLapsed: moreLapsed === 1,
      damaged: head.damaged,
    },
  };
}

function pairUp(names: string[], counts: Counts): Map<string, number> {
  const pairs = new Map<string, number>();
  names.forEach((name, i) => counts[i] !== null && pairs.set(name, Number(counts[i])));
  return pairs;
}
