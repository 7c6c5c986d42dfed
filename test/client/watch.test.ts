import { setTimeout as sleep } from 'node:timers/promises';
import {
  SeckillClient,
  type SaleSnapshot,
  type SaleWatch,
  type WatchOptions,
} from '../../src/client/index.js';
import { ADMIN_TOKEN, Instance } from '../support/instance.js';
import { buyerToken, JWT_SECRET } from '../support/shop.js';
import { until } from '../support/until.js';

type Fetch = (url: string, init: RequestInit) => Promise<Response>;
type Storage = NonNullable<WatchOptions['storage']>;

let instance: Instance;
let open: Instance;
let shop: SeckillClient;
let made = 0;
const watches: SaleWatch[] = [];

beforeAll(async () => {
  const start = (env = {}) => Instance.start({ STORE_URL: 'memory:', ...env });
  [instance, open] = await Promise.all([start({ BUYER_JWT_SECRET: JWT_SECRET, OPEN_SALE: '' }), start()]);
  shop = new SeckillClient({ url: instance.url, token: ADMIN_TOKEN });
});
afterAll(() => {
  watches.forEach((sale) => sale.close());
  return Promise.all([instance?.stop(), open?.stop()]);
});

function newStorage(): Storage {
  const items = new Map<string, string>();
  return { getItem: (key) => items.get(key), setItem: (key, value) => void items.set(key, value) };
}

async function product(terms: object, at = shop) {
  const id = `p${++made}`;
  await at.createProduct(id, terms);
  return id;
}

/** A buyer's tab, once it shows the product. `personal` has each request that no shared cache could answer. */
async function tab(id: string, buyerId: string, options: WatchOptions & { send?: Fetch; url?: string } = {}) {
  const { send = fetch, url = instance.url } = options;
  const requests: string[] = [];
  const personal: string[] = [];
  const token = url === instance.url ? await buyerToken(buyerId) : undefined;
  const noting: Fetch = (target, init) => {
    const request = `${init.method} ${target.slice(url.length)}`;
    requests.push(request);
    if (new Headers(init.headers).has('authorization')) personal.push(request);
    return send(target, init);
  };
  const client = new SeckillClient({ url, token, fetch: noting, maxTries: 1 });
  const sale = client.watch(id, token ? options : { ...options, buyerId });
  watches.push(sale);
  const shows = async (what: string, probe: (snapshot: SaleSnapshot) => unknown) => {
    await until(what, () => probe(sale.getSnapshot()));
    return sale.getSnapshot();
  };
  const polls = async (count: number) => {
    const reads = () => requests.filter((request) => request.includes('/availability')).length;
    const wanted = reads() + count;
    await until(`${count} more polls`, () => reads() >= wanted);
  };
  await shows('the product', (snapshot) => snapshot.product);
  return { sale, shows, polls, requests, personal };
}

const losingPurchases =
  (lost: { left: number }): Fetch =>
  async (url, init) => {
    const response = await fetch(url, init);
    if (init.method === 'POST' && lost.left-- > 0) throw new TypeError('Failed to fetch');
    return response;
  };

const unitsOut = async (id: string, at = shop) => {
  const { held, sold } = await at.getProduct(id);
  return held + sold;
};

test.concurrent(
  'a double click, a late click and a second tab buy once, and `again` buys again',
  async () => {
    const [id, storage] = [await product({ stock: 9, holdSeconds: 600 }), newStorage()];
    const [one, two, idle] = [
      await tab(id, 'zoë', { storage }),
      await tab(id, 'zoë', { storage }),
      await tab(id, 'zoë', { storage }),
    ];
    const orders = [
      ...(await Promise.all([one.sale.buy(), one.sale.buy(), two.sale.buy()])),
      await one.sale.buy(),
    ];
    expect(new Set(orders.map((order) => order.id)).size).toBe(1);
    expect((await idle.shows('the order', ({ order }) => order)).order).toEqual(orders[0]);
    expect(await unitsOut(id)).toBe(1);

    await two.sale.buy({ again: true });
    expect(await unitsOut(id)).toBe(2);
    const cancelled = await two.sale.cancel();
    expect(await two.sale.buy()).toMatchObject({
      status: 'held',
      id: expect.not.stringMatching(cancelled.id),
    });
  },
);

