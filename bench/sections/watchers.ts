import assert from 'node:assert/strict';
import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { SeckillClient, type SaleWatch } from '../../src/client/index.js';
import { Connection, headerOf, httpRequest } from '../../src/server/crowd/connection.js';
import { Crowd } from '../../src/server/crowd/crowd.js';
import { Nginx } from '../../test/support/nginx.js';
import { FaultProxy } from '../../test/support/proxy.js';
import { RedisServer } from '../../test/support/redis-server.js';
import { buyerToken, crowd } from '../../test/support/shop.js';
import { until } from '../../test/support/until.js';
import { figure, median, percentile, printTable, spread, times } from '../measure/figures.js';
import { interleave, isSelected, type Plan } from '../measure/rounds.js';
import { timeSale } from '../measure/run.js';
import { withServers, type Keep } from '../measure/teardown.js';
import { Service, WITH_TOKENS } from '../sales/service.js';
import { DURABLE_AND_STEADY } from './http.js';

/** One process cannot poll for many more each second, so the other entrants have their tabs hidden. */
const VISIBLE_TABS = 500;
const LATER_WINNERS = 10;
const READS_PER_SECOND = 5000;

const isHidden = new AsyncLocalStorage<boolean>();
const DOCUMENT = {
  get hidden() {
    return isHidden.getStore();
  },
  addEventListener() {},
  removeEventListener() {},
};

/** Entrants wait behind nginx, each with a `client.watch` of their own, through a draw and then on its list. */
export async function entrants({ watchSeconds }: Plan, keep: Keep): Promise<void> {
  const redis = await keep(RedisServer.start(DURABLE_AND_STEADY));
  const service = await keep(Service.start(redis.url, 2, { ...WITH_TOKENS, WARM_UP: 'false' }));
  const rows: string[][] = [];
  Object.assign(globalThis, { document: DOCUMENT });
  await keep(
    Promise.resolve({ stop: () => Promise.resolve(Reflect.deleteProperty(globalThis, 'document')) }),
  );
  for (const count of [300, 10_000].filter((each) => isSelected(`${each} entrants`))) {
    console.error(`${count} entrants`);
    rows.push(await withServers((keepOne) => waitForDraw(service, count, watchSeconds, keepOne)));
  }
  printTable(
    `Entrants who wait behind nginx for ${watchSeconds} s, from the draw on. At most ${VISIBLE_TABS} tabs are visible`,
    [
      'Entrants',
      'Requests/s at nginx',
      'At the instances',
      'In their busiest 10 s',
      'A visible winner hears in, s',
      'Slowest',
    ],
    rows,
  );
}

async function waitForDraw(service: Service, count: number, seconds: number, keep: Keep): Promise<string[]> {
  const counters = await Promise.all(service.instances.map(({ port }) => keep(FaultProxy.start(port))));
  const nginx = await keep(Nginx.start(counters[0]!.port, counters[1]!.port));
  const connections = Array.from({ length: count }, () => new Connection(new URL(nginx.url)));
  const units = count / 10;
  const id = await service.create({ stock: units, draw: true, startsAt: '2099-01-01T00:00:00Z' });

  let [atNginx, winners] = [0, 0];
  const heardInMs: number[] = [];
  const watches: SaleWatch[] = [];
  const stop = () => Promise.resolve([...watches, ...connections].forEach((each) => each.close()));
  await keep(Promise.resolve({ stop }));
  // The entries are made first, so that those who already watch do not slow down the rest.
  const clients = await crowd(count, 50, async (i) => {
    const client = new SeckillClient({
      url: nginx.url,
      token: await buyerToken(`buyer${i}`, { expires: '2h' }),
      fetch: (url, init) => (atNginx++, fetchOn(connections[i]!, url, init)),
    });
    await client.enter(id);
    return client;
  });
  for (const client of clients) {
    const hidden = watches.length >= VISIBLE_TABS;
    const sale = isHidden.run(hidden, () => client.watch(id));
    const unsubscribe = sale.subscribe(({ order }) => {
      if (!order) return;
      winners++;
      if (!hidden) heardInMs.push(Date.now() - Date.parse(order.createdAt));
      unsubscribe();
    });
    if (watches.push(sale) % 10 === 0) await sleep(hidden ? 17 : 40);
  }
  await until('every page to load', () => watches.every((sale) => sale.getSnapshot().entry), 120_000);

  const arrivals: number[] = [];
  for (const counter of counters) counter.onRequest = () => (arrivals.push(performance.now()), 'pass');
  const [start, before] = [performance.now(), atNginx];
  await service.shop('PATCH', `/products/${id}`, { startsAt: new Date() });
  for (let i = 0; i < LATER_WINNERS; i++) {
    await sleep((seconds * 1000) / (LATER_WINNERS + 1));
    await service.shop('PUT', `/products/${id}/stock`, { total: units + i + 1 });
  }
  await sleep((seconds * 1000) / (LATER_WINNERS + 1));
  await until('every winner to hear', () => winners >= units + LATER_WINNERS);
  assert.equal(winners, await service.audit(id));

  const elapsed = (performance.now() - start) / 1000;
  const busiest = Math.max(
    ...arrivals.map((from) => arrivals.filter((at) => at >= from && at < from + 10_000).length),
  );
  const heard = [median(heardInMs), percentile(heardInMs, 1)].map((ms) => ms / 1000);
  return [count, (atNginx - before) / elapsed, arrivals.length / elapsed, busiest / 10, ...heard].map(figure);
}

