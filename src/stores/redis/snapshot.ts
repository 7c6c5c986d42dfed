import type { ScriptCall } from '../../backends/redis/script-merger.js';
import { Script } from '../../backends/redis/script.js';
import type { Entry, Order } from '../../stock/rules/model.js';
import { LAPSED_PER_TURN, type ReadSet, type State } from '../../stock/rules/read-set.js';
import type { Snapshot } from '../../stock/store/store.js';
import type { StoreConnection } from './connection.js';
import { readWaiting } from './entries.js';
import { decodeEntry, decodeOrder, encodeKey } from './format.js';
import { decodeMeta } from './product-meta.js';

/** What read.lua is asked. One JSON text costs far less to send than its values as arguments. */
interface Query {
  /** One more than the most lapsed holds to read. */
  lapsedLimit: string;
  keys?: string[];
  orderNumbers?: string[];
  entrantIds?: string[];
  buyerIds?: string[];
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
  /** Each entrant's entry. */
  entries?: Texts;
  orders?: string[];
  /** The reference that was added later to each order. */
  references?: Texts;
  /** The buyers of those orders. */
  foundBuyerIds?: string[];
  /** The totals of the given buyers, and then of the found ones. */
  totals?: Texts;
  moreLapsed?: true;
}

const READ = new Script<string>(new URL('./lua/read.lua', import.meta.url));

/** Reads, in one round trip, all that deciding each batch takes. */
export function readSnapshots(redis: StoreConnection, readSets: ReadSet[]): Promise<Snapshot>[] {
  const calls = readSets.map((readSet) => callOf(redis, readSet));
  return redis.merger.runAll(READ, calls).map((reply, index) => {
    const readSet = readSets[index]!;
    const snapshot = reply.then((text) => snapshotOf(readSet, JSON.parse(text) as Reply), redis.fail);
    return readSet.waiting ? withWaitingEntries(redis, readSet, snapshot) : snapshot;
  });
}

function callOf(redis: StoreConnection, readSet: ReadSet): ScriptCall {
  const { productId, keys, orderNumbers, entrantIds, buyerIds } = readSet;
  const query: Query = { lapsedLimit: String(readSet.onlyErases ? 1 : LAPSED_PER_TURN + 1) };
  if (keys.length > 0) query.keys = keys.map(encodeKey);
  if (orderNumbers.length > 0) query.orderNumbers = orderNumbers.map(String);
  if (entrantIds.length > 0) query.entrantIds = entrantIds;
  if (buyerIds.length > 0) query.buyerIds = buyerIds;
  return { keys: redis.keysOf(productId).all, args: [JSON.stringify(query)] };
}

function snapshotOf({ productId, keys, entrantIds, buyerIds }: ReadSet, reply: Reply): Snapshot {
  const meta = decodeMeta(productId, [Number(reply.now), reply.keyCount, reply.fields ?? []]);
  const orders = new Map<number, Order>();
  reply.orders?.forEach((row, i) => {
    const order = decodeOrder(row, reply.references![i] || null);
    orders.set(order.number, order);
  });
  const entries = new Map<string, Entry>();
  reply.entries?.forEach((row, i) => {
    if (typeof row === 'string') entries.set(entrantIds[i]!, decodeEntry(entrantIds[i]!, row));
  });
  const state: State = {
    product: meta.product,
    orders,
    keys: pairUp(keys, reply.remembered ?? []),
    buyers: pairUp(buyerIds.concat(reply.foundBuyerIds ?? []), reply.totals ?? []),
    entries,
    // The warm-up compiles the rules for states of this very shape.
    waiting: undefined,
    moreLapsed: reply.moreLapsed ?? false,
    damaged: meta.damaged,
  };
  return { meta, state };
}

async function withWaitingEntries(
  redis: StoreConnection,
  { productId, waiting }: ReadSet,
  snapshot: Promise<Snapshot>,
): Promise<Snapshot> {
  const [{ meta, state }, listed] = await Promise.all([snapshot, readWaiting(redis, productId, waiting!)]);
  // Two scripts that saw the same version saw the same data.
  if (listed.version !== meta.position.commitId) return { meta, state };
  const buyers = new Map([...state.buyers, ...listed.totals]);
  return { meta, state: { ...state, buyers, waiting: listed.waiting } };
}

export function pairUp(names: string[], counts: Texts): Map<string, number> {
  const pairs = new Map<string, number>();
  names.forEach((name, i) => typeof counts[i] === 'string' && pairs.set(name, Number(counts[i])));
  return pairs;
}