test.concurrent('after a lost reply, another choice still gives the first order', async () => {
  const id = await product({ variants: ['S', 'M'].map((size) => ({ id: size, stock: 5 })) });
  const { sale } = await tab(id, 'ann', { send: losingPurchases({ left: 1 }) });
  await expect(sale.buy({ variantId: 'S' })).rejects.toMatchObject({ code: 'outcome_unknown' });
  expect(await sale.buy({ variantId: 'M' })).toMatchObject({ items: [{ variantId: 'S' }] });
  expect(sale.getSnapshot()).toMatchObject({ error: null, pending: false });
  expect(await unitsOut(id)).toBe(1);
});

test.concurrent(
  'without tokens, a reload finds the order of a lost reply, and follows it to its payment',
  async () => {
    const openShop = new SeckillClient({ url: open.url, token: ADMIN_TOKEN });
    const id = await product({ stock: 9, holdSeconds: 600 }, openShop);
    const options = { storage: newStorage(), url: open.url };
    const before = await tab(id, 'ann', { ...options, send: losingPurchases({ left: Infinity }) });
    void before.sale.buy();
    await before.shows('the error', ({ error }) => error?.code === 'outcome_unknown');
    before.sale.close();

    const after = await tab(id, 'ann', options);
    const { order } = await after.shows('the order', ({ order }) => order);
    await openShop.confirm(id, order!.id);
    after.sale.refresh();
    await after.shows('the payment', ({ order }) => order?.status === 'confirmed');
    expect(await unitsOut(id, openShop)).toBe(1);
  },
);

test.concurrent('a click from long ago is not sent by a reload', async () => {
  const [id, storage] = [await product({ stock: 9 }), newStorage()];
  const offline: Fetch = (url, init) =>
    init.method === 'POST' ? Promise.reject(new TypeError()) : fetch(url, init);
  const before = await tab(id, 'ann', { storage, send: offline });
  await expect(before.sale.buy()).rejects.toMatchObject({ code: 'outcome_unknown' });
  before.sale.close();
  const anHourOld = (key: string) =>
    storage.getItem(key)!.replace(/"sentAt":\d+/, `"sentAt":${Date.now() - 3_600_000}`);
  await (await tab(id, 'ann', { storage: { ...storage, getItem: anHourOld } })).polls(1);
  expect(await unitsOut(id)).toBe(0);
});

test.concurrent('it buys once with a storage that throws, and another device finds the order', async () => {
  const id = await product({ stock: 9 });
  const fail = () => {
    throw new Error('The quota is used up.');
  };
  const { sale } = await tab(id, 'ann', { storage: { getItem: fail, setItem: fail } });
  const order = await sale.buy();
  expect(await sale.buy()).toEqual(order);
  await (await tab(id, 'ann')).shows('the order', (snapshot) => snapshot.order?.id === order.id);
});

test.concurrent(
  "it opens by the server's clock, though a cache still says scheduled, and stops when closed",
  async () => {
    const id = await product({ variants: [{ id: 'S', stock: 1 }], startsAt: '2099-01-01T00:00:00Z' });
    const body = await (await fetch(`${instance.url}/availability?ids=${id}`)).json();
    body.items[0].serverTime = '2098-12-31T23:59:58.500Z';
    const { sale, shows, requests } = await tab(id, 'ann', {
      send: (url, init) =>
        url.includes('/availability') ? Promise.resolve(Response.json(body)) : fetch(url, init),
    });
    const seconds = new Set<number>();
    sale.subscribe(({ startsInMs }) => seconds.add(Math.ceil(startsInMs! / 1000)));
    expect(sale.getSnapshot()).toBe(sale.getSnapshot());
    const opened = await shows('the opening', ({ startsInMs }) => startsInMs === 0);
    expect(opened.product).toMatchObject({ state: 'open', variants: [{ state: 'open' }] });
    expect([...seconds]).toEqual([2, 1, 0]);

    sale.close();
    const sent = requests.length;
    await sleep(1500);
    expect(requests).toHaveLength(sent);
  },
);

test.concurrent(
  'it shows a product that is missing or out of reach as an error, until it can be read',
  async () => {
    const sale = new SeckillClient({ url: instance.url }).watch('later');
    watches.push(sale);
    await until('the error', () => sale.getSnapshot().error?.code === 'unknown_product');
    await shop.createProduct('later', { stock: 1 });
    await until('the product', () => sale.getSnapshot().product && !sale.getSnapshot().error);
  },
);