/** With Node's own fetch, one process could play only a few thousand pages. A watch sends one request at a time. */
async function fetchOn(connection: Connection, url: string, init: RequestInit): Promise<Response> {
  const path = url.slice(connection.url.origin.length);
  init.signal!.onabort = () => connection.close();
  const reply = await connection.send(
    httpRequest(connection.url, init.method!, path, init.headers, init.body as string),
  );
  if (typeof reply === 'string') throw new Error(reply);
  const { status, body } = reply;
  const get = (name: string) => headerOf(reply, name.toLowerCase()) ?? null;
  return { ok: status < 300, status, headers: { get }, text: () => Promise.resolve(body) } as Response;
}

/** Purchases through nginx, alone and beside a crowd that reads the same product through it. */
export async function cachedReads(plan: Plan, keep: Keep): Promise<void> {
  const redis = await keep(RedisServer.start(DURABLE_AND_STEADY));
  const service = await keep(Service.start(redis.url));
  const [first, second] = service.instances;
  const nginx = await keep(Nginx.start(first!.port, second!.port, { workers: true }));
  const base = new URL(nginx.url);

  const alone = { name: 'Alone', readsPerSecond: 0 };
  const beside = {
    name: `Beside ${figure(READS_PER_SECOND)} reads a second`,
    readsPerSecond: READS_PER_SECOND,
  };
  const results = await interleave([alone, beside], plan.rounds, async ({ name, readsPerSecond }) => {
    const selling = { ...service.selling(name), urls: [nginx.url] };
    const sale = await selling.openSale();
    const read = httpRequest(base, 'GET', `/availability?ids=${sale.productIds[0]}`);
    const start = performance.now();
    let [answered, reads] = [0, 0];
    const readers = new Crowd([base], readsPerSecond && 1000);
    const reading = readers.run({
      buyers: readsPerSecond * 600,
      overMs: 600_000,
      request: () => read,
      onResult: (_, reply) => void (answered += Number(typeof reply !== 'string' && reply.status === 200)),
    });
    const close: typeof sale.close = async (statuses) => {
      reads = (answered * 1000) / (performance.now() - start);
      readers.close();
      await reading;
      await sale.close(statuses);
    };
    const { rate, p99 } = await timeSale(
      { ...selling, openSale: () => Promise.resolve({ ...sale, close }) },
      redis,
      plan,
    );
    return { rate, p99, reads };
  });
  printTable(
    'Purchases through nginx, beside a watching crowd',
    ['Purchases', 'Orders/s', 'Against alone, by round', 'p99, ms', 'Reads answered/s'],
    [...results].map(([{ name }, runs]) => [
      name,
      spread(runs, 'rate'),
      times(median(runs.map((run, round) => run.rate / (results.get(alone)?.[round]?.rate ?? NaN)))),
      spread(runs, 'p99'),
      spread(runs, 'reads'),
    ]),
  );
}
