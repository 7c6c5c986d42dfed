// The audit of sound waiting lists, on the memory store.
import { jest } from '@jest/globals';
import { Test, type TestingModule } from '@nestjs/testing';
import { Heap } from 'heap-js';
import { fingerprint } from '../../src/stock/audit/word-table.js';
import { StockModule, StockService } from '../../src/stock/index.js';

let app: TestingModule;
let stock: StockService;
beforeAll(async () => {
  const imports = [StockModule.forRoot({ storeUrl: 'memory:' })];
  app = await (await Test.createTestingModule({ imports }).compile()).init();
  stock = app.get(StockService);
});
afterAll(() => app.close());

test('two winners whose ids have the same fingerprint are not taken for one buyer over the limit', async () => {
  const twins = ['user449599', 'user612382'];
  expect(new Set(twins.map(fingerprint)).size).toBe(1);
  await stock.createProduct('twins', { stock: 2, perBuyerLimit: 1, waitingList: true });
  for (const buyerId of twins) expect((await stock.enter('twins', { buyerId })).status).toBe('won');
  expect((await stock.audit('twins')).problems).toEqual([]);
});

test('entries at their limit are passed over once, and are back in line when their allowance is', async () => {
  const count = 100;
  const each = <T>(call: (i: number) => Promise<T>) =>
    Promise.all(Array.from({ length: count }, (_, i) => call(i)));
  const variants = [
    { id: 'M', stock: 0 },
    { id: 'L', stock: count },
  ];
  await stock.createProduct('shoe', { variants, perBuyerLimit: 1, waitingList: true });
  await each((i) => stock.enter('shoe', { buyerId: `u${i}`, variantId: 'M' }));
  const bought = await each((i) => stock.purchase({ productId: 'shoe', buyerId: `u${i}`, variantId: 'L' }));
  await stock.restock('shoe', { variantId: 'M', delta: count + 3, idempotencyKey: 'k' });
  await each((i) => stock.purchase({ productId: 'shoe', buyerId: `v${i}`, variantId: 'M' }));
  await stock.refund('shoe', bought[50]!.order.id);
  expect((await stock.getEntry('shoe', 'u50')).status).toBe('won');
  await stock.updateProduct('shoe', { perBuyerLimit: 2 });
  const { items } = await stock.listEntries('shoe', { status: 'won' });
  expect(items.map(({ buyerId }) => buyerId)).toEqual(['u0', 'u1', 'u50']);

  const pop = jest.spyOn(Heap.prototype, 'pop');
  expect((await stock.audit('shoe')).problems).toEqual([]);
  expect(pop.mock.calls.length).toBeLessThan(2 * count);
});