test.concurrent('it pays no more than the price that it showed', async () => {
  const id = await product({ stock: 9, price: 5000, currency: 'EUR' });
  const shown = await (await fetch(`${instance.url}/availability?ids=${id}`)).text();
  const { sale } = await tab(id, 'ann', {
    send: (url, init) =>
      url.includes('/availability') ? Promise.resolve(new Response(shown)) : fetch(url, init),
  });
  await shop.updateProduct(id, { price: 9000 });
  await expect(sale.buy({ quantity: 2 })).rejects.toMatchObject({ code: 'price_changed', amount: 18_000 });
  expect(await sale.buy({ maxAmount: 9000 })).toMatchObject({ amount: 9000 });
});

test.concurrent('in a draw, only those who have won ask about themselves', async () => {
  const id = await product({ stock: 2, draw: true, startsAt: '2099-01-01T00:00:00Z' });
  const tabs = await Promise.all(Array.from({ length: 8 }, (_, i) => tab(id, `entrant-${i}`)));
  await Promise.all(tabs.map(({ sale, polls }) => sale.enter().then(() => polls(2))));
  for (const { personal } of tabs) personal.length = 0;
  const withStatus = (status: string) =>
    tabs.filter(({ sale }) => sale.getSnapshot().entry!.status === status);

  await shop.updateProduct(id, { startsAt: new Date() });
  await until('two winners', () => withStatus('won').length === 2);
  await shop.restock(id, { delta: 1, idempotencyKey: 'one more' });
  await until('a winner from the list', () => withStatus('won').length === 3);
  await Promise.all(tabs.map(({ polls }) => polls(1)));
  for (const { entry } of withStatus('waiting').map(({ sale }) => sale.getSnapshot()))
    expect(entry!.rank).toBe((await shop.getEntry(id, entry!.buyerId)).rank);
  await shop.updateProduct(id, { endsAt: new Date() });
  await until('the others to lose', () => withStatus('lost').length === 5);

  expect(withStatus('won').map(({ personal }) => personal.length)).toEqual([1, 1, 1]);
  expect(withStatus('lost').flatMap(({ personal }) => personal)).toEqual([]);
  for (const { entry, order } of tabs.map(({ sale }) => sale.getSnapshot())) {
    const { status, order: won } = await shop.getEntry(id, entry!.buyerId);
    expect([entry!.status, order]).toEqual([status, won]);
  }
});

test.concurrent('an entry that was passed over hears when it wins', async () => {
  const id = await product({ stock: 0, waitingList: true });
  const { sale, shows, personal, polls } = await tab(id, 'pair');
  await sale.enter({ quantity: 2 });
  await shop.enter(id, { buyerId: 'single' });
  await shop.restock(id, { delta: 1, idempotencyKey: 'one' });
  await shows('the list to pass', ({ product }) => product!.servedTo);
  await polls(1);
  const asked = personal.length;
  await shop.restock(id, { delta: 2, idempotencyKey: 'two' });
  await shows('the win', ({ order }) => order?.quantity === 2);
  expect(personal).toHaveLength(asked + 1);
});

test.concurrent(
  "it reads a campaign's variants from their own page, and a withdrawal reaches the other tab",
  async () => {
    const variants = Array.from({ length: 300 }, (_, i) => ({ id: `sku-${i}`, stock: 0 }));
    const [id, storage] = [await product({ variants, waitingList: true }), newStorage()];
    const few = await tab(id, 'ann', { storage, variantIds: ['sku-7', 'sku-250'] });
    const all = await tab(id, 'ann', { storage });
    expect([few, all].map(({ sale }) => sale.getSnapshot().product!.variants!.length)).toEqual([2, 300]);

    await few.sale.enter({ variantId: 'sku-7' });
    await all.shows('the entry', ({ entry }) => entry);
    await all.sale.withdraw();
    await few.shows('no entry', ({ entry }) => !entry);
    await few.sale.enter({ variantId: 'sku-250' });
    await shop.restock(id, { variantId: 'sku-250', delta: 1, idempotencyKey: 'one' });
    await few.shows('the win', ({ entry }) => entry?.status === 'won');
  },
);
