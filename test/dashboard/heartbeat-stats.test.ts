import {
  HISTORY_SECONDS,
  instancesOf,
  silentOf,
  trafficOf,
  type StampedBeat,
} from '../../src/dashboard/heartbeat-stats.js';

const NOW = 1_000_000;

const beat = (agoMs: number, fields: Partial<StampedBeat> = {}): StampedBeat => ({
  id: fields.name ?? 'a',
  name: 'a',
  at: NOW - agoMs,
  last: false,
  spanMs: 1000,
  orders: 0,
  refusals: 0,
  failures: 0,
  locks: 0,
  lockWaitMs: 0,
  longestLockWaitMs: 0,
  waiting: 0,
  ...fields,
});

test('a steady rate is a flat line, however the beats of the instances fall', () => {
  const uneven = [
    beat(100, { spanMs: 1800, orders: 180 }),
    beat(1900, { spanMs: 200, orders: 20 }),
    beat(2100, { spanMs: 2900, orders: 290 }),
    ...[500, 1500, 2500, 3500, 4500].map((ago) => beat(ago, { name: 'b', orders: 10 })),
  ];
  const { firstSecond, orders } = trafficOf(uneven, NOW);
  expect(orders.slice(-5).map((rate) => rate && Math.round(rate))).toEqual([null, 5, 110, 110, 110]);
  expect(firstSecond + HISTORY_SECONDS).toBe(NOW / 1000 - 2);
});

test('a beat that covers more than the chart fills only the chart', () => {
  const { refusals } = trafficOf([beat(0, { spanMs: 512_000, refusals: 1024 })], NOW);
  expect(refusals).toEqual(Array(HISTORY_SECONDS).fill(2));
});

test("an instance's figures are those of its last seconds", () => {
  const beats = [
    beat(500, { orders: 30, locks: 3, lockWaitMs: 6, longestLockWaitMs: 4, waiting: 7 }),
    beat(1500, { orders: 10, locks: 1, lockWaitMs: 14, longestLockWaitMs: 14 }),
    beat(9000, { orders: 999, locks: 1, lockWaitMs: 999, longestLockWaitMs: 999 }),
  ];
  expect(instancesOf(beats, NOW)).toMatchObject([
    { state: 'alive', waiting: 7, ordersPerSecond: 20, meanLockWaitMs: 5, longestLockWaitMs: 14 },
  ]);
});

test('tells the alive from the silent and the stopped, and forgets one that was replaced', () => {
  const beats = [
    beat(100, { name: 'twin', id: '1' }),
    beat(200, { name: 'twin', id: '2' }),
    beat(300, { name: 'restarted', id: 'new' }),
    beat(400, { name: 'left', last: true }),
    beat(4000, { name: 'killed' }),
    beat(5000, { name: 'restarted', id: 'old' }),
  ];
  expect(instancesOf(beats, NOW).map(({ name, state }) => `${name} ${state}`)).toEqual([
    'killed silent',
    'left stopped',
    'restarted alive',
    'twin alive',
    'twin alive',
  ]);
});

test('a silent instance is passed on for an hour after its own beats, unless its name comes back', () => {
  const silent = [
    { name: 'killed', at: NOW - 600_000 },
    { name: 'restarted', at: NOW - 600_000 },
    { name: 'long gone', at: NOW - 3_600_000 },
  ];
  const beats = [beat(100, { silent }), beat(200, { name: 'restarted' }), beat(5100, { silent })];
  expect(instancesOf(beats, NOW).map(({ name, state }) => `${name} ${state}`)).toEqual([
    'a alive',
    'killed silent',
    'restarted alive',
  ]);
  expect(silentOf(beats, NOW)).toEqual([silent[0]]);
});
