import { EventEmitter, once } from 'node:events';
import { createServer, get } from 'node:http';
import type { Server } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { AdmissionQueue } from '../../../src/server/http/admission-queue.js';
import { freePort } from '../../support/ports.js';

test('connections that wait to be accepted are all let in before the first is served', async () => {
  let accepted = 0;
  const acceptedWhenServed: number[] = [];
  const server = createServer().on('connection', () => accepted++);
  const queue = new AdmissionQueue(server);
  server.on('request', (_, response) =>
    queue.admit(() => {
      acceptedWhenServed.push(accepted);
      response.end();
    }),
  );
  const port = await freePort();
  await once(server.listen(port, '127.0.0.1'), 'listening');

  const ask = () =>
    once(
      get({ host: '127.0.0.1', port, agent: false }, (answer) => answer.resume()),
      'close',
    );
  await Promise.all(Array.from({ length: 50 }, ask));
  server.close();
  expect(acceptedWhenServed).toEqual(Array(50).fill(50));
});

test('connections that never stop coming do not hold a request for ever', async () => {
  const server = new EventEmitter();
  const queue = new AdmissionQueue(server as Server);
  let served = false;
  server.emit('connection');
  queue.admit(() => (served = true));
  for (let turn = 0; turn < 1000; turn++) {
    expect(served).toBe(false);
    server.emit('connection');
    await nextTurn();
  }
  expect(served).toBe(true);
});

test('a crowd starts in order of arrival, and timers and I/O get their turn between its parts', async () => {
  const queue = new AdmissionQueue(new EventEmitter() as Server);
  const started: number[] = [];
  const buyers = Array.from({ length: 2000 }, (_, i) => i);
  for (const buyer of buyers) queue.admit(() => started.push(buyer));
  for (let iteration = 1; iteration <= 8; iteration++) {
    await nextTurn();
    expect(started).toEqual(buyers.slice(0, iteration * 250));
  }
});

test('while connections never stop coming, requests start as fast as they arrive', async () => {
  const server = new EventEmitter();
  const queue = new AdmissionQueue(server as Server);
  let waiting = 0;
  for (let iteration = 0; iteration < 10_000; iteration++) {
    server.emit('connection');
    waiting++;
    queue.admit(() => waiting--);
    await nextTurn();
    expect(waiting).toBeLessThan(1100);
  }
});

test('a few urgent requests start at once, and a crowd of them waits', async () => {
  const queue = new AdmissionQueue(new EventEmitter() as Server);
  let started = 0;
  for (let i = 0; i < 100; i++) queue.admitUrgent(() => started++);
  expect(started).toBe(4);
  await nextTurn();
  queue.admitUrgent(() => started++);
  expect(started).toBe(101);
});
