import assert from 'node:assert/strict';
import { freePort } from '../../test/support/ports.js';
import { RedisServer } from '../../test/support/redis-server.js';
import { medianOf, printTable, spread, times } from '../measure/figures.js';
import { interleave, type Plan } from '../measure/rounds.js';
import { timeSale } from '../measure/run.js';
import type { Keep } from '../measure/teardown.js';
import type { Contender } from '../sales/contender.js';
import { startProgram } from '../sales/peer.js';
import { Service } from '../sales/service.js';
import { DURABLE_AND_STEADY } from './http.js';

/** Node adds these to every answer by itself. */
const OWN_HEADERS = ['date', 'connection', 'keep-alive'];

/** What a watching crowd costs one instance, against a bare node:http server that sends the same bytes. */
export async function reads(plan: Plan, keep: Keep): Promise<void> {
  const redis = await keep(RedisServer.start(DURABLE_AND_STEADY));
  const service = await keep(Service.start(redis.url, 1));
  const id = await service.create({ variants: ['S', 'M', 'L', 'XL'].map((id) => ({ id, stock: 100 })) });
  const path = `/availability?ids=${id}`;

  const answer = await fetch(service.urls[0] + path);
  const headers = Object.fromEntries([...answer.headers].filter(([name]) => !OWN_HEADERS.includes(name)));
  const port = await freePort();
  const child = await startProgram('bare-reader', [`${port}`, JSON.stringify(headers), await answer.text()]);
  await keep(Promise.resolve({ stop: async () => void (await child.kill()) }));

  const bare = reading('Bare node:http', path, {
    urls: [`http://127.0.0.1:${port}`],
    pids: [child.process.pid!],
  });
  const all = [
    reading('GET /availability', path, service),
    reading('GET /products/:id', `/products/${id}`, service),
    bare,
  ];
  const results = await interleave(all, plan.rounds, (contender) => timeSale(contender, redis, plan));
  printTable(
    'Public reads on one instance',
    ['Read', 'Answers/s', 'CPU µs per answer', 'CPU against bare node:http'],
    [...results].map(([{ name }, runs]) => [
      name,
      spread(runs, 'rate'),
      spread(runs, 'serverUs'),
      times(medianOf(runs, 'serverUs') / medianOf(results.get(bare), 'serverUs')),
    ]),
  );
}

function reading(name: string, path: string, { urls, pids }: Pick<Contender, 'urls' | 'pids'>): Contender {
  const request = `GET ${path} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n`;
  const close = (statuses: Map<number, number>): Promise<void> =>
    Promise.resolve(assert.deepEqual([...statuses.keys()], [200]));
  return {
    name,
    urls,
    pids,
    openSale: () => Promise.resolve({ productIds: [], request: () => request, expects: 200, close }),
  };
}
