import { EventEmitter, once } from 'node:events';
import { createServer, get } from 'node:http';
import type { Server } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Doorway } from '../../src/http/doorway.js';
import { freePort } from '../support/ports.js';

test('connections that wait to be accepted are all let in before the first is served', async () => {
  let accepted = 0;
  const acceptedWhenServed: number[] = [];
  const server = createServer().on('connection', () => accepted++);
  const doorway = new Doorway(server);
  server.on('request', (_, response) =>
    doorway.admit(() => {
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
  const doorway = new Doorway(server as Server);
  let served = false;
  server.emit('connection');
  doorway.admit(() => (served = true));
  for (let turn = 0; turn < 1000; turn++) {
    expect(served).toBe(false);
    server.emit('connection');
    await nextTurn();
  }
  expect(served).toBe(true);
});
