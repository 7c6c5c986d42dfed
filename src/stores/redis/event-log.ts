import { Script } from '../../backends/redis/script.js';
import type { DeliveryUpdate, StockStore } from '../../stock/store/store.js';
import type { StoreConnection } from './connection.js';
import { decodeEvents } from './format.js';

const SAVE_DELIVERY = new Script<number>(new URL('./lua/save-delivery.lua', import.meta.url));

/** A stream entry is one commit, and its id is the number of that commit's first event. */
type StreamEntry = [id: string, fields: ['commit', string, 'at', string, 'events', string]];

export async function readEvents(
  redis: StoreConnection,
  productId: string,
  first: number,
  last: number,
): ReturnType<StockStore['readEvents']> {
  const keys = redis.keysOf(productId);
  const [meta, holdingFirst, later] = await redis.readAtomic<[StreamEntry[], StreamEntry[]]>(
    keys,
    ['XREVRANGE', keys.log, first, '-', 'COUNT', 1],
    ['XRANGE', keys.log, first + 1, last],
  );
  const commits = holdingFirst.concat(later).map(([id, [, commitId, , at, , events]]) => ({
    commitId,
    at: Number(at),
    firstEvent: parseInt(id, 10),
    events: () => decodeEvents(events),
  }));
  return { meta, commits };
}

export async function saveDelivery(
  redis: StoreConnection,
  productId: string,
  { expected, to, error }: DeliveryUpdate,
): Promise<boolean> {
  const keys = redis.keysOf(productId);
  const args = [expected ?? '', to.event, to.commitId, error ?? ''];
  return (await SAVE_DELIVERY.run(redis.client, [keys.product, keys.log], args).catch(redis.fail)) === 1;
}
