import type { ScriptCall } from '../../backends/redis/script-merger.js';
import { Script } from '../../backends/redis/script.js';
import type { Entry, Order } from '../../stock/rules/model.js';
import { LAPSED_PER_TURN, type ReadSet } from '../../stock/rules/read-set.js';
import { snapshotOf, type Snapshot } from '../../stock/store/store.js';
import type { StoreConnection } from './connection.js';
import { readWaiting } from './entries.js';
import {
  decodeBuyers,
  decodeEntry,
  decodeMeta,
  decodeOrder,
  decodeParts,
  encodeKey,
  orUnreadable,
} from './format.js';

/** What read.lua is asked. One JSON text costs far less to send than its values as arguments. */
interface Query {
  /** One more than the most lapsed holds to read. */
  lapsedLimit: string;
  keys?: string[];
  orderNumbers?: string[];
  entrantIds?: string[];
  buyerIds?: string[];
  variantIds?: string[];
  allVariants?: true;
}

/** False is a field that Redis does not have. */
type Texts = (string | false | null)[];

/** What read.lua answers. It leaves out the lists that are empty. */
interface Reply {
  now: string;
  keyCount: number;
  /** Those of the product's hash. */
  fields?: string[];
  /** The value of each idempotency key. */
  remembered?: Texts;
  orders?: string[];
  orderNumbers?: string[];
  /** The reference that format 2 added later to each order. */
  references?: Texts;
  /** The buyers of those orders. */
  foundBuyerIds?: string[];
  /** The records of the given buyers, and then of the found ones. */
  buyers?: Texts;
  /** The entries of the given entrants and then, if anybody waits, of the found buyers. */
  entries?: Texts;
  parts?: string[];
  moreLapsed?: true;
}

const READ = new Script<string>(new URL('./lua/read.lua', import.meta.url));

/** Reads, in one round trip, all that deciding each batch takes. */
export function readSnapshots(redis: StoreConnection, readSets: ReadSet[]): Promise<Snapshot>[] {
  const calls = readSets.map((readSet) => callOf(redis, readSet));
  return redis.merger.runAll(READ, calls).map((reply, index) => {
    const readSet = readSets[index]!;
    const snapshot = reply.then((text) => decodeSnapshot(readSet, JSON.parse(text) as Reply), redis.fail);
    return readSet.waiting ? withWaitingEntries(redis, readSet, snapshot) : snapshot;
  });
}

function callOf(redis: StoreConnection, readSet: ReadSet): ScriptCall {
  const { productId, keys, orderNumbers, entrantIds, buyerIds, variantIds, allVariants } = readSet;
  const query: Query = { lapsedLimit: String(LAPSED_PER_TURN + 1), allVariants };
  if (keys.length > 0) query.keys = keys.map(encodeKey);
  if (orderNumbers.length > 0) query.orderNumbers = orderNumbers.map(String);
  if (entrantIds.length > 0) query.entrantIds = entrantIds;
  if (buyerIds.length > 0) query.buyerIds = buyerIds;
  if (variantIds.length > 0) query.variantIds = variantIds;
  return { keys: redis.keysOf(productId).all, args: [JSON.stringify(query)] };
}

function decodeSnapshot(readSet: ReadSet, reply: Reply): Snapshot {
  const { foundBuyerIds = [] } = reply;
  const keys = new Map<string, number>();
  reply.remembered?.forEach(
    (value, i) => typeof value === 'string' && keys.set(readSet.keys[i]!, Number(value)),
  );
  const orders = new Map<number, Order | 'unreadable'>();
  reply.orders?.forEach((row, i) => {
    const number = Number(reply.orderNumbers![i]);
    const order = orUnreadable(() => decodeOrder(row, reply.references![i] || null));
    orders.set(number, order !== 'unreadable' && order.number === number ? order : 'unreadable');
  });
  const entries = new Map<string, Entry | 'unreadable'>();
  reply.entries?.forEach((row, i) => {
    const buyerId = readSet.entrantIds[i] ?? foundBuyerIds[i - readSet.entrantIds.length]!;
    if (typeof row === 'string')
      entries.set(
        buyerId,
        orUnreadable(() => decodeEntry(buyerId, row)),
      );
  });
  const buyers = decodeBuyers(readSet.buyerIds.concat(foundBuyerIds), reply.buyers ?? []);
  return snapshotOf(
    decodeMeta(readSet.productId, [Number(reply.now), reply.keyCount, reply.fields ?? []]),
    { keys, orders, entries, buyers, allVariants: !!readSet.allVariants, moreLapsed: !!reply.moreLapsed },
    decodeParts(reply.parts),
  );
}

async function withWaitingEntries(
  redis: StoreConnection,
  { productId, waiting }: ReadSet,
  snapshot: Promise<Snapshot>,
): Promise<Snapshot> {
  const [{ meta, state }, listed] = await Promise.all([snapshot, readWaiting(redis, productId, waiting!)]);
  // Two scripts that saw the same version saw the same data.
  if (listed.version !== meta.position.commitId) return { meta, state };
  const buyers = new Map([...state.buyers, ...listed.buyers]);
  return { meta, state: { ...state, buyers, waiting: listed.waiting } };
}
