import { Logger } from '@nestjs/common';
import { randomId } from '../../../src/stock/random-id.js';
import type { Command } from '../../../src/stock/rules/commands.js';
import { decide, type Decision } from '../../../src/stock/rules/decide.js';
import { readSetOf, type Wants } from '../../../src/stock/rules/read-set.js';
import type { Commit, ProductMeta, StockStore } from '../../../src/stock/store/store.js';
import { createStore } from '../../../src/stores/stores.js';
import { until } from '../../support/until.js';

export interface StoreBackend {
  start: () => Promise<{ url: string; stop: () => Promise<unknown> }>;
  /** The store lives in one process: it has no server to lose, and no second instance. */
  inProcess?: boolean;
}

/** A store's server, and the steps of a turn for the tests to take one at a time. */
export class StoreRig {
  store!: StockStore;
  private server!: Awaited<ReturnType<StoreBackend['start']>>;
  private readonly stores: StockStore[] = [];
  private keyPrefix = '';

  constructor(readonly backend: StoreBackend) {}

  get url() {
    return this.server.url;
  }

  async start() {
    Logger.overrideLogger(false);
    this.server = await this.backend.start();
  }

  async stop() {
    await this.server.stop();
  }

  /** Each test has a key prefix of its own. */
  async useEmptyStore() {
    this.keyPrefix = `t${randomId().slice(0, 8)}:`;
    this.store = await this.open();
  }

  async closeStores() {
    await Promise.all(this.stores.splice(0).map((store) => store.close()));
  }

  async create({ url = this.url, keyPrefix = this.keyPrefix } = {}) {
    const store = await createStore({ url, urlName: 'STORE_URL', keyPrefix });
    this.stores.push(store);
    return store;
  }

  async open(keyPrefix = this.keyPrefix) {
    const store = await this.create({ keyPrefix });
    await until('the store to open', () => store.open().then(() => true));
    return store;
  }

  /** The same data, as another instance sees it. */
  async otherInstance() {
    return this.backend.inProcess ? this.store : this.open();
  }

  read(productId: string, ...commands: Command[]) {
    return this.store.read([readSetOf(productId, commands)])[0]!;
  }

  meta(productId: string) {
    return this.store.getProducts([productId])[0]!;
  }

  /** Reads and decides. With `agoMs`, it decides as of that long ago, so a test need not wait for a hold to lapse. */
  async prepare(productId: string, commands: Command[], agoMs = 0): Promise<Commit> {
    const readAndDecide = async (more?: Wants): Promise<Decision & { meta: ProductMeta }> => {
      const { meta, state } = await this.store.read([{ ...readSetOf(productId, commands), ...more }])[0]!;
      const decision = decide({ ...state, delivered: undefined }, commands, meta.now - agoMs);
      return decision.wants && !more?.waiting
        ? readAndDecide({ ...more, ...decision.wants })
        : { meta, ...decision };
    };
    const { meta, changes, results } = await readAndDecide();
    const now = meta.now - agoMs;
    if (!changes) throw new Error(`The commands change nothing: ${JSON.stringify(results)}`);
    return { id: randomId(), base: { ...meta, now }, changes, notAfter: meta.now + 30_000 };
  }

  send(commit: Commit, store = this.store) {
    return store.commit([commit])[0]!;
  }

  /** One whole turn, which must be applied. */
  async run(productId: string, commands: Command[], agoMs = 0) {
    const commit = await this.prepare(productId, commands, agoMs);
    expect(await this.send(commit)).toBe('applied');
    return commit;
  }

  async orders(productId: string) {
    return (await this.store.listOrders(productId, { after: 0, limit: 1000 })).orders;
  }
}

export function writesOf({ changes }: Commit) {
  if (changes.kind !== 'write') throw new Error('The commit is an erasure');
  return changes;
}

export const ordersOf = (commit: Commit) => [...writesOf(commit).orders.values()];

export const idsOf = (metas: { productId: string }[]) => metas.map(({ productId }) => productId);

export const times = <T>(count: number, make: (i: number) => T) =>
  Array.from({ length: count }, (_, i) => make(i));

export const HOUR_MS = 3_600_000;

/** Text that means something in a key, a script, a pattern, JSON or SQL. */
export const AWKWARD_TEXT = [
  '{a}',
  '}{',
  '%7B',
  'a:b',
  'a*?[',
  `'";--`,
  '\\u0000\\',
  '$1',
  'é',
  '鞋',
  '👟',
  '__proto__',
];
