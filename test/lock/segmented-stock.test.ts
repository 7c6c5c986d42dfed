import { fileURLToPath } from 'node:url';
import { SegmentedStock } from '../../examples/segmented-stock/segmented-stock.js';
import { Child } from '../support/child.js';
import { RedisServer } from '../support/redis-server.js';
import { failure, gate, Services } from './support.js';

const MAIN = fileURLToPath(new URL('../../examples/segmented-stock/main.js', import.meta.url));
const services = new Services();
let redis: RedisServer;
beforeAll(async () => {
  redis = await RedisServer.start();
});
afterAll(async () => {
  await services.close();
  await redis.stop();
});

test('the example sells every unit, one at a time under one lock and several at once under eight', async () => {
  const child = new Child(process.execPath, ['--import', 'tsx', MAIN, redis.url]);
  expect(await child.exited).toBe(0);
  expect(child.output).toMatch(/segments: 1, sold: 100, left: 0, at once: 1,/);
  expect(child.output).toMatch(/segments: 8, sold: 100, left: 0, at once: [4-8],/);
});

test('a holder that lost its lock cannot write over the next', async () => {
  const open = (): Promise<any> => services.open({ url: redis.url, keyPrefix: '' });
  const stock = await SegmentedStock.create(await open(), redis.client, 3, 1);
  const other = new SegmentedStock(await open(), redis.client, stock.segments);
  const [inside, resume] = [gate(), gate()];
  const paused = failure(stock.sell(() => (inside.open(), resume.opened)));
  await inside.opened;
  await redis.client.del(`${stock.segments[0]}:lock`);
  for (let sale = 0; sale < 2; sale++) await other.sell(() => Promise.resolve());
  resume.open();
  expect(await paused).toMatchObject({ name: 'LockLostError', result: false });
  expect(await stock.remaining()).toBe(1);
});
